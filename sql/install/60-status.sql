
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

CREATE FUNCTION worker_blockers(name text) RETURNS integer[]
STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_worker_blockers';
COMMENT ON FUNCTION worker_blockers IS 'the processes whose locks hold up a subscription';
REVOKE ALL ON FUNCTION worker_blockers FROM PUBLIC;
GRANT EXECUTE ON FUNCTION worker_blockers TO mysql_cdc_admin, pg_read_all_stats;

CREATE VIEW subscription_status WITH (security_barrier) AS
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
COMMENT ON VIEW subscription_status IS 'the state, position, lag and counters of each subscription';

CREATE VIEW table_status WITH (security_barrier) AS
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
COMMENT ON VIEW table_status IS 'the state and the copy of each subscribed table';

REVOKE ALL ON FUNCTION worker_status, source_lag FROM PUBLIC;
GRANT EXECUTE ON FUNCTION worker_status, source_lag TO mysql_cdc_admin, pg_read_all_stats;
GRANT SELECT ON subscription_status, table_status TO mysql_cdc_admin, pg_read_all_stats;
