"""What holds after a cutover."""

import pytest

from harness import oracle
from harness.cutover import cutover, left
from harness.process import wait_until
from harness.statements import run_statements
from harness.syncing import command

on_any = pytest.mark.servers("any")


@pytest.fixture
def t(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    pg.subscribe(mysql)
    return f"{mysql.name}.t"


@on_any
def test_repair_and_resume_need_force(mysql, pg, t):
    assert pg.status()["cut_over_at"] is None
    cutover(pg)
    assert pg.status()["cut_over_at"] is not None
    pg.execute(f"INSERT INTO {t} VALUES (2)")
    mysql.execute("INSERT INTO t VALUES (3)")
    for call in ("verify('sub', repair => true)", "resume_subscription('sub')", "cutover('sub')",
                 "prepare_cutover('sub')"):
        assert "cut over" in pg.error(f"SELECT mysql_cdc.{call}").pgerror
    assert pg.query("SELECT missing, extra FROM mysql_cdc.verify('sub')") == [(1, 1)]
    assert pg.query(f"TABLE {t} ORDER BY 1") == [(1,), (2,)]
    pg.execute("SELECT mysql_cdc.verify('sub', repair => true, force => true)")
    oracle.assert_copied(mysql, pg)


@on_any
def test_no_command_empties_a_table_or_bars_the_way_back(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, a INT NOT NULL, b INT, day DATETIME)",
              "CREATE TABLE gone LIKE t", "INSERT INTO t VALUES (1, 1, 1, NULL)")
    pg.subscribe(mysql, options={"source_time_zone": "UTC",
                                 "type_rules": {"datetime": "timestamptz"}})
    cutover(pg)
    t = f"{mysql.name}.t"
    pg.execute(f"INSERT INTO {t} VALUES (2, 2, 2, NULL)")
    pg.execute(f"SELECT mysql_cdc.remove_tables('sub', '{{{mysql.name}.gone}}')")
    for call in (*(f"set_table_options('sub', '{t}', '{options}')" for options in (
                     '{"key": ["a"]}', '{"transform": {"b": "b + 1"}}', '{"filter": "a > 1"}',
                     '{"exclude_columns": ["b"]}')),
                 """alter_subscription('sub', options => '{"source_time_zone": "+02:00"}')""",
                 f"add_tables('sub', '{{{mysql.name}.gone}}')", f"resync_table('sub', '{t}')",
                 """set_position('sub', options => '{"startup_mode": "initial"}')"""):
        assert "has been cut over" in pg.error(f"SELECT mysql_cdc.{call}").pgerror, call
    assert pg.query(f"SELECT id, a, b FROM {t} ORDER BY 1") == [(1, 1, 1), (2, 2, 2)]

    pg.execute(f"ALTER TABLE {t} DROP b")
    assert "exclude_columns" in pg.error("SELECT mysql_cdc.fallback_sql('sub')").pgerror
    pg.execute(f"""SELECT mysql_cdc.set_table_options('sub', '{t}',
        '{{"exclude_columns": ["b"]}}')""")
    run_statements(mysql, [row[0] for row in
                           pg.query("SELECT sql FROM mysql_cdc.fallback_sql('sub')")])
    assert list(mysql.query("SELECT id, a, b FROM t ORDER BY 1")) == [(1, 1, 1), (2, 2, None)]

    command(pg, "resume_subscription", force=True)
    pg.execute(f"SELECT mysql_cdc.resync_table('sub', '{t}')")


@on_any
def test_the_background_check_never_repairs_again(mysql, pg, t):
    cutover(pg)
    pg.execute(f"INSERT INTO {t} VALUES (2)")
    command(pg, "alter_subscription",
            options={"verify_interval": "1 ms", "on_difference": "repair"})
    command(pg, "resume_subscription", force=True)
    wait_until(lambda: pg.table_status()["t"]["differences"] is not None, what="the check")
    assert pg.query(f"TABLE {t} ORDER BY 1") == [(1,), (2,)]


@on_any
def test_the_status_warns_of_a_later_write(mysql, pg, t):
    cutover(pg)
    with mysql.server.create_database() as other:
        other.run("CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1)")
    assert "cutover" not in (pg.status()["warning"] or "")
    mysql.execute("INSERT INTO t VALUES (2)")
    assert "written to the subscribed tables since the cutover" in pg.status()["warning"]


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_open_transactions_and_read_only_are_reported(mysql, pg, t):
    def dangers():
        return {(step["kind"], step["object"]) for step in cutover(pg, dry_run=True)
                if step["kind"] in ("open transaction", "read_only")}

    shows_locks = mysql.flavor == "8.4"
    assert dangers() == {("read_only", "source"),
                         *([] if shows_locks else [("open transaction", "source")])}
    try:
        if not shows_locks:
            mysql.execute("GRANT PROCESS ON *.* TO cdc")
        mysql.execute("SET GLOBAL read_only = ON")
        with mysql.connect() as session:
            session.run("BEGIN", "INSERT INTO t VALUES (2)")
            found = {("open transaction", f"connection {session.scalar('SELECT CONNECTION_ID()')}")}
            wait_until(lambda: dangers() == found, what="the transaction to show",
                       longest_pause=0.3)
    finally:
        mysql.run("SET GLOBAL read_only = OFF", "REVOKE PROCESS ON *.* FROM cdc")


@on_any
def test_a_zero_date_default_lets_an_insert_leave_the_column_out(mysql, pg):
    mysql.run("SET sql_mode = ''",
              """CREATE TABLE t (id INT, day DATE NOT NULL DEFAULT '0000-00-00',
        made DATETIME NOT NULL DEFAULT '0000-00-00 00:00:00', PRIMARY KEY (id, day))""")
    pg.subscribe(mysql)
    mysql.execute("INSERT INTO t (id, made) VALUES (1, '2001-01-01')")
    assert ("not null", "t.made") in left(cutover(pg))
    pg.execute(f"INSERT INTO {mysql.name}.t (id) VALUES (2)")
    assert pg.query(f"SELECT count(DISTINCT day), count(made) FROM {mysql.name}.t") == [(1, 1)]


@on_any
@pytest.mark.parametrize("collation", ["utf8mb4_bin", "utf8mb4_general_ci"])
def test_a_prefix_index_serves_equality(mysql, pg, collation):
    mysql.run(f"""CREATE TABLE t (id INT PRIMARY KEY, n INT, a TEXT, b VARCHAR(4000),
        c VARCHAR(50), d BLOB, e TEXT, KEY (a(20)), UNIQUE (b(20)), UNIQUE (c(5)), KEY (d(9)),
        KEY (n, e(9))) CHARSET utf8mb4 COLLATE {collation}""",
              "INSERT INTO t (id, b, c) VALUES (1, 'b', 'abcdef')")
    pg.subscribe(mysql)
    cutover(pg)
    pg.execute(f"SET search_path = {mysql.name}, public; SET enable_seqscan = off")
    for column in "abcde":
        plan = str(pg.query(f"EXPLAIN SELECT * FROM t WHERE {column} = 'x'"))
        assert "Index Cond" in plan, plan
    pg.execute("""INSERT INTO t (id, a, d, e) SELECT 2, noise, noise::bytea, noise
        FROM (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 900) n) s (noise)""")
    assert pg.error("INSERT INTO t (id, c) VALUES (3, 'abcdeX')").pgcode == "23505"


@on_any
def test_on_update_takes_any_column_name(mysql, pg):
    names = ("by", "loop", "new", "Found", 'a"b')
    columns = ", ".join(f"`{name}` TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP" for name in names)
    mysql.run(f"CREATE TABLE t (id INT PRIMARY KEY, {columns})", "INSERT INTO t (id) VALUES (1)")
    pg.subscribe(mysql)
    cutover(pg)
    assert None not in pg.query(f"UPDATE {mysql.name}.t SET id = 2 RETURNING *")[0]


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_on_update_fires_just_where_it_does_on_mysql(mysql, pg):
    stamp = "DATETIME NOT NULL DEFAULT '2001-01-01' ON UPDATE CURRENT_TIMESTAMP"
    mysql.run("CREATE TABLE p (id INT PRIMARY KEY)",
              f"""CREATE TABLE t (id INT PRIMARY KEY, p INT, n INT, a {stamp}, is_assigned {stamp},
        FOREIGN KEY (p) REFERENCES p (id) ON UPDATE CASCADE ON DELETE SET NULL)""",
              "INSERT INTO p VALUES (1), (2), (3), (4), (5), (6), (7), (8)",
              "INSERT INTO t (id, p) SELECT id, id FROM p")
    pg.subscribe(mysql)
    cutover(pg)
    updates = ("UPDATE p SET id = 10 WHERE id = 1", "DELETE FROM p WHERE id = 2",
               "UPDATE t SET p = 4 WHERE id = 3", "UPDATE t SET n = 1, a = a WHERE id IN (4, 5)",
               "UPDATE t SET n = 1 WHERE id = 6", "UPDATE t SET n = n WHERE id = 7",
               "UPDATE t SET is_assigned = '2000-01-01' WHERE id = 8")
    mysql.run(*updates)
    pg.execute(";".join((f"SET search_path = {mysql.name}", *updates)))
    stamped = """SELECT id, p, CASE WHEN a > '2002-01-01' THEN 1 END,
        CASE WHEN is_assigned > '2002-01-01' THEN 1 END FROM t ORDER BY id"""
    assert pg.query(stamped) == list(mysql.query(stamped))


@on_any
def test_a_default_that_does_not_fit_is_left(mysql, pg):
    mysql.run("""CREATE TABLE t (id INT PRIMARY KEY, flag TINYINT(1) DEFAULT -1,
        word VARCHAR(5) CHARSET latin1 DEFAULT 'é', n INT DEFAULT 7)""")
    pg.subscribe(mysql, options={"tinyint1_as_boolean": True, "table_options": {
        f"{mysql.name}.t": {"source_charset": "utf8mb4"}}})
    assert {("default", "t.flag"), ("default", "t.word")} <= left(cutover(pg))
    assert pg.query(f"INSERT INTO {mysql.name}.t (id) VALUES (1) RETURNING n") == [(7,)]
