"""undo_sql(): its statements, later changes, and what it refuses."""

import json
import random

import pytest

from harness.reading import warnings
from harness.seeds import SEEDS
from harness.statements import run_statements, writes
from value import test_values_random as values

on_any = pytest.mark.servers("any")
on_three = pytest.mark.servers("5.7", "8.4", "mariadb")

CALL = "SELECT sql FROM mysql_cdc.undo_sql('source', %s, %s, %s, %s, %s, %s)"


def arguments(start, end=(None, None), tables=None, **options):
    return (*start, *end, tables, json.dumps(options))


def undo_sql(pg, *given, **named):
    return [row[0] for row in pg.query(CALL, arguments(*given, **named))]


def refusal(pg, *given, **named):
    return pg.error(CALL, arguments(*given, **named)).pgerror


def commit(mysql, *statements):
    start = mysql.position()
    mysql.run("BEGIN", *statements, "COMMIT")
    return start


def rows(mysql, table="t"):
    return mysql.query(f"SELECT * FROM {table} ORDER BY 1, 2")


@pytest.fixture
def t(mysql):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT)",
              "INSERT INTO t VALUES (1, 10, 100), (2, 20, 200), (3, 30, 300)")
    return rows(mysql)


def fingerprint(mysql, table, kinds):
    """MySQL 5.7 takes the address of a JSON document into its checksum."""
    if mysql.flavor == "5.7" and any(kind[0] == "JSON" for kind in kinds):
        return sorted(map(repr, mysql.query(f"SELECT * FROM {table}")))
    return mysql.query(f"CHECKSUM TABLE {table}")


@pytest.mark.parametrize("seed", SEEDS)
def test_random_transactions_over_every_type(mysql, pg, seed):
    v = values.Values(f"{mysql.flavor} {seed}")
    groups = {"numbers": values.numbers(v), "times": values.times(v),
              "strings": values.strings(v, mysql), "binaries": values.binaries(v),
              "labelled": values.labelled(v), "others": values.others(v, mysql.flavor)}
    tables = {name + suffix: kinds for name, group in groups.items() for kinds in [list(group)]
              for suffix in ("", "_keyless")}

    def value(kind):
        return v.pick("NULL", *[str(kind[1](*kind[2:]))] * 9)

    def insert(table):
        return (f"INSERT IGNORE INTO {table} VALUES"
                f" ({v.random.randrange(12)}, {', '.join(map(value, tables[table]))})")

    def write(table):
        columns = v.random.sample(list(enumerate(tables[table])), 2)
        changes = ", ".join(f"c{n} = {value(kind)}" for n, kind in columns)
        some = f"WHERE id % 4 = {v.random.randrange(4)}"
        return v.pick(insert(table), insert(table).replace("INSERT IGNORE", "REPLACE", 1),
                      f"UPDATE {table} SET {changes} {some}", f"DELETE FROM {table} {some}",
                      f"UPDATE IGNORE {table} SET id = (id + 5) % 12 {some}",
                      f"INSERT IGNORE INTO {table} SELECT * FROM {table} {some} LIMIT 2")

    def state():
        return {table: fingerprint(mysql, table, kinds) for table, kinds in tables.items()}

    mysql.execute("SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '-03:30'")
    for table, kinds in tables.items():
        columns = ", ".join(f"c{n} {kind[0]} NULL" for n, kind in enumerate(kinds))
        key = "" if "keyless" in table else "PRIMARY KEY"
        mysql.execute(f"CREATE TABLE {table} (id INT {key}, {columns})")
        commit(mysql, *(insert(table) for _ in range(10)))
    before, start = state(), mysql.position()
    for _ in range(8):
        commit(mysql, *map(write, tables))
    end, middle = mysql.rotate(), state()
    last = commit(mysql, *(f"DELETE FROM {table}" for table in tables))

    # The first undo is a later change for the second, and puts every row back under its key.
    run_statements(mysql, undo_sql(pg, last))
    assert state() == middle != before
    assert "later changes conflict" in refusal(pg, start, end)
    run_statements(mysql, undo_sql(pg, start, mysql.position()))
    assert state() == before


@pytest.mark.servers("5.7", "8.0", "8.4", "9")
def test_the_longest_times_in_json(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, doc JSON)")
    for hour in range(800, 838):
        mysql.execute(f"INSERT INTO t VALUES ({hour},"
                      f" JSON_ARRAY(CAST('-{hour}:59:59.5' AS TIME(6))))")
    before = rows(mysql)
    run_statements(mysql, undo_sql(pg, commit(mysql, "DELETE FROM t")))
    assert rows(mysql) == before


@on_any
@pytest.mark.parametrize("seed", SEEDS)
def test_random_later_changes(mysql, pg, seed):
    """The column "who" follows a row through changes of its key."""
    generator = random.Random(seed)
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, who INT, a INT, b INT)")
    serial = iter(range(100, 10**6))

    def write():
        one, other = generator.sample(range(8), 2)
        return generator.choice([
            f"INSERT IGNORE INTO t VALUES ({one}, {next(serial)}, 0, 0)",
            f"DELETE FROM t WHERE id = {one}", f"UPDATE IGNORE t SET id = {other} WHERE id = {one}",
            *[f"UPDATE t SET {column} = {next(serial)} WHERE id = {one}" for column in "aab"]])

    def by_row():
        return {row[1]: row for row in rows(mysql)}

    for _ in range(25):
        mysql.run("DELETE FROM t", "INSERT INTO t VALUES " + ", ".join(
            f"({n}, {n}, 0, 0)" for n in range(6)))
        before = by_row()
        start = commit(mysql, *(write() for _ in range(5)), "UPDATE t SET a = a + 1 LIMIT 1")
        middle = by_row()
        commit(mysql, *(write() for _ in range(3)))
        after = by_row()
        warnings(pg)
        run_statements(mysql, undo_sql(pg, start, on_conflict="skip"))
        result = by_row()
        skips = any("skip" in notice for notice in pg.notices)
        for who in {*before, *middle, *after}:
            old, changed, now = before.get(who), middle.get(who), after.get(who)
            if old and changed and now:
                undone = tuple(n if o == c else o for o, c, n in zip(old, changed, now))
            else:
                undone = now if old == changed else old
            assert result.get(who) in ((undone, now) if skips else (undone,))
            if changed and now and changed != now:
                assert all(n == r for c, n, r in zip(changed, now, result[who]) if c != n)


@on_any
def test_statements_are_readable_and_newest_first(mysql, pg):
    mysql.run("CREATE TABLE `o``dd` (id INT AUTO_INCREMENT PRIMARY KEY, s VARCHAR(40),"
              " e ENUM('new', 'paid', '*/'), g INT AS (LENGTH(s)) VIRTUAL)"
              " CHARSET utf8mb4",
              "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO'",
              r"INSERT INTO `o``dd` (id, s, e) VALUES (0, 'é''; --', 'paid'), (1, '\\''\n', 3)")
    before, name = rows(mysql, "`o``dd`"), f"`{mysql.name}`.`o``dd`"
    start = commit(mysql, "DELETE FROM `o``dd` WHERE id = 0", "UPDATE `o``dd` SET s = '', e = 1",
                   "INSERT INTO `o``dd` (id) VALUES (7)")
    statements = undo_sql(pg, start)
    assert statements[-6:-1] == [
        "START TRANSACTION;", f"DELETE FROM {name} WHERE `id` = 7;",
        f"UPDATE {name} SET `s` = _utf8mb4 X'5c270a', `e` = 3 WHERE `id` = 1;",
        f"INSERT INTO {name} (`id`, `s`, `e`) VALUES (0, 'é''; --', 2 /* paid */);", "COMMIT;"]
    run_statements(mysql, statements)
    assert rows(mysql, "`o``dd`") == before


@on_any
def test_a_large_transaction(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, s MEDIUMTEXT)", "INSERT INTO t VALUES (0, '')",
              *(f"INSERT INTO t SELECT id + {1 << n}, REPEAT(id, 9000) FROM t" for n in range(9)))
    before = mysql.query("CHECKSUM TABLE t")
    start = commit(mysql, "UPDATE t SET id = id + 1, s = 'x' ORDER BY id DESC")
    run_statements(mysql, undo_sql(pg, start))
    assert mysql.query("CHECKSUM TABLE t") == before


@on_any
def test_rows_without_a_key_are_told_apart_by_their_bytes(mysql, pg):
    mysql.run("CREATE TABLE t (s VARCHAR(9), n INT)",
              "INSERT INTO t VALUES ('a', 1), ('A', 1), ('a ', 1), ('b', 1)")
    start = commit(mysql, "INSERT INTO t VALUES ('A', 1)", "UPDATE t SET s = 'c' WHERE s = 'b'")
    mysql.execute("UPDATE t SET n = 2 WHERE s = 'c'")
    run_statements(mysql, undo_sql(pg, start))
    assert sorted(rows(mysql)) == [("A", 1), ("a", 1), ("a ", 1), ("b", 2)]


@on_three
def test_later_changes_to_other_columns_survive_under_todays_names(mysql, pg, t):
    start = commit(mysql, "UPDATE t SET a = 0 WHERE id < 3", "DELETE FROM t WHERE id = 3")
    mysql.run("UPDATE t SET b = -1 WHERE id = 1",
              "ALTER TABLE t CHANGE id k BIGINT, CHANGE a b INT, CHANGE b a INT,"
              " ADD c INT DEFAULT 5 FIRST", "RENAME TABLE t TO u", "CREATE TABLE t LIKE u",
              "INSERT INTO t VALUES (0, 3, 0, 0)", "UPDATE u SET k = 9, c = 6 WHERE k = 2")
    run_statements(mysql, undo_sql(pg, start, tables=[f"{mysql.name}.t"]))
    assert rows(mysql, "u") == [(5, 1, 10, -1), (5, 3, 30, 300), (6, 9, 20, 200)]


@on_any
def test_columns_that_take_the_current_time(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT,"
              " at DATETIME(6) DEFAULT '2001-01-01' ON UPDATE CURRENT_TIMESTAMP(6))",
              "INSERT INTO t (id, a, b) VALUES (1, 1, 1), (2, 2, 2), (3, 3, 3)")
    before = rows(mysql)
    start = commit(mysql, "UPDATE t SET a = 0 WHERE id < 3", "UPDATE t SET a = 0, at = at")
    mysql.execute("UPDATE t SET b = 0 WHERE id = 2")
    stamp = rows(mysql)[1][3]
    run_statements(mysql, undo_sql(pg, start))
    assert rows(mysql) == [before[0], (2, 2, 0, stamp), before[2]]


@on_any
@pytest.mark.parametrize("action", ["skip", "overwrite"])
def test_conflicts(mysql, pg, t, action):
    mysql.execute("INSERT INTO t VALUES (4, 40, 400)")
    start = commit(mysql, "UPDATE t SET a = 0 WHERE id <> 3", "DELETE FROM t WHERE id = 3",
                   "INSERT INTO t VALUES (5, 0, 0), (6, 0, 0)")
    later = commit(mysql, "UPDATE t SET a = 1, b = 1 WHERE id IN (1, 5)",
                   "DELETE FROM t WHERE id IN (2, 6)", "INSERT INTO t VALUES (3, 1, 1)")
    error = refusal(pg, start)
    assert "4 rows" in error and '"on_conflict"' in error
    for id in (1, 2, 3, 5):
        assert f"{mysql.name}.t where `id` = {id}, at {later.file}:{later.pos}" in error
    run_statements(mysql, undo_sql(pg, start, on_conflict=action))
    assert rows(mysql) == {"skip": [(1, 1, 1), (3, 1, 1), (4, 40, 400), (5, 1, 1)],
                           "overwrite": [(1, 10, 1), *t[1:], (4, 40, 400)]}[action]


@on_any
@pytest.mark.parametrize("later, cause", [
    ("TRUNCATE t", "truncated"), ("DROP TABLE t", "dropped the table"),
    ("ALTER TABLE t MODIFY a TINYINT", 'altered column "a"'),
    ("ALTER TABLE t DROP PRIMARY KEY", "dropped the key"),
    ("SET binlog_format = STATEMENT; UPDATE t SET b = 7", "without its rows")])
def test_later_statements_that_are_in_the_way(mysql, pg, t, later, cause):
    start = commit(mysql, "UPDATE t SET a = 0")
    at = mysql.position()
    mysql.run(*later.split(";"))
    error = refusal(pg, start)
    assert cause in error and f"{at.file}:{at.pos}" in error


@on_three
def test_ranges_that_cannot_be_undone(mysql, pg, t):
    for statements, cause in [
            ("ALTER TABLE t ADD c INT", "It is DDL: ALTER"), ("TRUNCATE t", "It is DDL: TRUNCATE"),
            ("SET binlog_format = STATEMENT; INSERT INTO t (id) VALUES (1)", "without its rows"),
            ("SET binlog_row_image = MINIMAL; UPDATE t SET a = 0", 'old value of column "a"')]:
        start = mysql.position()
        with mysql.connect() as session:
            session.run(*statements.split(";"))
        assert cause in refusal(pg, start)


@on_any
def test_positions_and_tables(mysql, pg, t):
    mysql.execute("CREATE TABLE other (id INT, a INT)")
    first = commit(mysql, "UPDATE t SET a = 0 WHERE id = 1", "INSERT INTO other VALUES (1, 1)")
    second = commit(mysql, "UPDATE t SET a = 0 WHERE id = 2")
    only_other = [f"{mysql.name}.other"]
    assert [len(writes(undo_sql(pg, first, end))) for end in [
        first, (None, None), second, (None, second.pos + 1), (first.file, None)]] == [0, 2, 2, 3, 3]
    assert len(writes(undo_sql(pg, first, mysql.position(), only_other))) == 1
    assert "no transaction" in refusal(pg, (first.file, first.pos + 1))
    assert "no transaction" in refusal(pg, second, tables=only_other)
    assert "no transaction" in refusal(pg, mysql.position())
    assert "before its start" in refusal(pg, second, first)
    assert "not a position" in refusal(pg, ("", 4))
    assert "999999" in refusal(pg, first, (first.file[:-6] + "999999", 4))
    assert "typo" in refusal(pg, first, second, [f"{mysql.name}.typo"])
    assert "overwrite" in refusal(pg, first, on_conflict="force")


def test_foreign_keys(mysql, pg, t):
    mysql.run("CREATE TABLE child (id INT PRIMARY KEY, p INT, CONSTRAINT up FOREIGN KEY (p)"
              " REFERENCES t (id) ON DELETE CASCADE ON UPDATE CASCADE)",
              "INSERT INTO child VALUES (1, 1), (2, 2)")
    children = rows(mysql, "child")
    run_statements(mysql, undo_sql(pg, commit(mysql, "UPDATE t SET id = 9 WHERE id = 1")))
    assert (rows(mysql), rows(mysql, "child")) == (t, children)
    assert any("foreign key" in warning for warning in warnings(pg))

    start = commit(mysql, "DELETE FROM t WHERE id = 2")
    logs_cascades = mysql.flavor == "9"
    if not logs_cascades:
        assert 'foreign key "up"' in refusal(pg, start)
    run_statements(mysql, undo_sql(pg, start, on_cascade="ignore"))
    assert (rows(mysql), rows(mysql, "child")) == (t, children[:1 + logs_cascades])

    warnings(pg)
    undo_sql(pg, commit(mysql, "INSERT INTO t VALUES (4, 0, 0)"))
    assert f"would cascade to {mysql.name}.child" in warnings(pg)[0]


@on_three
def test_triggers_are_named(mysql, pg, t):
    mysql.run("CREATE TRIGGER added BEFORE INSERT ON t FOR EACH ROW SET NEW.b = 0",
              "CREATE TRIGGER changed BEFORE UPDATE ON t FOR EACH ROW SET NEW.b = 0")
    start = commit(mysql, "DELETE FROM t")
    undo_sql(pg, start)
    assert "may fire triggers" in pg.notices[-1]
    mysql.execute(f"GRANT TRIGGER ON {mysql.name}.* TO cdc")
    try:
        warnings(pg)
        undo_sql(pg, start)
        assert [text.split('"')[1] for text in warnings(pg)] == ["added"]
    finally:
        mysql.execute(f"REVOKE TRIGGER ON {mysql.name}.* FROM cdc")


@on_any
def test_cascades_that_hide_conflicts(mysql, pg, t):
    mysql.run("CREATE TABLE child (p INT PRIMARY KEY, n INT,"
              " FOREIGN KEY (p) REFERENCES t (id) ON UPDATE CASCADE)",
              "INSERT INTO child VALUES (1, 1)")
    first = commit(mysql, "UPDATE child SET n = 2")
    commit(mysql, "UPDATE t SET id = 9 WHERE id = 1")
    last = commit(mysql, "UPDATE child SET n = 3")
    assert "cannot tell which rows" in refusal(pg, first)
    assert "cannot tell which rows" in refusal(pg, first, last)
    run_statements(mysql, undo_sql(pg, first, last, on_conflict="overwrite"))
    assert (rows(mysql), rows(mysql, "child")) == (t, [(1, 1)])
    assert "finds no row, or another one" in "".join(pg.notices)


@on_three
def test_a_key_that_is_reused_after_a_cascade(mysql, pg, t):
    mysql.run("CREATE TABLE child (id INT PRIMARY KEY, p INT, n INT,"
              " FOREIGN KEY (p) REFERENCES t (id) ON DELETE CASCADE)",
              "INSERT INTO child VALUES (1, 1, 1), (2, 2, 2)")
    start = commit(mysql, "UPDATE child SET n = 0", "INSERT INTO child VALUES (3, 1, 3)")
    commit(mysql, "DELETE FROM t WHERE id = 1", "INSERT INTO child VALUES (1, 2, 7), (3, 2, 9)")
    assert "conflict with undoing 1 row" in refusal(pg, start)
    assert "reused the key" in refusal(pg, start, on_conflict="overwrite")
    run_statements(mysql, undo_sql(pg, start, on_conflict="skip"))
    assert rows(mysql, "child") == [(1, 2, 7), (2, 2, 2), (3, 2, 9)]


@on_three
@pytest.mark.parametrize("parent_of_another", [False, True])
def test_a_foreign_key_that_is_added_later(mysql, pg, t, parent_of_another):
    key = "FOREIGN KEY (p) REFERENCES t (id) ON UPDATE CASCADE"
    mysql.run("CREATE TABLE child (id INT PRIMARY KEY, p INT)", "INSERT INTO child VALUES (1, 1)")
    if parent_of_another:
        mysql.execute(f"CREATE TABLE other (p INT, {key})")
    start = commit(mysql, "UPDATE child SET p = 2")
    mysql.run("UPDATE t SET a = 0", f"ALTER TABLE child ADD {key}",
              "UPDATE t SET id = 7 WHERE id = 2")
    assert "cannot tell which rows" in refusal(pg, start)


@on_any
def test_an_inserted_row_is_updated_in_a_new_column(mysql, pg, t):
    start = commit(mysql, "INSERT INTO t VALUES (4, 40, 400)")
    mysql.run("ALTER TABLE t ADD c INT", "UPDATE t SET c = 1 WHERE id = 4")
    assert "conflict with undoing 1 row" in refusal(pg, start)


@on_any
def test_a_generated_column_becomes_an_ordinary_one(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, a INT, g INT AS (a + 1) STORED)",
              "INSERT INTO t (id, a) VALUES (1, 1), (2, 2)")
    lost = [commit(mysql, "DELETE FROM t WHERE id = 1"), commit(mysql, "UPDATE t SET a = 5")]
    inserted = commit(mysql, "INSERT INTO t (id, a) VALUES (3, 3)")
    mysql.execute("ALTER TABLE t MODIFY g INT")
    for start in lost:
        assert 'column "g" an ordinary one' in refusal(pg, start)
    run_statements(mysql, undo_sql(pg, inserted))
    assert rows(mysql) == [(2, 5, 6)]


@pytest.mark.servers("8.4")
def test_partial_json_and_compressed_transactions(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, j JSON, b BLOB)",
              "INSERT INTO t VALUES (1, JSON_OBJECT('a', 1, 'b', REPEAT('x', 999)), 'b')",
              "SET binlog_row_value_options = PARTIAL_JSON, binlog_transaction_compression = ON,"
              " binlog_row_image = NOBLOB")
    assert 'old value of column "b"' in refusal(pg, commit(mysql, "UPDATE t SET b = 'c'"))
    before = rows(mysql)
    run_statements(mysql, undo_sql(pg, commit(mysql, "UPDATE t SET j = JSON_SET(j, '$.a', 3)")))
    assert rows(mysql) == before


@pytest.mark.servers("mariadb")
def test_system_versioned_tables(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, a INT) WITH SYSTEM VERSIONING",
              "INSERT INTO t VALUES (1, 1), (2, 2)")
    start = commit(mysql, "UPDATE t SET a = 0", "DELETE FROM t WHERE id = 2",
                   "INSERT INTO t VALUES (3, 3)")
    run_statements(mysql, undo_sql(pg, start))
    assert rows(mysql) == [(1, 1), (2, 2)]


@on_any
@pytest.mark.parametrize("successor", ["RENAME TABLE fresh TO t", "CREATE TABLE t LIKE fresh"])
def test_a_table_that_takes_the_name_in_a_later_statement(mysql, pg, t, successor):
    start = commit(mysql, "DELETE FROM t")
    mysql.run("CREATE TABLE fresh LIKE t", "RENAME TABLE t TO old", successor)
    warnings(pg)
    run_statements(mysql, undo_sql(pg, start))
    assert rows(mysql, "old") == t
    assert ["another table took the place" in text for text in warnings(pg)] == [True]
