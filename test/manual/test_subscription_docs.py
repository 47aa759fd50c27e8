"""The SQL of the README and of the pages on subscriptions."""

import re

import pytest

from harness.docs import run_page
from harness.process import REPOSITORY

pytestmark = pytest.mark.servers("any")


@pytest.mark.parametrize("page", ["docs/migration.md", "docs/replicas.md", "docs/shaping.md"])
def test_how_to(mysql, pg, page):
    pg.execute("ALTER SERVER source RENAME TO shop")
    run_page(page, pg, mysql)


@pytest.mark.usefixtures("shows_views")
def test_translation(mysql, pg):
    pg.execute("ALTER SERVER source RENAME TO shop")
    run_page("docs/translation.md", pg, mysql)


def test_readme(mysql_server, bare_pg):
    mysql = mysql_server.create_database("flink")
    mysql.run("CREATE TABLE orders (order_id INT PRIMARY KEY, order_date DATETIME,"
              " customer_name VARCHAR(255), price DECIMAL(10,5), product_id INT,"
              " order_status BOOLEAN, note TEXT)", "INSERT INTO orders (order_id) VALUES (1), (2)")
    noted = mysql.position()
    mysql.run("INSERT INTO orders VALUES (3, '2020-09-03 23:56:17', '2333', 3213, 11, 0, NULL)",
              "INSERT INTO orders VALUES (4, '2020-09-03 23:56:43', 'shiz343', 222, 11, 1, NULL)",
              "UPDATE orders SET note = 'gift' WHERE order_id = 3")
    bare_pg.execute("DROP EXTENSION mysql_cdc")
    run_page("README.md", bare_pg, mysql, replace={
        "db1": mysql_server.host, "3306": str(mysql_server.port), "secret": mysql_server.password,
        "mysql-bin.000003": noted.file, "'1682'": f"'{noted.pos}'"})


def test_links_lead_somewhere():
    for page in [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
            anchors = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert not anchor or anchor in anchors, f"{page.name} links to {path}#{anchor}"
