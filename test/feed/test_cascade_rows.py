"""Foreign key actions, whose child rows most servers leave out of the log."""

import pytest

from harness.reading import OP, changes, create_log, starting_at

one_server = pytest.mark.servers("any")
both_kinds = pytest.mark.servers("8.4", "mariadb")

BOTH = "ON DELETE CASCADE ON UPDATE CASCADE"


@pytest.fixture
def start(mysql):
    """Parent p, child t and grandchild g, whose creation is no longer in the log."""
    mysql.run("CREATE TABLE p (id INT PRIMARY KEY, v INT)",
              "CREATE TABLE t (id INT PRIMARY KEY, p_id INT,"
              f" CONSTRAINT t_p FOREIGN KEY (p_id) REFERENCES p (id) {BOTH})",
              "CREATE TABLE g (id INT PRIMARY KEY, t_id INT,"
              f" CONSTRAINT g_t FOREIGN KEY (t_id) REFERENCES t (id) {BOTH})",
              "INSERT INTO p VALUES (1, 0), (2, 0), (3, 0)",
              "INSERT INTO t VALUES (10, 1), (20, 2)", "INSERT INTO g VALUES (100, 10)")
    mysql.purge()
    return mysql.position()


def cascades(pg, mysql, *tables, **arguments):
    rows = changes(pg, tables=[f"{mysql.name}.{table}" for table in tables], **arguments)
    keys = [(row["file"], row["pos"], row["seq"]) for row in rows]
    assert keys == sorted(set(keys))
    return [(row["table_name"], row["before"], row["after"])
            for row in rows if row["op"] == "cascade"]


def test_changes_gives_a_row_for_each_action(mysql, pg, start):
    mysql.run("UPDATE p SET v = 1", "UPDATE p SET id = 5 WHERE id = 2",
              "DELETE FROM p WHERE id < 4")
    of_child = [("t", {"p_id": 2}, {"p_id": 5}), ("t", {"p_id": 1}, None), ("t", {"p_id": 3}, None)]
    of_grandchild = [("g", {}, None)] * 2
    if mysql.flavor == "9":
        assert cascades(pg, mysql, "*") == []
        assert [row["op"] for row in changes(pg, tables=["*.t"])] == ["update", "delete"]
        return
    assert cascades(pg, mysql, "t") == cascades(pg, mysql, "t", "p") == of_child
    assert cascades(pg, mysql, "g") == cascades(pg, mysql, "g*") == of_grandchild
    assert len(cascades(pg, mysql, "*")) == 5
    assert cascades(pg, mysql, "p") == []
    assert cascades(pg, mysql, "*", options={"on_cascade": "ignore"}) == []
    assert {row["table_name"] for row in changes(pg, tables=["*.g"])} == {"g"}
    assert pg.notices == []


@both_kinds
def test_kinds_of_key(mysql, pg):
    mysql.run("CREATE TABLE p (id INT PRIMARY KEY, a INT, b CHAR(3), UNIQUE (a, b))",
              "CREATE TABLE nulled (x INT, y CHAR(3), KEY (x, y),"
              " FOREIGN KEY (x, y) REFERENCES p (a, b) ON DELETE SET NULL ON UPDATE CASCADE)",
              f"CREATE TABLE twin (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES p (id) {BOTH})",
              f"CREATE TABLE below (k INT, FOREIGN KEY (k) REFERENCES twin (id) {BOTH})",
              "CREATE TABLE tree (id INT PRIMARY KEY, up INT,"
              " FOREIGN KEY (up) REFERENCES tree (id) ON DELETE CASCADE)",
              "INSERT INTO p VALUES (1, 1, 'a'), (2, 2, NULL), (3, 3, 'c'), (4, 4, 'd')",
              "INSERT INTO tree VALUES (1, NULL)", "DELETE FROM tree",
              "UPDATE p SET b = 'z' WHERE id = 1", "DELETE FROM p WHERE id <= 2",
              "SET foreign_key_checks = 0", "DELETE FROM p WHERE id = 3",
              "SET foreign_key_checks = 1, binlog_row_image = MINIMAL", "DELETE FROM p")
    nulls = {"x": None, "y": None}
    assert [row[1:] for row in cascades(pg, mysql, "nulled")] == [
        ({"x": 1, "y": "a"}, {"x": 1, "y": "z"}), ({"x": 1, "y": "z"}, nulls), ({}, nulls)]
    assert cascades(pg, mysql, "below") == [("below", {"k": key}, None) for key in (1, 2, 4)]
    assert cascades(pg, mysql, "tree") == [("tree", {"up": 1}, None), ("tree", {}, None)]


@both_kinds
@pytest.mark.parametrize("pattern", ["t", "t*"])
def test_keys_count_as_they_were_at_the_time(mysql, pg, pattern):
    mysql.run("CREATE TABLE p (id INT PRIMARY KEY)",
              "CREATE TABLE t (p_id INT, CONSTRAINT old FOREIGN KEY (p_id) REFERENCES p (id)"
              " ON DELETE CASCADE)", "INSERT INTO p VALUES (1), (2), (3), (4), (5)")
    start = mysql.position()
    pg.execute("SELECT mysql_cdc.create_slot('s', 'source', %s)", ([f"{mysql.name}.{pattern}"],))
    mysql.run("DELETE FROM p WHERE id = 1", "RENAME TABLE p TO q", "DELETE FROM q WHERE id = 2",
              "ALTER TABLE t DROP FOREIGN KEY old", "DELETE FROM q WHERE id = 3",
              "CREATE TABLE r (n INT PRIMARY KEY)", "INSERT INTO r VALUES (4)",
              "ALTER TABLE t ADD CONSTRAINT new FOREIGN KEY (p_id) REFERENCES r (n)"
              " ON DELETE CASCADE", "ALTER TABLE r ADD first INT FIRST", "DELETE FROM r",
              "DELETE FROM q", "DROP TABLE t", "DROP TABLE r")
    expected = [{"p_id": key} for key in (1, 2, 4)]
    assert [row[1] for row in cascades(pg, mysql, pattern, **start._asdict())] == expected

    found = []
    while rows := pg.query("SELECT op, table_name, before FROM mysql_cdc.get_changes('s', 1)"):
        assert {row[1] for row in rows} == {"t"}
        found += [before for op, _, before in rows if op == "cascade"]
    assert found == expected


@one_server
def test_a_key_that_the_log_no_longer_shows(mysql, pg, start):
    mysql.run("DELETE FROM p WHERE id = 1", "ALTER TABLE t DROP FOREIGN KEY t_p")
    assert cascades(pg, mysql, "t") == [("t", {}, {})]
    create_log(pg, mysql, "id int", **starting_at(start))
    assert "foreign key that was dropped" in pg.error("TABLE log").pgerror


@both_kinds
def test_a_foreign_table_fails_and_consumes_nothing(mysql, pg, start):
    pg.execute("SELECT mysql_cdc.create_slot('s', 'source', %s)", ([f"{mysql.name}.t"],))
    create_log(pg, mysql, f"{OP}, id int, p_id text", slot="s")
    mysql.run("UPDATE p SET v = 1", "INSERT INTO t VALUES (30, 3)")
    assert pg.query("TABLE log") == [("+I", 30, "3")]
    assert pg.notices == []

    mysql.execute("INSERT INTO t VALUES (40, 3)")
    file, pos = mysql.position()
    mysql.execute("DELETE FROM p WHERE id = 1")
    error = pg.error("TABLE log")
    assert error.pgcode == "0A000" and "on_cascade" in error.diag.message_hint
    assert '"t_p"' in error.pgerror and f"{mysql.name}.t at {file}:{pos}" in error.pgerror

    pg.execute("BEGIN; ALTER FOREIGN TABLE log OPTIONS (on_cascade 'ignore')")
    assert pg.query("TABLE log") == [("+I", 40, "3")]
    pg.execute("ROLLBACK; ALTER FOREIGN TABLE log OPTIONS (on_cascade 'mark')")
    assert pg.query("TABLE log") == [("+I", 40, "3"), ("-C", None, "1")]

    create_log(pg, mysql, f"{OP}, t_id int", table_name="g", on_cascade="mark",
               **starting_at(start))
    assert pg.query("TABLE log") == [("-C", None)]


@one_server
def test_to_debezium_refuses_a_cascade(mysql, pg, start):
    mysql.execute("DELETE FROM p WHERE id = 1")
    error = pg.error("SELECT mysql_cdc.to_debezium(c) FROM mysql_cdc.changes('source') c")
    assert error.pgcode == "0A000" and "foreign key" in error.pgerror


@pytest.mark.servers("8.4")
@pytest.mark.tls
def test_a_new_replica_of_an_old_source_lacks_the_rows_too(mysql, new_mysql, bare_pg):
    replica = new_mysql("9", "--gtid-mode=OFF")
    position = mysql.position()
    replica.create_database(mysql.name).close()
    replica.replicate_from(mysql.server, position)
    mysql.run("CREATE TABLE p (id INT PRIMARY KEY)",
              f"CREATE TABLE t (p_id INT, FOREIGN KEY (p_id) REFERENCES p (id) {BOTH})",
              "INSERT INTO p VALUES (1), (2)", "INSERT INTO t VALUES (1), (2)",
              "DELETE FROM p WHERE id = 1")
    replica.catch_up_with(mysql.server)
    with replica.connect(mysql.name) as session:
        session.execute("DELETE FROM p WHERE id = 2")
    bare_pg.add_server(replica)
    assert [(row["op"], row["before"]) for row in changes(bare_pg, tables=["*.t"])][-2:] == [
        ("cascade", {"p_id": 1}), ("delete", {"p_id": 2})]
