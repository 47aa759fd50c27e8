"""assess() says beforehand what a subscription and its cutover would meet."""

import json

import pytest

from harness.cutover import cutover, left, schema_dump
from harness.syncing import fill, table_options

pytestmark = pytest.mark.servers("5.7", "8.4", "mariadb")


def assess(mysql, pg, *more_tables, **options):
    return pg.records("SELECT * FROM mysql_cdc.assess('source', %s, 'public', %s)",
                      ([f"{mysql.name}.*", *more_tables], json.dumps(options)))


def found(findings, severity):
    """Each row's kind and objects, without their database or schema."""
    return sorted((row["kind"], *(name.split(".", 1)[-1] for name in row["objects"]))
                  for row in findings if row["severity"] == severity)


@pytest.mark.servers("any")
def test_every_mismatch_is_listed_at_once(mysql, pg):
    mysql.run("CREATE TABLE a (id BIGINT UNSIGNED PRIMARY KEY, x INT, y INT, raw BLOB, at DATE,"
              " zero DATETIME NOT NULL DEFAULT '2000-01-01', name VARCHAR(20), fits SMALLINT)",
              *(f"CREATE TABLE {table} (id BIGINT UNSIGNED PRIMARY KEY, z INT)"
                for table in ("b", "filled", "absent", "filtered", "masked", "twin", "viewed")),
              "CREATE TABLE hole (id INT) ENGINE MRG_MyISAM",
              "SET sql_mode = ''", "ALTER TABLE a ALTER zero SET DEFAULT 0")
    pg.execute("""
        CREATE TABLE a (id bigint, raw text, at time, zero timestamp NOT NULL,
            name varchar(10) NOT NULL, fits bigint, own int NOT NULL, drawn serial);
        CREATE TABLE b (id bigint);
        CREATE TABLE filled AS SELECT 1::numeric AS id, 2 AS z;
        CREATE TABLE filtered (LIKE filled);
        CREATE TABLE masked (LIKE filled);
        CREATE VIEW viewed AS TABLE filled""")
    before = schema_dump(pg, "public")
    pg.execute("SET default_transaction_read_only = on")
    findings = assess(mysql, pg, f"{mysql.name}.typo", create_tables=False, **table_options(
        mysql, filtered={"filter": "nosuch > 0"}, masked={"transform": {"z": "nosuch(z)"}},
        twin={"target": "masked"}, b={"exclude_columns": ["zz"]}))

    assert found(findings, "error") == [
        ("column", "a.at"), ("column", "a.own"), ("column", "a.x", "a.y", "b.z"),
        ("options", "masked"), ("options", "typo"), ("options", "zz"), ("source", "hole"),
        ("target", "absent", "hole"), ("target", "filled"), ("target", "filtered"),
        ("target", "masked", "twin"), ("target", "viewed")]
    assert [row for row in found(findings, "warning") if row[0] in ("type", "not null")] == [
        ("not null", "a.name"), ("not null", "a.zero"), ("type", "a.id", "b.id"),
        ("type", "a.name"), ("type", "a.raw")]
    assert all(row["fix"] and row["count"] == len(row["objects"])
               for row in findings if row["severity"] != "info")
    assert schema_dump(pg, "public") == before
    assert pg.query("TABLE mysql_cdc.subscriptions") == []
    pg.execute("SET default_transaction_read_only = off")


@pytest.mark.usefixtures("shows_views")
def test_it_foresees_what_the_cutover_leaves(mysql, pg):
    mysql.run("CREATE TABLE parent (id INT PRIMARY KEY)",
              "CREATE TABLE t (id INT PRIMARY KEY, a VARCHAR(9), b VARCHAR(9), up INT,"
              " twice INT AS (id * 2), odd VARCHAR(20) AS (SOUNDEX(a)),"
              " CONSTRAINT unsubscribed FOREIGN KEY (up) REFERENCES parent (id))",
              "CREATE TABLE own (id INT PRIMARY KEY, code INT UNIQUE)",
              "CREATE VIEW plain AS SELECT id FROM t",
              "CREATE VIEW odd AS SELECT SOUNDEX(a) s FROM t",
              "CREATE PROCEDURE p() SELECT 1", "CREATE PROCEDURE q() SELECT 2",
              "INSERT INTO t (id) VALUES (1)")
    pg.execute("CREATE TABLE own (id int PRIMARY KEY, code int)")
    without_parent = f"!{mysql.name}.parent"
    findings = assess(mysql, pg, without_parent, carry_collations=False)
    assert found(findings, "error") == []
    assert ("collation", "t.a", "t.b", "t.odd") in found(findings, "warning")

    pg.subscribe([f"{mysql.name}.*", without_parent], target_schema="public",
                 options={"carry_collations": False})
    foreseen = {(kind, name) for kind, *names in found(findings, "warning") for name in names}
    assert foreseen >= {("generated column", "t.odd"), ("view", "odd"),
                        ("foreign key", "t.unsubscribed"), ("unique index", "own.code")}
    assert foreseen == {step for step in left(cutover(pg, dry_run=True))
                        if step[0] not in ("read_only", "open transaction", "grant")}


def test_sizes_and_time(mysql, pg):
    mysql.run("CREATE TABLE big (id INT PRIMARY KEY) ENGINE MyISAM", "CREATE TABLE small LIKE big",
              "INSERT INTO small VALUES (1)")
    fill(mysql, "big", 3000, "n")
    mysql.query("ANALYZE TABLE big, small")
    texts = [row["finding"] for row in assess(mysql, pg, copy_rate_limit=100)
             if row["kind"] in ("size", "time")]
    assert [text.split(" in ")[0] for text in texts] == [
        "The copy would take roughly 31 s.", "In all: 2 tables, with about 3001 rows",
        "Among the largest: about 3000 rows", "Among the largest: about 1 rows"]


@pytest.mark.servers("any")
def test_it_needs_the_role(mysql, pg):
    assert not pg.scalar("SELECT has_function_privilege('public', 'mysql_cdc.assess"
                         "(text, text[], text, jsonb)', 'EXECUTE')")
    assert pg.error("SELECT mysql_cdc.assess('source', NULL)").pgcode == "22023"


@pytest.mark.servers("any")
def test_it_foresees_what_options_keep_from_the_cutover(mysql, pg):
    mysql.run("CREATE TABLE p (id INT PRIMARY KEY)",
              "CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, n INT UNSIGNED,"
              " CONSTRAINT excluded FOREIGN KEY (a) REFERENCES p (id),"
              " CONSTRAINT retyped FOREIGN KEY (b) REFERENCES p (id))",
              "CREATE TABLE own (id INT PRIMARY KEY,"
              " CONSTRAINT lacking FOREIGN KEY (id) REFERENCES p (id))")
    pg.execute("CREATE TABLE own (id int PRIMARY KEY)")
    options = table_options(mysql, t={"exclude_columns": ["a"],
                                      "column_types": {"b": "text", "n": "text"}})
    foreseen = {(kind, name) for kind, *names in found(assess(mysql, pg, **options), "warning")
                for name in names if kind in ("foreign key", "range")}
    pg.subscribe(mysql, target_schema="public", options=options)
    assert foreseen == {step for step in left(cutover(pg, dry_run=True))
                        if step[0] in ("foreign key", "range")}
    assert len(foreseen) == 4
