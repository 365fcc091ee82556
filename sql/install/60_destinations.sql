CREATE OR REPLACE FUNCTION add_destination(destination text, dsn text)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_add_destination' LANGUAGE c;
COMMENT ON FUNCTION add_destination IS 'registers a MySQL server to write to, and creates its slot';

CREATE OR REPLACE FUNCTION alter_destination(destination text, dsn text)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_alter_destination' LANGUAGE c;
COMMENT ON FUNCTION alter_destination IS 'gives a destination another address or account';

CREATE OR REPLACE FUNCTION remove_destination(destination text)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_remove_destination' LANGUAGE c;
COMMENT ON FUNCTION remove_destination IS 'stops and forgets a destination, and drops its slot';

CREATE OR REPLACE FUNCTION publish_table(destination text, table_name regclass, target text DEFAULT NULL,
                              key text[] DEFAULT NULL, copy boolean DEFAULT true,
                              time_zone text DEFAULT NULL, charsets jsonb DEFAULT NULL,
                              zero_dates text DEFAULT NULL, reverse_transforms jsonb DEFAULT NULL)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_publish_table' LANGUAGE c;
COMMENT ON FUNCTION publish_table IS 'sends the rows and changes of a table to a table in MySQL';

CREATE OR REPLACE FUNCTION unpublish_table(destination text, table_name regclass)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_unpublish_table' LANGUAGE c;
COMMENT ON FUNCTION unpublish_table IS 'stops sending a table, and keeps its rows in MySQL';

CREATE OR REPLACE VIEW destinations AS
SELECT c.name AS destination,
       CASE WHEN r.destination_id IS NULL THEN 'paused'
            WHEN a.problem IS NOT NULL THEN 'retrying' ELSE p.state END AS state,
       a.pid,
       coalesce(a.lag, clock_timestamp() - p.current_as_of) AS lag,
       (w.lsn - s.confirmed_flush_lsn)::bigint AS lag_bytes,
       (w.lsn - s.restart_lsn)::bigint AS retained_wal_bytes,
       coalesce(a.problem,
                p.last_error || CASE WHEN pg_has_role(c.owner, 'USAGE')
                                     THEN coalesce(E'\n' || p.last_error_detail, '') ELSE '' END)
         AS last_error,
       c.slot_name,
       c.server,
       c.owner::regrole
FROM destination_config c
JOIN destination_progress p ON p.destination_id = c.id
LEFT JOIN destination_running r ON r.destination_id = c.id
  AND r.database = (SELECT oid FROM pg_database WHERE datname = current_database())
LEFT JOIN pg_replication_slots s ON s.slot_name = c.slot_name::name AND s.database = current_database()
CROSS JOIN LATERAL activity(-c.id) a
CROSS JOIN (SELECT CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_insert_lsn() END) w (lsn);
COMMENT ON VIEW destinations IS 'each MySQL server that is written to, and its state';
COMMENT ON COLUMN destinations.destination IS 'its name';
COMMENT ON COLUMN destinations.state IS 'copying, streaming, paused, retrying or error';
COMMENT ON COLUMN destinations.pid IS 'the process id of its worker';
COMMENT ON COLUMN destinations.lag IS 'how old the state is that MySQL has';
COMMENT ON COLUMN destinations.lag_bytes IS 'the WAL that its slot has yet to confirm';
COMMENT ON COLUMN destinations.retained_wal_bytes IS 'the WAL that its slot keeps on disk';
COMMENT ON COLUMN destinations.last_error IS 'why it is stopped; only its owner sees the row named';
COMMENT ON COLUMN destinations.slot_name IS 'its logical replication slot';
COMMENT ON COLUMN destinations.server IS 'the foreign server that holds its address';
COMMENT ON COLUMN destinations.owner IS 'the role that may change it';

CREATE OR REPLACE VIEW published_tables AS
SELECT d.name AS destination, p.relation::regclass AS table_name, p.target_database, p.target_table,
       ARRAY(SELECT attname::text FROM unnest(p.key) WITH ORDINALITY k (number, place)
             JOIN pg_attribute ON attrelid = p.relation AND attnum = number ORDER BY place) AS key,
       CASE WHEN pg_has_role(d.owner, 'USAGE') THEN p.options END AS options
FROM published_config p
JOIN destination_config d ON d.id = p.destination_id
JOIN pg_class c ON c.oid = p.relation;
COMMENT ON VIEW published_tables IS 'each table that is sent to a destination';
COMMENT ON COLUMN published_tables.destination IS 'where it is sent';
COMMENT ON COLUMN published_tables.table_name IS 'the table in Postgres';
COMMENT ON COLUMN published_tables.target_database IS 'its database in MySQL';
COMMENT ON COLUMN published_tables.target_table IS 'its name in MySQL';
COMMENT ON COLUMN published_tables.key IS 'the columns that tell its rows apart; empty if none do';
COMMENT ON COLUMN published_tables.options IS 'how its values go back; only for the destination''s owner';
