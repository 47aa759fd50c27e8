"""A subscription compares its tables with the source by itself."""

import threading
import time

import pytest

from harness import oracle, secrets
from harness.checks import OFTEN, assert_no_alarm, differences, unthrottle
from harness.process import wait_until
from harness.proxy import Proxy
from harness.syncing import command, fill, table_options, writing

pytestmark = pytest.mark.servers("5.7", "8.4", "mariadb")
on_one_server = pytest.mark.servers("any")


@pytest.fixture(autouse=True)
def unthrottled(pg):
    unthrottle(pg)


def events(pg, kind):
    return pg.query("SELECT table_name, detail FROM mysql_cdc.events WHERE kind = %s"
                    " ORDER BY recorded_at", (kind,))


def checkers(pg):
    return pg.scalar("SELECT count(*) FROM pg_stat_activity WHERE backend_type ="
                     " 'mysql_cdc checker' AND datname = current_database()")


def test_damage_of_each_kind_is_found_and_repaired(mysql, pg):
    tables = ["unlogged", "edited", "keyless", "soft", "history", "shard_1", "shard_2", "filtered"]
    for table in tables:
        key = "" if table == "keyless" else "PRIMARY KEY"
        mysql.run(f"CREATE TABLE {table} (id INT {key}, v INT)",
                  f"INSERT INTO {table} VALUES (1, 10), (2, 20), (3, 30), (4, 40), (5, 50)")
    pg.subscribe(mysql, target_schema="public", options=table_options(
        mysql, soft={"mode": "soft_delete"}, history={"mode": "history"},
        filtered={"filter": "v > 10"},
        **{"shard_*": {"target": "public.merged", "origin_column": "origin"}}))
    mysql.run("DELETE FROM soft WHERE id = 5", "UPDATE history SET v = 0 WHERE id = 5",
              "SET sql_log_bin = 0", "UPDATE unlogged SET v = 0 WHERE id = 1",
              "INSERT INTO unlogged VALUES (6, 60)", "SET sql_log_bin = 1")
    pg.wait_for_sync()
    pg.execute("""
        INSERT INTO edited VALUES (0, 0); DELETE FROM edited WHERE id = 1;
        UPDATE edited SET v = NULL WHERE id = 2; UPDATE edited SET v = 70 - v WHERE id IN (3, 4);
        INSERT INTO keyless VALUES (1, 10), (1, 10);
        UPDATE soft SET _deleted_at = CASE id WHEN 1 THEN now() END;
        DELETE FROM history WHERE v = 0;
        UPDATE merged SET v = 0 WHERE id = 1 AND origin LIKE '%shard_2';
        INSERT INTO filtered VALUES (1, 10)""")
    assert {row["verified_at"] for row in pg.table_status().values()} == {None}

    command(pg, "alter_subscription", options=OFTEN)
    assert differences(pg) == {"unlogged": 2, "edited": 5, "keyless": 2, "soft": 2, "history": 1,
                               "shard_1": 0, "shard_2": 1, "filtered": 1}
    assert pg.status()["warning"].startswith(f"table {mysql.name}.edited differs")
    assert ("history", "0 missing, 0 extra, 1 different: different (5)") in events(pg, "difference")
    assert events(pg, "repair") == []

    command(pg, "alter_subscription", options={"on_difference": "Repair"})
    assert differences(pg) == dict.fromkeys(tables, 0)
    assert pg.status()["warning"] is None
    assert sorted(table for table, _ in events(pg, "repair")) == sorted({*tables} - {"shard_1"})
    for table, rows in {
            "unlogged": "unlogged", "edited": "edited", "keyless": "keyless",
            "soft": "soft WHERE _deleted_at IS NULL",
            "history": "(SELECT DISTINCT ON (id) * FROM history ORDER BY id, _id DESC) h",
            "shard_2": "merged WHERE origin LIKE '%shard_2'"}.items():
        assert pg.query(f"SELECT id, v FROM {rows} ORDER BY 1") == mysql.query(
            f"SELECT id, v FROM {table} ORDER BY 1")
    assert pg.scalar("SELECT min(v) FROM filtered") == 20


@on_one_server
def test_no_false_alarm_under_writes(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "CREATE TABLE keyless (v INT)",
              "CREATE TABLE words (id VARCHAR(9) PRIMARY KEY)")
    fill(mysql, "t", 300, "n, 0")
    fill(mysql, "words", 1200, "CONCAT(ELT(n % 3 + 1, 'a', 'B', '_'), n)")

    def write(session, chance):
        n = chance.randrange(300)
        session.execute(chance.choice([
            f"UPDATE t SET v = v + 1 WHERE id = {n}", f"DELETE FROM t WHERE id = {n}",
            f"INSERT IGNORE INTO t VALUES ({n}, 0)", f"INSERT INTO keyless VALUES ({n % 5})",
            f"DELETE FROM keyless WHERE v = {n % 5} LIMIT 1",
            f"INSERT IGNORE INTO words VALUES ('Z{n}')", f"DELETE FROM words WHERE id = 'Z{n}'"]))

    with writing(mysql, write, pause=0.01):
        pg.subscribe(mysql, options=OFTEN)
        assert_no_alarm(pg)


@pytest.mark.servers("5.7")
def test_no_lock_is_taken_on_a_busy_source_without_gtids(mysql, pg):
    """There a copy needs a locking read, to prove that it sees all that is in the log."""
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    with Proxy(mysql.server) as proxy, mysql.connect() as busy:
        pg.add_server(proxy, "watched", sslmode="disable")
        pg.subscribe(mysql, server="watched", target_schema="public")
        pg.execute("DELETE FROM t")
        mysql.run("INSERT INTO t VALUES (2)", "DO GET_LOCK(DATABASE(), 0)")
        statement = threading.Thread(target=busy.execute, args=("DO GET_LOCK(DATABASE(), 120)",))
        statement.start()
        before = len(proxy.flows)
        command(pg, "alter_subscription", options=OFTEN)
        wait_until(lambda: pg.table_status()["t"]["differences"] == 1, 100)
        mysql.execute("DO RELEASE_LOCK(DATABASE())")
        statement.join()
        sent = b"".join(flow.sent for flow in proxy.flows[before:])
        assert b"performance_schema.threads" in sent
        assert b"LOCK IN SHARE MODE" not in sent and b"SERIALIZABLE" not in sent


@on_one_server
def test_masked_values_stay_out_of_what_a_check_stores(mysql, pg):
    assert_no_secret = secrets.watch(pg, "hush")
    mysql.execute("CREATE TABLE t (id VARCHAR(9) PRIMARY KEY, email VARCHAR(9), pin VARCHAR(9))")
    fill(mysql, "t", 1100, "CONCAT('hush', n), 'hush', 'hush'")
    pg.subscribe(mysql, target_schema="public", options=table_options(mysql, t={
        "transform": {"id": "md5(id)", "email": "md5(email)"}, "exclude_columns": ["pin"]}))
    mysql.run("SET sql_log_bin = 0", "UPDATE t SET email = 'hush!' WHERE id = 'hush7'")
    command(pg, "alter_subscription", options={**OFTEN, "on_difference": "repair"})
    assert differences(pg) == {"t": 0}
    assert pg.scalar("SELECT count(*) FROM t WHERE email = md5('hush' || '!')") == 1
    assert_no_secret()


@on_one_server
def test_rejected_rows_are_no_difference(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY)", "CREATE TABLE u LIKE t",
              "INSERT INTO t VALUES (1), (-1)")
    pg.execute("CREATE TABLE t (id int CONSTRAINT positive CHECK (id > 0))")
    pg.subscribe(mysql, target_schema="public", options={**OFTEN, "on_error": "reject_row"})
    wait_until(lambda: pg.table_status()["u"]["verified_at"], 60)
    pg.execute("ALTER TABLE t DROP CONSTRAINT positive")
    command(pg, "retry_rejected_rows")
    assert_no_alarm(pg)


@on_one_server
def test_a_table_without_a_copy_is_checked_once_it_is_whole(mysql, pg):
    mysql.run("CREATE TABLE old (id INT PRIMARY KEY)", "INSERT INTO old VALUES (1)")
    pg.subscribe(mysql, target_schema="public", options={**OFTEN, "startup_mode": "latest-offset"})
    mysql.run("RENAME TABLE old TO older", "CREATE TABLE young (id INT PRIMARY KEY)")
    pg.wait_for_sync()
    wait_until(lambda: pg.table_status()["young"]["verified_at"])
    assert pg.scalar("SELECT sum(missing) FROM mysql_cdc.verify('sub')") == 1
    assert pg.table_status()["older"]["differences"] is None and pg.status()["warning"] is None

    pg.execute("SELECT mysql_cdc.verify('sub', repair => true); DELETE FROM older")
    assert differences(pg) == {"older": 1, "young": 0}
    command(pg, "resync_table", f"{mysql.name}.older")
    pg.wait_for_sync()
    assert pg.status()["warning"] is None


@on_one_server
def test_a_check_stops_with_its_subscription_and_resumes(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    fill(mysql, "t", 3000, "n, 0")
    pg.subscribe(mysql, target_schema="public")
    pg.execute("UPDATE t SET v = 1 WHERE id IN (1, 3000)")

    # This holds the check up when it stores that it is complete.
    pg.execute("""
        CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
        CREATE TRIGGER hold BEFORE UPDATE ON mysql_cdc.table_checks FOR EACH ROW
            WHEN (NEW.finished) EXECUTE FUNCTION hold();
        ALTER TABLE mysql_cdc.table_checks ENABLE ALWAYS TRIGGER hold;
        SELECT pg_advisory_lock(1)""")
    command(pg, "alter_subscription", options=OFTEN)
    wait_until(lambda: pg.query("SELECT FROM mysql_cdc.table_checks WHERE resume_key = '{1000}'"))
    command(pg, "pause_subscription")
    wait_until(lambda: checkers(pg) == 0)
    pg.execute("SELECT pg_advisory_unlock(1)")
    time.sleep(0.3)
    assert checkers(pg) == 0 and pg.table_status()["t"]["verified_at"] is None

    # A check that began anew would count this row too.
    pg.execute("""UPDATE t SET v = 1 WHERE id = 2; CREATE TABLE results (differences bigint);
        CREATE OR REPLACE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN INSERT INTO public.results VALUES (NEW.differences); RETURN NEW; END'""")
    command(pg, "resume_subscription")
    assert wait_until(lambda: pg.query("SELECT * FROM results"), 60)[0] == (2,)


@on_one_server
def test_off_means_off_and_a_cutover_ends_it(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    for wrong in "-1 day", "soon", "1000 years":
        error = pg.error("SELECT mysql_cdc.create_subscription('sub', 'source', %s, options => %s)",
                         ([f"{mysql.name}.*"], f'{{"verify_interval": "{wrong}"}}'))
        assert "verify_interval" in error.pgerror
    pg.subscribe(mysql, target_schema="public", options={"verify_interval": 0})
    time.sleep(0.3)
    assert pg.table_status()["t"]["verified_at"] is None

    command(pg, "alter_subscription", options={**OFTEN, "on_difference": "repair"})
    assert differences(pg) == {"t": 0}
    pg.execute("SELECT mysql_cdc.cutover('sub')")
    pg.execute("INSERT INTO t VALUES (2)")
    time.sleep(0.5)
    assert checkers(pg) == 0 and pg.scalar("SELECT count(*) FROM t") == 2


@on_one_server
def test_a_check_gives_way_to_ddl(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    pg.execute("""CREATE FUNCTION slow() RETURNS boolean IMMUTABLE LANGUAGE sql AS
        $$ SELECT count(pg_sleep(600)) >= 0 FROM pg_stat_activity WHERE pid = pg_backend_pid()
            AND backend_type = 'mysql_cdc checker' $$""")
    pg.subscribe(mysql, options={**OFTEN, **table_options(mysql, t={"filter": "public.slow()"})})
    wait_until(lambda: pg.query("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
    mysql.run("ALTER TABLE t ADD v INT", "INSERT INTO t VALUES (2, 2)")
    pg.wait_for_sync(timeout=20)
    oracle.assert_copied(mysql, pg)
    assert events(pg, "error") == []


@on_one_server
def test_what_cannot_be_checked_or_repaired_is_shown(mysql, pg):
    mysql.run("CREATE TABLE a (id INT PRIMARY KEY, v INT)", "INSERT INTO a VALUES (1, 1)",
              "CREATE TABLE b LIKE a", "INSERT INTO b VALUES (1, 1)")
    pg.execute("CREATE TABLE a (id int, v smallint); CREATE TABLE b (id int, v int CHECK (v < 9))")
    pg.subscribe(mysql, target_schema="public")
    mysql.run("SET sql_log_bin = 0", "UPDATE a SET v = 99999", "UPDATE b SET v = 9")
    command(pg, "alter_subscription", options={**OFTEN, "on_difference": "repair"})
    wait_until(lambda: pg.table_status()["b"]["verified_at"], 60)
    assert pg.table_status()["b"]["differences"] == 1
    wait_until(lambda: "a could not be checked: value 99999" in pg.status()["warning"], 60)
    assert pg.status()["state"] == "streaming"


@on_one_server
def test_a_large_repair_is_left_to_a_second_copy(mysql, pg):
    mysql.run("CREATE TABLE t (v INT)", "INSERT INTO t VALUES (1)")
    pg.subscribe(mysql, target_schema="public")
    pg.execute("INSERT INTO t SELECT generate_series(1, 21000)")
    command(pg, "alter_subscription", options={**OFTEN, "on_difference": "repair"})
    wait_until(lambda: pg.table_status()["t"]["copies"] == 2, 60)
    assert pg.query("SELECT v FROM t") == [(1,)]


@on_one_server
def test_a_checker_makes_room_for_a_worker(mysql, new_postgres):
    """Of the default 8 processes, PostgreSQL's launcher and ours take two."""
    pg = new_postgres(max_worker_processes=8).create_database(mysql.server)
    unthrottle(pg)
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    for number in range(5):
        pg.subscribe(mysql, f"sub{number}", target_schema=f"s{number}", options=OFTEN)
    wait_until(lambda: pg.scalar("SELECT count(verified_at) FROM mysql_cdc.table_status") == 5, 60)
    pg.subscribe(mysql, "last", target_schema="last")
    assert pg.query("SELECT DISTINCT state FROM mysql_cdc.subscription_status") == [("streaming",)]
