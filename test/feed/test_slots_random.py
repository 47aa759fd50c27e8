"""
Replaying a slot's records gives MySQL's tables.

One thread writes, renames columns and sets off cascades. Meanwhile two consumers take batches of
random sizes from one slot, with its snapshot, and roll some back. Two more keep a total through a
foreign table, as docs/pipelines.md does. RUNS sets the number of runs.
"""

import collections
import concurrent.futures
import itertools
import random
import re
import threading

import psycopg2
import pymysql
import pytest

from harness.reading import OP, create_log
from harness.seeds import SEEDS

TABLES = {
    "p": "id INT PRIMARY KEY, v INT",
    "c": "id INT PRIMARY KEY, v INT, up INT,"
         " FOREIGN KEY (up) REFERENCES p (id) ON DELETE CASCADE ON UPDATE CASCADE",
    "n": "id INT PRIMARY KEY, v INT, up INT,"
         " FOREIGN KEY (up) REFERENCES p (id) ON DELETE SET NULL ON UPDATE SET NULL",
    "g": "id INT PRIMARY KEY, v INT, up INT, FOREIGN KEY (up) REFERENCES c (id) ON DELETE CASCADE"}
PARENTS = {"c": "p", "n": "p", "g": "c"}

TOTAL = ("UPDATE total SET n = n + (SELECT coalesce(sum(CASE WHEN op LIKE '+%' THEN v ELSE -v END),"
         " 0) FROM log)")


class Writer:
    """No key is ever used twice."""

    def __init__(self, session, dice):
        self.session, self.dice = session, dice
        self.keys = itertools.count(1)
        self.value_names = dict.fromkeys(TABLES, "v")

    def some_key(self, table):
        return self.dice.choice(self.session.query(f"SELECT id FROM {table}") or [("NULL",)])[0]

    def insert(self, table):
        parent = f", {self.some_key(PARENTS[table])}" if table in PARENTS else ""
        self.session.execute(
            f"INSERT INTO {table} VALUES ({next(self.keys)}, {self.dice.randrange(99)}{parent})")

    def write(self):
        table = self.dice.choice(list(TABLES))
        value, row = self.value_names[table], f"WHERE id = {self.some_key(table)}"
        statement = self.dice.choice([
            None, None, None, f"UPDATE {table} SET {value} = {value} + 1 {row}",
            f"DELETE FROM {table} {row}",
            f"UPDATE p SET id = {next(self.keys)} WHERE id = {self.some_key('p')}"])
        if statement:
            self.session.execute(statement)
        else:
            self.insert(table)

    def step(self):
        chance = self.dice.random()
        if chance < 0.08:
            table = self.dice.choice(list(TABLES))
            old, self.value_names[table] = self.value_names[table], f"v{next(self.keys)}"
            self.session.execute(f"ALTER TABLE {table} CHANGE {old} {self.value_names[table]} INT")
        elif chance < 0.11:
            self.session.rotate()
        else:
            self.session.execute("BEGIN")
            try:
                for _ in range(self.dice.randint(1, 3)):
                    self.write()
            except pymysql.OperationalError as error:
                assert error.args[0] == pymysql.constants.ER.LOCK_DEADLOCK
            self.session.execute("COMMIT")


class Replay:
    """Each record must fit the rows that the earlier ones left."""

    def __init__(self, records):
        self.tables = collections.defaultdict(dict)
        self.in_doubt = set()
        for op, table, before, after, ddl in records:
            rows = self.tables[table]
            if op == "ddl":
                old, new = re.search(r"CHANGE (\w+) (\w+)", ddl).groups()
                for row in rows.values():
                    row[new] = row.pop(old)
            elif op == "cascade":
                self.cascade(rows, before, after)
            else:
                assert before is None or rows.pop(before["id"]) == before
                assert after is None or rows.setdefault(after["id"], after) is after

    def cascade(self, rows, before, after):
        if not before:
            self.in_doubt.update(rows)
            return
        for row in [row for row in rows.values() if row["up"] == before["up"]]:
            if after is None:
                del rows[row["id"]]
            else:
                row.update(after)

    def rows(self, table):
        """A row is gone if a cascade may have reached it, and its parent is gone."""
        return {key: row for key, row in self.tables[table].items()
                if key not in self.in_doubt or row["up"] in (None, *self.tables[PARENTS[table]])}


def consume(pg, seed, stop, statement):
    dice = random.Random(seed)
    with pg.connect() as session:
        while not stop.is_set():
            isolation = dice.choice(["READ COMMITTED", "READ COMMITTED", "SERIALIZABLE"])
            try:
                session.execute(f"BEGIN ISOLATION LEVEL {isolation}; {statement(dice)};"
                                + dice.choice(["COMMIT", "COMMIT", "COMMIT", "ROLLBACK"]))
            except psycopg2.errors.SerializationFailure:
                session.execute("ROLLBACK")


def record(limit):
    return ("INSERT INTO records (op, name, before, after, ddl, file, pos, seq)"
            " SELECT op, table_name, before, after, ddl, file, pos, seq"
            f" FROM mysql_cdc.get_changes('records', {limit})")


def play(pg, writer, seed):
    stop = threading.Event()
    statements = [lambda dice: record(dice.choice([1, 3, 8, 20]))] * 2 + [lambda dice: TOTAL] * 2
    with concurrent.futures.ThreadPoolExecutor() as pool:
        consumers = [pool.submit(consume, pg, f"{seed} {number}", stop, statement)
                     for number, statement in enumerate(statements)]
        try:
            for _ in range(60):
                writer.step()
                stop.wait(0.005)
        finally:
            stop.set()
    for consumer in consumers:
        consumer.result()
    pg.execute(TOTAL)
    while pg.execute(record("NULL")):
        pass


def check(mysql, pg, writer):
    replay = Replay(pg.query("SELECT op, name, before, after, ddl FROM records ORDER BY n"))
    for table, value in writer.value_names.items():
        assert replay.rows(table) == {row[0]: dict(zip(("id", value, "up"), row))
                                      for row in mysql.query(f"SELECT * FROM {table}")}, table
    keys = pg.query("SELECT file, pos, seq FROM records ORDER BY n")
    assert keys == sorted(set(keys))
    assert pg.scalar("TABLE total") == mysql.scalar(
        f"SELECT coalesce(sum({writer.value_names['p']}), 0) FROM p")


@pytest.mark.servers("8.4", "9", "mariadb")
@pytest.mark.parametrize("seed", SEEDS)
def test_replay(mysql, pg, seed):
    writer = Writer(mysql, random.Random(seed))
    for table, columns in TABLES.items():
        mysql.execute(f"CREATE TABLE {table} ({columns})")
        for _ in range(15):
            writer.insert(table)
    mysql.purge()

    initial = '{"startup_mode": "initial"}'
    pg.execute("ALTER SERVER source OPTIONS (ADD sslmode 'disable');"
               "CREATE TABLE total AS SELECT 0::bigint AS n;"
               "CREATE TABLE records (n serial, op text, name text, before jsonb, after jsonb,"
               " ddl text, file text, pos bigint, seq bigint)")
    for name, pattern in (("records", "*"), ("total", "p")):
        pg.execute("SELECT mysql_cdc.create_slot(%s, 'source', %s, options => %s)",
                   (name, [f"{mysql.name}.{pattern}"], initial))
    create_log(pg, mysql, f"{OP}, v int", table_name="p", slot="total")
    pg.execute(TOTAL)
    play(pg, writer, seed)
    check(mysql, pg, writer)

    pg.execute("TRUNCATE records; SELECT mysql_cdc.set_position('records', options => %s)",
               (initial,))
    play(pg, writer, f"{seed} second copy")
    check(mysql, pg, writer)
