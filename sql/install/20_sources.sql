CREATE FUNCTION check_source(dsn text)
  RETURNS TABLE (name text, ok boolean, detail text, fix text)
  AS 'MODULE_PATHNAME', 'mysql_cdc_check_source' LANGUAGE c;
COMMENT ON FUNCTION check_source IS 'tests each requirement on a MySQL server, and changes nothing';

CREATE FUNCTION add_source(source text, dsn text DEFAULT NULL, server text DEFAULT NULL)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_add_source' LANGUAGE c;
COMMENT ON FUNCTION add_source IS 'registers a MySQL server, given as a DSN or as a foreign server';

CREATE FUNCTION alter_source(source text, dsn text DEFAULT NULL, server text DEFAULT NULL)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_alter_source' LANGUAGE c;
COMMENT ON FUNCTION alter_source IS 'gives a source another address or account';

CREATE FUNCTION remove_source(source text)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_remove_source' LANGUAGE c;
COMMENT ON FUNCTION remove_source IS 'stops and forgets a source, and keeps its target tables';

CREATE FUNCTION pause(source text)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_pause' LANGUAGE c;
COMMENT ON FUNCTION pause IS 'stops a source; once this commits, no further change does';

CREATE FUNCTION resume(source text)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_resume' LANGUAGE c;
COMMENT ON FUNCTION resume IS 'starts a paused source again, and retries its failed tables';

CREATE PROCEDURE wait(source text, timeout interval DEFAULT '1 hour')
  AS 'MODULE_PATHNAME', 'mysql_cdc_wait' LANGUAGE c;
COMMENT ON PROCEDURE wait IS 'returns when every table streams and has all that MySQL had at the call';
