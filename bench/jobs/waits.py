"""What a copy makes others wait for, and the keys and cascades that can hold a copy up."""

import contextlib
import itertools
import random
import time
from typing import Callable, Iterator

from harness import MySQLDatabase, MySQLSession, PostgresDatabase
from harness.process import wait_until
from harness.syncing import fill, writing

from .. import checksum
from ..checksum import require_equal
from ..job import Job
from ..report import Figure, Result
from ..rig import TIMEOUT, Rig, timed
from ..workloads import C_VALUE, start_source

LONGEST_WAIT_MS = 250
LONGEST_STALL_MS = 1000

COLUMNS = ("id", "k", "c")
FIELDS = "id INT NOT NULL, k INT, c CHAR(120) NOT NULL"

Write = Callable[[MySQLSession, random.Random], object]


@contextlib.contextmanager
def source_database(name: str) -> Iterator[MySQLDatabase]:
    source = start_source("8.4")
    try:
        with source.create_database(name) as mysql:
            yield mysql
    finally:
        source.destroy()


def rows_at(rig: Rig, rows: int) -> int:
    return max(1000, round(rows * rig.scale))


def subscribe(mysql: MySQLDatabase, pg: PostgresDatabase, *tables: str) -> None:
    pg.subscribe([f"{mysql.name}.{table}" for table in tables], wait=False)


def sync(pg: PostgresDatabase) -> None:
    pg.wait_for_sync(timeout=TIMEOUT)


def await_copy(pg: PostgresDatabase, table: str, number: int) -> None:
    def is_copied() -> bool:
        return int(pg.table_status().get(table, {}).get("copies", 0)) >= number

    wait_until(is_copied, timeout=TIMEOUT)


def require_table(mysql: MySQLDatabase, pg: PostgresDatabase, table: str) -> None:
    sync(pg)
    require_equal(checksum.of_postgres(pg, f"{mysql.name}.{table}", COLUMNS),
                  checksum.of_mysql(mysql, table, COLUMNS), f"the copy of {table}")


@contextlib.contextmanager
def timed_writes(mysql: MySQLDatabase, write: Write) -> Iterator[list[float]]:
    """The milliseconds that each write took while the block ran."""
    waits: list[float] = []
    with writing(mysql, lambda session, dice: waits.append(
            1000 * timed(lambda: write(session, dice)))):
        yield waits


def longest_wait(during: str, waits: list[float]) -> Result:
    return Result(f"a writer's longest statement during {during}", Figure([max(waits)], "ms"),
                  limit=LONGEST_WAIT_MS)


def writers(rig: Rig) -> Iterator[Result]:
    def bump(table: str) -> Write:
        return lambda session, dice: session.execute(
            f"UPDATE {table} SET k = k + 1 WHERE id = {dice.randint(1, rows)}")

    rows = rows_at(rig, 500_000)
    tables = {"keyless": ("KEY (id))", "a table without a key"),
              "myisam": ("PRIMARY KEY (id)) ENGINE = MyISAM", "a MyISAM table"),
              "keyed": ("PRIMARY KEY (id))", "an InnoDB table")}
    with source_database("writers") as mysql:
        for table, (rest, description) in tables.items():
            mysql.execute(f"CREATE TABLE {table} ({FIELDS}, {rest}")
            fill(mysql, table, rows, f"n, 0, {C_VALUE}")
            with rig.database(mysql.server) as pg:
                with timed_writes(mysql, bump(table)) as waits:
                    subscribe(mysql, pg, table)
                    sync(pg)
                require_table(mysql, pg, table)
            yield longest_wait(f"the copy of {description}", waits)

        with rig.database(mysql.server) as pg:
            pg.execute(f"""
                CREATE FOREIGN TABLE log (op text OPTIONS (metadata 'op'), id int, k int, c text,
                    file text OPTIONS (metadata 'file'), next_pos int8 OPTIONS (metadata 'next_pos')
                ) SERVER source OPTIONS (database_name '{mysql.name}', table_name 'keyed')""")
            with timed_writes(mysql, bump("keyed")) as waits:
                pg.execute("CREATE TABLE seen AS TABLE log")
            ((file, pos),) = pg.query("SELECT file, next_pos FROM seen ORDER BY 1 DESC, 2 DESC"
                                      " LIMIT 1")
            pg.execute("ALTER FOREIGN TABLE log OPTIONS"
                       f" (ADD source_offset_file '{file}', ADD source_offset_pos '{pos}');"
                       " INSERT INTO seen TABLE log")
            weight = "CASE WHEN op LIKE '+_' THEN 1 ELSE -1 END"
            require_equal(checksum.of_postgres(pg, "seen", COLUMNS, weight),
                          checksum.of_mysql(mysql, "keyed", COLUMNS), "the snapshot and its log")
        yield longest_wait("a foreign table's snapshot", waits)


def cascades(rig: Rig) -> Iterator[Result]:
    def delete_from(table: str) -> Write:
        return lambda session, dice: session.execute(
            f"DELETE FROM {table} WHERE id = {rows - next(deleted) % (rows // 2)}")

    rows = rows_at(rig, 200_000)
    with source_database("cascades") as mysql:
        for table, parent in (("tree", "tree"), ("top", None), ("middle", "top"),
                              ("bottom", "middle")):
            key = f", FOREIGN KEY (k) REFERENCES {parent} (id) ON DELETE CASCADE" if parent else ""
            mysql.execute(f"CREATE TABLE {table} ({FIELDS}, PRIMARY KEY (id){key})")
            fill(mysql, table, rows,
                 f"n, {'NULLIF(n DIV 2, 0)' if table == parent else 'n'}, {C_VALUE}")
        for table, written, way in (("tree", "tree", "to itself"),
                                    ("bottom", "top", "through a table that is left out")):
            deleted = itertools.count()
            with rig.database(mysql.server) as pg:
                with timed_writes(mysql, delete_from(written)) as waits:
                    subscribe(mysql, pg, table)
                    seconds = timed(lambda: await_copy(pg, table, 1))
                require_table(mysql, pg, table)
            yield Result(f"first copy under steady deletes that cascade {way}",
                         Figure.rate(rows, [seconds], "rows/s"))
            yield longest_wait("that copy", waits)


def enum_key(rig: Rig) -> Iterator[Result]:
    def copy(table: str) -> float:
        with rig.database(mysql.server) as pg:
            seconds = timed(lambda: subscribe(mysql, pg, table)) + timed(lambda: sync(pg))
            require_table(mysql, pg, table)
        return seconds

    rows = rows_at(rig, 500_000)
    rates = []
    with source_database("enum_key") as mysql:
        for table, key in (("by_enum", "kind, id"), ("by_integer", "id")):
            mysql.execute(f"CREATE TABLE {table} ({FIELDS}, kind ENUM('z', 'a', 'm') NOT NULL,"
                          f" PRIMARY KEY ({key}))")
            fill(mysql, table, rows, f"n, n, {C_VALUE}, n % 3 + 1")
            rates.append(Figure.rate(rows, rig.repeated(lambda: copy(table)), "rows/s"))
    yield Result("first copy by a key that starts with an ENUM", rates[0], "by an integer key",
                 rates[1], ratio=0.5)


def string_cascades(rig: Rig) -> Iterator[Result]:
    """Queries are counted, since each costs a round trip however far away the source is."""
    def questions() -> int:
        return int(mysql.query("SHOW GLOBAL STATUS LIKE 'Questions'")[0][1])

    rows = rows_at(rig, 100_000)
    deletes = rows // 10
    with source_database("strings") as mysql, rig.database(mysql.server) as pg:
        mysql.run(f"CREATE TABLE parent ({FIELDS}, PRIMARY KEY (c))",
                  f"CREATE TABLE child ({FIELDS}, PRIMARY KEY (id),"
                  " FOREIGN KEY (c) REFERENCES parent (c) ON DELETE CASCADE)")
        fill(mysql, "parent", rows, "n, n, CONCAT('clé ', n)")
        fill(mysql, "child", rows, "n, n, CONCAT('CLE ', n)")
        subscribe(mysql, pg, "parent", "child")
        sync(pg)
        before = questions()
        mysql.run(f"DELETE FROM parent WHERE id <= {deletes // 2}", "ALTER TABLE child ADD v INT",
                  f"DELETE FROM parent WHERE id <= {deletes}")
        sync(pg)
        asked = questions() - before
        require_table(mysql, pg, "child")
    yield Result(f"queries on the source for {deletes:,} cascades on a string key, and one DDL",
                 Figure([asked], "queries"), limit=200)


def last_merge(rig: Rig) -> Iterator[Result]:
    with source_database("last_merge") as mysql, rig.database(mysql.server) as pg:
        for table in ("large", "other"):
            mysql.execute(f"CREATE TABLE {table} ({FIELDS}, PRIMARY KEY (id))")
        fill(mysql, "large", rows_at(rig, 1_500_000), f"n, n, {C_VALUE}")
        subscribe(mysql, pg, "large", "other")
        sync(pg)
        pg.execute(f"UPDATE {mysql.name}.large SET k = 0 WHERE id % 1000 = 0")
        pg.execute("SELECT mysql_cdc.resync_table('sub', %s)", (f"{mysql.name}.large",))
        stalls: list[float] = []
        while pg.table_status()["large"]["copies"] < 2:
            start = time.perf_counter()
            mysql.execute(f"INSERT INTO other VALUES ({len(stalls)}, 0, '')")
            while pg.scalar(f"SELECT count(*) FROM {mysql.name}.other") <= len(stalls):
                if time.perf_counter() > start + TIMEOUT:
                    raise TimeoutError("a row did not arrive")
                time.sleep(0.01)
            stalls.append(1000 * (time.perf_counter() - start))
        require_table(mysql, pg, "large")
    yield Result("another table's longest delay during a second copy", Figure([max(stalls)], "ms"),
                 limit=LONGEST_STALL_MS)


def jobs(scale: float) -> dict[str, Job]:
    return {
        "writers": Job(writers),
        "steady-cascades": Job(cascades),
        "enum-key": Job(enum_key),
        "string-cascades": Job(string_cascades),
        "last-merge": Job(last_merge),
    }
