"""DDL on the source never costs a target's extra columns their values in silence."""

import pytest

from harness.syncing import stopped_on

pytestmark = pytest.mark.servers("any")


def subscribe(mysql, pg, key="PRIMARY KEY", **options):
    mysql.run(f"CREATE TABLE t (id INT {key}, s VARCHAR(5) NOT NULL)",
              "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')")
    pg.subscribe(mysql, target_schema="public", options={"table_options": {"*.t": options}})
    pg.execute("ALTER TABLE t ADD note text; UPDATE t SET note = 'on ' || id")


def swap(mysql, alteration):
    """As an online schema change does, but row 3 is lost on the way, and row 4 is new."""
    mysql.run("CREATE TABLE shadow LIKE t", f"ALTER TABLE shadow {alteration}",
              "INSERT INTO shadow (id, s) SELECT id, s FROM t WHERE id < 3 UNION SELECT 4, 'd'",
              "RENAME TABLE t TO old, shadow TO t")


@pytest.mark.parametrize("key, alteration, mode", [
    ("PRIMARY KEY", "MODIFY id BIGINT UNSIGNED", "mirror"),
    ("PRIMARY KEY", "DROP PRIMARY KEY, ADD PRIMARY KEY (id, s)", "mirror"),
    ("PRIMARY KEY", "DROP PRIMARY KEY, ADD n INT AUTO_INCREMENT PRIMARY KEY", "mirror"),
    ("PRIMARY KEY", "DROP PRIMARY KEY, ADD n INT DEFAULT 7, ADD PRIMARY KEY (id, n)",
     "soft_delete"),
    ("", "MODIFY s VARCHAR(9), ADD n INT DEFAULT 7", "mirror"),
    ("", "ADD PRIMARY KEY (s)", "mirror")])
def test_a_swap_that_changes_the_key(mysql, pg, key, alteration, mode):
    subscribe(mysql, pg, key, mode=mode)
    swap(mysql, alteration)
    pg.wait_for_sync()
    assert pg.query("SELECT id, note FROM t ORDER BY 1") == [(1, "on 1"), (2, "on 2"), (4, None)]
    assert pg.scalar("SELECT sum(missing + extra + different) FROM mysql_cdc.verify('sub')") == 0


@pytest.mark.parametrize("how", ["in place", "by a swap"])
def test_a_source_column_of_the_same_name_stops_until_it_is_renamed(mysql, pg, how):
    subscribe(mysql, pg)
    if how == "in place":
        mysql.execute("ALTER TABLE t ADD note INT DEFAULT 7")
    else:
        swap(mysql, "ADD note INT DEFAULT 7")
    assert "holds values of its own" in stopped_on(pg)

    pg.execute("ALTER TABLE t RENAME note TO mine")
    pg.wait_for_sync()
    assert pg.query("SELECT mine, note FROM t WHERE id = 1") == [("on 1", 7)]


def test_a_column_that_was_added_ahead_of_the_source_is_used(mysql, pg):
    subscribe(mysql, pg)
    pg.execute("ALTER TABLE t ADD empty bigint, ADD filled int DEFAULT 7")
    mysql.execute("ALTER TABLE t ADD `empty` INT DEFAULT 5, ADD filled INT DEFAULT 7")
    pg.wait_for_sync()
    assert pg.query("SELECT DISTINCT empty, filled FROM t") == [(5, 7)]
