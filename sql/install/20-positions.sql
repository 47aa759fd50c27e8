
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
