
CREATE FUNCTION debezium_changes(
	server text,
	file text DEFAULT NULL, pos bigint DEFAULT 4,
	gtid_set text DEFAULT NULL, since timestamptz DEFAULT NULL,
	tables text[] DEFAULT NULL, max_changes bigint DEFAULT NULL,
	wait interval DEFAULT '0', options jsonb DEFAULT '{}', until timestamptz DEFAULT NULL,
	topic_prefix text DEFAULT 'mysql_cdc', schemas boolean DEFAULT true, tombstones boolean DEFAULT true)
	RETURNS TABLE (topic text, key json, value json, headers json, file text, pos bigint, seq bigint)
	LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_debezium_changes';
COMMENT ON FUNCTION debezium_changes IS 'changes(), as the messages that Debezium would send';

CREATE FUNCTION peek_debezium_changes(
	name text, max_changes bigint DEFAULT NULL,
	wait interval DEFAULT '0', options jsonb DEFAULT '{}',
	topic_prefix text DEFAULT 'mysql_cdc', schemas boolean DEFAULT true, tombstones boolean DEFAULT true)
	RETURNS TABLE (topic text, key json, value json, headers json, file text, pos bigint, seq bigint)
	LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_peek_debezium_changes';
COMMENT ON FUNCTION peek_debezium_changes IS 'peek_changes(), as the messages that Debezium would send';

CREATE FUNCTION get_debezium_changes(
	name text, max_changes bigint DEFAULT NULL,
	wait interval DEFAULT '0', options jsonb DEFAULT '{}',
	topic_prefix text DEFAULT 'mysql_cdc', schemas boolean DEFAULT true, tombstones boolean DEFAULT true)
	RETURNS TABLE (topic text, key json, value json, headers json, file text, pos bigint, seq bigint)
	LANGUAGE c AS 'MODULE_PATHNAME', 'mysql_cdc_get_debezium_changes';
COMMENT ON FUNCTION get_debezium_changes IS 'get_changes(), as the messages that Debezium would send';

REVOKE ALL ON FUNCTION debezium_changes, peek_debezium_changes, get_debezium_changes FROM PUBLIC;
GRANT EXECUTE ON FUNCTION debezium_changes, peek_debezium_changes, get_debezium_changes TO mysql_cdc_reader;

-- A row of changes() does not say which columns are its key, so the caller does.
CREATE FUNCTION to_debezium_key(change anyelement, key_columns text[])
	RETURNS jsonb LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
	SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
	-- The new image of an update may leave out the columns that did not change.
	image jsonb := coalesce(change.before, '{}') || coalesce(change.after, '{}');
	result jsonb;
	name text;
BEGIN
	IF change.op = 'ddl' THEN
		RETURN jsonb_build_object('databaseName', change.database_name);
	ELSIF change.op = 'truncate' THEN
		RETURN NULL;
	ELSIF change.op = 'cascade' THEN
		RAISE feature_not_supported USING
			MESSAGE = format('the log lacks the rows of %s.%s that a foreign key changed at %s:%s',
				change.database_name, change.table_name, change.file, change.pos),
			DETAIL = 'A foreign key action has no one key.',
			HINT = 'Handle the rows whose op is ''cascade'' apart, or set the option "on_cascade" to "ignore".';
	END IF;
	FOREACH name IN ARRAY key_columns LOOP
		IF image -> name IS NULL THEN
			RAISE undefined_column USING
				MESSAGE = format('the change of %s.%s at %s:%s has no column "%s"',
					change.database_name, change.table_name, change.file, change.pos, name),
				HINT = 'Name the key''s columns as MySQL spells them.';
		END IF;
		result := coalesce(result, '{}') || jsonb_build_object(name, image -> name);
	END LOOP;
	RETURN result;
END
$$;
COMMENT ON FUNCTION to_debezium_key IS 'the key that goes with the envelope of to_debezium()';
