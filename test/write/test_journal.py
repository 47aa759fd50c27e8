"""The mode "history": its records are true, complete and in order."""

import pytest

from harness import replay
from harness.log import reset_log
from harness.process import wait_until
from harness.syncing import command, fill, table_options, writing

pytestmark = pytest.mark.servers("any")

CASCADE = "ON DELETE CASCADE ON UPDATE CASCADE"
with_and_without_key = pytest.mark.parametrize("key", ["PRIMARY KEY", ""], ids=["keyed", "keyless"])


def create(mysql, key="PRIMARY KEY"):
    mysql.run(f"CREATE TABLE t (id INT {key}, v INT)",
              "INSERT INTO t VALUES (1, 10), (2, 20), (3, 30)")


def subscribe(mysql, pg, pattern="*", **options):
    pg.subscribe(mysql, options={**options, **table_options(mysql, **{
        pattern: {"mode": "history"}})})
    pg.execute(f"SET search_path = {mysql.name}, public")


def records(pg, columns="id, v", table="t", skip=0):
    pg.wait_for_sync()
    return pg.query(f"SELECT _op, _found_by, {columns} FROM {table} ORDER BY _id OFFSET {skip}")


def unlogged(mysql, *statements):
    mysql.run("SET sql_log_bin = 0", *statements, "SET sql_log_bin = 1")


def findings(pg, repair=False):
    return pg.query("SELECT missing, extra, different FROM mysql_cdc.verify('sub', %s)", (repair,))


def assert_true(mysql, pg):
    pg.wait_for_sync()
    replay.assert_replays(mysql, pg)
    assert set(findings(pg)) == {(0, 0, 0)}


def move_to(pg, position):
    command(pg, "set_position", position.file, position.pos)


@with_and_without_key
@pytest.mark.parametrize("repair", ["resync_table", "verify"])
def test_a_second_copy_records_only_what_differs(mysql, pg, key, repair):
    create(mysql, key)
    subscribe(mysql, pg)
    mysql.run("INSERT INTO t VALUES (4, 40), (5, 50)", "DELETE FROM t WHERE id = 5")
    command(pg, "resync_table", "*.*")
    assert len(records(pg)) == 6
    assert findings(pg) == [(0, 0, 0)]

    unlogged(mysql, "DELETE FROM t WHERE id = 1", "UPDATE t SET v = 21 WHERE id = 2",
             "INSERT INTO t VALUES (5, 50)")
    assert findings(pg, repair == "verify") == [(1, 1, 1) if key else (2, 2, 0)]
    if repair == "resync_table":
        command(pg, "resync_table", "*.*")
    assert sorted(records(pg, skip=6)) == [
        ("copy", "copy", 2, 21), ("copy", "copy", 5, 50), ("delete", "copy", 1, 10),
        *([] if key else [("delete", "copy", 2, 20)])]
    assert_true(mysql, pg)


def test_equal_rows_are_counted(mysql, pg):
    mysql.run("CREATE TABLE t (id INT, v INT)", "INSERT INTO t VALUES (1, NULL), (1, NULL)")
    subscribe(mysql, pg)
    unlogged(mysql, "INSERT INTO t VALUES (1, NULL), (2, 2)")
    mysql.run("DELETE FROM t", "INSERT INTO t VALUES (1, NULL), (2, 2), (1, NULL)")
    assert_true(mysql, pg)
    unlogged(mysql, "INSERT INTO t VALUES (1, NULL)")
    command(pg, "resync_table", "*.*")
    assert records(pg, skip=9) == [("copy", "copy", 1, None)]


def test_changes_are_recorded_all_through_a_second_copy(mysql, pg):
    mysql.run("CREATE TABLE p (id INT PRIMARY KEY)",
              f"CREATE TABLE t (id INT PRIMARY KEY, v INT, FOREIGN KEY (v) REFERENCES p (id)"
              f" {CASCADE})")
    fill(mysql, "p", 5, "n")
    fill(mysql, "t", 1000, "n, 1")
    subscribe(mysql, pg, "t")
    unlogged(mysql, "UPDATE t SET v = 2 WHERE id = 1", "UPDATE t SET v = 3 WHERE id = 2")
    mysql.execute("UPDATE t SET v = 3 WHERE id = 3")
    unlogged(mysql, "UPDATE t SET v = 4 WHERE id = 3")
    command(pg, "alter_subscription", options={"copy_rate_limit": 20})
    command(pg, "resync_table", f"{mysql.name}.t")
    wait_until(lambda: 0 < pg.table_status()["t"]["rows_copied"] < 1000)

    mysql.run("UPDATE t SET v = 5 WHERE id IN (4, 999)", "DELETE FROM t WHERE id IN (5, 998)",
              "INSERT INTO t VALUES (0, 5)", "DELETE FROM p WHERE id = 3")
    wait_until(lambda: pg.scalar("SELECT count(*) FROM t") == 1007)
    command(pg, "alter_subscription", options={"copy_rate_limit": None})
    assert records(pg, skip=1001) == [
        ("update", "log", 4, 5), ("update", "log", 999, 5), ("delete", "log", 5, 1),
        ("delete", "log", 998, 1), ("insert", "log", 0, 5), ("delete", "cascade", 3, 3),
        ("delete", "copy", 2, 1), ("copy", "copy", 1, 2), ("copy", "copy", 3, 4)]
    replay.assert_table_replays(mysql, pg, "t")


@with_and_without_key
def test_copies_under_writes(mysql, pg, key):
    def write(session, chance):
        row = chance.randrange(300)
        session.execute(chance.choice([
            f"INSERT INTO t VALUES ({row}, 0)", f"DELETE FROM t WHERE id = {row} LIMIT 1",
            f"UPDATE t SET v = v + 1 WHERE id = {row}",
            f"UPDATE t SET id = id + 1 WHERE id = {row}"]))

    mysql.execute(f"CREATE TABLE t (id INT {key}, v INT)")
    fill(mysql, "t", 300, "n, 0")
    with writing(mysql, write):
        subscribe(mysql, pg, copy_chunk_rows=25)
        copied = pg.scalar("SELECT count(*) FROM t WHERE _found_by = 'copy'")
        command(pg, "resync_table", "*.*")
        pg.wait_for_sync()
    assert_true(mysql, pg)
    assert pg.scalar("SELECT count(*) FROM t WHERE _found_by = 'copy'") == copied


def test_the_order_survives_a_reset_of_the_log(flavor, new_mysql, bare_pg):
    pg, mysql = bare_pg, new_mysql(flavor).create_database()
    pg.add_server(mysql.server)
    mysql.rotate()
    create(mysql)
    subscribe(mysql, pg)
    mysql.execute("UPDATE t SET v = 11 WHERE id = 1")
    pg.wait_for_sync()
    command(pg, "pause_subscription")
    reset_log(mysql)
    start = mysql.position()
    mysql.execute("UPDATE t SET v = 12 WHERE id = 1")
    move_to(pg, start)
    command(pg, "resume_subscription")
    assert records(pg, skip=3) == [("update", "log", 1, 11), ("update", "log", 1, 12)]


@with_and_without_key
def test_moving_back_adds_no_duplicates(mysql, pg, key):
    create(mysql, key)
    mysql.execute("CREATE TABLE mirror (id INT PRIMARY KEY)")
    subscribe(mysql, pg, "t*")
    start = mysql.position()
    mysql.run("UPDATE t SET v = 11 WHERE id = 1", "INSERT INTO mirror VALUES (1)", "TRUNCATE t",
              "INSERT INTO t VALUES (4, 40)", "ALTER TABLE t CHANGE v w INT, ADD x INT DEFAULT 7",
              "CREATE TABLE t3 SELECT 1 AS id", "RENAME TABLE t TO t2")
    pg.wait_for_sync()
    everything = "SELECT to_jsonb(t2) FROM t2 UNION ALL SELECT to_jsonb(t3) FROM t3 ORDER BY 1"
    before = pg.query(everything)

    pg.execute("DELETE FROM mirror")
    command(pg, "pause_subscription")
    move_to(pg, start)
    move_to(pg, start)
    command(pg, "resume_subscription")
    pg.wait_for_sync()
    assert pg.query("TABLE mirror") == [(1,)]
    assert pg.query(everything) == before
    assert pg.scalar("SELECT to_regclass('t')") is None

    move_to(pg, start)
    mysql.execute("DELETE FROM t2")
    assert records(pg, "id, w", "t2", len(before) - 1) == [("delete", "log", 4, 40)]
    assert {status["copies"] for status in pg.table_status().values()} == {0, 1}


def test_moving_back_on_a_replica(flavor, new_mysql, bare_pg):
    pg, source, replica = bare_pg, new_mysql(flavor, gtids=True), new_mysql(flavor, gtids=True)
    replica.replicate_from(source)
    mysql = source.create_database()
    pg.add_server(source)
    create(mysql)
    subscribe(mysql, pg)
    start = mysql.gtid_set()
    mysql.execute("UPDATE t SET v = 11 WHERE id = 1")
    pg.wait_for_sync()
    command(pg, "pause_subscription")
    mysql.execute("UPDATE t SET v = 12 WHERE id = 1")
    replica.catch_up_with(source)
    pg.execute(f"ALTER SERVER source OPTIONS (SET port '{replica.port}')")
    command(pg, "set_position", gtid_set=start)
    command(pg, "resume_subscription")
    assert records(pg, skip=3) == [("update", "log", 1, 11), ("update", "log", 1, 12)]


def test_moving_back_over_a_gap_copies_what_was_missed(mysql, pg):
    create(mysql)
    subscribe(mysql, pg)
    command(pg, "pause_subscription")
    start = mysql.position()
    mysql.execute("DELETE FROM t WHERE id = 1")
    move_to(pg, mysql.position())
    command(pg, "resume_subscription")
    mysql.execute("DELETE FROM t WHERE id = 2")
    pg.wait_for_sync()
    move_to(pg, start)
    assert records(pg, skip=3) == [("delete", "log", 2, 20), ("delete", "copy", 1, 10)]


def test_an_empty_history_can_be_moved_back_to_record_more(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    start = mysql.position()
    mysql.run("INSERT INTO t VALUES (1, 10)", "DELETE FROM t")
    subscribe(mysql, pg)
    move_to(pg, start)
    assert records(pg) == [("insert", "log", 1, 10), ("delete", "log", 1, 10)]


@pytest.mark.parametrize("wide, value, narrow, wider, big", [
    ("VARCHAR(9)", "'abcdef'", "VARCHAR(2)", "VARCHAR(12)", "'abcdefghijkl'"),
    ("TEXT", "'abcdef'", "CHAR(2)", "VARCHAR(3)", "'abc'"),
    ("BIGINT", "5000000000", "SMALLINT", "BIGINT UNSIGNED", "18446744073709551615"),
    ("DECIMAL(10,2)", "12345678.25", "DECIMAL(5,3)", "DECIMAL(20,0)", "12345678901234567890"),
    ("DOUBLE", "0.123456789012", "FLOAT", "DOUBLE", "1e300"),
    ("DATETIME", "'2020-01-02 03:04:05'", "DATE", "DATETIME(6)", "'2021-01-01 00:00:00.5'")])
def test_a_narrowed_column_keeps_its_old_values(mysql, pg, wide, value, narrow, wider, big):
    mysql.run(f"CREATE TABLE t (id INT PRIMARY KEY, v {wide})",
              f"INSERT INTO t VALUES (1, {value}), (2, NULL)")
    subscribe(mysql, pg)
    before = records(pg)
    mysql.run("SET sql_mode = ''", f"ALTER TABLE t MODIFY v {narrow}")
    assert records(pg) == [*before, *pg.query("SELECT 'copy', 'copy', 1, v FROM t WHERE _id = 3")]
    assert_true(mysql, pg)

    mysql.run(f"ALTER TABLE t MODIFY v {wider}", f"INSERT INTO t VALUES (3, {big})")
    assert records(pg)[:2] == before
    assert_true(mysql, pg)


@with_and_without_key
def test_a_new_column_gets_its_value_in_new_records(mysql, pg, key):
    create(mysql, key)
    subscribe(mysql, pg)
    mysql.run("ALTER TABLE t DROP v", "DELETE FROM t WHERE id > 1",
              "ALTER TABLE t ADD v INT DEFAULT 7, ADD w INT DEFAULT 8")
    assert records(pg, "id, v_dropped, v, w", skip=2) == [
        ("copy", "copy", 3, 30, None, None), ("delete", "log", 2, None, None, None),
        ("delete", "log", 3, None, None, None),
        *([] if key else [("delete", "log", 1, None, None, None)]),
        ("update" if key else "insert", "log", 1, None, 7, 8)]
    assert pg.table_status()["t"]["copies"] == 1
    assert_true(mysql, pg)


def test_a_new_key_starts_the_records_anew(mysql, pg):
    create(mysql)
    subscribe(mysql, pg)
    mysql.run("DELETE FROM t WHERE id > 1", "UPDATE t SET v = 11",
              "ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (v)")
    assert records(pg, skip=6) == [("rekey", "log", None, None), ("copy", "copy", 1, 11)]
    assert_true(mysql, pg)


def test_a_source_column_named_like_ours(mysql, pg):
    mysql.run("CREATE TABLE t (_id INT PRIMARY KEY)", "INSERT INTO t VALUES (7)")
    subscribe(mysql, pg)
    mysql.run("ALTER TABLE t ADD _OP INT", "UPDATE t SET _OP = 8")
    assert records(pg, '_id, _id_, "_OP_"') == [
        ("copy", "copy", 1, 7, None), ("update", "log", 2, 7, 8)]


def test_new_options_while_changes_come(mysql, pg):
    create(mysql)
    pg.subscribe(mysql, options=table_options(
        mysql, t={"mode": "history", "exclude_columns": ["v"]}))
    command(pg, "pause_subscription")
    mysql.execute("DELETE FROM t WHERE id = 1")
    command(pg, "alter_subscription", options=table_options(
        mysql, t={"exclude_columns": None, "column_types": {"id": "bigint"}, "filter": "v < 30"}))
    command(pg, "resume_subscription")
    assert records(pg, table=f"{mysql.name}.t", skip=3) == [
        ("delete", "log", 1, 10), ("delete", "copy", 3, None), ("copy", "copy", 2, 20)]
    assert findings(pg) == [(0, 0, 0)]


def test_a_table_that_the_user_has_partitioned(mysql, pg):
    create(mysql)
    pg.execute(f"""
        CREATE SCHEMA {mysql.name};
        CREATE TABLE {mysql.name}.t (id int, v int, _op text, _commit_time timestamptz, _file text,
                                     _pos bigint, _seq bigint) PARTITION BY RANGE (_commit_time);
        CREATE TABLE part PARTITION OF {mysql.name}.t DEFAULT""")
    subscribe(mysql, pg)
    mysql.execute("UPDATE t SET v = 11 WHERE id = 1")
    unlogged(mysql, "DELETE FROM t WHERE id = 2")
    command(pg, "resync_table", "*.*")
    assert records(pg, "_id, id", skip=3) == [("update", "log", 4, 1), ("delete", "copy", 5, 2)]


def test_a_swap_records_what_differs(mysql, pg):
    create(mysql)
    subscribe(mysql, pg, "t")
    mysql.run("CREATE TABLE _t_gho LIKE t", "INSERT INTO _t_gho SELECT * FROM t WHERE id > 1",
              "RENAME TABLE t TO _t_del, _t_gho TO t", "DROP TABLE _t_del")
    assert records(pg, skip=3) == [("delete", "copy", 1, 10)]


def test_shards_share_a_history(mysql, pg):
    create(mysql)
    mysql.run("CREATE TABLE u LIKE t", "INSERT INTO u SELECT * FROM t")
    pg.subscribe(mysql, options=table_options(mysql, **{
        "*": {"mode": "history", "target": "public.merged", "origin_column": "shard"}}))
    mysql.execute("TRUNCATE t")
    unlogged(mysql, "DELETE FROM u WHERE id = 1")
    command(pg, "resync_table", "*.*")
    assert records(pg, "right(shard, 1), id", "merged", 6) == [
        ("truncate", "log", "t", None), ("delete", "copy", "u", 1)]
    assert findings(pg) == [(0, 0, 0)] * 2


@pytest.mark.parametrize("histories", ["*", "c*"])
def test_cascades_are_recorded_at_any_depth(mysql, pg, histories):
    mysql.run("CREATE TABLE p (k VARCHAR(5) PRIMARY KEY)",
              "CREATE TABLE c (k VARCHAR(5), n INT, v INT, PRIMARY KEY (k, n),"
              f" FOREIGN KEY (k) REFERENCES p (k) {CASCADE})",
              "CREATE TABLE g (id INT PRIMARY KEY, k VARCHAR(5), n INT, FOREIGN KEY (k, n)"
              " REFERENCES c (k, n) ON DELETE SET NULL ON UPDATE CASCADE)",
              f"CREATE TABLE c2 (k VARCHAR(5), FOREIGN KEY (k) REFERENCES p (k) {CASCADE})",
              "INSERT INTO p VALUES ('a'), ('b')", "INSERT INTO c VALUES ('a', 1, 0), ('a', 2, 0)",
              "INSERT INTO g VALUES (1, 'a', 1)", "INSERT INTO c2 VALUES ('a'), ('a'), ('A')")
    subscribe(mysql, pg, histories)
    mysql.run("UPDATE c SET v = 1 WHERE n = 1", "UPDATE c SET k = 'b' WHERE n = 2",
              "DELETE FROM c2 WHERE BINARY k = 'a' LIMIT 1")
    start = mysql.position()
    mysql.run("UPDATE p SET k = 'x' WHERE k = 'a'", "INSERT INTO c VALUES ('X', 3, 0)",
              "DELETE FROM p WHERE k = 'x'")

    assert records(pg, "k, n, v", "c", 5) == [
        ("delete", "cascade", "a", 1, 1), ("insert", "cascade", "x", 1, 1),
        ("insert", "log", "X", 3, 0),
        ("delete", "cascade", "x", 1, 1), ("delete", "cascade", "X", 3, 0)]
    assert pg.query("SELECT _file, _pos, _seq FROM c WHERE _id = 6") == [(*start, 1)]
    assert [(op, k) for op, _, k in records(pg, "lower(k)", "c2", 4)] == [
        *[("delete", "a")] * 2, *[("insert", "x")] * 2, *[("delete", "x")] * 2]
    if histories == "*":
        assert records(pg, "k, n", "g", 1) == [
            ("update", "cascade", "x", 1), ("update", "cascade", None, None)]
    else:
        assert pg.query("TABLE g") == mysql.query("SELECT * FROM g")
    assert {status["copies"] for status in pg.table_status().values()} == {1}
    assert set(findings(pg)) == {(0, 0, 0)}


@pytest.mark.parametrize("key", ["INT", "VARCHAR(700)"])
def test_a_cascade_does_not_scan_the_history(mysql, pg, key):
    mysql.run("CREATE TABLE p (id INT PRIMARY KEY)",
              f"CREATE TABLE t (id {key} PRIMARY KEY, v INT, FOREIGN KEY (v) REFERENCES p (id)"
              f" {CASCADE})")
    fill(mysql, "p", 5000, "n")
    fill(mysql, "t", 5000, "n, n")
    subscribe(mysql, pg, "t")
    mysql.execute("DELETE FROM p WHERE id <= 500")
    assert len(records(pg, skip=5000)) == 500
    command(pg, "drop_subscription")
    statistics = "SELECT {} FROM pg_stat_user_tables WHERE relname = 't'"
    wait_until(lambda: pg.scalar(statistics.format("n_tup_ins")) == 5500)
    assert pg.scalar(statistics.format("seq_tup_read + idx_tup_fetch")) < 50000


def test_a_swap_and_a_restart_before_the_first_copy(mysql, pg):
    mysql.run(*(f"CREATE TABLE {name} (id INT PRIMARY KEY)" for name in "atu"))
    fill(mysql, "a", 1000, "n")
    pg.subscribe(mysql, wait=False, options={
        "copy_rate_limit": 2, "copy_workers": 1, **table_options(mysql, t={"mode": "history"})})
    wait_until(lambda: pg.table_status().get("a", {}).get("rows_copied"))
    mysql.execute("INSERT INTO t VALUES (1)")
    wait_until(lambda: pg.query(f"TABLE {mysql.name}.t"))
    mysql.execute("RENAME TABLE t TO x, u TO t, x TO u")
    wait_until(lambda: pg.query("SELECT FROM mysql_cdc.events WHERE kind = 'ddl'"))
    command(pg, "alter_subscription", options={"copy_rate_limit": None})
    pg.wait_for_sync()
    assert pg.query(f"SELECT _op FROM {mysql.name}.t ORDER BY _id") == [("insert",), ("delete",)]
