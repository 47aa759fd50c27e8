"""A start or a window that cannot be served is an error, and never an empty result."""

import time
from datetime import timedelta

import pytest

from harness.log import insert, inserted, reset_log
from harness.reading import COMMIT_TIME, PLACE, changes, create_log, starting_at, warnings

COLUMNS = f"id int, {PLACE}, {COMMIT_TIME}"
LAST_HOUR = "commit_time > now() - interval '1 hour'"
YESTERDAY = "commit_time::date = current_date - 1"

one_server = pytest.mark.servers("any")


@pytest.fixture(autouse=True)
def table(mysql):
    mysql.execute("CREATE TABLE t (id INT)")


def ids(pg, condition, table="log"):
    return [key for (key,) in pg.query(f"SELECT id FROM {table} WHERE {condition}")]


@one_server
def test_a_snapshot_has_no_window(mysql, pg):
    reset_log(mysql)
    insert(mysql, 1)
    pg.execute(f"IMPORT FOREIGN SCHEMA {mysql.name} FROM SERVER source INTO public")
    conditions = [LAST_HOUR, "commit_time::date >= current_date - 1", "(file, pos) > ('', 0)",
                  f"file = '{mysql.position().file}'", "pos < 99999 OR id = 7",
                  "EXISTS (SELECT FROM bookmark b WHERE commit_time > b.at)",
                  "EXISTS (SELECT FROM bookmark b WHERE (t.file, t.pos) > (b.file, b.pos))",
                  "gtid IS DISTINCT FROM 'none'"]
    pg.execute("CREATE TABLE bookmark AS"
               " SELECT now() - interval '1 hour' AS at, '' AS file, 0::bigint AS pos")
    for condition in conditions:
        error = pg.error(f"SELECT FROM t WHERE {condition}")
        assert error.pgcode == "55000" and "startup_mode 'earliest'" in error.diag.message_hint
    assert ids(pg, "commit_time IS NULL AND id = 1", "t") == [1]
    assert ids(pg, "NOT EXISTS (SELECT FROM bookmark b WHERE (t.file, t.pos) = (b.file, b.pos))",
               "t") == [1]

    pg.execute("ALTER FOREIGN TABLE t OPTIONS (startup_mode 'earliest')")
    for condition in conditions:
        assert ids(pg, condition, "t") == [1]


@pytest.mark.servers("8.4")
def test_a_window_before_the_start(mysql, pg):
    reset_log(mysql)
    first = mysql.position()
    insert(mysql, 1)
    mysql.rotate()
    second = mysql.position()
    insert(mysql, 2)
    start = mysql.position()
    insert(mysql, 3)
    times = [change["commit_time"] for change in changes(pg)]

    for options in (starting_at(start), {"source_offset_time": times[2]},
                    {"startup_mode": "latest"}, {"wait": "1 s", **starting_at(start)}):
        create_log(pg, mysql, COLUMNS, **options)
        for condition in (LAST_HOUR, f"commit_time >= '{times[1]}'", f"file = '{first.file}'",
                          f"(file, pos) >= {tuple(second)}", f"(file, pos) < {tuple(second)}",
                          "commit_time < now() - interval '1 hour'", YESTERDAY):
            error = pg.error(f"SELECT FROM log WHERE {condition}")
            assert "before its start" in error.pgerror, (options, condition)

    create_log(pg, mysql, COLUMNS, **starting_at(start))
    for condition in (f"commit_time > '{times[1]}'", f"file = '{start.file}'", "pos > 0",
                      f"(file, pos) >= {tuple(start)}", "commit_time < now()",
                      f"{LAST_HOUR} AND (file, pos) >= {tuple(start)}"):
        assert ids(pg, condition) == [3], condition


@pytest.mark.servers("8.4", "mariadb")
def test_purged_files(mysql, pg):
    gone = mysql.position()
    insert(mysql, 1)
    mysql.purge()
    kept = mysql.position()
    insert(mysql, 2)
    began = pg.scalar("SELECT started_at::text FROM mysql_cdc.binlogs('source')")

    create_log(pg, mysql, COLUMNS, startup_mode="earliest")
    create_log(pg, mysql, COLUMNS, name="timed", source_offset_time="2001-01-01")
    for query in (*(f"SELECT FROM log WHERE {condition}" for condition in (
                      LAST_HOUR, f"file = '{gone.file}'", f"(file, pos) >= {tuple(gone)}",
                      f"file < '{kept.file}'", "commit_time < now() - interval '1 hour'",
                      YESTERDAY, f"{YESTERDAY} OR {LAST_HOUR}")),
                  "TABLE timed", f"SELECT FROM timed WHERE file = '{kept.file}'",
                  "SELECT mysql_cdc.changes('source', since => now() - interval '1 hour')",
                  "SELECT mysql_cdc.create_slot('s', 'source', since => '2001-01-01')"):
        error = pg.error(query)
        assert error.pgcode == "58P01", query
        assert began in error.diag.message_detail and f"{kept.file}:4" in error.diag.message_detail

    for condition in (f"commit_time >= '{began}'", f"file = '{kept.file}'", "pos > 0",
                      f"file <> '{gone.file}'", f"{LAST_HOUR} AND file >= '{kept.file}'",
                      "commit_time::date <= current_date",
                      f"commit_time::date >= current_date - 1 AND file >= '{kept.file}'"):
        assert ids(pg, condition) == [2], condition


@pytest.mark.servers("5.7", "mariadb")
def test_a_start_by_time_takes_in_its_whole_second(mysql, pg):
    second = int(time.time()) + 1000
    for number, offset in ((1, -0.5), (2, 0.75)):
        mysql.execute(f"SET timestamp = {second + offset}")
        insert(mysql, number)
    since = pg.scalar("SELECT to_timestamp(%s)", (second,))
    assert inserted(pg, since=since + timedelta(seconds=0.5)) == [2]
    assert inserted(pg, since=since + timedelta(seconds=1)) == []


@one_server
def test_a_file_with_its_directory(mysql, pg):
    file, pos = mysql.position()
    insert(mysql, 1)
    for path in (f"./{file}", f"/var/lib/mysql/{file}", f".\\{file}"):
        assert inserted(pg, file=path, pos=pos) == [1]
        assert inserted(pg, options={"source_offset": {"file": path, "pos": pos}}) == [1]


@one_server
def test_a_pattern_that_matches_nothing(mysql, pg):
    mysql.run("CREATE TABLE old_1 (id INT)", "DROP TABLE old_1")
    changes(pg, tables=[f"{mysql.name}.{name}" for name in ("t*", "old_*", "t_*")])
    assert [f'"{mysql.name}.t_*"' in warning for warning in warnings(pg)] == [True]


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_a_view_is_called_a_view(mysql, pg):
    mysql.execute("CREATE VIEW v AS SELECT id FROM t")
    create_log(pg, mysql, "id int", table_name="v")
    for query in ("TABLE log", "SELECT mysql_cdc.changes('source', tables => %(view)s)",
                  "SELECT mysql_cdc.create_slot('s', 'source', %(view)s)",
                  "SELECT mysql_cdc.create_subscription('s', 'source', %(view)s)"):
        error = pg.error(query, {"view": [f"{mysql.name}.v"]})
        assert (error.pgcode, "is a view" in error.pgerror) == ("42809", True)

    mysql.run("CREATE TABLE V (id INT)", "INSERT INTO V VALUES (1)")
    create_log(pg, mysql, "id int", table_name="V")
    assert pg.query("TABLE log") == [(1,)]
