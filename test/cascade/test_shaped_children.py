"""Foreign key actions on children that have table options, or rejected or repaired rows."""

import pytest

from harness import oracle
from harness.syncing import assert_in_sync, fill, table_options

pytestmark = pytest.mark.servers("any")

REJECT = {"on_error": "reject_row"}


def family(mysql, key, child):
    mysql.run(f"CREATE TABLE p (k {key} PRIMARY KEY)",
              f"CREATE TABLE c (k {key}, {child},"
              " FOREIGN KEY (k) REFERENCES p (k) ON DELETE CASCADE ON UPDATE CASCADE)")
    return f"{mysql.name}.c"


def test_a_new_key_takes_the_place_of_a_soft_deleted_row(mysql, pg):
    c = family(mysql, "INT", "n INT, v INT, PRIMARY KEY (k, n)")
    mysql.run("INSERT INTO p VALUES (1), (2)",
              "INSERT INTO c VALUES (1, 1, 11), (1, 3, 13), (2, 1, 21), (2, 2, 22)")
    pg.subscribe(mysql, options=table_options(mysql, c={"mode": "soft_delete"}))
    mysql.run("DELETE FROM p WHERE k = 2", "UPDATE p SET k = 2")
    pg.wait_for_sync()
    rows = f"SELECT k, n, v FROM {c} WHERE _deleted_at IS {{}} ORDER BY k, n"
    assert pg.query(rows.format("NULL")) == mysql.query("SELECT * FROM c ORDER BY k, n")
    assert pg.query(rows.format("NOT NULL")) == [(2, 2, 22)]
    assert pg.table_status()["c"]["copies"] == 1


def test_a_rejected_row_does_not_hide_children_that_match_by_collation(mysql, pg):
    c = family(mysql, "VARCHAR(9) COLLATE utf8mb4_general_ci", "id INT PRIMARY KEY")
    fill(mysql, "p", 251, "CONCAT('K', n)")
    pg.subscribe(mysql, options=REJECT)
    pg.execute(f"ALTER TABLE {c} ADD CHECK (id <> 250)")
    mysql.run("BEGIN", "DELETE FROM p WHERE k = 'K251'")
    # The worker stores the strings that it has seen with the 250th.
    fill(mysql, "c", 250, "CONCAT('k', n), n")
    mysql.run("DELETE FROM p WHERE k = 'K1'", "COMMIT")
    pg.wait_for_sync()
    assert pg.query(f"SELECT id FROM {c} ORDER BY id") == mysql.query(
        "SELECT id FROM c WHERE id <> 250 ORDER BY id")


def test_the_worker_goes_on_after_a_refused_action_by_a_string(mysql, pg):
    c = family(mysql, "VARCHAR(9) COLLATE utf8mb4_general_ci", "id INT PRIMARY KEY")
    mysql.run("INSERT INTO p VALUES ('A'), ('B')", "INSERT INTO c VALUES ('a', 1), ('b', 2)")
    pg.subscribe(mysql, options=REJECT)
    pg.execute(f"ALTER TABLE {c} ADD CHECK (k <> 'X')")
    mysql.execute("UPDATE p SET k = 'X' WHERE k = 'A'")
    pg.wait_for_sync()
    pid = pg.status()["pid"]
    mysql.execute("DELETE FROM p WHERE k = 'B'")
    pg.wait_for_sync()
    assert pg.query(f"SELECT id FROM {c}") == []
    assert pg.status()["pid"] == pid


def test_a_repaired_child_matches_by_collation(mysql, pg):
    family(mysql, "VARCHAR(9) COLLATE utf8mb4_general_ci", "id INT PRIMARY KEY")
    mysql.execute("INSERT INTO p VALUES ('A'), ('B')")
    pg.subscribe(mysql)
    mysql.run("DELETE FROM p WHERE k = 'B'", "SET sql_log_bin = 0",
              "INSERT INTO c VALUES ('a', 1)", "SET sql_log_bin = 1")
    assert pg.scalar("SELECT sum(missing) FROM mysql_cdc.verify('sub', repair => true)") == 1
    mysql.execute("DELETE FROM p")
    assert_in_sync(mysql, pg)


def test_a_rejected_row_whose_key_an_action_changes_stays_listed(mysql, pg):
    c = family(mysql, "INT", "v INT, PRIMARY KEY (k)")
    pg.subscribe(mysql, options=REJECT)
    pg.execute(f"ALTER TABLE {c} ADD CHECK (v > 0)")
    mysql.run("INSERT INTO p VALUES (1)", "INSERT INTO c VALUES (1, -1)", "UPDATE p SET k = 2",
              "INSERT INTO p VALUES (1)", "INSERT INTO c VALUES (1, 1)")
    pg.wait_for_sync()
    assert pg.query(f"SELECT * FROM {c}") == mysql.query("SELECT * FROM c WHERE v > 0")
    assert pg.query("SELECT after FROM mysql_cdc.rejected_rows") == [({"k": 2, "v": -1},)]


def test_a_rejected_row_without_a_key_is_deleted_by_an_action(mysql, pg):
    c = family(mysql, "INT", "v INT")
    pg.subscribe(mysql, options=REJECT)
    pg.execute(f"CREATE UNIQUE INDEX ON {c} (v)")
    add = "INSERT INTO p VALUES (1)", "INSERT INTO c VALUES (1, 1)"
    mysql.run(*add, add[1], "DELETE FROM p", *add, "DELETE FROM c")
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)


def test_an_action_does_not_go_on_from_the_old_version_of_a_rejected_row(mysql, pg):
    c = family(mysql, "INT", "id INT PRIMARY KEY")
    mysql.run("CREATE TABLE g (id INT PRIMARY KEY,"
              " FOREIGN KEY (id) REFERENCES c (id) ON DELETE CASCADE)",
              "INSERT INTO p VALUES (1), (2)", "INSERT INTO c VALUES (1, 1), (1, 2)",
              "INSERT INTO g VALUES (1), (2)")
    pg.subscribe(mysql, options={**REJECT, **table_options(mysql, g={"mode": "history"})})
    pg.execute(f"ALTER TABLE {c} ADD CHECK (k = 1)")
    mysql.run("UPDATE c SET k = 2 WHERE id = 1", "DELETE FROM p WHERE k = 1")
    pg.wait_for_sync()
    assert mysql.query("SELECT id FROM g") == [(1,)]
    assert pg.query(f"SELECT id FROM {mysql.name}.g WHERE _op = 'delete'") == [(2,)]
