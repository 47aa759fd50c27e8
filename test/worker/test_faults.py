"""
Money transfers and a keyless ledger, synced through random faults.

FAULTS=200 makes a longer run, on every server; SEED chooses other faults.
"""

import collections
import contextlib
import os
import random
import signal
import threading
import time

import psycopg2
import pymysql
import pytest

from harness import FLAVORS, REPOSITORY, Position, wait_until
from harness.process import run, scratch_folder
from harness.proxy import Proxy
from harness.seeds import SEED
from harness.syncing import assert_in_sync, fill, writing

FAULTS = int(os.environ.get("FAULTS", 50))

ACCOUNTS = 200
OPENING_BALANCE = 1000

# One statement has one snapshot. A transaction that is lost, repeated or torn shows in one
# of the two numbers.
AUDIT = f"""
    SELECT sum(balance), count(*) FILTER (WHERE balance <> {OPENING_BALANCE} + coalesce(moved, 0))
    FROM bank.accounts LEFT JOIN
        (SELECT account AS id, sum(amount) AS moved FROM bank.ledger GROUP BY 1) l USING (id)"""


def transfer(session, chance):
    payer, payee = sorted(chance.sample(range(1, ACCOUNTS + 1), 2))
    amount = chance.choice([-2, -1, 1, 2])
    session.run(f"UPDATE accounts SET balance = balance - {amount} WHERE id = {payer}",
                f"INSERT INTO ledger VALUES ({payer}, {-amount}), ({payee}, {amount})",
                f"UPDATE accounts SET balance = balance + {amount} WHERE id = {payee}")


def charge_fees(session, chance):
    """A transaction of several events, for a fault to land in."""
    session.run("UPDATE accounts SET balance = balance - 1",
                "INSERT INTO ledger SELECT id, -1 FROM accounts",
                f"UPDATE accounts SET balance = balance + {ACCOUNTS} WHERE id = 1",
                f"INSERT INTO ledger VALUES (1, {ACCOUNTS})")


def condense(session, chance):
    """Turns two equal rows of the ledger into one."""
    where = f"WHERE account = {chance.randint(1, ACCOUNTS)} AND amount = -1 LIMIT 1"
    if not (session.execute(f"DELETE FROM ledger {where}") and
            session.execute(f"UPDATE ledger SET amount = -2 {where}")):
        session.execute("ROLLBACK")


def do_business(session, chance):
    try:
        session.execute("BEGIN")
        chance.choices([transfer, condense, charge_fees], [40, 10, 1])[0](session, chance)
        session.execute("COMMIT")
    except (pymysql.OperationalError, pymysql.InterfaceError):
        if session.connection.open:
            raise
        time.sleep(0.1)
        with contextlib.suppress(pymysql.OperationalError):
            session.reconnect()


@contextlib.contextmanager
def auditing(pg):
    """Counts what a reader sees while the block runs: (total, unbalanced accounts, state)."""
    seen = collections.Counter()
    stop = threading.Event()

    def audit():
        while not stop.wait(0.02):
            with contextlib.suppress(psycopg2.OperationalError), pg.connect() as reader:
                while not stop.wait(0.02):
                    state = reader.scalar("SELECT state FROM mysql_cdc.subscription_status")
                    seen[(*reader.query(AUDIT)[0], state)] += 1

    thread = threading.Thread(target=audit)
    thread.start()
    try:
        yield seen
    finally:
        stop.set()
        thread.join()


class Faults:
    """Each method that deck() names is a fault. It ends before the worker has recovered."""

    def __init__(self, mysql, proxy, pg, full_disk_flag):
        self.mysql = mysql
        self.proxy = proxy
        self.pg = pg
        self.full_disk_flag = full_disk_flag

    def deck(self):
        """Those that take a timeout or a long restart come less often."""
        return [self.kill_mysql, *2 * [self.stall, self.half_open],
                *4 * [self.kill_worker, self.kill_postgres, self.kill_dump_thread, self.cut,
                      self.fill_disk]]

    def status(self):
        """Without the columns that ask the source."""
        return self.pg.records("SELECT state, pid, file, pos, sqlstate, last_error "
                               "FROM mysql_cdc.subscription_status")[0]

    def wait_for_retrying(self, sqlstate, cause):
        def retrying():
            status = self.status()
            return (status["state"] == "retrying" and status["sqlstate"].startswith(sqlstate) and
                    cause in status["last_error"])

        wait_until(retrying, 60, f"the state to be retrying, with {sqlstate}", longest_pause=0.02)

    def wait_for_recovery(self):
        end = self.mysql.position()

        def recovered():
            status = self.status()
            return (status["state"] == "streaming" and status["pid"] and
                    Position(status["file"], status["pos"]) > end)

        wait_until(recovered, 60, "the worker to recover", longest_pause=0.02)

    def kill_worker(self):
        server = self.pg.server
        log_start = server.log_size()
        os.kill(self.status()["pid"], signal.SIGKILL)
        wait_until(lambda: "reinitializing" in server.log(log_start), what="a restart")
        server.wait_until_ready()
        self.pg.reconnect()

    def kill_postgres(self):
        self.pg.server.kill()
        self.pg.server.start()
        self.pg.reconnect()

    def kill_mysql(self):
        self.mysql.server.kill()
        self.wait_for_retrying("08", 'server "source"')
        self.mysql.server.start()
        self.mysql.reconnect()

    def kill_dump_thread(self):
        dumps = self.mysql.query(
            "SELECT id FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'")
        self.mysql.execute(f"KILL {max(dumps)[0]}")

    def cut(self):
        self.proxy.cut()

    def stall(self):
        self.proxy.stall()
        self.wait_for_retrying("08", 'server "source"')
        self.proxy.resume()

    def half_open(self):
        self.proxy.half_open()

    def fill_disk(self):
        self.full_disk_flag.touch()
        self.wait_for_retrying("53100", "No space left on device")
        self.full_disk_flag.unlink()


@pytest.fixture
def full_disk_flag(monkeypatch):
    """While this file exists, the tables of the servers that start from now on cannot grow."""
    folder = scratch_folder("full-disk")
    library = folder / "full_disk.so"
    run(["cc", "-shared", "-fPIC", "-o", library, REPOSITORY / "test/harness/full_disk.c", "-ldl"])
    library.chmod(0o755)
    monkeypatch.setenv("LD_PRELOAD", f"{os.environ.get('LD_PRELOAD', '')} {library}")
    monkeypatch.setenv("FULL_DISK_FLAG", str(folder / "flag"))
    return folder / "flag"


@pytest.mark.servers(*(FLAVORS if "FAULTS" in os.environ else ["8.4"]))
@pytest.mark.timeout(6 * FAULTS)
def test_every_transaction_arrives_whole_and_once(flavor, new_mysql, new_postgres, full_disk_flag):
    chance = random.Random(SEED)
    mysql = new_mysql(flavor, "--sync-binlog=1").create_database("bank")
    mysql.run("CREATE TABLE accounts (id INT PRIMARY KEY, balance BIGINT NOT NULL)",
              "CREATE TABLE ledger (account INT, amount INT, KEY (account))")
    fill(mysql, "accounts", ACCOUNTS, f"n, {OPENING_BALANCE}")
    pg = new_postgres().create_database()

    with Proxy(mysql.server) as proxy:
        pg.add_server(proxy, read_timeout=1)
        faults = Faults(mysql, proxy, pg, full_disk_flag)
        deck = faults.deck()
        plan = [deck[number % len(deck)] for number in range(FAULTS)]
        chance.shuffle(plan)
        with writing(mysql, do_business, pause=0.005):
            pg.subscribe(mysql)
            with auditing(pg) as seen:
                for fault in plan:
                    faults.wait_for_recovery()
                    time.sleep(chance.uniform(0, 0.1))
                    fault()
                faults.wait_for_recovery()
        pg.execute("ALTER SERVER source OPTIONS (DROP read_timeout)")
        assert_in_sync(mysql, pg)

    print(collections.Counter(fault.__name__ for fault in plan), seen,
          mysql.scalar("SELECT count(*) FROM ledger"), "rows in the ledger", sep="\n")
    total = ACCOUNTS * OPENING_BALANCE
    assert set(seen) == {(total, 0, "streaming"), (total, 0, "retrying")}
    assert seen.total() > FAULTS
