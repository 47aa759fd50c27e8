"""The SQL in the manual's pages on reading."""

import pytest

from harness.docs import blocks, run_page
from harness.folder import dump_schema
from harness.log import reset_log

pytestmark = pytest.mark.servers("8.4", "mariadb")


@pytest.fixture(autouse=True)
def shop(mysql, pg):
    reset_log(mysql)
    pg.execute("ALTER SERVER source RENAME TO shop")


@pytest.mark.parametrize("page", ["docs/pipelines.md", "docs/flink-and-debezium.md",
                                  "docs/kafka.md", "docs/recovery.md"])
def test_how_to(mysql, pg, page):
    run_page(page, pg, mysql)


def test_binlog_files(mysql, pg, folder):
    mysql.run("CREATE DATABASE shop", "CREATE TABLE shop.orders (id INT PRIMARY KEY, price INT)",
              "INSERT INTO shop.orders VALUES (1, 30)")
    schema = folder.save("schema.sql", dump_schema(mysql.server, "--databases", "shop"))
    mysql.purge()
    mysql.execute("UPDATE shop.orders SET price = 0")
    folder.copy()
    run_page("docs/binlog-files.md", pg, mysql,
             {"/backup/binlog": str(folder.path), "/backup/schema.sql": str(schema)})


def test_reference(mysql, pg):
    mysql.run("CREATE DATABASE shop",
              "CREATE TABLE shop.orders (order_id INT, order_status BOOLEAN)",
              "INSERT INTO shop.orders VALUES (1, true)")
    run_page("docs/reference/reading.md", pg, mysql)
    assert pg.query("TABLE orders_log") == [("+I", 1, True)]
    assert pg.query("SELECT op, order_id, order_status FROM orders") == [("+I", 1, 1)]


def test_the_total_is_right_or_fails(mysql, pg):
    page = [block.sql for block in blocks("docs/pipelines.md")]
    (setup,) = [sql for sql in page if "CREATE TABLE revenue" in sql]
    (update,) = [sql for sql in page if "UPDATE revenue" in sql]
    mysql.run("CREATE DATABASE shop", "USE shop", "CREATE TABLE customers (id INT PRIMARY KEY)",
              "CREATE TABLE orders (customer INT, price DECIMAL(8,2),"
              " FOREIGN KEY (customer) REFERENCES customers (id) ON DELETE CASCADE)",
              "INSERT INTO customers VALUES (1), (2)", "INSERT INTO orders VALUES (1, 10)")
    pg.execute(setup)
    assert pg.scalar(update) == 10
    mysql.run("INSERT INTO orders VALUES (1, 20)", "ALTER TABLE orders CHANGE price amount INT",
              "UPDATE orders SET amount = amount + 1")
    assert "did to the rows" in pg.error(update).pgerror

    start_again = ("UPDATE revenue SET total = 0; SELECT mysql_cdc.set_position('revenue',"
                   """ options => '{"startup_mode": "initial"}');""")
    assert pg.scalar(start_again + update) == 32
    mysql.run("ALTER TABLE orders CHANGE amount cost INT", "UPDATE orders SET cost = cost + 1")
    assert pg.scalar(update) == 34
    mysql.run("INSERT INTO orders VALUES (1, 1)", "TRUNCATE orders",
              "INSERT INTO orders VALUES (1, 5), (2, 7)")
    assert pg.scalar(update) == 12
    mysql.execute("DELETE FROM customers WHERE id = 1")
    assert "foreign key" in pg.error(update).pgerror
    assert pg.scalar(start_again + update) == 7
