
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
COMMENT ON FUNCTION set_position IS 'moves a subscription or a slot to another place in the log';

CREATE FUNCTION drop_subscription(name text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_drop_subscription';
COMMENT ON FUNCTION drop_subscription IS 'removes a subscription, and keeps its local tables';

CREATE FUNCTION pause_subscription(name text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_pause_subscription';
COMMENT ON FUNCTION pause_subscription IS 'applies nothing more once this has committed';

CREATE FUNCTION resume_subscription(name text, force boolean DEFAULT false)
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
