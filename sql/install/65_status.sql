CREATE OR REPLACE VIEW status AS
SELECT s.source, h.status = 'ok' AS healthy, h.status, s.lag, t.streaming AS tables_streaming,
       t.total AS tables, h.advice
FROM sources s
CROSS JOIN LATERAL (
  SELECT count(*) FILTER (WHERE state <> 'dropped') AS total,
         count(*) FILTER (WHERE state = 'streaming') AS streaming,
         count(*) FILTER (WHERE state IN ('pending', 'copying', 'catching_up')) AS under_way,
         count(*) FILTER (WHERE state = 'error') AS failed,
         sum(conflicts) AS conflicts,
         (array_agg(source_table || ': ' || last_error ORDER BY state <> 'error', source_table)
            FILTER (WHERE last_error IS NOT NULL))[1] AS trouble
  FROM tables WHERE tables.source = s.source) t
CROSS JOIN LATERAL (
  SELECT status, regexp_replace(advice, '\s*\n(DETAIL: |HINT: )?', ' | ', 'g') AS advice
  FROM (VALUES
    (1, s.state = 'paused', 'paused', format('Call mysql_cdc.resume(%L).', s.source)),
    (2, s.state IN ('error', 'retrying'), s.state, s.last_error),
    (3, t.failed > 0, 'table failed',
     format('%s | Then call mysql_cdc.resume(%L).', t.trouble, s.source)),
    (4, t.total = 0, 'no tables', format('Call mysql_cdc.add_tables(%L).', s.source)),
    (5, t.under_way > 0, 'copying',
     coalesce(t.trouble, format('CALL mysql_cdc.wait(%L) shows the progress.', s.source))),
    (6, s.lag > interval '1 minute', 'lagging',
     'If the lag does not shrink, look in pg_stat_activity for what its worker is waiting on.'),
    (7, true, 'ok',
     CASE WHEN t.conflicts > 0
          THEN format('Rows have differed from what the log expected; call mysql_cdc.verify(%L).',
                      s.source) END)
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
                        pg_size_pretty(d.retained_wal_bytes)) END
FROM destinations d
CROSS JOIN LATERAL (SELECT count(*) FROM published_tables p WHERE p.destination = d.destination) t (total);
COMMENT ON VIEW status IS
  'a line for each source and destination: whether it is healthy and, if not, what to do';
COMMENT ON COLUMN status.source IS 'the name of the source or destination';
COMMENT ON COLUMN status.healthy IS 'whether every table streams, with less than a minute of lag';
COMMENT ON COLUMN status.status IS
  'ok, lagging, copying, no tables, table failed, retrying, error or paused';
COMMENT ON COLUMN status.lag IS 'the age of the state that the targets show';
COMMENT ON COLUMN status.tables_streaming IS 'how many of its tables are streaming';
COMMENT ON COLUMN status.tables IS 'how many tables it replicates';
COMMENT ON COLUMN status.advice IS 'what to do';
