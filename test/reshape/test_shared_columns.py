"""Shards whose columns differ in type or name, in one target."""

import pytest

from harness import oracle
from harness.syncing import command, stopped_on

pytestmark = pytest.mark.servers("any")

MERGED = {"target": "public.merged", "origin_column": "shard"}


def create(mysql, table, column, value="NULL"):
    mysql.run(f"CREATE TABLE {table} (id INT PRIMARY KEY, {column})",
              f"INSERT INTO {table} VALUES (1, {value})")


def subscribe(mysql, pg):
    pg.subscribe(mysql, options={"table_options": {"*.*": MERGED}})


def assert_holds(pg, *values, column="v"):
    """The values as text, by shard. verify() agrees."""
    pg.wait_for_sync()
    assert pg.query(f"SELECT {column}::text FROM merged ORDER BY shard") == [(v,) for v in values]
    assert pg.scalar("SELECT sum(missing + extra + different) FROM mysql_cdc.verify('sub')") == 0


@pytest.mark.parametrize("first, second, common", [
    (("INT", "501"), ("VARCHAR(5)", "00501"), "text"),
    (("VARCHAR(2)", "ab"), ("INT", "12345"), "text"),
    (("VARCHAR(2)", "ab"), ("VARCHAR(5)", "abcde"), "character varying(5)"),
    (("INT", "1"), ("BIGINT", "9007199254740993"), "bigint"),
    (("BIGINT", "9007199254740993"), ("DOUBLE", "0.5"), "numeric"),
    (("DOUBLE", "0.30000000000000004"), ("BIGINT", "9007199254740993"), "numeric"),
    (("FLOAT", "0.5"), ("DOUBLE", "0.123456789012"), "double precision")])
def test_a_new_shard_widens_a_column(mysql, pg, first, second, common):
    create(mysql, "a", f"v {first[0]}", repr(first[1]))
    subscribe(mysql, pg)
    create(mysql, "b", f"v {second[0]}", repr(second[1]))
    assert_holds(pg, first[1], second[1])
    assert oracle.local_types(pg, "merged")["v"] == common


def test_shards_that_differ_from_the_start_or_add_a_column_differently(mysql, pg):
    create(mysql, "a", "v INT", "501")
    create(mysql, "b", "v VARCHAR(5)", "'00501'")
    subscribe(mysql, pg)
    mysql.run("ALTER TABLE a ADD w INT DEFAULT 7", "ALTER TABLE b ADD w CHAR(3) DEFAULT '007'")
    assert_holds(pg, "501", "00501")
    assert_holds(pg, "7", "007", column="w")


def test_a_retyped_shard_leaves_the_others_their_values(mysql, pg):
    for table in "ab":
        create(mysql, table, "v VARCHAR(5)", "'00501'")
    subscribe(mysql, pg)
    mysql.execute("ALTER TABLE a MODIFY v INT")
    assert_holds(pg, "501", "00501")


def test_types_with_nothing_in_common_stop_until_one_is_given(mysql, pg):
    create(mysql, "a", "v DATETIME", "'2020-01-02 03:04:05.0'")
    subscribe(mysql, pg)
    create(mysql, "b", "v VARCHAR(20)", "'2020-1-2'")
    assert "column_types" in stopped_on(pg)
    command(pg, "alter_subscription",
            options={"table_options": {"*.*": {**MERGED, "column_types": {"v": "text"}}}})
    assert_holds(pg, "2020-01-02 03:04:05", "2020-1-2")


def test_a_type_that_the_user_chose_stays(mysql, pg):
    value = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    pg.execute("CREATE TABLE merged (id int, v uuid, shard text)")
    create(mysql, "a", "v CHAR(36)", repr(value))
    subscribe(mysql, pg)
    create(mysql, "b", "v VARCHAR(40)", repr(value))
    assert_holds(pg, value, value)
    assert oracle.local_types(pg, "merged")["v"] == "uuid"


@pytest.mark.parametrize("steps", [
    ["rename a", "create v", "check", "rename b", "rename c"],
    ["rename a", "create w", "check", "rename b"],
    ["create w", "rename a", "rename b"],
    ["rename a", "rename b", "create v", "rename c"]], ids=", ".join)
def test_a_shard_created_around_a_rolling_rename(mysql, pg, steps):
    create(mysql, "a", "v INT", "1")
    create(mysql, "b", "v INT", "2")
    subscribe(mysql, pg)
    for verb, _, name in (step.partition(" ") for step in steps):
        if verb == "rename":
            mysql.execute(f"ALTER TABLE {name} CHANGE v w INT")
        elif verb == "create":
            create(mysql, "c", f"{name} INT", "3")
        else:
            assert_holds(pg, "1", "2", "3", column="w")
    assert_holds(pg, "1", "2", "3", column="w")
    assert set(oracle.local_types(pg, "merged")) == {"id", "w", "shard"}
