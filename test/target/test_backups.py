"""Dumps and old snapshots never show a target without its rows, or take one for another."""

import psycopg2
import pytest

from harness import oracle
from harness.syncing import assert_in_sync, command, stopped_on, table_options

pytestmark = pytest.mark.servers("any")

REPLACEMENTS = {
    "rewrite": ["ALTER TABLE t MODIFY v BIGINT"],
    "truncate": ["TRUNCATE t", "INSERT INTO t VALUES (2, 2)"],
    "create again": ["DROP TABLE t", "CREATE TABLE t (id INT PRIMARY KEY)"],
    "rename over it": ["DROP TABLE t", "RENAME TABLE empty_one TO t"],
    "swap column names": ["ALTER TABLE t CHANGE id v INT, CHANGE v id INT"],
}


@pytest.fixture
def t(mysql):
    """The name, on both sides, of a source table with one row."""
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t VALUES (1, 1)",
              "CREATE TABLE empty_one LIKE t")
    return f"{mysql.name}.t"


@pytest.fixture
def restore(pg):
    """Dumps the database with those options of pg_dump, and connects to the restored one."""
    name = f"{pg.name}_restored"
    yield lambda *options: pg.server.restore(pg.server.dump(pg.name, *options), name)
    pg.server.drop_database(name)


def begin_report(pg):
    report = pg.connect()
    report.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    return report, report.scalar("SELECT pg_export_snapshot()")


@pytest.mark.parametrize("replacement", REPLACEMENTS)
def test_an_older_snapshot_gets_an_error_and_not_an_empty_table(mysql, pg, t, replacement):
    pg.subscribe(mysql)
    report, snapshot = begin_report(pg)
    mysql.run(*REPLACEMENTS[replacement])
    pg.wait_for_sync()
    with pytest.raises(RuntimeError, match="was replaced by a|cache lookup failed|does not exist"):
        pg.server.dump(pg.name, f"--snapshot={snapshot}")
    with pytest.raises(psycopg2.errors.SerializationFailure):
        report.query(f"TABLE {t}")
    oracle.assert_copied(mysql, begin_report(pg)[0])


def test_so_does_one_that_reads_a_partition(mysql, pg, t):
    pg.execute(f"""CREATE SCHEMA {mysql.name};
        CREATE TABLE {t} (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
        CREATE TABLE part PARTITION OF {t} DEFAULT""")
    pg.subscribe(mysql)
    report, _ = begin_report(pg)
    mysql.execute("TRUNCATE t")
    pg.wait_for_sync()
    assert report.error("TABLE part").pgcode == "40001"


def test_changes_that_keep_the_old_rows_disturb_no_snapshot(mysql, pg, t):
    pg.subscribe(mysql)
    report, _ = begin_report(pg)
    mysql.run("ALTER TABLE t ADD w INT DEFAULT 3", "UPDATE t SET v = 2",
              "ALTER TABLE empty_one ADD w INT DEFAULT 3",
              "RENAME TABLE t TO away, empty_one TO t, away TO empty_one")
    command(pg, "resync_table", t)
    pg.wait_for_sync()
    pg.execute(f"VACUUM FULL {t}")
    assert report.query(f"SELECT id, v FROM {t}") == [(1, 1)]


def test_a_target_that_is_restored_without_its_rows_is_copied_again(mysql, pg, t, restore):
    pg.subscribe(mysql)
    mysql.run("CREATE TABLE streamed LIKE t", "INSERT INTO streamed VALUES (1, 1)")
    pg.wait_for_sync()
    copies = {table: row["copies"] for table, row in pg.table_status().items()}
    restored = restore(f"--exclude-table-data={mysql.name}.*")
    mysql.execute("INSERT INTO empty_one VALUES (1, 1)")
    command(restored, "resume_subscription")
    assert_in_sync(mysql, restored, copies=2)
    assert {table: row["copies"] - copies[table] for table, row in restored.table_status().items()
            } == {"t": 1, "streamed": 1, "empty_one": 0}


@pytest.mark.parametrize("options", [[], ["--column-inserts"]])
def test_a_renamed_target_is_found_after_a_restore(mysql, pg, t, restore, options):
    pg.subscribe(mysql)
    pg.execute(f"""ALTER TABLE {t} RENAME TO "My table";
        ALTER TABLE {mysql.name}."My table" SET SCHEMA public; CREATE TABLE {t} (id int, v int)""")
    restored = restore(*options)
    assert restored.table_status()["t"]["target"] == 'public."My table"'
    mysql.execute("INSERT INTO t VALUES (2, 2)")
    command(restored, "resume_subscription")
    restored.wait_for_sync()
    oracle.assert_table_copied(mysql, restored, "t", '"My table"')
    assert restored.query(f"TABLE {t}") == []


def test_so_is_one_that_is_renamed_after_a_cutover(mysql, pg, t):
    pg.subscribe(mysql)
    pg.execute("SELECT mysql_cdc.cutover('sub')")
    pg.execute(f"ALTER TABLE {t} RENAME TO mine; CREATE TABLE {t} (id int, v int)")
    mysql.execute("INSERT INTO t VALUES (2, 2)")
    command(pg, "resume_subscription", force=True)
    pg.wait_for_sync()
    oracle.assert_table_copied(mysql, pg, "t", f"{mysql.name}.mine")


def test_a_dropped_target_is_not_confused_with_its_namesake(mysql, pg, t, restore):
    pg.subscribe(mysql)
    pg.execute(f"DROP TABLE {t}; CREATE TABLE {t} (id int PRIMARY KEY, v int)")
    restored = restore()
    mysql.execute("INSERT INTO t VALUES (2, 2)")
    command(restored, "resume_subscription")
    assert "has been dropped" in stopped_on(restored)
    assert restored.query(f"TABLE {t}") == []

    command(restored, "resync_table", t)
    assert_in_sync(mysql, restored, copies=2)


def test_a_renamed_empty_target_is_not_taken_by_another_source_table(mysql, pg, t):
    pg.subscribe(mysql)
    pg.execute(f"ALTER TABLE {mysql.name}.empty_one RENAME TO later")
    mysql.run("CREATE TABLE later LIKE t", "INSERT INTO later VALUES (5, 5)")
    assert "is already the target of" in stopped_on(pg)
    assert pg.query(f"TABLE {mysql.name}.later") == []


def test_nor_is_it_taken_in_place_of_a_dropped_one(mysql, pg, t):
    pg.subscribe(mysql)
    pg.execute(f"DROP TABLE {mysql.name}.empty_one; ALTER TABLE {t} RENAME TO empty_one")
    command(pg, "resync_table", f"{mysql.name}.empty_one")
    assert "is already the target of" in stopped_on(pg)
    assert pg.query(f"TABLE {mysql.name}.empty_one") == [(1, 1)]


def test_a_new_shard_joins_the_others_in_their_renamed_target(mysql, pg, t):
    pg.subscribe(mysql, options=table_options(
        mysql, **{"*": {"target": "shards", "origin_column": "origin"}}))
    pg.execute(f"ALTER TABLE {mysql.name}.shards RENAME TO mine")
    mysql.run("CREATE TABLE later LIKE t", "INSERT INTO later VALUES (5, 5)")
    pg.wait_for_sync()
    assert pg.query(f"SELECT id FROM {mysql.name}.mine ORDER BY id") == [(1,), (5,)]
