\echo Use "CREATE EXTENSION mysql_cdc" to load this file. \quit

-- Connections are foreign servers of this wrapper, so that passwords live in user mappings.
CREATE FUNCTION validate_options(options text[], catalog oid) RETURNS void
  AS 'MODULE_PATHNAME', 'mysql_cdc_validate_options' LANGUAGE c STRICT;
CREATE FOREIGN DATA WRAPPER mysql_cdc VALIDATOR validate_options;

/*
 * The catalog.  It has no foreign keys: workers run with session_replication_role = replica,
 * which would not enforce them.  Places in the log are arrays of a file number and an offset.
 */

CREATE TABLE source_config (
  id serial PRIMARY KEY,
  name text NOT NULL UNIQUE,
  owner regrole NOT NULL,
  server text NOT NULL,
  owns_server boolean NOT NULL,
  generation bigint NOT NULL DEFAULT 0 -- grows with every configuring call
);

-- Left out of dumps, so that a restored source comes up paused.
CREATE TABLE source_running (
  source_id integer PRIMARY KEY
);

CREATE TABLE source_progress (
  source_id integer PRIMARY KEY,
  server_identity text,
  binlog_file text,
  binlog_position bigint,
  file_created bigint, -- tells that file from another of the same name
  gtid_set text,
  current_as_of timestamptz,
  state text NOT NULL DEFAULT 'streaming',
  last_error text
) WITH (fillfactor = 20);

CREATE TABLE database_defaults (
  source_id integer,
  source_database text,
  collation_name text NOT NULL,
  PRIMARY KEY (source_id, source_database)
);

CREATE TABLE table_patterns (
  id serial PRIMARY KEY,
  source_id integer NOT NULL,
  source_database text NOT NULL,
  pattern text NOT NULL,
  exclude text[] NOT NULL,
  target_schema text,
  owner regrole NOT NULL,
  options jsonb NOT NULL,
  added_at bigint[],
  UNIQUE (source_id, source_database, pattern)
);

CREATE TABLE table_config (
  id serial PRIMARY KEY,
  source_id integer NOT NULL,
  source_database text NOT NULL,
  source_table text NOT NULL,
  owner regrole NOT NULL,
  options jsonb NOT NULL,
  added_at bigint[], -- earlier statements about this name concern some other table
  target regclass,
  target_schema text, -- chosen by the user
  naming text NOT NULL, -- of the target: derived, chosen or adopted
  untidy boolean NOT NULL, -- the target has yet to be renamed or dropped
  definition text, -- the one that the target has
  source_columns text[],
  source_types text[],
  target_columns text[],
  column_ids integer[] -- stay the same through renames and reordering
);
CREATE INDEX ON table_config (source_id, source_database, source_table);
CREATE INDEX ON table_config (target);

CREATE TABLE table_progress (
  table_id integer PRIMARY KEY,
  source_id integer NOT NULL,
  state text NOT NULL,
  epoch bigint NOT NULL DEFAULT 0, -- grows whenever a copy under way becomes worthless
  -- Of a table that is not in the main stream:
  position bigint[],
  position_gtids text, -- later transactions that it has, too
  window_end bigint[], -- up to here, it may or may not have each transaction
  not_before timestamptz,
  -- Of the copy under way:
  copy_group integer, -- tables that share a snapshot; NULL until the copy is scheduled
  copy_definition text,
  copy_exact boolean NOT NULL DEFAULT false,
  copy_into regclass,
  copy_resume text, -- MySQL's condition for the rows still to read
  -- For people:
  copies integer NOT NULL DEFAULT 0,
  recent_copies integer NOT NULL DEFAULT 0,
  copied_at timestamptz,
  rows_copied bigint NOT NULL DEFAULT 0,
  rows_estimated bigint,
  inserts bigint NOT NULL DEFAULT 0,
  updates bigint NOT NULL DEFAULT 0,
  deletes bigint NOT NULL DEFAULT 0,
  conflicts bigint NOT NULL DEFAULT 0,
  last_error text,
  last_error_detail text -- may hold row data
) WITH (fillfactor = 50);
CREATE INDEX ON table_progress (source_id, state, copy_group) WHERE state <> 'streaming';

-- The indexes that the extension made, and so may drop.
CREATE TABLE target_indexes (
  table_id integer,
  name text,
  source_name text NOT NULL,
  signature text NOT NULL,
  PRIMARY KEY (table_id, name)
);

-- Row events of XA transactions, from PREPARE until every table has passed their outcome.
CREATE TABLE prepared_transactions (
  id bigserial PRIMARY KEY,
  source_id integer NOT NULL,
  xid text NOT NULL,
  committed_at bigint[],
  table_map bytea, -- NULL in the row that marks a transaction as whole
  event_type integer,
  event bytea
);
CREATE INDEX ON prepared_transactions (source_id, xid, id);

-- Changes of parent rows, kept for the tables that are behind their parents.
CREATE TABLE cascade_journal (
  id bigserial,
  table_id integer,
  place bigint[] NOT NULL, -- of the transaction, and then the number of its event
  gtid text,
  foreign_key text NOT NULL,
  old_values text[] NOT NULL,
  new_values text[], -- NULL for a delete
  PRIMARY KEY (table_id, place, id)
);

CREATE TABLE event_log (
  id bigserial PRIMARY KEY,
  at timestamptz NOT NULL DEFAULT clock_timestamp(),
  source text NOT NULL,
  source_database text,
  source_table text,
  target regclass,
  event text NOT NULL,
  message text NOT NULL,
  detail text -- may hold row data
);

CREATE TABLE altered_value_log (
  table_id integer NOT NULL,
  key text NOT NULL,
  key_digest bytea NOT NULL,
  source_column text NOT NULL,
  reason text NOT NULL,
  original bytea NOT NULL,
  at timestamptz NOT NULL DEFAULT clock_timestamp(),
  PRIMARY KEY (table_id, key_digest, source_column)
);

SELECT pg_catalog.pg_extension_config_dump('source_config', '');
SELECT pg_catalog.pg_extension_config_dump('source_config_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('source_progress', '');
SELECT pg_catalog.pg_extension_config_dump('database_defaults', '');
SELECT pg_catalog.pg_extension_config_dump('table_patterns', '');
SELECT pg_catalog.pg_extension_config_dump('table_patterns_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('table_config', '');
SELECT pg_catalog.pg_extension_config_dump('table_config_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('table_progress', '');
SELECT pg_catalog.pg_extension_config_dump('target_indexes', '');
SELECT pg_catalog.pg_extension_config_dump('prepared_transactions', '');
SELECT pg_catalog.pg_extension_config_dump('prepared_transactions_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('cascade_journal', '');
SELECT pg_catalog.pg_extension_config_dump('cascade_journal_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('event_log', '');
SELECT pg_catalog.pg_extension_config_dump('event_log_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('altered_value_log', '');

/* Sources */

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

/* Tables */

CREATE FUNCTION list_tables(source text, database text DEFAULT NULL)
  RETURNS TABLE (source_database text, source_table text, engine text, key text[],
                 rows_estimated bigint, replicated boolean)
  AS 'MODULE_PATHNAME', 'mysql_cdc_list_tables' LANGUAGE c;
COMMENT ON FUNCTION list_tables IS 'lists the base tables that MySQL has';

CREATE FUNCTION add_table(source text, table_name text, target text DEFAULT NULL,
                          target_schema text DEFAULT NULL, key text[] DEFAULT NULL,
                          on_drop text DEFAULT NULL, follow_ddl boolean DEFAULT NULL)
  RETURNS regclass AS 'MODULE_PATHNAME', 'mysql_cdc_add_table' LANGUAGE c;
COMMENT ON FUNCTION add_table IS 'replicates one table, and returns its target';

CREATE FUNCTION add_tables(source text, pattern text DEFAULT '%', exclude text[] DEFAULT NULL,
                           target_schema text DEFAULT NULL, on_drop text DEFAULT NULL,
                           follow_ddl boolean DEFAULT NULL)
  RETURNS integer AS 'MODULE_PATHNAME', 'mysql_cdc_add_tables' LANGUAGE c;
COMMENT ON FUNCTION add_tables IS
  'replicates every table that matches a LIKE pattern, now or later, and returns how many it added';

CREATE FUNCTION alter_table(source text, table_name text, key text[] DEFAULT NULL,
                            on_drop text DEFAULT NULL, follow_ddl boolean DEFAULT NULL)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_alter_table' LANGUAGE c;
COMMENT ON FUNCTION alter_table IS 'changes the options that are given';

CREATE FUNCTION remove_table(source text, table_name text)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_remove_table' LANGUAGE c;
COMMENT ON FUNCTION remove_table IS 'stops replicating a table, and keeps its target';

CREATE FUNCTION resync(source text, table_name text DEFAULT NULL)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_resync' LANGUAGE c;
COMMENT ON FUNCTION resync IS 'copies one table or all of them again; the old rows stay readable';

/* Support */

CREATE FUNCTION collation_key(value text) RETURNS integer
  AS 'MODULE_PATHNAME', 'mysql_cdc_collation_key' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION collation_key IS
  'a hash shared by all texts that a MySQL collation may take as equal';

CREATE FUNCTION activity(source_id integer, OUT pid integer, OUT binlog_file text,
                         OUT binlog_position bigint, OUT lag interval, OUT lag_bytes bigint,
                         OUT problem text)
  AS 'MODULE_PATHNAME', 'mysql_cdc_activity' LANGUAGE c STRICT;
COMMENT ON FUNCTION activity IS 'what the stream worker of a source reports; see the view sources';

/* Views */

CREATE VIEW sources AS
SELECT c.name AS source,
       CASE WHEN r.source_id IS NULL THEN 'paused'
            WHEN a.problem IS NOT NULL THEN 'retrying' ELSE p.state END AS state,
       a.pid,
       coalesce(a.binlog_file, p.binlog_file) AS binlog_file,
       coalesce(a.binlog_position, p.binlog_position) AS binlog_position,
       p.gtid_set,
       coalesce(a.lag, clock_timestamp() - p.current_as_of) AS lag,
       a.lag_bytes,
       coalesce(a.problem, p.last_error) AS last_error,
       c.server,
       c.owner
FROM source_config c
JOIN source_progress p ON p.source_id = c.id
LEFT JOIN source_running r ON r.source_id = c.id
CROSS JOIN LATERAL activity(c.id) a;
COMMENT ON VIEW sources IS 'each source, its state and its position';

CREATE VIEW tables AS
SELECT s.name AS source, c.source_database, c.source_table, c.target, p.state, p.copies,
       p.rows_copied, p.rows_estimated, p.inserts, p.updates, p.deletes, p.conflicts,
       p.last_error || CASE WHEN has_table_privilege(c.target, 'SELECT')
                             AND NOT row_security_active(c.target)
                            THEN coalesce(E'\n' || p.last_error_detail, '') ELSE '' END
         AS last_error,
       c.options
FROM table_config c
JOIN table_progress p ON p.table_id = c.id
JOIN source_config s ON s.id = c.source_id;
COMMENT ON VIEW tables IS 'each replicated table, its state and its counts';

CREATE VIEW columns AS
SELECT s.name AS source, c.source_database, c.source_table, m.source_column, m.source_type,
       m.target_column, format_type(a.atttypid, a.atttypmod) AS target_type
FROM table_config c
JOIN table_progress p ON p.table_id = c.id AND p.state <> 'dropped'
JOIN source_config s ON s.id = c.source_id
CROSS JOIN LATERAL unnest(c.source_columns, c.source_types, c.target_columns)
  AS m (source_column, source_type, target_column)
LEFT JOIN pg_attribute a ON a.attrelid = c.target AND a.attname = m.target_column::name;
COMMENT ON VIEW columns IS 'where each column of a replicated table goes';

CREATE VIEW events AS
SELECT id, at, source, source_database, source_table, event, message,
       CASE WHEN has_table_privilege(target, 'SELECT') AND NOT row_security_active(target)
            THEN detail END AS detail
FROM event_log;
COMMENT ON VIEW events IS 'the last 10,000 schema changes, copies, conflicts and errors';

CREATE VIEW altered_values WITH (security_barrier) AS
SELECT s.name AS source, c.source_database, c.source_table, v.key, v.source_column, v.reason,
       v.original, v.at
FROM altered_value_log v
JOIN table_config c ON c.id = v.table_id
JOIN source_config s ON s.id = c.source_id
WHERE has_table_privilege(c.target, 'SELECT') AND NOT row_security_active(c.target);
COMMENT ON VIEW altered_values IS 'the originals of values that Postgres cannot hold';

/* Privileges */

REVOKE ALL ON ALL ROUTINES IN SCHEMA mysql_cdc FROM PUBLIC;

-- Whoever writes to a table evaluates its indexes, so this pure function stays open to them.
GRANT EXECUTE ON FUNCTION collation_key TO PUBLIC;

CREATE FUNCTION grant_watcher(role regrole) RETURNS void LANGUAGE plpgsql
  SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  EXECUTE format('GRANT USAGE ON SCHEMA mysql_cdc TO %s', role);
  EXECUTE format('GRANT EXECUTE ON FUNCTION mysql_cdc.activity TO %s', role);
  EXECUTE format('GRANT SELECT ON mysql_cdc.sources, mysql_cdc.tables, mysql_cdc.columns,
                  mysql_cdc.events, mysql_cdc.altered_values TO %s', role);
END $$;
COMMENT ON FUNCTION grant_watcher IS 'lets a role read the views';

CREATE FUNCTION grant_manager(role regrole) RETURNS void LANGUAGE plpgsql
  SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  PERFORM mysql_cdc.grant_watcher(role);
  EXECUTE format('GRANT EXECUTE ON ALL ROUTINES IN SCHEMA mysql_cdc TO %s', role);
  EXECUTE format('GRANT USAGE ON FOREIGN DATA WRAPPER mysql_cdc TO %s', role);
END $$;
COMMENT ON FUNCTION grant_manager IS 'lets a role add sources, and manage those that it owns';

REVOKE ALL ON FUNCTION grant_watcher, grant_manager FROM PUBLIC;
