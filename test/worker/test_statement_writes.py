"""Writes whose rows the log lacks, or leaves in doubt."""

import random
import time

import pymysql
import pytest

from harness import oracle, wait_until
from harness.log import changes, insert, inserted
from harness.process import run
from harness.reading import warnings
from harness.seeds import SEED
from harness.syncing import REFUSED_WRITES, assert_in_sync, command, stopped_on, writing


@pytest.fixture
def start(mysql):
    """The position after the tables "t" and "u" got the row 1."""
    for table in "tu":
        mysql.run(f"CREATE TABLE {table} (id INT PRIMARY KEY, v INT UNIQUE)",
                  f"INSERT INTO {table} VALUES (1, 1)")
    return mysql.position()


@pytest.fixture
def other(mysql):
    """A session that logs statements, in another database with the table "o"."""
    with mysql.server.create_database() as database:
        database.run("CREATE TABLE o (v INT)", "SET binlog_format = STATEMENT")
        yield database


def status(pg, column):
    return {name: row[column] for name, row in pg.table_status().items()}


@pytest.mark.servers("8.4", "mariadb")
def test_only_a_table_that_differs_is_copied(mysql, pg, start):
    pg.subscribe(mysql, options={"on_conflict": "stop"})
    untouched = pg.query(f"SELECT xmin::text FROM {mysql.name}.u")

    # The rows that follow fit the local table only once it has the statement's change.
    mysql.run("SET binlog_format = STATEMENT", "UPDATE t SET id = 4711, v = 2",
              "SET binlog_format = ROW", "INSERT INTO t VALUES (2, 1)",
              "UPDATE t SET v = 3 WHERE id = 4711")
    assert_in_sync(mysql, pg, copies=2)
    assert status(pg, "copies")["t"] == 2
    assert "UPDATE t SET id = 4711" in status(pg, "copy_reason")["t"]
    assert pg.query(f"SELECT xmin::text FROM {mysql.name}.u") == untouched

    before = status(pg, "copies")
    mysql.run("SET binlog_format = STATEMENT", "UPDATE u SET v = 5")
    assert_in_sync(mysql, pg, copies=3)
    assert status(pg, "copies") == {"t": before["t"], "u": before["u"] + 1}


@pytest.mark.servers("5.7", "8.4")
def test_mysql_says_which_databases_a_statement_touched(mysql, pg, other, start):
    pg.subscribe(mysql, options={"on_statement": "stop"})
    other.execute("INSERT INTO o VALUES (1)")
    insert(mysql, 2)
    assert_in_sync(mysql, pg)
    assert inserted(pg, start, tables=[f"{mysql.name}.*"]) == [2]

    other.run(f"CREATE TRIGGER h AFTER INSERT ON o FOR EACH ROW DELETE FROM {mysql.name}.t",
              "INSERT INTO o VALUES (2)")
    assert "INSERT INTO o VALUES (2)" in stopped_on(pg)
    with pytest.raises(Exception, match="logged as a statement"):
        changes(pg, start, tables=[f"{mysql.name}.*"])
    command(pg, "alter_subscription", options={"on_statement": "copy"})
    assert_in_sync(mysql, pg, copies=2)


@pytest.mark.servers("mariadb")
def test_on_mariadb_a_write_to_another_database_is_compared(mysql, pg, other, start):
    """Neither its log nor the three grants show whether a trigger has fired."""
    pg.subscribe(mysql)
    other.execute("DELETE FROM o")
    assert_in_sync(mysql, pg)
    assert "DELETE FROM o" in status(pg, "copy_reason")["t"]

    other.run(f"CREATE TRIGGER h AFTER INSERT ON o FOR EACH ROW DELETE FROM {mysql.name}.t",
              "INSERT INTO o VALUES (1)")
    assert_in_sync(mysql, pg, copies=2)
    assert status(pg, "copies") == {"t": 2, "u": 1}


@pytest.mark.servers("8.4", "mariadb")
def test_the_writes_of_known_tools_are_passed_over(mysql, pg, start):
    pg.subscribe(mysql, options={"on_statement": "stop"})
    run(["pt-table-checksum", "--no-version-check", "--recursion-method=none",
         "--no-check-binlog-format", f"--databases={mysql.name}",
         f"S={mysql.server.socket},u=root,F=/dev/null"])
    assert mysql.scalar("SELECT COUNT(*) FROM percona.checksums") == 2
    mysql.run("CREATE TABLE mysql.rds_history (v INT)", "SET binlog_format = STATEMENT",
              "UPDATE mysql.rds_history SET v = 1", "SET binlog_format = ROW",
              "DROP TABLE mysql.rds_history")
    insert(mysql, 2)
    assert_in_sync(mysql, pg)
    assert inserted(pg, start, tables=[f"{mysql.name}.*"]) == [2]


@pytest.mark.servers("5.7")
def test_a_memory_table_after_a_restart_is_emptied(flavor, new_mysql, bare_pg):
    mysql = new_mysql(flavor).create_database()
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY) ENGINE = MEMORY", "INSERT INTO t VALUES (1)")
    bare_pg.add_server(mysql.server)
    bare_pg.subscribe(mysql, options={"on_statement": "stop"})
    start = mysql.position()
    mysql.server.restart()
    mysql.reconnect()
    insert(mysql, 2)
    assert_in_sync(mysql, bare_pg)
    assert [change["op"] for change in changes(bare_pg, start)] == ["truncate", "insert"]


@pytest.mark.servers("mariadb")
def test_steady_statements_do_not_keep_the_tables_in_a_loop(mysql, pg, other, start):
    """MariaDB does not say what they touch, so each one puts every table in doubt."""
    def reads():
        return pg.server.log(log_start).count(f"will compare table {mysql.name}.t")

    pg.subscribe(mysql)
    log_start = pg.server.log_size()
    with writing(other, lambda session, _: session.run(
            "SET binlog_format = STATEMENT", "INSERT INTO o VALUES (1)"), writers=1, pause=0.005):
        wait_until(reads, what="a comparison")
        for number in range(2, 12):
            insert(mysql, number)
            wait_until(lambda: pg.query(f"SELECT FROM {mysql.name}.t WHERE id = {number}"))
            time.sleep(0.1)
        assert set(status(pg, "state").values()) == {"recopying"}
        assert "INSERT INTO o" in status(pg, "copy_reason")["u"]

        # The doubt outlasts the worker.
        mysql.run("SET binlog_format = STATEMENT", "DELETE FROM u")
        end = mysql.position()
        wait_until(lambda: pg.status()["pos"] >= end.pos)
        command(pg, "pause_subscription")
    assert reads() < 10 < other.scalar("SELECT COUNT(*) FROM o")
    command(pg, "resume_subscription")
    assert_in_sync(mysql, pg, copies=12)


@pytest.mark.servers("8.4", "mariadb")
def test_random_statements_among_rows(mysql, pg):
    """Rows keep coming for tables in doubt, and for tables in the middle of a comparison."""
    mysql.run("CREATE TABLE keyed (id INT PRIMARY KEY, v INT UNIQUE)",
              "CREATE TABLE keyless (id INT, v INT)",
              "CREATE TABLE child (id INT, v INT PRIMARY KEY,"
              " FOREIGN KEY (id) REFERENCES keyed (id) ON DELETE CASCADE)")
    pg.subscribe(mysql, options={"copy_chunk_rows": 5})
    chance = random.Random(SEED)
    for _ in range(400):
        table = chance.choice(["keyed", "keyed", "keyless", "child"])
        key, value = chance.randrange(40), chance.randrange(60)
        mysql.execute(f"SET binlog_format = {'STATEMENT' if chance.random() < 0.1 else 'ROW'}")
        try:
            mysql.execute(chance.choice([f"INSERT INTO {table} VALUES ({key}, {value})"] * 3 + [
                f"UPDATE {table} SET v = {value} WHERE id = {key}",
                f"DELETE FROM {table} WHERE id = {key}"]))
        except pymysql.Error as error:
            assert error.args[0] in REFUSED_WRITES
        time.sleep(0.004)
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)
    assert set(status(pg, "conflicts").values()) == {0}


@pytest.mark.servers("mariadb")
def test_a_triggers_savepoint_that_is_named_as_its_callers(mysql, pg, start):
    mysql.run("CREATE TABLE m (id INT) ENGINE = MyISAM", "CREATE TABLE hook (id INT)",
              "CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)",
              "INSERT INTO child VALUES (1)",
              "CREATE TRIGGER marks AFTER INSERT ON hook FOR EACH ROW SAVEPOINT s")
    pg.subscribe(mysql)
    start = mysql.position()
    mysql.run("BEGIN", "INSERT INTO m VALUES (1)", "INSERT INTO u VALUES (2, 2)", "SAVEPOINT s",
              "INSERT INTO t VALUES (2, 2)", "INSERT INTO hook VALUES (1)", "ROLLBACK TO s",
              "COMMIT")
    assert_in_sync(mysql, pg, copies=2)

    # Here the second savepoint is the caller's own, so the rows before it stand.
    mysql.run("BEGIN", "INSERT INTO m VALUES (2)", "INSERT INTO u VALUES (3, 3)", "SAVEPOINT s",
              "DELETE FROM t", "SAVEPOINT s", "INSERT INTO u VALUES (4, 4)", "ROLLBACK TO s",
              "COMMIT")
    assert_in_sync(mysql, pg, copies=3)
    assert status(pg, "copies")["u"] == 1
    assert "savepoint" in status(pg, "copy_reason")["t"]

    assert inserted(pg, start, tables=[f"{mysql.name}.u"]) == [2, 3]
    with pytest.raises(Exception, match="savepoint that was set twice"):
        changes(pg, start, tables=[f"{mysql.name}.t"])
    warnings(pg)
    assert changes(pg, start, tables=[f"{mysql.name}.t"], options={"on_statement": "warn"}) == []
    assert len(warnings(pg)) == 1
