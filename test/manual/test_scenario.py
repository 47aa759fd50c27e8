"""The README's scenario: four orders, read from the start and from a position."""

import pytest

from harness.reading import OP, create_log, starting_at

COLUMNS = (f"{OP}, order_id int, order_date timestamp(0), customer_name text,"
           " price numeric(10,5), product_id int, order_status boolean")

FROM_THE_POSITION = [
    '(+I,3,"2020-09-03 23:56:17",2333,3213.00000,11,f)',
    '(+I,4,"2020-09-03 23:56:43",shiz343,222.00000,11,t)',
    '(-U,3,"2020-09-03 23:56:17",2333,3213.00000,11,f)',
    '(+U,3,"2020-09-03 23:56:17",2333,3213.00000,11,f)',
]


@pytest.fixture
def position(mysql):
    mysql.run(
        "CREATE TABLE t (order_id INT PRIMARY KEY, order_date DATETIME, customer_name VARCHAR(255),"
        " price DECIMAL(10,5), product_id INT, order_status BOOLEAN, note VARCHAR(20))",
        "INSERT INTO t VALUES (1, '2020-07-30 10:08:22', 'Jark', 50.5, 102, false, NULL)",
        "INSERT INTO t VALUES (2, '2020-07-30 10:11:09', 'Sally', 15, 105, false, NULL)")
    noted = mysql.position()
    mysql.run("INSERT INTO t VALUES (3, '2020-09-03 23:56:17', '2333', 3213, 11, false, NULL)",
              "INSERT INTO t VALUES (4, '2020-09-03 23:56:43', 'shiz343', 222, 11, true, NULL)",
              "UPDATE t SET note = 'gift' WHERE order_id = 3")
    return noted


def rows(pg):
    return [row for (row,) in pg.query("SELECT log::text FROM log")]


def test_scenario(mysql, pg, position):
    create_log(pg, mysql, COLUMNS)
    assert rows(pg) == ['(+I,1,"2020-07-30 10:08:22",Jark,50.50000,102,f)',
                        '(+I,2,"2020-07-30 10:11:09",Sally,15.00000,105,f)',
                        *FROM_THE_POSITION[:2]]

    create_log(pg, mysql, COLUMNS, **starting_at(position))
    assert rows(pg) == FROM_THE_POSITION
    assert pg.notices == []

    create_log(pg, mysql, COLUMNS, **starting_at(position._replace(pos=position.pos - 1)))
    assert rows(pg) == FROM_THE_POSITION
    (notice,) = pg.notices
    assert notice.startswith("NOTICE") and f"{position.file}:{position.pos}" in notice


@pytest.mark.servers("8.0", "8.4", "9")
@pytest.mark.parametrize("sslmode", ["disable", "require"])
@pytest.mark.tls
def test_first_login_with_caching_sha2_password(mysql, pg, position, sslmode):
    assert mysql.scalar("SELECT plugin FROM mysql.user WHERE user = 'cdc'") == \
        "caching_sha2_password"
    mysql.execute("FLUSH NO_WRITE_TO_BINLOG PRIVILEGES")  # empties the cache of logins
    pg.execute(f"ALTER SERVER source OPTIONS (sslmode '{sslmode}')")
    create_log(pg, mysql, COLUMNS, **starting_at(position))
    assert rows(pg) == FROM_THE_POSITION
