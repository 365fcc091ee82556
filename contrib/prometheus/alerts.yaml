groups:
  - name: mysql_cdc
    rules:
      - alert: MysqlCdcSourceDown
        expr: mysql_cdc_source_streaming == 0 and mysql_cdc_source_paused == 0
        for: 5m
        annotations:
          summary: "Source {{ $labels.source }} is not streaming. See mysql_cdc.status."
      - alert: MysqlCdcLagging
        expr: mysql_cdc_source_lag_seconds > 300 and mysql_cdc_source_paused == 0
        for: 10m
        annotations:
          summary: "Source {{ $labels.source }} is {{ $value | humanizeDuration }} behind."
      - alert: MysqlCdcTableFailed
        expr: mysql_cdc_tables_failed > 0
        for: 1m
        annotations:
          summary: "A table of source {{ $labels.source }} has stopped. See mysql_cdc.status."
      - alert: MysqlCdcTableBlocked
        expr: mysql_cdc_tables_blocked > 0
        for: 5m
        annotations:
          summary: "A table of source {{ $labels.source }} is held up. mysql_cdc.status says by what."
      - alert: MysqlCdcReplicaStopped
        expr: mysql_cdc_status_replica_stopped == 1
        for: 1m
        annotations:
          summary: "Source {{ $labels.source }} is a replica that has stopped following its primary."
      - alert: MysqlCdcRowsDiffer
        expr: mysql_cdc_tables_differences > 0 or mysql_cdc_status_rows_differ == 1
        annotations:
          summary: "A table of source {{ $labels.source }} differs from MySQL. mysql_cdc.status gives the repair."
      - alert: MysqlCdcComparisonFailed
        expr: mysql_cdc_last_day_failed_comparisons > 2
        annotations:
          summary: "Source {{ $labels.source }} cannot be compared with MySQL. See mysql_cdc.events."
      - alert: MysqlCdcHistoryGap
        expr: mysql_cdc_last_day_gaps > 0
        annotations:
          summary: "A history of source {{ $labels.source }} lacks some versions. See mysql_cdc.events."
      - alert: MysqlCdcConsumerBacklog
        expr: mysql_cdc_consumer_backlog > 1e6 or mysql_cdc_consumer_lag_seconds > 3600
        for: 10m
        annotations:
          summary: "Consumer {{ $labels.consumer }} is behind, and its events are kept. See mysql_cdc.consumers."
      - alert: MysqlCdcConflicts
        expr: increase(mysql_cdc_tables_conflicts_total[1h]) > 0
        annotations:
          summary: "Targets of source {{ $labels.source }} have diverged. Call mysql_cdc.verify()."
      - alert: MysqlCdcDestinationDown
        expr: mysql_cdc_destination_failing == 1
        for: 5m
        annotations:
          summary: "Destination {{ $labels.destination }} is not writing. See mysql_cdc.destinations."
      - alert: MysqlCdcRetainedWal
        expr: mysql_cdc_destination_retained_wal_bytes > 4 * 1024^3
        for: 10m
        annotations:
          summary: "Destination {{ $labels.destination }} keeps {{ $value | humanize1024 }}B of WAL."
