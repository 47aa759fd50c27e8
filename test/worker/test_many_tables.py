"""Work on one table, or one shard, must not grow with the number of the others."""

import pytest

from harness import oracle
from harness.process import wait_until
from harness.syncing import assert_in_sync, command, fill, stopped_on


@pytest.mark.servers("any")
def test_dropping_a_database_takes_several_batches_and_survives_an_error(mysql, pg):
    for number in range(130):
        mysql.execute(f"CREATE TABLE t{number} (id INT PRIMARY KEY)")
    pg.subscribe(mysql)
    targets = f"SELECT count(*) FROM pg_tables WHERE schemaname = '{mysql.name}'"
    pg.execute(f"""
        CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$
            BEGIN IF ({targets}) < 20 THEN RAISE 'no further'; END IF; END $$;
        CREATE EVENT TRIGGER refuse ON sql_drop EXECUTE FUNCTION refuse();
        ALTER EVENT TRIGGER refuse ENABLE ALWAYS""")
    before = pg.status()["pos"]

    mysql.run(f"DROP DATABASE {mysql.name}", f"CREATE DATABASE {mysql.name}", f"USE {mysql.name}",
              "CREATE TABLE t1 (name CHAR(3) PRIMARY KEY)", "INSERT INTO t1 VALUES ('new')")
    assert "no further" in stopped_on(pg)
    assert pg.scalar(targets) == 30
    assert pg.status()["pos"] == before
    assert pg.scalar("SELECT count(*) FROM mysql_cdc.schema_history WHERE definition IS NULL") == 0

    pg.execute("DROP EVENT TRIGGER refuse")
    command(pg, "resume_subscription")
    assert_in_sync(mysql, pg)
    assert pg.scalar(targets) == 1


@pytest.mark.servers("8.4")
def test_links_follow_ddl_on_a_chain_of_unsubscribed_parents(mysql, pg):
    mysql.run("CREATE TABLE top (id INT PRIMARY KEY)",
              "CREATE TABLE middle (id INT PRIMARY KEY, top INT)",
              "CREATE TABLE leaf (id INT PRIMARY KEY, middle INT)",
              "INSERT INTO top VALUES (1), (2), (3)",
              "INSERT INTO middle VALUES (1, 1), (2, 2), (3, 3)",
              "INSERT INTO leaf VALUES (1, 1), (2, 2), (3, 3)")
    pg.subscribe([f"{mysql.name}.leaf"])

    def copies_after(*statements):
        mysql.run(*statements)
        pg.wait_for_sync()
        oracle.assert_table_copied(mysql, pg, "leaf")
        return pg.table_status()["leaf"]["copies"]

    action = "REFERENCES {} (id) ON DELETE CASCADE".format
    assert copies_after("ALTER TABLE leaf ADD CONSTRAINT l FOREIGN KEY (middle) "
                        + action("middle"),
                        "DELETE FROM middle WHERE id = 1") == 1
    assert copies_after(f"ALTER TABLE middle ADD FOREIGN KEY (top) {action('top')}",
                        "RENAME TABLE top TO summit", "DELETE FROM summit WHERE id = 2") == 2
    assert copies_after("ALTER TABLE leaf DROP FOREIGN KEY l", "DELETE FROM summit") == 2


def rows_read(pg, table):
    """By all scans so far. A process reports its counts at the latest when it ends."""
    command(pg, "pause_subscription")
    wait_until(lambda: not pg.scalar(
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
        " AND backend_type LIKE 'mysql_cdc%'"))
    return pg.scalar("""
        SELECT seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_all_indexes i
                               WHERE i.relid = t.relid)
        FROM pg_stat_all_tables t WHERE relid = %s::regclass""", (table,))


@pytest.mark.servers("any")
def test_a_shard_does_not_read_the_state_or_the_rows_of_all_others(mysql, pg):
    shards = [f"t{number}" for number in range(120)]
    for shard in shards:
        mysql.execute(f"CREATE TABLE {shard} (id INT PRIMARY KEY, old INT)")
        fill(mysql, shard, 100, "n, n")
    pg.subscribe(mysql, options={"table_options": {
        "*.*": {"target": "public.merged", "origin_column": "shard"}}})
    mysql.run(*[f"ALTER TABLE {shard} ADD new INT DEFAULT 7, DROP old" for shard in shards],
              *[f"DROP TABLE {shard}" for shard in shards[1:]])
    pg.wait_for_sync()
    assert pg.query("SELECT DISTINCT new, count(*) OVER () FROM merged") == [(7, 100)]
    assert "old" not in oracle.local_types(pg, "merged")

    # Reading all others even once for each shard would pass these limits.
    assert rows_read(pg, "merged") < 100 * len(shards) ** 2 / 4
    assert pg.scalar("""
        SELECT seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_all_indexes
                               WHERE indexrelname LIKE 'subscription_tables_by%')
        FROM pg_stat_all_tables WHERE relname = 'subscription_tables'""") < len(shards) ** 2 / 2


@pytest.mark.servers("any")
def test_a_new_table_does_not_read_the_state_of_all_others_once_that_is_analyzed(mysql, pg):
    def add_tables(numbers):
        mysql.run(*[f"CREATE TABLE t{number} (id INT PRIMARY KEY)" for number in numbers])
        command(pg, "resume_subscription")
        pg.wait_for_sync()
        return rows_read(pg, "mysql_cdc.subscription_tables")

    pg.subscribe(mysql)
    before = add_tables(range(100))
    pg.execute("ANALYZE mysql_cdc.subscription_tables")
    assert add_tables(range(100, 150)) - before < 50 * 100 / 2
    assert len(pg.table_status()) == 150


@pytest.mark.servers("any")
def test_a_long_list_of_names_matches_as_a_short_one(mysql, pg):
    tables = [f"t{number}" for number in range(20)] + ["other", "wild", "Upper"]
    for table in tables:
        mysql.execute(f"CREATE TABLE {table} (id INT PRIMARY KEY)")
    patterns = [f"{mysql.name}.{table}" for table in [*tables[:20], "t1", "w*", "Upper"]]
    pg.subscribe([*patterns, f"!{mysql.name}.t2", f"!{mysql.name}.*9"])
    assert set(pg.table_status()) == set(tables) - {"other", "t2", "t9", "t19"}
