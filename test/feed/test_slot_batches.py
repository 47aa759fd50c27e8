"""A slot that is read a little at a time: its snapshot, and what polling costs the source."""

import pytest

from harness import wait_until
from harness.log import insert, reset_log
from harness.proxy import Proxy
from harness.reading import OP, create_log, global_settings

pytestmark = pytest.mark.servers("8.4", "mariadb")
one_server = pytest.mark.servers("any")


def create_slot(pg, mysql, mode="latest", table="t*"):
    pg.execute("SELECT mysql_cdc.create_slot('s', 'source', %s, options => %s)",
               ([f"{mysql.name}.{table}"], f'{{"startup_mode": "{mode}"}}'))


def get(pg, limit=None, function="get_changes"):
    return pg.records(f"SELECT * FROM mysql_cdc.{function}('s', %s)", (limit,))


def ids(rows):
    return [(row["after"] or row["before"])["id"] for row in rows]


def test_every_snapshot_row_has_its_own_key(mysql, pg):
    for table in ("t_1", "t_2"):
        mysql.run(f"CREATE TABLE {table} (id INT)", f"INSERT INTO {table} VALUES (1), (1), (2)")
    create_slot(pg, mysql, "initial")
    rows = get(pg)
    mysql.execute("INSERT INTO t_1 VALUES (3)")
    rows += get(pg)
    keys = [(row["file"], row["pos"], row["seq"]) for row in rows]
    assert len(keys) == 7 and keys == sorted(set(keys))


@one_server
def test_to_debezium_knows_a_snapshot_row(mysql, pg):
    mysql.run("CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1), (2)")
    create_slot(pg, mysql, "initial")
    assert pg.query("SELECT e->>'op', e#>>'{source,snapshot}' FROM mysql_cdc.get_changes('s') c,"
                    " mysql_cdc.to_debezium(c) e") == [("r", "true")] * 2


def test_a_snapshot_resumes_in_any_session(mysql, pg):
    """The table has no key, spans several blocks, and changes between the batches."""
    mysql.execute("CREATE TABLE t (id INT, pad TEXT, nothing INT)")
    mysql.execute("INSERT INTO t VALUES " + ",".join(
        f"({n}, REPEAT('é', {n * 100}), NULL)" for n in range(50)))
    create_slot(pg, mysql, "initial", "t")
    assert ids(get(pg, 7, "peek_changes")) == list(range(7))
    rows = get(pg, 7)
    mysql.run("DELETE FROM t WHERE id IN (3, 30)", "ALTER TABLE t CHANGE pad text TEXT")
    assert pg.scalar("SELECT state FROM mysql_cdc.slot_status") == "snapshot"

    pg.execute("BEGIN")
    undone = get(pg, 30)
    pg.execute("ROLLBACK")
    with pg.connect() as other:
        assert get(other, 30, "peek_changes") == undone == get(other, 30)
    assert [row["after"] for row in rows + undone] == [
        {"id": n, "pad": "é" * n * 100, "nothing": None} for n in range(37)]

    create_log(pg, mysql, f"{OP}, id int, text text", slot="s")
    assert pg.query("SELECT op, id, length(text) / 100 FROM log") == [
        *(("+I", n, n) for n in range(37, 50)), ("-D", 3, 3), ("-D", 30, 30)]
    assert pg.query("TABLE mysql_cdc.slot_rows") == get(pg) == []


@one_server
def test_a_batch_may_end_between_tables(mysql, pg):
    for table in ("t_1", "t_2"):
        mysql.run(f"CREATE TABLE {table} (id INT)", f"INSERT INTO {table} VALUES (1), (2)")
    create_slot(pg, mysql, "initial")
    first = get(pg, 2)[0]["table_name"]
    for number in (3, 4, 5):
        mysql.run(*(f"INSERT INTO {table} VALUES ({number})" for table in ("t_1", "t_2")))
    batches = [[(row["table_name"] == first, row["after"]["id"]) for row in get(pg, 2)]
               for _ in range(5)]
    assert batches == [[(True, 3), (True, 4)], [(True, 5), (False, 1)], [(False, 2), (False, 3)],
                       [(False, 4), (False, 5)], []]


@pytest.mark.parametrize("rotate", [False, True])
def test_polling_sends_the_backlog_about_once(mysql, bare_pg, rotate):
    with Proxy(mysql.server) as proxy:
        bare_pg.add_server(proxy, sslmode="disable")
        mysql.execute("CREATE TABLE t (id INT, pad TEXT)")
        create_slot(bare_pg, mysql)
        for number in range(60):
            mysql.execute("INSERT INTO t VALUES " + ",".join(
                f"({number * 10 + n}, REPEAT('x', 20000))" for n in range(10)))
            if rotate and number % 10 == 0:
                mysql.rotate()
        backlog = bare_pg.scalar("SELECT lag_bytes FROM mysql_cdc.slot_status")
        earlier = len(proxy.flows)
        query = "SELECT (after->'id')::int FROM mysql_cdc.get_changes('s', 10)"
        assert [key for _ in range(65) for (key,) in bare_pg.query(query)] == list(range(600))
        assert backlog < sum(flow.received for flow in proxy.flows[earlier:]) < 2 * backlog
        # A few logins for the 65 calls: four with Connector/C, six with Oracle's library.
        assert len(proxy.flows) - earlier <= 8

        # No dump is left to keep the server from purging.
        wait_until(lambda: len(mysql.cdc_connections()) == 1, what="the dumps to end")


@one_server
def test_a_kept_connection_is_not_trusted(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT)")
    create_slot(pg, mysql)
    get(pg)
    wait_until(lambda: len(mysql.cdc_connections()) == 1)
    mysql.execute(f"KILL {mysql.cdc_connections()[0]}")
    wait_until(lambda: not mysql.cdc_connections())
    insert(mysql, 1, 2)
    assert ids(get(pg, 1)) == [1]
    pg.execute("ALTER USER MAPPING FOR CURRENT_USER SERVER source OPTIONS (SET password 'wrong')")
    assert "Access denied" in pg.error("SELECT mysql_cdc.get_changes('s')").pgerror


def test_kept_events_do_not_hide_a_reset(mysql, pg):
    reset_log(mysql)
    mysql.execute("CREATE TABLE t (id INT)")
    create_slot(pg, mysql)
    insert(mysql, 1, 2)
    assert ids(get(pg, 1)) == [1]
    mysql.execute("DROP TABLE t")
    reset_log(mysql)
    mysql.execute("CREATE TABLE t (id INT)")
    insert(mysql, 7, 8, 9)
    for _ in range(2):
        assert "was reset" in pg.error("SELECT mysql_cdc.get_changes('s')").pgerror


@pytest.mark.servers("8.4")
def test_transactions_larger_than_a_piece(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT, pad LONGTEXT)")
    create_slot(pg, mysql)
    with global_settings(mysql, binlog_transaction_compression=1), mysql.connect() as compressing:
        for number, (session, count, megabytes) in enumerate([
                (compressing, 1, 0), (compressing, 18, 1), (mysql, 6, 1), (mysql, 1, 17),
                (compressing, 1, 0)]):
            session.execute("INSERT INTO t VALUES " + ",".join(
                [f"({number}, REPEAT('x', {megabytes << 20}))"] * count))
    query = "SELECT min((after->'id')::int), count(*) FROM mysql_cdc.get_changes('s', 1)"
    assert [pg.query(query)[0] for _ in range(6)] == [
        (0, 1), (1, 18), (2, 6), (3, 1), (4, 1), (None, 0)]


@pytest.mark.servers("any")
@pytest.mark.parametrize("renames", [
    ["a TO x, c TO a, x TO c"], ["a TO d", "c TO a"], ["b TO d", "c TO b", "a TO c"],
    ["c TO d", "new TO c"]])
def test_a_table_that_was_read_trades_names_with_one_that_was_not(mysql, pg, renames):
    for n, table in enumerate("abc"):
        mysql.run(f"CREATE TABLE {table} (id INT)", f"INSERT INTO {table} VALUES ({n})")
    pg.execute("SELECT mysql_cdc.create_slot('s', 'source', %s, options => %s)",
               ([f"{mysql.name}.*"], '{"startup_mode": "initial"}'))
    query = "SELECT (after->>'id')::int FROM mysql_cdc.get_changes('s', %s) WHERE op = 'insert'"
    found = pg.query(query, (1,))
    mysql.run("CREATE TABLE new (id INT)", "INSERT INTO new VALUES (3)",
              *(f"RENAME TABLE {pairs}" for pairs in renames))
    for limit in 1, 1, None:
        found += pg.query(query, (limit,))
    assert sorted(found) == [(0,), (1,), (2,), (3,)]
