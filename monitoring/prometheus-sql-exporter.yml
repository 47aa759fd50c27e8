# Queries for prometheus-sql-exporter. List one connection for each database
# that has subscriptions or slots, as a role that is a member of pg_monitor.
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

      - name: mysql_cdc_problems
        help: What needs a person although the subscription runs; all are 0 when it is well
        labels: [subscription]
        values: [warning, tables_set_aside, rejected_rows, blockers]
        allow_zero_rows: true
        query: |
          SELECT name AS subscription, (warning IS NOT NULL)::int::float AS warning,
                 tables_set_aside::float, rejected_rows::float,
                 coalesce(cardinality(blocked_by), 0)::float AS blockers
          FROM mysql_cdc.subscription_status

      - name: mysql_cdc_applied
        help: Counts of what has been applied from the log since PostgreSQL started
        labels: [subscription]
        values: [transactions, inserts, updates, deletes, ddl_statements]
        allow_zero_rows: true
        query: |
          SELECT name AS subscription, transactions::float, inserts::float, updates::float,
                 deletes::float, ddl_statements::float
          FROM mysql_cdc.subscription_status WHERE transactions IS NOT NULL

      - name: mysql_cdc_copy
        help: The progress of the copies that are under way
        labels: [subscription]
        values: [percent, rows_per_second, seconds_left]
        allow_zero_rows: true
        query: |
          SELECT name AS subscription, percent_copied::float AS percent,
                 coalesce(rows_per_second, 0)::float AS rows_per_second,
                 coalesce(extract(epoch FROM time_left)::float, 'NaN') AS seconds_left
          FROM mysql_cdc.subscription_status

      - name: mysql_cdc_slot
        help: How far a slot is behind the source, and whether it has a warning
        labels: [slot]
        values: [lag_seconds, lag_bytes, idle_seconds, warning]
        allow_zero_rows: true
        query: |
          SELECT name AS slot, coalesce(extract(epoch FROM lag)::float, 'NaN') AS lag_seconds,
                 coalesce(lag_bytes::float, 'NaN') AS lag_bytes,
                 coalesce(extract(epoch FROM now() - last_read)::float, 'NaN') AS idle_seconds,
                 (warning IS NOT NULL)::int::float AS warning
          FROM mysql_cdc.slot_status

      # The exporter goes on serving its last results when it cannot query.
      - name: mysql_cdc_queried
        help: When the status was last read, in seconds since 1970, and of how many subscriptions
        values: [time, subscriptions]
        query: |
          SELECT extract(epoch FROM now())::float AS time, count(state)::float AS subscriptions
          FROM mysql_cdc.subscription_status
