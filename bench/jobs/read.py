"""How fast the foreign table and changes() read."""

import shutil
import time
from typing import Iterator

from harness import MySQLDatabase, Position, PostgresDatabase
from harness.folder import Folder, dump_schema

from .. import checksum, peers, workloads
from ..checksum import Checksum, require_equal
from ..job import Job
from ..report import Figure, Result
from ..rig import Rig, backlog_start, create_changelog, mysql_checksums, timed
from ..workloads import COLUMNS, Sysbench, live_source

CHANGELOG_WEIGHT = "CASE left(op, 1) WHEN '+' THEN 1 ELSE -1 END"
COUNT_COLUMNS = "SELECT count(op), count(id), count(k), count(c), count(pad) FROM changelog"

# Where sessions leave the DDL that they have found.
DDL_FILES = "base/pgsql_tmp/pgsql_tmp.mysql_cdc"


def query_seconds(rig: Rig, pg: PostgresDatabase, name: str, sql: str, expected: object,
                  again: bool = False) -> list[float]:
    """Each run has a new session.  Unless `again`, nothing is known of the log's DDL."""
    def measure() -> float:
        shutil.rmtree(pg.server.data / DDL_FILES, ignore_errors=True)
        if again:
            with pg.connect() as other:
                other.query(sql)
        with rig.profiled(name), pg.connect() as session:
            return timed(lambda: require_equal(session.query(sql), [expected], f"{name}'s result"))

    return rig.repeated(measure)


def growth_of(rig: Rig, workload: Sysbench) -> Checksum:
    """What the backlog adds to the table."""
    before = mysql_checksums(rig.source(workload, "before"), workload)["sbtest1"]
    after = mysql_checksums(rig.source(workload, "after"), workload)["sbtest1"]
    return Checksum(after.rows - before.rows, after.total - before.total)


def read_files(rig: Rig, workload: Sysbench) -> Iterator[Result]:
    growth = growth_of(rig, workload)
    source = rig.source(workload, "after")
    with source.connect() as session:
        start = backlog_start(session)
        folder = Folder(session)
        files = [str(path) for path in folder.copy() if path.name >= start.file]
    # As mysqldump --source-data would have written before the backlog.
    place = f"-- CHANGE MASTER TO MASTER_LOG_FILE='{start.file}', MASTER_LOG_POS={start.pos};\n"
    schema = folder.save(
        "schema.sql", place.encode() + dump_schema(source, "--databases", workloads.DATABASE))
    peer, theirs = "", None
    if rig.peers:
        peer = "mysqlbinlog"
        theirs = Figure.rate(workload.changes,
                             peers.mysqlbinlog_on_files(rig, source, files, workload.changes))

    images = 3 * workload.transactions
    with rig.database() as pg:
        folder.add_server(pg, schema_file=schema)
        create_changelog(pg, "sbtest1", start)
        require_equal(checksum.of_postgres(pg, "changelog", COLUMNS, CHANGELOG_WEIGHT), growth,
                      "the sum of the foreign table's rows")
        seconds = query_seconds(rig, pg, "files-foreign-table", COUNT_COLUMNS, (2 * images,) * 5)
        yield Result("read its files through the foreign table",
                     Figure.rate(workload.changes, seconds), peer, theirs, ratio=10)
        seconds = query_seconds(
            rig, pg, "files-changes", "SELECT count(before), count(after)"
            f" FROM mysql_cdc.changes('source', '{start.file}', {start.pos})", (images, images))
        yield Result("read its files through changes()", Figure.rate(workload.changes, seconds),
                     peer, theirs, ratio=2)
    folder.remove()


def read(rig: Rig, workload: Sysbench) -> Iterator[Result]:
    growth = growth_of(rig, workload)
    source = rig.source(workload, "after")
    with source.connect() as session:
        start = backlog_start(session)
    peer, theirs = "", None
    if rig.peers:
        peer = "mysqlbinlog"
        theirs = Figure.rate(workload.changes,
                             peers.mysqlbinlog(rig, source, start, workload.changes))

    # Each transaction has three old rows and three new ones.
    images = 3 * workload.transactions
    with rig.database(source) as pg:
        create_changelog(pg, "sbtest1", start)
        require_equal(checksum.of_postgres(pg, "changelog", COLUMNS, CHANGELOG_WEIGHT), growth,
                      "the sum of the foreign table's rows")
        for again, which in ((False, "first"), (True, "later")):
            seconds = query_seconds(rig, pg, f"foreign-table-{which}", COUNT_COLUMNS,
                                    (2 * images,) * 5, again)
            yield Result(f"read it through the foreign table, the {which} session",
                         Figure.rate(workload.changes, seconds), peer, theirs, ratio=8)

        changes = f"mysql_cdc.changes('source', '{start.file}', {start.pos})"
        seconds = query_seconds(rig, pg, "changes",
                                f"SELECT count(before), count(after) FROM {changes}",
                                (images, images))
        require_equal(checksum.of_postgres(
            pg, f"{changes}, LATERAL (VALUES (-1, before), (1, after)) v (weight, image)"
            " WHERE image IS NOT NULL", [f"image ->> '{column}'" for column in COLUMNS], "weight"),
            growth, "the sum of the rows of changes()")
        yield Result("read it through changes()", Figure.rate(workload.changes, seconds),
                     peer, theirs, ratio=2)

        seconds = query_seconds(rig, pg, "limit", "SELECT op FROM changelog LIMIT 1", ("-U",))
        yield Result("the foreign table's first row, under LIMIT 1",
                     Figure([1000 * run for run in seconds], "ms"))


def poll_once(mysql: MySQLDatabase, pg: PostgresDatabase,
              start: Position) -> tuple[Position, float, int]:
    """Returns the next start, the call's seconds and the bytes that MySQL sent for it."""
    def bytes_sent() -> int:
        return int(mysql.query("SHOW GLOBAL STATUS LIKE 'Bytes_sent'")[0][1])

    mysql.execute(f"INSERT INTO t VALUES ({start.pos}, 0, 'c', 'pad')")
    bytes_before, began = bytes_sent(), time.perf_counter()
    rows = pg.query("SELECT (after ->> 'id')::bigint, file, next_pos"
                    " FROM mysql_cdc.changes('source', %s, %s)", start)
    seconds = time.perf_counter() - began
    require_equal([row[0] for row in rows], [start.pos], "the list of polled ids")
    return Position(*rows[0][1:]), seconds, bytes_sent() - bytes_before


def poll(rig: Rig) -> Iterator[Result]:
    megabytes = min(1000, max(1, round(1000 * rig.scale)))
    with live_source() as mysql, rig.database(mysql.server) as pg:
        mysql.execute("CREATE TABLE filler (bytes LONGBLOB) ENGINE = BLACKHOLE")
        workloads.repeat(mysql, 100 * megabytes, "INSERT INTO filler VALUES (REPEAT('x', 10000))")
        position, _, _ = poll_once(mysql, pg, mysql.position())
        for sessions, reconnect in (("one session", False), ("a new session each", True)):
            times, traffic = [], []
            for _ in range(5 * rig.repeats):
                if reconnect:
                    pg.close()
                    pg.reconnect()
                position, seconds, sent = poll_once(mysql, pg, position)
                times.append(1000 * seconds)
                traffic.append(sent / 1000)
            job = f"poll changes() at the end of a {megabytes:,} MB file, {sessions}"
            yield Result(job, Figure(times, "ms"))
            yield Result(f"{job}: sent by MySQL", Figure(traffic, "kB"))


def jobs(scale: float) -> dict[str, Job]:
    return {
        "read": Job(read, Sysbench(scale)),
        "files": Job(read_files, Sysbench(scale)),
        "poll": Job(poll),
    }
