"""How the cost of reading grows with the DDL on one table, in a log of many files."""

import functools

from harness import MySQLDatabase, PostgresDatabase

from ..checksum import require_equal
from ..job import Job
from ..rig import Rig, timed
from .growth import Seconds, growth

STATEMENTS_A_FILE = 10


def renamed_often(rig: Rig, mysql: MySQLDatabase, pg: PostgresDatabase,
                  names: list[str]) -> Seconds:
    """The column takes each name in turn, and gets one row under it."""
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, first INT)")
    mysql.purge()
    start = mysql.position()
    for number, (old, new) in enumerate(zip(["first", *names], names)):
        mysql.run(f"ALTER TABLE t RENAME COLUMN {old} TO {new}",
                  f"INSERT INTO t VALUES ({number}, {number})")
        if number % STATEMENTS_A_FILE == 0:
            mysql.rotate()

    def read() -> None:
        rows = pg.query("SELECT after FROM mysql_cdc.changes('source', %s, %s)"
                        " WHERE op = 'insert'", start)
        require_equal(rows, [({"id": number, name: number},) for number, name in enumerate(names)],
                      "the list of rows")

    def follow() -> None:
        pg.subscribe([f"{mysql.name}.t"], "sub", "source", True, file=start.file, pos=start.pos)

    with rig.profiled(f"{mysql.name}-read"):
        seconds = {"changes()": timed(read)}
    with rig.profiled(f"{mysql.name}-follow"):
        seconds["a subscription"] = timed(follow)
    require_equal(pg.query(f"SELECT id, {names[-1]} FROM {mysql.name}.t ORDER BY id"),
                  mysql.query("SELECT * FROM t ORDER BY id"), "the copy")
    return seconds


def jobs(scale: float) -> dict[str, Job]:
    return {"ddl": Job(functools.partial(growth, renamed_often, "renames",
                                         max(2, round(300 * scale))))}
