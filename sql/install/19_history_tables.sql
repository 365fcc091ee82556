
-- The histories that are, or were, kept beside mirrors; see src/target/history.c.
CREATE TABLE history_targets (
  target stored_regclass NOT NULL,
  shard text NOT NULL, -- empty unless shards share the history
  table_id integer UNIQUE, -- of the table that writes to it, unless that has been removed
  given_name text NOT NULL, -- that table's option history_target
  adopted boolean NOT NULL,
  in_step boolean NOT NULL, -- its latest versions are the rows of the mirror
  -- As in table_config:
  definition text NOT NULL,
  target_options jsonb NOT NULL,
  target_columns text[] NOT NULL,
  column_ids integer[] NOT NULL
);
CREATE INDEX ON history_targets (target, shard);

-- Which columns and key a history's table had at each time; see src/target/periods.c.
CREATE TABLE history_periods (
  id bigserial PRIMARY KEY,
  target stored_regclass NOT NULL,
  shard text NOT NULL,
  since timestamptz NOT NULL,
  first_order bigint NOT NULL, -- earlier versions were told apart by another key
  key text[] NOT NULL, -- empty for a table without one
  columns text[] NOT NULL -- empty while there was no such table
);
CREATE INDEX ON history_periods (target, shard, id);

-- The columns that a history or a target with soft deletes has kept; see src/target/dropped.c.
CREATE TABLE dropped_columns (
  target stored_regclass NOT NULL,
  shard text NOT NULL,
  name text NOT NULL,
  source_name text NOT NULL
);
CREATE INDEX ON dropped_columns (target, shard);

SELECT pg_catalog.pg_extension_config_dump('history_targets', '');
SELECT pg_catalog.pg_extension_config_dump('history_periods', '');
SELECT pg_catalog.pg_extension_config_dump('history_periods_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('dropped_columns', '');
