\echo Use "ALTER EXTENSION mysql_cdc UPDATE TO '1.1'" to load this file. \quit

-- The sections follow the files of sql/install/.  Nothing is dropped with
-- CASCADE: if a user's object depends on it, the update must fail.

-- Catalog

CREATE OR REPLACE VIEW targets AS
SELECT subscription, database_name, table_name, target_schema, target_table, target_oid,
	shape, column_aliases, state, copy_started, copy_key, staging_table,
	copies, rows_copied, rows_estimated, conflicts, replaced_values, last_error, relid,
	format('%I.%I', coalesce(n.nspname, target_schema), coalesce(c.relname, target_table)) AS target,
	c.oid IS NULL AND (relid IS NOT NULL OR state = 'streaming') AS dropped
FROM subscription_tables
	CROSS JOIN LATERAL (SELECT
		CASE WHEN EXISTS (SELECT FROM activations WHERE name = subscription) THEN target_oid
		ELSE (SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
			WHERE nspname = target_schema::name AND relname = target_table::name) END AS relid) found
	LEFT JOIN pg_class c ON c.oid = relid
	LEFT JOIN pg_namespace n ON n.oid = c.relnamespace;

-- Wrapper

-- Positions

-- Changes

-- Slots

COMMENT ON COLUMN slots.starts_initial IS 'the next read begins with a snapshot of the tables';

-- Subscriptions

-- Status

-- Migration
