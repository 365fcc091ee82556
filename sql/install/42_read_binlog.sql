CREATE OR REPLACE FUNCTION read_binlog(source text DEFAULT NULL, file text DEFAULT NULL,
                            start_position bigint DEFAULT NULL, stop_file text DEFAULT NULL,
                            stop_position bigint DEFAULT NULL, definitions text[] DEFAULT NULL)
  RETURNS SETOF changes AS 'MODULE_PATHNAME', 'mysql_cdc_read_binlog' LANGUAGE c;
COMMENT ON FUNCTION read_binlog IS
  'the events in a range of a source''s log or, with no source, in a file on this server';
