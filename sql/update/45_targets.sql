-- Which older snapshots a relation with new storage is refused to; see catalog/horizon.c.  Its
-- transaction ids mean nothing in another cluster, so it is not dumped.
CREATE TABLE relation_horizons (
  relation oid PRIMARY KEY,
  last_change bigint NOT NULL -- a transaction id with its epoch
);

-- Conversions and expressions used to follow the database's DateStyle.
DO $$
BEGIN
  IF current_setting('DateStyle') !~ 'MDY' AND EXISTS (
    SELECT FROM table_config WHERE options ?| '{types, transforms, row_filter, zero_dates}')
  THEN
    RAISE WARNING 'mysql_cdc now reads a date such as 01/02/2024 with the month first'
      USING HINT = 'If a table converts such texts, give it a transform with to_date().';
  END IF;
END $$;
