"""Foreign key actions, which only MySQL 9.6 logs."""

import itertools

import pytest

from harness import oracle
from harness.process import wait_until
from harness.syncing import assert_in_sync, command, fill, table_options, writing

CASCADE = "ON DELETE CASCADE ON UPDATE CASCADE"


def three_generations(mysql):
    mysql.run("CREATE TABLE p (id INT PRIMARY KEY)",
              f"CREATE TABLE c (p INT, n INT, PRIMARY KEY (p, n),"
              f" FOREIGN KEY (p) REFERENCES p (id) {CASCADE})",
              f"CREATE TABLE g (id INT PRIMARY KEY, p INT, n INT,"
              f" FOREIGN KEY (p, n) REFERENCES c (p, n) {CASCADE})")
    fill(mysql, "p", 300, "n")
    fill(mysql, "c", 600, "(n + 1) DIV 2, n % 2")
    fill(mysql, "g", 600, "n, (n + 1) DIV 2, n % 2")


@pytest.mark.servers("5.7", "8.4", "9", "mariadb")
def test_an_unsubscribed_parent_reaches_two_generations(mysql, pg):
    three_generations(mysql)
    pg.subscribe([f"{mysql.name}.c", f"{mysql.name}.g"])
    mysql.run("DELETE FROM p WHERE id <= 100", "RENAME TABLE p TO parent",
              "ALTER TABLE parent CHANGE id k INT NOT NULL")
    pg.wait_for_sync()
    command(pg, "resume_subscription")
    # MySQL 9.6 refuses this update, with error 1452.
    mysql.execute("DELETE FROM parent WHERE k <= 200" if mysql.flavor == "9"
                  else "UPDATE parent SET k = k + 1000 WHERE k <= 200")
    pg.wait_for_sync()
    for table, status in pg.table_status().items():
        oracle.assert_table_copied(mysql, pg, table)
        assert (status["copies"], status["conflicts"]) == (1, 0)


@pytest.mark.servers("any")
def test_the_child_is_not_scanned_for_each_parent(mysql, pg):
    mysql.run("CREATE TABLE p (id INT PRIMARY KEY)",
              f"CREATE TABLE c (id INT PRIMARY KEY, p INT,"
              f" FOREIGN KEY (p) REFERENCES p (id) {CASCADE})")
    fill(mysql, "p", 5000, "n")
    fill(mysql, "c", 5000, "n, n")
    pg.subscribe(mysql)
    mysql.execute("DELETE FROM p WHERE id <= 500")
    assert_in_sync(mysql, pg)
    command(pg, "drop_subscription")
    statistics = "SELECT {} FROM pg_stat_user_tables WHERE relname = 'c'"
    wait_until(lambda: pg.scalar(statistics.format("n_tup_del")) == 500)
    assert pg.scalar(statistics.format("seq_scan")) < 20


@pytest.mark.servers("any")
@pytest.mark.parametrize("middle", ["left out", "filtered"])
def test_a_middle_table_that_is_not_all_here_means_a_new_copy(mysql, pg, middle):
    three_generations(mysql)
    if middle == "filtered":
        pg.subscribe(mysql, options=table_options(mysql, c={"filter": "n = 0"}))
    else:
        pg.subscribe([f"{mysql.name}.g"])
    mysql.execute("DELETE FROM p WHERE id = 1")
    pg.wait_for_sync()
    oracle.assert_table_copied(mysql, pg, "g")


@pytest.mark.servers("5.7", "8.4", "9", "mariadb")
@pytest.mark.parametrize("collation", ["utf8mb4_unicode_ci", "latin1_swedish_ci", "utf8mb4_bin"])
def test_keys_that_match_only_by_collation(mysql, pg, collation):
    text = f"VARCHAR(10) COLLATE {collation}"
    mysql.run(f"CREATE TABLE p (k {text} PRIMARY KEY)",
              f"CREATE TABLE c (id INT AUTO_INCREMENT PRIMARY KEY, k {text},"
              f" FOREIGN KEY (k) REFERENCES p (k) {CASCADE})",
              "INSERT INTO p VALUES ('ABE'), ('it''s'), ('Keep'), ('move')",
              "INSERT IGNORE INTO c (k) VALUES ('abe'), ('ABÉ'), ('ABE '), ('ABE'), ('keep')")
    pg.subscribe(mysql)
    mysql.run("DELETE FROM p WHERE k = 'ABE'",
              "INSERT IGNORE INTO c (k) VALUES ('IT''S'), ('it''s  '), ('MOVE'), ('move')",
              "DELETE FROM p WHERE k = 'it''s'", "UPDATE p SET k = 'New' WHERE k = 'move'")
    assert_in_sync(mysql, pg)


@pytest.mark.servers("8.4", "mariadb")
def test_a_tree_in_one_table(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, up INT,"
                  " FOREIGN KEY (up) REFERENCES t (id) ON DELETE CASCADE)")
    fill(mysql, "t", 200, "n, NULLIF(n DIV 2, 0)")
    pg.subscribe(mysql)
    mysql.run("DELETE FROM t WHERE id IN (2, 4, 13)", "REPLACE INTO t VALUES (7, 3)")
    assert_in_sync(mysql, pg)


@pytest.mark.servers("8.4", "mariadb")
def test_cascades_during_the_copy(mysql, pg):
    def write(session, chance):
        parent = chance.randrange(1, 301)
        session.execute(chance.choice([f"DELETE FROM p WHERE id = {parent}",
                                       f"UPDATE p SET id = -id WHERE id = {parent}"]))

    three_generations(mysql)
    with writing(mysql, write, pause=0.02):
        pg.subscribe(mysql, options={"copy_chunk_rows": 25})
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_a_tree_is_copied_under_steady_deletes(mysql, pg):
    def write(session, chance):
        top = chance.randrange(200, 3000)
        session.run(f"DELETE FROM t WHERE id = {top}", f"INSERT INTO t VALUES ({top}, 1)")

    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, up INT,"
                  " FOREIGN KEY (up) REFERENCES t (id) ON DELETE CASCADE)")
    fill(mysql, "t", 3000, "n, NULLIF(n DIV 2, 0)")
    with writing(mysql, write, pause=0):
        pg.subscribe(mysql, options={"copy_chunk_rows": 20})
    assert_in_sync(mysql, pg)


@pytest.mark.servers("8.4", "mariadb")
@pytest.mark.parametrize("mode", ["mirror", "soft_delete"])
def test_a_copy_ends_under_steady_cascades_through_a_table_left_out(mysql, pg, mode):
    def write(session, chance):
        parent = chance.randrange(1, 301)
        session.run("BEGIN", f"DELETE FROM p WHERE id = {parent}",
                    f"INSERT INTO p VALUES ({parent})", f"INSERT INTO c VALUES ({parent}, 0)",
                    f"INSERT INTO g VALUES ({next(ids)}, {parent}, 0)", "COMMIT")

    ids = itertools.count(1000)
    three_generations(mysql)
    with writing(mysql, write, writers=1, pause=0):
        pg.subscribe([f"{mysql.name}.g"], wait=False, options={
            "copy_chunk_rows": 20, **table_options(mysql, g={"mode": mode})})
        wait_until(lambda: pg.table_status().get("g", {}).get("copies", 0) >= 2)
    pg.wait_for_sync()
    live = "WHERE _deleted_at IS NULL" if mode == "soft_delete" else ""
    assert pg.query(f"SELECT id, p, n FROM {mysql.name}.g {live} ORDER BY id") == list(
        mysql.query("SELECT id, p, n FROM g ORDER BY id"))


UUIDS = ["UNHEX(REPEAT('ab', 16))", "UNHEX(REPEAT('cd', 16))", "UNHEX(REPEAT('ef', 16))"]
UUID_TEXTS = [f"'{digit * 8}-0000-0000-0000-{digit * 12}'" for digit in "abc"]
TIMES = [f"'2020-01-0{day} 03:04:05'" for day in (1, 2, 3)]
DATES = ["'0000-00-00'", "'2020-01-01'", "'2020-02-00'"]


@pytest.mark.servers("8.4", "mariadb")
@pytest.mark.parametrize("parent, child, local, values, in_place", [
    ("TIMESTAMP", "TIMESTAMP NULL", "text", TIMES, True),
    ("BINARY(16)", "BINARY(16)", "uuid", UUIDS, True),
    ("CHAR(36)", "CHAR(36)", "uuid", UUID_TEXTS, True),
    ("VARCHAR(5)", "VARCHAR(5)", "bytea", ["'a'", r"'\\101'", "'c'"], False),
    ("VARCHAR(9)", "VARCHAR(2)", None, ["'a'", "'b'", "'c'"], True),
    ("VARCHAR(4)", "CHAR(4)", None, ["'a'", "'b'", "'c  '"], False),
    ("CHAR(4)", "VARCHAR(8)", None, ["'a'", "'b'", "'c'"], False),
    ("ENUM('a', 'b', 'c')", "ENUM('c', 'a', 'b')", None, ["1", "2", "3"], False),
    ("DATE", "DATE", "text", DATES, True),
    ("DATETIME", "DATETIME", None, DATES[:2] + TIMES[2:], False),
], ids=lambda value: value if isinstance(value, str) else "")
def test_keys_of_other_types(mysql, pg, parent, child, local, values, in_place):
    """A reference copy of the final tables, made by the same options, is compared too."""
    deleted, updated, new = values
    mysql.run("SET sql_mode = ''",
              f"CREATE TABLE p (k {parent} PRIMARY KEY) CHARSET latin1",
              f"CREATE TABLE c (id INT, k {child}, PRIMARY KEY (id), UNIQUE (k),"
              f" FOREIGN KEY (k) REFERENCES p (k) {CASCADE}) CHARSET latin1",
              f"CREATE TABLE g (id INT PRIMARY KEY, k {child},"
              f" FOREIGN KEY (k) REFERENCES c (k) {CASCADE}) CHARSET latin1",
              f"INSERT INTO p VALUES ({deleted}), ({updated})",
              *(f"INSERT INTO {table} VALUES (1, {deleted}), (2, {updated}), (3, NULL)"
                for table in "cg"))
    options = table_options(mysql, **{"*": {"column_types": {"k": local}} if local else {}})
    pg.subscribe(mysql, options=options)
    mysql.run(f"DELETE FROM p WHERE k = {deleted}", f"UPDATE p SET k = {new}")
    pg.subscribe(mysql, "reference", target_schema="reference", options=options)
    pg.wait_for_sync()
    for table in "cg":
        rows = pg.query(f"SELECT id, k::text FROM {mysql.name}.{table} ORDER BY id")
        assert [(id,) for id, _ in rows] == mysql.query(f"SELECT id FROM {table} ORDER BY id")
        assert rows == pg.query(f"SELECT id, k::text FROM reference.{table} ORDER BY id")
        assert pg.table_status()[table]["copies"] == 1 or not in_place
    if not local:
        oracle.assert_table_copied(mysql, pg, "g")


@pytest.mark.servers("any")
@pytest.mark.parametrize("column, values, local", [
    ("VARCHAR(9)", ["'1'", "'01'"], "integer"), ("BIGINT", ["1", "3000000000"], "integer")])
def test_a_local_type_that_the_parent_lacks(mysql, pg, column, values, local):
    mysql.run(f"CREATE TABLE p (k {column} PRIMARY KEY)",
              f"CREATE TABLE c (id INT PRIMARY KEY, k {column},"
              f" FOREIGN KEY (k) REFERENCES p (k) {CASCADE})",
              f"INSERT INTO p VALUES ({values[0]}), ({values[1]})",
              f"INSERT INTO c VALUES (1, {values[0]})")
    pg.subscribe(mysql, options=table_options(mysql, c={"column_types": {"k": local}}))
    mysql.execute(f"DELETE FROM p WHERE k = {values[1]}")
    pg.wait_for_sync()
    assert pg.query(f"SELECT id FROM {mysql.name}.c") == mysql.query("SELECT id FROM c") == [(1,)]
