"""A cutover of tables that have options, or that DDL and cascades have reached."""

import pytest

from harness import oracle
from harness.cutover import blockers, cutover, left, prepare
from harness.syncing import table_options

pytestmark = pytest.mark.servers("any")


def test_now_is_in_utc_where_the_copied_times_are(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, n INT, made TIMESTAMP NULL DEFAULT NOW(),"
              " changed TIMESTAMP(3) NULL ON UPDATE NOW(3))", "SET time_zone = '+09:00'",
              "INSERT INTO t (id) VALUES (1)", "UPDATE t SET n = 1")
    pg.subscribe(mysql, options={"type_rules": {"timestamp": "timestamp"}})
    cutover(pg)
    t = f"{mysql.name}.t"
    pg.execute(f"SET TimeZone = 'Asia/Tokyo'; INSERT INTO {t} (id) VALUES (2);"
               f"UPDATE {t} SET n = 1 WHERE id = 2")
    assert pg.query("SELECT max(made) - min(made) < '1 h', max(changed) - min(changed) < '1 h'"
                    f" FROM {t}") == [(True, True)]


@pytest.mark.servers("8.4")
def test_soft_deleted_rows_are_exempt_from_later_checks(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, n INT)", "INSERT INTO t VALUES (1, -1), (2, 2)")
    pg.subscribe(mysql, options=table_options(mysql, t={"mode": "soft_delete"}))
    mysql.run("DELETE FROM t WHERE n < 0", "ALTER TABLE t ADD CONSTRAINT sane CHECK (n > 0)")
    cutover(pg)
    assert "sane" in pg.error(f"INSERT INTO {mysql.name}.t VALUES (3, -1)").pgerror


def test_a_soft_deleted_key_in_another_case(mysql, pg):
    mysql.run("CREATE TABLE t (name VARCHAR(9) PRIMARY KEY)", "INSERT INTO t VALUES ('Ada')")
    pg.subscribe(mysql, options=table_options(mysql, t={"mode": "soft_delete"}))
    mysql.run("DELETE FROM t", "INSERT INTO t VALUES ('ada')")
    assert blockers(pg) == []
    assert ("collation", "t.name") in left(cutover(pg))


def test_a_foreign_key_follows_its_parent_through_a_swap(mysql, pg):
    mysql.run("CREATE TABLE p (id INT PRIMARY KEY, u INT UNIQUE)", "CREATE TABLE q LIKE p",
              "CREATE TABLE c (id INT PRIMARY KEY, p INT, CONSTRAINT fk FOREIGN KEY (p)"
              " REFERENCES p (u) ON DELETE CASCADE)", "INSERT INTO p VALUES (1, 2)",
              "INSERT INTO q VALUES (2, 2), (3, 3)", "INSERT INTO c VALUES (1, 2)")
    pg.subscribe(mysql)
    prepare(pg)
    mysql.run("RENAME TABLE p TO x, q TO p, x TO q", "ALTER TABLE q CHANGE u w INT")
    cutover(pg)
    oracle.assert_copied(mysql, pg)
    for table in "pq":
        mysql.execute(f"DELETE FROM {table}")
        pg.execute(f"DELETE FROM {mysql.name}.{table}")
        assert pg.query(f"TABLE {mysql.name}.c") == list(mysql.query("SELECT * FROM c"))


def test_a_cascade_from_an_unsubscribed_table_is_a_later_write(mysql, pg):
    mysql.run("CREATE TABLE p (id INT PRIMARY KEY, n INT)",
              "CREATE TABLE c (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES p (id)"
              " ON DELETE CASCADE)", "INSERT INTO p VALUES (1, 1)", "INSERT INTO c VALUES (1)")
    pg.subscribe([f"{mysql.name}.c"])
    cutover(pg)
    mysql.run("INSERT INTO p VALUES (2, 2)", "UPDATE p SET n = 3")
    assert "since the cutover" not in (pg.status()["warning"] or "")
    mysql.execute("DELETE FROM p")
    assert not mysql.query("SELECT * FROM c")
    assert "since the cutover" in (pg.status()["warning"] or "")


def test_a_shard_with_another_definition_is_listed(mysql, pg):
    mysql.run("CREATE TABLE s1 (id INT AUTO_INCREMENT PRIMARY KEY, CHECK (n > 0), n INT)",
              "CREATE TABLE s2 LIKE s1", "INSERT INTO s2 VALUES (7, 1)",
              "CREATE TABLE s3 LIKE s1", "ALTER TABLE s3 ADD m INT DEFAULT 5 UNIQUE")
    pg.subscribe(mysql, options=table_options(mysql, **{
        "s*": {"target": "s", "origin_column": "shard"}}))
    assert [name for kind, name in left(cutover(pg)) if kind == "shard"] == ["s3"]


def test_two_tables_do_not_share_a_trigger_function(mysql, pg):
    mysql.run("CREATE TABLE a (id INT PRIMARY KEY, b_c INT AS (id + 1))",
              "CREATE TABLE a_b (id INT PRIMARY KEY, c INT AS (id + 2))")
    pg.subscribe(mysql)
    cutover(pg)
    for table in ("a", "a_b"):
        for side in (mysql, pg):
            side.execute(f"INSERT INTO {mysql.name}.{table} (id) VALUES (1)")
    oracle.assert_copied(mysql, pg)
