# For postgres_exporter's --extend.query-path. Its role needs mysql_cdc.grant_watcher().
mysql_cdc_source:
  query: |
    SELECT source, (s.state = 'streaming')::int AS streaming, (s.state = 'paused')::int AS paused,
           extract(epoch FROM s.lag)::float8 AS lag_seconds, s.lag_bytes
    FROM mysql_cdc.sources s
  metrics:
    - source: {usage: LABEL, description: The name of the source}
    - streaming: {usage: GAUGE, description: Whether it is reading the log}
    - paused: {usage: GAUGE, description: Whether it is paused}
    - lag_seconds: {usage: GAUGE, description: The age of the state that the targets show}
    - lag_bytes: {usage: GAUGE, description: How much of the log is still to be read}

mysql_cdc_tables:
  query: |
    SELECT source, count(*) FILTER (WHERE state = 'error') AS failed,
           count(*) FILTER (WHERE state IN ('pending', 'copying', 'catching_up')) AS behind,
           sum(inserts + updates + deletes)::float8 AS changes_total,
           sum(conflicts)::float8 AS conflicts_total, sum(copies) AS copies_total
    FROM mysql_cdc.tables GROUP BY source
  metrics:
    - source: {usage: LABEL, description: The name of the source}
    - failed: {usage: GAUGE, description: Tables that have stopped with an error}
    - behind: {usage: GAUGE, description: Tables that are being copied or are catching up}
    - changes_total: {usage: COUNTER, description: Rows changed by the stream}
    - conflicts_total: {usage: COUNTER, description: Rows that differed from what the log implied}
    - copies_total: {usage: COUNTER, description: Completed copies}

mysql_cdc_destination:
  query: |
    SELECT destination, (d.state IN ('retrying', 'error'))::int AS failing,
           extract(epoch FROM d.lag)::float8 AS lag_seconds, d.retained_wal_bytes
    FROM mysql_cdc.destinations d
  metrics:
    - destination: {usage: LABEL, description: The name of the destination}
    - failing: {usage: GAUGE, description: Whether it cannot write to MySQL}
    - lag_seconds: {usage: GAUGE, description: The age of the state that MySQL has}
    - retained_wal_bytes: {usage: GAUGE, description: The WAL that its slot keeps on disk}
