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
