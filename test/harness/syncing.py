"""Helpers for tests of subscriptions."""

import contextlib
import json
import random
import threading
import time
from typing import Any, Callable, Iterator

import pymysql

from . import oracle
from .mysql import MySQLDatabase, MySQLSession
from .postgres import PostgresDatabase
from .process import wait_until
from .seeds import SEED

# Duplicate keys, deadlocks and foreign keys refuse some random writes.
REFUSED_WRITES = {1062, 1205, 1213, 1451, 1452, 1761, 1762}


def fill(mysql: MySQLSession, table: str, rows: int, values: str) -> None:
    """Inserts rows whose values are SQL in n, which counts from 1."""
    digit = " UNION ALL ".join(f"SELECT {number} AS d" for number in range(10))
    places = range(len(str(rows - 1)))
    number = " + ".join(f"d{place}.d * {10 ** place}" for place in places)
    digits = ", ".join(f"({digit}) d{place}" for place in places)
    mysql.execute(f"INSERT INTO {table} SELECT {values} FROM (SELECT 1 + {number} AS n"
                  f" FROM {digits}) numbers WHERE n <= {rows} ORDER BY n")


@contextlib.contextmanager
def writing(mysql: MySQLDatabase, write: Callable[[MySQLSession, random.Random], object],
            writers: int = 2, pause: float = 0.002) -> Iterator[None]:
    """Calls write() over and over, in seeded threads, while the block runs."""
    stop = threading.Event()
    failures: list[Exception] = []
    written = [0] * writers

    def work(seed: int) -> None:
        chance = random.Random(f"{SEED} {seed}")
        with mysql.connect() as session:
            while not stop.wait(pause):
                try:
                    write(session, chance)
                    written[seed] += 1
                except Exception as error:
                    if not isinstance(error, pymysql.Error) or error.args[0] not in REFUSED_WRITES:
                        failures.append(error)
                        return
                    session.execute("ROLLBACK")

    threads = [threading.Thread(target=work, args=(seed,)) for seed in range(writers)]
    for thread in threads:
        thread.start()
    try:
        wait_until(lambda: all(written) or failures, what="the first writes")
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    if failures:
        raise failures[0]


def assert_in_sync(mysql: MySQLDatabase, pg: PostgresDatabase, copies: int = 1) -> None:
    """The copy equals the source, with no conflict, and no table copied more often than that."""
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)
    for table, status in pg.table_status().items():
        assert status["copies"] <= copies, f"{table} was copied {status['copies']} times"
        assert status["conflicts"] == 0, f"{table} had conflicts"


def stopped_on(pg: PostgresDatabase, name: str = "sub") -> str:
    """Waits for the state "error", and returns the error."""
    return str(pg.wait_for_state("error", name)["last_error"])


def command(pg: PostgresDatabase, function: str, *arguments: Any, **named: Any) -> Any:
    """Calls a function on the subscription "sub". Dictionaries become JSON."""
    values = [json.dumps(value) if isinstance(value, dict) else value
              for value in (*arguments, *named.values())]
    places = ["%s"] * len(arguments) + [f"{key} => %s" for key in named]
    return pg.scalar(f"SELECT mysql_cdc.{function}({', '.join(['%s', *places])})",
                     ("sub", *values))


def table_options(mysql: MySQLDatabase, **tables: dict[str, Any]) -> dict[str, Any]:
    return {"table_options": {f"{mysql.name}.{table}": options
                              for table, options in tables.items()}}


def stays_behind(pg: PostgresDatabase) -> bool:
    time.sleep(0.1)
    return not command(pg, "wait_for_sync", "300 ms")
