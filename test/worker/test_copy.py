"""The copy of existing rows, while the source is being written to."""

import os
import signal

import pytest

from harness import oracle
from harness.process import wait_until
from harness.syncing import assert_in_sync, command, fill, writing

ROWS = 1500


def make_tables(mysql):
    mysql.run("CREATE TABLE keyed (id INT PRIMARY KEY, v INT, w INT)",
              "CREATE TABLE keyless (id INT, v INT, w INT, KEY (id))",
              "CREATE TABLE prefixed (id VARCHAR(20), v INT, w INT, PRIMARY KEY (id(10)))")
    for table in mysql.tables():
        fill(mysql, table, ROWS, "n, 0, n")


def churn(session, chance):
    table = chance.choice(["keyed", "keyless", "prefixed"])
    a, b = (f"'{chance.randrange(2 * ROWS)}'" for _ in range(2))
    session.execute(chance.choice([
        f"UPDATE {table} SET v = v + 1 WHERE id = {a}", f"DELETE FROM {table} WHERE id = {a}",
        f"UPDATE {table} SET id = {b} WHERE id = {a}", f"INSERT INTO {table} VALUES ({a}, 0, 0)"]))


SLOW_COPY = {"copy_chunk_rows": 100, "copy_rate_limit": 3000}


def test_under_writers(mysql, pg):
    make_tables(mysql)
    with writing(mysql, churn):
        pg.subscribe(mysql, options=SLOW_COPY)
    assert_in_sync(mysql, pg)


@pytest.mark.servers("8.4", "mariadb")
def test_under_writers_with_minimal_images(mysql, pg):
    def write(session, chance):
        session.execute("SET binlog_row_image = MINIMAL")
        session.execute(f"UPDATE {chance.choice(['keyed', 'prefixed'])} SET v = v + 1"
                        f" WHERE id = '{chance.randrange(ROWS)}'")

    make_tables(mysql)
    with writing(mysql, write):
        pg.subscribe(mysql, options={"copy_chunk_rows": 100})
    assert_in_sync(mysql, pg)


@pytest.mark.parametrize("version, gtids, options", [
    ("8.4", True, ()), ("8.4", False, ()), ("5.7", False, ("--performance-schema=OFF",))])
def test_when_commits_are_logged_long_before_they_show(new_mysql, bare_pg, version, gtids, options):
    server = new_mysql(version, *options, gtids=gtids)
    bare_pg.add_server(server)
    mysql = server.create_database()
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    fill(mysql, "t", 40, "n, 0")
    mysql.execute("SET GLOBAL binlog_group_commit_sync_delay = 1000000")

    # Each write is the last of its row, so that none can mend what the copy missed.
    ids = iter(range(40, 0, -1))
    with writing(mysql, lambda session, _: session.execute(
            f"UPDATE t SET v = 1 WHERE id = {next(ids, 0)}"), writers=4):
        bare_pg.subscribe(mysql, options={"copy_chunk_rows": 20})
    assert_in_sync(mysql, bare_pg)


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_every_kind_of_key(mysql, pg):
    keys = {
        "a BIGINT UNSIGNED": "18446744073709551615 - n", "a DECIMAL(30, 20)": "n / 7",
        "a FLOAT": "n / 7", "a DOUBLE": "n / 7e0", "a BIT(10)": "n * 7", "a YEAR": "1990 + n",
        "a DATETIME(6)": "'2020-01-01' + INTERVAL n MICROSECOND", "a TIME": "SEC_TO_TIME(n - 9)",
        "a TIMESTAMP(3)": "'2020-01-01' + INTERVAL n HOUR", "a BINARY(4)": "UNHEX(HEX(n * 13))",
        "a VARCHAR(9) COLLATE utf8mb4_unicode_ci": "CONCAT(ELT(n % 4 + 1, 'é', 'E', '''', 'ß'), n)",
        "a CHAR(9) CHARSET latin1": "CONCAT(ELT(n % 3 + 1, 'å', 'Z', '\\\\'), n)",
        "a ENUM('z', 'a', 'm'), b INT": "n % 3 + 1, n", "a SET('z', 'a'), b INT": "n % 4, -n"}
    for number, (columns, values) in enumerate(keys.items()):
        key = "a DESC, b" if ", b " in columns else "a"
        mysql.execute(f"CREATE TABLE t{number} ({columns}, PRIMARY KEY ({key}))")
        fill(mysql, f"t{number}", 20, values)
    mysql.execute("CREATE TABLE only_unique (a INT NOT NULL UNIQUE)")
    fill(mysql, "only_unique", 20, "n")
    pg.subscribe(mysql, options={"copy_chunk_rows": 3})
    assert_in_sync(mysql, pg)
    assert {status["rows_copied"] for status in pg.table_status().values()} == {20}


def rows_copied(pg, table):
    return pg.table_status().get(table, {"rows_copied": 0})["rows_copied"]


@pytest.mark.servers("any")
@pytest.mark.parametrize("table", ["keyed", "keyless"])
def test_killed_half_way(mysql, new_postgres, table):
    pg = new_postgres().create_database(mysql.server)
    make_tables(mysql)
    with writing(mysql, churn):
        pg.subscribe([f"{mysql.name}.{table}"], wait=False, options={"copy_rate_limit": 600})
        wait_until(lambda: rows_copied(pg, table) >= 600)
        status = pg.table_status()[table]
        assert status["state"] == "copying" and status["rows_estimated"] > ROWS / 3
        command(pg, "pause_subscription")
        loaded = set(pg.query(f"SELECT ctid, xmin FROM {mysql.name}.{table}"))
        command(pg, "resume_subscription")
        os.kill(wait_until(lambda: pg.status()["pid"]), signal.SIGKILL)
        wait_until(lambda: "reinitializing" in pg.server.log())
        pg.server.wait_until_ready()
        pg.reconnect()
        pg.wait_for_sync()
    pg.wait_for_sync()
    oracle.assert_table_copied(mysql, pg, table)
    assert pg.table_status()[table]["copies"] == 1
    kept = loaded & set(pg.query(f"SELECT ctid, xmin FROM {mysql.name}.{table}"))
    assert len(kept) > 200 if table == "keyed" else not kept


@pytest.mark.servers("8.4", "mariadb")
@pytest.mark.parametrize("ddl", [
    "ALTER TABLE keyed ADD x INT DEFAULT 4 FIRST, DROP w", "TRUNCATE keyed",
    "ALTER TABLE keyed MODIFY id VARCHAR(9)", "RENAME TABLE keyed TO renamed", "DROP TABLE keyed",
    "ALTER TABLE keyed DROP PRIMARY KEY, ADD PRIMARY KEY (v, w)"])
def test_ddl_half_way(mysql, pg, ddl):
    mysql.execute("CREATE TABLE keyed (id INT PRIMARY KEY, v INT, w INT)")
    fill(mysql, "keyed", 300, "n, 0, -n")
    pg.subscribe(mysql, wait=False, options={"copy_chunk_rows": 50, "copy_rate_limit": 600})
    wait_until(lambda: rows_copied(pg, "keyed"), longest_pause=0.01)
    mysql.execute(ddl)
    assert_in_sync(mysql, pg, copies=2)
    assert list(pg.table_status()) == mysql.tables()


@pytest.mark.servers("any")
def test_tables_are_added_and_removed_while_the_rest_stream(mysql, pg):
    make_tables(mysql)
    keyed, keyless, prefixed = (f"{mysql.name}.{table}" for table in sorted(mysql.tables()))
    pg.subscribe([keyed, keyless])
    command(pg, "alter_subscription", [keyed, prefixed], {"copy_rate_limit": 100})
    mysql.run("DELETE FROM keyed", "DELETE FROM keyless")
    wait_until(lambda: not pg.query(f"TABLE {keyed}"))
    assert pg.status()["state"] == "copying" and list(pg.table_status()) == ["keyed", "prefixed"]
    assert pg.scalar(f"SELECT count(*) FROM {keyless}") == ROWS

    mysql.execute("ALTER TABLE keyless DROP w")
    pg.execute(f"DROP TABLE {keyless}")
    command(pg, "alter_subscription", [f"{mysql.name}.*"], {"copy_rate_limit": 0})
    assert_in_sync(mysql, pg)


@pytest.mark.servers("mariadb")
def test_two_thousand_tables(mysql, new_postgres):
    pg = new_postgres().create_database(mysql.server)
    names = [f"t{number}" for number in range(2000)]
    mysql.run(*(f"CREATE TABLE {name} (id INT PRIMARY KEY) ENGINE = MEMORY" for name in names))
    mysql.run(*(f"INSERT INTO {name} VALUES (1)" for name in names))
    pg.subscribe(mysql, wait=False)
    pg.wait_for_sync(timeout=240)
    mysql.run(*(f"INSERT INTO {name} VALUES (2)" for name in names))
    pg.wait_for_sync()
    for name in names:
        assert pg.query(f"TABLE {mysql.name}.{name} ORDER BY 1") == [(1,), (2,)]


@pytest.mark.servers("8.4", "mariadb")
def test_sakila_under_writers_and_after_a_kill(sakila, new_postgres):
    def write(session, chance):
        film, customer = chance.randrange(1, 1001), chance.randrange(1, 600)
        session.execute(chance.choice([
            f"UPDATE film SET title = CONCAT('é', {customer}), rating = 'R' WHERE film_id = {film}",
            f"UPDATE customer SET customer_id = customer_id + 1000 WHERE customer_id = {customer}",
            f"DELETE FROM rental WHERE rental_id = {film * 16}",
            f"INSERT INTO payment (customer_id, staff_id, amount) VALUES ({customer}, 1, 1.25)"]))

    pg = new_postgres().create_database(sakila.server)
    sakila.execute("ALTER TABLE payment MODIFY payment_date DATETIME DEFAULT CURRENT_TIMESTAMP")
    with writing(sakila, write, pause=0.01):
        pg.subscribe(sakila)
        os.kill(pg.status()["pid"], signal.SIGKILL)
        wait_until(lambda: "reinitializing" in pg.server.log())
        pg.server.wait_until_ready()
        pg.reconnect()
    pg.wait_for_sync()
    oracle.assert_copied(sakila, pg, check_types=True)
