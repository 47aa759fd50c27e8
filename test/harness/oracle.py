"""
What a MySQL table must look like in PostgreSQL, worked out without the extension.

Both servers print their values, and each side's text is parsed into the same Python value.
MySQL does the character set conversions; the type map's own rules are restated here.
"""

import calendar
import collections
import dataclasses
import hashlib
import ipaddress
import json
import re
import struct
from decimal import Decimal
from typing import Any, Callable, Hashable, Iterable, Optional, Sequence

from . import mysql, postgres
from .mysql import MySQLDatabase
from .postgres import PostgresDatabase

Row = tuple[Hashable, ...]

SYSTEM_COLUMNS = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}
EWKB_HAS_SRID = 0x20000000


def local_name(name: str) -> str:
    encoded = name.encode()
    if len(encoded) <= 63:
        return name
    return f"{encoded[:54].decode(errors='ignore')}_{hashlib.md5(encoded).hexdigest()[:8]}"


def local_column_name(name: str) -> str:
    return f"{name}_" if name in SYSTEM_COLUMNS else local_name(name)


def _without_nul(text: str) -> str:
    return text.replace("\0", "\u2400")


def _float32(text: str | bytes) -> float:
    return float(struct.unpack("f", struct.pack("f", float(text)))[0])


def _frozen_json(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((_without_nul(key), _frozen_json(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(_frozen_json(item) for item in value)
    if isinstance(value, str):
        return _without_nul(value)
    # Python holds True equal to 1, and None stands for SQL's NULL.
    return value if isinstance(value, Decimal) else repr(value).encode()


def _json(text: str | bytes) -> Hashable:
    # MySQL 5.7 does not escape the line breaks of base64.
    return _frozen_json(json.loads(text, parse_float=Decimal, parse_int=Decimal, strict=False))


def _moment(text: str) -> str:
    """Without the UTC offset, and without trailing zeros in the fraction."""
    text = text.removesuffix("+00")
    return text.rstrip("0").rstrip(".") if "." in text else text


def _mysql_moment(raw: bytes) -> Optional[str]:
    year, month, day = map(int, raw[:10].split(b"-"))
    exists = year > 0 and month > 0 and 0 < day <= calendar.monthrange(year, month)[1]
    return _moment(raw.decode()) if exists else None


def _seconds(text: str) -> Hashable:
    match = re.fullmatch(r"(-?)(\d+):(\d+):([\d.]+)", text)
    if not match:
        return text
    seconds = int(match[2]) * 3600 + int(match[3]) * 60 + Decimal(match[4])
    return -seconds if match[1] else seconds


def _ewkb(stored: bytes) -> bytes:
    """MySQL stores a four-byte SRID and then little-endian WKB."""
    srid, wkb = stored[:4], stored[4:]
    if not any(srid):
        return wkb
    (kind,) = struct.unpack_from("<I", wkb, 1)
    return wkb[:1] + struct.pack("<I", kind | EWKB_HAS_SRID) + srid + wkb[5:]


def _bytes(text: str) -> bytes:
    return bytes.fromhex(text.removeprefix("\\x"))


@dataclasses.dataclass(frozen=True)
class Kind:
    """How to read one kind of value from each server."""

    from_mysql: Callable[[bytes], Hashable]
    from_postgres: Callable[[str], Hashable]
    mysql_expression: str = "{}"
    postgres_expression: str = "{}::text"


_AS_UTF8 = "CONVERT({} USING utf8mb4)"
NUMBER = Kind(lambda raw: Decimal(raw.decode()), Decimal)
FLOAT = Kind(_float32, _float32, "{} + 0e0")
DOUBLE = Kind(float, float, "{} + 0e0")
BIT = Kind(lambda raw: int.from_bytes(raw, "big"), lambda text: int(text, 2))
MOMENT = Kind(_mysql_moment, _moment)
TIME = Kind(lambda raw: _seconds(raw.decode()), _seconds)
TEXT = Kind(lambda raw: _without_nul(raw.decode()), str, _AS_UTF8)
SET = Kind(lambda raw: tuple(_without_nul(raw.decode()).split(",")) if raw else (),
           lambda text: tuple(json.loads(text)), _AS_UTF8, "to_json({})::text")
BYTES = Kind(bytes, _bytes)
JSON = Kind(_json, _json)
GEOMETRY = Kind(_ewkb, _bytes)
VECTOR = Kind(lambda raw: struct.unpack(f"<{len(raw) // 4}f", raw),
              lambda text: tuple(map(_float32, text.strip("{}").split(","))))
INET = Kind(lambda raw: ipaddress.ip_interface(raw.decode()), ipaddress.ip_interface)

# MySQL's types, the kind of their values, and their PostgreSQL type.
_TYPE_MAP = {name: (kind, local_type) for names, kind, local_type in [
    ("tinyint smallint year tinyint_unsigned", NUMBER, "smallint"),
    ("mediumint int smallint_unsigned mediumint_unsigned", NUMBER, "integer"),
    ("bigint int_unsigned", NUMBER, "bigint"),
    ("bigint_unsigned", NUMBER, "numeric(20,0)"),
    ("decimal", NUMBER, "numeric({precision},{scale})"),
    ("float", FLOAT, "real"),
    ("double", DOUBLE, "double precision"),
    ("bit", BIT, "bit({precision})"),
    ("date", MOMENT, "date"),
    ("datetime", MOMENT, "timestamp without time zone"),
    ("timestamp", MOMENT, "timestamp with time zone"),
    ("time", TIME, "interval"),
    ("char varchar", TEXT, "character varying({length})"),
    ("tinytext text mediumtext longtext enum", TEXT, "text"),
    ("set", SET, "text[]"),
    ("binary varbinary tinyblob blob mediumblob longblob", BYTES, "bytea"),
    ("json", JSON, "jsonb"),
    ("geometry point linestring polygon multipoint multilinestring multipolygon "
     "geometrycollection geomcollection", GEOMETRY, "bytea"),
    ("vector", VECTOR, "real[]"),
    ("uuid", TEXT, "uuid"),
    ("inet4 inet6", INET, "inet"),
] for name in names.split()}


@dataclasses.dataclass(frozen=True)
class Column:
    name: str
    local_name: str
    local_type: str
    kind: Kind
    in_primary_key: bool

    def expected(self, raw: Optional[bytes]) -> Hashable:
        if raw is None:
            return None
        if self.kind is MOMENT and self.in_primary_key and not raw.strip(b"0-:. "):
            return "-infinity"
        return self.kind.from_mysql(raw)

    def found(self, text: Optional[str]) -> Hashable:
        return None if text is None else self.kind.from_postgres(text)


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value


def columns(source: MySQLDatabase, table: str) -> list[Column]:
    """The table's columns, invisible ones included."""
    key = {row[4] for row in source.query(
        f"SHOW KEYS FROM {mysql.quote(source.name)}.{mysql.quote(table)}") if row[2] == "PRIMARY"}
    result = []
    for found_table, name, data_type, column_type, length, precision, scale in source.query(
            "SELECT table_name, column_name, data_type, column_type, character_maximum_length,"
            " numeric_precision, numeric_scale FROM information_schema.columns"
            " WHERE table_schema = %s AND table_name = %s ORDER BY ordinal_position",
            (source.name, table)):
        if found_table != table:
            continue
        data_type = _text(data_type)
        if data_type.endswith("int") and "unsigned" in _text(column_type):
            data_type += "_unsigned"
        kind, local_type = _TYPE_MAP[data_type]
        local_type = local_type.format(length=length, precision=precision, scale=scale)
        result.append(Column(name, local_column_name(name),
                             local_type.replace("character varying(0)", "text"), kind, name in key))
    return result


def expected_rows(source: MySQLDatabase, table: str,
                  wanted: Optional[Sequence[Column]] = None) -> list[Row]:
    wanted = wanted or columns(source, table)
    select = ", ".join(c.kind.mysql_expression.format(mysql.quote(c.name)) for c in wanted)
    with source.connect(conv={}, use_unicode=False) as session:
        session.execute("SET time_zone = '+00:00'")
        rows = session.query(f"SELECT {select} FROM {mysql.quote(table)}")
    return [tuple(map(Column.expected, wanted, row)) for row in rows]


def found_rows(pg: PostgresDatabase, relation: str, wanted: Sequence[Column]) -> list[Row]:
    """The rows of any FROM item that has those columns, comparable with expected_rows()."""
    select = ", ".join(c.kind.postgres_expression.format(postgres.quote(c.local_name))
                       for c in wanted)
    rows = pg.query("SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO';"
                    "SET LOCAL IntervalStyle = 'postgres'; SET LOCAL bytea_output = 'hex';"
                    f"SET LOCAL extra_float_digits = 3; SELECT {select} FROM {relation}")
    return [tuple(map(Column.found, wanted, row)) for row in rows]


def assert_same_rows(found: Iterable[Row], expected: Iterable[Row], what: str) -> None:
    """Compares as multisets."""
    surplus = collections.Counter(found)
    surplus.subtract(expected)
    report = []
    for label, rows in (("only in MySQL", -surplus), ("only in PostgreSQL", +surplus)):
        if rows:
            report.append(f"{rows.total()} rows {label}, such as:")
            report += sorted("  (" + ", ".join(f"{value!r:.120}" for value in row) + ")"
                             for row in rows)[:5]
    if report:
        raise AssertionError("\n".join([f"{what} differs", *report]))


def local_types(pg: PostgresDatabase, relation: str) -> dict[str, str]:
    """Each column's type, less the modifiers that the type map leaves open."""
    return {name: re.sub(r"^(timestamp|interval)\(\d\)", r"\1", local_type)
            for name, local_type in pg.query(
                "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute"
                " WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped", (relation,))}


def target_of(source: MySQLDatabase, table: str, schema: Optional[str] = None) -> str:
    return ".".join(postgres.quote(local_name(name)) for name in (schema or source.name, table))


def assert_table_copied(source: MySQLDatabase, pg: PostgresDatabase, table: str,
                        target: Optional[str] = None, check_types: bool = False) -> None:
    """The target has the MySQL table's column names and rows."""
    target = target or target_of(source, table)
    wanted = columns(source, table)
    found = local_types(pg, target)
    expected = {column.local_name: column.local_type for column in wanted}
    if (found != expected) if check_types else (found.keys() != expected.keys()):
        raise AssertionError(f"{target} has the columns {found}, not {expected}")
    assert_same_rows(found_rows(pg, target, wanted), expected_rows(source, table, wanted),
                     f"{target} ({', '.join(expected)})")


def assert_copied(source: MySQLDatabase, pg: PostgresDatabase, schema: Optional[str] = None,
                  check_types: bool = False) -> None:
    """Every table of the MySQL database has an equal copy."""
    for table in source.tables():
        assert_table_copied(source, pg, table, target_of(source, table, schema), check_types)
