"""include_columns and exclude_columns of slots and of changes()."""

import json

import psycopg2
import pytest

from harness import secrets
from harness.reading import changes, create_log, warnings

pytestmark = pytest.mark.servers("any")


@pytest.fixture(autouse=True)
def u(mysql):
    mysql.run("CREATE TABLE u (id INT PRIMARY KEY, v INT, pin VARCHAR(9) DEFAULT 'hush')",
              "INSERT INTO u (id, v) VALUES (1, 10), (2, 20), (3, 30)")
    return f"{mysql.name}.u"


def create_slot(pg, pattern, **options):
    pg.execute("SELECT mysql_cdc.create_slot('s', 'source', %s, options => %s)",
               ([pattern], json.dumps(options)))


def take(pg, limit=None):
    """The new rows. Debezium's messages for them are searched too."""
    assert "hush" not in str(pg.query("SELECT * FROM mysql_cdc.peek_debezium_changes('s')"))
    found = pg.records("SELECT * FROM mysql_cdc.get_changes('s', %s)", (limit,))
    assert "hush" not in str(found)
    return [change["after"] for change in found if change["after"]]


@pytest.mark.parametrize("lists", ["exclude", "include", "by table"])
@pytest.mark.parametrize("tables", ["u", "*"])
def test_a_slot_follows_renames(mysql, pg, u, lists, tables):
    assert_no_secret = secrets.watch(pg, "hush")
    create_slot(pg, f"{mysql.name}.{tables}", startup_mode="initial", **{
        "exclude": {"exclude_columns": ["PIN"]}, "include": {"include_columns": ["id", "v"]},
        "by table": {"exclude_columns": {u: ["pin"]}}}[lists])
    mysql.execute("ALTER TABLE u CHANGE pin code VARCHAR(9) DEFAULT 'hush'")
    assert take(pg, 1) == [{"id": 1, "v": 10}]
    assert_no_secret()
    assert take(pg) == [{"id": 2, "v": 20}, {"id": 3, "v": 30}]

    mysql.run("ALTER TABLE u CHANGE code old VARCHAR(9), CHANGE v w INT, ADD code TEXT",
              "UPDATE u SET w = 11, code = 'hush' WHERE id = 1")
    assert take(pg) == [{"id": 1, "w": 11}]
    mysql.run("CREATE TABLE _u_gho " + (
        "(id INT PRIMARY KEY, w INT, old TEXT, code TEXT)" if lists == "by table" else "LIKE u"),
              "ALTER TABLE _u_gho CHANGE old older VARCHAR(9), CHANGE w x INT")
    take(pg)
    mysql.run("INSERT INTO _u_gho SELECT * FROM u", "RENAME TABLE u TO _u_del, _u_gho TO u",
              "DELETE FROM u WHERE id = 1", "UPDATE u SET x = 21 WHERE id = 2")
    assert take(pg)[-1] == {"id": 2, "x": 21}

    mysql.execute("ALTER TABLE u CHANGE older oldest VARCHAR(9)")
    pg.execute("""SELECT mysql_cdc.set_position('s', options => '{"startup_mode": "latest"}')""")
    name = "users" if tables == "*" else "u"
    mysql.run(f"ALTER TABLE u RENAME TO {name}", f"UPDATE {name} SET x = 31 WHERE id = 3",
              f"TRUNCATE {name}")
    assert take(pg) == [{"id": 3, "x": 31}]
    assert_no_secret()


def test_a_table_swapped_in_with_other_names(mysql, pg, u):
    create_slot(pg, u, exclude_columns=["pin"])
    mysql.run("CREATE TABLE other (id INT PRIMARY KEY, v INT, code VARCHAR(9))",
              "RENAME TABLE u TO old, other TO u", "INSERT INTO u VALUES (4, 40, 'hush')")
    assert take(pg) == [{"id": 4, "v": 40}]
    assert 'new column "code"' in str(warnings(pg))


@pytest.mark.parametrize("removal, reads_between",
                         [("RENAME TABLE u TO old", False), ("DROP TABLE u", True)])
def test_a_swap_in_two_statements(mysql, pg, u, removal, reads_between):
    create_slot(pg, u, exclude_columns=["pin"])
    mysql.run("ALTER TABLE u CHANGE pin secret TEXT, DROP v",
              "CREATE TABLE other (id INT PRIMARY KEY, code VARCHAR(9), v TEXT)", removal)
    if reads_between:
        take(pg)
    mysql.run("RENAME TABLE other TO u", "INSERT INTO u VALUES (4, 'hush', 'hush')")
    assert take(pg) == [{"id": 4}]
    assert 'new column "code"' in str(warnings(pg))


def test_a_foreign_table_on_the_slot(mysql, pg, u):
    create_slot(pg, u, exclude_columns=["pin"])
    create_log(pg, mysql, "id int, pin text", table_name="u", slot="s")
    mysql.execute("INSERT INTO u (id) VALUES (4)")
    with pytest.raises(psycopg2.Error, match='the slot leaves out column "pin"'):
        pg.query("SELECT * FROM log")
    assert pg.query("SELECT id FROM log") == [(4,)]


@pytest.mark.servers("8.4")
def test_changes_and_a_cascade(mysql, pg, u):
    mysql.run("CREATE TABLE c (a INT, FOREIGN KEY (a) REFERENCES u (id) ON DELETE CASCADE)",
              "DELETE FROM u WHERE id = 1")
    assert pg.query("SELECT op, before FROM mysql_cdc.changes('source', options => %s)"
                    " WHERE before IS NOT NULL", ('{"exclude_columns": ["pin", "a"]}',)) == [
        ("delete", {"id": 1, "v": 10}), ("cascade", {})]


def test_bad_lists(mysql, pg, u):
    for options, message in [({"exclude_columns": ["pni"]}, 'column "pni" is listed'),
                             ({"exclude_columns": {u + "x": ["pin"]}}, "matches none"),
                             ({"exclude_columns": {u: "pin"}}, "malformed"),
                             ({"exclude_columns": 5}, "malformed"),
                             ({"include_columns": []}, "leaves no column")]:
        with pytest.raises(psycopg2.Error, match=message):
            create_slot(pg, u, **options)
    create_slot(pg, u, exclude_columns=["id"])
    mysql.execute("DELETE FROM u")
    with pytest.raises(psycopg2.Error, match="part of the key"):
        pg.query("SELECT * FROM mysql_cdc.peek_debezium_changes('s')")


SKIPPED = {
    "table": ["RENAME TABLE u TO w", "CREATE TABLE u (id INT)"],
    "like": ["CREATE TABLE w LIKE u"],
    "column": ["ALTER TABLE u CHANGE pin code VARCHAR(9) DEFAULT 'hush'",
               "ALTER TABLE u ADD pin INT"],
    "swap": ["CREATE TABLE new (id INT, v INT, code VARCHAR(9) DEFAULT 'hush')",
             "RENAME TABLE u TO old, new TO u"]}


@pytest.mark.parametrize("ddl", SKIPPED)
@pytest.mark.parametrize("snapshot", [False, True])
def test_ddl_in_a_part_of_the_log_that_is_skipped(mysql, pg, u, ddl, snapshot):
    create_slot(pg, u if ddl == "swap" else f"{mysql.name}.*", exclude_columns={u: ["pin"]},
                startup_mode="initial" if snapshot else "latest")
    mysql.run(*SKIPPED[ddl])
    if not snapshot:
        pg.execute("SELECT mysql_cdc.set_position('s', %s, %s)", tuple(mysql.position()))
    mysql.execute(f"INSERT INTO {'w' if ddl in ('table', 'like') else 'u'} (id, v) VALUES (4, 40)")
    assert {"id": 4, "v": 40} in take(pg)


@pytest.mark.parametrize("lists", [{"exclude_columns": ["pin"]}, {"include_columns": ["id", "v"]}])
@pytest.mark.parametrize("table", ["u", "_u_gho"])
def test_a_rename_in_a_table_whose_definition_is_not_known(mysql, pg, u, lists, table):
    mysql.execute("ALTER TABLE u ADD junk INT")
    mysql.purge()
    if table != "u":
        mysql.execute(f"CREATE TABLE {table} LIKE u")
    mysql.execute(f"ALTER TABLE {table} DROP junk, DROP v, CHANGE pin v VARCHAR(9), ADD pin INT")
    if table != "u":
        mysql.execute(f"RENAME TABLE u TO _u_del, {table} TO u")
    mysql.execute("INSERT INTO u (id, v) VALUES (4, 'hush')")
    assert changes(pg, tables=[u], options=lists)[-1]["after"] == {"id": 4}
