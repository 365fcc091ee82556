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
  owner stored_regrole NOT NULL,
  server text NOT NULL,
  owns_server boolean NOT NULL,
  generation bigint NOT NULL DEFAULT 0 -- grows with every call that changes anything
);

-- Left out of dumps, so that a restored source comes up paused.  The last two columns do the same
-- for other copies; see src/catalog/home.c.
CREATE TABLE source_running (
  source_id integer PRIMARY KEY,
  database oid NOT NULL,
  cluster text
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
  last_error text,
  -- Of a server that is itself a replica:
  replica_lag interval NOT NULL DEFAULT '0',
  replica_stopped_at timestamptz,
  replica_advice text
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
  owner stored_regrole NOT NULL,
  options jsonb NOT NULL,
  added_at bigint[],
  author stored_regrole,
  many_databases boolean NOT NULL DEFAULT false, -- source_database is a pattern too
  UNIQUE (source_id, source_database, pattern)
);

CREATE TABLE table_config (
  id serial PRIMARY KEY,
  source_id integer NOT NULL,
  source_database text NOT NULL,
  source_table text NOT NULL,
  former_database text, -- these two while a rename may have been that of a temporary table
  former_table text,
  owner stored_regrole NOT NULL,
  options jsonb NOT NULL,
  added_at bigint[], -- earlier statements about this name concern some other table
  target stored_regclass,
  target_schema text, -- chosen by the user
  naming text NOT NULL, -- of the target: derived, chosen or adopted
  untidy boolean NOT NULL, -- the target has yet to be renamed or dropped
  definition text, -- the one that the target has
  source_columns text[],
  source_types text[],
  target_options jsonb, -- those that gave the target its columns
  target_columns text[],
  column_origins integer[], -- places among the source's, from 0; -1 for an added column
  column_ids integer[], -- stay the same through renames and reordering
  author stored_regrole, -- of the options' expressions, or 0 for none; see src/relation/author.c
  former_columns jsonb, -- the id and name of each column as it was before a rename or drop
  -- Of the definition's foreign keys; NULL in a row from version 1.0:
  has_cascades boolean,
  parent_names text[], -- a database and a table for each
  revision bigint NOT NULL DEFAULT 0, -- grows whenever an alter worker has had the table
  altered_in_generation bigint NOT NULL DEFAULT 0 -- see src/catalog/generation.c
);
CREATE INDEX ON table_config (source_id, source_database, source_table);
CREATE INDEX ON table_config (target);
CREATE INDEX table_config_by_name ON table_config (lower(source_table), source_id);
CREATE INDEX table_config_by_shard ON table_config (target, (options ->> 'shard'))
  WHERE options ->> 'shard' IS NOT NULL;
CREATE INDEX table_config_untidy ON table_config (source_id) WHERE untidy;
CREATE INDEX table_config_renamed ON table_config (source_id) WHERE former_table IS NOT NULL;
CREATE INDEX table_config_unoutlined ON table_config (source_id) WHERE has_cascades IS NULL;

CREATE TABLE table_progress (
  table_id integer PRIMARY KEY,
  source_id integer NOT NULL,
  state text NOT NULL,
  epoch bigint NOT NULL DEFAULT 0, -- grows whenever a copy under way becomes worthless
  link_table stored_regclass, -- lets cascades find the rows of a shaped table
  lacks_indexes boolean NOT NULL DEFAULT false, -- some were put off, to let readers back in
  -- Of a table that is not in the main stream:
  position bigint[], -- NULL if its source is polled
  position_gtids text, -- later transactions that it is to skip, after start_at
  window_end bigint[], -- only in a row from version 1.0, as are the columns named copy_
  not_before timestamptz,
  copy_group integer,
  copy_definition text,
  copy_exact boolean NOT NULL DEFAULT false,
  copy_into stored_regclass,
  copy_resume text,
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
  last_error_detail text, -- may hold row data
  -- Its foreign keys were read from the log, and have yet to be compared with the server's:
  keys_unconfirmed boolean NOT NULL DEFAULT false,
  -- With state, epoch, position and not_before, the facts that src/catalog/table_state.c explains:
  task text, -- NULL in a row from version 1.0
  place text NOT NULL DEFAULT 'nowhere',
  redefine text NOT NULL DEFAULT 'nothing',
  described_at bigint[],
  first_fill boolean NOT NULL DEFAULT false,
  is_copy boolean NOT NULL DEFAULT false,
  wants_comparison boolean NOT NULL DEFAULT false,
  wants_all_rows boolean NOT NULL DEFAULT false,
  reading boolean NOT NULL DEFAULT false,
  whole boolean NOT NULL DEFAULT false,
  secondhand boolean NOT NULL DEFAULT false,
  doubts_children boolean NOT NULL DEFAULT false,
  has_originals boolean NOT NULL DEFAULT false,
  read_up_to bigint[], -- the rows that have been loaded may have any change up to here
  cascades_stalled_at bigint, -- Unix time; see may_be_stalled() in src/apply/cascade.c
  rows_misplaced boolean NOT NULL DEFAULT false, -- some may be in the wrong partition in MySQL
  current_as_of timestamptz, -- of a table that does not stream: when its rows were last MySQL's
  slow_work text NOT NULL DEFAULT 'none', -- that it awaits from an alter worker
  donor integer, -- for a swap, the dropped table whose definition and rows it is to get
  setbacks integer NOT NULL DEFAULT 0, -- how often in a row it was blocked
  checked_at timestamptz NOT NULL DEFAULT now(), -- its next turn in the background counts from here
  verified_at timestamptz, -- when all of its rows were last loaded or compared
  CONSTRAINT known_state
    CHECK (state IN ('pending', 'copying', 'catching_up', 'streaming', 'copied', 'error', 'dropped')),
  CONSTRAINT known_place
    CHECK (place IN ('nowhere', 'behind', 'main')),
  CONSTRAINT position_is_behind
    CHECK (position IS NULL OR place = 'behind' OR task IS NULL),
  CONSTRAINT known_task
    CHECK (task IN ('none', 'load', 'mend')),
  CONSTRAINT known_redefinition
    CHECK (redefine IN ('nothing', 'options', 'lost')),
  CONSTRAINT main_stream_is_sound
    CHECK (place <> 'main' OR redefine = 'nothing' AND state NOT IN ('error', 'dropped')),
  CONSTRAINT work_needs_task
    CHECK (task <> 'none'
           OR NOT (reading OR wants_comparison OR wants_all_rows OR redefine <> 'nothing')),
  CONSTRAINT slow_work_is_behind
    CHECK (slow_work = 'none' OR place = 'behind'),
  CONSTRAINT task_shows
    CHECK (task = 'none' OR task IS NULL OR state IN ('pending', 'copying', 'error'))
) WITH (fillfactor = 50);
CREATE INDEX ON table_progress (source_id, state) WHERE state <> 'streaming';
CREATE INDEX ON table_progress (source_id) WHERE lacks_indexes;
CREATE INDEX table_progress_turns ON table_progress (source_id, checked_at) WHERE state = 'streaming';
CREATE INDEX table_progress_unconfirmed ON table_progress (source_id) WHERE keys_unconfirmed;
CREATE INDEX table_progress_in_trouble ON table_progress (source_id) WHERE last_error IS NOT NULL;
CREATE INDEX table_progress_conflicted ON table_progress (source_id) WHERE conflicts > 0;
CREATE INDEX table_progress_slow_work ON table_progress (source_id) WHERE slow_work <> 'none';
CREATE INDEX table_progress_behind ON table_progress (source_id, redefine) WHERE position IS NOT NULL;

-- Hands out the values of _cdc_order, a block at a time.
CREATE SEQUENCE change_order INCREMENT 1024;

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
  commit_time bigint NOT NULL, -- Unix microseconds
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
  target stored_regclass,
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
SELECT pg_catalog.pg_extension_config_dump('change_order', '');
SELECT pg_catalog.pg_extension_config_dump('target_indexes', '');
SELECT pg_catalog.pg_extension_config_dump('prepared_transactions', '');
SELECT pg_catalog.pg_extension_config_dump('prepared_transactions_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('cascade_journal', '');
SELECT pg_catalog.pg_extension_config_dump('cascade_journal_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('event_log', '');
SELECT pg_catalog.pg_extension_config_dump('event_log_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('altered_value_log', '');
