"""Writing a batch once for each key gives the same rows as writing each change, in linear time."""

import concurrent.futures
import random

import pymysql
import pytest

from harness.process import wait_until
from harness.seeds import SEEDS
from harness.syncing import command, fill, stopped_on

pytestmark = pytest.mark.servers("any")

# Each leads to another way of writing the table.
LAYOUTS = {
    "plain": "",
    "partitioned by key": """PARTITION BY RANGE (id);
        CREATE TABLE {t}_low PARTITION OF {t} FOR VALUES FROM (0) TO (8) PARTITION BY HASH (id);
        CREATE TABLE {t}_a PARTITION OF {t}_low FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE {t}_b PARTITION OF {t}_low FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE TABLE {t}_high PARTITION OF {t} DEFAULT PARTITION BY LIST (id);
        CREATE TABLE {t}_c PARTITION OF {t}_high FOR VALUES IN (9, 11, NULL);
        CREATE TABLE {t}_d PARTITION OF {t}_high DEFAULT""",
    "partitioned by value": """PARTITION BY LIST (v);
        CREATE TABLE {t}_a PARTITION OF {t} FOR VALUES IN (1, 2, 3);
        CREATE TABLE {t}_b PARTITION OF {t} DEFAULT""",
    "triggered": """; CREATE TRIGGER pass BEFORE UPDATE ON {t} FOR EACH ROW EXECUTE FUNCTION pass();
        ALTER TABLE {t} ENABLE ALWAYS TRIGGER pass""",
}
FOLDED = [layout for layout in LAYOUTS if layout != "triggered"]


def create(pg, table, columns, layout):
    pg.execute("CREATE OR REPLACE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql"
               " AS 'BEGIN RETURN NEW; END'")
    pg.execute(f"CREATE TABLE {table} ({columns}) {LAYOUTS[layout].format(t=table)}")


def backlog(mysql, pg, *statements):
    """Has the statements arrive in one batch."""
    mysql.run("BEGIN", *statements, "COMMIT")
    pg.wait_for_sync()
    assert "one transaction at a time" not in pg.server.log(pg.log_start)


def subscribe(mysql, pg, **options):
    pg.log_start = pg.server.log_size()
    pg.subscribe(mysql, target_schema="public",
                 options={"table_options": {f"{mysql.name}.*": options}})


def work_done(pg, counter):
    """A sum over the statistics of the local tables and indexes, once the worker has ended."""
    command(pg, "drop_subscription")
    wait_until(lambda: not pg.query("SELECT FROM pg_stat_activity WHERE application_name = 'sub'"
                                    " AND datname = current_database()"))
    view = "indexes" if counter == "idx_tup_read" else "tables"
    return pg.scalar(f"SELECT sum({counter}) FROM pg_stat_user_{view} WHERE schemaname = 'public'")


def random_change(chance):
    key, other, value = (chance.randrange(16) for _ in range(3))
    return chance.choices([
        f"INSERT INTO {{}} VALUES ({key}, {value}, {chance.choice(['NULL', other])})",
        f"UPDATE {{}} SET v = {value} WHERE id = {key}",
        f"UPDATE {{}} SET u = {other} WHERE id = {key}",
        f"UPDATE {{}} SET u = NULL WHERE id = {key}",
        f"DELETE FROM {{}} WHERE id = {key}",
        f"UPDATE {{}} SET id = {other} WHERE id = {key}"], [10, 6, 6, 3, 6, 1])[0]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("options, extra", [
    ({}, ""),
    ({}, ", n serial, note text DEFAULT 'new'"),
    ({"filter": "v < 12"}, ", note text DEFAULT 'new'"),
    ({"mode": "soft_delete", "filter": "v < 12"}, ", note text, _deleted_at timestamptz")])
def test_a_folded_batch_ends_as_one_written_change_by_change(mysql, pg, seed, options, extra):
    chance = random.Random(f"{seed} {extra}")
    tables = {f"t{number}": layout for number, layout in enumerate(LAYOUTS)}
    live = "_deleted_at IS NULL" if "mode" in options else "true"
    for table, layout in tables.items():
        mysql.execute(f"CREATE TABLE {table} (id INT PRIMARY KEY, v INT, u INT UNIQUE)")
        create(pg, table, f"id int, v int, u int{extra}", layout)
        for (part,) in pg.query("SELECT relname FROM pg_class WHERE relkind = 'r' AND relname ~ %s",
                                (f"^{table}",)) * (layout != "partitioned by value" or not extra):
            pg.execute(f"CREATE UNIQUE INDEX ON {part} (u) WHERE {live}")
    subscribe(mysql, pg, **options)
    for _ in range(4):
        command(pg, "pause_subscription")
        for _ in range(4):
            mysql.execute("BEGIN")
            for change in [random_change(chance) for _ in range(20)]:
                try:
                    mysql.run(*map(change.format, tables))
                except pymysql.IntegrityError:
                    pass
            mysql.execute("COMMIT")
        command(pg, "resume_subscription")
        backlog(mysql, pg)
        for table in tables:
            assert pg.query(f"TABLE {table} ORDER BY 1") == pg.query("TABLE t3 ORDER BY 1"), table
            assert pg.query(f"SELECT id, v, u FROM {table} WHERE {live} ORDER BY 1") == mysql.query(
                f"SELECT * FROM {table} WHERE {options.get('filter', 'true')} ORDER BY 1")
        for table in tables if extra else []:
            pg.execute(f"UPDATE {table} SET note = concat(note, 'x')")
    assert not any(status["conflicts"] for status in pg.table_status().values())


@pytest.mark.parametrize("layout", FOLDED)
def test_a_hot_row_is_written_once(mysql, pg, layout):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT, u INT)")
    fill(mysql, "t", 5, "n, 9, n")
    create(pg, "t", "id int, v int, u int, n serial, _deleted_at timestamptz"
           + ", UNIQUE (u)" * (layout == "plain"), layout)
    subscribe(mysql, pg, mode="soft_delete")
    backlog(mysql, pg, *100 * ["UPDATE t SET u = u + 10"])
    assert pg.query("SELECT id, v, u FROM t ORDER BY 1") == mysql.query("SELECT * FROM t")
    assert work_done(pg, "n_tup_upd") == 5


@pytest.mark.parametrize("layout", FOLDED)
def test_a_duplicate_in_a_local_unique_index_names_its_row(mysql, pg, layout):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT, u INT)")
    fill(mysql, "t", 5, "20 + n, 9, n")
    create(pg, "t", "id int, v int, u int", layout)
    subscribe(mysql, pg)
    part = pg.scalar("SELECT DISTINCT tableoid::regclass FROM t")
    pg.execute(f"CREATE UNIQUE INDEX one_u ON {part} (u)")
    mysql.execute("UPDATE t SET u = LEAST(u, 4) + 10")
    error = stopped_on(pg)
    assert '"one_u"' in error and "row (id)=(25)" in error
    assert pg.scalar("SELECT max(u) FROM t") == 5


def test_a_row_without_a_partition_is_missing_or_an_error(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1), (20)")
    create(pg, "t", "id int", "partitioned by key")
    subscribe(mysql, pg)
    pg.execute("DROP TABLE t_high")
    backlog(mysql, pg, "DELETE FROM t WHERE id = 20")
    assert pg.table_status()["t"]["conflicts"] == 1
    mysql.execute("INSERT INTO t VALUES (30)")
    assert "no partition of relation" in stopped_on(pg)


def test_statements_take_many_rows_of_any_type(mysql, new_postgres):
    pg = new_postgres(shared_preload_libraries="mysql_cdc,pg_stat_statements",
                      **{"pg_stat_statements.track": "all"}).create_database(mysql.server)
    pg.execute("""CREATE EXTENSION pg_stat_statements; CREATE TYPE pair AS (a int, b text);
                  CREATE DOMAIN required AS char(3) NOT NULL""")
    mysql.execute("CREATE TABLE t (id INT, k VARCHAR(800) CHARSET utf8mb3, v INT, c CHAR(3),"
                  " s SET('a', 'b'), b BIT(3), PRIMARY KEY (id, k))")
    create(pg, "t", "id int, k text, v int, c required, s text[], b bit(3),"
           " p pair DEFAULT (1, 'x y'), twice int GENERATED ALWAYS AS (v * 2) STORED",
           "partitioned by value")
    subscribe(mysql, pg)
    fill(mysql, "t", 12000, "n, n, n % 5, 'abc', 'a', 5")
    pg.wait_for_sync()
    backlog(mysql, pg, "UPDATE t SET v = v + 1, c = 'xyz', s = 'a,b', b = 6",
            "DELETE FROM t WHERE id % 3 = 0")
    assert pg.query("SELECT id, twice, c, array_to_string(s, ','), b::int FROM t"
                    " WHERE p = (1, 'x y')::pair ORDER BY 1") == mysql.query(
        "SELECT id, v * 2, c, s, b + 0 FROM t ORDER BY 1")
    assert 5 <= pg.scalar("SELECT sum(calls) FROM pg_stat_statements"
                          " WHERE query ~ 'public.t ' AND query ~ 'unnest'") <= 12


@pytest.mark.parametrize("layout", ["partitioned by key", "partitioned by value", "triggered"])
@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_a_table_that_was_analyzed_while_small_is_not_scanned(mysql, pg, layout, key):
    mysql.run(f"CREATE TABLE t (id INT {key}, v INT)", "INSERT INTO t VALUES (0, 0), (5000, 0)")
    create(pg, "t", "id int, v int", layout)
    subscribe(mysql, pg)
    pg.execute("ANALYZE t")
    mysql.execute("SET autocommit = 0")
    mysql.run(*10 * ["UPDATE t SET id = id + 1 WHERE id >= 5000"])
    fill(mysql, "t", 1000, "n, 0")
    mysql.run("UPDATE t SET id = id + 10000", "UPDATE t SET v = 7", "COMMIT")
    pg.wait_for_sync()
    assert work_done(pg, "seq_tup_read") < 100
    assert pg.query("TABLE t ORDER BY 1") == mysql.query("SELECT * FROM t ORDER BY 1")


@pytest.mark.parametrize("layout", ["plain", "partitioned by key", "triggered"])
@pytest.mark.parametrize("bits", ["0", "n"])
def test_rows_that_are_equal_or_differ_in_a_bit_are_not_passed_again(mysql, pg, layout, bits):
    mysql.execute("CREATE TABLE t (id INT, v INT, b BIT(16))")
    fill(mysql, "t", 2000, f"1, 1, {bits}")
    create(pg, "t", "id int, v int, b bit(16)", layout)
    subscribe(mysql, pg)
    backlog(mysql, pg, "UPDATE t SET v = 2 ORDER BY b DESC", "DELETE FROM t LIMIT 1900")
    assert work_done(pg, "idx_tup_read") < 20000
    assert pg.query("SELECT v, b::int FROM t ORDER BY 2") == mysql.query(
        "SELECT v, b + 0 FROM t ORDER BY 2")


def test_a_row_without_a_key_that_comes_and_goes(mysql, pg):
    mysql.run("CREATE TABLE t (v INT)", "INSERT INTO t VALUES (1)")
    subscribe(mysql, pg)
    backlog(mysql, pg, *601 * ["UPDATE t SET v = -v"])
    assert work_done(pg, "idx_tup_read") < 5000
    assert pg.query("TABLE t") == [(-1,)]


@pytest.mark.parametrize("call, lets_go", [
    ("SELECT mysql_cdc.wait_for_sync('sub')", True),
    ("SELECT * FROM mysql_cdc.wait_for_sync('sub')", True),
    ("SELECT mysql_cdc.wait_for_sync('sub') AND (SELECT count(*) = 0 FROM t)", False)])
def test_waiting_keeps_a_snapshot_only_if_the_query_needs_it(mysql, pg, call, lets_go):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    subscribe(mysql, pg)
    command(pg, "pause_subscription")
    mysql.execute("INSERT INTO t VALUES (1)")
    with pg.connect() as waiter, concurrent.futures.ThreadPoolExecutor() as threads:
        answer = threads.submit(waiter.scalar, call)
        session = f"FROM pg_stat_activity WHERE pid = {waiter.connection.get_backend_pid()}"
        wait_until(lambda: pg.query(f"SELECT {session} AND wait_event_type = 'Extension'"))
        xid = pg.scalar("SELECT pg_current_xact_id()::xid::text")
        has_passed = f"SELECT {session} AND age(backend_xmin) < age('{xid}'::xid)"
        try:
            if lets_go:
                wait_until(lambda: pg.query(has_passed), 10)
        finally:
            command(pg, "resume_subscription")
        assert answer.result()
