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
