"""Keys that rows inside and outside a filter may share."""

import pytest

from harness.syncing import table_options

pytestmark = pytest.mark.servers("any")


@pytest.mark.parametrize("why", ["partial", "rejected"])
def test_a_filter_and_a_key_that_may_repeat(mysql, pg, why):
    mysql.run("CREATE TABLE t (id INT, part INT, kind INT, v INT, PRIMARY KEY (id, part))",
              "INSERT INTO t VALUES (1, 1, 1, 1), (2, 1, 0, 1)")
    t = f"{mysql.name}.t"
    pg.subscribe(mysql, options={"on_error": "reject_row", **table_options(
        mysql, t={"key": ["id"], "filter": "kind = 1"})})
    pg.execute(f"ALTER TABLE {t} ADD CHECK (v > 0)")
    mysql.run("SET binlog_row_image = MINIMAL" if why == "partial" else "UPDATE t SET v = -1",
              "UPDATE t SET v = 2")
    pg.wait_for_sync()
    assert pg.query(f"SELECT * FROM {t}") == mysql.query("SELECT * FROM t WHERE kind = 1")


def test_a_row_outside_the_filter_takes_no_soft_deleted_rows_place(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, kind INT)",
              "INSERT INTO t VALUES (1, 1), (2, 0)")
    t = f"{mysql.name}.t"
    pg.subscribe(mysql, options=table_options(
        mysql, t={"mode": "soft_delete", "filter": "kind = 1"}))
    mysql.run("DELETE FROM t WHERE id = 1", "UPDATE t SET id = 1")
    pg.wait_for_sync()
    assert pg.query(f"SELECT id, kind FROM {t} WHERE _deleted_at IS NOT NULL") == [(1, 1)]
