"""changes(), the functions on positions, check_source() and Debezium's envelope."""

import concurrent.futures
import time

import pytest

from harness import wait_until
from harness.reading import changes, warnings

one_server = pytest.mark.servers("any")
both_kinds = pytest.mark.servers("8.4", "mariadb")


def pick(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_every_kind_of_change(mysql, pg):
    statements = ["CREATE TABLE t (id INT PRIMARY KEY, Label VARCHAR(9), b INT)",
                  "INSERT INTO t VALUES (1, 'é', NULL)", "UPDATE t SET b = 2", "DELETE FROM t",
                  "ALTER TABLE t DROP b", "TRUNCATE TABLE t"]
    places = []
    for statement in statements:
        start = mysql.position()
        mysql.execute(statement)
        places.append((*start, 1, mysql.position().pos))
    mysql.execute("CREATE VIEW v AS SELECT 1")

    rows = changes(pg)
    old, new = {"id": 1, "Label": "é", "b": None}, {"id": 1, "Label": "é", "b": 2}
    assert pick(rows, "op", "before", "after", "ddl") == [
        ("ddl", None, None, statements[0]), ("insert", None, old, None), ("update", old, new, None),
        ("delete", new, None, None), ("ddl", None, None, statements[4]),
        ("truncate", None, None, statements[5])]
    assert pick(rows, "file", "pos", "seq", "next_pos") == places
    assert set(pick(rows, "database_name", "table_name", "json_diffs")) == {(mysql.name, "t", None)}
    assert pg.notices == []


@pytest.mark.servers("8.4")
def test_objects_are_well_formed(mysql, pg):
    """A jsonb whose keys are out of order prints well, but fails lookups and comparisons."""
    mysql.run("CREATE TABLE t (zz INT, `é` INT, b JSON, aaa SET('x'), Z INT)",
              """INSERT INTO t VALUES (1, 2, '{"k": [1]}', 'x', 5)""")
    assert pg.scalar("""
        SELECT after = '{"zz": 1, "é": 2, "b": {"k": [1]}, "aaa": ["x"], "Z": 5}'
               AND after ?& '{zz,é,b,aaa,Z}'
        FROM mysql_cdc.changes('source') WHERE op = 'insert'""")


@both_kinds
def test_polling_from_next_pos_gives_each_change_once(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT)")
    file, pos = mysql.position()
    for first in range(0, 12, 3):
        mysql.execute(f"INSERT INTO t VALUES ({first}), ({first + 1}), ({first + 2})")
        if first == 3:
            mysql.rotate()
    batches = []
    while rows := changes(pg, file=file, pos=pos, max_changes=4):
        batches.append([row["after"]["id"] for row in rows])
        file, pos = rows[-1]["file"], rows[-1]["next_pos"]
    assert batches == [list(range(6)), list(range(6, 12))]
    assert len(changes(pg, tables=["*.t"], max_changes=4)) == 4
    assert pg.notices == []


@one_server
def test_tables_filter_but_keep_seq(mysql, pg):
    mysql.run("CREATE TABLE a (id INT)", "CREATE TABLE b1 (id INT)", "CREATE TABLE b2 (id INT)",
              "CREATE TABLE IF NOT EXISTS mysql.ours (id INT)")
    start = mysql.position()._asdict()
    mysql.run("BEGIN", *(f"INSERT INTO {table} VALUES (1)"
                         for table in ("a", "b1", "b2", "mysql.ours")), "COMMIT")
    for tables, expected in [(None, [("a", 1), ("b1", 2), ("b2", 3)]),
                             (["*.b*", "!*.b1"], [("b2", 3)]),
                             ([f" `{mysql.name}` . a ", "mysql.ours"], [("a", 1), ("ours", 4)])]:
        assert pick(changes(pg, tables=tables, **start), "table_name", "seq") == expected
    mysql.execute("DROP TABLE mysql.ours")
    assert len(changes(pg, tables=["mysql.ours"], **start)) == 2
    assert pg.error("SELECT mysql_cdc.changes('source', tables => '{no.such}')").pgcode == "42P01"


@pytest.mark.servers("mariadb")
def test_names_match_as_the_server_matches_them(flavor, new_mysql, bare_pg):
    server = new_mysql(flavor, "--lower-case-table-names=1")
    bare_pg.add_server(server)
    with server.create_database("Shop") as mysql:
        mysql.run("CREATE TABLE Orders (id INT)", "INSERT INTO ORDERS VALUES (1)")
    assert pick(changes(bare_pg, tables=["SHOP.Orders"]), "op", "table_name") == [
        ("ddl", "orders"), ("insert", "orders")]


@pytest.mark.servers("8.4")
def test_partial_images_and_partial_json(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, n INT, j JSON)",
              "INSERT INTO t VALUES (1, 1, JSON_OBJECT('a', 1, 'pad', REPEAT('x', 200)))")
    start = mysql.position()._asdict()
    mysql.run("SET binlog_row_value_options = PARTIAL_JSON",
              "UPDATE t SET j = JSON_SET(j, '$.a', 2)", "SET binlog_row_image = MINIMAL",
              "UPDATE t SET n = NULL, j = JSON_SET(j, '$.a', 3)")
    full, minimal = changes(pg, **start)
    assert (full["after"]["j"], full["json_diffs"]) == ({"a": 2, "pad": "x" * 200}, None)
    assert pick([minimal], "before", "after", "json_diffs") == [
        ({"id": 1}, {"n": None}, {"j": [{"op": "replace", "path": "$.a", "value": 3}]})]
    assert pg.error("SELECT mysql_cdc.to_debezium(c) FROM mysql_cdc.changes('source') c"
                    ).pgcode == "0A000"


@one_server
def test_names_and_ddl_in_a_latin1_database(mysql, shared_postgres):
    create = "CREATE TABLE `té` (`é` VARCHAR(5))"
    mysql.run(create, "INSERT INTO `té` VALUES ('ü')")
    with shared_postgres.create_database(mysql.server, clauses="ENCODING LATIN1 LOCALE 'C'") as pg:
        assert pick(changes(pg, tables=["*.té"]), "table_name", "ddl", "after") == [
            ("té", create, None), ("té", None, {"é": "ü"})]
        pg.execute(f"IMPORT FOREIGN SCHEMA {mysql.name} FROM SERVER source INTO public")
        assert pg.query("SELECT é FROM té") == [("ü",)]
    shared_postgres.drop_database(pg.name)


@one_server
def test_snapshot_rows(mysql, pg):
    mysql.run("CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1), (2)", "DELETE FROM t LIMIT 1")
    end = mysql.position()
    assert pick(changes(pg, options={"startup_mode": "initial"}),
                "op", "after", "file", "next_pos", "seq", "commit_time") == [
        ("insert", {"id": 2}, *end, -1_999_999_999, None)]


@both_kinds
def test_wait(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT)")
    start = mysql.position()._asdict()
    began = time.monotonic()
    assert changes(pg, wait="200 ms", **start) == []
    assert time.monotonic() - began >= 0.2
    with concurrent.futures.ThreadPoolExecutor() as pool:
        rows = pool.submit(changes, pg, wait="1 min", **start)
        time.sleep(0.2)
        mysql.rotate()
        mysql.execute("INSERT INTO t VALUES (1)")
        assert pick(rows.result(), "after") == [({"id": 1},)]


@one_server
def test_connections_close_with_each_call(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT)")
    pg.execute("BEGIN; DECLARE c CURSOR FOR SELECT (SELECT count(*) FROM mysql_cdc.changes(s))"
               " FROM unnest(array_fill('source'::text, '{5}')) s; FETCH 4 c")
    wait_until(lambda: not mysql.cdc_connections(), what="the connections to close")
    pg.execute("COMMIT")


@one_server
def test_one_warning_of_replaced_values(mysql, pg):
    mysql.run("CREATE TABLE t (v TEXT)", r"INSERT INTO t VALUES ('\0'), ('\0')")
    assert pick(changes(pg), "after")[1:] == [({"v": "\u2400"},)] * 2
    assert ["replaced 2 values" in warning for warning in warnings(pg)] == [True]


def test_positions(mysql, pg):
    before = mysql.scalar("SELECT UNIX_TIMESTAMP()")
    mysql.rotate()
    mysql.execute("CREATE TABLE t (id INT)")
    start = mysql.position()
    mysql.execute("INSERT INTO t VALUES (1)")

    assert pg.query("SELECT * FROM mysql_cdc.current_position('source')") == [
        (*mysql.position(), mysql.gtid_set() or None)]
    assert pg.query("SELECT * FROM mysql_cdc.resolve_position('source', %s, %s)",
                    (start.file, start.pos + 9)) == [start]
    files = pg.query("SELECT * FROM mysql_cdc.binlogs('source')")
    assert [row[:2] for row in files] == [row[:2] for row in mysql.query("SHOW BINARY LOGS")]
    assert before <= files[-1][2].timestamp() <= mysql.scalar("SELECT UNIX_TIMESTAMP()")


def failed_checks(pg):
    rows = pg.records("SELECT * FROM mysql_cdc.check_source('source') WHERE NOT ok")
    assert all(row["detail"] and row["fix"] for row in rows), rows
    return [row["item"] for row in rows]


def test_check_source_finds_each_missing_grant(mysql, pg):
    assert failed_checks(pg) == []
    grants = ["SELECT", "REPLICATION CLIENT", "REPLICATION SLAVE"]
    pg.execute("ALTER USER MAPPING FOR CURRENT_USER SERVER source OPTIONS (SET username 'poor')")
    assert failed_checks(pg) == ["connection"]
    for missing in grants:
        mysql.run(f"CREATE USER poor IDENTIFIED BY '{mysql.server.password}'",
                  f"GRANT {', '.join(set(grants) - {missing})} ON *.* TO poor")
        try:
            assert failed_checks(pg) == [missing]
        finally:
            mysql.execute("DROP USER poor")


@pytest.mark.servers("mariadb")
def test_a_server_without_a_log(flavor, new_mysql, bare_pg):
    server = new_mysql(flavor, "--binlog-format=MIXED", log_bin=False)
    bare_pg.add_server(server)
    assert failed_checks(bare_pg) == ["log_bin", "binlog_format"]
    for function in ("current_position", "changes"):
        error = bare_pg.error(f"SELECT mysql_cdc.{function}('source')")
        assert (error.pgcode, "log_bin" in error.diag.message_hint) == ("55000", True)


@pytest.mark.servers("mariadb")
@pytest.mark.parametrize("option", ["--binlog-ignore-db=shop", "--binlog-do-db=shop2"])
def test_a_database_that_is_not_logged(flavor, new_mysql, bare_pg, option):
    server = new_mysql(flavor, option, "--binlog-ignore-db=x")
    bare_pg.add_server(server)
    for name in ("shop", "shop2"):
        with server.create_database(name) as mysql:
            mysql.run("CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1)")
    assert failed_checks(bare_pg) == ["binlog filters"]
    for tables in (["shop.t"], None):
        error = bare_pg.error("SELECT mysql_cdc.changes('source', tables => %s)", (tables,))
        assert (error.pgcode, 'database "shop"' in error.pgerror) == ("55000", True)
    assert changes(bare_pg, tables=["!shop.*"])[-1]["after"] == {"id": 1}
    error = bare_pg.error("SELECT mysql_cdc.create_subscription('sub', 'source', '{shop*.t}')")
    assert (error.pgcode, 'database "shop"' in error.pgerror) == ("55000", True)


@pytest.mark.servers("mariadb")
def test_a_subscription_notices_a_filter_that_comes_later(flavor, new_mysql, bare_pg):
    server = new_mysql(flavor)
    bare_pg.add_server(server)
    with server.create_database("shop") as mysql:
        mysql.execute("CREATE TABLE t (id INT)")
        bare_pg.subscribe(mysql)
    server.restart("--binlog-ignore-db=shop")
    assert 'database "shop"' in bare_pg.wait_for_state("error")["last_error"]


@pytest.mark.servers("8.4")
def test_debezium_envelope(mysql, pg):
    mysql.run("CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1), (2)",
              "UPDATE t SET id = 3 WHERE id = 1", "DELETE FROM t WHERE id = 2")
    query = "SELECT mysql_cdc.to_debezium(c, 'shop') FROM mysql_cdc.changes('source', {}) c"
    ((present,),) = pg.query(query.format("""options => '{"startup_mode": "initial"}'"""))
    assert (present["op"], present["source"]["snapshot"]) == ("r", "true")

    mysql.execute("TRUNCATE t")
    ddl, *events = [event for (event,) in pg.query(query.format("NULL"))]
    assert (ddl["databaseName"], ddl["ddl"]) == (mysql.name, "CREATE TABLE t (id INT)")
    assert pick(events, "op", "before", "after") == [
        ("c", None, {"id": 1}), ("c", None, {"id": 2}), ("u", {"id": 1}, {"id": 3}),
        ("d", {"id": 2}, None), ("t", None, None)]
    change = changes(pg)[2]
    source = events[1]["source"]
    assert 0 <= change["commit_time"].timestamp() * 1000 + 0.0005 - source.pop("ts_ms") < 1
    assert source == {"connector": "mysql", "name": "shop", "snapshot": "false", "db": mysql.name,
                      "table": "t", "gtid": None, "file": change["file"], "pos": change["pos"],
                      "row": 1}
    assert abs(events[1]["ts_ms"] / 1000 - time.time()) < 600
