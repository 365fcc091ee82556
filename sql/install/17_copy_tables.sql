
-- The ranges of keys that copy workers have yet to read, and the indexes that they have yet to
-- build; see src/catalog/ranges.h.
CREATE TABLE table_ranges (
  id bigserial PRIMARY KEY,
  table_id integer NOT NULL,
  source_id integer NOT NULL,
  step text NOT NULL CHECK (step IN ('begin', 'read', 'compare at once', 'one index', 'index')),
  after text[], -- these two are MySQL's literals for the columns of the key
  up_to text[],
  index_number integer NOT NULL DEFAULT 0, -- for the step 'one index'
  not_before timestamptz,
  outcome text NOT NULL DEFAULT 'none'
    CHECK (outcome IN ('none', 'needs whole', 'redefined', 'failed')),
  -- Of the one snapshot that a table without a usable key is read from:
  low_mark bigint[],
  low_gtids text,
  high_mark bigint[]
) WITH (fillfactor = 50);
CREATE INDEX ON table_ranges (table_id);
CREATE INDEX ON table_ranges (source_id, table_id, id);

-- The rows that are to be read from MySQL again; see src/catalog/suspects.h.
CREATE TABLE suspect_rows (
  id bigserial PRIMARY KEY,
  table_id integer NOT NULL,
  kind text NOT NULL CHECK (kind IN ('keys', 'retried keys', 'children', 'all rows')),
  key_values text[] NOT NULL,
  value_count integer NOT NULL,
  foreign_key text,
  after text[] NOT NULL,
  resend boolean NOT NULL
);
CREATE INDEX ON suspect_rows (table_id, id);

-- The statements that a table has yet to catch up on; see src/catalog/deferred.h.
CREATE TABLE passed_statements (
  table_id integer,
  place bigint[], -- where the statement ends
  former_database text, -- these two if it renamed the table
  former_name text,
  PRIMARY KEY (table_id, place)
);

SELECT pg_catalog.pg_extension_config_dump('passed_statements', '');
SELECT pg_catalog.pg_extension_config_dump('table_ranges', '');
SELECT pg_catalog.pg_extension_config_dump('table_ranges_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('suspect_rows', '');
SELECT pg_catalog.pg_extension_config_dump('suspect_rows_id_seq', '');
