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
    - lag_seconds: {usage: GAUGE, description: The age of the state that its worst table shows}
    - lag_bytes: {usage: GAUGE, description: How much of the log is still to be read}

mysql_cdc_status:
  query: |
    SELECT source, healthy::int, (status = 'replica stopped')::int AS replica_stopped,
           (status = 'rows differ')::int AS rows_differ
    FROM mysql_cdc.status
  metrics:
    - source: {usage: LABEL, description: The name of the source or destination}
    - healthy: {usage: GAUGE, description: Whether its status is ok}
    - replica_stopped: {usage: GAUGE, description: Whether the server is a replica that has stopped}
    - rows_differ: {usage: GAUGE, description: Whether its status is that a table differs from MySQL}

mysql_cdc_tables:
  query: |
    SELECT source, count(*) FILTER (WHERE state = 'error') AS failed,
           count(*) FILTER (WHERE state IN ('pending', 'copying', 'catching_up')) AS behind,
           count(*) FILTER (WHERE state NOT IN ('error', 'streaming') AND last_error IS NOT NULL) AS blocked,
           coalesce(sum(differences) FILTER (WHERE state <> 'copied'), 0)::float8 AS differences,
           sum(inserts + updates + deletes)::float8 AS changes_total,
           sum(conflicts)::float8 AS conflicts_total, sum(copies) AS copies_total
    FROM mysql_cdc.tables GROUP BY source
  metrics:
    - source: {usage: LABEL, description: The name of the source}
    - failed: {usage: GAUGE, description: Tables that have stopped with an error}
    - behind: {usage: GAUGE, description: Tables that are being copied or are catching up}
    - blocked: {usage: GAUGE, description: Tables that wait to be tried again}
    - differences: {usage: GAUGE, description: Rows that are known to differ from MySQL}
    - changes_total: {usage: COUNTER, description: Rows changed by the stream}
    - conflicts_total: {usage: COUNTER, description: Rows that differed from what the log implied}
    - copies_total: {usage: COUNTER, description: Completed copies}

mysql_cdc_last_day:
  query: |
    SELECT source, count(*) FILTER (WHERE event = 'gap') AS gaps,
           count(*) FILTER (WHERE event = 'error' AND message ^@ 'could not be compared') AS failed_comparisons
    FROM mysql_cdc.events WHERE at > now() - interval '1 day' GROUP BY source
  metrics:
    - source: {usage: LABEL, description: The name of the source}
    - gaps: {usage: GAUGE, description: Gaps that its histories have got}
    - failed_comparisons: {usage: GAUGE, description: Comparisons in the background that ended in an error}

mysql_cdc_consumer:
  query: |
    SELECT consumer, backlog, coalesce(extract(epoch FROM now() - oldest_commit_time), 0)::float8 AS lag_seconds
    FROM mysql_cdc.consumers
  metrics:
    - consumer: {usage: LABEL, description: The name of the consumer}
    - backlog: {usage: GAUGE, description: Events that wait for it}
    - lag_seconds: {usage: GAUGE, description: The age of the oldest of those}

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
