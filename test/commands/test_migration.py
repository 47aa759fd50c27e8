"""verify() and cutover()."""

import threading

import pytest

from harness import oracle
from harness.cutover import cutover, left as left_over
from harness.syncing import command, fill, table_options, writing
from test_cases import CASES

on_8_4 = pytest.mark.servers("any")


def verify(pg, repair=False):
    """By table: missing, extra, different, and the sample keys."""
    return {row[0]: row[1:] for row in pg.query(
        "SELECT table_name, missing, extra, different, sample_keys"
        " FROM mysql_cdc.verify('sub', %s)", (repair,))}


def damaged(pg, repair=False):
    return {table: found for table, found in verify(pg, repair).items() if found != (0, 0, 0, [])}


@pytest.fixture
def shop(mysql):
    mysql.run(
        """CREATE TABLE customer (
            id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
            email VARCHAR(50) NOT NULL UNIQUE COMMENT 'it''s unique',
            tier ENUM('free', 'paid') NOT NULL, visits INT NOT NULL DEFAULT 0, bio TEXT,
            joined DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP,
            changed TIMESTAMP(6) NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6),
            KEY by_bio (bio(20)), FULLTEXT KEY words (bio)) COMMENT 'those who pay'""",
        """CREATE TABLE orders (
            id INT AUTO_INCREMENT PRIMARY KEY, customer BIGINT UNSIGNED, total DECIMAL(8, 2),
            note VARCHAR(9) DEFAULT 'a''b', tax DECIMAL(8, 2) AS (total / 5) STORED,
            KEY by_total (total DESC), CONSTRAINT sane CHECK (total >= 0),
            CONSTRAINT buyer FOREIGN KEY (customer) REFERENCES customer (id) ON DELETE CASCADE)""",
        "CREATE TABLE audit (what VARCHAR(9), n INT, KEY (n))",
        "CREATE VIEW big AS SELECT * FROM orders WHERE total > 100",
        "CREATE PROCEDURE tidy() DELETE FROM audit",
        "CREATE TRIGGER noop BEFORE INSERT ON audit FOR EACH ROW SET NEW.n = NEW.n")
    fill(mysql, "customer (email)", 200, "CONCAT(n, '@x')")
    fill(mysql, "orders (customer, total)", 400, "n % 200 + 1, n")
    fill(mysql, "audit", 300, "'old', n % 100")
    return mysql


def busy_shop(session, chance):
    """Leaves alone the first 50 of each kind."""
    customer = chance.randrange(150, 200)
    session.execute(chance.choice([
        f"UPDATE customer SET visits = 1 - visits WHERE id = {customer}",
        f"INSERT INTO orders (customer, total) VALUES ({customer}, 1)",
        "DELETE FROM orders WHERE id > 400 LIMIT 1", f"DELETE FROM audit WHERE n = {customer}",
        f"INSERT INTO audit VALUES ('new', {customer})"]))


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_a_migration(shop, pg):
    pg.execute(f"SET search_path = {shop.name}")
    with writing(shop, busy_shop):
        pg.subscribe(shop)
        assert damaged(pg) == {}
        pg.execute("""DELETE FROM orders WHERE id IN (3, 4);
            UPDATE customer SET email = upper(email) WHERE id = 5;
            INSERT INTO orders (id) VALUES (-1); INSERT INTO audit VALUES ('old', 7), ('old', 7);
            DELETE FROM audit WHERE ctid = (SELECT min(ctid) FROM audit WHERE n = 8)""")
        found = {"customer": (0, 0, 1, ["different (5)"]),
                 "orders": (2, 1, 0, ["extra (-1)", "missing (3)", "missing (4)"]),
                 "audit": (1, 2, 0, ["extra (old,7)", "missing (old,8)"])}
        assert damaged(pg) == found
        assert damaged(pg, repair=True) == found
        assert damaged(pg) == {}
    shop.run("INSERT INTO orders (id) VALUES (9000)", "DELETE FROM orders WHERE id = 9000")

    plan = cutover(pg, dry_run=True)
    assert pg.status()["state"] == "streaming"
    assert cutover(pg) == plan and pg.status()["state"] == "stopped"
    oracle.assert_copied(shop, pg)
    left = left_over(plan)
    assert left >= {("view", "big"), ("routine", "tidy"), ("trigger", "*"), ("event", "*")}
    assert not left & {("full-text index", "customer.words"), ("generated column", "orders.tax"),
                       ("collation", "customer.email"), ("check", "orders.sane")}

    pg.execute("DROP EXTENSION mysql_cdc CASCADE")
    assert pg.query("""INSERT INTO customer (email) VALUES ('new@x') RETURNING
        id > 200, tier, visits, now() - joined < '1 s', now() - changed < '1 s'"""
                    ) == [(True, "free", 0, True, True)]
    assert pg.query("INSERT INTO orders (customer) VALUES (1) RETURNING id, note") == [
        (9001, "a'b")]
    touch = "UPDATE customer SET visits = %s WHERE id = 1 RETURNING changed = now()"
    assert [pg.scalar(touch, (visits,)) for visits in (0, 1)] == [False, True]
    assert pg.error("INSERT INTO customer (email) VALUES ('1@x')").pgcode == "23505"
    assert pg.error("INSERT INTO orders (customer) VALUES (99999)").pgcode == "23503"
    pg.execute("DELETE FROM customer WHERE id = 1")
    assert not pg.query("SELECT FROM orders WHERE customer = 1")
    assert pg.query("SELECT obj_description('customer'::regclass),"
                    " col_description('customer'::regclass, 2)") == [
        ("those who pay", "it's unique")]
    assert pg.scalar("SELECT to_regclass('orders_by_total') IS NOT NULL"
                     " AND to_regclass('customer_by_bio') IS NOT NULL")


@pytest.mark.servers("9", "mariadb")
def test_verify_agrees_on_every_hard_value(mysql, pg):
    cases = [case for case in CASES if mysql.flavor in case.servers
             and case.name.startswith(("value-", "lossy-")) and not case.may_refuse]
    for number, case in enumerate(cases):
        with mysql.server.create_database(f"case{number}") as database:
            database.run(*case.before, *case.stream)
    pg.subscribe(["case*.*"])
    results = pg.records("SELECT * FROM mysql_cdc.verify('sub')")
    assert len(results) >= len(cases)
    for result in results:
        assert result["rows_checked"] == mysql.scalar(
            f"SELECT count(*) FROM {result['database_name']}.`{result['table_name']}`")
    assert [result for result in results if result["sample_keys"]] == []


@on_8_4
def test_verify_respects_the_shaping(shop, pg):
    pg.subscribe(shop, options=table_options(
        shop, audit={"mode": "history"},
        customer={"mode": "soft_delete", "exclude_columns": ["bio"], "origin_column": "origin"},
        orders={"filter": "total > 100 -- big", "column_types": {"total": "float8"}}))
    shop.execute("DELETE FROM customer WHERE id = 1")
    assert damaged(pg) == {}
    pg.execute(f"UPDATE {shop.name}.customer SET _deleted_at = CASE id WHEN 2 THEN now() END"
               " WHERE id <= 2")
    assert damaged(pg, repair=True)["customer"] == (1, 1, 0, ["extra (1)", "missing (2)"])
    assert damaged(pg) == {}


@on_8_4
def test_verify_gives_way_to_ddl(shop, pg):
    pg.subscribe(shop)
    with shop.connect() as session:
        session.execute("LOCK TABLES orders WRITE")
        alter = threading.Timer(0.5, session.run, ["ALTER TABLE orders ADD x INT", "UNLOCK TABLES"])
        alter.start()
        assert damaged(pg) == {}
        alter.join()


@on_8_4
def test_verify_needs_a_worker_that_can_catch_up(shop, pg):
    pg.subscribe(shop)
    command(pg, "pause_subscription")
    shop.execute("DELETE FROM audit")
    assert "not running" in pg.error("SELECT mysql_cdc.verify('sub')").pgerror


@on_8_4
def test_a_failed_cutover_leaves_the_subscription_running(shop, pg):
    shop.run("SET foreign_key_checks = 0", "INSERT INTO orders (id, customer) VALUES (999, 999)")
    pg.subscribe(shop)
    error = pg.error("SELECT mysql_cdc.cutover('sub')")
    assert error.pgcode == "23503" and "orders.buyer" in error.diag.context

    with writing(shop, busy_shop, pause=0):
        shop.execute("DELETE FROM orders WHERE id = 999")
        assert "still writing" in pg.error("SELECT mysql_cdc.cutover('sub')").pgerror
    shop.execute(f"GRANT TRIGGER ON {shop.name}.* TO cdc")
    try:
        triggers = [step["object"] for step in cutover(pg) if step["kind"] == "trigger"]
    finally:
        shop.execute(f"REVOKE TRIGGER ON {shop.name}.* FROM cdc")
    assert triggers == [f"{shop.name}.noop"]
    oracle.assert_copied(shop, pg)


@on_8_4
def test_indexes_can_be_built_after_the_copy(shop, pg):
    pg.subscribe(shop, options={"build_indexes": True})
    assert pg.query("SELECT indexname FROM pg_indexes WHERE tablename IN ('customer', 'orders')"
                    " ORDER BY 1") == [("customer_by_bio",), ("customer_pkey",), ("orders_buyer",),
                                       ("orders_by_total",), ("orders_pkey",)]
    shop.run("CREATE TABLE later (a INT, KEY (a))", "CREATE INDEX by_note ON orders (note)")
    assert [step["sql"] for step in cutover(pg) if step["kind"] == "index"] == [None] * 6


@on_8_4
def test_sakila(sakila, pg):
    sakila.execute("DELETE FROM payment WHERE payment_id > 16000")
    pg.subscribe(sakila)
    pg.execute(f"SET search_path = {sakila.name}; UPDATE film SET length = 1 WHERE film_id = 7")
    assert damaged(pg, repair=True) == {"film": (0, 0, 1, ["different (7)"])}
    cutover(pg)
    oracle.assert_copied(sakila, pg)
    assert pg.scalar("SELECT count(*) FROM pg_constraint"
                     " WHERE contype = 'f' AND convalidated") == 22
    insert = ("INSERT INTO payment (customer_id, staff_id, amount, payment_date)"
              " VALUES (1, 1, 1, now())")
    sakila.execute(insert)
    assert pg.scalar(f"{insert} RETURNING payment_id") == sakila.scalar("SELECT LAST_INSERT_ID()")


def test_verify_raises_no_false_alarm_under_inserts(mysql, pg):
    """The worker commits often enough to land between any two steps of a comparison."""
    mysql.execute("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY)")
    pg.subscribe(mysql)
    with writing(mysql, lambda session, _: session.execute("INSERT INTO t VALUES ()"), pause=0):
        assert [damaged(pg) for _ in range(10)] == [{}] * 10
