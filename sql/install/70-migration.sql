
CREATE FUNCTION verify(name text, repair boolean DEFAULT false, tables text[] DEFAULT NULL)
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
