\echo Use "ALTER EXTENSION mysql_cdc UPDATE TO '1.1'" to load this file. \quit

-- The sections follow the files of sql/install/.  Nothing is dropped with
-- CASCADE: if a user's object depends on it, the update must fail.

-- Catalog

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

COMMENT ON TABLE activations IS 'whether each subscription runs; a restored one has no row at first';
COMMENT ON COLUMN activations.database IS 'where the subscription may run; in any other database it is stopped';

ALTER TABLE subscriptions ADD recorded_offset jsonb, ADD has_gap boolean NOT NULL DEFAULT false;
COMMENT ON COLUMN subscriptions.recorded_offset IS 'after a move back, how far the histories have recorded';
COMMENT ON COLUMN subscriptions.has_gap IS 'a jump or a skip has left out a part of the log';

ALTER TABLE kept_targets ADD former_name text;
COMMENT ON COLUMN kept_targets.former_name IS 'the name that it gets back if the source creates its table again';
CREATE INDEX kept_targets_former_name ON kept_targets (former_name) WHERE former_name IS NOT NULL;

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

CREATE FUNCTION may_have_rows(oid) RETURNS boolean
	LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'mysql_cdc_may_have_rows';
COMMENT ON FUNCTION may_have_rows IS 'false if a table is known to be empty';

CREATE TABLE replaced_targets (
	relid oid PRIMARY KEY
);
COMMENT ON TABLE replaced_targets IS 'a snapshot that cannot see a target''s row here must not read that target';

ALTER TABLE subscription_tables DROP CONSTRAINT subscription_tables_state_check,
	ADD CHECK (state IN ('copying', 'recopying', 'streaming', 'error', 'unsupported'));
CREATE INDEX subscription_tables_by_target_name ON subscription_tables (target_schema, target_table);
CREATE INDEX subscription_tables_by_target_oid ON subscription_tables (target_oid);
CREATE INDEX subscription_tables_with_aliases ON subscription_tables (subscription) WHERE column_aliases <> '{}';
CREATE INDEX subscription_tables_not_streaming ON subscription_tables (subscription) WHERE state <> 'streaming';
ALTER TABLE subscription_tables ADD copy_reason text;
ALTER TABLE subscription_tables ADD last_record bigint NOT NULL DEFAULT 0;
COMMENT ON COLUMN subscription_tables.last_record IS 'a history''s highest _id when its copy started';
ALTER TABLE subscription_tables
	ADD stale_since timestamptz,
	ADD state_since timestamptz,
	ADD measured_at timestamptz,
	ADD measured_rows bigint,
	ADD rejected_rows bigint NOT NULL DEFAULT 0;
COMMENT ON COLUMN subscription_tables.measured_at IS 'the speed of a copy counts from this time, and from measured_rows';
ALTER TABLE subscription_tables ADD attached_as_is boolean NOT NULL DEFAULT false;
COMMENT ON COLUMN subscription_tables.attached_as_is IS 'it began without a copy, so it may lack older rows';
UPDATE subscription_tables SET attached_as_is = true WHERE copies = 0 AND state = 'streaming';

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

CREATE OR REPLACE VIEW targets AS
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

ALTER TABLE subscriptions ADD cut_over_at timestamptz;
COMMENT ON COLUMN subscriptions.cut_over_at IS 'from this time on the application may have written the targets';

-- These defaults are for 1.0's rows, also those that come from a dump.
ALTER TABLE subscriptions ADD assumes_utc boolean NOT NULL DEFAULT true;
COMMENT ON COLUMN subscriptions.assumes_utc IS 'release 1.0 made it, so source_time_zone defaults to UTC';
ALTER TABLE subscription_tables ADD may_hold_hex boolean NOT NULL DEFAULT true;
COMMENT ON COLUMN subscription_tables.may_hold_hex IS 'release 1.0 wrote it last, and stored bytes in text columns as hex';

-- This is how 1.0 left a subscription after its cutover.  The time is not known.
UPDATE subscriptions SET cut_over_at = now() WHERE name IN (SELECT name FROM activations WHERE database = 0);

-- Wrapper

-- Positions

-- Changes

CREATE OR REPLACE FUNCTION to_debezium(change anyelement, server_name text DEFAULT 'mysql_cdc')
	RETURNS jsonb LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE
	SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
	origin jsonb := jsonb_build_object(
		'connector', 'mysql',
		'name', server_name,
		'ts_ms', coalesce(floor(extract(epoch FROM change.commit_time) * 1000), 0),
		'snapshot', (change.seq <= 0)::text,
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
	IF change.op = 'cascade' THEN
		RAISE feature_not_supported USING
			MESSAGE = format('the log lacks the rows of %s.%s that a foreign key changed at %s:%s',
				change.database_name, change.table_name, change.file, change.pos),
			DETAIL = 'Debezium''s envelope has no place for a foreign key action.',
			HINT = 'Handle the rows whose op is ''cascade'' apart, or set the option "on_cascade" to "ignore".';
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
		'op', CASE WHEN change.seq <= 0 THEN 'r'
			WHEN change.op = 'insert' THEN 'c'
			ELSE left(change.op, 1) END,
		'ts_ms', rendered_at);
END
$$;

-- Slots

COMMENT ON COLUMN slots.starts_initial IS 'the next read begins with a snapshot of the tables';

ALTER TABLE slots
	ADD last_read timestamptz,
	ADD batches bigint NOT NULL DEFAULT 0,
	ADD column_aliases text[] NOT NULL DEFAULT '{}',
	ADD snapshot_unread text[] NOT NULL DEFAULT '{}',
	ADD snapshot_read text[] NOT NULL DEFAULT '{}',
	ADD snapshot_table jsonb,
	ADD snapshot_next_seq bigint NOT NULL DEFAULT 0,
	ADD snapshot_last_seq bigint NOT NULL DEFAULT 0;
COMMENT ON COLUMN slots.batches IS 'how many reads have consumed changes';
COMMENT ON COLUMN slots.column_aliases IS
	'database, table, former name and current name of each column that was renamed or dropped';
COMMENT ON COLUMN slots.snapshot_unread IS 'database and name of each table that a snapshot has yet to finish';
COMMENT ON COLUMN slots.snapshot_table IS 'the definition of the rows in slot_rows';

CREATE TABLE slot_rows (
	slot text NOT NULL,
	first_seq bigint NOT NULL,
	last_seq bigint NOT NULL,
	cells bytea NOT NULL,
	PRIMARY KEY (slot, last_seq)
);
COMMENT ON TABLE slot_rows IS 'the rest of the table inside which a batch of a slot''s snapshot has ended';
SELECT pg_catalog.pg_extension_config_dump('slot_rows', '');

CREATE FUNCTION slot_lag(name text, OUT bytes bigint, OUT warning text)
STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_slot_lag';
COMMENT ON FUNCTION slot_lag IS 'the part of slot_status that only the source can tell';

CREATE VIEW slot_status WITH (security_barrier) AS
SELECT s.name, s.server,
	CASE WHEN s.starts_initial THEN 'snapshot' ELSE 'streaming' END AS state,
	o.file, o.pos, o.gtid_set,
	(probe.lag).bytes AS lag_bytes,
	CASE WHEN (probe.lag).bytes = 0 AND NOT s.starts_initial THEN interval '0'
		WHEN o.as_of IS NOT NULL THEN greatest(statement_timestamp() - o.as_of, interval '0') END AS lag,
	s.last_read,
	(probe.lag).warning
FROM slots s
	JOIN offsets o ON (o.kind, o.name) = ('slot', s.name),
	LATERAL (SELECT slot_lag(s.name) AS lag OFFSET 0) probe
WHERE pg_has_role(s.owner, 'USAGE') OR pg_has_role('pg_read_all_stats', 'USAGE');
COMMENT ON VIEW slot_status IS 'the position, lag and last read of each slot';

REVOKE ALL ON FUNCTION slot_lag FROM PUBLIC;
GRANT EXECUTE ON FUNCTION slot_lag TO mysql_cdc_reader, pg_read_all_stats;
GRANT SELECT ON slot_status TO mysql_cdc_reader, pg_read_all_stats;

-- Finding a change

DROP FUNCTION changes, peek_changes, get_changes;

CREATE FUNCTION changes(
	server text,
	file text DEFAULT NULL, pos bigint DEFAULT 4,
	gtid_set text DEFAULT NULL, since timestamptz DEFAULT NULL,
	tables text[] DEFAULT NULL, max_changes bigint DEFAULT NULL,
	wait interval DEFAULT '0', options jsonb DEFAULT '{}', until timestamptz DEFAULT NULL)
	RETURNS TABLE (
		op text, database_name text, table_name text,
		before jsonb, after jsonb, json_diffs jsonb, ddl text,
		file text, pos bigint, seq bigint, next_pos bigint, gtid text, commit_time timestamptz,
		thread_id bigint, server_id bigint, query text)
	LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_changes';
COMMENT ON FUNCTION changes IS 'the changes in the binary log from a start on, one row each';

CREATE FUNCTION peek_changes(
	name text, max_changes bigint DEFAULT NULL,
	wait interval DEFAULT '0', options jsonb DEFAULT '{}')
	RETURNS TABLE (
		op text, database_name text, table_name text,
		before jsonb, after jsonb, json_diffs jsonb, ddl text,
		file text, pos bigint, seq bigint, next_pos bigint, gtid text, commit_time timestamptz,
		thread_id bigint, server_id bigint, query text)
	LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_peek_changes';
COMMENT ON FUNCTION peek_changes IS 'the changes after a slot, which stays where it is';

CREATE FUNCTION get_changes(
	name text, max_changes bigint DEFAULT NULL,
	wait interval DEFAULT '0', options jsonb DEFAULT '{}')
	RETURNS TABLE (
		op text, database_name text, table_name text,
		before jsonb, after jsonb, json_diffs jsonb, ddl text,
		file text, pos bigint, seq bigint, next_pos bigint, gtid text, commit_time timestamptz,
		thread_id bigint, server_id bigint, query text)
	LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_get_changes';
COMMENT ON FUNCTION get_changes IS 'the changes after a slot, which moves past them in this transaction';

CREATE FUNCTION transactions(
	server text,
	file text DEFAULT NULL, pos bigint DEFAULT 4,
	gtid_set text DEFAULT NULL, since timestamptz DEFAULT NULL,
	until timestamptz DEFAULT NULL, tables text[] DEFAULT NULL)
	RETURNS TABLE (
		file text, pos bigint, next_pos bigint, gtid text, commit_time timestamptz, bytes bigint,
		inserts bigint, updates bigint, deletes bigint, tables text[],
		thread_id bigint, server_id bigint, queries text[])
	LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_transactions';
COMMENT ON FUNCTION transactions IS 'the transactions in the binary log from a start on, one row each';

REVOKE ALL ON FUNCTION changes, peek_changes, get_changes, transactions FROM PUBLIC;
GRANT EXECUTE ON FUNCTION changes, peek_changes, get_changes, transactions TO mysql_cdc_reader;

-- Debezium

CREATE FUNCTION debezium_changes(
	server text,
	file text DEFAULT NULL, pos bigint DEFAULT 4,
	gtid_set text DEFAULT NULL, since timestamptz DEFAULT NULL,
	tables text[] DEFAULT NULL, max_changes bigint DEFAULT NULL,
	wait interval DEFAULT '0', options jsonb DEFAULT '{}', until timestamptz DEFAULT NULL,
	topic_prefix text DEFAULT 'mysql_cdc', schemas boolean DEFAULT true, tombstones boolean DEFAULT true)
	RETURNS TABLE (topic text, key json, value json, headers json, file text, pos bigint, seq bigint)
	LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_debezium_changes';
COMMENT ON FUNCTION debezium_changes IS 'changes(), as the messages that Debezium would send';

CREATE FUNCTION peek_debezium_changes(
	name text, max_changes bigint DEFAULT NULL,
	wait interval DEFAULT '0', options jsonb DEFAULT '{}',
	topic_prefix text DEFAULT 'mysql_cdc', schemas boolean DEFAULT true, tombstones boolean DEFAULT true)
	RETURNS TABLE (topic text, key json, value json, headers json, file text, pos bigint, seq bigint)
	LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_peek_debezium_changes';
COMMENT ON FUNCTION peek_debezium_changes IS 'peek_changes(), as the messages that Debezium would send';

CREATE FUNCTION get_debezium_changes(
	name text, max_changes bigint DEFAULT NULL,
	wait interval DEFAULT '0', options jsonb DEFAULT '{}',
	topic_prefix text DEFAULT 'mysql_cdc', schemas boolean DEFAULT true, tombstones boolean DEFAULT true)
	RETURNS TABLE (topic text, key json, value json, headers json, file text, pos bigint, seq bigint)
	LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_get_debezium_changes';
COMMENT ON FUNCTION get_debezium_changes IS 'get_changes(), as the messages that Debezium would send';

REVOKE ALL ON FUNCTION debezium_changes, peek_debezium_changes, get_debezium_changes FROM PUBLIC;
GRANT EXECUTE ON FUNCTION debezium_changes, peek_debezium_changes, get_debezium_changes TO mysql_cdc_reader;

-- A row of changes() does not say which columns are its key, so the caller does.
CREATE FUNCTION to_debezium_key(change anyelement, key_columns text[])
	RETURNS jsonb LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
	SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
	-- The new image of an update may leave out the columns that did not change.
	image jsonb := coalesce(change.before, '{}') || coalesce(change.after, '{}');
	result jsonb;
	name text;
BEGIN
	IF change.op = 'ddl' THEN
		RETURN jsonb_build_object('databaseName', change.database_name);
	ELSIF change.op = 'truncate' THEN
		RETURN NULL;
	ELSIF change.op = 'cascade' THEN
		RAISE feature_not_supported USING
			MESSAGE = format('the log lacks the rows of %s.%s that a foreign key changed at %s:%s',
				change.database_name, change.table_name, change.file, change.pos),
			DETAIL = 'A foreign key action has no one key.',
			HINT = 'Handle the rows whose op is ''cascade'' apart, or set the option "on_cascade" to "ignore".';
	END IF;
	FOREACH name IN ARRAY key_columns LOOP
		IF image -> name IS NULL THEN
			RAISE undefined_column USING
				MESSAGE = format('the change of %s.%s at %s:%s has no column "%s"',
					change.database_name, change.table_name, change.file, change.pos, name),
				HINT = 'Name the key''s columns as MySQL spells them.';
		END IF;
		result := coalesce(result, '{}') || jsonb_build_object(name, image -> name);
	END LOOP;
	RETURN result;
END
$$;
COMMENT ON FUNCTION to_debezium_key IS 'the key that goes with the envelope of to_debezium()';

-- Subscriptions

COMMENT ON FUNCTION set_position IS 'moves a subscription or a slot to another place in the log';
GRANT EXECUTE ON FUNCTION set_position TO mysql_cdc_reader;

CREATE FUNCTION add_tables(name text, tables text[], options jsonb DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_add_tables';
COMMENT ON FUNCTION add_tables IS 'adds tables to a subscription, with those table options';

CREATE FUNCTION remove_tables(name text, tables text[])
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_remove_tables';
COMMENT ON FUNCTION remove_tables IS 'takes tables out of a subscription, and keeps their local tables';

CREATE FUNCTION set_table_options(name text, source_table text, options jsonb)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_set_table_options';
COMMENT ON FUNCTION set_table_options IS 'changes some options of one table or pattern';

CREATE FUNCTION retry_rejected_rows(name text, source_table text DEFAULT '*.*')
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_retry_rejected_rows';
COMMENT ON FUNCTION retry_rejected_rows IS 'reads rejected rows again from the source, and returns their number';

REVOKE ALL ON FUNCTION add_tables, remove_tables, set_table_options, retry_rejected_rows FROM PUBLIC;
GRANT EXECUTE ON FUNCTION add_tables, remove_tables, set_table_options, retry_rejected_rows TO mysql_cdc_admin;

CREATE TABLE removed_targets (
	subscription text NOT NULL,
	database_name text NOT NULL,
	table_name text NOT NULL,
	relid oid NOT NULL,
	shape json NOT NULL,
	options jsonb NOT NULL,
	PRIMARY KEY (subscription, database_name, table_name)
);
COMMENT ON TABLE removed_targets IS 'the targets of tables that were taken out, and may be added back';
COMMENT ON COLUMN removed_targets.options IS 'those that shaped the target, in the form of a subscription''s';

DROP FUNCTION resume_subscription;
CREATE FUNCTION resume_subscription(name text, force boolean DEFAULT false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_resume_subscription';
COMMENT ON FUNCTION resume_subscription IS 'runs a paused or stopped subscription, or retries at once';
REVOKE ALL ON FUNCTION resume_subscription FROM PUBLIC;
GRANT EXECUTE ON FUNCTION resume_subscription TO mysql_cdc_admin;

-- Status

CREATE FUNCTION worker_blockers(name text) RETURNS integer[]
STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_worker_blockers';
COMMENT ON FUNCTION worker_blockers IS 'the processes whose locks hold up a subscription';
REVOKE ALL ON FUNCTION worker_blockers FROM PUBLIC;
GRANT EXECUTE ON FUNCTION worker_blockers TO mysql_cdc_admin, pg_read_all_stats;

CREATE TABLE event_log (
	subscription text NOT NULL,
	kind text NOT NULL,
	number bigint NOT NULL,
	recorded_at timestamptz NOT NULL,
	database_name text,
	table_name text,
	file text,
	pos bigint,
	detail text NOT NULL,
	PRIMARY KEY (subscription, kind, number, recorded_at)
);
COMMENT ON TABLE event_log IS 'the rows of the view events';
SELECT pg_catalog.pg_extension_config_dump('event_log', '');

CREATE TABLE rejections (
	subscription text NOT NULL,
	database_name text NOT NULL,
	table_name text NOT NULL,
	identity text NOT NULL,
	before jsonb,
	after jsonb,
	file text,
	pos bigint,
	error text NOT NULL,
	sqlstate text NOT NULL,
	rejected_at timestamptz NOT NULL,
	PRIMARY KEY (subscription, database_name, table_name, identity, rejected_at)
);
COMMENT ON TABLE rejections IS 'the rows of the view rejected_rows';
COMMENT ON COLUMN rejections.identity IS 'a digest of the key, by which a later change finds the row';
SELECT pg_catalog.pg_extension_config_dump('rejections', '');

CREATE VIEW events WITH (security_barrier) AS
SELECT subscription, recorded_at, kind, database_name, table_name, file, pos, detail
FROM event_log JOIN subscriptions s ON s.name = subscription
WHERE pg_has_role(s.owner, 'USAGE');
COMMENT ON VIEW events IS 'the latest DDL, second copies, errors and other events of each subscription';

CREATE VIEW rejected_rows WITH (security_barrier) AS
SELECT subscription, database_name, table_name, before, after, file, pos, error, sqlstate, rejected_at
FROM rejections JOIN subscriptions s ON s.name = subscription
WHERE pg_has_role(s.owner, 'USAGE');
COMMENT ON VIEW rejected_rows IS 'the source rows that do not fit their targets';

CREATE FUNCTION failed_table(name text, OUT database_name text, OUT table_name text)
LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_failed_table';
COMMENT ON FUNCTION failed_table IS 'the table on which the worker''s last error happened';

CREATE FUNCTION worker_as_of(name text) RETURNS timestamptz
STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_worker_as_of';
COMMENT ON FUNCTION worker_as_of IS 'as offsets.as_of, but also counts the time for which the worker has been idle';

REVOKE ALL ON FUNCTION failed_table, worker_as_of FROM PUBLIC;
GRANT EXECUTE ON FUNCTION failed_table TO mysql_cdc_admin, pg_read_all_stats;
GRANT SELECT ON events, rejected_rows TO mysql_cdc_admin;

CREATE OR REPLACE VIEW subscription_status WITH (security_barrier) AS
SELECT s.name,
	coalesce(w.state, CASE WHEN s.new_tables = 'copy' OR t.copying > 0 THEN 'copying' ELSE 'streaming' END) AS state,
	w.pid, o.file, o.pos, o.gtid_set,
	(probe.lag).bytes AS lag_bytes,
	greatest(CASE WHEN (probe.lag).bytes IS DISTINCT FROM 0 THEN statement_timestamp() - greatest(o.as_of, w.as_of) END,
		statement_timestamp() - t.stale_since, interval '0') AS lag,
	w.last_error, w.sqlstate,
	w.transactions, w.inserts, w.updates, w.deletes, w.ddl_statements,
	t.set_aside AS tables_set_aside,
	coalesce((probe.lag).warning, 'target table ' || t.dropped || ' has been dropped',
		'table ' || t.unsupported || ' cannot be followed; see table_status',
		'table ' || t.rejecting || ' has rows that do not fit; see rejected_rows',
		(SELECT format('the source has dropped table %I.%I, so the views on it have no rows', target_schema, former_name)
		FROM kept_targets k JOIN pg_namespace n ON nspname = k.target_schema::name
			JOIN pg_class c ON (relname, relnamespace) = (target_table::name, n.oid)
		WHERE subscription = s.name AND former_name IS NOT NULL AND EXISTS (SELECT FROM pg_depend
			WHERE (refclassid, refobjid, classid, deptype) = (c.tableoid, c.oid, 'pg_rewrite'::regclass, 'n'))
		ORDER BY 1 LIMIT 1),
		(SELECT min('table ' || database_name || '.' || table_name || ' ' || problem)
			FROM checked_tables WHERE subscription = s.name)) AS warning,
	worker_blockers(s.name) AS blocked_by,
	t.rejected_rows,
	CASE WHEN t.copying > 0 THEN least(round(100 * copy.rows / greatest(copy.total, 1), 1), 99.9)
		WHEN s.new_tables = 'copy' THEN 0 ELSE 100 END AS percent_copied,
	round(speed.rows)::bigint AS rows_per_second,
	ceil((copy.total - copy.rows) / nullif(speed.rows, 0)) * interval '1 s' AS time_left,
	s.cut_over_at
FROM subscriptions s
	JOIN offsets o ON (o.kind, o.name) = ('subscription', s.name),
	LATERAL worker_status(s.name) w,
	LATERAL (SELECT source_lag(s.name) AS lag OFFSET 0) probe,
	LATERAL (SELECT count(*) FILTER (WHERE state IN ('copying', 'recopying')) AS copying,
			count(*) FILTER (WHERE state = 'error') AS set_aside,
			min(database_name || '.' || table_name) FILTER (WHERE state = 'unsupported') AS unsupported,
			min(target) FILTER (WHERE dropped) AS dropped,
			min(database_name || '.' || table_name) FILTER (WHERE rejected_rows > 0) AS rejecting,
			coalesce(sum(rejected_rows), 0)::bigint AS rejected_rows,
			min(stale_since) AS stale_since,
			min(state_since) FILTER (WHERE state IN ('copying', 'recopying')) AS copying_since
		FROM targets WHERE subscription = s.name) t,
	-- The copies that are due, and those that have ended since the first of them was.
	LATERAL (SELECT sum(done.rows) AS rows, sum(greatest(rows_estimated, done.rows)) AS total,
			sum((rows_copied - measured_rows) /
				nullif(extract(epoch FROM clock_timestamp() - measured_at), 0)) AS speed
		FROM subscription_tables,
			LATERAL (SELECT CASE WHEN copy_started OR state = 'streaming' THEN rows_copied ELSE 0 END AS rows) done
		WHERE subscription = s.name AND
			(state IN ('copying', 'recopying') OR state = 'streaming' AND state_since >= t.copying_since)) copy,
	-- A table that is copied in one chunk never has a speed of its own.
	LATERAL (SELECT CASE WHEN w.state IS NULL THEN coalesce(nullif(copy.speed, 0),
		copy.rows / nullif(extract(epoch FROM clock_timestamp() - t.copying_since), 0)) END AS rows) speed
WHERE pg_has_role(s.owner, 'USAGE') OR pg_has_role('pg_read_all_stats', 'USAGE');

CREATE OR REPLACE VIEW table_status WITH (security_barrier) AS
WITH s AS MATERIALIZED (
	SELECT name, w.state, w.last_error, failed.database_name, failed.table_name
	FROM subscriptions, worker_status(name) w, failed_table(name) failed
	WHERE pg_has_role(owner, 'USAGE') OR pg_has_role('pg_read_all_stats', 'USAGE'))
SELECT t.subscription, t.database_name, t.table_name, t.target,
	CASE WHEN t.dropped OR is_failing AND s.state = 'error' THEN 'error' ELSE t.state END AS state,
	t.copies, t.rows_copied, t.rows_estimated, t.conflicts, t.replaced_values,
	coalesce(t.last_error, CASE WHEN is_failing THEN s.last_error
		WHEN t.dropped THEN 'the target table has been dropped' END) AS last_error,
	t.copy_reason, t.stale_since, t.rejected_rows,
	CASE WHEN t.copy_started THEN 'running' WHEN is_due THEN 'waiting' END AS copy_phase,
	CASE WHEN t.copy_started
			THEN least(round(100.0 * t.rows_copied / greatest(t.rows_estimated, t.rows_copied, 1), 1), 99.9)
		WHEN is_due THEN 0 WHEN t.state = 'streaming' THEN 100 END AS percent_copied,
	round(speed)::bigint AS rows_per_second,
	CASE WHEN t.rows_estimated >= t.rows_copied
		THEN ceil((t.rows_estimated - t.rows_copied) / speed) * interval '1 s' END AS time_left,
	checked.verified_at, checked.differences
FROM targets t LEFT JOIN checked_tables checked USING (subscription, database_name, table_name)
	JOIN s ON s.name = t.subscription,
	LATERAL (SELECT (t.database_name, t.table_name) = (s.database_name, s.table_name) AS is_failing,
		t.state IN ('copying', 'recopying') AS is_due,
		CASE WHEN s.state IS NULL THEN nullif(t.rows_copied - t.measured_rows, 0) /
			nullif(extract(epoch FROM clock_timestamp() - t.measured_at), 0) END AS speed) derived;

-- Migration

DROP FUNCTION verify;
CREATE FUNCTION verify(name text, repair boolean DEFAULT false, tables text[] DEFAULT NULL,
	force boolean DEFAULT false)
RETURNS TABLE (database_name text, table_name text, rows_checked bigint, missing bigint,
	extra bigint, different bigint, sample_keys text[])
LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_verify';
COMMENT ON FUNCTION verify IS 'compares the tables of a subscription with the source, while both run';
REVOKE ALL ON FUNCTION verify FROM PUBLIC;
GRANT EXECUTE ON FUNCTION verify TO mysql_cdc_admin;

DROP FUNCTION cutover;
CREATE FUNCTION cutover(name text, dry_run boolean DEFAULT false)
RETURNS TABLE (object text, kind text, carried_over boolean, sql text, detail text, verdict text)
LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_cutover';
COMMENT ON FUNCTION cutover IS 'stops a subscription, and makes its tables fit for an application';
REVOKE ALL ON FUNCTION cutover FROM PUBLIC;
GRANT EXECUTE ON FUNCTION cutover TO mysql_cdc_admin;

CREATE FUNCTION undo_sql(
	server text, file text, pos bigint, to_file text DEFAULT NULL, to_pos bigint DEFAULT NULL,
	tables text[] DEFAULT NULL, options jsonb DEFAULT '{}')
	RETURNS TABLE (sql text)
	LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_undo_sql';
COMMENT ON FUNCTION undo_sql IS 'the MySQL statements that undo a transaction, or a range of the binary log';
REVOKE ALL ON FUNCTION undo_sql FROM PUBLIC;
GRANT EXECUTE ON FUNCTION undo_sql TO mysql_cdc_reader;

CREATE FUNCTION assess(server text, tables text[], target_schema text DEFAULT NULL,
	options jsonb DEFAULT '{}')
RETURNS TABLE (severity text, kind text, finding text, fix text, count bigint, objects text[])
LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_assess';
COMMENT ON FUNCTION assess IS 'lists what a migration would meet, without a subscription or a copy';
REVOKE ALL ON FUNCTION assess FROM PUBLIC;
GRANT EXECUTE ON FUNCTION assess TO mysql_cdc_admin;

CREATE FUNCTION prepare_cutover(name text)
RETURNS TABLE (object text, kind text, carried_over boolean, sql text, detail text, verdict text,
	blocks_cutover boolean, offending_row jsonb)
LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_prepare_cutover';
COMMENT ON FUNCTION prepare_cutover IS 'does the slow work of a cutover while the source is live, and rehearses the rest';
REVOKE ALL ON FUNCTION prepare_cutover FROM PUBLIC;
GRANT EXECUTE ON FUNCTION prepare_cutover TO mysql_cdc_admin;

CREATE FUNCTION fallback_sql(name text, tables text[] DEFAULT NULL, round_times boolean DEFAULT false)
RETURNS TABLE (sql text)
LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_fallback_sql';
COMMENT ON FUNCTION fallback_sql IS 'the MySQL statements that make the source equal to the local tables again, after a cutover';
REVOKE ALL ON FUNCTION fallback_sql FROM PUBLIC;
GRANT EXECUTE ON FUNCTION fallback_sql TO mysql_cdc_admin;

-- Open to PUBLIC, since a target's owner creates the trigger.
CREATE FUNCTION watch_keys() RETURNS trigger
	LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_watch_keys';
COMMENT ON FUNCTION watch_keys IS 'notes which writes may have broken a foreign key since prepare_cutover()';

CREATE TABLE created_targets (
	relid oid UNIQUE,
	dumped_schema text,
	dumped_table text,
	created boolean NOT NULL
);
ALTER TABLE created_targets REPLICA IDENTITY FULL;
CREATE INDEX created_targets_by_name ON created_targets (dumped_schema, dumped_table) WHERE relid IS NULL;
COMMENT ON TABLE created_targets IS 'whether a subscription has created a local table, or found it';
COMMENT ON COLUMN created_targets.relid IS 'NULL in a dump, which has the name instead';
SELECT pg_catalog.pg_extension_config_dump('created_targets', $$WHERE relid IS NULL UNION ALL
	SELECT NULL, nspname::text, relname::text, created
	FROM mysql_cdc.created_targets
		JOIN pg_class c ON c.oid = relid
		JOIN pg_namespace n ON n.oid = relnamespace$$);

CREATE TABLE prepared_actions (
	subscription text NOT NULL,
	object text NOT NULL,
	kind text NOT NULL,
	number bigint NOT NULL,
	database_name text,
	table_name text,
	shape_digest bytea,
	carried_over boolean NOT NULL,
	sql text,
	detail text,
	verdict text,
	basis text,
	phase integer NOT NULL,
	has_run boolean NOT NULL,
	indexes text[] NOT NULL,
	constraints text[] NOT NULL,
	evaluates boolean NOT NULL,
	undo text,
	PRIMARY KEY (subscription, object, kind)
);
CREATE INDEX prepared_actions_in_order ON prepared_actions (subscription, number);
CREATE INDEX prepared_actions_by_table ON prepared_actions (subscription, database_name, table_name);
COMMENT ON TABLE prepared_actions IS 'what prepare_cutover() has done and found, and how to take it back';
SELECT pg_catalog.pg_extension_config_dump('prepared_actions', '');

CREATE TABLE watched_keys (
	key oid PRIMARY KEY
);
COMMENT ON TABLE watched_keys IS 'the local foreign keys that have no orphans, except among doubted_values';

CREATE TABLE doubted_values (
	key oid NOT NULL,
	of_parent boolean NOT NULL,
	value text[] NOT NULL
);
ALTER TABLE doubted_values REPLICA IDENTITY FULL;
CREATE INDEX doubted_values_by_key ON doubted_values (key);
COMMENT ON TABLE doubted_values IS 'values of a watched key that a child got without a parent, or a parent lost';

-- Guards: these must come last, to cover every table.

CREATE FUNCTION check_writer() RETURNS trigger
	LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_check_writer';
COMMENT ON FUNCTION check_writer IS 'lets only the extension''s owner write its tables';

CREATE FUNCTION track_owner() RETURNS trigger
	LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_track_owner';
COMMENT ON FUNCTION track_owner IS 'keeps the owner of a subscription or slot from being dropped';

REVOKE ALL ON FUNCTION check_writer, track_owner FROM PUBLIC;

CREATE TRIGGER track_owner AFTER INSERT OR UPDATE OF owner OR DELETE ON subscriptions
	FOR EACH ROW EXECUTE FUNCTION track_owner();
CREATE TRIGGER track_owner AFTER INSERT OR UPDATE OF owner OR DELETE ON slots
	FOR EACH ROW EXECUTE FUNCTION track_owner();
ALTER TABLE subscriptions ENABLE ALWAYS TRIGGER track_owner;
ALTER TABLE slots ENABLE ALWAYS TRIGGER track_owner;

CREATE FUNCTION skip_relayed() RETURNS trigger
	LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_skip_relayed';
COMMENT ON FUNCTION skip_relayed IS 'leaves out a row that comes by logical replication';
REVOKE ALL ON FUNCTION skip_relayed FROM PUBLIC;
CREATE TRIGGER skip_relayed BEFORE INSERT ON activations FOR EACH ROW EXECUTE FUNCTION skip_relayed();
ALTER TABLE activations ENABLE REPLICA TRIGGER skip_relayed;

-- Guard every table, and take back what default privileges may have granted
-- beyond reading: a role's trigger on one of them would run as its owner.
DO $$
DECLARE
	member record;
	granted text;
BEGIN
	FOR member IN
		SELECT c.oid::regclass AS name, relowner, relacl FROM pg_class c
			JOIN pg_depend ON (classid, objid, deptype) = (c.tableoid, c.oid, 'e')
		WHERE relnamespace = 'mysql_cdc'::regnamespace AND relkind = 'r'
	LOOP
		EXECUTE format('CREATE TRIGGER check_writer BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %s'
			' EXECUTE FUNCTION check_writer()', member.name);
		EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER check_writer', member.name);
		FOR granted IN
			SELECT format('%s ON %s FROM %s', privilege_type, member.name,
				coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
			FROM aclexplode(member.relacl) WHERE grantee <> member.relowner AND privilege_type <> 'SELECT'
		LOOP
			EXECUTE format('REVOKE %s CASCADE', granted);
		END LOOP;
	END LOOP;
	FOR granted IN
		SELECT coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC') FROM pg_namespace, aclexplode(nspacl)
		WHERE nspname = 'mysql_cdc' AND grantee <> nspowner AND privilege_type = 'CREATE'
	LOOP
		EXECUTE format('REVOKE CREATE ON SCHEMA mysql_cdc FROM %s CASCADE', granted);
	END LOOP;
END
$$;

UPDATE subscriptions SET owner = owner;
UPDATE slots SET owner = owner;
