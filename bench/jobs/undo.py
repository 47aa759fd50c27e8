"""How fast undo_sql() writes its statements, beside MariaDB's own tool."""

import functools
import subprocess
from typing import Iterator

from harness import MySQLDatabase, MySQLServer, Position

from ..checksum import require_equal
from ..job import Job
from ..report import Figure, Result
from ..rig import Rig, timed
from ..workloads import (C_VALUE, DATABASE, TABLE, create_thousand, insert_thousand, repeat,
                         start_source)


def flashback(rig: Rig, source: MySQLServer, start: Position, changes: int) -> list[float]:
    """It reads the file itself, while undo_sql() reads from the server."""
    command = [str(source.program("mariadb-binlog")), "--no-defaults", "--flashback", "-v",
               str(source.data / start.file)]
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    require_equal(sum(printed.count(b"\n### " + verb) for verb in (
        b"INSERT ", b"UPDATE ", b"DELETE ")), changes, "mariadb-binlog's count of changes")
    return rig.repeated(lambda: timed(
        lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True)))


def undo(rig: Rig, mysql: MySQLDatabase, thousands: int) -> Result:
    """Twice that many rows are updated.  Half are then deleted, and inserted anew."""
    create_thousand(mysql)
    mysql.execute(f"CREATE TABLE t {TABLE}")
    repeat(mysql, 2 * thousands, insert_thousand("t"))
    before, start, changes = mysql.query("CHECKSUM TABLE t"), mysql.rotate(), 4000 * thousands
    mysql.run(f"UPDATE t SET k = 0, c = {C_VALUE}", f"DELETE FROM t WHERE id <= {1000 * thousands}")
    repeat(mysql, thousands, insert_thousand("t"))

    query = f"SELECT * FROM mysql_cdc.undo_sql('source', '{start.file}', 4, '{start.file}')"
    theirs = flashback(rig, mysql.server, start, changes) if rig.peers else None
    with rig.database(mysql.server) as pg:
        def write_out() -> float:
            with rig.profiled("undo"), pg.connect() as session:
                return timed(lambda: session.execute(f"COPY ({query}) TO '/dev/null'"))

        seconds = rig.repeated(write_out)
        script = "\n".join(row[0] for row in pg.query(query))
    subprocess.run(mysql.server.client_command(), input=script.encode(), check=True)
    require_equal(mysql.query("CHECKSUM TABLE t"), before, "the table after the statements")
    return Result(f"undo_sql() of {changes:,} changes on MariaDB", Figure.rate(changes, seconds),
                  "mariadb-binlog --flashback -v" if theirs else "",
                  Figure.rate(changes, theirs) if theirs else None, ratio=1)


def measure(rig: Rig, thousands: int) -> Iterator[Result]:
    source = start_source("mariadb")
    try:
        with source.create_database(DATABASE) as mysql:
            yield undo(rig, mysql, thousands)
    finally:
        source.destroy()


def jobs(scale: float) -> dict[str, Job]:
    return {"undo": Job(functools.partial(measure, thousands=max(1, round(40 * scale))))}
