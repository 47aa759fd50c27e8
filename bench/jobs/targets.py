"""What the kind of a target, and a schema like an application's, cost in applying."""

import dataclasses
import json
from typing import Iterator, Optional

from harness import MySQLDatabase, PostgresDatabase
from harness.syncing import fill

from .. import checksum
from ..job import Job
from ..report import Figure, Result
from ..rig import TIMEOUT, Rig, mysql_checksums, settle, timed
from ..workloads import COLUMNS, DATABASE, HotRow, Sysbench, Workload, live_source, repeat
from .apply import catch_up

PARTITIONS = 8


@dataclasses.dataclass
class Target:
    """The SQL runs before or after the copy, with the table's name for {t}."""

    title: str
    before: str = ""
    after: str = ""
    options: dict[str, object] = dataclasses.field(default_factory=dict)
    live: str = "true"
    ratio: Optional[float] = 0.67


def partitioned(columns: str, column: str) -> str:
    return f"CREATE TABLE {{t}} ({columns}) PARTITION BY HASH ({column})" + "".join(
        f"; CREATE TABLE {{t}}_{n} PARTITION OF {{t}}"
        f" FOR VALUES WITH (MODULUS {PARTITIONS}, REMAINDER {n}) WITH (fillfactor = 90)"
        for n in range(PARTITIONS))


LOCAL_COLUMNS = "id int NOT NULL, k int, c varchar(120), pad varchar(60)"
PLAIN = Target("a plain table")
TARGETS = [
    Target("an extra column", after="ALTER TABLE {t} ADD note text DEFAULT 'new'"),
    Target("soft_delete", options={"table_options": {f"{DATABASE}.*": {"mode": "soft_delete"}}},
           live="_deleted_at IS NULL"),
    Target("a second unique index", after="CREATE UNIQUE INDEX ON {t} (pad)"),
    Target("partitions by the key", before=partitioned(LOCAL_COLUMNS, "id")),
]
FOR_COMPARISON = [
    Target("a second index that is not unique", after="CREATE INDEX ON {t} (pad)", ratio=None),
    Target("partitions by another column, written by statements",
           before=partitioned(LOCAL_COLUMNS, "pad"), ratio=None),
]


def subscribe(pg: PostgresDatabase, name: str, tables: list[str], target: Target) -> None:
    """The subscription ends up paused, with its tables in a schema of its name."""
    def run(sql: str) -> None:
        for table in tables if sql else []:
            pg.execute(sql.format(t=f"{name}.{table}"))

    pg.execute(f"CREATE SCHEMA {name}")
    run(target.before)
    pg.subscribe([f"{DATABASE}.{table}" for table in tables], name, wait=False, target_schema=name,
                 options=json.dumps(target.options))
    pg.wait_for_sync(name, TIMEOUT)
    pg.execute("SELECT mysql_cdc.pause_subscription(%s)", (name,))
    run(target.after)
    run("VACUUM ANALYZE {t}")


def require_streamed(pg: PostgresDatabase, name: str, expected: dict[str, checksum.Checksum],
                     live: str = "true", columns: tuple[str, ...] = COLUMNS) -> None:
    for table, status in pg.table_status(name).items():
        checksum.require_equal(
            (checksum.of_postgres(pg, f"{name}.{table} WHERE {live}", columns), status["copies"],
             status["conflicts"]), (expected[table], 1, 0), f"{table}, its copies and conflicts")


def rates(rig: Rig, workload: Workload, targets: list[Target]) -> Iterator[Figure]:
    """One run for each target, all from one backlog."""
    source = rig.source(workload, "before")
    with rig.database(source) as pg:
        pg.execute("CREATE EXTENSION pg_prewarm")
        for number, target in enumerate(targets):
            subscribe(pg, f"sub{number}", workload.tables, target)
        rig.write_backlog(source, workload)
        expected = mysql_checksums(source, workload)
        for number, target in enumerate(targets):
            name = f"sub{number}"
            pg.execute("SELECT pg_prewarm(oid) FROM pg_class WHERE relkind IN ('r', 'i')"
                       " AND relnamespace = %s::regnamespace", (name,))
            settle(pg)
            with rig.profiled(f"{type(workload).__name__}-{number}"):
                seconds = timed(lambda: catch_up(pg, name))
            require_streamed(pg, name, expected, target.live)
            pg.execute("SELECT mysql_cdc.drop_subscription(%s)", (name,))
            pg.execute(f"DROP SCHEMA {name} CASCADE")
            yield Figure.rate(workload.changes, [seconds])


def kinds(rig: Rig, workload: Workload) -> Iterator[Result]:
    targets = TARGETS + FOR_COMPARISON * isinstance(workload, Sysbench)
    plain, *others = rates(rig, workload, [PLAIN, *targets])
    for target, rate in zip(targets, others):
        yield Result(f"apply {workload.title}: {target.title}", rate, PLAIN.title, plain,
                     ratio=target.ratio)


def small_buffers(rig: Rig, workload: Sysbench) -> Iterator[Result]:
    """A row takes about 250 bytes."""
    rig.postgres.restart(shared_buffers=f"{max(1024, workload.rows // 32)}kB")
    for rate in rates(rig, workload, [PLAIN]):
        yield Result("apply: a table eight times the size of shared_buffers", rate)


class Application(Workload):
    """Each table has an id, a parent's id or a name in k, JSON in c, and a status in pad."""

    title = "a shop: UUID keys, cascading foreign keys, secondary indexes and JSON"
    tables = ["customers", "orders", "items"]

    def __init__(self, scale: float) -> None:
        super().__init__(scale)
        self.orders = self.scaled(30_000)
        # An order is six changes. Every twentieth deletes another, with its three items.
        self.changes = 6 * self.orders + 4 * self.orders // 20

    @staticmethod
    def uuid(seed: str) -> str:
        return f"BIN_TO_UUID(UNHEX(MD5({seed})))"

    def row(self, seed: str, parent: str) -> str:
        return (f"({self.uuid(seed)}, {self.uuid(parent)}, JSON_OBJECT('number', i, 'sku',"
                " MD5(RAND()), 'tags', JSON_ARRAY('new', TRUE), 'note', SHA2(RAND(), 512)), 'new')")

    def order(self, number: str) -> list[str]:
        order = f"CONCAT('o', {number})"
        items = ", ".join(self.row(f"CONCAT('i{n}.', {number})", order) for n in range(3))
        return [f"INSERT INTO orders VALUES {self.row(order, f'({number}) % 1000')}",
                f"INSERT INTO items VALUES {items}"]

    def create_tables(self, mysql: MySQLDatabase) -> None:
        for table, parent in zip(self.tables, [None, *self.tables]):
            mysql.execute(
                f"CREATE TABLE {table} (id CHAR(36) PRIMARY KEY, k CHAR(36) NOT NULL, c JSON,"
                " pad VARCHAR(20) NOT NULL, KEY (k), KEY (pad)"
                + (f", FOREIGN KEY (k) REFERENCES {parent} (id) ON DELETE CASCADE)" if parent
                   else ")"))
        repeat(mysql, 1000, f"INSERT INTO customers VALUES {self.row('i', '-i')}")
        repeat(mysql, self.orders, *self.order("i"))

    def write_backlog(self, mysql: MySQLDatabase) -> None:
        earlier, customer = self.uuid("CONCAT('o', i)"), self.uuid("i % 1000")
        repeat(mysql, self.orders, "START TRANSACTION", *self.order(f"i + {self.orders}"),
               f"UPDATE customers SET c = JSON_SET(c, '$.last', i) WHERE id = {customer}",
               f"UPDATE orders SET pad = 'paid' WHERE id = {earlier}",
               f"IF i % 20 = 0 THEN DELETE FROM orders WHERE id = {earlier}; END IF", "COMMIT")


def application(rig: Rig, workload: Application) -> Iterator[Result]:
    for rate in rates(rig, workload, [Target("", options={"build_indexes": True})]):
        yield Result(f"apply: {workload.title}", rate)


WITH_TRIGGER = Target("", after="""
    CREATE TRIGGER same BEFORE UPDATE ON {t} FOR EACH ROW
        EXECUTE FUNCTION suppress_redundant_updates_trigger();
    ALTER TABLE {t} ENABLE ALWAYS TRIGGER same""")
KEYED = "id INT PRIMARY KEY, k INT"

# Each is a source table, the values of its row n, and its target, which is analyzed while small.
GROWING = {
    "partitions by the key": (KEYED, "n, 0", Target("", partitioned("id int, k int", "id"))),
    "partitions by another column": (KEYED, "n, 0", Target("", partitioned("id int, k int", "k"))),
    "a trigger": (KEYED, "n, 0", WITH_TRIGGER),
    "equal rows without a key": ("id INT, k INT", "1, 0", PLAIN),
    "equal rows and a trigger": ("id INT, k INT", "1, 0", WITH_TRIGGER),
    "rows that differ only in a BIT": ("id INT, k INT, b BIT(32)", "1, 0, n", PLAIN),
}


def growth(rig: Rig) -> Iterator[Result]:
    """One transaction inserts the rows, updates them all, and deletes half."""
    with live_source() as mysql, rig.database(mysql.server) as pg:
        def rate(name: str, rows: int, columns: str, values: str, target: Target) -> Figure:
            mysql.execute(f"CREATE TABLE {name} ({columns})")
            fill(mysql, name, 1, values.replace("n", "0"))
            subscribe(pg, name, [name], target)
            mysql.execute("BEGIN")
            fill(mysql, name, rows, values)
            mysql.run(f"UPDATE {name} SET k = 1", f"DELETE FROM {name} LIMIT {rows // 2}", "COMMIT")
            seconds = timed(lambda: catch_up(pg, name))
            require_streamed(pg, name, {name: checksum.of_mysql(mysql, name, ("id", "k"))},
                             columns=("id", "k"))
            pg.execute("SELECT mysql_cdc.drop_subscription(%s)", (name,))
            return Figure.rate(rows * 5 // 2, [seconds])

        rows = max(100, round(5000 * rig.scale))
        for number, (title, case) in enumerate(GROWING.items()):
            small = rate(f"small{number}", rows, *case)
            yield Result(f"apply to a growing table: {title}",
                         rate(f"large{number}", 10 * rows, *case), "a tenth of the rows", small,
                         ratio=0.67)


def jobs(scale: float) -> dict[str, Job]:
    return {
        "targets": Job(kinds, Sysbench(scale)),
        "hot-targets": Job(kinds, HotRow(scale)),
        "growing-targets": Job(growth),
        "small-buffers": Job(small_buffers, Sysbench(scale)),
        "application": Job(application, Application(scale)),
    }
