\echo Use "CREATE EXTENSION mysql_cdc" to load this file. \quit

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
	skip_pos bigint
);
COMMENT ON TABLE subscriptions IS 'the definition of each subscription';
COMMENT ON COLUMN subscriptions.new_tables IS
	'what to do with matching tables that have no target yet; NULL once the worker has done it';

-- Not dumped, and tied to the database, so that a restored or cloned
-- subscription does not run until someone resumes it.
CREATE TABLE activations (
	name text PRIMARY KEY,
	database oid NOT NULL,
	paused boolean NOT NULL,
	revision xid8 NOT NULL
);
COMMENT ON TABLE activations IS 'the subscriptions that are not stopped';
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
	state text NOT NULL CHECK (state IN ('copying', 'recopying', 'streaming', 'error')),
	copy_started boolean NOT NULL DEFAULT false,
	copy_key text[],
	staging_table text,
	copies bigint NOT NULL DEFAULT 0,
	rows_copied bigint NOT NULL DEFAULT 0,
	rows_estimated bigint,
	conflicts bigint NOT NULL DEFAULT 0,
	replaced_values bigint NOT NULL DEFAULT 0,
	last_error text,
	PRIMARY KEY (subscription, database_name, table_name)
);
COMMENT ON TABLE subscription_tables IS 'each source table of a subscription, its target and its copy';
COMMENT ON COLUMN subscription_tables.shape IS 'the source definition that the target is shaped for';
COMMENT ON COLUMN subscription_tables.column_aliases IS
	'pairs of source and local name, for columns that another shard has renamed already';
COMMENT ON COLUMN subscription_tables.copy_key IS 'the key up to which the table is copied';

-- A subscription without an activation may come from a dump, in which OIDs
-- mean nothing.  A target without an OID is one that its copy will make.
CREATE VIEW targets AS
SELECT t.*,
	format('%I.%I', coalesce(n.nspname, target_schema), coalesce(c.relname, target_table)) AS target,
	c.oid IS NULL AND (relid IS NOT NULL OR state = 'streaming') AS dropped
FROM (SELECT *,
		CASE WHEN EXISTS (SELECT FROM activations WHERE name = subscription) THEN target_oid
		ELSE (SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
			WHERE nspname = target_schema::name AND relname = target_table::name) END AS relid
		FROM subscription_tables) t
	LEFT JOIN pg_class c ON c.oid = relid
	LEFT JOIN pg_namespace n ON n.oid = c.relnamespace;
COMMENT ON VIEW targets IS 'subscription_tables, with what has become of each target';

CREATE TABLE kept_targets (
	subscription text NOT NULL,
	target_schema text NOT NULL,
	target_table text NOT NULL,
	shape json NOT NULL,
	PRIMARY KEY (subscription, target_schema, target_table)
);
COMMENT ON TABLE kept_targets IS 'the local tables that have outlived their source tables';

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

GRANT SELECT ON offsets, schema_history TO mysql_cdc_reader;
GRANT SELECT ON subscriptions TO mysql_cdc_admin;

CREATE FUNCTION handler() RETURNS fdw_handler
	LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'mysql_cdc_handler';
COMMENT ON FUNCTION handler IS 'the handler of the foreign data wrapper';

CREATE FUNCTION validator(text[], oid) RETURNS void
	LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'mysql_cdc_validator';
COMMENT ON FUNCTION validator IS 'checks the options of servers, user mappings, foreign tables and columns';

CREATE FOREIGN DATA WRAPPER mysql_cdc HANDLER handler VALIDATOR validator;
COMMENT ON FOREIGN DATA WRAPPER mysql_cdc IS 'the changes of MySQL tables, from the binary log';

CREATE FUNCTION current_position(server text, OUT file text, OUT pos bigint, OUT gtid_set text)
	LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'mysql_cdc_current_position';
COMMENT ON FUNCTION current_position IS 'the end of the binary log';

CREATE FUNCTION resolve_position(
	server text,
	INOUT file text DEFAULT NULL, INOUT pos bigint DEFAULT 4,
	gtid_set text DEFAULT NULL, since timestamptz DEFAULT NULL)
	LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_resolve_position';
COMMENT ON FUNCTION resolve_position IS 'the transaction boundary at which reading would begin';

CREATE FUNCTION binlogs(server text)
	RETURNS TABLE (file text, size bigint, started_at timestamptz)
	LANGUAGE c STRICT ROWS 20 AS 'MODULE_PATHNAME', 'mysql_cdc_binlogs';
COMMENT ON FUNCTION binlogs IS 'the files of the binary log, oldest first';

CREATE FUNCTION check_source(server text)
	RETURNS TABLE (item text, ok boolean, detail text, fix text)
	LANGUAGE c STRICT ROWS 12 AS 'MODULE_PATHNAME', 'mysql_cdc_check_source';
COMMENT ON FUNCTION check_source IS 'whether the settings and grants of a server are fit for reading';

-- A replication account sees every table of its server.
REVOKE ALL ON FUNCTION current_position, resolve_position, binlogs, check_source FROM PUBLIC;
GRANT EXECUTE ON FUNCTION current_position, resolve_position, binlogs, check_source
	TO mysql_cdc_reader;

CREATE FUNCTION changes(
	server text,
	file text DEFAULT NULL, pos bigint DEFAULT 4,
	gtid_set text DEFAULT NULL, since timestamptz DEFAULT NULL,
	tables text[] DEFAULT NULL, max_changes bigint DEFAULT NULL,
	wait interval DEFAULT '0', options jsonb DEFAULT '{}')
	RETURNS TABLE (
		op text, database_name text, table_name text,
		before jsonb, after jsonb, json_diffs jsonb, ddl text,
		file text, pos bigint, seq bigint, next_pos bigint, gtid text, commit_time timestamptz)
	LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_changes';
COMMENT ON FUNCTION changes IS 'the changes in the binary log from a start on, one row each';

REVOKE ALL ON FUNCTION changes FROM PUBLIC;
GRANT EXECUTE ON FUNCTION changes TO mysql_cdc_reader;

-- It takes any row with the columns of changes(), such as a stored one.
CREATE FUNCTION to_debezium(change anyelement, server_name text DEFAULT 'mysql_cdc')
	RETURNS jsonb LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE
	SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
	origin jsonb := jsonb_build_object(
		'connector', 'mysql',
		'name', server_name,
		'ts_ms', coalesce(floor(extract(epoch FROM change.commit_time) * 1000), 0),
		'snapshot', (change.seq = 0)::text,
		'db', change.database_name,
		'table', change.table_name,
		'gtid', change.gtid,
		'file', change.file,
		'pos', change.pos,
		'row', greatest(change.seq - 1, 0));
	rendered_at numeric := floor(extract(epoch FROM statement_timestamp()) * 1000);
BEGIN
	IF change.op = 'ddl' THEN
		RETURN jsonb_build_object('source', origin, 'ts_ms', rendered_at,
			'databaseName', change.database_name, 'ddl', change.ddl);
	END IF;
	IF change.json_diffs IS NOT NULL THEN
		RAISE feature_not_supported USING
			MESSAGE = format('the change at %s:%s is a partial JSON update without the old value',
				change.file, change.pos),
			DETAIL = 'Debezium''s envelope has no place for its edits.',
			HINT = 'Have every MySQL session use binlog_row_image=FULL.';
	END IF;
	RETURN jsonb_build_object(
		'before', change.before,
		'after', change.after,
		'source', origin,
		'op', CASE WHEN change.seq = 0 THEN 'r'
			WHEN change.op = 'insert' THEN 'c'
			ELSE left(change.op, 1) END,
		'ts_ms', rendered_at);
END
$$;
COMMENT ON FUNCTION to_debezium IS 'a row of changes() as Debezium''s envelope';

CREATE TABLE slots (
	name text PRIMARY KEY,
	server text NOT NULL,
	owner regrole NOT NULL,
	tables text[] NOT NULL,
	options jsonb NOT NULL,
	starts_initial boolean NOT NULL
);
COMMENT ON TABLE slots IS 'the definition of each slot; its position is in offsets';
COMMENT ON COLUMN slots.starts_initial IS 'the next read returns the present rows of the tables';
SELECT pg_catalog.pg_extension_config_dump('slots', '');
GRANT SELECT ON slots TO mysql_cdc_reader;

CREATE FUNCTION create_slot(
	name text, server text, tables text[] DEFAULT NULL,
	file text DEFAULT NULL, pos bigint DEFAULT 4,
	gtid_set text DEFAULT NULL, since timestamptz DEFAULT NULL,
	options jsonb DEFAULT '{}')
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_create_slot';
COMMENT ON FUNCTION create_slot IS 'creates a position that commits with its reader';

CREATE FUNCTION peek_changes(
	name text, max_changes bigint DEFAULT NULL,
	wait interval DEFAULT '0', options jsonb DEFAULT '{}')
	RETURNS TABLE (
		op text, database_name text, table_name text,
		before jsonb, after jsonb, json_diffs jsonb, ddl text,
		file text, pos bigint, seq bigint, next_pos bigint, gtid text, commit_time timestamptz)
	LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_peek_changes';
COMMENT ON FUNCTION peek_changes IS 'the changes after a slot, which stays where it is';

CREATE FUNCTION get_changes(
	name text, max_changes bigint DEFAULT NULL,
	wait interval DEFAULT '0', options jsonb DEFAULT '{}')
	RETURNS TABLE (
		op text, database_name text, table_name text,
		before jsonb, after jsonb, json_diffs jsonb, ddl text,
		file text, pos bigint, seq bigint, next_pos bigint, gtid text, commit_time timestamptz)
	LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_get_changes';
COMMENT ON FUNCTION get_changes IS 'the changes after a slot, which moves past them in this transaction';

CREATE FUNCTION drop_slot(name text)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_drop_slot';
COMMENT ON FUNCTION drop_slot IS 'removes a slot';

REVOKE ALL ON FUNCTION create_slot, peek_changes, get_changes, drop_slot FROM PUBLIC;
GRANT EXECUTE ON FUNCTION create_slot, peek_changes, get_changes, drop_slot TO mysql_cdc_reader;

CREATE FUNCTION create_subscription(
	name text, server text, tables text[], target_schema text DEFAULT NULL,
	file text DEFAULT NULL, pos bigint DEFAULT 4, gtid_set text DEFAULT NULL,
	since timestamptz DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_create_subscription';
COMMENT ON FUNCTION create_subscription IS 'starts syncing MySQL tables into local ones';

CREATE FUNCTION alter_subscription(name text, tables text[] DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_alter_subscription';
COMMENT ON FUNCTION alter_subscription IS 'replaces the tables of a subscription, or some of its options';

CREATE FUNCTION set_position(
	name text, file text DEFAULT NULL, pos bigint DEFAULT 4, gtid_set text DEFAULT NULL,
	since timestamptz DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_set_position';
COMMENT ON FUNCTION set_position IS 'moves a subscription to another place in the log';

CREATE FUNCTION drop_subscription(name text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_drop_subscription';
COMMENT ON FUNCTION drop_subscription IS 'removes a subscription, and keeps its local tables';

CREATE FUNCTION pause_subscription(name text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_pause_subscription';
COMMENT ON FUNCTION pause_subscription IS 'applies nothing more once this has committed';

CREATE FUNCTION resume_subscription(name text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_resume_subscription';
COMMENT ON FUNCTION resume_subscription IS 'runs a paused or stopped subscription, or retries at once';

CREATE FUNCTION skip_transaction(name text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_skip_transaction';
COMMENT ON FUNCTION skip_transaction IS 'leaves out the source transaction that a subscription has stopped on';

CREATE FUNCTION resync_table(name text, source_table text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_resync_table';
COMMENT ON FUNCTION resync_table IS 'copies a table again while the others keep streaming';

CREATE FUNCTION wait_for_sync(name text, timeout interval DEFAULT '1 min')
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_wait_for_sync';
COMMENT ON FUNCTION wait_for_sync IS 'waits until all that the source has committed is here';

REVOKE ALL ON FUNCTION create_subscription, alter_subscription, set_position, drop_subscription,
	pause_subscription, resume_subscription, skip_transaction, resync_table, wait_for_sync FROM PUBLIC;
GRANT EXECUTE ON FUNCTION create_subscription, alter_subscription, set_position, drop_subscription,
	pause_subscription, resume_subscription, skip_transaction, resync_table, wait_for_sync TO mysql_cdc_admin;

CREATE FUNCTION worker_status(
	name text, OUT state text, OUT pid integer, OUT last_error text, OUT sqlstate text,
	OUT as_of timestamptz, OUT transactions bigint, OUT inserts bigint, OUT updates bigint,
	OUT deletes bigint, OUT ddl_statements bigint)
LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_worker_status';
COMMENT ON FUNCTION worker_status IS 'the part of subscription_status that is in shared memory';

-- Stable, as is each column that uses it, so that the source is not asked
-- unless a query needs the answer.
CREATE FUNCTION source_lag(name text, OUT bytes bigint, OUT warning text)
STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_source_lag';
COMMENT ON FUNCTION source_lag IS 'the part of subscription_status that only the source can tell';

CREATE VIEW subscription_status WITH (security_barrier) AS
SELECT s.name,
	coalesce(w.state, CASE WHEN s.new_tables = 'copy' OR t.copying > 0 THEN 'copying' ELSE 'streaming' END) AS state,
	w.pid, o.file, o.pos, o.gtid_set,
	(probe.lag).bytes AS lag_bytes,
	CASE WHEN (probe.lag).bytes = 0 THEN interval '0'
		ELSE greatest(statement_timestamp() - greatest(o.as_of, w.as_of), interval '0') END AS lag,
	w.last_error, w.sqlstate,
	w.transactions, w.inserts, w.updates, w.deletes, w.ddl_statements,
	t.set_aside AS tables_set_aside,
	coalesce((probe.lag).warning, 'target table ' || t.dropped || ' has been dropped') AS warning
FROM subscriptions s
	JOIN offsets o ON (o.kind, o.name) = ('subscription', s.name),
	LATERAL worker_status(s.name) w,
	LATERAL (SELECT source_lag(s.name) AS lag OFFSET 0) probe,
	LATERAL (SELECT count(*) FILTER (WHERE state IN ('copying', 'recopying')) AS copying,
			count(*) FILTER (WHERE state = 'error') AS set_aside,
			min(target) FILTER (WHERE dropped) AS dropped
		FROM targets WHERE subscription = s.name) t
WHERE pg_has_role(s.owner, 'USAGE') OR pg_has_role('pg_read_all_stats', 'USAGE');
COMMENT ON VIEW subscription_status IS 'the state, position, lag and counters of each subscription';

CREATE VIEW table_status WITH (security_barrier) AS
SELECT t.subscription, t.database_name, t.table_name, t.target,
	CASE WHEN t.dropped THEN 'error' ELSE t.state END AS state,
	t.copies, t.rows_copied, t.rows_estimated, t.conflicts, t.replaced_values,
	coalesce(t.last_error, CASE WHEN t.dropped THEN 'the target table has been dropped' END) AS last_error
FROM targets t JOIN subscriptions s ON s.name = t.subscription
WHERE pg_has_role(s.owner, 'USAGE') OR pg_has_role('pg_read_all_stats', 'USAGE');
COMMENT ON VIEW table_status IS 'the state and the copy of each subscribed table';

REVOKE ALL ON FUNCTION worker_status, source_lag FROM PUBLIC;
GRANT EXECUTE ON FUNCTION worker_status, source_lag TO mysql_cdc_admin, pg_read_all_stats;
GRANT SELECT ON subscription_status, table_status TO mysql_cdc_admin, pg_read_all_stats;

CREATE FUNCTION verify(name text, repair boolean DEFAULT false)
RETURNS TABLE (database_name text, table_name text, rows_checked bigint, missing bigint,
	extra bigint, different bigint, sample_keys text[])
LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_verify';
COMMENT ON FUNCTION verify IS 'compares the tables of a subscription with the source, while both run';

CREATE FUNCTION cutover(name text, dry_run boolean DEFAULT false)
RETURNS TABLE (object text, kind text, carried_over boolean, sql text, detail text)
LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_cutover';
COMMENT ON FUNCTION cutover IS 'stops a subscription, and makes its tables fit for an application';

REVOKE ALL ON FUNCTION verify, cutover FROM PUBLIC;
GRANT EXECUTE ON FUNCTION verify, cutover TO mysql_cdc_admin;
