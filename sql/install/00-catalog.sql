\echo Use "CREATE EXTENSION mysql_cdc" to load this file. \quit

-- Names in this script are looked up in the schema mysql_cdc too.  If it was
-- there before, another role could have put a function or an operator in it.
SET LOCAL search_path = pg_catalog, pg_temp;
DO $$
DECLARE
	foreign_object record;
BEGIN
	SELECT pg_describe_object(o.tableoid, o.oid, 0) AS name, rolname INTO foreign_object
	FROM (SELECT tableoid, oid, oid, nspowner FROM pg_namespace
		UNION ALL SELECT tableoid, oid, pronamespace, proowner FROM pg_proc
		UNION ALL SELECT tableoid, oid, oprnamespace, oprowner FROM pg_operator
		) o (tableoid, oid, namespace, owner) JOIN pg_roles r ON r.oid = o.owner
	WHERE o.namespace = 'mysql_cdc'::regnamespace AND NOT rolsuper;
	IF FOUND THEN
		RAISE insufficient_privilege USING
			MESSAGE = format('%s belongs to role "%s", which is not a superuser',
				foreign_object.name, foreign_object.rolname),
			DETAIL = 'That role could have its code run with the rights of the extension''s owner.',
			HINT = 'Give the schema mysql_cdc to a superuser, and move other roles'' functions and operators out of it.';
	END IF;
END
$$;
SET LOCAL search_path = mysql_cdc, pg_temp;

-- Roles belong to the cluster, so another database may have made them.
DO $$
BEGIN
	IF to_regrole('mysql_cdc_reader') IS NULL THEN
		CREATE ROLE mysql_cdc_reader;
		COMMENT ON ROLE mysql_cdc_reader IS 'may read MySQL binary logs and keep slots';
	END IF;
	IF to_regrole('mysql_cdc_admin') IS NULL THEN
		CREATE ROLE mysql_cdc_admin IN ROLE mysql_cdc_reader;
		COMMENT ON ROLE mysql_cdc_admin IS 'may create and manage mysql_cdc subscriptions';
	END IF;
END
$$;

GRANT USAGE ON SCHEMA mysql_cdc TO PUBLIC;
COMMENT ON SCHEMA mysql_cdc IS 'change data capture from MySQL and MariaDB';

CREATE TABLE subscriptions (
	name text PRIMARY KEY,
	server text NOT NULL,
	owner regrole NOT NULL,
	tables text[] NOT NULL,
	target_schema text,
	options jsonb NOT NULL,
	new_tables text CHECK (new_tables IN ('copy', 'follow')),
	skip_file text,
	skip_pos bigint,
	recorded_offset jsonb,
	has_gap boolean NOT NULL DEFAULT false,
	cut_over_at timestamptz,
	assumes_utc boolean NOT NULL DEFAULT true
);
COMMENT ON COLUMN subscriptions.assumes_utc IS 'release 1.0 made it, so source_time_zone defaults to UTC';
COMMENT ON TABLE subscriptions IS 'the definition of each subscription';
COMMENT ON COLUMN subscriptions.new_tables IS
	'what to do with matching tables that have no target yet; NULL once the worker has done it';
COMMENT ON COLUMN subscriptions.recorded_offset IS 'after a move back, how far the histories have recorded';
COMMENT ON COLUMN subscriptions.has_gap IS 'a jump or a skip has left out a part of the log';
COMMENT ON COLUMN subscriptions.cut_over_at IS 'from this time on the application may have written the targets';

-- Not dumped, and tied to the database, so that a restored or cloned
-- subscription does not run until someone resumes it.
CREATE TABLE activations (
	name text PRIMARY KEY,
	database oid NOT NULL,
	paused boolean NOT NULL,
	revision xid8 NOT NULL
);
COMMENT ON TABLE activations IS 'whether each subscription runs; a restored one has no row at first';
COMMENT ON COLUMN activations.database IS 'where the subscription may run; in any other database it is stopped';
COMMENT ON COLUMN activations.revision IS 'the last transaction that changed the subscription';

CREATE TABLE subscription_tables (
	subscription text NOT NULL,
	database_name text NOT NULL,
	table_name text NOT NULL,
	target_schema text NOT NULL,
	target_table text NOT NULL,
	target_oid oid,
	shape json NOT NULL,
	column_aliases text[] NOT NULL DEFAULT '{}',
	state text NOT NULL CHECK (state IN ('copying', 'recopying', 'streaming', 'error', 'unsupported')),
	copy_started boolean NOT NULL DEFAULT false,
	copy_key text[],
	staging_table text,
	copies bigint NOT NULL DEFAULT 0,
	rows_copied bigint NOT NULL DEFAULT 0,
	rows_estimated bigint,
	conflicts bigint NOT NULL DEFAULT 0,
	replaced_values bigint NOT NULL DEFAULT 0,
	last_error text,
	copy_reason text,
	last_record bigint NOT NULL DEFAULT 0,
	stale_since timestamptz,
	state_since timestamptz,
	measured_at timestamptz,
	measured_rows bigint,
	rejected_rows bigint NOT NULL DEFAULT 0,
	attached_as_is boolean NOT NULL DEFAULT false,
	may_hold_hex boolean NOT NULL DEFAULT true,
	PRIMARY KEY (subscription, database_name, table_name)
);
COMMENT ON COLUMN subscription_tables.may_hold_hex IS 'release 1.0 wrote it last, and stored bytes in text columns as hex';
CREATE INDEX subscription_tables_by_target_name ON subscription_tables (target_schema, target_table);
CREATE INDEX subscription_tables_by_target_oid ON subscription_tables (target_oid);
CREATE INDEX subscription_tables_with_aliases ON subscription_tables (subscription) WHERE column_aliases <> '{}';
CREATE INDEX subscription_tables_not_streaming ON subscription_tables (subscription) WHERE state <> 'streaming';
COMMENT ON TABLE subscription_tables IS 'each source table of a subscription, its target and its copy';
COMMENT ON COLUMN subscription_tables.shape IS 'the source definition that the target is shaped for';
COMMENT ON COLUMN subscription_tables.column_aliases IS
	'pairs of source and local name, for columns that another shard has renamed already';
COMMENT ON COLUMN subscription_tables.copy_key IS 'the key up to which the table is copied';
COMMENT ON COLUMN subscription_tables.last_record IS 'a history''s highest _id when its copy started';
COMMENT ON COLUMN subscription_tables.measured_at IS 'the speed of a copy counts from this time, and from measured_rows';
COMMENT ON COLUMN subscription_tables.attached_as_is IS 'it began without a copy, so it may lack older rows';

CREATE TABLE dumped_targets (
	subscription text NOT NULL,
	database_name text NOT NULL,
	table_name text NOT NULL,
	dumped_schema text,
	dumped_table text,
	had_rows boolean,
	PRIMARY KEY (subscription, database_name, table_name)
);
COMMENT ON TABLE dumped_targets IS 'after a restore, each target as pg_dump saw it';

-- Open to PUBLIC, since any role that runs pg_dump calls it.
CREATE FUNCTION may_have_rows(oid) RETURNS boolean
	LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'mysql_cdc_may_have_rows';
COMMENT ON FUNCTION may_have_rows IS 'false if a table is known to be empty';

CREATE TABLE replaced_targets (
	relid oid PRIMARY KEY
);
COMMENT ON TABLE replaced_targets IS 'a snapshot that cannot see a target''s row here must not read that target';

-- A subscription without an activation has come from a dump, in which OIDs mean
-- nothing, so its targets are found by name.  One that is not there gets the
-- OID 1, which no table has.  A target without an OID is yet to be created.
CREATE VIEW targets AS
SELECT subscription, database_name, table_name, target_schema, target_table, target_oid,
	shape, column_aliases, state, copy_started, copy_key, staging_table,
	copies, rows_copied, rows_estimated, conflicts, replaced_values, last_error, relid,
	format('%I.%I', coalesce(n.nspname, target_schema), coalesce(c.relname, target_table)) AS target,
	c.oid IS NULL AND (relid IS NOT NULL OR state = 'streaming') AS dropped,
	copy_reason, last_record, stale_since, state_since, measured_at, measured_rows, rejected_rows, attached_as_is
FROM subscription_tables
	LEFT JOIN dumped_targets d USING (subscription, database_name, table_name)
	CROSS JOIN LATERAL (SELECT
		CASE WHEN EXISTS (SELECT FROM activations WHERE name = subscription) THEN target_oid
		WHEN d.subscription IS NOT NULL THEN coalesce(
			(SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
			WHERE nspname = dumped_schema::name AND relname = dumped_table::name), 1)
		ELSE (SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
			WHERE nspname = target_schema::name AND relname = target_table::name) END AS relid) found
	LEFT JOIN pg_class c ON c.oid = relid
	LEFT JOIN pg_namespace n ON n.oid = c.relnamespace;
COMMENT ON VIEW targets IS 'subscription_tables, with what has become of each target';

-- Not dumped, so a restored subscription checks every table anew.  The worker
-- never writes here, and so never waits for a check.
CREATE TABLE table_checks (
	subscription text NOT NULL,
	database_name text NOT NULL,
	table_name text NOT NULL,
	relid oid NOT NULL,
	copies bigint NOT NULL,
	verified_at timestamptz,
	differences bigint,
	began_at timestamptz,
	finished boolean NOT NULL DEFAULT false,
	resume_key text[],
	resume_shape bytea,
	found bigint NOT NULL DEFAULT 0,
	failed_at timestamptz,
	last_error text,
	PRIMARY KEY (subscription, database_name, table_name)
);
COMMENT ON TABLE table_checks IS 'the last comparison of each table with its source, and the one under way';
COMMENT ON COLUMN table_checks.copies IS 'the row counts only while the table has this target and number of copies';
COMMENT ON COLUMN table_checks.resume_key IS 'the key up to which the check under way has got';
COMMENT ON COLUMN table_checks.resume_shape IS 'a digest of the definition that resume_key belongs to';
COMMENT ON COLUMN table_checks.found IS 'the rows that differ up to resume_key';

CREATE VIEW checked_tables AS
SELECT subscription, database_name, table_name, verified_at, differences,
	CASE WHEN differences > 0 THEN 'differs from its source; see table_status'
		ELSE 'could not be checked: ' || c.last_error END AS problem
FROM table_checks c JOIN subscription_tables t USING (subscription, database_name, table_name, copies)
WHERE c.relid = t.target_oid;
COMMENT ON VIEW checked_tables IS 'what the comparisons have found of the targets as they are now';

CREATE TABLE kept_targets (
	subscription text NOT NULL,
	target_schema text NOT NULL,
	target_table text NOT NULL,
	shape json NOT NULL,
	former_name text,
	PRIMARY KEY (subscription, target_schema, target_table)
);
COMMENT ON TABLE kept_targets IS 'the local tables that have outlived their source tables';
COMMENT ON COLUMN kept_targets.former_name IS 'the name that it gets back if the source creates its table again';
CREATE INDEX kept_targets_former_name ON kept_targets (former_name) WHERE former_name IS NOT NULL;

CREATE TABLE offsets (
	kind text NOT NULL CHECK (kind IN ('subscription', 'slot')),
	name text NOT NULL,
	file text NOT NULL,
	pos bigint NOT NULL,
	gtid_set text,
	source_offset jsonb NOT NULL,
	as_of timestamptz,
	PRIMARY KEY (kind, name)
) WITH (fillfactor = 20);
COMMENT ON TABLE offsets IS 'the position of each subscription and slot';
COMMENT ON COLUMN offsets.as_of IS 'the source had committed nothing more by this time';

CREATE TABLE schema_history (
	kind text NOT NULL,
	name text NOT NULL,
	database_name text NOT NULL,
	table_name text NOT NULL,
	version bigint NOT NULL,
	server_identity text NOT NULL,
	file text NOT NULL,
	pos bigint NOT NULL,
	origin text NOT NULL,
	ddl text,
	definition jsonb,
	PRIMARY KEY (kind, name, database_name, table_name, version)
);
COMMENT ON TABLE schema_history IS
	'each table definition that a subscription or slot has met, with the position and DDL that made it';
COMMENT ON COLUMN schema_history.definition IS 'NULL from where the table was gone or not followed';

SELECT pg_catalog.pg_extension_config_dump('subscriptions', '');
SELECT pg_catalog.pg_extension_config_dump('subscription_tables', '');
SELECT pg_catalog.pg_extension_config_dump('kept_targets', '');
SELECT pg_catalog.pg_extension_config_dump('offsets', '');
SELECT pg_catalog.pg_extension_config_dump('schema_history', '');

-- pg_dump appends this condition to its SELECT, and so also saves the names that
-- the targets have in its snapshot.  It may not read views.
SELECT pg_catalog.pg_extension_config_dump('dumped_targets', $$WHERE true UNION ALL
	SELECT subscription, database_name, table_name, nspname::text, relname::text,
		mysql_cdc.may_have_rows(c.oid)
	FROM mysql_cdc.subscription_tables
		JOIN mysql_cdc.activations ON name = subscription
		LEFT JOIN pg_class c ON c.oid = target_oid
		LEFT JOIN pg_namespace n ON n.oid = relnamespace
	WHERE target_oid IS NOT NULL$$);

GRANT SELECT ON offsets, schema_history TO mysql_cdc_reader;
GRANT SELECT ON subscriptions TO mysql_cdc_admin;
