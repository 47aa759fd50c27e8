"""The SQL in the manual's pages on reading."""

import pytest

from harness.docs import run_page
from harness.log import reset_log

pytestmark = pytest.mark.servers("8.4", "mariadb")


@pytest.fixture(autouse=True)
def shop(mysql, pg):
    reset_log(mysql)
    pg.execute("ALTER SERVER source RENAME TO shop")


@pytest.mark.parametrize("page", ["docs/pipelines.md", "docs/flink-and-debezium.md"])
def test_how_to(mysql, pg, page):
    run_page(page, pg, mysql)


def test_reference(mysql, pg):
    mysql.run("CREATE DATABASE shop",
              "CREATE TABLE shop.orders (order_id INT, order_status BOOLEAN)",
              "INSERT INTO shop.orders VALUES (1, true)")
    run_page("docs/reference/reading.md", pg, mysql)
    assert pg.query("TABLE orders_log") == [("+I", 1, True)]
    assert pg.query("SELECT op, order_id, order_status FROM orders") == [("+I", 1, 1)]
