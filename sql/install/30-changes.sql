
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

REVOKE ALL ON FUNCTION changes FROM PUBLIC;
GRANT EXECUTE ON FUNCTION changes TO mysql_cdc_reader;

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

REVOKE ALL ON FUNCTION transactions FROM PUBLIC;
GRANT EXECUTE ON FUNCTION transactions TO mysql_cdc_reader;

-- It takes any row with the columns of changes(), such as a stored one.
CREATE FUNCTION to_debezium(change anyelement, server_name text DEFAULT 'mysql_cdc')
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
COMMENT ON FUNCTION to_debezium IS 'a row of changes() as Debezium''s envelope';
