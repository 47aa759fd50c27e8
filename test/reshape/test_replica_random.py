"""
A reporting replica with views, grants, a policy, a mask and busy readers goes through 200 random
migrations, with nobody acting on it, and ends equal to MySQL.
"""

import contextlib
import hashlib
import random
import threading
import time

import psycopg2.errors
import pymysql
import pytest

from harness import oracle
from harness.mysql import quote
from harness.process import wait_until
from harness.random_ddl import RandomDDL
from harness.random_subscription import WITHOUT_DATES, OtherColumns
from harness.seeds import SEEDS
from harness.syncing import table_options

MIGRATIONS = 200
CONSTRAINT_FAILED = 4025

# The columns that the replica builds on, and the types that migrations give them.
TYPES = {"id": ["INT", "BIGINT", "INT UNSIGNED", "DECIMAL(12)"],
         "tenant": ["TINYINT", "INT", "BIGINT"],
         "amount": ["SMALLINT", "INT", "BIGINT", "DECIMAL(8,2)", "DECIMAL(20,4)", "DOUBLE"],
         "label": ["VARCHAR(8)", "VARCHAR(40)", "CHAR(9)", "TEXT", "ENUM('a', 'b', 'c')"],
         "email": ["VARCHAR(30)", "VARCHAR(200)", "TEXT"]}

REPLICA = """
    ALTER TABLE t ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON t USING (tenant = 1);
    CREATE VIEW rows WITH (security_invoker) AS SELECT id, tenant, amount, label, email FROM t;
    CREATE VIEW pairs AS SELECT id, rows.amount + u.amount AS amount, u.label
        FROM rows JOIN u USING (id);
    CREATE MATERIALIZED VIEW totals AS SELECT label, sum(amount) FROM pairs GROUP BY label;
    CREATE UNIQUE INDEX ON totals (label);
    GRANT SELECT ON t, rows, pairs, totals TO pg_monitor;
    GRANT SELECT (id, amount) ON u TO pg_monitor"""

RIGHTS = """
    SELECT relname, relacl::text, relrowsecurity, ARRAY(
        SELECT attacl::text FROM pg_attribute WHERE attrelid = c.oid AND attacl IS NOT NULL)
    FROM pg_class c WHERE relnamespace = 'public'::regnamespace AND relkind <> 'i' ORDER BY 1"""


class Application:
    def __init__(self, mysql, seed):
        self.mysql = mysql
        self.random = random.Random(seed)
        self.others = OtherColumns(mysql, seed, ["add", "drop", "rename", "modify", "change",
                                                 "move", "default"], ["alter"], WITHOUT_DATES)
        self.others.fixed = lambda: [*TYPES, "title"]

    def name(self, table, role):
        present = [column.name for column in RandomDDL.columns(self.others, table)]
        return role if role in present else "title"

    def create(self, table, label="label"):
        columns = ", ".join(f"{label if name == 'label' else name} {self.random.choice(types)}"
                            for name, types in TYPES.items())
        self.run(f"CREATE TABLE {table} ({columns}, a INT, PRIMARY KEY (id))")

    def run(self, *statements):
        print(*statements, sep=";\n", end=";\n")
        for statement in statements:
            try:
                self.mysql.execute(statement)
            except pymysql.OperationalError as error:
                # On MariaDB, even INSERT IGNORE cannot leave out a JSON NOT NULL column.
                if error.args[0] != CONSTRAINT_FAILED or not statement.startswith("INSERT"):
                    raise

    def write(self, table):
        key = self.random.randrange(20)
        self.run(f"DELETE FROM {table} WHERE id = {key}",
                 f"INSERT IGNORE INTO {table} (id, tenant, amount, {self.name(table, 'label')},"
                 f" email) VALUES ({key}, {key % 2}, {self.random.randrange(100)},"
                 f" '{self.random.choice('abc')}', 'user{key}@example.com')")

    def retype(self, table):
        role = self.random.choice(sorted(TYPES))
        self.run(f"ALTER TABLE {table} MODIFY {self.name(table, role)}"
                 f" {self.random.choice(TYPES[role])}")

    def rename_column(self, table):
        old = self.name(table, "label")
        self.run(f"ALTER TABLE {table} CHANGE {old} {'title' if old == 'label' else 'label'} TEXT")

    def alter(self, table):
        if self.others.columns(table):
            print(self.others.alter(table) + ";")
        else:
            self.run(f"ALTER TABLE {table} ADD a INT")

    def change_key(self, table):
        key = self.random.choice(["id", "tenant, id", "id, tenant"])
        self.run(f"ALTER TABLE {table} DROP PRIMARY KEY, ADD PRIMARY KEY ({key})")

    def recreate(self, table):
        label = self.name(table, "label")
        self.run(f"DROP TABLE {table}")
        self.create(table, label)

    def swap(self, table):
        new, old = f"_{table}_gho", f"_{table}_del"
        columns = ", ".join(quote(self.name(table, role)) for role in TYPES)
        self.run(f"CREATE TABLE {new} LIKE {table}")
        self.random.choice([self.retype, self.alter])(new)
        self.run(f"INSERT IGNORE INTO {new} ({columns}) SELECT {columns} FROM {table}",
                 *self.random.choice([
                     [f"RENAME TABLE {table} TO {old}, {new} TO {table}", f"DROP TABLE {old}"],
                     [f"RENAME TABLE {table} TO {old}", f"RENAME TABLE {new} TO {table}",
                      f"DROP TABLE {old}"],
                     [f"DROP TABLE {table}", f"RENAME TABLE {new} TO {table}"]]))

    def migrate(self):
        table = self.random.choice("tu")
        self.random.choice([*[self.retype] * 8, *[self.alter] * 5, self.rename_column,
                            self.change_key, self.recreate, self.swap, self.swap])(table)
        self.write(table)


@contextlib.contextmanager
def reading(pg):
    """A reader that keeps its locks for a while, and must see nothing that is not its own."""
    stop = threading.Event()
    seen, failures = set(), []

    def work():
        with pg.connect() as session:
            session.execute("SET ROLE pg_monitor; SET statement_timeout = '30 s'")
            while not stop.wait(0.01):
                try:
                    seen.update(session.query("BEGIN; SELECT tenant::int, email FROM rows"))
                    time.sleep(0.01)
                except psycopg2.errors.SerializationFailure:
                    pass
                except psycopg2.Error as error:
                    failures.append(error)
                session.execute("ROLLBACK")

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    assert not failures
    assert seen and seen <= {(1, hashlib.md5(f"user{key}@example.com".encode()).hexdigest())
                             for key in range(20)}


@pytest.mark.servers("any")
@pytest.mark.parametrize("seed", SEEDS)
def test_a_replica_survives_migrations(mysql, pg, seed):
    application = Application(mysql, seed)
    for table in "tu":
        application.create(table)
        for _ in range(10):
            application.write(table)
    pg.execute("ALTER SERVER source OPTIONS (ADD sslmode 'disable')")
    mask = {"transform": {"email": "md5(email)"}}
    pg.subscribe(mysql, target_schema="public", options=table_options(mysql, t=mask, u=mask))
    pg.execute(REPLICA)
    rights = pg.query(RIGHTS)

    with reading(pg):
        with pg.connect() as report:
            report.execute("BEGIN; TABLE pairs")
            application.run("ALTER TABLE t MODIFY amount DECIMAL(30,5)")
            wait_until(lambda: report.connection.get_backend_pid() in pg.scalar(
                "SELECT blocked_by FROM mysql_cdc.subscription_status WHERE state = 'retrying'"
                " UNION ALL SELECT '{}' LIMIT 1"), what="the worker to give way")
        for number in range(MIGRATIONS):
            application.migrate()
            if number % 25 == 0:
                pg.wait_for_sync()
        pg.wait_for_sync()

    assert pg.query(RIGHTS) == rights
    for table in "tu":
        columns = [column for column in oracle.columns(mysql, table) if column.name != "email"]
        oracle.assert_same_rows(oracle.found_rows(pg, table, columns),
                                oracle.expected_rows(mysql, table, columns), table)
        oracle.assert_same_rows(pg.query(f"SELECT id, email FROM {table}"),
                                mysql.query(f"SELECT id, MD5(email) FROM {table}"), "the mask")
    pg.execute("REFRESH MATERIALIZED VIEW totals")
    oracle.assert_same_rows(pg.query("TABLE totals"), mysql.query(
        f"SELECT u.{application.name('u', 'label')}, SUM(t.amount + u.amount)"
        " FROM t JOIN u USING (id) GROUP BY 1"), "totals")
