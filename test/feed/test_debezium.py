"""Debezium's messages. test_debezium_peer.py compares them with those of Debezium itself."""

import base64
import decimal
import json
import random

import pytest

from harness.reading import warnings
from harness.seeds import SEED


def messages(pg, arguments=""):
    """Those about rows, with no schema."""
    return pg.query("SELECT key, value FROM mysql_cdc.debezium_changes('source', schemas => false"
                    f"{arguments}) WHERE topic <> 'mysql_cdc'")


def ops(found):
    return [(key, value and value["op"]) for key, value in found]


INITIAL = """, options => '{"startup_mode": "initial"}'"""


def test_replaying_gives_the_table(mysql, pg):
    """A compacted topic keeps the last message of each key."""
    rng = random.Random(SEED)
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, d DECIMAL(65,10))",
              "INSERT INTO t VALUES (0, 0)")
    pg.execute(f"SELECT mysql_cdc.create_slot('s', 'source'{INITIAL})")
    topic = {}
    for _ in range(5):
        for key, value in pg.query("SELECT key, value FROM mysql_cdc.get_debezium_changes('s')"):
            topic[key["payload"]["id"]] = value and int.from_bytes(
                base64.b64decode((value["payload"]["after"] or {"d": ""})["d"]), "big", signed=True)
        rows = mysql.query("SELECT id, REPLACE(d, '.', '') FROM t")
        assert {key: value for key, value in topic.items() if value is not None} == {
            key: int(digits) for key, digits in rows}
        for _ in range(40):
            a, b = rng.randrange(20), rng.randrange(20)
            digits = rng.choice([1, -1]) * (2 ** rng.randrange(215) + rng.randint(-1, 1))
            number = f"{decimal.Decimal(f'{digits}e-10'):f}"
            mysql.execute(rng.choice([f"REPLACE INTO t VALUES ({a}, {number})",
                                      f"UPDATE t SET d = {number} WHERE id = {a}",
                                      f"UPDATE IGNORE t SET id = {b} WHERE id = {a}",
                                      f"DELETE FROM t WHERE id = {a}"]))


def test_snapshot_and_log_agree(mysql, pg):
    extra = {"mariadb": ", u UUID DEFAULT '123e4567-e89b-12d3-a456-426655440000',"
                        " i INET6 DEFAULT '::1'"}.get(mysql.server.flavor, "")
    mysql.run(f"""CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, y YEAR, b BIT(12), p POINT,
                      s TIMESTAMP(3) NULL, v VARCHAR(9) CHARSET utf16, e ENUM('a,b'){extra})""",
              "SET time_zone = '+01:00'",
              r"INSERT INTO t (id, y, b, p, s, v, e) VALUES"
              r" (1, 0, 0xABC, POINT(1, 2), '2001-02-03 04:05:06.5', 'é\0', 'a,b')")
    ((_, logged),) = messages(pg)
    ((_, copied),) = messages(pg, INITIAL)
    expected = {"id": 1, "y": 0, "b": "vAo=", "s": "2001-02-03T03:05:06.500Z", "v": "é\0",
                "e": "a,b",
                "p": {"x": 1, "y": 2, "srid": None, "wkb": base64.b64encode(
                    mysql.scalar("SELECT ST_AsBinary(p) FROM t")).decode()}}
    if extra:
        expected |= {"u": "123e4567-e89b-12d3-a456-426655440000", "i": "::1"}
    assert logged["after"] == copied["after"] == expected
    assert logged["source"]["server_id"] == mysql.scalar("SELECT @@server_id")


@pytest.mark.servers("any")
def test_position_is_the_transactions(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT)")
    start = mysql.position()
    mysql.run("BEGIN", "INSERT INTO t VALUES (1), (2)", "INSERT INTO t VALUES (3)", "COMMIT")
    assert [(value["source"]["file"], value["source"]["pos"], value["source"]["row"])
            for _, value in messages(pg)] == [(*start, row) for row in range(3)]


@pytest.mark.servers("any")
def test_slot_keeps_points_and_peek_consumes_nothing(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, p POINT)")
    pg.execute("SELECT mysql_cdc.create_slot('s', 'source')")
    read = ("SELECT value->'after'->'p'->'x' FROM mysql_cdc.{}_debezium_changes('s',"
            " schemas => false, tombstones => false)")
    for x in (1, 2):
        mysql.run(f"INSERT INTO t VALUES (1, POINT({x}, 0))", "DELETE FROM t")
        assert pg.query(read.format("peek")) == pg.query(read.format("get")) == [(x,), (None,)]


@pytest.mark.servers("any")
@pytest.mark.parametrize("argument", ["topic_prefix => 'a b'", "topic_prefix => ''",
                                      "topic_prefix => NULL", "schemas => NULL",
                                      "tombstones => NULL"])
def test_bad_arguments(pg, argument):
    error = pg.error(f"SELECT * FROM mysql_cdc.debezium_changes('source', {argument})")
    assert error.pgcode in ("22023", "22004") and argument.split()[0] in error.pgerror


@pytest.mark.servers("any")
def test_cascade_is_an_error(mysql, pg):
    mysql.run("CREATE TABLE p (id INT PRIMARY KEY)",
              "CREATE TABLE c (id INT PRIMARY KEY, p INT,"
              " FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE)",
              "INSERT INTO p VALUES (1)", "INSERT INTO c VALUES (7, 1)")
    pg.execute("SELECT mysql_cdc.create_slot('s', 'source')")
    mysql.execute("DELETE FROM p")
    for query in ("* FROM mysql_cdc.get_debezium_changes('s')",
                  """* FROM mysql_cdc.get_debezium_changes('s',
                         options => '{"on_cascade": "mark"}')""",
                  "mysql_cdc.to_debezium(c) FROM mysql_cdc.get_changes('s') c",
                  "mysql_cdc.to_debezium_key(c, '{}') FROM mysql_cdc.get_changes('s') c"):
        assert f"{mysql.name}.c" in pg.error(f"SELECT {query}").diag.message_primary
    assert ops(pg.query("""SELECT key, value FROM mysql_cdc.get_debezium_changes('s',
                               schemas => false, options => '{"on_cascade": "ignore"}')""")) == [
        ({"id": 1}, "d"), ({"id": 1}, None)]


@pytest.mark.servers("8.4")
def test_partial_images(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, j JSON)",
              """INSERT INTO t VALUES (1, JSON_OBJECT('a', 1, 'b', REPEAT('x', 99)))""",
              "SET binlog_row_value_options = PARTIAL_JSON",
              "UPDATE t SET j = JSON_SET(j, '$.a', 2)")
    assert messages(pg)[-1][1]["after"]["j"] == mysql.scalar("SELECT j FROM t")
    mysql.run("SET binlog_row_image = MINIMAL", "DELETE FROM t")
    error = pg.error("SELECT * FROM mysql_cdc.debezium_changes('source')")
    assert 'lacks the value of column "j"' in error.pgerror


@pytest.mark.servers("any")
def test_invalid_dates(mysql, pg):
    mysql.run("SET sql_mode = ''", "CREATE TABLE t (k DATE PRIMARY KEY, d DATE NOT NULL)",
              "INSERT INTO t VALUES ('1970-01-01', 0)")
    assert messages(pg)[0][1]["after"] == {"k": 0, "d": 0}
    assert "replaced 1 value" in warnings(pg)[0]
    assert pg.error("""SELECT * FROM mysql_cdc.debezium_changes('source',
                           options => '{"on_invalid_value": "error"}')""").pgcode == "22008"
    mysql.execute("INSERT INTO t VALUES (0, '1970-01-01')")
    assert "zero date" in pg.error("SELECT * FROM mysql_cdc.debezium_changes('source')").pgerror


@pytest.mark.servers("any")
def test_database_in_another_encoding(mysql, pg):
    mysql.run("CREATE TABLE t (`é` VARCHAR(9) PRIMARY KEY, j JSON)",
              """INSERT INTO t VALUES ('ü', '["ß"]')""")
    with pg.server.create_database(mysql.server, clauses="ENCODING LATIN1 LOCALE 'C'") as latin1:
        ((key, value),) = messages(latin1)
    pg.server.drop_database(latin1.name)
    assert key == {"é": "ü"} and json.loads(value["after"]["j"]) == ["ß"]


@pytest.mark.servers("any")
def test_key_of_a_stored_change(mysql, pg):
    mysql.run("CREATE TABLE t (a INT, b INT, c INT, PRIMARY KEY (a, b))",
              "INSERT INTO t VALUES (1, 2, 3)", "SET binlog_row_image = MINIMAL",
              "UPDATE t SET b = 4", "DELETE FROM t", "TRUNCATE t")
    pg.execute("CREATE TABLE stored AS SELECT * FROM mysql_cdc.changes('source')")
    assert pg.query("SELECT mysql_cdc.to_debezium_key(stored, '{a,b}') FROM stored") == [
        ({"databaseName": mysql.name},), ({"a": 1, "b": 2},), ({"a": 1, "b": 4},),
        ({"a": 1, "b": 4},), (None,)]
    error = pg.error("SELECT mysql_cdc.to_debezium_key(stored, '{id}') FROM stored")
    assert 'no column "id"' in error.pgerror
