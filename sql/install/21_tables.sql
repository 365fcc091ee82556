CREATE OR REPLACE FUNCTION list_tables(source text, database text DEFAULT NULL)
  RETURNS TABLE (source_database text, source_table text, engine text, key text[],
                 rows_estimated bigint, replicated boolean)
  AS 'MODULE_PATHNAME', 'mysql_cdc_list_tables' LANGUAGE c;
COMMENT ON FUNCTION list_tables IS 'lists the base tables that MySQL has';

CREATE OR REPLACE FUNCTION add_table(
    source text, table_name text, target text DEFAULT NULL, target_schema text DEFAULT NULL,
    key text[] DEFAULT NULL, on_drop text DEFAULT NULL, follow_ddl boolean DEFAULT NULL,
    columns text[] DEFAULT NULL, exclude_columns text[] DEFAULT NULL,
    rename jsonb DEFAULT NULL, types jsonb DEFAULT NULL, zero_dates text DEFAULT NULL,
    transforms jsonb DEFAULT NULL, row_filter text DEFAULT NULL, mode text DEFAULT NULL,
    system_columns boolean DEFAULT NULL, feed boolean DEFAULT NULL, stream boolean DEFAULT NULL,
    copy boolean DEFAULT NULL, start_at text DEFAULT NULL, source_column text DEFAULT NULL,
    poll_column text DEFAULT NULL, deleted_column text DEFAULT NULL,
    adopt boolean DEFAULT NULL, time_zone text DEFAULT NULL, charsets jsonb DEFAULT NULL,
    reverse_transforms jsonb DEFAULT NULL, history_target text DEFAULT NULL,
    names text DEFAULT NULL, compare_as text DEFAULT NULL)
  RETURNS regclass AS 'MODULE_PATHNAME', 'mysql_cdc_add_table' LANGUAGE c;
COMMENT ON FUNCTION add_table IS 'replicates one table, and returns its target';

CREATE OR REPLACE FUNCTION add_tables(
    source text, pattern text DEFAULT '%', exclude text[] DEFAULT NULL,
    target_schema text DEFAULT NULL, on_drop text DEFAULT NULL, follow_ddl boolean DEFAULT NULL,
    columns text[] DEFAULT NULL, exclude_columns text[] DEFAULT NULL,
    rename jsonb DEFAULT NULL, types jsonb DEFAULT NULL, zero_dates text DEFAULT NULL,
    transforms jsonb DEFAULT NULL, row_filter text DEFAULT NULL, mode text DEFAULT NULL,
    system_columns boolean DEFAULT NULL, feed boolean DEFAULT NULL, stream boolean DEFAULT NULL,
    copy boolean DEFAULT NULL, start_at text DEFAULT NULL, source_column text DEFAULT NULL,
    poll_column text DEFAULT NULL, deleted_column text DEFAULT NULL,
    adopt boolean DEFAULT NULL, time_zone text DEFAULT NULL, charsets jsonb DEFAULT NULL,
    reverse_transforms jsonb DEFAULT NULL, history_target text DEFAULT NULL,
    names text DEFAULT NULL, compare_as text DEFAULT NULL)
  RETURNS integer AS 'MODULE_PATHNAME', 'mysql_cdc_add_tables' LANGUAGE c;
COMMENT ON FUNCTION add_tables IS
  'replicates every table that matches a LIKE pattern, now or later, and returns how many it added';

-- It takes every option of add_tables(), so that a call can be tried as it is.
CREATE OR REPLACE FUNCTION check_targets(
    source text, target_schema text DEFAULT NULL, pattern text DEFAULT '%',
    exclude text[] DEFAULT NULL,
    on_drop text DEFAULT NULL, follow_ddl boolean DEFAULT NULL,
    columns text[] DEFAULT NULL, exclude_columns text[] DEFAULT NULL,
    rename jsonb DEFAULT NULL, types jsonb DEFAULT NULL, zero_dates text DEFAULT NULL,
    transforms jsonb DEFAULT NULL, row_filter text DEFAULT NULL, mode text DEFAULT NULL,
    system_columns boolean DEFAULT NULL, feed boolean DEFAULT NULL, stream boolean DEFAULT NULL,
    copy boolean DEFAULT NULL, start_at text DEFAULT NULL, source_column text DEFAULT NULL,
    poll_column text DEFAULT NULL, deleted_column text DEFAULT NULL,
    adopt boolean DEFAULT NULL, time_zone text DEFAULT NULL, charsets jsonb DEFAULT NULL,
    reverse_transforms jsonb DEFAULT NULL, history_target text DEFAULT NULL,
    names text DEFAULT NULL, compare_as text DEFAULT NULL)
  RETURNS TABLE (source_database text, source_table text, source_column text, problem text, fix text)
  AS 'MODULE_PATHNAME', 'mysql_cdc_check_targets' LANGUAGE c;
COMMENT ON FUNCTION check_targets IS
  'lists what keeps add_tables() from adopting the tables of a schema, and changes nothing';

CREATE OR REPLACE FUNCTION alter_table(
    source text, table_name text, key text[] DEFAULT NULL, on_drop text DEFAULT NULL,
    follow_ddl boolean DEFAULT NULL,
    columns text[] DEFAULT NULL, exclude_columns text[] DEFAULT NULL,
    rename jsonb DEFAULT NULL, types jsonb DEFAULT NULL, zero_dates text DEFAULT NULL,
    transforms jsonb DEFAULT NULL, row_filter text DEFAULT NULL, mode text DEFAULT NULL,
    system_columns boolean DEFAULT NULL, feed boolean DEFAULT NULL, stream boolean DEFAULT NULL,
    poll_column text DEFAULT NULL, deleted_column text DEFAULT NULL,
    time_zone text DEFAULT NULL, charsets jsonb DEFAULT NULL,
    reverse_transforms jsonb DEFAULT NULL, history_target text DEFAULT NULL,
    names text DEFAULT NULL, compare_as text DEFAULT NULL)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_alter_table' LANGUAGE c;
COMMENT ON FUNCTION alter_table IS 'changes the options that are given';

CREATE OR REPLACE FUNCTION remove_table(source text, table_name text)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_remove_table' LANGUAGE c;
COMMENT ON FUNCTION remove_table IS 'stops replicating a table, and keeps its target';

CREATE OR REPLACE FUNCTION resync(source text, table_name text DEFAULT NULL)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_resync' LANGUAGE c;
COMMENT ON FUNCTION resync IS 'compares one table or all of them with MySQL, and writes what differs';
