"""One log, played through Debezium's own engine and through us."""

import json
import os

import pytest

from harness import debezium

pytestmark = pytest.mark.skipif(
    not debezium.is_installed() and not os.environ.get("CI"),
    reason="needs a JVM and Debezium: run scripts/setup debezium")

# Each type, with a default (or None) and some values.
TYPES = [
    ("TINYINT", "-5", ["-128", "127"]),
    ("TINYINT(1)", "1", ["0", "2"]),
    ("BOOLEAN", "TRUE", ["FALSE", "TRUE"]),
    ("TINYINT UNSIGNED", "200", ["0", "255"]),
    ("SMALLINT", "-5", ["-32768", "32767"]),
    ("SMALLINT UNSIGNED", "40000", ["0", "65535"]),
    ("MEDIUMINT", "-5", ["-8388608", "8388607"]),
    ("MEDIUMINT UNSIGNED", "9000000", ["0", "16777215"]),
    ("INT", "-5", ["-2147483648", "2147483647"]),
    ("INT UNSIGNED", "3000000000", ["0", "4294967295"]),
    ("BIGINT", "-5", ["-9223372036854775808", "9223372036854775807"]),
    ("BIGINT UNSIGNED", "5", ["0", "9223372036854775807"]),
    ("DECIMAL(8,2)", "1.5", ["0", "1.27", "1.28", "-1.28", "-1.29", "-0.01", "655.36", "-2.56"]),
    ("DECIMAL", "7", ["-9999999999", "256"]),
    ("DECIMAL(65,30)", "-1", [f"{'9' * 35}.{'9' * 30}", f"-{'9' * 35}.{'9' * 30}", "1e-30"]),
    ("FLOAT", "1.5", ["0.1", "-3.4e38", "1e-10", "100"]),
    ("FLOAT(7,2)", "1.5", ["0.1", "-12345.67"]),
    ("DOUBLE", "1.5", ["0.1", "-1.7976931348623157e308", "1e-300", "100"]),
    ("DOUBLE(9,3)", "1.5", ["0.1", "-123456.789"]),
    ("BIT(1)", "b'1'", ["0", "1"]),
    ("BIT(5)", "b'101'", ["0", "31"]),
    ("BIT(12)", "b'100000011'", ["0", "1", "0xABC"]),
    ("BIT(64)", "b'1'", ["1", "0xFF02030405060708"]),
    ("YEAR", "2001", ["1901", "2155"]),
    ("DATE", "'2001-02-03'", ["'1000-01-01'", "'1969-12-31'", "'9999-12-31'", "'0050-01-01'"]),
    ("TIME", "'01:02:03'", ["'838:59:59'", "'00:00:00'", "'-838:59:59'"]),
    ("TIME(6)", "'01:02:03.5'", ["'23:59:59.999999'", "'-100:00:00.5'"]),
    ("DATETIME", "'2001-02-03 04:05:06'", ["'1000-01-01 00:00:00'", "'9999-12-31 23:59:59'"]),
    ("DATETIME(3)", "NOW(3)", ["'1969-12-31 23:59:59.999'", "'2001-02-03 04:05:06.5'"]),
    ("DATETIME(4)", "'2001-02-03 04:05:06.7'", ["'1969-12-31 23:59:59.9999'"]),
    ("DATETIME(6)", "NOW(6)", ["'2001-02-03 04:05:06.123456'"]),
    ("TIMESTAMP", "NOW()", ["'1970-01-01 00:00:01'", "'2038-01-19 03:14:07'"]),
    ("TIMESTAMP(3)", "'2001-02-03 04:05:06.5'", ["'2001-02-03 04:05:06'", "'2001-02-03 1:2:3.12'"]),
    ("TIMESTAMP(6)", "NOW(6)", ["'2001-02-03 04:05:06.000001'", "'2001-02-03 04:05:00.5'"]),
    ("CHAR(5)", "'a'", ["''", "'ab  '"]),
    ("VARCHAR(20)", "'é\"'", ["''", r"'a\0b\n\"\\\t\Z/'", "'žluťoučký 🐎'"]),
    ("VARCHAR(20) CHARSET latin1", "''", ["'é€'"]),
    ("TINYTEXT", None, ["'a'"]),
    ("TEXT", None, ["REPEAT('é', 300)"]),
    ("MEDIUMTEXT", None, ["'a'"]),
    ("LONGTEXT", None, ["'a'"]),
    ("BINARY(4)", "'abcd'", ["x'00FF'", "''", "x'01020304'"]),
    ("VARBINARY(9)", "'ab'", ["x'00FF00'", "''"]),
    ("TINYBLOB", None, ["x'FF'"]),
    ("BLOB", None, ["REPEAT(x'FBFF', 100)"]),
    ("MEDIUMBLOB", None, ["x'FF'"]),
    ("LONGBLOB", None, ["x'FF'"]),
    ("ENUM('a', 'b c', 'é')", "'b c'", ["'a'", "'é'"]),
    ("ENUM('a,b', 'c')", "'c'", ["'c'"]),
    ("SET('a', 'b', 'c')", "'a,b'", ["''", "'c,a'"]),
    ("JSON", None, [r"""'{"bb": [1, 2.5, null, true, {}], "c": "é\\n\\"", "aa": {"x": []}}'""",
                    "'null'", "'\"a\"'", "'18446744073709551615'", "'[1.0, 1e-7]'"]),
    ("GEOMETRY", None, ["POINT(1, 2)", "ST_GeomFromText('LINESTRING(0 0, 1 1)', 3857)"]),
    ("POINT", None, ["POINT(1.5, -2)", "ST_GeomFromText('POINT(10 20)', 4326)"]),
    ("LINESTRING", None, ["ST_GeomFromText('LINESTRING(0 0, 1 1)')"]),
    ("POLYGON", None, ["ST_GeomFromText('POLYGON((0 0, 1 1, 1 0, 0 0))')"]),
    ("MULTIPOINT", None, ["ST_GeomFromText('MULTIPOINT(0 0, 1 1)')"]),
    ("MULTILINESTRING", None, ["ST_GeomFromText('MULTILINESTRING((0 0, 1 1))')"]),
    ("MULTIPOLYGON", None, ["ST_GeomFromText('MULTIPOLYGON(((0 0, 1 1, 1 0, 0 0)))')"]),
    ("GEOMETRYCOLLECTION", None, ["ST_GeomFromText('GEOMETRYCOLLECTION(POINT(1 1))')"]),
    ("VECTOR(3)", None, ["STRING_TO_VECTOR('[1.5, -2, 0.1]')"]),
]


def fill_types(mysql, table):
    """Creates a table with each type as it is, and once more NOT NULL with its default."""
    columns = [f"`{name}` {name} NULL" for name, _, _ in TYPES]
    columns += [f"`{name} default` {name} NOT NULL DEFAULT {default}"
                for name, default, _ in TYPES if default]
    mysql.execute(f"CREATE TABLE {table} (id INT AUTO_INCREMENT PRIMARY KEY, {', '.join(columns)})")
    for row in range(max(len(values) for _, _, values in TYPES)):
        mysql.execute(f"INSERT INTO {table} SET " + ", ".join(
            f"`{name}` = {values[row]}" for name, _, values in TYPES if row < len(values)))
    mysql.execute(f"INSERT INTO {table} () VALUES ()")


SCRIPT = [
    """CREATE TABLE pairs (a INT, b VARCHAR(9), c INT DEFAULT 7, d INT DEFAULT (1 + 1),
           e INT AS (a + 1), f INT NOT NULL DEFAULT 3, PRIMARY KEY (b, a))""",
    "INSERT INTO pairs (a, b, c) VALUES (1, 'x', NULL), (2, 'y', DEFAULT)",
    "UPDATE pairs SET c = 8",
    "UPDATE pairs SET b = 'X' WHERE a = 1",
    "ALTER TABLE pairs ADD g DECIMAL(4,1) DEFAULT 2.5 AFTER a, CHANGE c amount BIGINT, DROP d",
    "UPDATE pairs SET a = a + 10",
    "DELETE FROM pairs WHERE a = 11",
    "TRUNCATE pairs",

    "CREATE TABLE keyless (a INT, b TEXT)",
    "INSERT INTO keyless VALUES (1, 'x'), (1, 'x')",
    "UPDATE keyless SET a = 2 LIMIT 1",
    "DELETE FROM keyless",

    "CREATE TABLE `unique é$` (a INT, b INT NOT NULL, UNIQUE (b))",
    "INSERT INTO `unique é$` VALUES (1, 2)",
    "UPDATE `unique é$` SET b = 3",
    "CREATE TABLE nullable_unique (a INT, b INT, UNIQUE (b))",
    "INSERT INTO nullable_unique VALUES (1, 2), (2, NULL)",

    "CREATE TABLE wide_key (a VARCHAR(9), b DECIMAL(4,1) DEFAULT 1, c DATETIME, d BINARY(2),"
    " e INT, PRIMARY KEY (a, b, c, d, e))",
    r"INSERT INTO wide_key VALUES ('é🐎\Z\n/', 2.5, '2001-02-03', 'a', -1)",

    "SET sql_mode = ''",
    """CREATE TABLE odd (id BIGINT UNSIGNED PRIMARY KEY, d DATE, t DATETIME, s TIMESTAMP NULL,
           nd DATE NOT NULL, nt DATETIME NOT NULL, ns TIMESTAMP NOT NULL DEFAULT 0,
           dd DATE NOT NULL DEFAULT '2001-02-03', z DATE DEFAULT '0000-00-00', e ENUM('a'))""",
    "INSERT INTO odd VALUES (18446744073709551615, 0, 0, 0, 0, 0, 0, 0, 0, 'unknown')",
    "INSERT INTO odd (id, d, nd) VALUES (1, '1980-00-00', '1980-01-00')",
    "CREATE TABLE the_end (a INT)",
]


# Every field that cannot be equal, and why.
UNEQUAL = {
    "payload.ts_ms": "the time of processing",
    "payload.ts_us": "the time of processing",
    "payload.ts_ns": "the time of processing",
    "payload.source.version": "the program's own version",
    "payload.source.pos": "ours is the transaction's, where reading can start; theirs the event's",
    "payload.source.row": "ours counts through the transaction, and theirs through the event",
    "payload.source.thread": "we do not keep the id of the session that wrote",
}
UNEQUAL_IN_SNAPSHOT = {
    "payload.source.ts_ms": "the time of reading",
    "payload.source.ts_us": "the time of reading",
    "payload.source.ts_ns": "the time of reading",
}
UNEQUAL_IN_STATEMENT = {
    "payload.source.ts_us": "Debezium rounds it to milliseconds for statements only",
    "payload.source.ts_ns": "Debezium rounds it to milliseconds for statements only",
}


def fields(document, path=""):
    """Each scalar as path: JSON text, so that 1, 1.0 and true differ."""
    if isinstance(document, list) and document:
        document = dict(enumerate(document))
    if not isinstance(document, dict) or not document:
        return {path[1:]: json.dumps(document)}
    return {name: value for key, member in document.items()
            for name, value in fields(member, f"{path}.{key}").items()}


def drop_table_changes(value):
    """We do not describe the tables that a DDL statement leaves."""
    del value["payload"]["tableChanges"]
    assert value["schema"]["fields"].pop()["field"] == "tableChanges"


def settle(value):
    """
    Debezium spells some things in one way in its snapshot and in another in its stream. This
    chooses the spelling that we always use.
    """
    source = value["payload"]["source"]
    source["snapshot"] = {None: "false", "first": "true", "last": "true"}.get(
        source["snapshot"], source["snapshot"])
    for image in value["schema"]["fields"][:2]:
        row = value["payload"].get(image["field"]) if image["field"] != "ts_ms" else None
        for field in image.get("fields", []):
            name = field["field"]
            if name.startswith("BOOLEAN"):
                field["type"] = "int16"
                if "default" in field:
                    field["default"] = int(field["default"])
            if not row or row[name] is None:
                continue
            if name.startswith("BOOLEAN"):
                row[name] = int(row[name])
            elif name.startswith("TIMESTAMP("):
                whole, _, fraction = row[name].rstrip("Z").partition(".")
                row[name] = f"{whole}.{fraction.ljust(int(name[len('TIMESTAMP(')]), '0')}Z"


def comparable(message, is_debeziums):
    value = message.value and json.loads(message.value)
    op = value and value["payload"].get("op", "ddl")
    unequal = UNEQUAL | {"r": UNEQUAL_IN_SNAPSHOT, "t": UNEQUAL_IN_STATEMENT,
                         "ddl": UNEQUAL_IN_STATEMENT}.get(op, {})
    if op == "ddl" and is_debeziums:
        drop_table_changes(value)
    if value and is_debeziums:
        settle(value)

    # The document in a JSON column is compared, and not its spacing.
    row = value and value["payload"].get("after")
    if row and row.get("JSON"):
        row["JSON"] = {"parsed": json.loads(row["JSON"])}

    headers = {name: header for name, header in json.loads(message.headers or "{}").items()
               if not name.startswith("__debezium.context.")}
    return {"topic": message.topic, "key's bytes": message.key, "headers": headers,
            **{name: "differs" if name in unequal else field
               for name, field in fields(value).items()}}


def read_until(messages, last):
    """The messages up to the one that has that text."""
    found = []
    for message in messages:
        found.append(message)
        if last in (message.value or ""):
            return found
    pytest.fail("Debezium has stopped")


def read_slot(pg):
    return [debezium.Message(*row) for row in pg.query(
        "SELECT topic, key::text, value::text, headers::text"
        " FROM mysql_cdc.get_debezium_changes('peer', topic_prefix => 'shop')")]


# The newest server has every type.
@pytest.mark.servers("9")
def test_messages_equal_debeziums(mysql, pg):
    fill_types(mysql, "copied")
    pg.execute("""SELECT mysql_cdc.create_slot('peer', 'source', %s,
                                               options => '{"startup_mode": "initial"}')""",
               ([f"{mysql.name}.*"],))
    ours = read_slot(pg)
    with debezium.messages(mysql, "shop") as messages:
        # Debezium begins with DDL that it makes up for the tables that exist.
        theirs = [message for message in read_until(messages, '"snapshot":"last"')
                  if message.topic != "shop"]
        fill_types(mysql, "logged")
        mysql.run(*SCRIPT)
        theirs += read_until(messages, "the_end")
    ours += read_slot(pg)

    assert [message[:2] for message in ours] == [message[:2] for message in theirs]
    for our, their in zip(ours, theirs):
        assert comparable(our, False) == comparable(their, True)
