# Alert rules on the metrics of prometheus-sql-exporter.yml. List this file under
# rule_files in prometheus.yml, and fit the limits on lag to your needs.
groups:
  - name: mysql_cdc
    rules:
      - alert: MysqlCdcStopped
        expr: sql_mysql_cdc_state{state="error"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Subscription {{ $labels.subscription }} has stopped on an error
          description: Follow the hint in last_error of mysql_cdc.subscription_status.

      - alert: MysqlCdcRetrying
        expr: sql_mysql_cdc_state{state="retrying"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Subscription {{ $labels.subscription }} keeps retrying
          description: See last_error in mysql_cdc.subscription_status.

      - alert: MysqlCdcBehind
        expr: >-
          sql_mysql_cdc_lag_seconds > 300
          unless ignoring (col, state) sql_mysql_cdc_state{state="stopped"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Subscription {{ $labels.subscription }} is {{ $value | humanizeDuration }} behind
          description: See state and blocked_by in mysql_cdc.subscription_status, and stale_since in mysql_cdc.table_status.

      - alert: MysqlCdcWarning
        expr: >-
          sql_mysql_cdc_problems{col="warning"} == 1
          unless ignoring (col, state) sql_mysql_cdc_state{state="stopped"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Subscription {{ $labels.subscription }} has a warning
          description: See warning in mysql_cdc.subscription_status.

      - alert: MysqlCdcTablesSetAside
        expr: sql_mysql_cdc_problems{col="tables_set_aside"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Subscription {{ $labels.subscription }} has set {{ $value }} tables aside
          description: See last_error in mysql_cdc.table_status, then use mysql_cdc.resync_table().

      - alert: MysqlCdcRowsRejected
        expr: sql_mysql_cdc_problems{col="rejected_rows"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Subscription {{ $labels.subscription }} has rejected {{ $value }} rows
          description: See mysql_cdc.rejected_rows, then use mysql_cdc.retry_rejected_rows().

      - alert: MysqlCdcBlocked
        expr: sql_mysql_cdc_problems{col="blockers"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Subscription {{ $labels.subscription }} is waiting for a lock
          description: End the transactions in blocked_by of mysql_cdc.subscription_status.

      - alert: MysqlCdcSlotBehind
        expr: sql_mysql_cdc_slot{col="lag_seconds"} > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Slot {{ $labels.slot }} is {{ $value | humanizeDuration }} behind
          description: Start its consumer before MySQL purges the log, or drop the slot.

      - alert: MysqlCdcSlotWarning
        expr: sql_mysql_cdc_slot{col="warning"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Slot {{ $labels.slot }} has a warning
          description: See warning in mysql_cdc.slot_status.

      - alert: MysqlCdcNotMonitored
        expr: time() - sql_mysql_cdc_queried{col="time"} > 300 or absent(sql_mysql_cdc_queried)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The metrics of mysql_cdc are stale or missing
          description: See the log of prometheus-sql-exporter.
