"""Each way on that a stop's hint names does get the subscription going again.

That every stop has a hint is checked wherever a test waits for one, by wait_for_state().
"""

from typing import Any, NamedTuple

import pytest

from harness import oracle, wait_until
from harness.syncing import command, stopped_on, table_options

pytestmark = pytest.mark.servers("any")


class Stop(NamedTuple):
    """Set up with "local" and "options", and brought about by "source", on the table t."""
    message: str
    source: str
    ways: dict[str, Any]  # from the hint's words to the steps
    local: str = ""
    options: dict[str, Any] = {}
    table: dict[str, Any] = {}


def here(sql):
    return lambda mysql, pg: pg.execute(sql)


def there(sql):
    return lambda mysql, pg: mysql.execute(sql)


def setting(**options):
    return lambda mysql, pg: command(pg, "alter_subscription", options=options)


def shaping(**options):
    return lambda mysql, pg: command(pg, "set_table_options", f"{mysql.name}.t", options)


def skip(mysql, pg):
    command(pg, "skip_transaction")


def resync(mysql, pg):
    command(pg, "resync_table", f"{mysql.name}.t")


def remove(mysql, pg):
    command(pg, "remove_tables", [f"{mysql.name}.t"])


def equal(mysql, pg):
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)


INSERT = "INSERT INTO t VALUES ('2', 200)"
STOPS = {
    "constraint": Stop("violates check", INSERT, {
        "accept the row": [here("ALTER TABLE t DROP CONSTRAINT small"), equal],
        "reject_row": [setting(on_error="reject_row")],
        "set_aside": [setting(on_error="set_aside")],
        "skip_transaction": [skip]}, "ALTER TABLE t ADD CONSTRAINT small CHECK (v < 9)"),
    "trigger": Stop("does not exist", INSERT, {
        "Remove the cause": [here("DROP FUNCTION broken CASCADE"), equal],
        "set_aside": [setting(on_error="set_aside")],
        "remove_tables": [remove]},
        "CREATE FUNCTION broken() RETURNS trigger LANGUAGE plpgsql"
        " AS 'BEGIN DELETE FROM nowhere; END';"
        "CREATE TRIGGER broken AFTER INSERT ON t EXECUTE FUNCTION broken();"
        "ALTER TABLE t ENABLE ALWAYS TRIGGER broken"),
    "conflict": Stop("row (id)=(1)", "UPDATE t SET v = 2", {
        "Correct the local row": [here("INSERT INTO t VALUES ('1', 1)"), equal],
        "resync_table": [resync, equal],
        "converge": [setting(on_conflict="converge"), equal]},
        "DELETE FROM t", {"on_conflict": "stop"}),
    "on_ddl": Stop("on_ddl", "ALTER TABLE t ADD w INT", {
        "follow": [setting(on_ddl="follow"), equal],
        "skip_transaction": [here("ALTER TABLE t ADD w int"), skip,
                             there("UPDATE t SET w = 1"), equal]}, options={"on_ddl": "stop"}),
    "dropped target": Stop("has been dropped", INSERT, {
        "resync_table": [resync, equal], "take it out": [remove]}, "DROP TABLE t"),
    "dropped column": Stop("has no column", INSERT, {
        "Add the column": [here("ALTER TABLE t ADD v int"), resync, equal],
        "exclude_columns": [shaping(exclude_columns=["v"])]}, "ALTER TABLE t DROP v"),
    "own column": Stop("values of its own", "ALTER TABLE t ADD w INT", {
        "Rename": [here("ALTER TABLE t RENAME w TO mine")],
        "drop it": [here("ALTER TABLE t DROP w"), equal]}, "ALTER TABLE t ADD w int DEFAULT 1"),
    "unlogged": Stop("is unlogged", INSERT, {
        "SET LOGGED": [here("ALTER TABLE t SET LOGGED"), equal]}, "ALTER TABLE t SET UNLOGGED"),
    "name in use": Stop("already holds rows", "CREATE TABLE n (id INT PRIMARY KEY)", {
        "Empty it": [here("TRUNCATE n"), equal],
        "replace_existing_rows": [setting(replace_existing_rows=True), equal]},
        "CREATE TABLE n AS SELECT 1 AS id"),
    "same key": Stop("become the same key", "INSERT INTO t VALUES ('01', 2)", {
        "on the source and use mysql_cdc.resync_table": [
            there("UPDATE t SET id = '2' WHERE v = 2"), resync],
        "column_types": [shaping(column_types={"id": "text"}), equal]},
        table={"column_types": {"id": "int"}}),
    "transform": Stop("transform of column", "INSERT INTO t VALUES ('2', 0)", {
        "Change the expression": [shaping(transform={"v": "v + 0"}), equal]},
        table={"transform": {"v": "1 / v"}}),
    "filter": Stop("filter", "ALTER TABLE t DROP v; INSERT INTO t VALUES ('2')", {
        "another filter": [shaping(filter="id > '0'"), equal]}, table={"filter": "v > 0"}),
    "statement": Stop("as a statement", "SET binlog_format = STATEMENT;" + INSERT, {
        "on_statement": [there("SET binlog_format = ROW"), setting(on_statement="copy"), equal]},
        options={"on_statement": "stop"}),
}


@pytest.mark.parametrize("name, words", [(name, words) for name, stop in STOPS.items()
                                         for words in stop.ways])
def test_the_hint_works(mysql, pg, name, words):
    stop = STOPS[name]
    mysql.run("CREATE TABLE t (id VARCHAR(9) PRIMARY KEY, v INT)", "INSERT INTO t VALUES ('1', 1)",
              "CREATE TABLE other (id INT PRIMARY KEY)")
    pg.subscribe(mysql, options={**stop.options, **table_options(mysql, t=stop.table)})
    pg.execute(f"SET search_path = {mysql.name}; {stop.local}")
    mysql.run(*stop.source.split(";"), "INSERT INTO other VALUES (1)")

    message, _, hint = stopped_on(pg).partition("\nHINT: ")
    assert stop.message in message
    assert words in hint.partition("\nCONTEXT: ")[0]
    for step in stop.ways[words]:
        step(mysql, pg)
    wait_until(lambda: pg.status()["state"] == "streaming" and pg.query("TABLE other") == [(1,)],
               what="the rows behind the stop")
    if words != "set_aside":
        pg.wait_for_sync()
