CREATE OR REPLACE FUNCTION collation_key(value text) RETURNS integer
  AS 'MODULE_PATHNAME', 'mysql_cdc_collation_key' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION collation_key IS
  'a hash shared by all texts that a MySQL collation may take as equal';

CREATE OR REPLACE FUNCTION activity(source_id integer, OUT pid integer, OUT binlog_file text,
                         OUT binlog_position bigint, OUT lag interval, OUT lag_bytes bigint,
                         OUT problem text)
  AS 'MODULE_PATHNAME', 'mysql_cdc_activity' LANGUAGE c STRICT;
COMMENT ON FUNCTION activity IS 'what the stream worker of a source reports; see the view sources';
COMMENT ON FUNCTION validate_options IS 'checks the options of a foreign server or user mapping';

CREATE OR REPLACE FUNCTION live_counts(table_id integer) RETURNS bigint[]
  AS 'MODULE_PATHNAME', 'mysql_cdc_live_counts' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION live_counts IS 'internal: a table''s counts, if shared memory has them';

CREATE OR REPLACE FUNCTION polled_lag(table_id integer) RETURNS interval
  AS 'MODULE_PATHNAME', 'mysql_cdc_polled_lag' LANGUAGE c STRICT;
COMMENT ON FUNCTION polled_lag IS 'internal: a polled table''s own lag, if shared memory has it';

CREATE OR REPLACE VIEW table_counts AS
SELECT table_id, greatest(inserts, (live_counts(table_id))[1]) AS inserts,
       greatest(updates, (live_counts(table_id))[2]) AS updates,
       greatest(deletes, (live_counts(table_id))[3]) AS deletes
FROM table_progress;
COMMENT ON VIEW table_counts IS 'internal: the counts of the view tables';
COMMENT ON COLUMN table_counts.table_id IS 'the table';
COMMENT ON COLUMN table_counts.inserts IS 'rows inserted by the stream';
COMMENT ON COLUMN table_counts.updates IS 'rows updated by the stream';
COMMENT ON COLUMN table_counts.deletes IS 'rows deleted by the stream';
