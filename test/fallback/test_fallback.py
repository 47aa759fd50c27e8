"""fallback_sql(): going back to MySQL after a cutover."""

import contextlib
import random
import threading

import psycopg2
import pytest

from harness import oracle
from harness.cutover import cutover, prepare
from harness.process import wait_until
from harness.reading import warnings
from harness.seeds import SEED
from harness.statements import run_statements, writes
from harness.syncing import fill, table_options, writing
from value import test_values_random as values

on_any = pytest.mark.servers("any")
on_three = pytest.mark.servers("5.7", "8.4", "mariadb")


def fallback_sql(pg, more=""):
    return [row[0] for row in pg.query(f"SELECT sql FROM mysql_cdc.fallback_sql('sub'{more})")]


def refusal(pg):
    return pg.error("SELECT mysql_cdc.fallback_sql('sub')").pgerror


def migrate(mysql, pg, **options):
    pg.subscribe(mysql, options=options)
    cutover(pg)
    pg.execute(f"SET search_path = {mysql.name}")


def go_back(mysql, pg, more=""):
    """Runs one round, after which none is left."""
    statements = fallback_sql(pg, more)
    run_statements(mysql, statements)
    assert not (left := fallback_sql(pg, more)), writes(left)
    return statements


def shop_write(session, chance):
    """The application, whose SQL runs on both servers."""
    one, other = chance.randint(1, 400), chance.randint(1, 400)
    session.execute(chance.choice([
        f"INSERT INTO customer (email) VALUES ('é{chance.random()}')",
        f"INSERT INTO orders (customer, total) SELECT id, {other} FROM customer WHERE id = {one}",
        f"UPDATE orders SET total = total + 0.25 WHERE id = {one}",
        f"UPDATE customer SET email = 'c{other}' WHERE id = {one}",
        f"UPDATE customer SET email = NULL WHERE id = {one}",
        f"DELETE FROM customer WHERE id = {one}", f"DELETE FROM orders WHERE id = {one}",
        f"INSERT INTO visit VALUES ({one % 9}, 'x')", f"DELETE FROM visit WHERE page = {one}",
        f"UPDATE visit SET note = 'X' WHERE page = {one % 30}"]))


@contextlib.contextmanager
def writing_locally(mysql, pg):
    """Yields a function that waits for some more writes."""
    stop, done, failures = threading.Event(), [], []

    def work():
        chance = random.Random(SEED)
        with pg.connect() as session:
            session.execute(f"SET search_path = {mysql.name}")
            while not stop.wait(0.002):
                try:
                    done.append(shop_write(session, chance))
                except psycopg2.IntegrityError:
                    pass
                except Exception as error:
                    failures.append(error)
                    return

    def more():
        goal = len(done) + 150
        wait_until(lambda: len(done) > goal or failures, what="local writes")

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield more
    finally:
        stop.set()
        thread.join()
    assert not failures


@on_three
def test_there_and_back_under_load(mysql, pg):
    mysql.run("CREATE TABLE customer (id INT AUTO_INCREMENT PRIMARY KEY, email VARCHAR(40) UNIQUE)",
              "CREATE TABLE orders (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, customer INT,"
              " total DECIMAL(8,2), at TIMESTAMP(6) DEFAULT CURRENT_TIMESTAMP(6)"
              " ON UPDATE CURRENT_TIMESTAMP(6),"
              " FOREIGN KEY (customer) REFERENCES customer (id) ON DELETE CASCADE)",
              "CREATE TABLE visit (page INT, note TEXT)")
    fill(mysql, "customer", 400, "n, IF(n % 2, CONCAT('c', n), NULL)")
    fill(mysql, "orders", 3000, "n, n % 400 + 1, n, '2020-01-01'")
    with writing(mysql, shop_write):
        pg.subscribe(mysql)
        prepare(pg)
    cutover(pg)
    oracle.assert_copied(mysql, pg)
    assert fallback_sql(pg) == []

    with writing_locally(mysql, pg) as more:
        for _ in range(2):
            more()
            pg.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
            run_statements(mysql, statements := fallback_sql(pg))
            assert writes(statements)
            for table in mysql.tables():
                wanted = oracle.columns(mysql, table)
                oracle.assert_same_rows(oracle.found_rows(pg, f"{mysql.name}.{table}", wanted),
                                        oracle.expected_rows(mysql, table), table)
            pg.execute("COMMIT")
        more()
    last = pg.scalar(f"INSERT INTO {mysql.name}.orders DEFAULT VALUES RETURNING id")
    pg.execute(f"DELETE FROM {mysql.name}.orders WHERE id = {last}")
    go_back(mysql, pg)
    oracle.assert_copied(mysql, pg)
    mysql.execute("INSERT INTO orders () VALUES ()")
    assert mysql.scalar("SELECT LAST_INSERT_ID()") == last + 1


def test_random_values_of_every_type(mysql, pg):
    """Rows trade their values here, so that each is one that MySQL can hold."""
    v = values.Values(mysql.flavor)
    labelled = [(kind, v.between, 1, more[-1]) if kind.startswith("ENUM") else (kind, *more)
                for kind, *more in values.labelled(v) if "''" not in kind]
    tables = {"numbers": values.numbers(v), "times": values.times(v), "labelled": labelled,
              "strings": values.strings(v, mysql), "binaries": values.binaries(v),
              "others": values.others(v, mysql.flavor)}
    mysql.execute("SET sql_mode = 'ALLOW_INVALID_DATES'")
    v.text = lambda length, text=v.text: text(length).replace("\0", "")
    for table, kinds in tables.items():
        kinds = list(kinds)
        columns = ", ".join(f"c{n} {kind[0]} NULL" for n, kind in enumerate(kinds))
        mysql.run(f"CREATE TABLE {table} (id INT PRIMARY KEY, {columns})", *(
            f"INSERT INTO {table} VALUES ({id}, " + ", ".join(
                v.pick("NULL", *[str(make(*more))] * 9) for _, make, *more in kinds) + ")"
            for id in range(12)), f"CREATE TABLE {table}_keyless SELECT * FROM {table}")
    migrate(mysql, pg, carry_collations=False)
    for table in mysql.tables():
        pg.execute(f"UPDATE {table} SET id = id + 100; UPDATE {table} SET id = id - 95")
    go_back(mysql, pg)
    oracle.assert_copied(mysql, pg)


@on_three
def test_replaced_values_stay_unless_changed(mysql, pg):
    mysql.run("SET sql_mode = ''",
              "CREATE TABLE t (id INT, day DATE NOT NULL, born DATE NOT NULL, s VARCHAR(9),"
              " n INT, u INT UNIQUE, PRIMARY KEY (id, day)) CHARSET utf8mb4",
              r"INSERT INTO t VALUES (1, 0, '2020-00-00', 'a\0', 0, 1), (2, 0, 0, 'b\0', 0, 2),"
              r" (3, 0, 0, 'c\0', 0, 3)")
    migrate(mysql, pg)
    assert fallback_sql(pg) == []
    pg.execute("UPDATE t SET u = -u WHERE id < 3; UPDATE t SET n = 1, u = 3 + u WHERE id < 3;"
               "UPDATE t SET born = '2001-02-03', s = 'c' WHERE id = 3;"
               "INSERT INTO t VALUES (4, '-infinity', NULL, '', 0, NULL)")
    go_back(mysql, pg)
    assert mysql.query("SELECT id, day + 0, born + 0, s, n, u FROM t ORDER BY id") == [
        (1, 0, 20200000, "a\0", 1, 2), (2, 0, 0, "b\0", 1, 1), (3, 0, 20010203, "c", 0, 3),
        (4, 0, 0, "", 0, None)]
    assert not any("replaced values" in warning for warning in warnings(pg))
    pg.execute("UPDATE t SET id = 9 WHERE id = 1")
    fallback_sql(pg)
    assert "replaced values" in warnings(pg)[0]


@on_any
def test_what_cannot_go_back_is_named(mysql, pg):
    misfits = [("TINYINT", "128"), ("INT UNSIGNED", "-1"), ("YEAR", "1900"), ("DOUBLE", "'NaN'"),
               ("DECIMAL(4,1)", "'NaN'"), ("FLOAT(5,1)", "1.25"), ("DATE", "'10000-01-01'"),
               ("DATE", "'infinity'"), ("DATETIME", "'2020-01-01 00:00:00.5'"),
               ("TIMESTAMP NULL", "'1960-01-01'"), ("TIME", "'1 month'"), ("TIME", "'839:00'"),
               ("VARCHAR(9) CHARSET latin1", "'ж'"), ("TEXT CHARSET utf8mb3", "'😀'"),
               ("TEXT CHARSET cp1251", "'é'"), ("TINYTEXT", "repeat('x', 256)"),
               ("CHAR(9)", "'a '"), ("BINARY(2)", "'a'"), ("VARBINARY(2)", "'abc'"),
               ("ENUM('a')", "'b'"), ("SET('a')", "'{a,b}'"), ("INT NOT NULL DEFAULT 0", "NULL")]
    columns = ", ".join(f"c{n} {kind}" for n, (kind, _) in enumerate(misfits))
    mysql.run(f"CREATE TABLE t (id INT PRIMARY KEY, {columns})", "INSERT INTO t (id) VALUES (7)")
    migrate(mysql, pg)
    for (name,) in pg.query("SELECT conname FROM pg_constraint"
                            " WHERE conrelid = 't'::regclass AND contype = 'c'"):
        pg.execute(f'ALTER TABLE t DROP CONSTRAINT "{name}"')
    for n, (_, value) in enumerate(misfits):
        pg.execute(f"BEGIN; ALTER TABLE t ALTER c{n} DROP NOT NULL; UPDATE t SET c{n} = {value}")
        error = refusal(pg)
        pg.execute("ROLLBACK")
        assert f'column "c{n}" cannot go back' in error
        assert f"row (7) of table {mysql.name}.t" in error


@on_any
def test_times_can_be_rounded(mysql, pg):
    mysql.execute("CREATE TABLE t (at DATETIME, stamp TIMESTAMP(1) NULL, span TIME)")
    migrate(mysql, pg)
    pg.execute("INSERT INTO t VALUES ('2020-01-01 00:00:00.6', '2020-01-01 00:00:00.26Z',"
               " '00:00:01.4')")
    assert "round_times" in refusal(pg)
    go_back(mysql, pg, ", round_times => true")
    assert mysql.query("SELECT CONCAT_WS('/', at, UNIX_TIMESTAMP(stamp), span) FROM t") == [
        ("2020-01-01 00:00:01/1577836800.3/00:00:01",)]


@on_any
def test_table_options(mysql, pg):
    mysql.run("CREATE TABLE t (id BINARY(16) PRIMARY KEY, flag TINYINT, secret INT DEFAULT 9,"
              " mail TEXT, n INT, twice INT AS (2 * n))", "CREATE TABLE other (id INT NOT NULL)",
              "INSERT INTO t (id, flag, secret, mail, n)"
              " VALUES ('a', 0, 1, 'x', 1), ('b', 0, 2, 'y', -1), ('c', 0, 3, 'z', 1)")
    migrate(mysql, pg, **table_options(mysql, t={
        "column_types": {"id": "uuid", "flag": "boolean"}, "column_names": {"flag": "is_on"},
        "exclude_columns": ["secret"], "filter": "n > 0", "transform": {"mail": "md5(mail)"}}))
    pg.execute("DELETE FROM t WHERE mail = md5('z'); UPDATE t SET is_on = true, n = 4;"
               "ALTER TABLE other ADD more int")
    warnings(pg)
    go_back(mysql, pg)
    assert "other has columns that MySQL lacks" in warnings(pg)[0]
    assert mysql.query("SELECT flag, secret, mail, twice FROM t ORDER BY id") == [
        (1, 1, "x", 8), (0, 2, "y", -2)]
    pg.execute("UPDATE t SET n = -5")
    assert len(writes(go_back(mysql, pg))) == 1
    pg.execute("UPDATE t SET n = -6")
    assert "filter leaves out" in refusal(pg)
    pg.execute("UPDATE t SET mail = 'new'; INSERT INTO other VALUES (1)")
    assert "transform" in refusal(pg)
    assert len(writes(go_back(mysql, pg, f", '{{{mysql.name}.other}}'"))) == 1


@on_any
def test_the_applications_own_schema(mysql, pg):
    mysql.run("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, n DECIMAL(6,2), doc TEXT)",
              "INSERT INTO t VALUES (1, 1.5, '{\"a\":1}')")
    pg.execute(f"""CREATE SCHEMA {mysql.name}; CREATE SEQUENCE {mysql.name}.ids;
                   CREATE TABLE {mysql.name}.t (id bigint DEFAULT nextval('{mysql.name}.ids')
                       PRIMARY KEY, n numeric, doc jsonb, own text)""")
    migrate(mysql, pg)
    pg.execute("INSERT INTO t (n, doc) VALUES (2.5, '[1]'); SELECT setval('ids', 50)")
    assert f"ALTER TABLE `{mysql.name}`.`t` AUTO_INCREMENT = 51;" in go_back(mysql, pg)
    assert mysql.query("SELECT id, CONCAT(n), doc FROM t") == [
        (1, "1.50", '{"a":1}'), (2, "2.50", "[1]")]


@on_any
def test_it_needs_a_cutover_and_the_same_columns(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, n INT)", "INSERT INTO t VALUES (1, 1)")
    pg.subscribe(mysql)
    assert "has not been cut over" in refusal(pg)
    cutover(pg)
    mysql.execute("ALTER TABLE t MODIFY n TINYINT")
    assert "altered" in refusal(pg)


@on_any
def test_time_zone_character_set_and_key(mysql, pg):
    mysql.run("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(9), at DATETIME,"
              " path VARBINARY(9), code BINARY(3)) CHARSET latin1",
              "INSERT INTO t VALUES (5, _latin1 X'C3A9', '2020-01-01 12:00', '/a', 'x')")
    pg.execute(f"CREATE SCHEMA {mysql.name}; CREATE TABLE {mysql.name}.t"
               " (name text UNIQUE, at timestamptz, path text, code text)")
    migrate(mysql, pg, source_time_zone="Europe/Berlin",
            **table_options(mysql, t={"key": ["name"], "source_charset": "utf8mb4"}))
    pg.execute("UPDATE t SET at = '2020-07-01 12:00Z', path = '/é';"
               "INSERT INTO t VALUES ('ж', '2020-01-01 12:00Z', '', 'y')")
    go_back(mysql, pg)
    assert mysql.query("SELECT id, HEX(name), CONCAT(at), path, code FROM t ORDER BY id") == [
        (5, "C3A9", "2020-07-01 14:00:00", "/é".encode(), b"x\0\0"),
        (6, "D0B6", "2020-01-01 13:00:00", b"", b"y\0\0")]
    pg.execute("UPDATE t SET at = '2020-10-25 00:30Z'")
    assert "hour that the time zone repeats" in refusal(pg)


@on_any
def test_side_effects_are_named(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, secret INT) ENGINE MyISAM",
              "INSERT INTO t VALUES (1, 1)")
    migrate(mysql, pg, **table_options(mysql, t={"exclude_columns": ["secret"]}))
    pg.execute("UPDATE t SET id = 2")
    warnings(pg)
    fallback_sql(pg)
    excluded, engine = warnings(pg)
    assert "excluded or replaced" in excluded and "cannot be rolled back" in engine


@pytest.mark.servers("5.7")
def test_swapped_unique_values_under_gtids(flavor, new_mysql, bare_pg):
    """This version then allows no DDL on a temporary table inside a transaction."""
    server = new_mysql(flavor, gtids=True)
    bare_pg.add_server(server)
    with server.create_database() as mysql:
        mysql.run("CREATE TABLE t (id VARCHAR(9), u INT UNIQUE, PRIMARY KEY (id(3)))",
                  "INSERT INTO t VALUES ('a', 1), ('b', 2)")
        migrate(mysql, bare_pg)
        bare_pg.execute("UPDATE t SET u = -u; UPDATE t SET u = 3 + u")
        go_back(mysql, bare_pg)
        assert mysql.query("SELECT * FROM t ORDER BY id") == [("a", 2), ("b", 1)]


@on_any
def test_a_database_in_another_encoding(mysql, shared_postgres):
    mysql.run("CREATE TABLE `té` (`é` VARCHAR(9) COLLATE utf8mb4_bin, j JSON)",
              """INSERT INTO `té` VALUES ('é', '["é"]')""")
    with shared_postgres.create_database(
            mysql.server, clauses="ENCODING LATIN1 LOCALE 'C'") as pg:
        migrate(mysql, pg)
        pg.execute("UPDATE té SET é = 'ü'")
        go_back(mysql, pg)
    shared_postgres.drop_database(pg.name)
    assert mysql.query("SELECT * FROM `té`") == [("ü", '["é"]')]


@on_three
@pytest.mark.parametrize("key", ["", "PRIMARY KEY"])
def test_another_spelling_of_a_value_is_written_once(mysql, pg, key):
    mysql.execute(f"""CREATE TABLE t (n DECIMAL(5,2) {key}, lap TIME, zero DOUBLE,
        tags SET('b', 'a'), words SET('b', 'a'))""")
    migrate(mysql, pg, **table_options(mysql, t={
        "column_types": {"n": "numeric", "words": "text"}}))
    pg.execute("""INSERT INTO t VALUES (1.5, '1 day 02:00', '-0', '{a,b,a}', 'a,b'),
        (20, '-30:00', 1, '{}', ''), (3.000, NULL, NULL, NULL, NULL)""")
    go_back(mysql, pg)
    assert list(mysql.query("SELECT CONCAT_WS(' ', n, lap, ABS(zero), tags, words) FROM t"
                            " ORDER BY n")) == [
        ("1.50 26:00:00 0 b,a b,a",), ("3.00",), ("20.00 -30:00:00 1  ",)]


@on_any
def test_soft_deletes_go_back_as_deletes(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1), (2)")
    migrate(mysql, pg, **table_options(mysql, t={"mode": "soft_delete"}))
    pg.execute("UPDATE t SET _deleted_at = now() WHERE id = 1")
    warnings(pg)
    go_back(mysql, pg)
    assert (list(mysql.query("SELECT id FROM t")), warnings(pg)) == ([(2,)], [])


@on_any
def test_rows_swap_the_key_that_the_option_key_replaces(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, code INT NOT NULL UNIQUE)",
              "INSERT INTO t VALUES (1, 10), (2, 20)")
    migrate(mysql, pg, **table_options(mysql, t={"key": ["code"]}))
    pg.execute("UPDATE t SET id = -id; UPDATE t SET id = 3 + id")
    go_back(mysql, pg)
    assert list(mysql.query("SELECT * FROM t ORDER BY id")) == [(1, 20), (2, 10)]


@on_any
def test_a_row_that_only_an_excluded_column_tells_apart(mysql, pg):
    mysql.run("CREATE TABLE t (n INT, secret INT)", "INSERT INTO t VALUES (1, 0), (1, 1)")
    migrate(mysql, pg, **table_options(mysql, t={
        "exclude_columns": ["secret"], "transform": {"big": "secret > 0"}, "filter": "big"}))
    pg.execute("DELETE FROM t")
    assert 'the excluded column "secret"' in refusal(pg)


@on_any
def test_orphans_outside_a_filter_are_foreseen(mysql, pg):
    child = "(id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE)"
    mysql.run("CREATE TABLE p (id INT PRIMARY KEY)", f"CREATE TABLE part {child}",
              f"CREATE TABLE whole {child}", "INSERT INTO p VALUES (1)",
              "INSERT INTO part VALUES (1, 1), (2, 1)", "INSERT INTO whole VALUES (1, 1)")
    migrate(mysql, pg, **table_options(mysql, part={"filter": "id = 1"}))
    pg.execute("DELETE FROM p")
    warnings(pg)
    go_back(mysql, pg)
    assert list(mysql.query("SELECT * FROM part UNION ALL SELECT * FROM whole")) == [(2, 1)]
    assert [f"orphans in {mysql.name}.part" in text for text in warnings(pg)] == [True]
