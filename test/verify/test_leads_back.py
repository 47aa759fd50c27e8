"""verify() counts a value of a chosen type as equal only if it leads back to the source's."""

import pytest

pytestmark = pytest.mark.servers("8.4", "mariadb")

# MySQL's type, a value, and the local types that hold it whole.
WHOLE = [
    ("INT", "1", "boolean, smallint, numeric(5,2), real, money, text, jsonb, bytea, positive"),
    ("BIGINT UNSIGNED", "18446744073709551615", "numeric, text, json"),
    ("DECIMAL(6,3)", "2.5", "numeric(4,1), double precision, varchar(9), jsonb"),
    ("FLOAT", "0.1", "double precision, numeric, text, jsonb"),
    ("DOUBLE", "0.1e0 + 0.2e0", "numeric, text"),
    ("BIT(3)", "1", "boolean, integer, bit(8), varbit, text, jsonb"),
    ("BIT(64)", "18446744073709551615", "numeric"),
    ("YEAR", "2020", "integer, text"),
    ("DATE", "'2020-01-02'", "timestamp, timestamptz, text, jsonb"),
    ("DATE", "'2020-00-00'", "timestamp, text"),
    ("DATETIME(3)", "'2020-01-02'", "date, timestamptz, timestamp(0), text"),
    ("TIMESTAMP(3) NULL", "'2020-01-02 03:04:05.6'", "timestamp, text, jsonb"),
    ("TIME(1)", "'10:20:30.5'", "time, timetz, text"),
    ("TIME", "'-100:00:00'", "text"),
    ("VARCHAR(9)", "'501'", "integer, text, char(9), bytea, jsonb, json, name"),
    ("TEXT", "'a\\0\\\\000'", "bytea, varchar"),
    ("TEXT", "'{\"a\":1}'", "jsonb, json"),
    ("TEXT", "'10.0.0.1'", "inet"),
    ("CHAR(36)", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", "uuid"),
    ("BINARY(16)", "'0123456789abcdef'", "uuid, text, jsonb"),
    ("ENUM('y', 'n')", "'y'", "label, boolean, bytea"),
    ("SET('y', 'n')", "'y,n'", "label[], text, bytea, jsonb"),
    ("JSON", "'{\"a\": [1]}'", "json, text, bytea"),
    ("POINT", "POINT(1, 2)", "text, jsonb"),
]


def wrong_rows(pg, **arguments):
    named = "".join(f", {key} => {value}" for key, value in arguments.items())
    return dict(pg.query("SELECT table_name, (missing + extra + different)::int"
                         f" FROM mysql_cdc.verify('sub'{named})"))


def test_values_that_arrive_whole_are_equal(mysql, pg):
    pg.execute("CREATE TYPE label AS ENUM ('y', 'n'); CREATE DOMAIN positive AS int")
    mysql.execute("SET sql_mode = ''")
    for number, (declared, value, types) in enumerate(WHOLE):
        columns = {f"c{i}": local for i, local in enumerate(types.split(", "))}
        mysql.run(f"CREATE TABLE t{number} ({', '.join(f'{c} {declared}' for c in columns)})",
                  f"INSERT INTO t{number} VALUES ({', '.join(value for _ in columns)})",
                  f"INSERT INTO t{number} VALUES ()")
        pg.execute(f"CREATE TABLE t{number} ({', '.join(map(' '.join, columns.items()))})")
    pg.subscribe(mysql, target_schema="public")
    wrong = wrong_rows(pg)
    assert [row for number, row in enumerate(WHOLE) if wrong[f"t{number}"] != 0] == []


@pytest.mark.servers("any")
def test_values_that_have_lost_something_are_different(mysql, pg):
    lossy = {"zip": ("integer", "00501", "501"), "price": ("numeric(5,1)", "1.50", "1.5"),
             "day": ("date", "2020-1-2", "2020-01-02"), "padded": ("char(3)", "a ", "a"),
             "flag": ("boolean", "yes", "t")}
    for table, (local, changed, kept) in lossy.items():
        key = "" if table == "flag" else "PRIMARY KEY"
        mysql.run(f"CREATE TABLE {table} (id INT {key}, v VARCHAR(10))",
                  f"INSERT INTO {table} VALUES (1, '{changed}'), (2, '{kept}')")
        pg.execute(f"CREATE TABLE {table} (id int, v {local})")
    mysql.run("CREATE TABLE rounded (id INT PRIMARY KEY, v DECIMAL(5,2))",
              "INSERT INTO rounded VALUES (1, 2.55), (2, 2.5)")
    pg.subscribe(mysql, target_schema="public")
    pg.execute("ALTER TABLE rounded ALTER v TYPE numeric(4,1)")
    assert wrong_rows(pg) == dict.fromkeys([*lossy, "rounded"], 1)


@pytest.mark.servers("any")
def test_a_repair_mends_the_rest_of_such_a_row(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, zip CHAR(5), v INT)",
              "INSERT INTO t VALUES (1, '00501', 1)")
    pg.execute("CREATE TABLE t (id int, zip int, v int)")
    pg.subscribe(mysql, target_schema="public")
    pg.execute("UPDATE t SET v = 0")
    assert wrong_rows(pg, repair=True) == wrong_rows(pg) == {"t": 1}
    assert pg.query("SELECT v FROM t") == mysql.query("SELECT v FROM t")
