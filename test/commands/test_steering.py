"""add_tables(), remove_tables() and set_table_options(); and what a wait or an option says."""

import json
import re

import psycopg2
import pytest

from harness import REPOSITORY, oracle, wait_until
from harness.syncing import command, fill, stopped_on, table_options

pytestmark = pytest.mark.servers("any")


def patterns(pg):
    return pg.scalar("SELECT tables FROM mysql_cdc.subscriptions")


@pytest.fixture
def db(mysql):
    for table in "a", "b", "c1", "c2":
        mysql.run(f"CREATE TABLE {table} (id INT PRIMARY KEY, v INT, s VARCHAR(9))",
                  f"INSERT INTO {table} VALUES (1, 1, 'secret'), (2, 2, 'secret')")
    return mysql.name


def test_a_removed_table_comes_back_into_its_target(mysql, pg, db):
    pg.subscribe([f"{db}.*"])
    pg.execute(f"ALTER TABLE {db}.a ADD note text; UPDATE {db}.a SET note = 'mine';"
               f"CREATE VIEW report AS SELECT id, note FROM {db}.a")
    command(pg, "remove_tables", [f"{db}.a"])
    assert patterns(pg) == [f"{db}.*", f"!{db}.a"]
    mysql.run("DELETE FROM a WHERE id = 1", "ALTER TABLE a ADD w INT DEFAULT 7",
              "INSERT INTO a (id) VALUES (3)")
    pg.wait_for_sync()
    assert "a" not in pg.table_status()
    assert pg.query("SELECT id FROM report ORDER BY 1") == [(1,), (2,)]

    command(pg, "add_tables", [f"{db}.a"], {"exclude_columns": ["s"]})
    assert patterns(pg) == [f"{db}.*"]
    mysql.execute("UPDATE a SET v = 5")
    pg.wait_for_sync()
    assert pg.records(f"SELECT * FROM {db}.a ORDER BY id") == [
        {"id": 2, "v": 5, "note": "mine", "w": 7}, {"id": 3, "v": 5, "note": None, "w": 7}]
    assert pg.table_status()["b"]["copies"] == 1


def test_another_table_of_the_targets_name_is_not_overwritten(mysql, pg, db):
    pg.subscribe([f"{db}.a", f"{db}.b"])
    command(pg, "remove_tables", [f"{db}.a"])
    pg.execute(f"DROP TABLE {db}.a; CREATE TABLE {db}.a AS SELECT 9 AS id")
    with pytest.raises(psycopg2.Error, match="already holds rows"):
        command(pg, "add_tables", [f"{db}.a"])


def test_patterns_are_edited_and_the_rest_is_kept(mysql, pg, db):
    pg.subscribe([f"{db}.a"], options=table_options(mysql, a={"filter": "id > 1"}))
    command(pg, "add_tables", [f"{db}.c*", f"{db}.a", f"{db}.b"])
    command(pg, "remove_tables", [f"{db}.b", f"{db}.*2"])
    assert patterns(pg) == [f"{db}.a", f"{db}.c*", f"!{db}.*2"]
    for function, tables, message in [
            ("add_tables", [f"{db}.c2"], "excludes"),
            ("add_tables", [f"!{db}.a"], "is an exclusion"),
            ("add_tables", [f"{db}.nowhere"], "does not exist"),
            ("add_tables", None, "must not be null"),
            ("remove_tables", [f"{db}.b"], "has no table"),
            ("remove_tables", [f"{db}.*"], "cannot remove all")]:
        with pytest.raises(psycopg2.Error, match=message):
            command(pg, function, tables)

    command(pg, "set_table_options", f"{db}.a", {"exclude_columns": ["s"]})
    pg.wait_for_sync()
    assert sorted(pg.table_status()) == ["a", "c1"]
    assert pg.query(f"SELECT * FROM {db}.a") == [(2, 2)]
    command(pg, "set_table_options", f"{db}.a", "null")
    command(pg, "add_tables", [f"{db}.*2", f"{db}.b"])
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)


def test_the_hint_for_another_mode_works(mysql, pg, db):
    pg.subscribe([f"{db}.a", f"{db}.b"])
    with pytest.raises(psycopg2.Error, match=r"remove_tables\(\), drop or rename .*add_tables"):
        command(pg, "set_table_options", f"{db}.a", {"mode": "history"})
    command(pg, "remove_tables", [f"{db}.a"])
    pg.execute(f"DROP TABLE {db}.a")
    command(pg, "add_tables", [f"{db}.a"], {"mode": "history"})
    pg.wait_for_sync()
    assert pg.query(f"SELECT _op FROM {db}.a") == [("copy",)] * 2


def test_a_wait_that_fails_says_why(mysql, pg, db):
    def why():
        pg.notices.clear()
        assert not command(pg, "wait_for_sync", "50 ms")
        return pg.notices[-1]

    fill(mysql, "b", 500, "n + 2, 1, ''")
    pg.subscribe(mysql, wait=False, options={"copy_rate_limit": 20})
    pg.wait_for_state("copying")
    assert "still copying" in why()
    command(pg, "alter_subscription", options={"copy_rate_limit": None})
    pg.wait_for_sync()

    command(pg, "pause_subscription")
    pg.execute(f"ALTER TABLE {db}.a ADD CONSTRAINT small CHECK (id < 3)")
    mysql.execute("INSERT INTO a (id) VALUES (3)")
    assert "It is paused" in why()
    command(pg, "resume_subscription")
    stopped_on(pg)
    assert 'constraint "small"' in why()
    command(pg, "alter_subscription", options={"on_error": "set_aside"})
    wait_until(lambda: pg.status()["tables_set_aside"] and not pg.status()["last_error"])
    assert f"Table {db}.a has been set aside" in why()


def foreign_names():
    """The options in the first two columns of the manual's tables."""
    text = (REPOSITORY / "docs/flink-and-debezium.md").read_text().partition("## Rows")[0]
    cells = [cell for line in text.splitlines() if line.startswith("|")
             for cell in line.split("|")[1:3]]
    names = {name.replace("*", "any") for cell in cells for name in re.findall("`(.*?)`", cell)}
    values = {"initial", "earliest-offset", "latest-offset", "never", "schema_only", "no_data",
              "when_needed"}
    return {name for name in names - values if not name.startswith(".")}


def test_hints_for_unknown_options(bare_pg):
    def hint(name):
        return bare_pg.error("SELECT mysql_cdc.create_subscription('s', 'x', '{a.b}',"
                             " options => %s)", (json.dumps({name: "1"}),)).diag.message_hint

    assert hint("on_eror") == 'The closest valid option is "on_error".'
    for name in "banana", "ssl", "on_tuesday":
        assert re.fullmatch("Valid options in this context are .*on_error.*", hint(name))
    assert "exclude_columns" in hint(" Column.Exclude.List")
    names = foreign_names()
    assert len(names) > 30
    for name in names:
        assert not re.match("The closest|Valid options", hint(name) or ""), name


def test_deleted_rows_keep_a_column_that_was_renamed_while_the_table_was_out(mysql, pg, db):
    pg.subscribe([f"{db}.*"], options=table_options(mysql, a={"mode": "soft_delete"}))
    mysql.execute("DELETE FROM a WHERE id = 1")
    pg.wait_for_sync()
    command(pg, "remove_tables", [f"{db}.a"])
    mysql.execute("ALTER TABLE a CHANGE v w INT")
    pg.wait_for_sync()
    command(pg, "add_tables", [f"{db}.a"])
    pg.wait_for_sync()
    assert pg.query(f"SELECT id, w FROM {db}.a WHERE _deleted_at IS NULL") == [(2, 2)]
    assert pg.query(f"SELECT id, v_dropped FROM {db}.a WHERE _deleted_at IS NOT NULL") == [(1, 1)]


@pytest.mark.parametrize("new, old", [("_a_gho", "_a_del"), ("__a_new", "_a_old")])
def test_an_online_schema_change_does_not_bring_in_an_excluded_table(mysql, pg, db, new, old):
    mysql.execute("CREATE TABLE _b_old (id INT PRIMARY KEY)")
    pg.subscribe([f"{db}.*", f"{db}._b_old", f"!{db}.b"])
    command(pg, "remove_tables", [f"{db}.a"])
    mysql.run(f"CREATE TABLE {new} LIKE a", f"INSERT INTO {new} SELECT id, 7, s FROM a")
    pg.wait_for_sync()
    assert sorted(pg.table_status()) == ["_b_old", "c1", "c2"]
    mysql.execute(f"RENAME TABLE a TO {old}, {new} TO a")
    pg.wait_for_sync()
    assert sorted(pg.table_status()) == ["_b_old", "c1", "c2"]
    assert pg.query(f"SELECT v FROM {db}.a ORDER BY 1") == [(1,), (2,)]


def test_a_table_is_renamed_to_the_name_of_a_removed_one(mysql, pg, db):
    pg.subscribe([f"{db}.*"])
    command(pg, "remove_tables", [f"{db}.a"])
    mysql.run("UPDATE b SET v = 7", "DROP TABLE a", "RENAME TABLE b TO a")
    pg.wait_for_sync()
    assert pg.query(f"SELECT v FROM {db}.a ORDER BY 1") == [(1,), (2,)]
    command(pg, "add_tables", [f"{db}.a"])
    pg.wait_for_sync()
    assert pg.query(f"SELECT * FROM {db}.a ORDER BY 1") == mysql.query("SELECT * FROM a")


def test_a_table_is_altered_and_renamed_while_it_is_set_aside(mysql, pg, db):
    pg.subscribe([f"{db}.*"], options={"on_error": "set_aside"})
    pg.execute(f"ALTER TABLE {db}.a ADD CONSTRAINT positive CHECK (id > 0)")
    mysql.run("INSERT INTO a VALUES (-1, 5, '')", "ALTER TABLE a CHANGE v w INT, MODIFY s TEXT",
              "UPDATE a SET s = REPEAT('x', 20)", "RENAME TABLE a TO z")
    wait_until(lambda: "z" in pg.table_status())
    pg.execute(f"ALTER TABLE {db}.z DROP CONSTRAINT positive")
    command(pg, "resync_table", f"{db}.z")
    pg.wait_for_sync()
    assert pg.query(f"SELECT * FROM {db}.z ORDER BY 1") == mysql.query("SELECT * FROM z")
