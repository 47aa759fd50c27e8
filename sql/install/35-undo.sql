
CREATE FUNCTION undo_sql(
	server text, file text, pos bigint, to_file text DEFAULT NULL, to_pos bigint DEFAULT NULL,
	tables text[] DEFAULT NULL, options jsonb DEFAULT '{}')
	RETURNS TABLE (sql text)
	LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_undo_sql';
COMMENT ON FUNCTION undo_sql IS 'the MySQL statements that undo a transaction, or a range of the binary log';
REVOKE ALL ON FUNCTION undo_sql FROM PUBLIC;
GRANT EXECUTE ON FUNCTION undo_sql TO mysql_cdc_reader;
