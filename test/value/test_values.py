"""Declared types, values that PostgreSQL lacks, other encodings, PostGIS and old formats."""

import dataclasses
import json

import pytest

import test_cases
from harness import docs, oracle
from harness.reading import create_log, starting_at, warnings
from harness.scripts import Case

ODD_SETTINGS = """
    SET TimeZone = 'Asia/Kathmandu'; SET DateStyle = 'German, DMY'; SET extra_float_digits = -5;
    SET IntervalStyle = 'iso_8601'; SET bytea_output = 'escape'"""


@dataclasses.dataclass
class Refused:
    sqlstate: str


RANGE, INEXACT, TOO_LONG, BAD_TIME, SYNTAX = map(
    Refused, ["22003", "22000", "22001", "22008", "22P02"])

# MySQL's type and value, the declared type, and the result as text in default settings.
DECLARED = [
    ("TINYINT(1)", "1", "boolean", "true"),
    ("TINYINT(1)", "0", "boolean", "false"),
    ("TINYINT(1)", "2", "boolean", RANGE),
    ("TINYINT", "-1", "boolean", RANGE),
    ("INT", "-32768", "smallint", "-32768"),
    ("INT", "32768", "smallint", RANGE),
    ("INT", "-32769", "smallint", RANGE),
    ("INT UNSIGNED", "2147483648", "integer", RANGE),
    ("BIGINT UNSIGNED", "9223372036854775807", "bigint", "9223372036854775807"),
    ("BIGINT UNSIGNED", "9223372036854775808", "bigint", RANGE),
    ("BIGINT", "-9223372036854775808", "numeric", "-9223372036854775808"),
    ("BIGINT", "9007199254740992", "float8", "9.007199254740992e+15"),
    ("BIGINT", "9007199254740993", "float8", INEXACT),
    ("INT", "12", "numeric(4,2)", "12.00"),
    ("INT", "123", "numeric(4,2)", RANGE),
    ("INT(5) ZEROFILL", "42", "text", "42"),
    ("INT", "123", "varchar(2)", TOO_LONG),
    ("INT", "7", "jsonb", "7"),
    ("INT", "7", "positive", "7"),
    ("INT", "-7", "positive", Refused("23514")),
    ("INT", "NULL", "positive", Refused("23502")),
    ("DECIMAL(10,5)", "3.14", "numeric(10,2)", "3.14"),
    ("DECIMAL(10,5)", "3.14159", "numeric(10,2)", INEXACT),
    ("DECIMAL(10,5)", "3.14159", "cents", INEXACT),
    ("DECIMAL(10,5)", "3", "integer", "3"),
    ("DECIMAL(10,5)", "3.5", "integer", INEXACT),
    ("DECIMAL(10,5)", "3.14159", "float8", "3.14159"),
    ("DECIMAL(10,5)", "3.14159", "money", INEXACT),
    ("DECIMAL(10,5)", "-0.5", "text", "-0.50000"),
    ("FLOAT", "0.1", "float8", "0.10000000149011612"),
    ("FLOAT", "1.2345678", "numeric", "1.2345678"),
    ("DOUBLE", "0.30000000000000004e0", "numeric", "0.30000000000000004"),
    ("DOUBLE", "0.30000000000000004e0", "text", "0.30000000000000004"),
    ("DOUBLE", "0.30000000000000004e0", "real", INEXACT),
    ("DOUBLE", "0.1", "real", "0.1"),
    ("BIT(1)", "1", "boolean", "true"),
    ("BIT(64)", "18446744073709551615", "numeric", "18446744073709551615"),
    ("BIT(5)", "5", "integer", "5"),
    ("BIT(5)", "5", "bit(8)", "00000101"),
    ("BIT(5)", "5", "varbit", "00101"),
    ("BIT(5)", "5", "text", "00101"),
    ("BIT(5)", "5", "bit(2)", RANGE),
    ("DATE", "'2020-02-03'", "timestamptz", "2020-02-03 00:00:00+00"),
    ("DATE", "'2020-02-31'", "text", "2020-02-31"),
    ("DATE", "'0000-00-00'", "varchar(10)", "0000-00-00"),
    ("DATE", "'2020-02-03'", "integer", SYNTAX),
    ("DATETIME", "'2020-02-03'", "date", "2020-02-03"),
    ("DATETIME", "'2020-02-03 00:00:01'", "date", BAD_TIME),
    ("DATETIME", "'2020-02-03 04:05:06'", "timestamptz", "2020-02-03 04:05:06+00"),
    ("DATETIME", "'2020-02-03 04:05:06'", "time", Refused("42804")),
    ("DATETIME(3)", "'2020-02-03 04:05:06'", "timestamp(0)", "2020-02-03 04:05:06"),
    ("DATETIME(3)", "'2020-02-03 04:05:06.5'", "timestamp(0)", INEXACT),
    ("DATETIME(3)", "'2020-00-03 04:05:06.5'", "text", "2020-00-03 04:05:06.500"),
    ("TIMESTAMP", "'2020-02-03 04:05:06'", "timestamp", "2020-02-03 04:05:06"),
    ("TIMESTAMP", "'2020-02-03 04:05:06'", "text", "2020-02-03 04:05:06"),
    ("TIMESTAMP", "'2020-02-03 04:05:06'", "jsonb", '"2020-02-03T04:05:06+00:00"'),
    ("TIMESTAMP", "0", "text", "0000-00-00 00:00:00"),
    ("TIME(1)", "'04:05:06.7'", "time", "04:05:06.7"),
    ("TIME(1)", "'04:05:06.7'", "timetz", "04:05:06.7+00"),
    ("TIME(1)", "'04:05:06.7'", "interval(0)", INEXACT),
    ("TIME", "'04:05:06'", "interval hour", INEXACT),
    ("TIME", "'25:00:00'", "time", BAD_TIME),
    ("TIME", "'-00:00:01'", "time", BAD_TIME),
    ("TIME", "'-838:59:59'", "text", "-838:59:59"),
    ("TEXT", "'ééé'", "varchar(3)", "ééé"),
    ("TEXT", "'abc '", "varchar(3)", TOO_LONG),
    ("TEXT", "'abcd'", "char(3)", TOO_LONG),
    ("TEXT", "REPEAT('n', 64)", "name", INEXACT),
    ("TEXT", "'12'", "integer", "12"),
    ("TEXT", "'twelve'", "integer", SYNTAX),
    ("TEXT", "'2020-02-03 04:05:06'", "date", INEXACT),
    ("TEXT", "'2020-02-03 04:05:06'", "timestamptz", "2020-02-03 04:05:06+00"),
    ("TEXT", "'2020-02-03 04:05:06+02'", "timestamp", "2020-02-03 02:05:06"),
    ("TEXT", "'{1.25}'", "numeric(3,1)[]", INEXACT),
    ("TEXT", r"""'{"a": "\\u0000"}'""", "jsonb", '{"a": "\u2400"}'),
    ("TEXT", "'{'", "jsonb", SYNTAX),
    ("TEXT CHARACTER SET latin1", r"'é\0\\'", "bytea", r"\xc3a9005c"),
    ("BLOB", "'/etc/é'", "text", "/etc/é"),
    ("BLOB", "0x00FF", "text", Refused("22021")),
    ("BINARY(4)", "'ab'", "varchar(2)", "ab"),
    ("BINARY(16)", "0x0102", "uuid", "01020000-0000-0000-0000-000000000000"),
    ("BLOB", "0x0102", "uuid", Refused("22026")),
    ("ENUM('sad','ok')", "'ok'", "mood", "ok"),
    ("ENUM('sad','ok')", "'ok'", "jsonb", '"ok"'),
    ("ENUM('sad','glad')", "'glad'", "mood", SYNTAX),
    ("SET('sad','ok')", "3", "text", "sad,ok"),
    ("SET('sad','ok')", "3", "mood[]", "{sad,ok}"),
    ("SET('sad','ok')", "3", "jsonb", '["sad", "ok"]'),
    ("JSON", """'{"a": [1]}'""", "json", '{"a": [1]}'),
    ("JSON", """'{"a": [1]}'""", "text", '{"a": [1]}'),
    ("JSON", "'1.5'", "integer", INEXACT),
    ("POINT", "POINT(1, 2)", "text", "0101000000000000000000F03F0000000000000040"),
]


def foreign_table(pg, mysql, columns, start, **options):
    """With no start it gives a snapshot."""
    create_log(pg, mysql, columns, **(starting_at(start) if start else {}), **options)


def one_row(mysql, columns, values):
    """Creates t with that row; returns the starts for the row in the log and in the table."""
    mysql.run("SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'",
              f"CREATE TABLE t ({columns}) DEFAULT CHARSET = utf8mb4")
    start = mysql.position()
    mysql.execute(f"INSERT INTO t VALUES ({values})")
    return start, None


@pytest.mark.servers("8.4")
def test_declared_types(mysql, pg):
    pg.execute("""CREATE DOMAIN positive AS integer NOT NULL CHECK (VALUE > 0);
                  CREATE DOMAIN cents AS numeric(10,2);
                  CREATE TYPE mood AS ENUM ('sad', 'ok')""")
    starts = one_row(mysql, ", ".join(f"c{n} {row[0]} NULL" for n, row in enumerate(DECLARED)),
                     ", ".join(row[1] for row in DECLARED))
    fitting = {f"c{n}": row for n, row in enumerate(DECLARED) if isinstance(row[3], str)}

    for start in starts:
        pg.execute(ODD_SETTINGS)
        foreign_table(pg, mysql, ", ".join(f"{c} {row[2]}" for c, row in fitting.items()), start)
        pg.execute("DROP TABLE IF EXISTS kept; CREATE TABLE kept AS TABLE log")
        assert pg.scalar("SHOW DateStyle") == "German, DMY"
        with pg.connect() as plain:
            (found,) = plain.query(f"SELECT {', '.join(f'{c}::text' for c in fitting)} FROM kept")
        assert [(*row[:3], value) for row, value in zip(fitting.values(), found)] == list(
            fitting.values())

    pg.execute("ALTER SERVER source OPTIONS (ADD sslmode 'disable')")  # for quicker scans
    for n, row in enumerate(DECLARED):
        if isinstance(row[3], Refused):
            foreign_table(pg, mysql, f"c{n} {row[2]}", starts[0])
            error = pg.error("TABLE log")
            assert error.pgcode == row[3].sqlstate, (row, error)
            assert f'column "c{n}"' in error.pgerror, (row, error)


@pytest.mark.servers("8.4")
def test_changes_ignores_the_session_settings(mysql, pg):
    start, _ = one_row(mysql, "ts TIMESTAMP(1), d DATE, t TIME(1), f DOUBLE, b BLOB",
                       "'2020-02-03 04:05:06.7', '2020-02-03', '-100:00:00.5',"
                       " 0.30000000000000004e0, 0x41")
    pg.execute(ODD_SETTINGS)
    assert pg.scalar("SELECT after FROM mysql_cdc.changes('source', %s, %s)", start) == {
        "ts": "2020-02-03T04:05:06.7+00:00", "d": "2020-02-03", "t": "-100:00:00.5",
        "f": 0.30000000000000004, "b": r"\x41"}


@pytest.mark.servers("5.7", "8.4")
def test_json_numbers_print_as_in_mysql(mysql, pg):
    for start in one_row(mysql, "j JSON", "JSON_ARRAY(1e0, 1e14, 1e15, 1e23, 8.41e21, 1.50, 2e-7)"):
        foreign_table(pg, mysql, "j jsonb", start)
        assert pg.scalar("SELECT j::text FROM log") == pg.scalar(
            "SELECT %s::jsonb::text", (mysql.scalar("SELECT j FROM t"),))


@pytest.mark.servers("5.7")
@pytest.mark.parametrize("column, value, replacement, sqlstate", [
    ("TEXT", r"'a\0b'", "a\u2400b", "22P05"),
    ("JSON", r"""'["\\u0000", "\\u0000"]'""", '["\u2400", "\u2400"]', "22P05"),
    ("TEXT CHARACTER SET ucs2", "0x0061D800", "a\uFFFD", "22021"),
    ("TEXT", "0xEDA08061", "\uFFFDa", "22021"),
    ("DATE", "'2021-02-29'", None, "22008"),
    ("DATETIME", "'0000-01-01'", None, "22008")])
def test_values_that_postgres_lacks(column, value, replacement, sqlstate, mysql, pg):
    for start in one_row(mysql, f"c {column}", value):
        declaration = f"c {oracle.columns(mysql, 't')[0].local_type}"
        foreign_table(pg, mysql, declaration, start)
        assert pg.scalar("SELECT c::text FROM log") == replacement
        assert len(warnings(pg)) == 1

        foreign_table(pg, mysql, declaration, start, on_invalid_value="error")
        error = pg.error("TABLE log")
        assert error.pgcode == sqlstate and 'column "c"' in error.diag.message_primary


@pytest.mark.servers("8.4")
def test_json_keys_that_become_one(mysql, pg):
    for start in one_row(mysql, "j JSON", "JSON_OBJECT('a\\0', 1, 'a\u2400', 2)"):
        foreign_table(pg, mysql, "j jsonb", start)
        assert 'column "j" become one' in pg.error("TABLE log").pgerror


@pytest.mark.servers("8.4")
@pytest.mark.parametrize("streamed", [False, True], ids=["copied", "streamed"])
@pytest.mark.parametrize("column, first, second", [
    ("VARCHAR(5) COLLATE utf8mb4_bin", r"'a\0'", "'a\u2400'"),
    ("VARCHAR(5) COLLATE cp932_bin", "0x8790", "0x81E0"),
    ("VARCHAR(5) COLLATE cp1250_bin", "0x81", "'?'"),
    ("ENUM('', 'a')", "0", "1"),
    ("DATE", "'0000-00-00'", "'2020-00-00'")])
def test_keys_never_merge(column, first, second, streamed, mysql, pg):
    one_row(mysql, f"k {column} PRIMARY KEY, n INT", f"{first}, 1")
    if streamed:
        pg.subscribe(mysql)
    mysql.execute(f"INSERT INTO t VALUES ({second}, 2)")
    if not streamed:
        pg.subscribe(mysql, wait=False)
    assert "key" in pg.wait_for_state("error")["last_error"]


@pytest.fixture
def pg_in(shared_postgres, mysql_server):
    """Makes a database of another encoding."""
    made = []

    def make(encoding):
        made.append(shared_postgres.create_database(mysql_server,
                                                    clauses=f"ENCODING '{encoding}' LOCALE 'C'"))
        return made[-1]

    yield make
    for database in made:
        database.close()
        shared_postgres.drop_database(database.name)


@pytest.mark.servers("8.4")
@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_database_in_another_encoding(encoding, mysql, pg_in):
    # By their length in UTF-8 the keys have one order, and in LATIN1 another.
    row = """'ééé', 'ü', 'ä,ö', '{"éé": "ñ", "abc": 1}'"""
    case = Case("encoding", [], False, [
        "CREATE TABLE t (k VARCHAR(3) PRIMARY KEY, `größe` ENUM('ü'), s SET('ä','ö'), j JSON)",
        f"INSERT INTO t VALUES ({row})"], [f"INSERT INTO t VALUES ({row.replace('ééé', 'ààà')})"])
    pg = pg_in(encoding)
    start = mysql.position()
    mysql.run(*case.before)
    pg.subscribe(mysql)
    mysql.run(*case.stream)
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)
    assert pg.query(f"SELECT j->>'éé', j->>'abc' FROM {mysql.name}.t") == [("ñ", "1")] * 2
    assert pg.query("SELECT after->>'größe', after->'j'->>'éé' FROM mysql_cdc.changes('source',"
                    " %s, %s) WHERE op = 'insert'", start) == [("ü", "ñ")] * 2


@pytest.mark.servers("8.4")
def test_text_that_the_database_cannot_hold(mysql, pg_in):
    pg = pg_in("LATIN1")
    start, _ = one_row(mysql, "v TEXT, j JSON", """'東', '["東"]'""")
    for column, local_type in ("v", "text"), ("j", "jsonb"):
        foreign_table(pg, mysql, f"{column} {local_type}", start)
        error = pg.error("TABLE log")
        assert error.pgcode == "22P05" and f'column "{column}"' in error.diag.context
        assert f"{start.file}:{start.pos}" in error.diag.context


@pytest.fixture
def postgis(pg):
    if not pg.server.installation.has_extension("postgis"):
        pytest.skip("PostGIS is not installed for this PostgreSQL")
    pg.execute("CREATE SCHEMA gis; CREATE EXTENSION postgis SCHEMA gis")


@pytest.mark.servers("8.4")
def test_postgis(mysql, pg, postgis):
    (case,) = [case for case in test_cases.CASES if case.name == "value-geometry-with-srid"]
    start = mysql.position()
    mysql.run(*case.before)
    pg.subscribe(mysql)
    mysql.run(*case.stream)
    pg.wait_for_sync()

    target = oracle.target_of(mysql, "g")
    assert oracle.local_types(pg, target)["g"] == "gis.geometry"
    expected = oracle.expected_rows(mysql, "g")
    assert pg.query(f"SELECT id, g::text FROM {target} ORDER BY id") == [
        (row[0], row[1].hex().upper()) for row in expected]
    assert pg.query("SELECT after->>'g' FROM mysql_cdc.changes('source', %s, %s)"
                    " WHERE op = 'insert' AND table_name = 'g'", start) == [
        (row[1].hex().upper(),) for row in expected]

    foreign_table(pg, mysql, "p gis.geography", start, table_name="late")
    assert pg.query("SELECT gis.ST_X(p::gis.geometry), gis.ST_Y(p::gis.geometry) FROM log") == (
        mysql.query("SELECT ST_Longitude(p), ST_Latitude(p) FROM late"))
    foreign_table(pg, mysql, "p gis.geometry(Point, 3857)", start, table_name="late")
    error = pg.error("TABLE log")
    assert error.pgcode.startswith("22") and 'column "p"' in error.diag.context


@pytest.mark.servers("mariadb")
def test_geometry_that_postgis_lacks(mysql, pg, postgis):
    one_row(mysql, "far POINT", "ST_GeomFromText('POINT(1 2)', 1000000)")
    mysql.execute("ALTER TABLE t ADD empty POINT NOT NULL")
    foreign_table(pg, mysql, "far gis.geometry", None)
    assert 'SRID 1000000 does not fit column "far"' in pg.error("TABLE log").pgerror
    foreign_table(pg, mysql, "empty gis.geometry", None)
    assert pg.scalar("SELECT gis.ST_AsText(empty) FROM log") == "GEOMETRYCOLLECTION EMPTY"


@pytest.mark.servers("mariadb")
def test_old_temporal_formats(mysql, pg):
    values = {"TIME": ["'-838:59:58.654321'", "'-00:00:00.5'", "'12:34:56.000001'"],
              "DATETIME": ["'9999-12-31 23:59:59.999999'", "'2020-00-01 01:02:03.04'", "0"],
              "TIMESTAMP": ["'2038-01-18 03:14:07.999999'", "'1970-01-02 00:00:01.01'", "0"]}
    columns = [(kind, scale) for kind in values for scale in range(7)]

    def insert(first):
        return "INSERT INTO t VALUES " + ", ".join(
            f"({first + n}, {', '.join(values[kind][n] for kind, _ in columns)})" for n in range(3))

    mysql.execute("SET GLOBAL mysql56_temporal_format = OFF")
    try:
        mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, {})".format(
            ", ".join(f"{kind}_{scale} {kind}({scale}) NULL" for kind, scale in columns)))
    finally:
        mysql.execute("SET GLOBAL mysql56_temporal_format = ON")
    assert "mariadb-5.3" in mysql.query("SHOW CREATE TABLE t")[0][1]

    start = mysql.position()
    test_cases.test_subscription(
        Case("old", [], False, ["SET sql_mode = ''", insert(0)], [insert(10)]), mysql, pg)
    test_cases.read_through_foreign_table(mysql, pg, "t", "logged", **starting_at(start))


@pytest.mark.servers("mariadb")
def test_two_digit_year_keeps_its_century(mysql, pg):
    for start in one_row(mysql, "a YEAR(2), b YEAR(2), c YEAR", "1901, 2001, 0"):
        foreign_table(pg, mysql, "a int, b int, c int", start)
        assert pg.query("TABLE log") == [(1901, 2001, 0)]


@pytest.mark.servers("5.7")
@pytest.mark.parametrize("old, new, agreed, in_doubt, unknown", [
    ("TINYINT", "TINYINT UNSIGNED", 127, "-1", "signedness"),
    ("TEXT CHARACTER SET latin1", "TEXT CHARACTER SET utf8mb4", None, "'a'", "character set"),
    ("ENUM('a', 'b')", "ENUM('b', 'a')", None, "'a'", "labels")])
def test_old_value_is_refused_only_when_in_doubt(old, new, agreed, in_doubt, unknown, mysql, pg):
    mysql.run("SET sql_mode = ''", f"CREATE TABLE t (c {old})")
    mysql.purge()
    first = mysql.position()
    mysql.execute(f"INSERT INTO t VALUES ({in_doubt})")
    second = mysql.position()
    mysql.execute("INSERT INTO t VALUES (%s)", (agreed,))
    mysql.execute(f"ALTER TABLE t MODIFY c {new}")

    query = "SELECT after FROM mysql_cdc.changes('source', %s, %s) WHERE op = 'insert'"
    assert pg.scalar(query, second) == {"c": agreed}
    error = pg.error(query, first)
    assert f'column "c" without knowing its {unknown}' in error.diag.message_primary
    assert "ALTER TABLE" in error.diag.message_detail
    assert "table_definitions" in error.diag.message_hint


@pytest.mark.servers("8.4")
def test_json_diffs(mysql, pg):
    one_row(mysql, "id INT PRIMARY KEY, a JSON, b JSON", "1, {0}, {0}".format(
        """JSON_OBJECT('pad', REPEAT('p', 500), 'k', 1, 'list', JSON_ARRAY(1, 2))"""))
    pg.execute(f"CREATE SCHEMA {mysql.name};"
               f"CREATE TABLE {mysql.name}.t (id int PRIMARY KEY, a text, b json)")
    pg.subscribe(mysql)
    start = mysql.position()
    mysql.run("SET binlog_row_value_options = 'PARTIAL_JSON', binlog_row_image = 'MINIMAL'",
              "UPDATE t SET a = JSON_SET(a, '$.k', 'x', '$.new', 2),"
              " b = JSON_REMOVE(b, '$.list[0]')")
    assert pg.scalar("SELECT json_diffs FROM mysql_cdc.changes('source', %s, %s)", start) == {
        "a": [{"op": "replace", "path": "$.k", "value": "x"},
              {"op": "insert", "path": "$.new", "value": 2}],
        "b": [{"op": "remove", "path": "$.list[0]"}]}

    pg.wait_for_sync()
    assert pg.query(f"SELECT a::jsonb, b FROM {mysql.name}.t") == [
        tuple(map(json.loads, row)) for row in mysql.query("SELECT a, b FROM t")]


@pytest.mark.servers("8.4")
def test_manual(mysql, pg):
    docs.run_page("docs/types.md", pg, mysql, replace={
        "changes('shop')": "changes('source')", "SERVER shop": "SERVER source",
        "database_name 'shop'": f"database_name '{mysql.name}'"})
