"""The other tools. Each function returns the seconds of each run, having checked its result."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path
from typing import Iterator, Optional

from harness import (Installation, MySQLServer, Position, PostgresDatabase, PostgresServer,
                     wait_until)
from harness.process import cached_folder, copy_folder, run, scratch_folder

from . import checksum
from .rig import TIMEOUT, Backlog, Checksums, Rig, mysql_checksums, require_copy, timed
from .workloads import COLUMNS, DATABASE, TABLE, Sysbench, sysbench

TARGET = f"{DATABASE}.sbtest1"


def mysql_replica(rig: Rig, backlog: Backlog) -> list[float]:
    """No binary log of its own, no doublewrite buffer, and no flush at commit."""
    replica = MySQLServer("8.4", "--server-id=2", "--innodb-buffer-pool-size=2G",
                          "--innodb-redo-log-capacity=2G", "--innodb-flush-log-at-trx-commit=0",
                          "--skip-innodb-doublewrite", log_bin=False)

    def catch_up() -> None:
        replica.replicate_from(backlog.source, backlog.start)
        replica.catch_up_with(backlog.source, TIMEOUT)

    def measure() -> float:
        replica.load_data(backlog.workload.data() / "before")
        checksum.require_equal(mysql_checksums(replica, backlog.workload), backlog.before,
                               "the replica at its start")
        os.sync()
        seconds = timed(catch_up)
        checksum.require_equal(mysql_checksums(replica, backlog.workload), backlog.after,
                               "the replica")
        return seconds

    try:
        return rig.repeated(measure)
    finally:
        replica.destroy()


def publisher_data(workload: Sysbench) -> Path:
    """A cluster whose slot "start" lies before the backlog, with the rows of then in "before"."""
    def build(data: Path) -> None:
        print("writing the workload: sysbench oltp_write_only on PostgreSQL", file=sys.stderr)
        with _publisher() as server, server.connect() as pg:
            connection = ["--db-driver=pgsql", f"--pgsql-host={server.host}",
                          f"--pgsql-port={server.port}", "--pgsql-user=postgres",
                          "--pgsql-db=postgres"]
            pg.execute(f"""CREATE SCHEMA {DATABASE};
                           ALTER DATABASE postgres SET search_path = {DATABASE}""")
            sysbench(connection, "prepare", workload.rows)
            pg.execute(f"""CREATE TABLE before AS TABLE {TARGET};
                           CREATE TABLE {DATABASE}.done ();
                           CREATE PUBLICATION everything FOR TABLES IN SCHEMA {DATABASE}""")
            pg.execute("VACUUM ANALYZE")
            pg.execute("SELECT pg_create_logical_replication_slot('start', 'pgoutput')")
            sysbench(connection, "run", workload.rows, workload.transactions)
            pg.execute(f"INSERT INTO {DATABASE}.done DEFAULT VALUES")
            server.stop()
            copy_folder(server.data, data)

    version = Installation.default().version
    return cached_folder(f"bench-publisher-{version}-{workload.rows}", build)


@contextlib.contextmanager
def _publisher(data: Optional[Path] = None) -> Iterator[PostgresServer]:
    server = PostgresServer(data=data, shared_preload_libraries="", wal_level="logical",
                            shared_buffers="1GB", autovacuum=False)
    try:
        yield server
    finally:
        server.destroy()


def _load_file(pg: PostgresDatabase, file: Path) -> None:
    pg.execute(f"""CREATE SCHEMA {DATABASE};
                   CREATE TABLE {TARGET} {TABLE.replace(' PRIMARY KEY', ' NOT NULL')};
                   COPY {TARGET} FROM '{file}';
                   ALTER TABLE {TARGET} ADD PRIMARY KEY (id)""")


def logical_replication(rig: Rig, workload: Sysbench) -> list[float]:
    with _publisher(publisher_data(workload)) as publisher, publisher.connect() as upstream, \
            rig.database() as template:
        expected = {"sbtest1": checksum.of_postgres(upstream, TARGET, COLUMNS)}
        file = publisher.folder / "rows"
        upstream.execute(f"COPY public.before TO '{file}'")
        _load_file(template, file)
        template.execute(f"CREATE TABLE {DATABASE}.done ()")
        rig.freeze(template)

        def catch_up(pg: PostgresDatabase) -> None:
            pg.execute("ALTER SUBSCRIPTION peer ENABLE")
            wait_until(lambda: pg.query(f"TABLE {DATABASE}.done"), TIMEOUT, longest_pause=0.02)

        def measure() -> float:
            upstream.execute("SELECT pg_copy_logical_replication_slot('start', 'peer')")
            with rig.clone(template.name) as pg:
                pg.execute(f"""
                    CREATE SUBSCRIPTION peer
                    CONNECTION 'host={publisher.host} port={publisher.port} user=postgres'
                    PUBLICATION everything
                    WITH (binary, copy_data = false, create_slot = false, enabled = false)""")
                seconds = timed(lambda: catch_up(pg))
                require_copy(pg, expected)
                pg.execute("DROP SUBSCRIPTION peer")
            return seconds

        return rig.repeated(measure)


def mysqlbinlog(rig: Rig, source: MySQLServer, start: Position, changes: int) -> list[float]:
    command = [str(source.program("mysqlbinlog")), "--no-defaults", "--read-from-remote-server",
               f"--host={source.host}", f"--port={source.port}", "--user=root",
               "--ssl-mode=DISABLED", "--to-last-log", "-v", "--base64-output=DECODE-ROWS",
               start.file]
    return printing_seconds(rig, command, changes)


def mysqlbinlog_on_files(rig: Rig, source: MySQLServer, files: list[str],
                         changes: int) -> list[float]:
    return printing_seconds(rig, [str(source.program("mysqlbinlog")), "--no-defaults", "-v",
                                  "--base64-output=DECODE-ROWS", *files], changes)


def printing_seconds(rig: Rig, command: list[str], changes: int) -> list[float]:
    with subprocess.Popen(command, stdout=subprocess.PIPE) as reader:
        printed = subprocess.run(["grep", "-acE", "^### (INSERT|UPDATE|DELETE) "],
                                 stdin=reader.stdout, stdout=subprocess.PIPE).stdout
    checksum.require_equal(int(printed), changes, "mysqlbinlog's count of changes")
    return rig.repeated(lambda: timed(
        lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True)))


def pgloader(rig: Rig, source: MySQLServer, expected: Checksums) -> list[float]:
    def measure() -> float:
        with rig.database() as pg:
            seconds = timed(lambda: run([
                "pgloader", "--root-dir", scratch_folder("pgloader"),
                f"mysql://{source.user}:{source.password}@{source.host}:{source.port}/{DATABASE}",
                f"postgresql://postgres@{rig.postgres.host}:{rig.postgres.port}/{pg.name}"]))
            require_copy(pg, expected)
        return seconds

    return rig.repeated(measure)


def copy_from_file(rig: Rig, source: MySQLServer, expected: Checksums) -> list[float]:
    file = scratch_folder("copy") / "rows"
    with file.open("wb") as rows:
        subprocess.run([*source.client_command(), "--batch", "--skip-column-names", "--quick",
                        "--execute", f"SELECT * FROM {TARGET}"], stdout=rows, check=True)
    file.chmod(0o644)

    def measure() -> float:
        with rig.database() as pg:
            seconds = timed(lambda: _load_file(pg, file))
            require_copy(pg, expected)
        return seconds

    return rig.repeated(measure)
