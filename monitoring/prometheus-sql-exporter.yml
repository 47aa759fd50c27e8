# Queries for prometheus-sql-exporter. List one connection for each database
# that has subscriptions, as a role that is a member of pg_monitor.
jobs:
  - name: mysql_cdc
    interval: 15s
    connections:
      - postgres://prometheus@127.0.0.1:5432/postgres?sslmode=disable
    queries:
      - name: mysql_cdc_state
        help: 1 for the state that the subscription is in, and 0 for the others
        labels: [subscription, state]
        values: [current]
        allow_zero_rows: true
        query: |
          SELECT name AS subscription, known AS state, (state = known)::int::float AS current
          FROM mysql_cdc.subscription_status,
               unnest('{copying,streaming,paused,retrying,error,stopped}'::text[]) AS known

      - name: mysql_cdc_lag_seconds
        help: How far the local tables are behind the source, in time
        labels: [subscription]
        values: [seconds]
        allow_zero_rows: true
        query: |
          SELECT name AS subscription, extract(epoch FROM lag)::float AS seconds
          FROM mysql_cdc.subscription_status WHERE lag IS NOT NULL

      - name: mysql_cdc_lag_bytes
        help: How far the local tables are behind the source, in bytes of binary log
        labels: [subscription]
        values: [bytes]
        allow_zero_rows: true
        query: |
          SELECT name AS subscription, lag_bytes::float AS bytes
          FROM mysql_cdc.subscription_status WHERE lag_bytes IS NOT NULL

      - name: mysql_cdc_tables
        help: Totals over the tables of a subscription
        labels: [subscription]
        values: [tables, not_streaming, rows_copied, conflicts, replaced_values]
        allow_zero_rows: true
        query: |
          SELECT subscription, count(*)::float AS tables,
                 count(*) FILTER (WHERE state <> 'streaming')::float AS not_streaming,
                 sum(rows_copied)::float AS rows_copied, sum(conflicts)::float AS conflicts,
                 sum(replaced_values)::float AS replaced_values
          FROM mysql_cdc.table_status GROUP BY subscription
