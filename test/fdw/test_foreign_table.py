"""What a scan of a foreign table returns, refuses and warns of."""

import concurrent.futures
import datetime
import json
import time

import pytest

from harness import wait_until
from harness.reading import (COMMIT_TIME, OP, PLACE, changes, create_log, starting_at, warnings)

one_server = pytest.mark.servers("any")
both_kinds = pytest.mark.servers("8.4", "mariadb")


@pytest.fixture
def start(mysql):
    """The options of a start just after the creation of table t."""
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20))")
    return starting_at(mysql.position())


@both_kinds
def test_every_kind_of_row(mysql, pg, start):
    mysql.run("CREATE TABLE other (id INT)", "INSERT INTO t VALUES (1, 'a'), (2, NULL)",
              "INSERT INTO other VALUES (1)", "UPDATE t SET v = 'b' WHERE id = 1",
              "DELETE FROM t WHERE id = 2", "TRUNCATE other", "TRUNCATE t",
              "INSERT INTO t VALUES (3, 'c')", "DROP TABLE t")
    create_log(pg, mysql, f"{OP}, id int, v text", **start)
    assert pg.query("TABLE log") == [
        ("+I", 1, "a"), ("+I", 2, None), ("-U", 1, "a"), ("+U", 1, "b"), ("-D", 2, None),
        ("-T", None, None), ("+I", 3, "c"), ("-T", None, None)]
    assert pg.scalar("SELECT count(*) FROM log") == 8
    assert pg.notices == []


@both_kinds
def test_dropping_its_database_empties_the_table(mysql, pg, start):
    mysql.purge()
    create_log(pg, mysql, f"{OP}, id int", **starting_at(mysql.position()))
    mysql.run(f"DROP DATABASE {mysql.name}", f"CREATE DATABASE {mysql.name}", f"USE {mysql.name}",
              "CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1)")
    assert pg.query("TABLE log") == [("-T", None), ("+I", 1)]
    for tables in (None, ["db*.t"]):
        assert [(row["op"], row["database_name"], row["table_name"])
                for row in changes(pg, tables=tables)] == [
            ("ddl", mysql.name, None), ("ddl", mysql.name, "t"), ("insert", mysql.name, "t")]
    assert changes(pg, tables=[f"!{mysql.name}.*"]) == []


@one_server
def test_dropping_nothing_empties_nothing(mysql, pg):
    mysql.run("DROP TABLE IF EXISTS t", "CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1)")
    create_log(pg, mysql, f"{OP}, id int, {PLACE}", startup_mode="earliest")
    assert pg.query("SELECT op, id FROM log") == [("+I", 1)]

    mysql.run("DROP TABLE t", "DROP TABLE IF EXISTS t")
    rows = pg.query("SELECT op, pos FROM log")
    assert [op for op, _ in rows] == ["+I", "-T", "-T"]
    for first in (5, *(pos for _, pos in rows)):
        assert pg.query("SELECT op, pos FROM log WHERE pos >= %s", (first,)) == [
            row for row in rows if row[1] >= first]


@both_kinds
def test_metadata(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY)", "CREATE TABLE other (id INT)")
    first = mysql.position()
    before = mysql.scalar("SELECT UNIX_TIMESTAMP()")
    mysql.run("BEGIN", "INSERT INTO other VALUES (1), (2)", "INSERT INTO t VALUES (1)",
              "UPDATE t SET id = 2", "COMMIT")
    after = mysql.scalar("SELECT UNIX_TIMESTAMP()")
    create_log(pg, mysql, f"{OP}, {PLACE}, d text OPTIONS (metadata 'database_name'),"
               f" t text OPTIONS (metadata 'table_name'), g text OPTIONS (metadata 'gtid'),"
               f" {COMMIT_TIME}", **starting_at(first))
    rows = pg.query("TABLE log")
    assert [row[:-1] for row in rows] == [
        (op, *first, seq, mysql.position().pos, mysql.name, "t", mysql.gtid_set() or None)
        for op, seq in [("+I", 3), ("-U", 4), ("+U", 4)]]
    assert all(before <= row[-1].timestamp() < after + 1 for row in rows)

    create_log(pg, mysql, "op char(3) OPTIONS (Metadata ' OP '), pos int OPTIONS (metadata 'pos'),"
               " at timestamp OPTIONS (metadata 'commit_time')", **starting_at(first))
    pg.execute("SET timezone = 'Asia/Tokyo'")
    assert pg.query("TABLE log")[0] == (
        "+I ", first.pos, rows[0][-1].astimezone(datetime.timezone.utc).replace(tzinfo=None))

    # In this style India's time prints as IST, which reads as Israel's.
    create_log(pg, mysql, "at timestamptz(6) OPTIONS (metadata 'commit_time')",
               **starting_at(first))
    pg.execute("SET timezone = 'Asia/Kolkata'; SET DateStyle = SQL")
    assert float(pg.scalar("SELECT extract(epoch FROM at) FROM log LIMIT 1")) == \
        rows[0][-1].timestamp()


@one_server
@pytest.mark.parametrize("mode", ["initial", "earliest"])
def test_columns_match_by_name_and_declared_types_win(mysql, pg, mode):
    mysql.run("CREATE TABLE t (Id INT PRIMARY KEY, `a b` TINYINT, Level INT, day DATE)",
              "INSERT INTO t VALUES (1, 1, 70000, '2024-02-29')")
    create_log(pg, mysql, "day text, gone int, flag boolean OPTIONS (column_name 'A B'),"
               " id numeric, level smallint", startup_mode=mode)
    pg.execute("ALTER FOREIGN TABLE log DROP gone")
    assert pg.query("SELECT day, flag, id FROM log") == [("2024-02-29", True, 1)]
    error = pg.error("TABLE log")
    assert error.pgcode == "22003"
    assert '"Level"' in error.pgerror
    assert f"of {mysql.name}.t at {mysql.position().file}:" in error.diag.context


@both_kinds
def test_columns_that_come_and_go(mysql, pg, start):
    mysql.run("INSERT INTO t VALUES (1, 'a')", "ALTER TABLE t ADD brief INT",
              "INSERT INTO t VALUES (2, 'b', 7)", "ALTER TABLE t DROP brief, ADD late INT",
              "INSERT INTO t VALUES (3, 'c', 8)")
    create_log(pg, mysql, "id int, brief int, late int", **start)
    assert pg.query("TABLE log") == [(1, None, None), (2, 7, None), (3, None, 8)]

    create_log(pg, mysql, "id int, never int", **start)
    error = pg.error("SELECT id FROM log LIMIT 1")
    assert (error.pgcode, '"never"' in error.pgerror) == ("42703", True)


@one_server
@pytest.mark.parametrize("mode", ["initial", "earliest", "latest"])
def test_unknown_table(mysql, pg, start, mode):
    create_log(pg, mysql, "id int", table_name="T", startup_mode=mode)
    error = pg.error("TABLE log")
    assert (error.pgcode, f'"{mysql.name}.T"' in error.pgerror) == ("42P01", True)


@one_server
def test_starts_in_flinks_words(mysql, pg, start):
    mysql.execute("INSERT INTO t VALUES (1, 'a')")
    file, pos = mysql.position()
    mysql.execute("INSERT INTO t VALUES (2, 'b')")
    for options, expected in [
            ({"scan.startup.mode": "earliest-offset"}, [1, 2]),
            ({"scan.startup.mode": "latest-offset"}, []),
            ({"scan.startup.mode": "specific-offset", "scan.startup.specific-offset.file": file,
              "scan.startup.specific-offset.pos": pos}, [2]),
            ({"source_offset": json.dumps({"sourcePartition": {"server": "x"},
                                           "sourceOffset": {"file": file, "pos": pos}})}, [2])]:
        create_log(pg, mysql, "id int", **options)
        assert [row for (row,) in pg.query("TABLE log")] == expected, options


@one_server
def test_patterns_merge_shards(mysql, pg):
    for table in ("t_1", "t_2", "u_1"):
        mysql.run(f"CREATE TABLE {table} (id INT)", f"INSERT INTO {table} VALUES ({table[-1]})")
    for mode in ("initial", "earliest"):
        create_log(pg, mysql, "id int, origin text OPTIONS (metadata 'table_name')",
                   database_name="db*", table_name="t_*", startup_mode=mode)
        assert sorted(pg.query("TABLE log")) == [(1, "t_1"), (2, "t_2")]

    create_log(pg, mysql, "id int", table_name="t_.*")
    assert pg.query("TABLE log") == []
    assert ["no table" in warning for warning in warnings(pg)] == [True]


@one_server
@pytest.mark.parametrize("mode", ["initial", "earliest"])
def test_scan_ends_where_the_log_did(mysql, pg, start, mode):
    mysql.execute("INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    create_log(pg, mysql, "id int", startup_mode=mode)
    assert pg.query("BEGIN; DECLARE c CURSOR FOR TABLE log; FETCH c") == [(1,)]
    mysql.execute("INSERT INTO t VALUES (3, 'c')")
    assert pg.query("FETCH ALL c") == [(2,)]
    pg.execute("COMMIT")


@one_server
def test_rescans_agree_and_two_scans_work(mysql, pg, start):
    mysql.execute("INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    create_log(pg, mysql, "id int, v text", **start)
    assert pg.query("SELECT a.v, b.v FROM log a JOIN log b ON a.id + 1 = b.id") == [("a", "b")]

    pg.execute("BEGIN; DECLARE c CURSOR FOR"
               " SELECT (SELECT count(*) FROM log WHERE id >= n) FROM generate_series(1, 3) n")
    assert pg.query("FETCH c") == [(2,)]
    mysql.execute("INSERT INTO t VALUES (3, 'c')")
    assert pg.query("FETCH ALL c") == [(1,), (0,)]
    pg.execute("COMMIT")


@one_server
def test_a_finished_scan_gives_back_its_connections(mysql, pg, start):
    """Else a query over many foreign tables would use up MySQL's max_connections."""
    mysql.execute("INSERT INTO t VALUES (1, 'a')")
    create_log(pg, mysql, "id int", **start)
    create_log(pg, mysql, "id int", name="present")
    pg.execute("BEGIN; DECLARE c CURSOR FOR TABLE log UNION ALL TABLE present UNION ALL SELECT 2")
    assert pg.query("FETCH 3 c") == [(1,), (1,), (2,)]
    wait_until(lambda: not mysql.cdc_connections(), 5, "the connections to close")
    pg.execute("COMMIT")


@one_server
def test_limit_stops_the_read(mysql, pg, start):
    for first in range(0, 5000, 100):
        mysql.execute("INSERT INTO t VALUES " + ",".join(f"({first + i}, 'x')" for i in range(100)))
    create_log(pg, mysql, "id int", **start)
    (plan,) = pg.scalar("EXPLAIN (ANALYZE, FORMAT JSON) TABLE log LIMIT 1")
    assert 0 < plan["Plan"]["Plans"][0]["Bytes Read"] < mysql.position().pos / 10
    wait_until(lambda: not mysql.cdc_connections(), what="the connections to close")


@one_server
@pytest.mark.parametrize("mode", ["initial", "latest"])
def test_wait(mysql, pg, start, mode):
    create_log(pg, mysql, f"{OP}, id int", startup_mode=mode, wait="200 ms")
    began = time.monotonic()
    assert pg.query("TABLE log") == []
    assert time.monotonic() - began >= 0.2

    create_log(pg, mysql, f"{OP}, id int", startup_mode=mode, wait="1 min")
    earlier = set(mysql.cdc_connections())
    with concurrent.futures.ThreadPoolExecutor() as pool:
        rows = pool.submit(pg.query, "TABLE log")
        wait_until(lambda: {row[0] for row in mysql.query(
            "SELECT id FROM information_schema.processlist WHERE command = 'Binlog Dump'"
            " AND state LIKE '%has sent all binlog%'")} - earlier, what="the scan to wait")
        mysql.run("CREATE TABLE other (id INT)", "INSERT INTO other VALUES (1)",
                  "ALTER TABLE t ADD c INT", "INSERT INTO t (id) VALUES (1), (2)")
        assert rows.result() == [("+I", 1), ("+I", 2)]


@one_server
def test_timeout_ends_a_wait_and_its_connections(mysql, pg, start):
    create_log(pg, mysql, "id int", startup_mode="latest", wait="1 hour")
    assert pg.error("SET statement_timeout = 300; TABLE log").pgcode == "57014"
    wait_until(lambda: not mysql.cdc_connections(), what="the connections to close")


@both_kinds
def test_columns_that_the_log_lacks_are_refused(mysql, pg, start):
    mysql.run("INSERT INTO t VALUES (1, 'a')", "SET binlog_row_image = MINIMAL", "DELETE FROM t")
    create_log(pg, mysql, f"{OP}, id int, v text", **start)
    error = pg.error("TABLE log")
    assert (error.pgcode, '"v"' in error.pgerror) == ("55000", True)
    assert "delete of" in error.diag.context
    assert pg.query("SELECT op, id FROM log") == [("+I", 1), ("-D", 1)]


@pytest.mark.servers("8.4")
@pytest.mark.parametrize("declared", ["jsonb", "text"])
def test_partial_json_update(mysql, pg, declared):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, j JSON)",
              """INSERT INTO t VALUES (1, JSON_OBJECT('a', 1, 'pad', REPEAT('x', 200)))""",
              "SET binlog_row_value_options = PARTIAL_JSON",
              "UPDATE t SET j = JSON_SET(j, '$.a', 2)")
    create_log(pg, mysql, f"j {declared}", startup_mode="earliest")
    assert pg.query("SELECT j::jsonb - 'pad' FROM log") == [({"a": 1},), ({"a": 1},), ({"a": 2},)]


@both_kinds
def test_write_logged_as_a_statement(mysql, pg, start):
    mysql.run("SET binlog_format = STATEMENT", "INSERT INTO t VALUES (1, 'hidden')",
              "SET binlog_format = ROW", "INSERT INTO t VALUES (2, 'b')")
    create_log(pg, mysql, "id int", **start)
    error = pg.error("TABLE log")
    assert error.pgcode == "0A000"
    assert f"{start['source_offset_file']}:{start['source_offset_pos']}" in error.pgerror
    assert "'hidden'" in error.diag.message_detail and "on_statement" in error.diag.message_hint

    create_log(pg, mysql, "id int", on_statement="warn", **start)
    assert pg.query("TABLE log") == [(2,)]
    assert len(warnings(pg)) == 1


@both_kinds
@pytest.mark.parametrize("ddl", ["ALTER TABLE t TRUNCATE PARTITION low", "RENAME TABLE t TO u",
                                 "ALTER TABLE t MODIFY price DECIMAL(8,1)",
                                 "ALTER TABLE t MODIFY price TINYINT"])
def test_ddl_that_changes_rows_without_a_trace(mysql, pg, ddl):
    mysql.run("CREATE TABLE t (id INT, price DECIMAL(8,2)) PARTITION BY RANGE (id)"
              " (PARTITION low VALUES LESS THAN (10), PARTITION high VALUES LESS THAN MAXVALUE)",
              "INSERT INTO t VALUES (1, 300.25)", "SET sql_mode = ''")
    start = mysql.position()
    pg.execute("SELECT mysql_cdc.create_slot('s', 'source', %s)", ([f"{mysql.name}.t"],))
    mysql.execute(ddl)
    by_default = {} if "PARTITION" in ddl else {"on_ddl": "error"}
    for options in ({"slot": "s"}, {"startup_mode": "earliest", **by_default},
                    {**starting_at(start), **by_default}):
        create_log(pg, mysql, "id int, price numeric", **options)
        error = pg.error("TABLE log")
        assert f"{start.file}:{start.pos}" in error.pgerror and ddl in error.diag.message_detail
        assert error.pgcode == "0A000" and "on_ddl" in error.diag.message_hint

    create_log(pg, mysql, "id int, price numeric", slot="s", on_ddl="warn")
    assert pg.query("TABLE log") == []
    assert [ddl in warning for warning in warnings(pg)] == [True]


@both_kinds
def test_ddl_that_leaves_the_used_values_alone(mysql, pg):
    mysql.run("CREATE TABLE IF NOT EXISTS t_1 (id INT, v VARCHAR(9))", "SET sql_mode = ''",
              "INSERT INTO t_1 VALUES (1, 'long')", "ALTER TABLE t_1 MODIFY v CHAR(1)",
              "ALTER TABLE t_1 ADD at DATETIME DEFAULT CURRENT_TIMESTAMP, MODIFY id BIGINT",
              "RENAME TABLE t_1 TO t_2", "INSERT INTO t_2 (id) VALUES (2)")
    create_log(pg, mysql, "id int, v text, origin text OPTIONS (metadata 'table_name')",
               table_name="t_*", startup_mode="earliest", on_ddl="error")
    assert pg.query("SELECT id FROM log") == [(1,), (2,)]
    assert pg.notices == []
    assert "MODIFY v" in pg.error("SELECT v FROM log").pgerror
    assert "RENAME" in pg.error("SELECT origin FROM log").pgerror


@one_server
@pytest.mark.parametrize("mode", ["initial", "earliest"])
def test_replaced_values(mysql, pg, mode):
    mysql.run("CREATE TABLE t (v TEXT, day DATE)", "SET sql_mode = ''",
              r"INSERT INTO t VALUES ('a\0b', '0000-00-00'), ('c', '2020-00-01')")
    create_log(pg, mysql, "v text, day date", startup_mode=mode)
    assert pg.query("TABLE log") == [("a\u2400b", None), ("c", None)]
    (warning,) = warnings(pg)
    assert "replaced 3 values" in warning

    create_log(pg, mysql, "day date", startup_mode=mode, on_invalid_value="error")
    assert '"day"' in pg.error("TABLE log").pgerror


@one_server
def test_scan_under_a_parallel_plan(mysql, pg, start):
    mysql.execute("INSERT INTO t VALUES (1, 'a')")
    pg.execute("CREATE TABLE numbers AS SELECT generate_series(1, 1000) AS id")
    pg.execute("SELECT mysql_cdc.create_slot('s', 'source', %s, %s, %s)",
               ([f"{mysql.name}.t"], *start.values()))
    pg.execute("SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;"
               "SET min_parallel_table_scan_size = 0")
    query = "SELECT v FROM log WHERE id < (SELECT count(*) FROM numbers)"
    for options in ({}, start, {"slot": "s"}):
        create_log(pg, mysql, "id int, v text", **options)
        assert "Gather" in str(pg.query(f"EXPLAIN {query}"))
        assert pg.query(query) == [("a",)]
    assert pg.query("TABLE log") == []


@one_server
def test_on_a_standby_without_preloading(mysql, new_postgres, start):
    mysql.execute("INSERT INTO t VALUES (1, 'a')")
    primary = new_postgres(shared_preload_libraries="")
    with primary.create_database(mysql.server) as pg:
        create_log(pg, mysql, "id int", **start)
        create_log(pg, mysql, "id int", name="present")
        pg.execute("SELECT mysql_cdc.create_slot('s', 'source', NULL, %s, %s)", (*start.values(),))
    with new_postgres(standby_of=primary, shared_preload_libraries="").connect(pg.name) as pg:
        assert pg.query("TABLE log") == pg.query("TABLE present") == [(1,)]
        assert [change["op"] for change in changes(pg)] == ["ddl", "insert"]
        assert pg.query("SELECT op FROM mysql_cdc.peek_changes('s')") == [("insert",)]
        assert pg.scalar("SELECT bool_and(ok) FROM mysql_cdc.check_source('source')")
        assert pg.error("SELECT mysql_cdc.get_changes('s')").pgcode == "25006"
