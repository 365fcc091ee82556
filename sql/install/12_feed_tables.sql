-- Events.  src/feed/store.c says how they get their ids.

-- What the events of a table have in common, as it was when they happened.
CREATE TABLE feed_subjects (
  id serial PRIMARY KEY,
  table_id integer NOT NULL,
  source text NOT NULL,
  source_database text NOT NULL,
  source_table text NOT NULL,
  target stored_regclass,
  owner stored_regrole NOT NULL,
  temporal_fields jsonb NOT NULL,
  last_readers name[], -- the consumers' owners that could read the target when we dropped it
  description jsonb -- see src/feed/description.c
);
CREATE INDEX ON feed_subjects (table_id);

-- Written by C code, which relies on the order of the columns.
CREATE TABLE feed_events (
  batch bigint,
  number bigint, -- within the batch, from 0
  commit_time timestamptz,
  binlog_position bigint,
  subject integer NOT NULL,
  operation text NOT NULL,
  binlog_file text,
  gtid text,
  key jsonb,
  value jsonb,
  old_value jsonb,
  json_nulls jsonb,
  server_id bigint,
  thread_id bigint,
  ordinal bigint,
  PRIMARY KEY (batch, number)
) USING heap WITH (toast_tuple_target = 8160);

-- The ids of the events that one Postgres transaction wrote.
CREATE TABLE feed_batches (
  batch bigint PRIMARY KEY,
  first_id bigint NOT NULL,
  last_id bigint NOT NULL UNIQUE
);
CREATE SEQUENCE feed_batch_seq;
CREATE SEQUENCE feed_event_id_seq;

CREATE TABLE feed_consumers (
  name text PRIMARY KEY,
  owner stored_regrole NOT NULL,
  source text, -- NULL for all, as is the next
  tables text[],
  acknowledged_id bigint NOT NULL,
  acknowledged_at timestamptz,
  swept_id bigint NOT NULL -- see src/feed/consumer.c
) WITH (fillfactor = 20);

SELECT pg_catalog.pg_extension_config_dump('feed_subjects', '');
SELECT pg_catalog.pg_extension_config_dump('feed_subjects_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('feed_events', '');
SELECT pg_catalog.pg_extension_config_dump('feed_batches', '');
SELECT pg_catalog.pg_extension_config_dump('feed_batch_seq', '');
SELECT pg_catalog.pg_extension_config_dump('feed_event_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('feed_consumers', '');
