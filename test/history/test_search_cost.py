"""The search for DDL has the log sent once, and serves other sessions."""

import time

import pytest

from harness.log import reset_log
from harness.proxy import Proxy
from harness.reading import changes

pytestmark = pytest.mark.servers("8.4", "mariadb")

# More than the server sends ahead to a reader that stops early.
SIZE = 24_000_000


def write_log(mysql, column):
    """Returns a start, and the rows after it.  Only a search for DDL can name the first rows."""
    mysql.run("CREATE TABLE big (b LONGBLOB)", f"CREATE TABLE t ({column} INT)")
    mysql.purge()
    start = mysql.position()
    for number in range(8):
        mysql.run("BEGIN", f"INSERT INTO t VALUES ({number})",
                  *[f"INSERT INTO big VALUES (REPEAT('x', {SIZE // 32}))"] * 4,
                  f"INSERT INTO t VALUES (-{number})", "COMMIT")
        if number == 3:
            mysql.execute(f"ALTER TABLE t RENAME COLUMN {column} TO later")
            mysql.rotate()
    time.sleep(1)  # A file is remembered only once its first second is over.
    return start, [{column if number <= 3 else "later": value}
                   for number in range(8) for value in (number, -number)]


def rows_from(pg, mysql, start):
    return [row["after"] for row in changes(pg, file=start.file, pos=start.pos,
                                            tables=[f"{mysql.name}.t"]) if row["op"] == "insert"]


def new_session(pg):
    pg.close()
    pg.reconnect()


@pytest.fixture
def proxy(mysql, pg):
    with Proxy(mysql.server) as proxy:
        pg.execute(f"ALTER SERVER source OPTIONS (SET port '{proxy.port}')")
        yield proxy


def received(proxy):
    return sum(flow.received for flow in proxy.flows)


def test_the_log_is_sent_once_for_each_call(mysql, pg, proxy):
    start, rows = write_log(mysql, "a")
    for _ in range(2):
        before = received(proxy)
        assert rows_from(pg, mysql, start) == rows
        assert SIZE < received(proxy) - before < 1.6 * SIZE


def test_another_session_does_not_search_again(mysql, pg, proxy):
    start, rows = write_log(mysql, "a")
    assert rows_from(pg, mysql, start) == rows
    mysql.run("ALTER TABLE t RENAME COLUMN later TO last", "INSERT INTO t VALUES (9)")

    # Without room for a temporary file, a second search would have all sent twice.
    new_session(pg)
    pg.execute("SET temp_file_limit = '2MB'")
    before = received(proxy)
    assert rows_from(pg, mysql, start) == [*rows, {"last": 9}]
    assert received(proxy) - before < 1.6 * SIZE


@pytest.mark.parametrize("megabytes", [2, 18, 70])
def test_the_server_sends_what_the_temporary_file_had_no_room_for(mysql, pg, megabytes):
    start, rows = write_log(mysql, "a")
    pg.execute(f"SET temp_file_limit = '{megabytes}MB'")
    assert rows_from(pg, mysql, start) == rows


def test_what_was_found_in_another_log_is_not_used(mysql, pg):
    for column in ("a", "b"):
        mysql.execute("DROP TABLE IF EXISTS big, t")
        reset_log(mysql)
        start, rows = write_log(mysql, column)
        new_session(pg)
        assert rows_from(pg, mysql, start) == rows


def test_a_subscription_goes_on_from_the_temporary_file_to_the_server(mysql, pg):
    start, _ = write_log(mysql, "a")
    pg.subscribe([f"{mysql.name}.t"], file=start.file, pos=start.pos)
    pg.wait_for_sync()
    mysql.execute("INSERT INTO t VALUES (9)")
    pg.wait_for_sync()
    assert sorted(pg.query(f"SELECT later FROM {mysql.name}.t")) == sorted(
        mysql.query("SELECT later FROM t"))
