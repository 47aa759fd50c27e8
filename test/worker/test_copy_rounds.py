"""Copies on several connections, and from far away."""

import os
import signal

import pytest

from harness import oracle
from harness.delay import Delay
from harness.process import wait_until
from harness.proxy import Proxy
from harness.syncing import assert_in_sync, fill, table_options, writing

pytestmark = pytest.mark.servers("any")

READ = b"SELECT `id`, `v`"


@pytest.mark.parametrize("tables, rows", [(1, 100), (6, 5)])
@pytest.mark.parametrize("workers", [1, 3])
def test_copy_workers_is_the_number_of_readers(mysql, bare_pg, workers, tables, rows):
    for number in range(tables):
        mysql.execute(f"CREATE TABLE t{number} (id INT PRIMARY KEY, v INT)")
        fill(mysql, f"t{number}", rows, "n, n")
    with Proxy(mysql.server) as proxy:
        bare_pg.add_server(proxy, sslmode="disable")
        bare_pg.subscribe(mysql, options={"copy_workers": workers, "copy_chunk_rows": 10})
        assert_in_sync(mysql, bare_pg)
        readers = [flow for flow in proxy.flows if READ in flow.sent]
        assert len(readers) == workers
        wait_until(lambda: not any(flow.open for flow in readers))


def test_a_distant_source_gets_no_smaller_chunks(mysql, bare_pg):
    """The small window also makes the later parts arrive while the first is still loaded."""
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(300))")
    fill(mysql, "t", 40000, "n, IF(n % 7, REPEAT(MD5(n), n % 9), NULL)")
    mysql.execute("ANALYZE TABLE t")
    with Delay(mysql.server, round_trip=0.03, window=1 << 18) as far:
        bare_pg.add_server(far, sslmode="disable")
        bare_pg.subscribe(mysql)
        assert 4 <= sum(READ in request for _, request in far.requests) <= 20
        assert_in_sync(mysql, bare_pg)


def test_an_account_with_few_connections(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    fill(mysql, "t", 200, "n, n")
    mysql.run("SET sql_log_bin = 0", "ALTER USER cdc WITH MAX_USER_CONNECTIONS 6")
    try:
        start = pg.server.log_size()
        pg.subscribe(mysql, wait=False, options={"copy_workers": 16, "copy_chunk_rows": 10})
        wait_until(lambda: pg.table_status().get("t", {}).get("state") == "streaming")
    finally:
        mysql.execute("ALTER USER cdc WITH MAX_USER_CONNECTIONS 0")
    assert "so the copy will use one" in pg.server.log(start)
    assert_in_sync(mysql, pg)


def test_a_locked_table_does_not_spoil_its_round(mysql, pg):
    for table in "abc":
        mysql.execute(f"CREATE TABLE {table} (id INT PRIMARY KEY, v INT)")
        fill(mysql, table, 5, "n, n")
    with mysql.connect() as locker:
        locker.execute("LOCK TABLES b WRITE")
        pg.subscribe(mysql, wait=False)
        wait_until(lambda: [status["state"] for _, status in sorted(pg.table_status().items())]
                   == ["streaming", "copying", "streaming"])
    assert_in_sync(mysql, pg)


def test_killed_again_and_again(mysql, new_postgres):
    """A history would show a range that was loaded twice, and any table one that was left out."""
    def write(session, chance):
        table, a, b = chance.choice("abh"), chance.randrange(3000), chance.randrange(3000)
        session.execute(chance.choice([
            f"UPDATE {table} SET v = v + 1 WHERE id = {a}", f"DELETE FROM {table} WHERE id = {a}",
            f"UPDATE {table} SET id = {b} WHERE id = {a}", f"INSERT INTO {table} VALUES ({a}, 0)"]))

    pg = new_postgres().create_database(mysql.server)
    for table in "abh":
        mysql.execute(f"CREATE TABLE {table} (id INT PRIMARY KEY, v INT, KEY (v))")
        fill(mysql, table, 1000, "n * 2, 0")
    with writing(mysql, write):
        pg.subscribe(mysql, wait=False, options={
            "copy_workers": 5, "copy_chunk_rows": 30, "copy_rate_limit": 1500,
            "build_indexes": True, **table_options(mysql, h={"mode": "history"})})
        for kills, rows in enumerate([400, 1300, 2200], 1):
            wait_until(lambda: sum(t["rows_copied"] for t in pg.table_status().values()) > rows,
                       longest_pause=0.02)
            os.kill(wait_until(lambda: pg.status()["pid"]), signal.SIGKILL)
            wait_until(lambda: pg.server.log().count("reinitializing") == kills)
            pg.server.wait_until_ready()
            pg.reconnect()
        pg.wait_for_sync()
    pg.wait_for_sync()
    for table in "ab":
        oracle.assert_table_copied(mysql, pg, table)
        assert pg.scalar("SELECT count(*) FROM pg_index WHERE indrelid = %s::regclass",
                         (f"{mysql.name}.{table}",)) == 2
    assert pg.query(f"""
        SELECT id, v FROM (SELECT DISTINCT ON (id) * FROM {mysql.name}.h ORDER BY id, _id DESC) h
        WHERE _op <> 'delete' ORDER BY id""") == mysql.query("SELECT id, v FROM h ORDER BY id")
    assert not pg.query(f"SELECT id FROM {mysql.name}.h WHERE _op = 'copy'"
                        " GROUP BY id HAVING count(*) > 1")
