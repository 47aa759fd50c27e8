
CREATE FUNCTION handler() RETURNS fdw_handler
	LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'mysql_cdc_handler';
COMMENT ON FUNCTION handler IS 'the handler of the foreign data wrapper';

CREATE FUNCTION validator(text[], oid) RETURNS void
	LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'mysql_cdc_validator';
COMMENT ON FUNCTION validator IS 'checks the options of servers, user mappings, foreign tables and columns';

CREATE FOREIGN DATA WRAPPER mysql_cdc HANDLER handler VALIDATOR validator;
COMMENT ON FOREIGN DATA WRAPPER mysql_cdc IS 'the changes of MySQL tables, from the binary log';
