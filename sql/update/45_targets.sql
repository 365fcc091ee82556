-- Which older snapshots a relation with new storage is refused to; see catalog/horizon.c.  Its
-- transaction ids mean nothing in another cluster, so it is not dumped.
CREATE TABLE relation_horizons (
  relation oid PRIMARY KEY,
  last_change bigint NOT NULL -- a transaction id with its epoch
);
