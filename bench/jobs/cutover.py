"""How long the application has to wait for cutover(), beside the time of the copy."""

from typing import Iterator

from harness import MySQLDatabase, MySQLServer, PostgresDatabase

from ..checksum import require_equal
from ..job import Job
from ..report import Figure, Result
from ..rig import TIMEOUT, Rig, subscribe, timed
from ..workloads import C_VALUE, DATABASE, PAD_VALUE, Workload, repeat

CHANGES = 1000


class Shop(Workload):
    """Parents and their children, in two sizes. The larger has ten times the rows."""

    title = "tables with a unique index, another index and a foreign key"

    def __init__(self, scale: float) -> None:
        super().__init__(scale)
        self.rows = {"small": 2 * self.scaled(25_000), "large": 20 * self.scaled(25_000)}

    def create_tables(self, mysql: MySQLDatabase) -> None:
        for size, rows in self.rows.items():
            columns = "id INT AUTO_INCREMENT PRIMARY KEY, k INT, c CHAR(120), pad CHAR(60)"
            mysql.run(f"CREATE TABLE {size}_parent ({columns}, UNIQUE (k)) COLLATE utf8mb4_bin",
                      f"""CREATE TABLE {size}_child ({columns}, FOREIGN KEY (k)
                          REFERENCES {size}_parent (id) ON DELETE CASCADE) COLLATE utf8mb4_bin""")
            repeat(mysql, rows // 1000, *(
                f"INSERT INTO {size}_{table} SELECT i * 1000 + n, i * 1000 + n, {C_VALUE},"
                f" {PAD_VALUE} FROM thousand" for table in ("parent", "child")))

    def write_backlog(self, mysql: MySQLDatabase) -> None:
        """The job writes its own changes."""


def cut_over(pg: PostgresDatabase) -> None:
    pg.execute("SELECT count(*) FROM mysql_cdc.cutover('sub')")


def migrate(rig: Rig, source: MySQLServer, size: str) -> tuple[float, float, float]:
    """The seconds of the copy, the preparation and the cutover."""
    with rig.database(source) as pg, source.connect(DATABASE) as mysql:
        copy = timed(lambda: subscribe(pg, [f"{size}_parent", f"{size}_child"]))
        prepare = timed(lambda: require_equal(
            pg.query("SELECT object FROM mysql_cdc.prepare_cutover('sub') WHERE blocks_cutover"),
            [], "the steps that would fail"))
        mysql.execute(f"DELETE FROM {size}_parent ORDER BY id LIMIT {CHANGES // 10}")
        mysql.execute(f"INSERT INTO {size}_child (k) SELECT id FROM {size}_parent LIMIT {CHANGES}")
        pg.wait_for_sync(timeout=TIMEOUT)
        pg.reconnect()
        cutover = timed(lambda: cut_over(pg))
        require_equal(pg.scalar(f"SELECT count(*) FROM {DATABASE}.{size}_child"),
                      mysql.scalar(f"SELECT count(*) FROM {size}_child"), "the number of children")
        require_equal(pg.error(f"INSERT INTO {DATABASE}.{size}_child (k) VALUES (0)").pgcode,
                      "23503", "the error for an orphan")
    return copy, prepare, cutover


def backlog_rates(rig: Rig, source: MySQLServer, rows: int) -> list[Figure]:
    """How fast new children are applied, before and after the preparation."""
    rates = []
    with rig.database(source) as pg, source.connect(DATABASE) as mysql:
        subscribe(pg, ["small_parent", "small_child"])

        def catch_up() -> None:
            pg.execute("SELECT mysql_cdc.resume_subscription('sub')")
            pg.wait_for_sync(timeout=TIMEOUT)

        for _ in range(2):
            pg.execute("SELECT mysql_cdc.pause_subscription('sub')")
            count = mysql.execute("INSERT INTO small_child (k, c, pad)"
                                  f" SELECT id, c, pad FROM small_parent LIMIT {rows}")
            rates.append(Figure.rate(count, [timed(catch_up)]))
            pg.execute("SELECT count(*) FROM mysql_cdc.prepare_cutover('sub')")
    return rates


def measure(rig: Rig, workload: Shop) -> Iterator[Result]:
    source = rig.source(workload, "before")
    small, large = ([migrate(rig, source, size) for _ in range(rig.repeats)]
                    for size in workload.rows)
    yield Result(f"prepare_cutover() of {2 * workload.rows['large']:,} rows",
                 Figure([prepare for _, prepare, _ in large], "s"),
                 "the first copy", Figure([copy for copy, _, _ in large], "s"))
    yield Result("cutover() after it",
                 Figure([100 * cutover / copy for copy, _, cutover in large], "% of the copy"),
                 limit=10)
    yield Result("the same in time", Figure([1000 * run[2] for run in large], "ms"),
                 "a tenth of the rows", Figure([1000 * run[2] for run in small], "ms"))
    before, after = backlog_rates(rig, source, workload.rows["small"])
    yield Result("inserts under a prepared foreign key", after, "unprepared", before)


def jobs(scale: float) -> dict[str, Job]:
    return {"cutover": Job(measure, Shop(scale))}
