"""
Random DDL and writes, read back from random positions.

Around each write MySQL itself is asked for the table's columns and rows, so what the write did is
known without the log. RUNS sets the number of runs of each test.
"""

import collections
import json
import random
import re
from decimal import Decimal
from typing import NamedTuple

import psycopg2
import pytest

from harness import oracle
from harness.folder import dump_schema
from harness.mysql import Position
from harness.postgres import quote
from harness.process import wait_until
from harness.random_ddl import FAMILIES, RandomDDL, names_in_the_log
from harness.reading import PLACE, create_log, starting_at
from harness.seeds import SEEDS

REFUSED = "55000"

# Columns that a table map can hardly tell apart, and statements that hide where they stood.
LOOKALIKES = {"families": ("year", "date"), "clauses": ("add", "drop", "move", "change", "rename")}


class Write(NamedTuple):
    at: Position
    table: str
    columns: list
    removed: collections.Counter
    added: collections.Counter


class Run:
    """Plays the statements, and remembers what each write did."""

    def __init__(self, mysql, pg, seed, hide_create, steps=12, with_dump=False, **choices):
        self.mysql, self.pg = mysql, pg
        pg.execute("ALTER SERVER source OPTIONS (ADD sslmode 'disable')")  # It connects often.
        self.random = random.Random(seed)
        self.player = RandomDDL(mysql, f"{mysql.flavor} {seed} {hide_create}", **choices)
        self.writes = []
        self.starts = []
        for table in "tu":
            print(self.player.create(table) + ";")
        if with_dump:
            self.dump = dump_schema(mysql.server, "--databases", mysql.name)
        if hide_create:
            mysql.purge()
        self.start = mysql.position()
        for _ in range(steps):
            for table in self.random.choices(self.player.tables() or [None], k=2):
                self.write(table)
            if self.random.random() < 0.15:
                mysql.rotate()
            self.starts.append(mysql.position())
            print(self.player.step() + ";")

        # The last statement may put all earlier rows in doubt, but not these.
        print(self.player.create("last") + ";")
        for _ in range(5):
            self.write("last")

    def write(self, table):
        if table is None:
            return
        columns = oracle.columns(self.mysql, table)
        before = collections.Counter(oracle.expected_rows(self.mysql, table, columns))
        at = self.mysql.position()
        self.mysql.execute("SET foreign_key_checks = 0")  # No cascades.
        self.player.write(table)
        self.mysql.execute("SET foreign_key_checks = 1")
        after = collections.Counter(oracle.expected_rows(self.mysql, table, columns))
        if self.mysql.position() != at and before != after:
            print(f"-- write to {table} at {at}")
            self.writes.append(Write(at, table, columns, before - after, after - before))
            self.starts.append(at)

    def read(self, start, limit=None):
        """Checks the rows from there, and returns the refusal if there is one."""
        try:
            rows = self.pg.query(
                "SELECT file, pos, table_name, before::text, after::text, op"
                " FROM mysql_cdc.changes('source', %s, %s, max_changes => %s,"
                """ options => '{"on_cascade": "ignore"}')""", (*start, limit))
        except psycopg2.Error as error:
            return as_refusal(error, start)

        found = {Position(*row[:2]): row[2:5] for row in rows if row[5] not in ("ddl", "truncate")}
        end = Position(*rows[-1][:2]) if limit and rows else self.mysql.position()
        for write in self.writes:
            if start <= write.at <= end:
                table, before, after = found[min(at for at in found if at >= write.at)]
                assert table == write.table
                check_image(write, before, write.removed, start)
                check_image(write, after, write.added, start)
        return None

    def read_column(self, table, column):
        """Checks one column from the start, which takes it past others that are in doubt."""
        name = quote(column.name)
        create_log(self.pg, self.mysql, f"{PLACE}, {name} {column.local_type}", table_name=table,
                   on_cascade="ignore", source_time_zone="UTC", **starting_at(self.start))
        try:
            rows = self.pg.query(
                f"SELECT file, pos, {column.kind.postgres_expression.format(name)} FROM log")
        except psycopg2.DataError as error:
            # Under another name, which the declared column follows, it may have had another type.
            file, pos = re.search(r" at (\S+):(\d+)", error.diag.context).groups()
            write = max((write for write in self.writes if write.at <= (file, int(pos))),
                        key=lambda write: write.at)
            assert column.name.upper() not in [other.name.upper() for other in write.columns], error
            return None
        except psycopg2.Error as error:
            return as_refusal(error, self.start)

        for write in self.writes:
            if write.table == table and column in write.columns:
                at = min(row[:2] for row in rows if row[:2] >= write.at)
                found = [column.found(row[2]) for row in rows if row[:2] == at]
                expected = [row[write.columns.index(column)]
                            for row in [*write.removed, *write.added]]
                assert ([plain(column, value) for value in found]
                        == [plain(column, value) for value in expected]), (name, write.at)
        return None

    def columns_of_one_type(self):
        """Those that a foreign table can declare for the whole run, each with its table."""
        namesakes = collections.defaultdict(list)
        for write in self.writes:
            for column in write.columns:
                namesakes[write.table, column.name.upper()].append(column)
        return [(table, columns[-1]) for (table, _), columns in namesakes.items()
                if len({column.local_type for column in columns}) == 1]

    def read_all(self):
        """Reads each write alone, and then on from some random starts. Returns the refusals."""
        refusals = [(write, self.read(write.at, 1)) for write in self.writes]
        for start in self.random.sample(self.starts, 4):
            for limit in (None, 16, 8, 4):
                refusals.append((None, self.read(start, limit)))
                if refusals[-1][1] is None:
                    break
        columns = self.columns_of_one_type()
        for table, column in self.random.sample(columns, min(len(columns), 4)):
            refusals.append((None, self.read_column(table, column)))
        assert any(error is None for _, error in refusals)
        return [(write, error) for write, error in refusals if error is not None]


def as_refusal(error, start):
    assert error.pgcode == REFUSED, f"from {start}: {error}"
    assert "table_definitions" in error.diag.message_hint
    return error


def plain(column, value):
    """The readers differ in what they give for a zero date in a key, and for JSON's null."""
    is_null = value == "-infinity" or (column.kind is oracle.JSON and value == b"None")
    return None if is_null else value


def value_of(column, value):
    """A value of changes(), in the oracle's terms."""
    if value in (None, "-infinity"):
        return None
    if column.kind in (oracle.JSON, oracle.SET):
        return column.found(json.dumps(value, default=float))
    text = str(value)
    if column.kind is oracle.MOMENT:
        text = text.replace("T", " ").replace("+00:00", "")
    return column.found(text)


def check_image(write, image, expected, start):
    where = f"the write at {write.at}, read from {start}: {image}"
    if image is None:
        assert not expected, where
        return

    # DROP and CHANGE may spell a name in another case, and that is all that is left of it.
    values = {name.upper(): value for name, value in json.loads(image, parse_float=Decimal).items()}
    assert values.keys() == {column.name.upper() for column in write.columns}, where
    (row,) = expected
    for column, value in zip(write.columns, row):
        assert value_of(column, values[column.name.upper()]) == plain(column, value), \
            f"{column.name} of {where}"


def is_blurred_label(mysql, error):
    """These servers show a label beyond utf8mb3 only through a row that still has it."""
    return mysql.flavor in ("5.7", "8.0", "8.4") and "utf8mb3 lacks" in error.diag.message_detail


@pytest.mark.parametrize("seed", SEEDS)
def test_never_refused_with_the_create_table(mysql, pg, seed):
    assert Run(mysql, pg, seed, hide_create=False).read_all() == []


@pytest.mark.servers("5.7", "8.4", "mariadb")
@pytest.mark.parametrize("seed", SEEDS)
def test_from_files_and_a_dump(mysql, pg, folder, seed):
    run = Run(mysql, pg, seed, hide_create=True, with_dump=True)
    folder.copy()
    folder.add_server(pg, schema_file=folder.save("schema.sql", run.dump))
    for _, error in run.read_all():
        assert b"?" in run.dump and "labels" in error.diag.message_primary, error


@pytest.mark.servers("5.7", "8.4", "mariadb")
@pytest.mark.parametrize("choices", [{}, LOOKALIKES], ids=["any", "lookalikes"])
@pytest.mark.parametrize("seed", SEEDS)
def test_right_or_refused_without_it(mysql, pg, seed, choices):
    for _, error in Run(mysql, pg, seed, hide_create=True, **choices).read_all():
        assert is_blurred_label(mysql, error) or re.search(
            r'" at mysql-bin\.\d+:\d+', error.diag.message_detail), error


@pytest.mark.servers("8.4", "mariadb")
@pytest.mark.parametrize("seed", SEEDS)
def test_additions_and_renames_are_never_refused(mysql, pg, seed):
    run = Run(mysql, pg, seed, hide_create=True, clauses=("add", "rename", "key"),
              statements=("alter",) + ("rename_table", "swap") * 4)
    assert [error for _, error in run.read_all() if not is_blurred_label(mysql, error)] == []


@pytest.mark.servers("8.4", "mariadb")
@pytest.mark.parametrize("seed", SEEDS)
def test_never_refused_with_names_in_the_log(mysql, pg, seed):
    with names_in_the_log(mysql):
        run = Run(mysql, pg, f"{seed} full", hide_create=True)

    # MariaDB logs a BINARY(4) as it does an INET4.
    assert [error for _, error in run.read_all()
            if mysql.flavor != "mariadb" or "knowing its type" not in str(error)] == []


def depends_on(fact, column, value):
    if fact == "signedness":
        return value < 0 or value > 127
    if fact == "character set":
        return column.kind in (oracle.TEXT, oracle.BYTES)
    return fact == "labels" and column.local_type in ("text", "text[]")


@pytest.mark.servers("5.7", "8.4")
@pytest.mark.parametrize("seed", SEEDS)
def test_changes_in_place_refuse_only_values_in_doubt(mysql, pg, seed):
    run = Run(mysql, pg, seed, hide_create=True, clauses=("modify", "change"), statements=["alter"])
    for write, error in run.read_all():
        name, fact = re.match(r'cannot read a value of column "(.*)" without knowing its (.*) at',
                              error.diag.message_primary).groups()
        assert fact == "labels" or mysql.flavor == "5.7", error
        if write is not None:
            assert any(value is not None and depends_on(fact, column, value)
                       for row in write.removed + write.added
                       for column, value in zip(write.columns, row)
                       if column.name.upper() == name.upper()), error


@pytest.mark.servers("8.4", "mariadb")
@pytest.mark.parametrize("hide_create", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_subscription_from_an_old_position(mysql, pg, seed, hide_create):
    # The oracle does not know that a zero date in a unique key becomes -infinity.
    families = [family for family in FAMILIES if not family.startswith("date")]
    run = Run(mysql, pg, f"{seed} subscribed", hide_create, families=families)
    pg.execute("SELECT mysql_cdc.create_subscription('sub', 'source', %s, file => %s, pos => %s)",
               ([f"{mysql.name}.*"], *run.start))
    wait_until(lambda: pg.scalar("SELECT mysql_cdc.wait_for_sync('sub', '0.2 s')")
               or pg.status()["last_error"], what="the end or a refusal")
    if error := pg.status()["last_error"]:
        assert hide_create and re.search("cannot (tell which columns|read a value)", error), error
    else:
        oracle.assert_copied(mysql, pg)
