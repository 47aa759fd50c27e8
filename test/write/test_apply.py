"""Changes on targets of every kind, conflicts, and errors on single rows."""

import pytest

from harness import oracle
from harness.process import wait_until
from harness.syncing import assert_in_sync, command, fill, stays_behind, stopped_on

pytestmark = pytest.mark.servers("any")


@pytest.fixture
def t(mysql):
    """The local name of a source table with three rows."""
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT)",
              "INSERT INTO t VALUES (1, 10), (2, 20), (3, 30)")
    return f"{mysql.name}.t"


def rows(pg, table, columns="*"):
    return pg.query(f"SELECT {columns} FROM {table} ORDER BY 1")


def test_a_start_copies_nothing(mysql, pg, t):
    start = mysql.position()
    mysql.run("INSERT INTO t VALUES (4, 40)", "ALTER TABLE t ADD w INT DEFAULT 7",
              "INSERT INTO t VALUES (5, 50, 5)")
    pg.subscribe(mysql, file=start.file, pos=start.pos)
    assert rows(pg, t) == mysql.query("SELECT * FROM t WHERE id > 3")
    assert pg.table_status()["t"]["copies"] == 0


def test_existing_target_with_other_types_and_columns(mysql, pg, t):
    pg.execute(f"""CREATE SCHEMA {mysql.name};
        CREATE TABLE {t} (serial bigint GENERATED ALWAYS AS IDENTITY, note text DEFAULT 'new',
            "V" text, id numeric, twice numeric GENERATED ALWAYS AS (id * 2) STORED)""")
    pg.subscribe(mysql)
    pg.execute(f"UPDATE {t} SET note = 'mine'")
    mysql.run("BEGIN", "UPDATE t SET v = 11, id = 9 WHERE id = 1", "DELETE FROM t WHERE id = 2",
              "INSERT INTO t VALUES (2, 21)", "COMMIT")
    pg.wait_for_sync()
    assert rows(pg, t, 'id, "V", twice, note, serial') == [
        (2, "21", 4, "new", 4), (3, "30", 6, "mine", 3), (9, "11", 18, "mine", 1)]


def test_a_target_with_rows_is_replaced_only_on_request(mysql, pg, t):
    pg.execute(f"""CREATE SCHEMA {mysql.name}; CREATE TABLE {t} (id int PRIMARY KEY, v int);
                   INSERT INTO {t} VALUES (1, 0), (99, 0)""")
    error = pg.error("SELECT mysql_cdc.create_subscription('sub', 'source', %s)", ([t],))
    assert error.pgcode == "55000" and "replace_existing_rows" in error.diag.message_hint
    pg.subscribe(mysql, options={"replace_existing_rows": True})
    assert_in_sync(mysql, pg)


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_partitioned_target(mysql, pg, key):
    mysql.run(f"CREATE TABLE t (id INT {key}, v INT, j JSON)",
              "INSERT INTO t VALUES (1, 1, '[1]'), (2, 200, NULL), (3, 3, NULL)")
    pg.execute(f"""CREATE SCHEMA {mysql.name}; SET search_path = {mysql.name};
        CREATE TABLE t (id int, v int, j jsonb) PARTITION BY RANGE (v);
        CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (100);
        CREATE TABLE high (j jsonb, v int, id int); ALTER TABLE t ATTACH PARTITION high DEFAULT""")
    pg.subscribe(mysql)
    mysql.run("UPDATE t SET v = 150 WHERE id = 1", "UPDATE t SET id = 4, v = 4 WHERE id = 2",
              "DELETE FROM t WHERE id = 3", "ALTER TABLE t ADD w INT DEFAULT 1")
    if not key:
        mysql.run("INSERT INTO t SELECT * FROM t", "DELETE FROM t WHERE id = 4 LIMIT 1")
    assert_in_sync(mysql, pg)
    assert pg.query("SELECT DISTINCT id FROM high") == [(1,)]


def test_unique_values_swap_past_a_local_unique_index(mysql, pg, t):
    pg.subscribe(mysql)
    pg.execute(f"CREATE UNIQUE INDEX ON {t} (v)")
    worker = pg.status()["pid"]
    mysql.run("BEGIN", "UPDATE t SET v = 0 WHERE id = 2", "UPDATE t SET v = 20 WHERE id = 1",
              "UPDATE t SET v = 10 WHERE id = 2", "COMMIT")
    assert_in_sync(mysql, pg)
    assert pg.status()["pid"] == worker


def test_only_replica_triggers_fire_and_see_each_change(mysql, pg, t):
    pg.subscribe(mysql)
    pg.execute(f"""CREATE TABLE public.seen (n serial, trigger text, v int);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN INSERT INTO public.seen (trigger, v) VALUES (TG_NAME, NEW.v); RETURN NEW; END';
        CREATE TRIGGER plain AFTER UPDATE ON {t} FOR EACH ROW EXECUTE FUNCTION note();
        CREATE TRIGGER replica AFTER UPDATE ON {t} FOR EACH ROW EXECUTE FUNCTION note();
        ALTER TABLE {t} ENABLE REPLICA TRIGGER replica""")
    mysql.run("BEGIN", "UPDATE t SET v = 1 WHERE id = 1", "UPDATE t SET v = 2 WHERE id = 1",
              "COMMIT")
    assert_in_sync(mysql, pg)
    assert pg.query("SELECT trigger, v FROM seen ORDER BY n") == [("replica", 1), ("replica", 2)]


def test_many_equal_rows_without_a_key_are_not_scanned_for_each(mysql, pg):
    mysql.execute("CREATE TABLE t (v INT)")
    fill(mysql, "t", 6000, "n % 3")
    pg.subscribe(mysql)
    mysql.run("UPDATE t SET v = v + 10 LIMIT 3000", "DELETE FROM t LIMIT 5000")
    assert_in_sync(mysql, pg)
    command(pg, "drop_subscription")
    entries_read = "SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname = 't'"
    wait_until(lambda: pg.scalar(entries_read) >= 5000)
    assert pg.scalar(entries_read) < 100000


def test_an_unchanged_large_value_is_not_written_again(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT, b BLOB)",
              "INSERT INTO t VALUES (1, 1, CONCAT(%s))" % ", ".join(["RANDOM_BYTES(1000)"] * 20))
    pg.subscribe(mysql)
    toast = pg.scalar(f"SELECT reltoastrelid::regclass FROM pg_class"
                      f" WHERE oid = '{mysql.name}.t'::regclass")
    chunks = pg.query(f"SELECT DISTINCT chunk_id FROM {toast}")
    mysql.execute("UPDATE t SET v = 2")
    assert_in_sync(mysql, pg)
    assert chunks and pg.query(f"SELECT DISTINCT chunk_id FROM {toast}") == chunks


def cause_three_conflicts(mysql, pg, t):
    pg.execute(f"DELETE FROM {t} WHERE id < 3; INSERT INTO {t} VALUES (4, 0)")
    mysql.run("UPDATE t SET v = 11 WHERE id = 1", "DELETE FROM t WHERE id = 2",
              "INSERT INTO t VALUES (4, 40)")


def test_conflicts_converge_and_are_counted(mysql, pg, t):
    pg.subscribe(mysql)
    cause_three_conflicts(mysql, pg, t)
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)
    assert pg.table_status()["t"]["conflicts"] == 3


def test_conflicts_can_stop_it(mysql, pg, t):
    pg.subscribe(mysql, options={"On-Conflict": " STOP "})
    cause_three_conflicts(mysql, pg, t)
    assert "row (id)=(1) is missing here" in stopped_on(pg)
    command(pg, "alter_subscription", options={"on_conflict": None})
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)


def test_a_missing_row_that_the_log_cannot_supply_is_copied(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT, w INT)", "INSERT INTO t VALUES (1, 1, 1)")
    pg.subscribe(mysql)
    pg.execute(f"DELETE FROM {mysql.name}.t")
    mysql.run("SET binlog_row_image = MINIMAL", "UPDATE t SET v = 2")
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)


def test_an_insert_of_nothing_but_defaults(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT DEFAULT 7 PRIMARY KEY, v INT DEFAULT 8)")
    pg.subscribe(mysql)
    mysql.run("SET binlog_row_image = MINIMAL", "INSERT INTO t VALUES ()")
    assert_in_sync(mysql, pg)


@pytest.mark.parametrize("when", ["copy", "stream"])
def test_two_keys_that_become_one_are_an_error(mysql, pg, when):
    mysql.run("CREATE TABLE t (k VARCHAR(5) COLLATE utf8mb4_bin PRIMARY KEY)",
              "INSERT INTO t VALUES ('a\\0')")
    if when == "stream":
        pg.subscribe(mysql)
    mysql.execute("INSERT INTO t VALUES ('a\u2400')")
    if when == "copy":
        pg.subscribe(mysql, wait=False)
    assert "two keys of the source become the same key" in stopped_on(pg)


def test_replaced_values_are_counted_or_refused(mysql, pg):
    mysql.run("SET sql_mode = ''", "CREATE TABLE t (id INT PRIMARY KEY, d DATE, s TEXT)",
              "INSERT INTO t VALUES (1, '0000-00-00', 'a\\0')")
    pg.subscribe(mysql)
    mysql.run("INSERT INTO t VALUES (2, '2020-00-01', '')", "DELETE FROM t WHERE id = 1")
    assert_in_sync(mysql, pg)
    assert pg.table_status()["t"]["replaced_values"] == 3

    command(pg, "alter_subscription", options={"on_invalid_value": "error"})
    mysql.execute("INSERT INTO t VALUES (3, NULL, '\\0')")
    assert '"s"' in stopped_on(pg)


@pytest.fixture
def fault(mysql, pg, t):
    """Stops on the second of three transactions that come in one batch; gives their starts."""
    pg.subscribe(mysql)
    pg.execute(f"ALTER TABLE {t} ADD CONSTRAINT positive CHECK (v > 0)")
    command(pg, "pause_subscription")
    starts = []
    for values in "(7, 70)", "(6, 60), (5, -1)", "(4, 40)":
        starts.append(mysql.position())
        mysql.execute(f"INSERT INTO t VALUES {values}")
    command(pg, "resume_subscription")
    stopped_on(pg)
    return starts


def test_a_data_error_stops_on_its_transaction_until_fixed(mysql, pg, t, fault):
    status = pg.status()
    assert (status["file"], status["pos"]) == fault[1] and status["sqlstate"] == "23514"
    assert f"insert of {t} row (id)=(5) at {fault[1].file}:{fault[1].pos}" in status["last_error"]
    assert rows(pg, t, "id") == [(1,), (2,), (3,), (7,)] and stays_behind(pg)

    pg.execute(f"ALTER TABLE {t} DROP CONSTRAINT positive")
    assert_in_sync(mysql, pg)
    assert pg.wait_for_state("streaming")["last_error"] is None


def test_skip_transaction(mysql, pg, t, fault):
    command(pg, "skip_transaction")
    pg.wait_for_sync()
    assert rows(pg, t) == mysql.query("SELECT * FROM t WHERE id NOT IN (5, 6)")
    assert pg.error("SELECT mysql_cdc.skip_transaction('sub')").pgcode == "55000"


def test_set_position(mysql, pg, t, fault):
    command(pg, "set_position", *fault[2])
    pg.wait_for_sync()
    assert rows(pg, t) == mysql.query("SELECT * FROM t WHERE id NOT IN (5, 6)")

    pg.execute(f"ALTER TABLE {t} DROP CONSTRAINT positive")
    command(pg, "set_position", *fault[1])
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)


def test_a_failing_table_can_be_set_aside(mysql, pg, t):
    mysql.execute("CREATE TABLE u (id INT PRIMARY KEY)")
    pg.subscribe(mysql, options={"on_error": "set_aside"})
    pg.execute(f"ALTER TABLE {t} ADD CONSTRAINT positive CHECK (v > 0)")
    mysql.run("BEGIN", "INSERT INTO u VALUES (1)", "INSERT INTO t VALUES (4, 4), (5, -1)", "COMMIT",
              "ALTER TABLE t ADD w INT DEFAULT 3", "INSERT INTO u VALUES (2)")
    wait_until(lambda: rows(pg, f"{mysql.name}.u") == [(1,), (2,)])
    status = pg.table_status()["t"]
    assert status["state"] == "error" and "(id)=(5)" in status["last_error"]
    assert len(rows(pg, t)) == 3 and pg.status()["tables_set_aside"] == 1 and stays_behind(pg)

    pg.execute(f"ALTER TABLE {t} DROP CONSTRAINT positive")
    command(pg, "resync_table", t)
    assert_in_sync(mysql, pg, copies=2)


def test_an_error_in_the_copy_names_the_row(mysql, pg, t):
    pg.execute(f"CREATE SCHEMA {mysql.name}; CREATE TABLE {t} (id int, v int CHECK (v <> 20))")
    pg.subscribe(mysql, wait=False)
    assert f"copy of {t} row (id)=(2)" in stopped_on(pg)
    mysql.execute("UPDATE t SET v = 21 WHERE id = 2")
    assert_in_sync(mysql, pg)


@pytest.mark.parametrize("policy", ["stop", "warn"])
def test_other_policies_for_statement_format(mysql, pg, t, policy):
    pg.subscribe(mysql, options={"on_statement": policy})
    mysql.run("SET binlog_format = STATEMENT", "UPDATE t SET v = 4711")
    if policy == "stop":
        assert "UPDATE t SET v = 4711" in stopped_on(pg)
    else:
        pg.wait_for_sync()
        assert "UPDATE t SET v = 4711" in pg.server.log() and rows(pg, t, "v")[0] == (10,)


def test_a_write_hidden_in_a_trigger_is_found(mysql, pg, t):
    mysql.run("CREATE TABLE other (v INT)",
              "CREATE TRIGGER hidden AFTER INSERT ON other FOR EACH ROW UPDATE t SET v = NEW.v")
    pg.subscribe([t])
    mysql.run("SET binlog_format = STATEMENT", "INSERT INTO other VALUES (5)")
    pg.wait_for_sync()
    oracle.assert_table_copied(mysql, pg, "t")


def test_a_prepared_transaction_waits_across_a_restart(mysql, pg, t):
    pg.subscribe(mysql)
    with mysql.connect() as session:
        session.run("XA START 'x'", "INSERT INTO t VALUES (4, 40)", "XA END 'x'", "XA PREPARE 'x'")
        mysql.execute("INSERT INTO t VALUES (5, 50)")
        assert_in_sync(mysql, pg)
        command(pg, "resume_subscription")
        session.execute("XA COMMIT 'x'")
    assert_in_sync(mysql, pg)
