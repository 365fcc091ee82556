CREATE OR REPLACE FUNCTION check_source(dsn text, method text DEFAULT 'binlog')
  RETURNS TABLE (name text, ok boolean, detail text, fix text)
  AS 'MODULE_PATHNAME', 'mysql_cdc_check_source' LANGUAGE c;
COMMENT ON FUNCTION check_source IS 'tests each requirement on a MySQL server, and changes nothing';

CREATE OR REPLACE FUNCTION add_source(source text, dsn text DEFAULT NULL, server text DEFAULT NULL,
                           method text DEFAULT 'binlog', poll_interval interval DEFAULT NULL)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_add_source' LANGUAGE c;
COMMENT ON FUNCTION add_source IS 'registers a MySQL server, given as a DSN or as a foreign server';

CREATE OR REPLACE FUNCTION alter_source(source text, dsn text DEFAULT NULL, server text DEFAULT NULL,
                             restore_command text DEFAULT NULL, poll_interval interval DEFAULT NULL)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_alter_source' LANGUAGE c;
COMMENT ON FUNCTION alter_source IS 'gives a source another address, account, archive or interval';

CREATE OR REPLACE FUNCTION remove_source(source text)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_remove_source' LANGUAGE c;
COMMENT ON FUNCTION remove_source IS 'stops and forgets a source, and keeps its target tables';

CREATE OR REPLACE FUNCTION pause(source text, at text DEFAULT NULL)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_pause' LANGUAGE c;
COMMENT ON FUNCTION pause(text, text) IS
  'stops a source, so that no change commits after this does; or later, at a position, GTID or time';

CREATE OR REPLACE FUNCTION pause(source text, at timestamptz) RETURNS void LANGUAGE sql
  RETURN mysql_cdc.pause(source, pg_catalog.to_json(at) OPERATOR(pg_catalog.#>>) '{}');
COMMENT ON FUNCTION pause(text, timestamptz) IS 'stops a source after the last commit up to a time';

CREATE OR REPLACE FUNCTION resume(source text)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_resume' LANGUAGE c;
COMMENT ON FUNCTION resume IS 'starts a paused source again, and retries its failed tables';

CREATE OR REPLACE PROCEDURE wait(source text, timeout interval DEFAULT '1 hour')
  AS 'MODULE_PATHNAME', 'mysql_cdc_wait' LANGUAGE c;
COMMENT ON PROCEDURE wait IS 'returns when every table streams and has all that MySQL had at the call';

CREATE OR REPLACE PROCEDURE run(source text, max_runtime interval DEFAULT NULL, max_wait interval DEFAULT NULL,
                     INOUT caught_up boolean DEFAULT NULL, INOUT rows_copied bigint DEFAULT NULL,
                     INOUT inserts bigint DEFAULT NULL, INOUT updates bigint DEFAULT NULL,
                     INOUT deletes bigint DEFAULT NULL, INOUT binlog_file text DEFAULT NULL,
                     INOUT binlog_position bigint DEFAULT NULL)
  AS 'MODULE_PATHNAME', 'mysql_cdc_run' LANGUAGE c;
COMMENT ON PROCEDURE run IS 'resumes a source, lets it catch up, pauses it, and says what it applied';
