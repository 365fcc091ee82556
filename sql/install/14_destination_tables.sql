CREATE TABLE destination_config (
  id serial PRIMARY KEY,
  name text NOT NULL UNIQUE,
  owner stored_regrole NOT NULL,
  server text NOT NULL,
  slot_name text NOT NULL -- also the key of its position in MySQL
);

-- Like source_running.
CREATE TABLE destination_running (
  destination_id integer PRIMARY KEY,
  database oid NOT NULL,
  cluster text
);

CREATE TABLE destination_progress (
  destination_id integer PRIMARY KEY,
  delivered bigint NOT NULL DEFAULT 0, -- a position that MySQL is known to have committed
  current_as_of timestamptz,
  state text NOT NULL DEFAULT 'streaming',
  last_error text,
  last_error_detail text, -- may hold row data
  term bigint NOT NULL DEFAULT 0, -- no write to MySQL has had a higher one
  server_identity text -- as its worker last saw it
) WITH (fillfactor = 20);

CREATE TABLE published_config (
  id serial PRIMARY KEY,
  destination_id integer NOT NULL,
  relation stored_regclass NOT NULL,
  target_database text NOT NULL,
  target_table text NOT NULL,
  target_columns text[] NOT NULL, -- by column number; NULL if not sent, '' for its own name
  key integer[] NOT NULL, -- column numbers
  start_lsn bigint NOT NULL, -- earlier changes are not sent
  copy boolean NOT NULL,
  options jsonb NOT NULL DEFAULT '{}', -- those from which the columns' inverses are made
  author stored_regrole, -- of its reverse_transforms
  goes_back boolean NOT NULL DEFAULT false -- it is or was replicated from that MySQL table
);

SELECT pg_catalog.pg_extension_config_dump('destination_config', '');
SELECT pg_catalog.pg_extension_config_dump('destination_config_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('destination_progress', '');
SELECT pg_catalog.pg_extension_config_dump('published_config', '');
SELECT pg_catalog.pg_extension_config_dump('published_config_id_seq', '');
