"""
Random values of every type and character set, on all four paths, against what MySQL returns.

SEED=n tries other values.
"""

import itertools
import json
import math
import os
import random
import struct
import uuid

import pytest

import test_cases
from harness import oracle
from harness.reading import starting_at
from harness.scripts import Case
from harness.seeds import SEED

ROWS = int(os.environ.get("ROWS", "30"))

CODE_POINTS = [(0, 0x7F), (0x20, 0x7E), (0x80, 0x24F), (0x370, 0x6FF), (0xE01, 0xE5B),
               (0x2000, 0x25FF), (0x3000, 0x33FF), (0x4E00, 0x9FFF), (0xAC00, 0xD7A3),
               (0xE000, 0xFFFF), (0x10000, 0x10FFFF)]


def utf8(text):
    return f"_utf8mb4 X'{text.encode().hex()}'"


class Values:
    """Each method gives a random value as MySQL's SQL."""

    def __init__(self, flavor):
        self.random = random.Random(f"{SEED} {flavor}")

    def pick(self, *choices):
        return self.random.choice(choices)

    def between(self, low, high):
        """Often at or next to an end."""
        return self.pick(low, high, min(low + 1, high), *[self.random.randint(low, high)] * 4)

    def digits(self, count):
        alphabet = self.pick("0123456789", "0123456789", "00000001", "9", "0")
        return "".join(self.random.choices(alphabet, k=count))

    def integer(self, bits, unsigned):
        bits = self.pick(bits, bits, self.random.randint(1, bits))
        half = 1 << (bits - 1)
        return str(self.between(0, 2 * half - 1) if unsigned else self.between(-half, half - 1))

    def decimal(self, precision, scale):
        whole = self.digits(self.between(0, precision - scale)) or "0"
        return f"{self.pick('', '-')}{whole}.{self.digits(scale)}"

    def real(self, code):
        while True:
            (value,) = struct.unpack(code, self.random.randbytes(struct.calcsize(code)))
            short = float(f"{self.between(-999, 999)}e{self.between(-30, 30)}")
            if math.isfinite(value):
                return self.pick(value, value, short, short, float(self.between(-99, 99)))

    def double(self, code="d"):
        return f"{self.real(code):.17e}"

    def date(self):
        return f"{self.between(0, 9999):04}-{self.between(0, 12):02}-{self.between(0, 31):02}"

    def clock(self, max_hour, scale):
        return (f"{self.between(0, max_hour):02}:{self.between(0, 59):02}:{self.between(0, 59):02}"
                f".{self.digits(scale) or 0}")

    def timestamp(self, scale):
        return f"FROM_UNIXTIME({self.between(1, 2**31 - 2)}.{self.digits(scale) or 0})"

    def text(self, length):
        ranges = self.random.sample(CODE_POINTS, self.pick(1, 2, len(CODE_POINTS)))
        return "".join(self.pick(" ", *[chr(self.between(*self.pick(*ranges)))] * 8)
                       for _ in range(self.between(0, length)))

    def string(self, length, charset):
        return f"CONVERT({utf8(self.text(length))} USING {charset})"

    def binary(self, length):
        data = self.random.randbytes(self.between(0, length))
        return f"X'{data.hex()[:self.pick(None, -2)] + self.pick('', '00', '20') * bool(data)}'"

    def document(self, depth=3):
        size = self.pick(0, 1, 2, 5)
        if depth and (kind := self.pick(dict, list, None)):
            items = [self.document(depth - 1) for _ in range(size)]
            return items if kind is list else {self.text(3): item for item in items}
        return self.pick(None, True, False, self.text(20), self.real("d"), self.real("d"),
                         int(self.integer(64, False)), int(self.integer(64, True)))

    def json(self):
        text = json.dumps(self.document(), ensure_ascii=self.pick(True, False))
        return f"CONVERT({utf8(text)} USING utf8mb4)"

    def opaque_json(self):
        return (f"JSON_ARRAY({self.decimal(40, self.between(0, 20))}, {self.timestamp(3)},"
                f" CAST('{self.date()}' AS DATE),"
                f" CAST('{self.pick('', '-')}{self.clock(837, 6)}' AS TIME(6)),"
                f" CAST('{self.date()} {self.clock(23, 6)}' AS DATETIME(6)), {self.binary(200)},"
                f" CAST(REPEAT('x', 57) AS BINARY), {self.double()})")

    def geometry(self):
        def points(count):
            return ",".join(f"{self.between(-80, 80) / 7} {self.between(-80, 80) / 3}"
                            for _ in range(count))

        shape = self.pick(f"POINT({points(1)})", f"LINESTRING({points(3)})",
                          f"POLYGON((0 0,{points(3)},0 0))", f"MULTIPOINT({points(2)})",
                          f"GEOMETRYCOLLECTION(POINT({points(1)}),LINESTRING({points(2)}))")
        return f"ST_GeomFromText('{shape}', {self.pick(0, 4326, 3857)})"


def numbers(v):
    for name, bits in [("TINYINT", 8), ("SMALLINT", 16), ("MEDIUMINT", 24), ("INT", 32),
                       ("BIGINT", 64)]:
        yield name, v.integer, bits, False
        yield f"{name} {v.pick('UNSIGNED', 'ZEROFILL')}", v.integer, bits, True
    for _ in range(12):
        precision = v.between(1, 65)
        scale = v.between(0, min(precision, 30))
        yield f"DECIMAL({precision},{scale})", v.decimal, precision, scale
    yield "FLOAT", v.double, "f"
    yield "DOUBLE", v.double
    yield "FLOAT(12,4)", v.decimal, 7, 4
    yield "DOUBLE(30,10)", v.decimal, 25, 10
    for bits in (1, 8, 9, v.between(2, 63), 63, 64):
        yield f"BIT({bits})", v.integer, bits, True


def times(v):
    yield "YEAR", lambda: str(v.pick(0, v.between(1901, 2155)))
    yield "DATE", lambda: f"'{v.date()}'"
    for scale in range(7):
        yield f"TIME({scale})", lambda s: f"'{v.pick('', '-')}{v.clock(838, s)}'", scale
        yield f"DATETIME({scale})", lambda s: f"'{v.date()} {v.clock(23, s)}'", scale
        yield f"TIMESTAMP({scale})", lambda s: v.pick("0", *[v.timestamp(s)] * 9), scale


def charsets(mysql):
    return sorted(row[0] for row in mysql.query("SHOW CHARACTER SET") if row[0] != "binary")


def strings(v, mysql):
    for charset in charsets(mysql):
        kind = v.pick("CHAR(9)", "CHAR(90)", "VARCHAR(9)", "VARCHAR(130)", "TINYTEXT", "LONGTEXT")
        yield f"{kind} CHARACTER SET {charset}", v.string, 9, charset
    for kind, length in [("CHAR(0)", 0), ("VARCHAR(0)", 0), ("CHAR(255)", 255), ("TEXT", 400)]:
        yield f"{kind} CHARACTER SET utf8mb4", v.string, length, "utf8mb4"


def binaries(v):
    for kind, length in [("BINARY(0)", 0), ("BINARY(7)", 7), ("BINARY(255)", 255),
                         ("VARBINARY(255)", 255), ("VARBINARY(256)", 256), ("TINYBLOB", 255),
                         ("BLOB", 300), ("MEDIUMBLOB", 300), ("LONGBLOB", 300)]:
        yield kind, v.binary, length


def labelled(v):
    def labels(count):
        return ",".join(f"'é{number}'" for number in range(count))

    for count, charset in [(1, "latin1"), (255, "utf16"), (256, "cp850"), (700, "ujis")]:
        yield f"ENUM({labels(count)}) CHARACTER SET {charset}", v.between, 0, count
    for count in (1, 8, 9, 17, 25, 33, 64):
        yield f"SET({labels(count)}) CHARACTER SET utf8mb4", v.integer, count, True
    yield "SET('','a','b')", v.between, 0, 7
    yield "SET('a','','b')", v.between, 0, 7


def others(v, flavor):
    yield "JSON", v.json
    yield "GEOMETRY", v.geometry
    if flavor == "mariadb":
        yield "UUID", lambda: f"'{uuid.UUID(bytes=v.random.randbytes(16), version=v.pick(1, 4))}'"
        yield "UUID", lambda: f"'{uuid.UUID(int=v.random.getrandbits(48) << v.between(0, 80))}'"
        yield "INET4", lambda: f"INET_NTOA({v.integer(32, True)})"
        yield "INET6", lambda: f"X'{v.random.getrandbits(48) << v.between(0, 80):032x}'"
        yield "TEXT COMPRESSED CHARACTER SET utf16", lambda: f"REPEAT({v.string(9, 'utf16')}, 50)"
        yield "VARBINARY(500) COMPRESSED", lambda: f"REPEAT({v.binary(9)}, 50)"
    else:
        yield "JSON", v.opaque_json
    if flavor == "9":
        yield "VECTOR(5)", lambda: "STRING_TO_VECTOR('[{}]')".format(
            ",".join(f"{v.between(-999, 999) / 7:.5}" for _ in range(v.between(1, 5))))


def random_case(mysql):
    v = Values(mysql.flavor)
    before = ["SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '-03:30'"]
    stream = []
    for table, kinds in {"numbers": numbers(v), "times": times(v), "strings": strings(v, mysql),
                         "binaries": binaries(v), "labelled": labelled(v),
                         "others": others(v, mysql.flavor)}.items():
        kinds = list(kinds)

        def row():
            return [v.pick("NULL", *[str(make(*arguments))] * 9) for _, make, *arguments in kinds]

        def insert(ids):
            return f"INSERT INTO {table} VALUES " + ", ".join(
                f"({id}, {', '.join(row())})" for id in ids)

        columns = ", ".join(f"c{n} {kind[0]} NULL" for n, kind in enumerate(kinds))
        changes = ", ".join(f"c{n} = {value}" for n, value in enumerate(row()))
        before += [f"CREATE TABLE {table} (id INT PRIMARY KEY, {columns})", insert(range(ROWS))]
        stream += [insert(range(ROWS, 2 * ROWS)), f"UPDATE {table} SET {changes} WHERE id = 1",
                   f"DELETE FROM {table} WHERE id = 2"]
    return Case("random", [mysql.flavor], False, before, stream)


def test_copy_and_stream(mysql, pg):
    test_cases.test_subscription(random_case(mysql), mysql, pg)


def test_foreign_table_and_changes(mysql, pg):
    test_cases.test_foreign_table_and_changes(random_case(mysql), mysql, pg)


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_defaults_of_added_columns(mysql, pg):
    v = Values(mysql.flavor)
    kinds = [*numbers(v), *times(v), *labelled(v), ("BINARY(7)", v.binary, 6),
             ("VARCHAR(9) CHARACTER SET utf8mb4", lambda: utf8(v.text(9)))]
    clauses = []
    for n, (kind, make, *arguments) in enumerate(kinds):
        value = make(*arguments)
        if kind.startswith(("ENUM", "SET")):
            value = "'é0'" if "é0" in kind else "'a,b'"
        elif kind.startswith("TIMESTAMP"):
            value = f"'2001-02-03 {v.clock(23, *arguments)}'"
        elif "838:59:59." in value and mysql.flavor != "mariadb":
            value = value.partition(".")[0] + "'"  # MySQL takes no longer time as a default.
        elif kind.startswith(("FLOAT", "DOUBLE")) and float(value) == 0:
            value = "0"  # The servers differ on a negative zero, so that takes a copy.
        clauses.append(f"ADD c{n} {kind} NULL DEFAULT {value}")
    test_cases.test_subscription(Case(
        "defaults", [mysql.flavor], False,
        ["CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)"],
        ["SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '-03:30'",
         f"ALTER TABLE t {', '.join(clauses)}"]), mysql, pg)


def candidate_codes():
    """More than the well-formed codes of the charsets that are not Unicode's."""
    high, decimals = range(0x81, 0xFF), range(0x30, 0x3A)
    for ranges in [[range(256)], [range(0x80, 0x100), range(0x30, 0x100)], [[0x8F], high, high],
                   [range(0x81, 0x85), decimals, high, decimals],
                   [[0x85, 0x8F, 0x90, 0xE3, 0xFE], decimals, [0x81, 0x9A, 0xFE], decimals]]:
        yield from map(bytes, itertools.product(*ranges))


@pytest.mark.servers("5.7", "9", "mariadb")
def test_every_code_of_every_charset(mysql, pg):
    max_bytes = {row[0]: row[3] for row in mysql.query("SHOW CHARACTER SET")}
    names = charsets(mysql)
    columns = ", ".join(f"`{name}` MEDIUMTEXT CHARACTER SET {name}" for name in names)
    codes = ", ".join(f"({len(code)}, 0x{code.hex()})" for code in candidate_codes())
    mysql.run("SET sql_mode = '', group_concat_max_len = 10000000",
              "CREATE TEMPORARY TABLE codes (size INT, code VARBINARY(4), KEY (size))"
              " ENGINE MyISAM",
              f"INSERT INTO codes VALUES {codes}", f"CREATE TABLE t ({columns})")
    points = [*range(0x900), *range(0xD700, 0xD800), *range(0xFF00, 0x10100),
              *range(0xE000, 0x110000, 997), 0x10FFFF]

    def all_of(charset):
        if charset.startswith(("utf", "ucs")):
            return f"CONVERT({utf8(''.join(map(chr, points)))} USING {charset})"
        found = mysql.scalar(f"""
            SELECT GROUP_CONCAT(code SEPARATOR '') FROM codes
            WHERE size <= {max_bytes[charset]} AND CHAR_LENGTH(CONVERT(code USING {charset})) = 1
              AND HEX(CONVERT(code USING {charset})) = HEX(code)""")
        assert len(found) >= (128 if max_bytes[charset] == 1 else 10000)
        return f"0x{found.hex()}"

    start = mysql.position()
    mysql.execute(f"INSERT INTO t VALUES ({', '.join(map(all_of, names))})")
    test_cases.read_through_foreign_table(mysql, pg, "t", "logged", **starting_at(start))


def paths(value, path="$"):
    yield path, value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from paths(item, f"{path}.{json.dumps(key, ensure_ascii=False)}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from paths(item, f"{path}[{index}]")
            yield f"{path}[last-{len(value) - 1 - index}]", item


def random_edit(v, document):
    path, value = v.pick(*paths(document, "$.doc"))
    new = f"CAST({v.json()} AS JSON)"
    if v.pick(True, False):
        path += v.pick("[0]", "[1]", "[9]", "[last]", "[last-9]", ".k", '."é \\""')
    if v.pick(True, False, False) and path != "$.doc":
        return f"JSON_REMOVE(j, CONVERT({utf8(path)} USING utf8mb4))"
    return (f"{v.pick('JSON_SET', 'JSON_REPLACE')}(j, CONVERT({utf8(path)} USING utf8mb4),"
            f" {v.pick(new, new, v.integer(16, False), v.decimal(5, 2))})")


@pytest.mark.servers("8.0", "9")
def test_partial_json_updates(mysql, pg):
    v = Values(mysql.flavor)
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, j JSON)",
              "SET binlog_row_value_options = 'PARTIAL_JSON'")
    for id in range(ROWS):
        mysql.execute("INSERT INTO t VALUES (%s, %s)", (id, json.dumps(
            {"padding": "p" * 2000, "doc": [v.document(), {"k": v.document()}]})))
    pg.subscribe(mysql)
    start = mysql.position()
    for id in list(range(ROWS)) * 8:
        document = json.loads(mysql.scalar(f"SELECT j FROM t WHERE id = {id}")).get("doc")
        mysql.run(f"SET binlog_row_image = '{v.pick('FULL', 'MINIMAL')}'",
                  f"UPDATE t SET j = {random_edit(v, document)} WHERE id = {id}")
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)
    assert pg.table_status()["t"]["copies"] == 1
    assert pg.scalar("SELECT count(json_diffs) FROM mysql_cdc.changes('source', %s, %s)",
                     start) > ROWS
