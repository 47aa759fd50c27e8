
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
	CASE WHEN (probe.lag).bytes = 0 THEN interval '0'
		ELSE greatest(statement_timestamp() - greatest(o.as_of, w.as_of), interval '0') END AS lag,
	w.last_error, w.sqlstate,
	w.transactions, w.inserts, w.updates, w.deletes, w.ddl_statements,
	t.set_aside AS tables_set_aside,
	coalesce((probe.lag).warning, 'target table ' || t.dropped || ' has been dropped',
		'table ' || t.unsupported || ' cannot be followed; see table_status') AS warning,
	worker_blockers(s.name) AS blocked_by
FROM subscriptions s
	JOIN offsets o ON (o.kind, o.name) = ('subscription', s.name),
	LATERAL worker_status(s.name) w,
	LATERAL (SELECT source_lag(s.name) AS lag OFFSET 0) probe,
	LATERAL (SELECT count(*) FILTER (WHERE state IN ('copying', 'recopying')) AS copying,
			count(*) FILTER (WHERE state = 'error') AS set_aside,
			min(database_name || '.' || table_name) FILTER (WHERE state = 'unsupported') AS unsupported,
			min(target) FILTER (WHERE dropped) AS dropped
		FROM targets WHERE subscription = s.name) t
WHERE pg_has_role(s.owner, 'USAGE') OR pg_has_role('pg_read_all_stats', 'USAGE');
COMMENT ON VIEW subscription_status IS 'the state, position, lag and counters of each subscription';

CREATE VIEW table_status WITH (security_barrier) AS
SELECT t.subscription, t.database_name, t.table_name, t.target,
	CASE WHEN t.dropped THEN 'error' ELSE t.state END AS state,
	t.copies, t.rows_copied, t.rows_estimated, t.conflicts, t.replaced_values,
	coalesce(t.last_error, CASE WHEN t.dropped THEN 'the target table has been dropped' END) AS last_error,
	t.copy_reason
FROM targets t JOIN subscriptions s ON s.name = t.subscription
WHERE pg_has_role(s.owner, 'USAGE') OR pg_has_role('pg_read_all_stats', 'USAGE');
COMMENT ON VIEW table_status IS 'the state and the copy of each subscribed table';

REVOKE ALL ON FUNCTION worker_status, source_lag FROM PUBLIC;
GRANT EXECUTE ON FUNCTION worker_status, source_lag TO mysql_cdc_admin, pg_read_all_stats;
GRANT SELECT ON subscription_status, table_status TO mysql_cdc_admin, pg_read_all_stats;
