"""Foreign tables that show the rows of a past moment."""

import datetime
import re
import threading

import pytest

from harness import wait_until
from harness.log import reset_log
from harness.reading import create_log, warnings

one_server = pytest.mark.servers("any")
both_kinds = pytest.mark.servers("8.4", "mariadb")
three_kinds = pytest.mark.servers("5.7", "8.4", "mariadb")


def create_past(pg, mysql, columns, position, **options):
    create_log(pg, mysql, columns, "past", as_of_file=position[0], as_of_pos=position[1], **options)


def rows(session, query):
    return sorted(session.query(query), key=repr)


def source_rows(pg, query):
    ((plan,),) = pg.query(f"EXPLAIN (ANALYZE, FORMAT JSON) {query}")
    return int(re.search(r"'Source Rows': (\d+)", str(plan))[1])


@three_kinds
@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_across_writes_and_ddl(mysql, pg, key):
    mysql.run(f"CREATE TABLE t (id INT {key}, name VARCHAR(9), price DECIMAL(5, 2), junk INT)",
              "INSERT INTO t VALUES (1, 'a', 1.5, 0), (2, 'b', NULL, 0), (3, 'c', 3, 0),"
              " (4, 'd', 4, 0), (5, 'é', 5, 0)")
    if not key:
        mysql.execute("INSERT INTO t SELECT * FROM t")
    then, expected = mysql.position(), rows(mysql, "SELECT id, name, price, NULL FROM t")
    mysql.run("UPDATE t SET id = id + 1 WHERE id > 3 ORDER BY id DESC",
              "DELETE FROM t WHERE id = 1 LIMIT 1",
              "ALTER TABLE t DROP junk, ADD later INT DEFAULT 7 FIRST, CHANGE name title TEXT",
              "ALTER TABLE t MODIFY id BIGINT UNSIGNED NOT NULL, MODIFY price DECIMAL(9, 4)",
              "ALTER TABLE t RENAME u, CHANGE price name DECIMAL(9, 4)",
              "CREATE TABLE t (id INT)", "INSERT INTO t VALUES (99)",
              "INSERT INTO u VALUES (1, 1 << 63, 'too large for the old types', 1.2345)",
              "UPDATE u SET title = 'changed' WHERE id = 3")
    if key:
        mysql.run("ALTER TABLE u DROP PRIMARY KEY", "INSERT INTO u SELECT * FROM u")
    create_past(pg, mysql, "id int, name varchar(9), price numeric(5, 2)", then)
    pg.execute("ALTER FOREIGN TABLE past ADD later int")
    mysql.execute("ALTER TABLE t ADD later INT")
    assert rows(pg, "TABLE past") == expected
    assert pg.scalar("SELECT count(*) FROM past") == len(expected)


BARRIERS = {
    "truncate": ["TRUNCATE t"],
    "drop": ["ALTER TABLE t DROP v", "ALTER TABLE t ADD v INT"],
    "rewrite": ["SET sql_mode = ''", "ALTER TABLE t MODIFY v TINYINT"],
    "recreate": ["DROP TABLE t", "CREATE TABLE t (id INT PRIMARY KEY, v INT, p INT)"],
    "partial": ["SET binlog_row_image = MINIMAL", "UPDATE t SET v = v + 1"],
    "cascade": ["DELETE FROM parent WHERE id = 1"],
    "statement": ["SET binlog_format = STATEMENT", "UPDATE t SET v = v + 1"],
}


@both_kinds
@pytest.mark.parametrize("name", BARRIERS)
def test_a_refusal_names_the_statement_and_the_earliest_moment(mysql, pg, name):
    mysql.run("CREATE TABLE parent (id INT PRIMARY KEY)", "INSERT INTO parent VALUES (1), (2)",
              "CREATE TABLE t (id INT PRIMARY KEY, v INT, p INT,"
              " FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE)")
    create_past(pg, mysql, "id int, v int", mysql.position())
    mysql.run("TRUNCATE t", "INSERT INTO t VALUES (1, 1000, 1), (2, 2, 2)")
    before = mysql.position()
    with mysql.connect() as session:
        if mysql.flavor != "mariadb":
            session.execute("SET binlog_rows_query_log_events = ON")
        for statement in BARRIERS[name]:
            session.execute(statement)
            if not statement.endswith("ADD v INT"):
                blamed, earliest = statement, mysql.position()
    expected = rows(mysql, "SELECT id, v FROM t")
    mysql.run("DELETE FROM t", "INSERT INTO t (id, v) VALUES (3, 3)")

    error = pg.error("TABLE past")
    assert error.pgcode == "55000" and blamed in error.diag.message_detail
    assert f"as_of_file '{earliest.file}' with as_of_pos '{earliest.pos}'" in error.pgerror
    create_past(pg, mysql, "id int, v int", earliest)
    assert rows(pg, "TABLE past") == expected
    if name in ("drop", "rewrite", "partial"):
        create_past(pg, mysql, "id int, v int", before)
        assert rows(pg, "SELECT id FROM past") == [(1,), (2,)]
    if name == "statement":
        create_past(pg, mysql, "id int, v int", before, on_statement="warn")
        assert rows(pg, "SELECT id FROM past") == [(1,), (2,)] and warnings(pg)


@three_kinds
def test_with_the_create_table_purged(mysql, pg):
    mysql.run("CREATE TABLE parent (id INT PRIMARY KEY)", "INSERT INTO parent VALUES (1)",
              "CREATE TABLE t (id INT PRIMARY KEY, junk TEXT, v INT, note CHAR(3), p INT,"
              " FOREIGN KEY (p) REFERENCES parent (id) ON DELETE SET NULL)",
              "INSERT INTO t VALUES (1, 'x', 10, '', 1), (2, 'y', 20, '', 1)")
    mysql.purge()
    file, pos = mysql.position()
    mysql.run("DELETE FROM parent", "ALTER TABLE t DROP junk", "UPDATE t SET v = 0 WHERE id = 1",
              "ALTER TABLE t MODIFY note CHAR(2)", "RENAME TABLE t TO u", "DELETE FROM u")
    pg.execute(f"IMPORT FOREIGN SCHEMA {mysql.name} FROM SERVER source INTO public"
               f" OPTIONS (as_of_file '{file}', as_of_pos '{pos}')")
    assert rows(pg, "SELECT id, v FROM t") == [(1, 10), (2, 20)]
    for column, blamed in ("junk", "DROP junk"), ("note", "MODIFY note"), ("p", "foreign key"):
        assert blamed in pg.error(f"SELECT {column} FROM t").pgerror


@three_kinds
def test_import_by_time(mysql, pg):
    mysql.run("CREATE TABLE a (id INT PRIMARY KEY, Old INT)", "CREATE TABLE b (a INT, v TEXT)",
              "INSERT INTO a VALUES (1, 2)", "INSERT INTO b VALUES (1, 'x')")
    last = mysql.scalar("SELECT UNIX_TIMESTAMP()")
    wait_until(lambda: mysql.scalar("SELECT UNIX_TIMESTAMP()") > last)
    moment = datetime.datetime.fromtimestamp(last + 1, datetime.timezone.utc)
    mysql.run(f"SET timestamp = {last + 1}", "UPDATE b SET v = 'y'", "SET timestamp = DEFAULT",
              "ALTER TABLE a CHANGE Old new INT, ADD more INT", "DELETE FROM a",
              "CREATE TABLE c (id INT)")
    pg.execute(f"SET TimeZone = 'UTC'; IMPORT FOREIGN SCHEMA {mysql.name} FROM SERVER source"
               f" INTO public OPTIONS (as_of '{moment:%Y-%m-%d %H:%M:%S}', lowercase_names 'on');"
               "SET TimeZone = 'Asia/Tokyo'")
    assert pg.records("SELECT * FROM a JOIN b ON b.a = a.id") == [
        {"id": 1, "old": 2, "a": 1, "v": "x"}]
    assert pg.scalar("SELECT to_regclass('c')") is None

    create_log(pg, mysql, "id int", "past", table_name="c", as_of=moment)
    assert "CREATE TABLE c" in pg.error("TABLE past").pgerror
    create_log(pg, mysql, "id int", "past", table_name="c", as_of="2999-01-01")
    assert "future" in pg.error("TABLE past").pgerror
    if mysql.flavor != "8.4":
        create_log(pg, mysql, "v text", "past", table_name="b", as_of=moment.replace(microsecond=1))
        assert "whole seconds" in pg.error("TABLE past").pgerror


@one_server
def test_a_zero_date_in_a_key_that_is_gone(mysql, pg):
    mysql.run("SET sql_mode = ''", "CREATE TABLE t (day DATE PRIMARY KEY)",
              "INSERT INTO t VALUES ('0000-00-00')")
    create_past(pg, mysql, "day date", mysql.position())
    mysql.execute("ALTER TABLE t DROP PRIMARY KEY")
    assert pg.scalar("SELECT day::text FROM past") == "-infinity"


@one_server
def test_a_time_before_the_log_began(mysql, pg):
    mysql.run("CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1)")
    reset_log(mysql)
    create_log(pg, mysql, "id int", "past", as_of="2001-01-01")
    error = pg.error("TABLE past")
    assert error.pgcode == "58P01" and "earliest moment" in error.diag.message_hint


@three_kinds
def test_conditions_go_to_the_source(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, code VARCHAR(9) CHARSET latin1"
                  " COLLATE latin1_german1_ci, u3 VARCHAR(9) CHARSET utf8, raw VARBINARY(9),"
                  " u4 VARCHAR(9) COLLATE utf8mb4_unicode_ci, day DATE, at TIMESTAMP NULL)")
    mysql.run("SET time_zone = '+00:00'", "INSERT INTO t VALUES " + ", ".join(
        f"({n}, 'é{n}', 'ж{n}', 'r{n}', 'u''{n}', '2020-01-{n}', '2020-01-{n} 12:00')"
        for n in range(1, 21)))
    create_past(pg, mysql, "id int, code text, u3 varchar(9), raw bytea, u4 text, day date,"
                " at timestamptz", mysql.position())
    pg.execute("CREATE TABLE kept AS TABLE past; SET TimeZone = 'Asia/Tokyo'")
    mysql.run("UPDATE t SET id = 30, code = 'moved' WHERE id = 5", "DELETE FROM t WHERE id = 6",
              "UPDATE t SET id = 5 WHERE id = 7", "ALTER TABLE t CHANGE id number BIGINT")
    for condition, sent in [
            ("id = 5", 1), ("id = 6", 0), ("3 > id", 2), ("id IN (1, 7, NULL)", 1),
            ("id BETWEEN 10 AND 12", 3), ("id = (SELECT 9)", 1), ("id = (SELECT NULL::int)", 0),
            ("code = 'é5'", 0), ("code IN ('é8', 'é1', '🌲', 'x')", 2), ("code = 'É8'", 1),
            ("u3 = 'ж2'", 1), ("u3 = '🌲'", 0), ("u4 = 'u''3'", 1), ("raw = 'r4'", 1),
            ("day >= '2020-01-19'", 2), ("at < '2020-01-02 21:00'", 1), ("code > 'é8'", 19),
            ("day < 'infinity'", 19), ("id = 1 OR code = 'é2'", 19)]:
        query = f"SELECT * FROM past WHERE {condition}"
        assert rows(pg, query) == rows(pg, query.replace("past", "kept")), condition
        assert source_rows(pg, query) == sent, condition
    assert pg.query("SELECT (SELECT code FROM past WHERE id = n) FROM generate_series(5, 6) n") == [
        ("é5",), ("é6",)]


@one_server
@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_more_changes_than_work_mem(mysql, pg, key):
    mysql.run(f"CREATE TABLE t (id INT {key}, v TEXT)", "INSERT INTO t VALUES (1, '')")
    for bit in range(13):
        mysql.execute(f"INSERT INTO t SELECT id + {1 << bit}, REPEAT(MD5(id), 9) FROM t")
    create_past(pg, mysql, "id int, v text", mysql.position())
    expected = rows(mysql, "SELECT * FROM t")
    mysql.run("UPDATE t SET v = 'oops' WHERE id % 4", "DELETE FROM t WHERE id % 3 = 0")
    pg.execute("SET work_mem = '64kB'")
    assert rows(pg, "TABLE past") == expected
    pg.execute("SET temp_file_limit = '256kB'")
    assert pg.error("SELECT max(v) FROM past").pgcode == "53400"


@three_kinds
@pytest.mark.parametrize("table", ["(id INT PRIMARY KEY, v INT)", "(id INT, v INT)",
                                   "(id INT, v INT) ENGINE=MyISAM"])
def test_while_the_source_is_written(mysql, pg, table):
    mysql.run(f"CREATE TABLE t {table}",
              "INSERT INTO t VALUES " + ", ".join(f"({n}, {n})" for n in range(50)))
    create_past(pg, mysql, "id int, v int", mysql.position())
    expected = rows(mysql, "SELECT * FROM t")
    done = threading.Event()

    def write():
        with mysql.connect() as session:
            n = 0
            while not done.wait(0.02 if "MyISAM" in table else 0.002):
                n += 1
                session.execute(f"UPDATE t SET id = id + 100, v = v + 1 WHERE id % 100 = {n % 50}")
                if n % 40 == 0:
                    session.execute(f"ALTER TABLE t ADD c{n} INT FIRST")

    writer = threading.Thread(target=write)
    writer.start()
    try:
        for _ in range(5):
            assert rows(pg, "TABLE past") == expected
    finally:
        done.set()
        writer.join()


@one_server
def test_shards_and_unlogged_changes(mysql, pg):
    mysql.run("CREATE TABLE s1 (v INT)", "CREATE TABLE s2 (v INT)", "INSERT INTO s1 VALUES (1)",
              "INSERT INTO s2 VALUES (2)")
    create_past(pg, mysql, "shard text OPTIONS (metadata 'table_name'), v int", mysql.position(),
                table_name="s*")
    mysql.run("RENAME TABLE s1 TO x, s2 TO s1, x TO s2", "CREATE TABLE s3 AS SELECT 3 AS v",
              "UPDATE s1 SET v = 9")
    assert rows(pg, "TABLE past") == [("s1", 1), ("s2", 2)]
    mysql.run("SET sql_log_bin = 0", "DELETE FROM s1")
    assert "logging off" in pg.error("TABLE past").pgerror


@pytest.mark.parametrize("options, message", [
    ("as_of 'noon-ish'", "as_of"), ("as_of_pos '4'", "together"), ("as_of_file 'f'", "together"),
    ("as_of_file 'f', as_of_pos 'x'", "as_of_pos"), ("as_of 'today', as_of_pos '4'", "cannot"),
    ("as_of 'today', slot 's'", "cannot"), ("as_of 'today', startup_mode 'earliest'", "cannot")])
def test_wrong_options(bare_pg, options, message):
    assert message in bare_pg.error(
        "CREATE SERVER s FOREIGN DATA WRAPPER mysql_cdc OPTIONS (host 'localhost');"
        f"CREATE FOREIGN TABLE t () SERVER s OPTIONS (database_name 'd', {options})").pgerror
