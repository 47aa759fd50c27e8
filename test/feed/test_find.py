"""Finding a change: transactions(), who ran it, "until", and rows of unknown columns."""

import datetime

import pytest

from harness.reading import changes, create_log

both_kinds = pytest.mark.servers("5.7", "8.4", "mariadb")
one_server = pytest.mark.servers("any")
NUMBER = {"on_unknown_columns": "number"}
QUERY = "query text OPTIONS (metadata 'query')"


def transactions(pg, **arguments):
    named = "".join(f", {key} => %s" for key in arguments)
    return pg.records(f"SELECT * FROM mysql_cdc.transactions('source'{named})",
                      (*arguments.values(),))


def counts(rows):
    return [(row["inserts"], row["updates"], row["deletes"]) for row in rows]


def log_queries(mysql):
    if mysql.flavor != "mariadb":
        mysql.execute("SET binlog_rows_query_log_events = ON")


@both_kinds
def test_transactions_need_no_definitions(mysql, pg):
    log_queries(mysql)
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)", "CREATE TABLE u (id INT)",
              "CREATE TABLE plain (id INT) ENGINE=MyISAM")
    mysql.purge()
    t, u, w = (f"{mysql.name}.{name}" for name in "tuw")
    long = f"INSERT INTO t VALUES (1, '{'é' * 2000}'), (2, ''), (3, '')"
    script = [([long], (3, 0, 0), [t]),
              (["BEGIN", "UPDATE t SET v = 'x'", "INSERT INTO u VALUES (1)",
                "DELETE FROM t WHERE id > 1", "COMMIT"], (1, 3, 2), [t, u]),
              (["RENAME TABLE u TO w"], (0, 0, 0), [u, w]),
              (["TRUNCATE t"], (0, 0, 0), [t])]
    expected = []
    for statements, rows, tables in script:
        file, pos = mysql.position()
        mysql.run(*statements)
        end = mysql.position().pos
        expected.append((file, pos, end, end - pos, *rows, tables,
                         [sql for sql in statements if sql not in ("BEGIN", "COMMIT")]))
    mysql.execute("DROP TABLE t, w")

    rows = transactions(pg)
    names = "file pos next_pos bytes inserts updates deletes tables queries".split()
    assert [tuple(row[name] for name in names) for row in rows[:-1]] == expected
    assert {row["server_id"] for row in rows} == {mysql.scalar("SELECT @@server_id")}
    me = mysql.scalar("SELECT CONNECTION_ID()")
    assert rows[2]["thread_id"] == me
    assert rows[0]["thread_id"] in ((me, None) if mysql.flavor == "mariadb" else (me,))

    only, renamed = transactions(pg, tables=[u])
    assert (counts([only]), only["tables"], only["queries"], renamed["tables"]) == (
        [(1, 0, 0)], [u], ["INSERT INTO u VALUES (1)"], [u])
    assert transactions(pg, file=rows[1]["file"], pos=rows[1]["next_pos"]) == rows[2:]


@both_kinds
def test_transactions_count_what_was_committed(mysql, pg):
    mysql.run("CREATE TABLE t (id INT)", "CREATE TABLE plain (id INT) ENGINE=MyISAM")
    with mysql.connect() as early:
        early.run("XA START 'early'", "INSERT INTO t VALUES (0)", "XA END 'early'",
                  "XA PREPARE 'early'")
        file, pos = mysql.position()
        mysql.run("BEGIN", "INSERT INTO t VALUES (1)", "SAVEPOINT s",
                  "INSERT INTO t VALUES (2), (3)", "INSERT INTO plain VALUES (1)",
                  "ROLLBACK TO s", "COMMIT")
        for end in ("ROLLBACK", "COMMIT"):
            mysql.run("XA START 'x'", "INSERT INTO t VALUES (4), (5)", "XA END 'x'",
                      "XA PREPARE 'x'", f"XA {end} 'x'")
        early.execute("XA COMMIT 'early'")
    mysql.run("SET binlog_format = STATEMENT", "DELETE FROM t")
    rows = transactions(pg, file=file, pos=pos, tables=[f"{mysql.name}.t"])
    assert counts(rows) == [(1, 0, 0), (2, 0, 0), (1, 0, 0), (None, None, None)]
    assert rows[-1]["queries"] == ["DELETE FROM t"]


@pytest.mark.servers("8.4", "mariadb")
def test_transactions_show_no_password(mysql, pg):
    mysql.run("CREATE USER finder IDENTIFIED BY 'hush'", "DROP USER finder")
    queries = [row["queries"][0] for row in transactions(pg)]
    (created,) = [query for query in queries if query.startswith("CREATE USER")]
    assert "?" in created and "'" not in created


@both_kinds
def test_until(mysql, pg):
    mysql.run("CREATE TABLE t (id INT)", "CREATE TABLE other (id INT)")
    file, pos = mysql.position()
    now = int(mysql.scalar("SELECT UNIX_TIMESTAMP()"))
    for n in range(3):
        mysql.run(f"SET timestamp = {now + n}", f"INSERT INTO t VALUES ({n})")
    mysql.run("SET binlog_format = STATEMENT", "DELETE FROM t")
    start = {"file": file, "pos": pos}
    until = transactions(pg, **start)[2]["commit_time"]
    assert [row["after"]["id"] for row in changes(pg, **start, until=until)] == [0, 1]
    assert len(transactions(pg, **start, until=until)) == 2
    assert "before the time" in pg.error(
        "SELECT mysql_cdc.changes('source', since => %s, until => %s)",
        (until, until - datetime.timedelta(seconds=1))).pgerror


@pytest.mark.servers("any")
@pytest.mark.parametrize("until", ["'-infinity'", "now()", "now() + '200 ms'"])
def test_until_ends_a_wait(mysql, pg, until):
    pg.execute("SET statement_timeout = '1 min'")
    assert pg.query("SELECT * FROM mysql_cdc.changes('source', %s, %s, wait => '1 day',"
                    f" until => {until})", tuple(mysql.position())) == []


@both_kinds
def test_who_and_what(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT, v TEXT)")
    file, pos = mysql.position()
    log_queries(mysql)
    statements = ["INSERT INTO t VALUES (1, 'é') /* job 7 */",
                  f"UPDATE t SET v = '{'é' * 600}'", "TRUNCATE t"]
    mysql.run("BEGIN", *statements[:2], "SET binlog_annotate_row_events = OFF"
              if mysql.flavor == "mariadb" else "SET binlog_rows_query_log_events = OFF",
              "DELETE FROM t", "COMMIT", statements[2])
    cut = statements[1].encode()[:1000].decode(errors="ignore") + "..."
    expected = [statements[0], cut, None, statements[2]]

    rows = changes(pg, file=file, pos=pos)
    assert [row["query"] for row in rows] == expected
    me = (mysql.scalar("SELECT CONNECTION_ID()"), mysql.scalar("SELECT @@server_id"))
    assert (rows[-1]["thread_id"], rows[-1]["server_id"]) == me
    assert mysql.flavor == "mariadb" or (rows[0]["thread_id"], rows[0]["server_id"]) == me
    create_log(pg, mysql, f"{QUERY}, thread bigint OPTIONS (metadata 'thread_id'),"
               " server bigint OPTIONS (metadata 'server_id')",
               source_offset_file=file, source_offset_pos=pos)
    found = pg.query("TABLE log")
    assert [row[0] for row in found] == [statements[0], cut, *expected[1:]]
    assert found[-1][1:] == me


@pytest.mark.servers("8.4", "mariadb")
def test_the_text_gives_no_hidden_value_away(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT, secret TEXT, note TEXT)")
    file, pos = mysql.position()
    pg.execute("SELECT mysql_cdc.create_slot('s', 'source', %s,"
               """ options => '{"exclude_columns": ["secret"]}')""", ([f"{mysql.name}.t"],))
    log_queries(mysql)
    mysql.run("INSERT INTO t VALUES (1, 'hush', '') -- hush",
              'INSERT INTO t VALUES (2, "hush", 0x68757368)',
              f"INSERT INTO t VALUES (3, '{'hush ' * 300}', '')",
              r"INSERT INTO t (note, secret) VALUES ('\'', 'hush')",
              "SET sql_mode = NO_BACKSLASH_ESCAPES",
              r"INSERT INTO t (note, secret) VALUES ('\', 'hush')", "SET NAMES sjis")
    mysql.execute(b"INSERT INTO t (note, secret) VALUES ('\x95\x5c', 'hush')")
    create_log(pg, mysql, f"id int, {QUERY}", source_offset_file=file, source_offset_pos=pos)
    assert pg.scalar("SELECT count(*) FROM log WHERE query LIKE '%hush%'") == 6

    role = f"clerk_{pg.name}"
    pg.execute(f"CREATE ROLE {role}; CREATE VIEW shown AS TABLE log;"
               f"GRANT SELECT ON shown TO {role}; SET ROLE {role}")
    through_view = pg.query("SELECT query FROM shown")
    pg.execute("RESET ROLE")
    assert through_view == pg.query("SELECT query FROM mysql_cdc.get_changes('s')")
    assert len(through_view) == 6 and through_view[0] == ("INSERT INTO t VALUES (?, ?, ?)",)
    assert "hush" not in str(through_view) and "6875" not in str(through_view)


@both_kinds
def test_numbered_columns(mysql, pg):
    mysql.run("CREATE TABLE gone (id INT, name VARCHAR(9), raw BLOB, size ENUM('s', 'm'),"
              " price DECIMAL(5, 2), day DATE, code CHAR(4)) CHARSET utf8mb4",
              "CREATE TABLE t (id INT)")
    mysql.purge()
    mysql.run("INSERT INTO gone VALUES (-1, 'é', 0xff00, 'm', 1.5, '2020-01-02', NULL)",
              "INSERT INTO t VALUES (1)", "ALTER TABLE gone ADD more INT", "DELETE FROM gone",
              "DROP TABLE gone")
    assert "on_unknown_columns" in pg.error("SELECT mysql_cdc.changes('source')").diag.message_hint

    row = {"@1": -1, "@2": "é", "@3": "\\xff00", "@4": 2, "@5": 1.5, "@6": "2020-01-02",
           "@7": None}
    expected = [row, {"id": 1}, None, {**row, "@8": None}, None]
    assert [row["after"] or row["before"] for row in changes(pg, options=NUMBER)] == expected
    assert changes(pg, tables=[f"{mysql.name}.gone"], options=NUMBER)[0]["after"] == row
    pg.execute("""SELECT mysql_cdc.create_slot('s', 'source',
                  options => '{"startup_mode": "earliest", "on_unknown_columns": "number"}')""")
    assert pg.query("SELECT coalesce(after, before) FROM mysql_cdc.get_changes('s')") == [
        (image,) for image in expected]
    assert "left out" in pg.error("""SELECT mysql_cdc.changes('source',
        options => '{"exclude_columns": ["name"], "on_unknown_columns": "number"}')""").pgerror


@one_server
@pytest.mark.parametrize("ddl_between", [False, True])
def test_a_stored_definition_serves_earlier_rows(mysql, pg, ddl_between):
    mysql.execute("CREATE TABLE t (a INT, b INT)")
    mysql.purge()
    mysql.execute("INSERT INTO t VALUES (1, 2)")
    if ddl_between:
        mysql.execute("ALTER TABLE t MODIFY b INT FIRST")
    pg.execute("SELECT mysql_cdc.create_slot('s', 'source', %s)", ([f"{mysql.name}.t"],))
    mysql.execute("DROP TABLE t")
    assert changes(pg, options=NUMBER)[0]["after"] == (
        {"@1": 1, "@2": 2} if ddl_between else {"a": 1, "b": 2})
