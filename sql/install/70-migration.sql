
CREATE FUNCTION verify(name text, repair boolean DEFAULT false, tables text[] DEFAULT NULL,
	force boolean DEFAULT false)
RETURNS TABLE (database_name text, table_name text, rows_checked bigint, missing bigint,
	extra bigint, different bigint, sample_keys text[])
LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_verify';
COMMENT ON FUNCTION verify IS 'compares the tables of a subscription with the source, while both run';

CREATE FUNCTION cutover(name text, dry_run boolean DEFAULT false)
RETURNS TABLE (object text, kind text, carried_over boolean, sql text, detail text, verdict text)
LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_cutover';
COMMENT ON FUNCTION cutover IS 'stops a subscription, and makes its tables fit for an application';

REVOKE ALL ON FUNCTION verify, cutover FROM PUBLIC;
GRANT EXECUTE ON FUNCTION verify, cutover TO mysql_cdc_admin;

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
