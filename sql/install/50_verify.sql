CREATE OR REPLACE FUNCTION verify(source text, table_name text DEFAULT NULL, repair boolean DEFAULT false)
  RETURNS TABLE (source_database text, source_table text, rows_compared bigint,
                 differences bigint, repaired bigint, sample jsonb)
  AS 'MODULE_PATHNAME', 'mysql_cdc_verify' LANGUAGE c;
COMMENT ON FUNCTION verify IS 'compares the tables of a source or a destination with MySQL, and can repair a source''s';

CREATE OR REPLACE VIEW verify_progress AS
SELECT v.pid, s.name AS source, c.source_database, c.source_table,
       (ARRAY['waiting', 'comparing', 'rechecking', 'repairing'])[v.param12 + 1] AS phase,
       v.param3 AS rows_read, p.rows_copied + p.inserts - p.deletes AS rows_estimated,
       v.param13 AS suspects
FROM pg_catalog.pg_stat_get_progress_info('COPY') v
JOIN table_config c ON c.id = v.param11
JOIN table_progress p ON p.table_id = c.id
JOIN source_config s ON s.id = c.source_id
WHERE v.datid = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database());
COMMENT ON VIEW verify_progress IS 'each call of verify that is running';
COMMENT ON COLUMN verify_progress.pid IS 'the session that called it';
COMMENT ON COLUMN verify_progress.source IS 'the source';
COMMENT ON COLUMN verify_progress.source_database IS 'the database of the table that it has come to';
COMMENT ON COLUMN verify_progress.source_table IS 'the table that it has come to';
COMMENT ON COLUMN verify_progress.phase IS 'waiting, comparing, rechecking or repairing';
COMMENT ON COLUMN verify_progress.rows_read IS 'rows of this table read so far, from both sides';
COMMENT ON COLUMN verify_progress.rows_estimated IS 'about how many rows each side has';
COMMENT ON COLUMN verify_progress.suspects IS 'differences that may yet turn out to be lag';
