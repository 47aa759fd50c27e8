-- Options are checked when they are given, without a connection.
CREATE EXTENSION mysql_cdc;

ALTER FOREIGN DATA WRAPPER mysql_cdc OPTIONS (host 'db1');
CREATE SERVER shop FOREIGN DATA WRAPPER mysql_cdc OPTIONS (hots 'db1');
CREATE SERVER shop FOREIGN DATA WRAPPER mysql_cdc OPTIONS (port 'mysql');
CREATE SERVER shop FOREIGN DATA WRAPPER mysql_cdc OPTIONS (sslmode 'required');
CREATE SERVER shop FOREIGN DATA WRAPPER mysql_cdc OPTIONS (host 'db1', hostname 'db2');
CREATE SERVER shop FOREIGN DATA WRAPPER mysql_cdc
	OPTIONS ("HostName" '127.0.0.1', port ' 1 ', "SSLMODE" 'Verify_Full', sslrootcert 'ca.pem');
CREATE USER MAPPING FOR CURRENT_USER SERVER shop OPTIONS (username 'cdc', pasword 'secret');
CREATE USER MAPPING FOR CURRENT_USER SERVER shop OPTIONS (username 'cdc', password 'secret');

-- Foreign tables
CREATE FOREIGN TABLE t () SERVER shop OPTIONS (table_name 't');
CREATE FOREIGN TABLE t () SERVER shop OPTIONS (dbname 'd', tablename 't');
CREATE FOREIGN TABLE t () SERVER shop OPTIONS (dbname 'd', table_name '`t');
CREATE FOREIGN TABLE t () SERVER shop OPTIONS (dbname 'd', startup_mode 'erliest');
CREATE FOREIGN TABLE t () SERVER shop OPTIONS (dbname 'd', source_offset_pos '4');
CREATE FOREIGN TABLE t () SERVER shop OPTIONS (dbname 'd', startup_mode 'latest', source_offset_file 'b.000001');
CREATE FOREIGN TABLE t () SERVER shop OPTIONS (dbname 'd', startup_mode 'latest', slot 's');
CREATE FOREIGN TABLE t () SERVER shop OPTIONS (dbname 'd', wait 'a bit');
CREATE FOREIGN TABLE t () SERVER shop OPTIONS (dbname 'd', wait '-1 s');
CREATE FOREIGN TABLE t () SERVER shop OPTIONS (dbname 'd', on_statement 'warning');
CREATE FOREIGN TABLE t (c text OPTIONS (metadata 'commit')) SERVER shop OPTIONS (dbname 'd');
CREATE FOREIGN TABLE t (c text OPTIONS (metadata 'op', column_name 'c')) SERVER shop OPTIONS (dbname 'd');
IMPORT FOREIGN SCHEMA d FROM SERVER shop INTO public OPTIONS (lowercase 'true');

-- Functions
SELECT mysql_cdc.changes(NULL);
SELECT mysql_cdc.changes('nowhere');
SELECT mysql_cdc.changes('shop', options => '[]');
SELECT mysql_cdc.changes('shop', options => '{"on_invalid_values": "error"}');
SELECT mysql_cdc.changes('shop', 'b.000001', since => '2020-01-01');
SELECT mysql_cdc.changes('shop', max_changes => 0);
SELECT mysql_cdc.changes('shop', wait => '-1 s');
SELECT mysql_cdc.create_slot('', 'shop');

-- Patterns
SELECT mysql_cdc.changes('shop', tables => '{}');
SELECT mysql_cdc.changes('shop', tables => '{d.t,NULL}');
SELECT mysql_cdc.changes('shop', tables => '{orders}');
SELECT mysql_cdc.changes('shop', tables => '{d.}');
SELECT mysql_cdc.changes('shop', tables => '{a.b.c}');
SELECT mysql_cdc.changes('shop', tables => '{`d.t}');
SELECT mysql_cdc.changes('shop', tables => ARRAY['d.' || repeat('*', 2000)]);

SET client_min_messages = warning;
DROP EXTENSION mysql_cdc CASCADE;
