"""Rows at old positions, under the names and types of their own time."""

import json
import re
import time

import psycopg2
import pymysql
import pytest

from harness import oracle
from harness.docs import run_page
from harness.process import wait_until
from harness.proxy import Proxy
from harness.random_ddl import names_in_the_log
from harness.reading import changes, create_log, starting_at

REFUSED = "55000"

# A server whose table maps have no optional metadata, and one whose maps have some.
both_kinds = pytest.mark.servers("8.4", "mariadb")
one_server = pytest.mark.servers("any")


def without_creation(mysql, *statements):
    """Runs the statements, purges them from the log, and returns the position after them."""
    mysql.run(*statements)
    mysql.purge()
    return mysql.position()


def inserted(pg, start, **arguments):
    return [row["after"] for row in changes(pg, file=start.file, pos=start.pos, **arguments)
            if row["op"] == "insert"]


def refusal(pg, start, **arguments):
    with pytest.raises(psycopg2.Error) as caught:
        inserted(pg, start, **arguments)
    return caught.value


def assert_blames(error, statement, position):
    assert error.pgcode == REFUSED
    assert f'"{statement}" at {position.file}:{position.pos}' in error.diag.message_detail
    assert "table_definitions" in error.diag.message_hint


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_additions_and_renames_are_undone(mysql, pg):
    start = without_creation(mysql, "CREATE TABLE t (id INT PRIMARY KEY, u INT UNSIGNED)")
    mysql.run("INSERT INTO t VALUES (1, 4000000000)",
              "ALTER TABLE t ADD s VARCHAR(5) CHARSET cp1251 FIRST, RENAME TO moved",
              "INSERT INTO moved VALUES ('ж', 2, 3)",
              "CREATE TABLE t (other INT)", "RENAME TABLE t TO spare, moved TO t, spare TO moved",
              "ALTER TABLE t ADD n INT AFTER id", "INSERT INTO t VALUES ('я', 3, 4, 5)")
    assert inserted(pg, start) == [{"id": 1, "u": 4000000000}, {"s": "ж", "id": 2, "u": 3},
                                   {"s": "я", "id": 3, "n": 4, "u": 5}]


@both_kinds
def test_swapped_names(mysql, pg):
    start = without_creation(mysql, "CREATE TABLE t (a INT, b INT)")
    mysql.run("INSERT INTO t VALUES (1, 2)",
              "ALTER TABLE t RENAME COLUMN a TO b, RENAME COLUMN b TO a",
              "INSERT INTO t VALUES (3, 4)")
    assert inserted(pg, start) == [{"a": 1, "b": 2}, {"b": 3, "a": 4}]


@both_kinds
def test_a_dropped_column_is_placed_by_its_type(mysql, pg):
    start = without_creation(mysql, "CREATE TABLE t (a INT, d DECIMAL(5,2), b INT)")
    mysql.run("INSERT INTO t VALUES (1, 2.5, 3)", "ALTER TABLE t DROP d")
    assert inserted(pg, start) == [{"a": 1, "d": 2.5, "b": 3}]


@both_kinds
def test_columns_whose_place_is_in_doubt_are_refused_even_when_null(mysql, pg):
    start = without_creation(mysql, "CREATE TABLE t (s CHAR(3), a INT, b INT)")
    mysql.execute("INSERT INTO t VALUES ('x', NULL, 2)")
    at = mysql.position()
    mysql.execute("ALTER TABLE t DROP a")
    assert_blames(refusal(pg, start), "ALTER TABLE t DROP a", at)
    for column in "ab":
        create_log(pg, mysql, f"{column} int", **starting_at(start))
        assert_blames(pg.error("SELECT * FROM log"), "ALTER TABLE t DROP a", at)

    create_log(pg, mysql, "s text", **starting_at(start))
    assert pg.query("SELECT * FROM log") == [("x",)]


@one_server
@pytest.mark.parametrize("clause, values", [("CHANGE b c INT", "3, 4"),
                                            ("ADD c INT AFTER b", "3, 5, 4")])
def test_a_place_in_doubt_stays_so_through_later_statements(mysql, pg, clause, values):
    start = without_creation(mysql, "CREATE TABLE t (a INT, b INT)")
    mysql.run("INSERT INTO t VALUES (1, 2)", f"ALTER TABLE t {clause}",
              f"INSERT INTO t VALUES ({values})")
    at = mysql.position()
    mysql.execute("ALTER TABLE t DROP a")
    create_log(pg, mysql, "c int", **starting_at(start))
    assert_blames(pg.error("SELECT * FROM log"), "ALTER TABLE t DROP a", at)


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_signedness_matters_only_with_the_top_bit(mysql, pg):
    start = without_creation(mysql, "CREATE TABLE t (n TINYINT UNSIGNED)")
    mysql.run("INSERT INTO t VALUES (127)", "INSERT INTO t VALUES (128)")
    at = mysql.position()
    mysql.execute("ALTER TABLE t MODIFY n INT")
    assert inserted(pg, start, max_changes=1) == [{"n": 127}]
    if mysql.flavor == "8.4":
        assert inserted(pg, start) == [{"n": 127}, {"n": 128}]
    else:
        assert_blames(refusal(pg, start), "ALTER TABLE t MODIFY n INT", at)


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_strings_that_only_their_charset_tells_apart(mysql, pg):
    """These columns log the same bytes under the same type."""
    types = ["VARCHAR(4) CHARSET latin1", "VARCHAR(4) CHARSET swe7", "VARCHAR(2) CHARSET ucs2",
             "VARCHAR(1) CHARSET utf16le", "VARBINARY(4)"]
    start = without_creation(mysql, *(f"CREATE TABLE t{n} (s {old})"
                                      for n, old in enumerate(types)))
    written = []
    for n in range(len(types)):
        mysql.run(f"INSERT INTO t{n} VALUES (NULL)", f"INSERT INTO t{n} VALUES (0x617B)")
        value = mysql.scalar(f"SELECT s FROM t{n} WHERE s IS NOT NULL")
        written.append(value if isinstance(value, str) else "\\x" + value.hex())
    assert len(set(written)) == len(types)

    for n, value in enumerate(written):
        at, statement = mysql.position(), f"ALTER TABLE t{n} MODIFY s TEXT CHARSET utf8mb4"
        mysql.execute(statement)
        table = {"tables": [f"{mysql.name}.t{n}"]}
        assert inserted(pg, start, max_changes=1, **table) == [{"s": None}]
        if mysql.flavor == "8.4":
            assert inserted(pg, start, **table) == [{"s": None}, {"s": value}]
        else:
            assert_blames(refusal(pg, start, **table), statement, at)


@pytest.mark.servers("mariadb")
def test_a_charset_is_known_again_after_its_conversion(mysql, pg):
    start = without_creation(mysql, "CREATE TABLE t (s VARCHAR(5), c CHAR(4)) CHARSET cp1251")
    mysql.run("INSERT INTO t VALUES (NULL, NULL)", "ALTER TABLE t CONVERT TO CHARSET utf8mb4",
              "INSERT INTO t VALUES ('ж', 'я')")
    assert inserted(pg, start) == [{"s": None, "c": None}, {"s": "ж", "c": "я"}]


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_a_database_that_names_only_its_collation(mysql, pg):
    start = mysql.position()
    mysql.run("CREATE DATABASE other COLLATE cp1251_bin", "CREATE TABLE other.t (s TEXT)",
              "INSERT INTO other.t VALUES ('ж')", "ALTER DATABASE other COLLATE greek_bin",
              "CREATE TABLE other.u (s TEXT)")
    later = mysql.position()
    mysql.run("INSERT INTO other.t VALUES ('я')", "INSERT INTO other.u VALUES ('λ')",
              "DROP DATABASE other")
    assert inserted(pg, start) == [{"s": "ж"}, {"s": "я"}, {"s": "λ"}]
    assert inserted(pg, later) == [{"s": "я"}, {"s": "λ"}]


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_older_files_tell_what_was_wiped_out(mysql, pg):
    mysql.run(f"ALTER DATABASE {mysql.name} CHARSET cp1251",
              "CREATE TABLE IF NOT EXISTS model (a INT, e ENUM('x','y'), s CHAR(2))")
    mysql.rotate()
    mysql.run(f"ALTER DATABASE {mysql.name} CHARSET latin1", "CREATE TABLE first LIKE model",
              "DROP TABLE model", "ALTER TABLE first ADD b INT UNSIGNED FIRST, RENAME t",
              "CREATE TABLE IF NOT EXISTS t (decoy INT)")
    start = mysql.rotate()
    mysql.run("INSERT INTO t VALUES (4000000000, -1, 'y', 'ж')", f"DROP DATABASE {mysql.name}")
    assert inserted(pg, start) == [{"b": 4000000000, "a": -1, "e": "y", "s": "ж"}]


@both_kinds
def test_a_copy_stands_in_for_a_table_that_is_gone(mysql, pg):
    start = without_creation(mysql, "CREATE TABLE t (id INT PRIMARY KEY, e ENUM('x','y'))")
    mysql.run("INSERT INTO t VALUES (1, 'y')", "CREATE TABLE _t_gho LIKE t",
              "ALTER TABLE _t_gho ADD n INT FIRST", "RENAME TABLE t TO _t_del, _t_gho TO t",
              "DROP TABLE _t_del", "INSERT INTO t VALUES (7, 2, 'x')")
    assert inserted(pg, start, tables=[f"{mysql.name}.t"]) == [
        {"id": 1, "e": "y"}, {"n": 7, "id": 2, "e": "x"}]


@both_kinds
def test_names_in_the_map_need_nothing_else(flavor, mysql, pg):
    columns = "(a INT, b INT UNSIGNED, e ENUM('x','ж') CHARSET cp1251, s TEXT CHARSET utf16, %s)"
    key = "UNIQUE (s)" if flavor == "mariadb" else "KEY ((a + 1))"
    start = without_creation(mysql, f"CREATE TABLE t {columns % key}",
                             f"CREATE TABLE gone {columns % 'KEY (a)'}")
    with names_in_the_log(mysql):
        for table in ("t", "gone"):
            mysql.execute(f"INSERT INTO {table} VALUES (1, 4000000000, 2, 'é')")
    mysql.run("ALTER TABLE t DROP b, DROP e", "DROP TABLE gone")
    assert inserted(pg, start) == [{"a": 1, "b": 4000000000, "e": "ж", "s": "é"}] * 2


@one_server
def test_supplied_definitions(mysql, pg):
    create = "CREATE TABLE t (a INT COMMENT ';', e ENUM('?','y'), s CHAR(2)) CHARSET cp1251"
    start = without_creation(mysql, create)
    mysql.run("ALTER TABLE t ADD b INT FIRST", "INSERT INTO t VALUES (1, 2, '?', 'ж')")
    at = mysql.position()
    mysql.execute("DROP TABLE t")
    assert_blames(refusal(pg, start), "DROP TABLE `t` /* generated by server */", at)

    qualified = create.replace("TABLE t", f"TABLE `{mysql.name}`.t")
    for given in (create, [create], f"-- dump\nDROP TABLE IF EXISTS t;\n{create};\n",
                  ["CREATE TABLE t (of_another_database INT)", qualified]):
        assert inserted(pg, start, options={"table_definitions": given}) == [
            {"b": 1, "a": 2, "e": "?", "s": "ж"}]

    for given, complaint in [("CREATE TABLE t (a INT)", "does not fit"),
                             ("CREATE TABLE t (a WIDGET)", "WIDGET"),
                             ("CREATE TABLE t LIKE u", "lists its columns"),
                             ("a INT, b INT", "no CREATE TABLE"), ([1], "no string"),
                             ([create, create], "twice")]:
        error = refusal(pg, start, options={"table_definitions": given})
        assert complaint in str(error) and "table_definitions" in str(error)


@one_server
def test_a_supplied_definition_does_not_pass_to_the_next_table_of_its_name(mysql, pg):
    create = "CREATE TABLE t (a INT, b INT)"
    mysql.run(create, "CREATE TABLE shadow (b INT, a INT)")
    pg.execute("SELECT mysql_cdc.create_subscription('sub', 'source', %s, options => %s)",
               ([f"{mysql.name}.t"], json.dumps({"table_definitions": create})))
    pg.wait_for_sync()
    swap = "RENAME TABLE t TO old, shadow TO t"
    mysql.run(swap, "INSERT INTO t (a, b) VALUES (1, 2)")
    pg.wait_for_sync()
    assert pg.query(f"SELECT a, b FROM {mysql.name}.t") == [(1, 2)]

    # It is stored with the statement, so a worker that starts just after it has it too.
    assert pg.query("SELECT definition #>> '{columns,0,name}' FROM mysql_cdc.schema_history"
                    " WHERE ddl = %s AND definition IS NOT NULL", (swap,)) == [("b",)]


@one_server
def test_assume_no_ddl(mysql, pg):
    start = without_creation(mysql, "CREATE TABLE t (a INT, b INT)")
    mysql.execute("INSERT INTO t VALUES (1, 2)")
    assumed = {"assume_no_ddl": True}
    assert inserted(pg, start, options=assumed) == [{"a": 1, "b": 2}]

    mysql.execute("ALTER TABLE t MODIFY b INT FIRST")
    assert "MODIFY b INT FIRST" in str(refusal(pg, start, options=assumed))
    mysql.execute("ALTER TABLE t ADD c INT")
    assert "assume_no_ddl" in str(refusal(pg, start, options=assumed))


@pytest.mark.servers("mariadb")
def test_a_busy_server_takes_no_scan_for_each_table(mysql, pg):
    tables = [f"t{n}" for n in range(60)]
    start = without_creation(mysql, "CREATE TABLE noise (a INT)",
                             *(f"CREATE TABLE {table} (a INT) ENGINE MEMORY" for table in tables))
    mysql.run(*(f"INSERT INTO {table} VALUES (1)" for table in tables))

    def write_before_each_answer(flow, data):
        if b"CREATE TABLE" in data:
            mysql.execute("INSERT INTO noise VALUES (1)")
        return data

    with Proxy(mysql.server) as proxy:
        proxy.rewrite = write_before_each_answer
        pg.execute(f"ALTER SERVER source OPTIONS (SET port '{proxy.port}')")
        assert inserted(pg, start, tables=[f"{mysql.name}.t*"]) == [{"a": 1}] * len(tables)
        assert len(proxy.flows) < len(tables) / 2


@pytest.mark.servers("mariadb")
def test_ddl_that_races_with_the_reading_of_the_catalog(mysql, pg):
    start = without_creation(mysql, "CREATE TABLE t (a INT)")
    mysql.execute("INSERT INTO t VALUES (1)")
    racing = ["ALTER TABLE t RENAME COLUMN b TO c", "ALTER TABLE t RENAME COLUMN a TO b"]

    def alter_before_the_answer(flow, data):
        if b"CREATE TABLE" in data and racing:
            mysql.execute(racing.pop())
        return data

    with Proxy(mysql.server) as proxy:
        proxy.rewrite = alter_before_the_answer
        pg.execute(f"ALTER SERVER source OPTIONS (SET port '{proxy.port}')")
        assert inserted(pg, start) == [{"a": 1}]
    assert not racing


@pytest.mark.servers("mariadb")
def test_a_reset_log_is_scanned_again(flavor, new_mysql, bare_pg):
    server = new_mysql(flavor)
    bare_pg.add_server(server)
    mysql = server.create_database()
    mysql.execute("CREATE TABLE t (a INT)")
    for wait, old, new in [(0, "a", "b"), (1, "b", "c"), (0, "c", "d")]:
        mysql.execute("RESET MASTER")
        start = mysql.position()
        mysql.run("INSERT INTO t VALUES (1)", f"ALTER TABLE t RENAME COLUMN {old} TO {new}")
        time.sleep(wait)
        assert inserted(bare_pg, start) == [{old: 1}]


@one_server
def test_unlogged_changes(mysql, pg):
    def unlogged(statement):
        mysql.run("SET sql_log_bin = 0", statement, "SET sql_log_bin = 1")

    mysql.execute("CREATE TABLE t (a INT)")
    start = mysql.rotate()
    mysql.execute("INSERT INTO t VALUES (1)")
    unlogged("ALTER TABLE t ADD b INT FIRST")
    mysql.execute("INSERT INTO t VALUES (2, 3)")
    assert inserted(pg, start) == [{"a": 1}, {"b": 2, "a": 3}]

    mysql.purge(start.file)
    pg.reconnect()
    error = refusal(pg, start)
    assert error.pgcode == REFUSED and "logging off" in error.diag.message_detail


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_temporary_tables_leave_their_namesakes_alone(mysql, pg):
    mysql.run("CREATE TABLE t (a INT)", "SET binlog_format = 'STATEMENT'",
              "CREATE TEMPORARY TABLE t (z INT)")
    start = mysql.position()
    with mysql.connect() as other:
        other.execute("INSERT INTO t VALUES (1)")
        mysql.run("ALTER TABLE t CHANGE z a INT, ADD y INT", "TRUNCATE t", "ALTER TABLE t RENAME u",
                  "ALTER TABLE u RENAME t", "DROP TABLE t")
        other.execute("INSERT INTO t VALUES (2)")
    assert [(row["op"], row["after"]) for row in changes(pg, file=start.file, pos=start.pos)] == [
        ("insert", {"a": 1}), ("insert", {"a": 2})]


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_a_procedure_that_also_uses_a_temporary_table(mysql, pg):
    start = without_creation(
        mysql, "CREATE TABLE t (a INT)", "INSERT INTO t VALUES (0)",
        "CREATE PROCEDURE p() BEGIN CREATE TEMPORARY TABLE scratch (z INT);"
        " INSERT INTO t SELECT count(*) FROM scratch; TRUNCATE t;"
        " ALTER TABLE t ADD b INT FIRST; END")
    mysql.run("CALL p()", "INSERT INTO t VALUES (1, 2)")
    assert [(row["op"], row["after"]) for row in changes(pg, file=start.file, pos=start.pos)] == [
        ("insert", {"a": 0}), ("truncate", None), ("ddl", None), ("insert", {"b": 1, "a": 2})]


def test_labels_that_the_catalog_blurs(mysql, pg):
    start = without_creation(
        mysql, "CREATE TABLE t (e ENUM('a','🍏','?','🚲'), s SET('🍏 1','b','🚲?')) CHARSET utf8mb4"
               " COLLATE utf8mb4_bin")
    mysql.run("INSERT INTO t VALUES (2, 7), (3, 4)", "INSERT INTO t VALUES (4, 0)",
              "DELETE FROM t WHERE s = ''")
    rows = [{"e": "🍏", "s": ["🍏 1", "b", "🚲?"]}, {"e": "?", "s": ["🚲?"]}, {"e": "🚲", "s": []}]
    assert inserted(pg, start, max_changes=2) == rows[:2]
    if mysql.flavor in ("9", "mariadb"):
        assert inserted(pg, start) == rows
    else:
        assert refusal(pg, start).pgcode == REFUSED


@pytest.mark.servers("mariadb")
def test_mariadb_old_fractions(flavor, new_mysql, bare_pg):
    server = new_mysql(flavor, "--mysql56-temporal-format=OFF")
    bare_pg.add_server(server)
    mysql = server.create_database()
    start = without_creation(mysql, "CREATE TABLE t (d DATETIME(3), n INT)")
    mysql.execute("INSERT INTO t VALUES ('2020-01-02 03:04:05.678', 9)")
    assert inserted(bare_pg, start) == [{"d": "2020-01-02T03:04:05.678", "n": 9}]
    at = mysql.position()
    mysql.execute("ALTER TABLE t MODIFY d DATETIME(6)")
    assert_blames(refusal(bare_pg, start), "ALTER TABLE t MODIFY d DATETIME(6)", at)


@pytest.mark.servers("mariadb")
def test_mariadb_conditional_clauses_and_hidden_columns(mysql, pg):
    start = without_creation(mysql, "CREATE TABLE t (a INT, s TEXT, UNIQUE KEY k (s))")
    mysql.run("INSERT INTO t VALUES (1, 'x')",
              "ALTER TABLE t ADD IF NOT EXISTS a DATE, ADD IF NOT EXISTS b DATE, DROP KEY k",
              "INSERT INTO t VALUES (2, 'y', NULL)", "ALTER TABLE t ADD SYSTEM VERSIONING",
              "INSERT INTO t VALUES (3, 'z', NULL)")
    assert inserted(pg, start) == [
        {"a": 1, "s": "x"}, {"a": 2, "s": "y", "b": None}, {"a": 3, "s": "z", "b": None}]


@pytest.mark.servers("5.7")
def test_lower_case_table_names(flavor, new_mysql, bare_pg):
    server = new_mysql(flavor, "--lower-case-table-names=1")
    bare_pg.add_server(server)
    mysql = server.create_database("Shop")
    start = without_creation(mysql, "CREATE TABLE Orders (a INT)")
    mysql.run("INSERT INTO ORDERS VALUES (1)", "ALTER TABLE SHOP.orderS ADD b INT FIRST",
              "RENAME TABLE ORDERS TO Old", "INSERT INTO old VALUES (2, 3)")
    assert inserted(bare_pg, start) == [{"a": 1}, {"b": 2, "a": 3}]


@one_server
def test_a_slot_knows_what_the_log_has_lost(mysql, pg):
    without_creation(mysql, "CREATE TABLE t (a INT, b INT)")
    pg.execute("SELECT mysql_cdc.create_slot('s', 'source')")
    mysql.execute("INSERT INTO t VALUES (1, 2)")
    start = mysql.position()
    mysql.run("INSERT INTO t VALUES (3, 4)", "ALTER TABLE t DROP a")
    assert refusal(pg, start).pgcode == REFUSED
    assert pg.scalar("SELECT count(*) FROM mysql_cdc.get_changes('s')") == 3
    assert inserted(pg, start) == [{"a": 3, "b": 4}]
    assert pg.query("SELECT origin, ddl FROM mysql_cdc.schema_history ORDER BY version") == [
        ("catalog", None), ("ddl", "ALTER TABLE t DROP a")]


def subscribe_from(pg, mysql, start):
    pg.execute("SELECT mysql_cdc.create_subscription('sub', 'source', %s, file => %s, pos => %s)",
               ([f"{mysql.name}.*"], *start))
    pg.wait_for_sync()


def stored(pg, table):
    return pg.scalar("SELECT definition FROM mysql_cdc.schema_history WHERE table_name = %s"
                     " ORDER BY version DESC LIMIT 1", (table,))


@both_kinds
@pytest.mark.parametrize("hide_create", [False, True])
def test_foreign_keys_follow_their_parent(mysql, pg, hide_create):
    mysql.run("CREATE TABLE old_parent (old_id INT PRIMARY KEY)",
              "CREATE TABLE child (a INT, b INT, FOREIGN KEY (a) REFERENCES old_parent (old_id))",
              "ALTER TABLE old_parent RENAME COLUMN old_id TO then_id",
              "RENAME TABLE old_parent TO then_parent")
    start = without_creation(mysql) if hide_create else mysql.position()
    mysql.run("RENAME TABLE then_parent TO new_parent", "ALTER TABLE child ALTER b SET DEFAULT 1",
              "ALTER TABLE new_parent RENAME COLUMN then_id TO new_id")

    def names():
        return set(re.findall(r"\b(?:old|then|new)_\w+", json.dumps(stored(pg, "child"))))

    pg.execute("SELECT mysql_cdc.create_slot('s', 'source', file => %s, pos => %s)", start)
    assert names() == {"then_parent", "then_id"}
    pg.execute("SELECT count(*) FROM mysql_cdc.get_changes('s')")
    assert names() == {"new_parent", "new_id"}


@pytest.mark.servers("8.4")
def test_a_key_is_not_trusted_across_a_dropped_column(mysql, pg):
    start = without_creation(mysql, "CREATE TABLE t (a INT, d DATE, PRIMARY KEY (a, d))")
    mysql.run("INSERT INTO t VALUES (1, '2020-01-01'), (1, '2020-01-02')",
              "DELETE FROM t WHERE d = '2020-01-02'", "ALTER TABLE t DROP d")
    subscribe_from(pg, mysql, start)
    assert pg.query(f"SELECT * FROM {mysql.name}.t") == [(1,)]
    assert pg.table_status()["t"]["conflicts"] == 0
    assert "PRIMARY" in json.dumps(stored(pg, "t"))


@both_kinds
@pytest.mark.parametrize("words", ["FOREIGN KEY", "CONSTRAINT"])
def test_cascades_of_a_foreign_key_since_dropped(mysql, pg, words):
    start = without_creation(
        mysql, "CREATE TABLE p (id INT PRIMARY KEY)",
        "CREATE TABLE c (id INT PRIMARY KEY, p INT,"
        " CONSTRAINT f FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE)")
    mysql.run("INSERT INTO p VALUES (1), (2)", "INSERT INTO c VALUES (1, 1), (2, 2)",
              "DELETE FROM p WHERE id = 1", f"ALTER TABLE c DROP {words} f")
    subscribe_from(pg, mysql, start)
    oracle.assert_copied(mysql, pg)


@pytest.mark.servers("5.7", "mariadb")
def test_a_drop_that_failed_part_way(mysql, pg):
    start = mysql.position()
    mysql.run("CREATE TABLE t (a INT)", "CREATE TABLE p (id INT PRIMARY KEY)",
              "CREATE TABLE c (p INT, FOREIGN KEY (p) REFERENCES p (id))",
              "INSERT INTO t VALUES (1)", "INSERT INTO p VALUES (1)")
    with pytest.raises(pymysql.MySQLError):
        mysql.execute("DROP TABLE t, p, missing")
    mysql.execute("INSERT INTO p VALUES (2)")
    assert inserted(pg, start) == [{"a": 1}, {"id": 1}, {"id": 2}]
    subscribe_from(pg, mysql, start)
    oracle.assert_copied(mysql, pg)
    assert sorted(pg.table_status()) == sorted(mysql.tables()) == ["c", "p"]


@pytest.mark.servers("mariadb")
def test_a_statement_that_is_not_understood(mysql, pg):
    too_deep = f"ADD b INT DEFAULT {'(' * 1100}7{')' * 1100} FIRST"
    start = without_creation(mysql, "CREATE TABLE t (a INT)", "CREATE TABLE other (a INT)")
    pg.subscribe([f"{mysql.name}.t"])
    pg.wait_for_sync()
    mysql.run("INSERT INTO t VALUES (1)", "INSERT INTO other VALUES (1)",
              f"ALTER TABLE other {too_deep}")
    assert inserted(pg, start, tables=[f"{mysql.name}.t"]) == [{"a": 1}]
    assert "not understood" in refusal(pg, start).diag.message_detail
    pg.wait_for_sync()
    assert pg.table_status()["t"]["copies"] == 1

    mysql.run(f"ALTER TABLE t {too_deep}", "INSERT INTO t VALUES (2, 3)")
    pg.wait_for_sync()
    oracle.assert_table_copied(mysql, pg, "t")


@one_server
def test_an_unlogged_change_is_copied_again(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    pg.subscribe(mysql)
    pg.wait_for_sync()
    mysql.run("SET sql_log_bin = 0", "ALTER TABLE t ADD b INT DEFAULT 7", "SET sql_log_bin = 1",
              "INSERT INTO t VALUES (2, 3)")
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)
    assert ("unlogged",) in pg.query("SELECT origin FROM mysql_cdc.schema_history")


@pytest.mark.servers("mariadb")
def test_more_ddl_than_the_limit(mysql, pg):
    start = without_creation(mysql, "CREATE TABLE t (a INT)", "CREATE TABLE other (a INT)")
    mysql.run("INSERT INTO t VALUES (1)",
              *[f"ALTER TABLE other /* {'x' * 10_000_000} */ COMMENT ''"] * 7)
    error = refusal(pg, start, max_changes=1)
    assert error.pgcode == "54000" and "assume_no_ddl" in error.diag.message_hint
    assert inserted(pg, start, max_changes=1, options={"assume_no_ddl": True}) == [{"a": 1}]


@both_kinds
def test_a_refused_subscription_goes_on_with_the_definition(mysql, pg):
    create = "CREATE TABLE t (id INT PRIMARY KEY, e ENUM('x','y'))"
    start = without_creation(mysql, create)
    mysql.run("INSERT INTO t VALUES (1, NULL)", "INSERT INTO t VALUES (2, 'y')",
              "ALTER TABLE t MODIFY e ENUM('w','x','y')")
    pg.execute("SELECT mysql_cdc.create_subscription('sub', 'source', %s, file => %s, pos => %s)",
               ([f"{mysql.name}.*"], *start))
    assert "table_definitions" in pg.wait_for_state("error")["last_error"]
    pg.execute("SELECT mysql_cdc.alter_subscription('sub', options => %s)",
               (json.dumps({"table_definitions": create}),))
    wait_until(lambda: pg.status()["state"] == "streaming", what="the subscription to go on")
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_defaults_that_the_catalog_blurs(mysql, pg):
    without_creation(mysql, "CREATE TABLE t (id INT PRIMARY KEY, f FLOAT DEFAULT 1.2345678,"
                            " s CHAR(2) NOT NULL DEFAULT '🍏?', e ENUM('?','🍏') DEFAULT '🍏')"
                            " CHARSET utf8mb4 COLLATE utf8mb4_bin", "INSERT INTO t (id) VALUES (1)")
    pg.subscribe(mysql)
    pg.wait_for_sync()
    mysql.run("SET binlog_row_image = MINIMAL", "INSERT INTO t (id) VALUES (2)")
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)
    assert pg.table_status()["t"]["copies"] == 1


@one_server
def test_the_manual(mysql, pg):
    run_page("docs/schema-changes.md", pg, mysql, replace={"'shop'": "'source'"})


@one_server
def test_a_name_keeps_its_letter_case_if_the_log_shows_it(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, price INT, cost INT)")
    start = mysql.position()
    mysql.run("INSERT INTO t VALUES (1, 2, 3)", "ALTER TABLE t CHANGE PRICE amount INT")
    assert inserted(pg, start) == [{"id": 1, "price": 2, "cost": 3}]
