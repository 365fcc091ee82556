-- Events.  src/feed/store.c says how they get their ids.

-- What the events of a table have in common, as it was when they happened.
CREATE TABLE feed_subjects (
  id serial PRIMARY KEY,
  table_id integer NOT NULL,
  source text NOT NULL,
  source_database text NOT NULL,
  source_table text NOT NULL,
  target regclass,
  owner regrole NOT NULL,
  temporal_fields jsonb NOT NULL
);
CREATE INDEX ON feed_subjects (table_id);

-- Written by C code, which relies on the order of the columns and keeps no other index.
CREATE TABLE feed_events (
  batch bigint,
  number bigint, -- within the batch, from 0
  commit_time timestamptz,
  binlog_position bigint,
  subject integer NOT NULL,
  operation smallint NOT NULL,
  binlog_file text,
  gtid text,
  key jsonb,
  value jsonb,
  old_value jsonb,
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

SELECT pg_catalog.pg_extension_config_dump('feed_subjects', '');
SELECT pg_catalog.pg_extension_config_dump('feed_subjects_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('feed_events', '');
SELECT pg_catalog.pg_extension_config_dump('feed_batches', '');
SELECT pg_catalog.pg_extension_config_dump('feed_batch_seq', '');
SELECT pg_catalog.pg_extension_config_dump('feed_event_id_seq', '');

CREATE VIEW changes WITH (security_barrier) AS
SELECT b.first_id + e.number AS id, s.source, s.source_database, s.source_table,
       ('{snapshot,insert,update,delete,truncate,ddl}'::text[])[e.operation + 1] AS operation,
       e.key, e.value, e.old_value, e.commit_time, e.gtid, e.binlog_file, e.binlog_position,
       s.temporal_fields
FROM feed_batches b
JOIN feed_events e USING (batch)
JOIN feed_subjects s ON s.id = e.subject
WHERE coalesce(has_table_privilege(s.target, 'SELECT') AND NOT row_security_active(s.target),
               pg_has_role(s.owner, 'USAGE'));
COMMENT ON VIEW changes IS 'the events of tables that have feed => true, until they are pruned';
