-- Which conditions narrow a scan.  EXPLAIN does not connect.
CREATE EXTENSION mysql_cdc;
CREATE SERVER shop FOREIGN DATA WRAPPER mysql_cdc OPTIONS (host '127.0.0.1', port '1');
CREATE FOREIGN TABLE log (
	id int,
	file text OPTIONS (metadata 'file'),
	pos bigint OPTIONS (metadata 'pos'),
	at timestamptz OPTIONS (metadata 'commit_time'),
	rounded timestamptz(0) OPTIONS (metadata 'commit_time')
) SERVER shop OPTIONS (dbname 'd', source_offset_file 'b.000002', source_offset_pos '120');

EXPLAIN (COSTS OFF) SELECT * FROM log WHERE file LIKE '%3' AND 500 > pos AND id = 1;
EXPLAIN (COSTS OFF) SELECT * FROM log WHERE (file, pos) > ('b.000003', 4);
EXPLAIN (COSTS OFF) SELECT * FROM log WHERE at = now();

-- These do not.
EXPLAIN (COSTS OFF) SELECT * FROM log WHERE at < now() AND rounded > now();
EXPLAIN (COSTS OFF) SELECT * FROM log WHERE at > clock_timestamp() AND pos > id AND pos <> 4;

-- Nor does any, with a snapshot, a slot, a wait or supplied definitions.
ALTER FOREIGN TABLE log OPTIONS (DROP source_offset_file, DROP source_offset_pos);
EXPLAIN (COSTS OFF) SELECT * FROM log WHERE pos > 4;
ALTER FOREIGN TABLE log OPTIONS (slot 's');
EXPLAIN (COSTS OFF) SELECT * FROM log WHERE pos > 4;
ALTER FOREIGN TABLE log OPTIONS (DROP slot, startup_mode 'earliest', wait '1 s');
EXPLAIN (COSTS OFF) SELECT * FROM log WHERE pos > 4;
ALTER FOREIGN TABLE log OPTIONS (DROP wait, table_definitions 'CREATE TABLE log (id INT)');
EXPLAIN (COSTS OFF) SELECT * FROM log WHERE pos > 4;

SET client_min_messages = warning;
DROP EXTENSION mysql_cdc CASCADE;
