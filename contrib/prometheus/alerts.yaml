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
