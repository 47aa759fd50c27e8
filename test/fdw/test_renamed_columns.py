"""A declared column follows its source column through renames."""

import pytest

from harness.reading import PLACE, create_log, starting_at, warnings

pytestmark = pytest.mark.servers("8.4", "mariadb")
one_server = pytest.mark.servers("any")


@pytest.fixture(autouse=True)
def table(mysql):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, price INT)")


def values(pg, query="TABLE log"):
    return [row[0] for row in pg.query(query)]


def create_slot(pg, mysql, table="t"):
    pg.execute("SELECT mysql_cdc.create_slot('s', 'source', %s)", ([f"{mysql.name}.{table}"],))


@pytest.mark.servers("5.7", "8.4", "mariadb")
@pytest.mark.parametrize("name", ["price", "amount", "Total"])
def test_in_both_directions(mysql, pg, name):
    mysql.purge()
    start = mysql.position()
    mysql.run("INSERT INTO t VALUES (1, 10)", "ALTER TABLE t CHANGE price amount INT",
              "INSERT INTO t VALUES (2, 20)", "ALTER TABLE t CHANGE amount total BIGINT FIRST")
    last = mysql.position()
    mysql.execute("INSERT INTO t VALUES (30, 3)")
    for options in ({"startup_mode": "earliest"}, starting_at(start)):
        create_log(pg, mysql, f"v int OPTIONS (column_name '{name}'), {PLACE}", **options)
        assert values(pg) == [10, 20, 30]
        assert values(pg, f"SELECT v FROM log WHERE (file, pos) >= {tuple(last)}") == [30]
        assert values(pg, f"SELECT v FROM log WHERE (file, pos) <= {tuple(start)}") == [10]


def test_a_slot_from_before_the_rename_of_an_old_table(mysql, pg):
    mysql.purge()
    start = mysql.position()
    mysql.run("INSERT INTO t VALUES (1, 10)", "ALTER TABLE t CHANGE price amount INT",
              "INSERT INTO t VALUES (2, 20)")
    pg.execute("SELECT mysql_cdc.create_slot('s', 'source', %s, %s, %s)",
               ([f"{mysql.name}.t"], *start))
    create_log(pg, mysql, "price int", slot="s")
    assert values(pg) == [10, 20]


@one_server
def test_a_rename_before_the_first_row(mysql, pg):
    start = mysql.position()
    mysql.run("ALTER TABLE t RENAME COLUMN price TO amount", "INSERT INTO t VALUES (1, 10)")
    create_log(pg, mysql, "price int", **starting_at(start))
    assert values(pg) == [10]


def test_the_rows_own_time_decides(mysql, pg):
    mysql.run("INSERT INTO t VALUES (1, 10)", "ALTER TABLE t CHANGE price old INT",
              "INSERT INTO t VALUES (2, 20)", "ALTER TABLE t ADD price INT",
              "INSERT INTO t VALUES (3, 30, 31)",
              "ALTER TABLE t CHANGE price old INT, CHANGE old price INT",
              "INSERT INTO t VALUES (4, 40, 41)", "ALTER TABLE t DROP price",
              "INSERT INTO t VALUES (5, 51)")
    create_log(pg, mysql, "price int, old int", startup_mode="earliest")
    assert pg.query("TABLE log") == [(10, 10), (20, 20), (31, 30), (40, 41), (None, 51)]


@one_server
def test_null_before_the_column_was_added(mysql, pg):
    mysql.run("INSERT INTO t VALUES (1, 10)", "ALTER TABLE t ADD draft INT",
              "INSERT INTO t VALUES (2, 20, 21)", "ALTER TABLE t DROP price",
              "INSERT INTO t VALUES (3, 31)", "ALTER TABLE t CHANGE draft price INT",
              "ALTER TABLE t CHANGE price final INT")
    create_log(pg, mysql, "price int, final int", startup_mode="earliest")
    assert pg.query("TABLE log") == [(10, None), (20, 21), (31, 31)]


@pytest.mark.parametrize("consumer", ["TABLE log", "SELECT mysql_cdc.get_changes('s')"])
def test_a_slot_remembers_after_the_log_is_purged(mysql, pg, consumer):
    create_slot(pg, mysql)
    create_log(pg, mysql, "price int", slot="s")
    for number, (old, new) in enumerate([("price", "amount"), ("amount", "total")]):
        mysql.execute(f"ALTER TABLE t CHANGE {old} {new} INT")
        for _ in range(2):
            file = mysql.rotate().file
            pg.execute(consumer)
            mysql.purge(file)
        mysql.execute(f"INSERT INTO t VALUES ({number}, 7)")
        with pg.connect() as other:
            assert values(other) == [7]


@one_server
@pytest.mark.parametrize("later", [
    "DO 0", "ALTER TABLE t CHANGE amount total INT", "ALTER TABLE t DROP amount"])
def test_a_slot_that_is_moved_back_after_the_log_is_purged(mysql, pg, later):
    create_slot(pg, mysql)
    create_log(pg, mysql, "price int", slot="s")
    mysql.execute("ALTER TABLE t CHANGE price amount INT")
    start = mysql.rotate()
    assert values(pg) == []
    mysql.purge(start.file)
    mysql.run("INSERT INTO t VALUES (1, 10)", later)
    assert values(pg) == [10]
    pg.execute("SELECT mysql_cdc.set_position('s', %s, %s)", start)
    if "DROP" in later:
        assert pg.error("TABLE log").pgcode == "42703"
    else:
        assert values(pg) == [10]


@one_server
@pytest.mark.parametrize("clauses, is_reused", [
    (["CHANGE price other INT, CHANGE other price INT"], True),
    (["DROP price, ADD price INT DEFAULT 5"], True),
    (["DROP price", "CHANGE other price INT"], True),
    (["CHANGE price old INT", "ADD price INT"], True),
    (["CHANGE price old INT", "CHANGE old price INT"], False),
    (["DROP other", "ADD other INT FIRST"], False)])
def test_a_slot_reports_a_name_that_passes_to_another_column(mysql, pg, clauses, is_reused):
    mysql.execute("ALTER TABLE t ADD other INT")
    create_slot(pg, mysql)
    create_log(pg, mysql, "price int", slot="s", on_ddl="error")
    create_log(pg, mysql, "price int", name="lenient", slot="s")
    for clause in clauses:
        assert values(pg) == []
        mysql.execute(f"ALTER TABLE t {clause}")
    mysql.execute("INSERT INTO t (id, price) VALUES (1, 10)")
    if is_reused:
        assert clauses[-1] in pg.error("TABLE log").diag.message_detail
    assert values(pg, "TABLE lenient") == [10]
    assert len(warnings(pg)) == is_reused


@one_server
def test_a_slot_that_is_behind_the_rename(mysql, pg):
    create_slot(pg, mysql)
    mysql.run("INSERT INTO t VALUES (1, 10)", "ALTER TABLE t CHANGE price amount INT",
              "INSERT INTO t VALUES (2, 20)")
    create_log(pg, mysql, "amount int", slot="s")
    assert values(pg) == [10, 20]


@one_server
def test_through_a_rename_of_the_table(mysql, pg):
    create_slot(pg, mysql, "t*")
    create_log(pg, mysql, "price int", slot="s", table_name="t*")
    for number, (ddl, table) in enumerate([("ALTER TABLE t CHANGE price amount INT", "t"),
                                           ("RENAME TABLE t TO t2", "t2"), ("DO 0", "t2")]):
        mysql.run(ddl, f"INSERT INTO {table} VALUES ({number}, 7)")
        file = mysql.rotate().file
        assert values(pg) == [7]
        mysql.purge(file)


@one_server
@pytest.mark.parametrize("name", ["price", "amount"])
def test_through_an_online_schema_change(mysql, pg, name):
    create_slot(pg, mysql)
    create_log(pg, mysql, "price int", slot="s", on_ddl="warn")
    create_log(pg, mysql, f"{name} int", name="past", startup_mode="earliest")
    mysql.run("CREATE TABLE _t_gho LIKE t", "ALTER TABLE _t_gho CHANGE price amount INT",
              "INSERT INTO t VALUES (1, 10)", "INSERT INTO _t_gho SELECT * FROM t")
    assert values(pg) == [10]
    mysql.run("RENAME TABLE t TO _t_del, _t_gho TO t", "DROP TABLE _t_del")
    assert values(pg) == []
    mysql.execute("INSERT INTO t VALUES (2, 20)")
    assert values(pg) == [20]
    assert values(pg, "TABLE past") == [10, 20]
