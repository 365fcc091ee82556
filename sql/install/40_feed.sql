-- The events after one id and up to another, found by index however many others there are.
CREATE OR REPLACE FUNCTION feed_between(after bigint, up_to bigint)
  RETURNS TABLE (id bigint, place tid, subject integer, operation text, key jsonb, value jsonb,
                 old_value jsonb, commit_time timestamptz, gtid text, binlog_file text,
                 binlog_position bigint, json_nulls jsonb, server_id bigint, thread_id bigint,
                 ordinal bigint)
  LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT b.first_id + number, place, subject, operation, key, value, old_value, commit_time, gtid,
         binlog_file, binlog_position, json_nulls, server_id, thread_id, ordinal
  FROM feed_batches b,
       LATERAL (SELECT ctid AS place, * FROM feed_events n
                WHERE n.batch = b.batch
                  AND n.number > after - b.first_id AND n.number <= up_to - b.first_id
                OFFSET 0) e
  WHERE b.last_id > after
    AND b.last_id <= coalesce((SELECT min(last_id) FROM feed_batches WHERE last_id >= up_to), up_to);
END;
COMMENT ON FUNCTION feed_between IS 'internal: the events in a range of ids';

-- Events are for those who may read all of the target.  Once the target has been dropped, they are
-- for whoever added the table, and for the consumers that could read it to the end.
CREATE OR REPLACE VIEW feed_readers AS
SELECT s.id AS subject, r.oid AS reader, r.rolname AS reader_name
FROM feed_subjects s
LEFT JOIN pg_class t ON t.oid = s.target
JOIN pg_roles r ON CASE
  WHEN t.oid IS NULL THEN pg_has_role(r.oid, s.owner, 'USAGE') OR r.rolname = ANY (s.last_readers)
  ELSE has_table_privilege(r.oid, t.oid, 'SELECT')
       AND has_schema_privilege(r.oid, t.relnamespace, 'USAGE')
       AND (NOT t.relrowsecurity OR r.rolsuper OR r.rolbypassrls
            OR pg_has_role(r.oid, t.relowner, 'USAGE') AND NOT t.relforcerowsecurity) END;
COMMENT ON VIEW feed_readers IS 'internal: who may read which events';
COMMENT ON COLUMN feed_readers.subject IS 'stands for the events of a table';
COMMENT ON COLUMN feed_readers.reader IS 'a role that may read them';
COMMENT ON COLUMN feed_readers.reader_name IS 'the name of that role';

-- A consumer keeps a table that it has named through any renames.
CREATE OR REPLACE VIEW feed_interests AS
SELECT c.name AS consumer, c.acknowledged_id, s.id AS subject,
       EXISTS (SELECT FROM feed_readers r WHERE r.subject = s.id AND r.reader = c.owner) AS readable,
       EXISTS (SELECT FROM pg_class t WHERE t.oid = s.target) AS has_target
FROM feed_consumers c, feed_subjects s
WHERE s.source = coalesce(c.source, s.source)
  AND (c.tables IS NULL OR EXISTS (
    SELECT FROM feed_subjects n, unnest(c.tables) t
    WHERE n.table_id = s.table_id AND n.id <= s.id
      AND lower(t) IN (lower(n.source_table), lower(n.source_database || '.' || n.source_table))));
COMMENT ON VIEW feed_interests IS 'internal: which events each consumer gets';
COMMENT ON COLUMN feed_interests.consumer IS 'the name of the consumer';
COMMENT ON COLUMN feed_interests.acknowledged_id IS 'it is done with the events up to this one';
COMMENT ON COLUMN feed_interests.subject IS 'stands for the events of a table that it gets';
COMMENT ON COLUMN feed_interests.readable IS 'whether the owner of the consumer may read them';
COMMENT ON COLUMN feed_interests.has_target IS 'whether the target of that table still exists';

CREATE OR REPLACE VIEW changes WITH (security_barrier) AS
SELECT first_id + number AS id, source, source_database, source_table, operation, key, value,
       old_value, commit_time, gtid, binlog_file, binlog_position, temporal_fields, json_nulls,
       server_id, thread_id, ordinal, description
FROM feed_batches
JOIN feed_events USING (batch)
JOIN feed_subjects s ON s.id = subject
WHERE subject IN (SELECT subject FROM feed_readers WHERE reader_name = current_user);
COMMENT ON VIEW changes IS 'the events of tables that have feed => true, until they are pruned';
COMMENT ON COLUMN changes.id IS 'grows in the order in which events become visible';
COMMENT ON COLUMN changes.source IS 'the name of the source';
COMMENT ON COLUMN changes.source_database IS 'the MySQL database';
COMMENT ON COLUMN changes.source_table IS 'the name that the MySQL table had at the time';
COMMENT ON COLUMN changes.operation IS 'snapshot, insert, update, delete, truncate or ddl';
COMMENT ON COLUMN changes.key IS 'the columns that identify the row';
COMMENT ON COLUMN changes.value IS
  'the row after the change, NULL for a delete, or the statement of ddl';
COMMENT ON COLUMN changes.old_value IS 'the row before an update or a delete';
COMMENT ON COLUMN changes.commit_time IS 'when MySQL committed the change';
COMMENT ON COLUMN changes.gtid IS 'the MySQL transaction, if the server has GTIDs';
COMMENT ON COLUMN changes.binlog_file IS 'the file of the binary log that has the transaction';
COMMENT ON COLUMN changes.binlog_position IS 'the place of the transaction in that file';
COMMENT ON COLUMN changes.temporal_fields IS 'the type of each field that is a date or a time';
COMMENT ON COLUMN changes.json_nulls IS
  'the fields of value and of old_value that hold JSON''s null and not SQL''s, if there are any';
COMMENT ON COLUMN changes.server_id IS 'the MySQL server on which the change was first made';
COMMENT ON COLUMN changes.thread_id IS 'the MySQL connection that made it, if that was logged';
COMMENT ON COLUMN changes.ordinal IS 'its place among the events of its transaction, from 0';
COMMENT ON COLUMN changes.description IS 'what the fields were in MySQL, for debezium()';

CREATE OR REPLACE VIEW consumers AS
SELECT c.name AS consumer, c.owner::regrole, c.source, c.tables, c.acknowledged_id, c.acknowledged_at,
       w.backlog, w.oldest_commit_time
FROM feed_consumers c,
     LATERAL (SELECT count(*) AS backlog, min(e.commit_time) AS oldest_commit_time
              FROM feed_batches b JOIN feed_events e USING (batch)
              WHERE b.last_id > c.acknowledged_id AND b.first_id + e.number > c.acknowledged_id
                AND e.subject = ANY (ARRAY(SELECT subject FROM feed_interests
                                           WHERE consumer = c.name))) w;
COMMENT ON VIEW consumers IS 'each consumer of events, and how far behind it is';
COMMENT ON COLUMN consumers.consumer IS 'its name';
COMMENT ON COLUMN consumers.owner IS 'the role whose privileges it reads with';
COMMENT ON COLUMN consumers.source IS 'the source that it reads, or NULL for all';
COMMENT ON COLUMN consumers.tables IS 'the tables that it reads, or NULL for all';
COMMENT ON COLUMN consumers.acknowledged_id IS 'it is done with the events up to this one';
COMMENT ON COLUMN consumers.acknowledged_at IS 'when it last moved on';
COMMENT ON COLUMN consumers.backlog IS 'the number of events that wait for it';
COMMENT ON COLUMN consumers.oldest_commit_time IS 'when MySQL committed the oldest of those';

CREATE OR REPLACE FUNCTION add_consumer(consumer text, source text DEFAULT NULL, tables text[] DEFAULT NULL,
                             after bigint DEFAULT NULL)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_add_consumer' LANGUAGE c;
COMMENT ON FUNCTION add_consumer IS 'registers a reader of events, which are then kept for it';

CREATE OR REPLACE FUNCTION remove_consumer(consumer text)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_remove_consumer' LANGUAGE c;
COMMENT ON FUNCTION remove_consumer IS 'forgets a consumer, and keeps no more events for it';

CREATE OR REPLACE FUNCTION read_changes(consumer text, max_events integer DEFAULT 1000)
  RETURNS SETOF changes AS 'MODULE_PATHNAME', 'mysql_cdc_read_changes' LANGUAGE c;
COMMENT ON FUNCTION read_changes IS 'the oldest events that a consumer has not acknowledged, in order';

CREATE OR REPLACE FUNCTION acknowledge(consumer text, up_to bigint)
  RETURNS void AS 'MODULE_PATHNAME', 'mysql_cdc_acknowledge' LANGUAGE c;
COMMENT ON FUNCTION acknowledge IS 'marks the events up to an id as done, once this commits';

CREATE OR REPLACE FUNCTION prune_changes(up_to bigint DEFAULT NULL)
  RETURNS bigint AS 'MODULE_PATHNAME', 'mysql_cdc_prune_changes' LANGUAGE c;
COMMENT ON FUNCTION prune_changes IS 'deletes the events that no consumer waits for, and counts them';

CREATE OR REPLACE FUNCTION grant_consumer(role regrole) RETURNS void LANGUAGE plpgsql
  SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  EXECUTE format('GRANT USAGE ON SCHEMA mysql_cdc TO %s', role);
  EXECUTE format('GRANT SELECT ON mysql_cdc.changes, mysql_cdc.consumers TO %s', role);
  EXECUTE format('GRANT EXECUTE ON FUNCTION mysql_cdc.add_consumer, mysql_cdc.remove_consumer,
                  mysql_cdc.read_changes, mysql_cdc.acknowledge, mysql_cdc.render,
                  mysql_cdc.debezium, mysql_cdc.debezium_key, mysql_cdc.debezium_message,
                  mysql_cdc.render_fields, mysql_cdc.format_time,
                  mysql_cdc.parse_time, mysql_cdc.to_epoch, mysql_cdc.from_epoch TO %s', role);
END $$;
COMMENT ON FUNCTION grant_consumer IS 'lets a role consume the events of tables that it may read';
