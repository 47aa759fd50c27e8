
CREATE TABLE slots (
	name text PRIMARY KEY,
	server text NOT NULL,
	owner regrole NOT NULL,
	tables text[] NOT NULL,
	options jsonb NOT NULL,
	starts_initial boolean NOT NULL,
	last_read timestamptz,
	batches bigint NOT NULL DEFAULT 0,
	column_aliases text[] NOT NULL DEFAULT '{}',
	snapshot_unread text[] NOT NULL DEFAULT '{}',
	snapshot_read text[] NOT NULL DEFAULT '{}',
	snapshot_table jsonb,
	snapshot_next_seq bigint NOT NULL DEFAULT 0,
	snapshot_last_seq bigint NOT NULL DEFAULT 0
);
COMMENT ON TABLE slots IS 'the definition of each slot; its position is in offsets';
COMMENT ON COLUMN slots.starts_initial IS 'the next read begins with a snapshot of the tables';
COMMENT ON COLUMN slots.batches IS 'how many reads have consumed changes';
COMMENT ON COLUMN slots.column_aliases IS
	'database, table, former name and current name of each column that was renamed or dropped';
COMMENT ON COLUMN slots.snapshot_unread IS 'database and name of each table that a snapshot has yet to finish';
COMMENT ON COLUMN slots.snapshot_table IS 'the definition of the rows in slot_rows';
SELECT pg_catalog.pg_extension_config_dump('slots', '');
GRANT SELECT ON slots TO mysql_cdc_reader;

CREATE TABLE slot_rows (
	slot text NOT NULL,
	first_seq bigint NOT NULL,
	last_seq bigint NOT NULL,
	cells bytea NOT NULL,
	PRIMARY KEY (slot, last_seq)
);
COMMENT ON TABLE slot_rows IS 'the rest of the table inside which a batch of a slot''s snapshot has ended';
SELECT pg_catalog.pg_extension_config_dump('slot_rows', '');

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

CREATE FUNCTION drop_slot(name text)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_drop_slot';
COMMENT ON FUNCTION drop_slot IS 'removes a slot';

REVOKE ALL ON FUNCTION create_slot, peek_changes, get_changes, drop_slot FROM PUBLIC;
GRANT EXECUTE ON FUNCTION create_slot, peek_changes, get_changes, drop_slot TO mysql_cdc_reader;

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
