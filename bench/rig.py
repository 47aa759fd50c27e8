"""The servers that the jobs share, and how a run is set up, timed and checked."""

import contextlib
import dataclasses
import itertools
import os
import signal
import subprocess
import time
from pathlib import Path
from typing import Callable, Iterator, Optional

from harness import MySQLServer, MySQLSession, Position, PostgresDatabase, PostgresServer

from . import checksum
from .checksum import Checksum
from .workloads import COLUMNS, DATABASE, Workload, start_source

TIMEOUT = 1800

Checksums = dict[str, Checksum]

_clone_numbers = itertools.count(1)


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def mysql_checksums(server: MySQLServer, workload: Workload) -> Checksums:
    """Reading every row also warms the buffer pool."""
    with server.connect(DATABASE) as session:
        return {table: checksum.of_mysql(session, table, COLUMNS) for table in workload.tables}


def require_copy(pg: PostgresDatabase, expected: Checksums) -> None:
    for table, wanted in expected.items():
        checksum.require_equal(checksum.of_postgres(pg, f"{DATABASE}.{table}", COLUMNS), wanted,
                               f"the copy of {table}")


def subscribe(pg: PostgresDatabase, tables: list[str]) -> None:
    pg.subscribe([f"{DATABASE}.{table}" for table in tables], wait=False)
    pg.wait_for_sync(timeout=TIMEOUT)


def create_changelog(pg: PostgresDatabase, table: str, start: Position) -> None:
    options = pg.option_list({"database_name": DATABASE, "table_name": table,
                              "source_offset_file": start.file, "source_offset_pos": start.pos})
    pg.execute(f"""
        CREATE FOREIGN TABLE changelog (
            op text OPTIONS (metadata 'op'), id int, k int, c varchar(120), pad varchar(60)
        ) SERVER source OPTIONS ({options})""")


@dataclasses.dataclass
class Backlog:
    """A source that has written a workload, and a paused subscription from before it did."""

    workload: Workload
    source: MySQLServer
    start: Position
    before: Checksums
    after: Checksums
    template: str


class Rig:
    def __init__(self, scale: float, repeats: int, peers: bool, profiles: Optional[Path]) -> None:
        self.scale = scale
        self.repeats = repeats
        self.peers = peers
        self.profiles = profiles
        self.postgres = PostgresServer(
            durable=True, shared_buffers="2GB", max_wal_size="16GB",
            # Otherwise logical replication may wait five seconds to start its worker.
            wal_retrieve_retry_interval="20ms")
        self._sources: dict[str, MySQLServer] = {}

    def close(self) -> None:
        self.postgres.destroy()
        for source in self._sources.values():
            source.destroy()

    def source(self, workload: Workload, stage: str) -> MySQLServer:
        """The source as it was "before" or "after" the workload's backlog."""
        if workload.flavor not in self._sources:
            self._sources[workload.flavor] = start_source(workload.flavor)
        source = self._sources[workload.flavor]
        source.load_data(workload.data() / stage)
        return source

    def repeated(self, measure: Callable[[], float]) -> list[float]:
        return [measure() for _ in range(self.repeats)]

    @contextlib.contextmanager
    def database(self, source: Optional[MySQLServer] = None) -> Iterator[PostgresDatabase]:
        with self.postgres.create_database() as pg:
            if source:
                pg.add_server(source, sslmode="disable")
            settle(pg)
            yield pg
        self.postgres.drop_database(pg.name)

    def freeze(self, pg: PostgresDatabase) -> None:
        """Makes the database a template for clone()."""
        pg.execute("CREATE EXTENSION pg_prewarm")
        pg.execute("VACUUM ANALYZE")
        pg.close()
        with self.postgres.connect() as session:
            session.execute(f"ALTER DATABASE {pg.name} ALLOW_CONNECTIONS false")
            session.execute("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity"
                            " WHERE datname = %s", (pg.name,))

    @contextlib.contextmanager
    def clone(self, template: str) -> Iterator[PostgresDatabase]:
        """A copy of a frozen database, with its tables in shared buffers."""
        name = f"clone{next(_clone_numbers)}"
        with self.postgres.connect() as session:
            session.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY file_copy")
        with self.postgres.connect(name) as pg:
            pg.execute("SELECT pg_prewarm(oid) FROM pg_class WHERE relkind IN ('r', 'i')"
                       " AND relnamespace = %s::regnamespace", (DATABASE,))
            settle(pg)
            yield pg
        self.postgres.drop_database(name)

    @contextlib.contextmanager
    def backlog(self, workload: Workload) -> Iterator[Backlog]:
        source = self.source(workload, "before")
        before = mysql_checksums(source, workload)
        with self.database(source) as pg:
            subscribe(pg, workload.tables)
            pg.execute("SELECT mysql_cdc.pause_subscription('sub')")
            self.freeze(pg)
            self.write_backlog(source, workload)
            with source.connect() as session:
                start = backlog_start(session)
            yield Backlog(workload, source, start, before, mysql_checksums(source, workload),
                          pg.name)

    def write_backlog(self, source: MySQLServer, workload: Workload) -> None:
        """Keeps the empty file in which the subscription stands, so that its log goes on."""
        with source.connect() as session:
            file = source.data / session.position().file
        source.stop()
        contents = file.read_bytes()
        self.source(workload, "after")
        file.write_bytes(contents)

    @contextlib.contextmanager
    def profiled(self, name: str) -> Iterator[None]:
        """With --profile, records the PostgreSQL processes that start inside the block."""
        if self.profiles is None:
            yield
            return
        self.profiles.mkdir(parents=True, exist_ok=True)
        with subprocess.Popen(["perf", "record", "--quiet", "-g", f"--pid={self.postgres.pid}",
                               f"--output={self.profiles / name}.data"]) as perf:
            time.sleep(1)
            try:
                yield
            finally:
                perf.send_signal(signal.SIGINT)


def backlog_start(session: MySQLSession) -> Position:
    return Position(session.binlogs()[2], 4)


def settle(pg: PostgresDatabase) -> None:
    """Keeps the set-up's writes out of the measurement."""
    pg.execute("CHECKPOINT")
    os.sync()
