-- Only the tables that need attention are read, each kind through a partial index.
CREATE OR REPLACE VIEW status AS
SELECT s.source, h.status = 'ok' AS healthy, h.status, s.lag,
       n.total - n.copied - t.failed - t.copying - t.behind AS tables_streaming,
       n.total AS tables, h.advice, k.dropped_bytes
FROM sources s
JOIN source_config c ON c.name = s.source
JOIN source_progress p ON p.source_id = c.id
CROSS JOIN LATERAL (
  SELECT coalesce(sum(tables), 0) AS total, coalesce(sum(copied), 0) AS copied
  FROM table_tallies WHERE source_id = c.id) n
CROSS JOIN LATERAL (
  SELECT count(*) FILTER (WHERE state = 'error') AS failed,
         count(*) FILTER (WHERE state IN ('pending', 'copying')) AS copying,
         count(*) FILTER (WHERE state = 'catching_up') AS behind,
         coalesce(min(table_id) FILTER (WHERE state = 'error'),
                  min(table_id) FILTER (WHERE last_error IS NOT NULL)) AS troubled
  FROM table_progress
  WHERE source_id = c.id AND state IN ('pending', 'copying', 'catching_up', 'error')) t
LEFT JOIN LATERAL (
  SELECT source_table || ': ' || last_error
         || CASE WHEN has_table_privilege(target, 'SELECT') AND NOT row_security_active(target)
                 THEN coalesce(E'\n' || last_error_detail, '') ELSE '' END AS trouble
  FROM table_config JOIN table_progress ON table_id = id WHERE id = t.troubled OFFSET 0) e ON true
LEFT JOIN LATERAL (
  SELECT coalesce(sum(pg_total_relation_size(part)), 0)::bigint AS dropped_bytes
  FROM table_progress JOIN table_config ON id = table_id,
       LATERAL (SELECT target::oid UNION SELECT relid FROM pg_partition_tree(target::oid)) parts (part)
  WHERE table_progress.source_id = c.id AND state = 'dropped'
    AND options ->> 'source_column' IS NULL) k ON true
CROSS JOIN LATERAL (
  SELECT string_agg(CASE WHEN redefined
           THEN format('%s: its definition in MySQL is not what the log implied. '
                       'SELECT mysql_cdc.resync(%L, %L);', source_table, s.source, name)
           ELSE format('%s: %s of its rows differ from MySQL''s. '
                       'SELECT * FROM mysql_cdc.verify(%L, %L, repair => true);',
                       source_table, differences, s.source, name) END, ' | ') AS repairs
  FROM (SELECT * FROM table_checks f WHERE source_id = c.id AND (differences > 0 OR redefined)
          AND (SELECT state FROM table_progress WHERE table_id = f.table_id) <> 'copied'
        ORDER BY table_id LIMIT 5) k,
       LATERAL (SELECT source_table,
                       CASE WHEN source_database || source_table ~ '^\w+$'
                            THEN source_database || '.' || source_table
                            ELSE format('`%s`.`%s`', replace(source_database, '`', '``'),
                                        replace(source_table, '`', '``')) END AS name
                FROM table_config WHERE id = k.table_id OFFSET 0) named) v
CROSS JOIN LATERAL (
  SELECT status, regexp_replace(advice, '\s*\n(DETAIL: |HINT: )?', ' | ', 'g') AS advice
  FROM (VALUES
    (1, s.state = 'paused', 'paused', format('Call mysql_cdc.resume(%L).', s.source)),
    (2, s.state IN ('error', 'retrying'), s.state, s.last_error),
    (3, t.failed > 0, 'table failed',
     format('%s | Then call mysql_cdc.resume(%L).', e.trouble, s.source)),
    (4, n.total = 0, 'no tables', format('Call mysql_cdc.add_tables(%L).', s.source)),
    (5, p.replica_stopped_at IS NOT NULL, 'replica stopped', p.replica_advice),
    (6, t.copying + t.behind > 0, CASE WHEN t.copying > 0 THEN 'copying' ELSE 'table behind' END,
     coalesce(e.trouble, format('CALL mysql_cdc.wait(%L) shows the progress.', s.source))),
    (7, v.repairs IS NOT NULL, 'rows differ', v.repairs),
    (8, s.lag > interval '1 minute', 'lagging',
     CASE WHEN p.replica_lag > interval '1 minute'
          THEN format('The server is a replica, and is itself %s behind its primary.', p.replica_lag)
          ELSE concat_ws(' ', 'If the lag does not shrink, look in pg_stat_activity for what its '
                              'worker is waiting on.', p.replica_advice) END),
    (9, true, 'ok',
     CASE WHEN EXISTS (SELECT FROM table_progress WHERE source_id = c.id AND conflicts > 0)
          THEN concat_ws(' ', format('Rows have differed from what the log expected; '
                                     'call mysql_cdc.verify(%L).', s.source), p.replica_advice)
          ELSE p.replica_advice END)
  ) AS cases (rank, holds, status, advice)
  WHERE holds ORDER BY rank LIMIT 1) h
UNION ALL
SELECT d.destination, d.state = 'streaming' AND (d.lag > interval '1 minute') IS NOT TRUE,
       CASE WHEN d.state <> 'streaming' THEN d.state
            WHEN d.lag > interval '1 minute' THEN 'lagging' ELSE 'ok' END,
       d.lag, CASE WHEN d.state = 'streaming' THEN t.total ELSE 0 END, t.total,
       CASE WHEN d.state NOT IN ('streaming', 'copying')
            THEN format('%s | This destination holds back %s of WAL.',
                        coalesce(replace(d.last_error, E'\n', ' | '),
                                 format('Call mysql_cdc.resume(%L).', d.destination)),
                        pg_size_pretty(d.retained_wal_bytes)) END,
       0
FROM destinations d
CROSS JOIN LATERAL (SELECT count(*) FROM published_tables p WHERE p.destination = d.destination) t (total);
COMMENT ON VIEW status IS
  'a line for each source and destination: whether it is healthy and, if not, what to do';
COMMENT ON COLUMN status.source IS 'the name of the source or destination';
COMMENT ON COLUMN status.healthy IS
  'whether every table streams, with less than a minute of lag and no row known to differ; '
  'tables that are only copied do not count';
COMMENT ON COLUMN status.status IS
  'ok, lagging, rows differ, table behind, copying, replica stopped, no tables, table failed, '
  'retrying, error or paused';
COMMENT ON COLUMN status.lag IS 'the age of the state that its worst table shows';
COMMENT ON COLUMN status.tables_streaming IS 'how many of its tables are streaming';
COMMENT ON COLUMN status.tables IS 'how many tables it replicates';
COMMENT ON COLUMN status.advice IS 'what to do';
COMMENT ON COLUMN status.dropped_bytes IS 'the space of the targets that are kept of dropped tables';
