"""verify() reads rows only where checksums differ, and equal checksums hide nothing."""

import contextlib

import pytest

from harness.proxy import Proxy
from harness.process import wait_until
from harness.syncing import fill, table_options, writing

pytestmark = pytest.mark.servers("5.7", "8.4", "9", "mariadb")
on_one_server = pytest.mark.servers("any")

PAD = "REPEAT('x', 250)"


def found(pg, *tables, repair=False):
    """By table that differs: missing, extra, different."""
    return {row[0]: row[1:] for row in pg.query(
        "SELECT table_name, missing, extra, different FROM mysql_cdc.verify('sub', %s, %s)"
        " WHERE missing + extra + different > 0", (repair, list(tables) or None))}


def bytes_sent(mysql):
    return int(mysql.query("SHOW GLOBAL STATUS LIKE 'Bytes_sent'")[0][1])


@contextlib.contextmanager
def sending_under(mysql, limit):
    before = bytes_sent(mysql)
    yield
    # MySQL 5.7 counts a session twice while it ends.
    wait_until(lambda: bytes_sent(mysql) - before < limit, 2, f"fewer than {limit} bytes sent")


# MySQL's type, the local one unless it is mapped, values, and what nearly is the first of them.
TYPES = [
    ("INT", None, "0, -2147483648, NULL", ["NULL"]),
    ("SMALLINT(5) ZEROFILL", None, "7", ["70"]),
    ("BIGINT UNSIGNED", None, "18446744073709551615, 0", ["18446744073709551614"]),
    ("TINYINT(1)", "boolean", "1, 0", ["false"]),
    ("DECIMAL(30,3)", None, "-0.5, 0, 12345678901234567890.123", ["0.5", "'NaN'"]),
    ("FLOAT", None, "0.1, 1e30, -1e-3, 16777216", ["0.10000001"]),
    ("DOUBLE", None, "0, 0.1e0 + 0.2e0, 1e14, -1e15, 1e-5, 1e-15, 1.5e-16, 1e300",
     ["'-0'", "5e-324", "'NaN'"]),
    ("DOUBLE NOT NULL", None, "-1.2345678901234567e300, -1.2345678901234567e-300",
     ["-1.234567890123457e300"]),
    ("DOUBLE(8,3)", None, "1.5, 2.001", ["1.5001"]),
    ("BIT(9)", None, "5, 511", ["B'000000100'"]),
    ("YEAR", None, "2020, 0", ["20"]),
    ("DATE", None, "'2020-01-02', '0000-00-00', '0001-01-01', NULL",
     ["'2020-01-02 BC'", "'infinity'", "NULL"]),
    ("DATETIME", None, "'2020-01-02 03:04:00'", ["'2020-01-02 03:04:00.000001'"]),
    ("DATETIME(3)", None, "'2020-01-02 03:04:10', '2020-01-02 03:04:05.06', '0000-00-00'",
     ["'2020-01-02 03:04:01'", "'2020-01-02 03:04:10.0001'"]),
    ("TIMESTAMP(6) NULL", None, "'2020-01-02 03:04:05.678901'", ["v + '1 h'"]),
    ("TIME(1)", None, "'24:00:00', '-100:00:00.5', '-00:00:01', 0", ["'1 day'"]),
    ("CHAR(5) CHARSET latin1", None, "'é', '', 'a '", ["'É'", "'é '", "'Ã©'"]),
    ("VARCHAR(9) CHARSET utf16", None, "'', '😀 ', NULL", ["NULL", "' '"]),
    ("TEXT CHARSET utf8mb4 COLLATE utf8mb4_bin", None, "NULL, 'NULL'", ["''", "'1'"]),
    ("BLOB", None, "X'00FF', ''", [r"'\x00'", "'00FF'"]),
    ("BINARY(16)", "uuid", "'0123456789abcdef'", ["gen_random_uuid()"]),
    ("CHAR(36)", "uuid", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", ["gen_random_uuid()"]),
    ("ENUM('2', '1')", None, "'1', '2'", ["'2'"]),
    ("SET('a', 'b')", None, "'a,b', '', NULL",
     ["""'{"a,b"}'""", "'{a,NULL,b}'", "'[2:3]={a,b}'", "'{b,a}'"]),
    ("JSON", None, """'{"b": [1, 2.5, null], "aa": "é\\\\n"}', 'null', NULL""",
     ["""'{"b": [1, 2.50, null], "aa": "é\\n"}'"""]),
]


def test_each_type_has_a_checksum_that_misses_nothing(mysql, pg):
    mysql.execute("SET sql_mode = ''")
    for number, (declared, _, values, _) in enumerate(TYPES):
        mysql.execute(f"CREATE TABLE t{number} (id INT PRIMARY KEY, v {declared}, pad TEXT)")
        for row, value in enumerate(split(values)):
            mysql.execute(f"INSERT INTO t{number} VALUES ({row}, {value}, REPEAT('x', 60000))")
    pg.subscribe(mysql, target_schema="public", options=table_options(mysql, **{
        f"t{number}": {"column_types": {"v": local}}
        for number, (_, local, _, _) in enumerate(TYPES) if local}))
    read_whole = []
    for number, (declared, *_) in enumerate(TYPES):
        before = bytes_sent(mysql)
        assert found(pg, f"{mysql.name}.t{number}") == {}
        if bytes_sent(mysql) - before > 59000:
            read_whole.append(declared)
    assert read_whole == []

    for turn in range(max(len(wrong) for *_, wrong in TYPES)):
        tables = {f"t{number}": wrong[turn] for number, (*_, wrong) in enumerate(TYPES)
                  if turn < len(wrong)}
        for table, value in tables.items():
            pg.execute(f"UPDATE {table} SET v = {value} WHERE id = 0")
        assert found(pg, *(f"{mysql.name}.{table}" for table in tables)) == dict.fromkeys(
            tables, (0, 0, 1))


def test_digits_that_mysql_does_not_print_count(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v FLOAT)", "INSERT INTO t VALUES (1, -1e-30)")
    pg.subscribe(mysql, target_schema="public",
                 options=table_options(mysql, t={"column_types": {"v": "float8"}}))
    assert found(pg) == {}
    pg.execute("UPDATE t SET v = -1.000000003171077e-30")
    assert found(pg) == {"t": (0, 0, 1)}


def split(values):
    """At the commas that are outside quotes."""
    parts = [""]
    for piece in values.split(", "):
        if parts[-1].count("'") % 2:
            parts[-1] += ", " + piece
        else:
            parts.append(piece)
    return parts[1:]


@on_one_server
@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_values_that_have_moved_are_found(mysql, pg, key):
    damage = {
        "shifted": "UPDATE shifted SET a = 'ab', b = 'c' WHERE id = 1",
        "nulls": "UPDATE nulls SET a = b, b = a WHERE id = 2",
        "swapped": "UPDATE swapped SET b = CASE id WHEN 1 THEN 'yz' ELSE 'bc' END WHERE id % 2 = 1",
        "nul": "UPDATE nul SET a = 'p', b = '0q' WHERE id = 4"}
    for table in damage:
        mysql.run(f"CREATE TABLE {table} (id INT {key}, a VARCHAR(9), b VARCHAR(9))",
                  f"INSERT INTO {table} VALUES (1, 'a', 'bc'), (2, NULL, ''), (3, 'x', 'yz')")
    mysql.run(r"INSERT INTO nul VALUES (4, 'p\00', 'q')", "CREATE TABLE pairs (v INT)",
              "INSERT INTO pairs VALUES (1), (1), (2)")
    pg.subscribe(mysql, target_schema="public")
    assert found(pg) == {}
    pg.execute("; ".join(damage.values()) + "; UPDATE pairs SET v = 3 WHERE v = 1")
    assert found(pg) == {"pairs": (2, 2, 0), **{
        table: (0, 0, rows) if key else (rows, rows, 0)
        for table, rows in {"shifted": 1, "nulls": 1, "swapped": 2, "nul": 1}.items()}}


# The key's columns, their values for row n, and whether ranges can be told apart here.
KEYS = {
    "number": ("a BIGINT", "n * 3 - 500", True),
    "pair": ("a INT, b DATETIME", "n DIV 1500, '2020-01-01' + INTERVAL n SECOND", True),
    "bytes": ("a VARBINARY(16)", "UNHEX(LEFT(SHA2(n, 256), 16))", True),
    "code": ("a VARCHAR(32)", "LEFT(SHA2(n, 256), 32)", True),
    "words": ("a VARCHAR(32)", "CONCAT(ELT(n % 4 + 1, 'a', 'B', '_', 'Z'), n)", False),
    "label": ("a ENUM('z', 'a'), b INT", "n % 2 + 1, n", False),
}


@pytest.mark.parametrize("name", KEYS)
def test_only_the_ranges_that_differ_are_read(mysql, pg, name):
    columns, values, has_ranges = KEYS[name]
    key = "a, b" if ", b " in columns else "a"
    mysql.execute(f"CREATE TABLE t ({columns}, n INT, pad VARCHAR(250), PRIMARY KEY ({key}))")
    fill(mysql, "t", 4000, f"{values}, n, {PAD}")
    pg.subscribe(mysql, target_schema="public")
    with sending_under(mysql, 40000 if name == "words" else 10000):
        assert pg.query("SELECT rows_checked, missing + extra + different"
                        " FROM mysql_cdc.verify('sub')") == [(4000, 0)]
    pg.execute("DELETE FROM t WHERE n = 1; UPDATE t SET pad = '' WHERE n = 2000")
    mysql.run("SET sql_log_bin = 0", "DELETE FROM t WHERE n = 4000")
    with sending_under(mysql, 250000 if has_ranges else 2000000):
        assert pg.query("SELECT rows_checked, missing, extra, different"
                        " FROM mysql_cdc.verify('sub')") == [(3999, 1, 1, 1)]
    assert found(pg, repair=True) == {"t": (1, 1, 1)}
    assert found(pg) == {}
    assert pg.scalar("SELECT count(*) FROM t") == 3999


# A table's options, damage to the rows with three keys, and whether checksums can serve.
EDIT = "UPDATE t SET v = -1 WHERE id IN (2, 1500, 3000)"
KINDS = {
    "renamed": ({"column_names": {"id": "key", "v": "pad", "pad": "v"}},
                "UPDATE t SET pad = -1 WHERE key IN (2, 1500, 3000)", True),
    "excluded": ({"exclude_columns": ["other"]}, EDIT, True),
    "typed": ({"column_types": {"id": "bigint", "v": "numeric"}}, EDIT, True),
    "soft_delete": ({"mode": "soft_delete"}, EDIT, True),
    "history": ({"mode": "history"}, EDIT, True),
    "shard": ({"target": "public.t", "origin_column": "origin"},
              EDIT + " AND origin LIKE '%.t'", True),
    "filter": ({"filter": "id % 2 = 0"}, EDIT, False),
    "transform": ({"transform": {"v": "v + 1", "twice": "2 * v"}},
                  "UPDATE t SET twice = -1 WHERE id IN (2, 1500, 3000)", False),
    "masked_key": ({"transform": {"id": "-id"}},
                   "UPDATE t SET v = -1 WHERE -id IN (2, 1500, 3000)", False),
}


@on_one_server
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_target(mysql, pg, kind):
    options, damage, has_checksums = KINDS[kind]
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT, other INT, pad VARCHAR(250))")
    fill(mysql, "t", 3000, f"n, n, n, {PAD}")
    if kind == "shard":
        mysql.run("CREATE TABLE t2 LIKE t", "INSERT INTO t2 SELECT * FROM t WHERE id < 9")
    pg.subscribe(mysql, target_schema="public", options=table_options(mysql, **{"t*": options}))
    mysql.run("DELETE FROM t WHERE id IN (4, 1000)", "UPDATE t SET v = 0 WHERE id IN (6, 2000)")
    pg.wait_for_sync()
    with sending_under(mysql, 20000 if has_checksums else 2000000):
        assert found(pg) == {}
    pg.execute(damage)
    mysql.run("SET sql_log_bin = 0", "DELETE FROM t WHERE id = 8",
              "INSERT INTO t VALUES (1000, 0, 0, '')")
    assert found(pg, repair=True) == {"t": (1, 1, 3)}
    assert found(pg) == {}


@on_one_server
def test_partitions_on_either_side(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, pad VARCHAR(250))"
                  " PARTITION BY HASH (id) PARTITIONS 3")
    fill(mysql, "t", 3000, f"n, {PAD}")
    pg.execute("CREATE TABLE t (id int, pad varchar(250)) PARTITION BY HASH (id)" + "".join(
        f"; CREATE TABLE t{n} PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER {n})"
        for n in range(2)))
    pg.subscribe(mysql, target_schema="public")
    with sending_under(mysql, 10000):
        assert found(pg) == {}
    pg.execute("DELETE FROM t WHERE id = 2999")
    with sending_under(mysql, 100000):
        assert found(pg) == {"t": (1, 0, 0)}
    pg.execute("INSERT INTO t VALUES (NULL, 'in no range')")
    assert found(pg) == {"t": (1, 1, 0)}


@on_one_server
@pytest.mark.parametrize("key", ["n", "CONCAT(ELT(n % 3 + 1, 'a', 'B', '_'), n)"])
def test_damage_is_told_from_writes_in_flight(mysql, pg, key):
    mysql.execute(f"CREATE TABLE t (id {'INT' if key == 'n' else 'VARCHAR(9)'} PRIMARY KEY,"
                  " n INT, v INT, KEY (n))")
    fill(mysql, "t", 3000, f"{key}, n, 0")
    pg.subscribe(mysql, target_schema="public")
    pg.execute("UPDATE t SET v = -1 WHERE n = 1; DELETE FROM t WHERE n = 3000")

    def write(session, chance):
        n = chance.randrange(2, 3000)
        session.execute(chance.choice([
            f"UPDATE t SET v = v + 1 WHERE n = {n}", f"DELETE FROM t WHERE n = {n}",
            f"INSERT IGNORE INTO t SELECT {key}, n, 0 FROM (SELECT {n} AS n) numbers"]))

    with writing(mysql, write):
        assert [found(pg) for _ in range(3)] == [{"t": (1, 0, 1)}] * 3


def test_the_log_is_not_sent_to_recognize_it(mysql, pg):
    """A subscription that has streamed nothing knows its log only by the file's header."""
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, pad VARCHAR(250))")
    fill(mysql, "t", 3000, f"n, {PAD}")
    pg.subscribe(mysql)
    with Proxy(mysql.server) as proxy:
        pg.execute(f"ALTER SERVER source OPTIONS (SET port '{proxy.port}', ADD sslmode 'disable')")
        pg.wait_for_sync()
        before = len(proxy.flows)
        assert found(pg) == {}
        assert 0 < sum(flow.received for flow in proxy.flows[before:]) < 15000


@on_one_server
def test_tables_can_be_chosen(mysql, pg):
    mysql.run(*(f"CREATE TABLE {table} (id INT PRIMARY KEY)" for table in ("a1", "a2", "b")))
    pg.subscribe(mysql)
    chosen = "SELECT table_name FROM mysql_cdc.verify('sub', tables => %s)"
    assert pg.query(chosen, ([f"{mysql.name}.b"],)) == [("b",)]
    assert pg.query(chosen, ([f"{mysql.name}.a*", f"!{mysql.name}.a1"],)) == [("a2",)]
    assert pg.table_status()["a1"]["verified_at"] is None
    error = pg.error(chosen, ([f"{mysql.name}.b", f"{mysql.name}.c"],))
    assert error.pgcode == "42P01" and f"has no table {mysql.name}.c" in error.pgerror


@pytest.mark.servers("8.4", "mariadb")
def test_options_that_reread_values_keep_the_checksum(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, at DATETIME(2), raw BLOB, padded BINARY(5),"
              " misread TEXT CHARSET latin1, code INT)")
    fill(mysql, "t", 20, "n, '2024-10-27 00:00:00.5' + INTERVAL 15 * n MINUTE, REPEAT('é', 9000),"
                         " 'é', 'Ã©', NULLIF(n, 1)")
    pg.subscribe(mysql, options={
        "source_time_zone": "Europe/Berlin",
        "type_rules": {"datetime": "timestamptz", "blob": "text", "binary": "text"},
        **table_options(mysql, t={"source_charset": "utf8mb4", "key": ["code"]})})
    with sending_under(mysql, 100000):
        assert found(pg) == {}
