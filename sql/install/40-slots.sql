
CREATE TABLE slots (
	name text PRIMARY KEY,
	server text NOT NULL,
	owner regrole NOT NULL,
	tables text[] NOT NULL,
	options jsonb NOT NULL,
	starts_initial boolean NOT NULL
);
COMMENT ON TABLE slots IS 'the definition of each slot; its position is in offsets';
COMMENT ON COLUMN slots.starts_initial IS 'the next read begins with a snapshot of the tables';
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
