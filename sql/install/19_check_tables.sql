
-- The tables whose comparison in the background is under way, or that are known to differ from
-- MySQL.  See src/worker/check_worker.c.
CREATE TABLE table_checks (
  table_id integer PRIMARY KEY,
  source_id integer NOT NULL,
  differences bigint NOT NULL DEFAULT 0, -- the rows that are known to be wrong
  -- Of the comparison under way:
  basis text, -- the epoch and the key that the rest are good for
  compared_up_to text[], -- MySQL's literals for the columns of that key
  read_limit integer,
  found bigint,
  redefined boolean NOT NULL DEFAULT false, -- MySQL has other columns than the log implied
  found_at timestamptz -- when a comparison last found something wrong
);
CREATE INDEX ON table_checks (source_id, table_id) WHERE differences > 0 OR redefined;

SELECT pg_catalog.pg_extension_config_dump('table_checks', '');
