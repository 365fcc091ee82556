CREATE OR REPLACE FUNCTION migration_report(source text)
  RETURNS TABLE (kind text, source_database text, source_table text, name text, definition text,
                 advice text, severity text)
  AS 'MODULE_PATHNAME', 'mysql_cdc_migration_report' LANGUAGE c;
COMMENT ON FUNCTION migration_report IS 'lists what blocks a cut-over, and what it will not carry over by itself';

CREATE OR REPLACE PROCEDURE prepare_cutover(source text, leave_out text[] DEFAULT NULL,
                                 timeout interval DEFAULT '1 hour', way_back text DEFAULT NULL,
                                 compare_as text DEFAULT NULL)
  AS 'MODULE_PATHNAME', 'mysql_cdc_prepare_cutover' LANGUAGE c;
COMMENT ON PROCEDURE prepare_cutover IS
  'does the slow part of a cut-over beside the stream, and raises for all that would block it';

CREATE OR REPLACE PROCEDURE cutover(source text, dry_run boolean DEFAULT false, way_back text DEFAULT NULL,
                         leave_out text[] DEFAULT NULL, quiet interval DEFAULT '2 seconds',
                         timeout interval DEFAULT '1 hour', INOUT sql text DEFAULT NULL,
                         compare_as text DEFAULT NULL, owner text DEFAULT NULL,
                         subscriber boolean DEFAULT false)
  AS 'MODULE_PATHNAME', 'mysql_cdc_cutover' LANGUAGE c;
COMMENT ON PROCEDURE cutover IS 'ends replication, and makes the targets fit to be written to';

CREATE OR REPLACE FUNCTION confirm_script(source text, state text)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_confirm_script' LANGUAGE c;
COMMENT ON FUNCTION confirm_script IS
  'internal: raises if the script of a dry run of cutover is out of date';

CREATE OR REPLACE FUNCTION declare_generated(target regclass, column_name text, expression text)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_declare_generated' LANGUAGE c STRICT;
COMMENT ON FUNCTION declare_generated IS
  'makes a column generated without computing it again; a step of cutover';
