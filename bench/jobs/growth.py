"""How the cost grows with the number of tables, or of shards: a size, and ten times that."""

import functools
import time
from pathlib import Path
from typing import Callable, Iterable, Iterator

from harness import MySQLDatabase, PostgresDatabase

from .. import checksum
from ..checksum import Checksum, require_equal
from ..job import Job
from ..report import Figure, Result
from ..rig import TIMEOUT, Rig, timed
from ..workloads import C_VALUE, COLUMNS, PAD_VALUE, create_thousand, start_source

# Ten times the size may take ten times as long, with room for noise and colder caches.
LINEAR = 15

FIELDS = "id INT PRIMARY KEY, k INT NOT NULL, c CHAR(120) NOT NULL, pad CHAR(60) NOT NULL"

Seconds = dict[str, float]
Scenario = Callable[[Rig, MySQLDatabase, PostgresDatabase, list[str]], Seconds]


def fill(mysql: MySQLDatabase, table: str, rows: int) -> None:
    mysql.execute(f"INSERT INTO {table} SELECT n, n, {C_VALUE}, {PAD_VALUE} FROM thousand"
                  f" WHERE n <= {rows}")


def first_copy(rig: Rig, mysql: MySQLDatabase, pg: PostgresDatabase, **arguments: object) -> float:
    def copy() -> None:
        pg.subscribe(mysql, "sub", "source", False, **arguments)
        pg.wait_for_sync(timeout=TIMEOUT)

    with rig.profiled(f"{mysql.name}-copy"):
        return timed(copy)


def follow(rig: Rig, mysql: MySQLDatabase, pg: PostgresDatabase, name: str,
           statements: Iterable[str]) -> float:
    """The time to start a worker and catch up with the statements."""
    def resume() -> None:
        pg.execute("SELECT mysql_cdc.resume_subscription('sub')")
        pg.wait_for_sync(timeout=TIMEOUT)

    pg.execute("SELECT mysql_cdc.pause_subscription('sub')")
    mysql.run(*statements)
    with rig.profiled(f"{mysql.name}-{name}"):
        return timed(resume)


def fastest(pg: PostgresDatabase, query: str, expected: object, args: object = None) -> float:
    return min(timed(lambda: require_equal(pg.scalar(query, args), expected, query))
               for _ in range(3))


def idle_cpu(pg: PostgresDatabase) -> float:
    """The worker's CPU time in two seconds without a change."""
    def used() -> float:
        return int(statistics.read_text().split()[0]) / 1e9

    statistics = Path(f"/proc/{pg.status()['pid']}/schedstat")
    before = used()
    time.sleep(2)
    return used() - before


def many_tables(rig: Rig, mysql: MySQLDatabase, pg: PostgresDatabase,
                tables: list[str]) -> Seconds:
    """Each table of the first half cascades from one of the second."""
    def require_copies(some: list[str], columns: tuple[str, ...]) -> None:
        for table in some:
            require_equal(checksum.of_postgres(pg, f"{mysql.name}.{table}", columns),
                          checksum.of_mysql(mysql, table, columns), f"the copy of {table}")

    parents = dict(zip(tables, tables[len(tables) // 2:]))
    for table in reversed(tables):
        key = (f", FOREIGN KEY (k) REFERENCES {parents[table]} (id) ON DELETE CASCADE"
               if table in parents else "")
        mysql.execute(f"CREATE TABLE {table} ({FIELDS}{key})")
        fill(mysql, table, 3)
    seconds = {"the first copy": first_copy(rig, mysql, pg)}
    require_copies(tables, COLUMNS)
    seconds["the idle worker's CPU"] = idle_cpu(pg)
    seconds["subscription_status"] = fastest(
        pg, "SELECT state FROM mysql_cdc.subscription_status", "streaming")
    seconds["table_status"] = fastest(
        pg, "SELECT count(t) FROM (SELECT t::text FROM mysql_cdc.table_status t) s", len(tables))

    patterns = [f"{mysql.name}.*"]
    seconds["an empty call of changes()"] = fastest(
        pg, "SELECT count(*) FROM mysql_cdc.changes('source', %s, %s, tables => %s)", 0,
        (*mysql.position(), patterns))
    pg.execute("SELECT mysql_cdc.create_slot('slot', 'source', %s)", (patterns,))
    seconds["an empty poll of a slot"] = fastest(
        pg, "SELECT count(*) FROM mysql_cdc.get_changes('slot')", 0)

    altered = tables[::5]
    seconds["ADD COLUMN on every fifth"] = follow(
        rig, mysql, pg, "alter", [f"ALTER TABLE {table} ADD v INT DEFAULT 7" for table in altered])
    require_copies(altered, (*COLUMNS, "v"))
    seconds["DROP DATABASE"] = follow(rig, mysql, pg, "drop", [f"DROP DATABASE {mysql.name}"])
    require_equal(pg.scalar("SELECT count(*) FROM pg_tables WHERE schemaname = %s", (mysql.name,)),
                  0, "the number of targets")
    return seconds


def merged_shards(rig: Rig, mysql: MySQLDatabase, pg: PostgresDatabase,
                  shards: list[str]) -> Seconds:
    def require_merged(columns: tuple[str, ...]) -> None:
        parts = [checksum.of_mysql(mysql, shard, columns) for shard in shards]
        require_equal(checksum.of_postgres(pg, "merged", columns),
                      Checksum(*map(sum, zip(*parts))), "the merged table")

    for shard in shards:
        mysql.execute(f"CREATE TABLE {shard} ({FIELDS})")
        fill(mysql, shard, 100)
    seconds = {"the first copy": first_copy(rig, mysql, pg, options={"table_options": {
        "*.*": {"target": "public.merged", "origin_column": "shard"}}})}
    require_merged(COLUMNS)
    seconds["ADD COLUMN on each"] = follow(
        rig, mysql, pg, "add", [f"ALTER TABLE {shard} ADD v INT DEFAULT 7" for shard in shards])
    seconds["DROP COLUMN on each"] = follow(
        rig, mysql, pg, "drop-column", [f"ALTER TABLE {shard} DROP pad" for shard in shards])
    require_merged(("id", "k", "c", "v"))
    seconds["DROP TABLE on each"] = follow(
        rig, mysql, pg, "drop", [f"DROP TABLE {shard}" for shard in shards])
    require_equal(pg.scalar("SELECT count(*) FROM merged"), 0, "the number of rows")
    return seconds


def growth(scenario: Scenario, noun: str, size: int, rig: Rig) -> Iterator[Result]:
    source = start_source("8.4")

    def measure(count: int) -> Seconds:
        with source.create_database(f"{noun}{count}") as mysql, rig.database(source) as pg:
            create_thousand(mysql)
            return scenario(rig, mysql, pg, [f"t{number:05}" for number in range(count)])

    try:
        small, large = measure(size), measure(10 * size)
    finally:
        source.destroy()
    for work in small:
        yield Result(f"{size:,} then {10 * size:,} {noun}, {work}: "
                     f"{Figure([small[work]], 's')}, {Figure([large[work]], 's')}",
                     Figure([large[work] / small[work]], "times"), limit=LINEAR)


def jobs(scale: float) -> dict[str, Job]:
    return {
        "tables": Job(functools.partial(growth, many_tables, "tables",
                                        max(2, round(200 * scale)))),
        "shards": Job(functools.partial(growth, merged_shards, "shards",
                                        max(2, round(100 * scale)))),
    }
