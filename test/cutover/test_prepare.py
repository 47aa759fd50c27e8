"""prepare_cutover(), and the stream that goes on after it."""

import pytest

from harness import oracle
from harness.cutover import blockers, cutover, left, prepare, schema_dump
from harness.syncing import command, fill, writing

pytestmark = pytest.mark.servers("any")

SLOW_KINDS = ("index", "unique index", "not null", "foreign key", "statistics")


@pytest.fixture
def shop(mysql, pg):
    mysql.run(
        """CREATE TABLE customer (id INT AUTO_INCREMENT PRIMARY KEY, code INT, born DATE NOT NULL,
            UNIQUE KEY code (code), KEY born (born))""",
        """CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, customer INT, total INT,
            CONSTRAINT buyer FOREIGN KEY (customer) REFERENCES customer (id) ON DELETE CASCADE)""")
    fill(mysql, "customer", 20, "n, n, '2000-01-01'")
    fill(mysql, "orders", 40, "n, n % 20 + 1, n")
    pg.execute(f"SET search_path = {mysql.name}")
    return mysql


def slow_work(pg):
    """What a cutover would have to build."""
    pg.wait_for_sync()
    return {(step["kind"], step["object"].split(".", 1)[1]) for step in cutover(pg, dry_run=True)
            if step["sql"] and step["kind"] in SLOW_KINDS}


def busy_shop(session, chance):
    customer = chance.randrange(1, 30)
    session.execute(chance.choice([
        f"INSERT INTO customer VALUES ({customer}, {chance.randrange(40)}, '2001-01-01')",
        f"UPDATE customer SET code = {chance.randrange(40)} WHERE id = {customer}",
        f"DELETE FROM customer WHERE id = {customer}",
        f"INSERT INTO orders (customer) VALUES ({customer})",
        f"UPDATE orders SET customer = {customer} ORDER BY id DESC LIMIT 2"]))


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_preparing_under_writes_leaves_nothing_slow(shop, pg):
    pg.subscribe(shop)
    assert len(slow_work(pg)) >= 6
    with writing(shop, busy_shop):
        for _ in range(3):
            assert blockers(pg) == []
            assert pg.scalar("SELECT sum(missing + extra + different)"
                             " FROM mysql_cdc.verify('sub')") == 0
    assert slow_work(pg) == set() and pg.status()["state"] == "streaming"
    assert not pg.query("SELECT FROM pg_attribute WHERE attidentity <> ''")
    cutover(pg)
    oracle.assert_copied(shop, pg)
    assert not pg.query("SELECT FROM pg_trigger WHERE tgname = 'mysql_cdc_watch'")
    assert pg.error("INSERT INTO orders (customer) VALUES (99)").pgcode == "23503"


def test_a_prepared_cutover_reads_few_rows(shop, pg):
    fill(shop, "customer", 3000, "100 + n, 100 + n, '2000-01-01'")
    fill(shop, "orders", 3000, "100 + n, 100 + n, n")
    pg.subscribe(shop)
    prepare(pg)
    shop.run("DELETE FROM customer WHERE id = 3", "INSERT INTO orders (customer) VALUES (4)")
    pg.reconnect()
    pg.execute("BEGIN")
    cutover(pg)
    assert pg.scalar("SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables"
                     " WHERE schemaname = %s", (shop.name,)) < 20


def test_every_offending_row_is_reported(shop, pg):
    shop.run("SET foreign_key_checks = 0", "INSERT INTO orders VALUES (91, 77, 0), (92, 78, 0)",
             "CREATE TABLE word (id INT PRIMARY KEY, w VARBINARY(9), f DECIMAL(4, 1) UNIQUE)",
             "INSERT INTO word (id, f) VALUES (1, 1), (2, 2), (3, 3), (4, NULL), (5, NULL)")
    pg.subscribe(shop)
    pg.execute("UPDATE word SET f = 1 WHERE id = 3")
    found = [("foreign key", "orders.buyer", 91), ("foreign key", "orders.buyer", 92),
             ("unique index", "word.f", 1), ("unique index", "word.f", 3)]
    assert blockers(pg) == found == blockers(pg)
    assert slow_work(pg) == {("foreign key", "orders.buyer"), ("unique index", "word.f")}
    shop.run("DELETE FROM orders WHERE id > 90", "DELETE FROM word WHERE id = 3")
    assert blockers(pg) == [] and slow_work(pg) == set()


def test_the_rehearsal_finds_what_would_fail_last(shop, pg):
    shop.execute("CREATE TABLE big (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY)")
    pg.subscribe(shop)
    pg.execute("CREATE TABLE big_id_seq ()")
    assert blockers(pg) == [("identity", "big.id", None)]


@pytest.mark.parametrize("damage, orphans", [
    ("INSERT INTO orders VALUES (91, 77, 0)", [91]),
    ("UPDATE orders SET customer = 77 WHERE id = 5", [5]),
    ("DELETE FROM customer WHERE id = 2", [1, 21]),
    ("UPDATE customer SET id = 77 WHERE id = 2", [1, 21]),
    ("TRUNCATE customer", list(range(1, 41)))])
def test_an_orphan_that_comes_later_is_found(shop, pg, damage, orphans):
    pg.subscribe(shop)
    assert blockers(pg) == []
    shop.run("SET foreign_key_checks = 0", damage)
    assert pg.error("SELECT mysql_cdc.cutover('sub')").pgcode == "23503"
    assert blockers(pg) == [("foreign key check", "orders.buyer", id) for id in orphans]
    shop.execute(f"DELETE FROM orders WHERE id IN ({', '.join(map(str, orphans))})")
    cutover(pg)


def test_an_orphan_of_a_second_copy_is_found(shop, pg):
    pg.subscribe(shop)
    prepare(pg)
    shop.run("SET foreign_key_checks = 0, sql_log_bin = 0", "DELETE FROM customer WHERE id = 2")
    command(pg, "resync_table", f"{shop.name}.customer")
    assert pg.error("SELECT mysql_cdc.cutover('sub')").pgcode == "23503"


@pytest.mark.parametrize("on_error", ["stop", "reject_row", "set_aside"])
def test_a_constraint_gives_way_to_the_stream(shop, pg, on_error):
    pg.subscribe(shop, options={"on_error": on_error})
    prepare(pg)
    shop.run("SET sql_mode = ''", "INSERT INTO customer VALUES (50, 50, '0000-00-00')")
    assert slow_work(pg) == set()
    assert pg.query("SELECT born FROM customer WHERE id = 50") == [(None,)]
    assert "not null" in pg.scalar("SELECT detail FROM mysql_cdc.events WHERE kind = 'withdrawal'")
    assert ("not null", "customer.born") in left(cutover(pg))


def test_a_second_copy_may_exchange_unique_values(shop, pg):
    pg.subscribe(shop)
    prepare(pg)
    shop.run("SET sql_log_bin = 0", "UPDATE customer SET code = code + 100",
             "UPDATE customer SET code = 121 - code")
    command(pg, "resync_table", f"{shop.name}.customer")
    assert slow_work(pg) <= {("unique index", "customer.code")}
    cutover(pg)
    oracle.assert_copied(shop, pg)
    assert pg.error("UPDATE customer SET code = 1").pgcode == "23505"


@pytest.mark.parametrize("statements", [
    ["ALTER TABLE customer DROP KEY code, DROP KEY born, MODIFY born DATE"],
    ["ALTER TABLE orders DROP FOREIGN KEY buyer"],
    ["RENAME TABLE customer TO client", "ALTER TABLE client CHANGE code pin BIGINT"],
    ["SET foreign_key_checks = 0", "DROP TABLE customer"]], ids=lambda ddl: ddl[-1][:22])
def test_ddl_ends_as_if_nothing_had_been_prepared(shop, pg, statements):
    with pg.server.create_database(shop.server) as unprepared:
        for database in pg, unprepared:
            database.subscribe(shop)
        prepare(pg)
        shop.run(*statements)
        for database in pg, unprepared:
            cutover(database)
        assert schema_dump(pg, shop.name) == schema_dump(unprepared, shop.name)


@pytest.mark.parametrize("leave", [
    "drop_subscription('sub')", "remove_tables('sub', '{*.orders}')"])
def test_a_table_that_leaves_is_as_before(shop, pg, leave):
    pg.subscribe(shop)
    prepare(pg)
    pg.execute(f"SELECT mysql_cdc.{leave}")
    assert not pg.query("SELECT FROM pg_trigger WHERE tgrelid = 'orders'::regclass")
    assert pg.query("SELECT indexname FROM pg_indexes WHERE tablename = 'orders'") == [
        ("orders_pkey",)]


def test_a_preparation_survives_a_dump(shop, pg):
    pg.subscribe(shop)
    prepare(pg)
    with pg.server.restore(pg.server.dump(pg.name), f"{pg.name}_restored") as restored:
        shop.run("ALTER TABLE customer DROP KEY code", "UPDATE customer SET code = 1")
        command(restored, "resume_subscription")
        assert "identity" in {step["kind"] for step in cutover(restored) if step["carried_over"]}
        oracle.assert_copied(shop, restored)
