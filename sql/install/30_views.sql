CREATE OR REPLACE VIEW sources AS
SELECT c.name AS source,
       CASE WHEN r.source_id IS NULL THEN 'paused'
            WHEN a.problem IS NOT NULL THEN 'retrying' ELSE p.state END AS state,
       a.pid,
       coalesce(a.binlog_file, p.binlog_file) AS binlog_file,
       coalesce(a.binlog_position, p.binlog_position) AS binlog_position,
       p.gtid_set,
       greatest(coalesce(a.lag, now - p.current_as_of), nullif(p.replica_lag, '0'),
                now - p.replica_stopped_at,
                now - (SELECT min(t.current_as_of) FROM table_progress t WHERE t.source_id = c.id
                       AND t.state IN ('pending', 'copying', 'catching_up', 'error'))) AS lag,
       a.lag_bytes,
       coalesce(a.problem, p.last_error) AS last_error,
       c.server,
       c.owner::regrole
FROM source_config c
JOIN source_progress p ON p.source_id = c.id
LEFT JOIN source_running r ON r.source_id = c.id
  AND r.database = (SELECT oid FROM pg_database WHERE datname = current_database())
CROSS JOIN LATERAL activity(c.id) a, clock_timestamp() now;
COMMENT ON VIEW sources IS 'each source, its state and its position';

CREATE OR REPLACE VIEW tables AS
SELECT s.name AS source, c.source_database, c.source_table, c.target::regclass, p.state, p.copies,
       p.rows_copied, p.rows_estimated, n.inserts, n.updates, n.deletes, p.conflicts,
       p.last_error || CASE WHEN has_table_privilege(c.target, 'SELECT')
                             AND NOT row_security_active(c.target)
                            THEN coalesce(E'\n' || p.last_error_detail, '') ELSE '' END
         AS last_error,
       shown_options(c.options) AS options,
       CASE WHEN p.state = 'copied' THEN s.now - p.copied_at
            WHEN p.state = 'streaming' THEN greatest(least(s.lag, polled_lag(c.id)), s.replica_lag)
            WHEN p.state <> 'dropped' AND p.current_as_of IS NOT NULL
              THEN greatest(s.lag, s.replica_lag, s.now - p.current_as_of) END AS lag,
       p.verified_at,
       coalesce((SELECT differences FROM table_checks k WHERE k.table_id = c.id), 0) AS differences
FROM table_config c
JOIN table_progress p ON p.table_id = c.id
LEFT JOIN table_counts n ON n.table_id = c.id
JOIN (SELECT id, name, now, coalesce(a.lag, now - current_as_of) AS lag,
             greatest(nullif(replica_lag, '0'), now - replica_stopped_at) AS replica_lag
      FROM source_config JOIN source_progress ON source_id = id, activity(id) a, clock_timestamp() now
      OFFSET 0) s ON s.id = c.source_id;
COMMENT ON VIEW tables IS 'each replicated table, its state and its counts';

CREATE OR REPLACE VIEW columns AS
SELECT s.name AS source, c.source_database, c.source_table,
       c.source_columns[m.source_place + 1] AS source_column,
       c.source_types[m.source_place + 1] AS source_type,
       m.target_column, format_type(a.atttypid, a.atttypmod) AS target_type
FROM table_config c
JOIN table_progress p ON p.table_id = c.id AND p.state <> 'dropped'
JOIN source_config s ON s.id = c.source_id
CROSS JOIN LATERAL unnest(c.column_origins, c.target_columns) AS m (source_place, target_column)
LEFT JOIN pg_attribute a ON a.attrelid = c.target AND a.attname = m.target_column::name;
COMMENT ON VIEW columns IS 'where each column of a replicated table goes';

CREATE OR REPLACE VIEW events AS
SELECT id, at, source, source_database, source_table, event, message,
       CASE WHEN has_table_privilege(target, 'SELECT') AND NOT row_security_active(target)
            THEN detail END AS detail
FROM event_log;
COMMENT ON VIEW events IS 'the last 10,000 schema changes, copies, conflicts and errors';

CREATE OR REPLACE VIEW altered_values WITH (security_barrier) AS
SELECT s.name AS source, c.source_database, c.source_table, v.key, v.source_column, v.reason,
       v.original, v.at
FROM altered_value_log v
JOIN table_config c ON c.id = v.table_id
JOIN source_config s ON s.id = c.source_id
WHERE has_table_privilege(c.target, 'SELECT') AND NOT row_security_active(c.target);
COMMENT ON VIEW altered_values IS 'the originals of values that Postgres cannot hold';
