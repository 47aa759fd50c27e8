"""Slots: each change is taken exactly once, in the reader's transaction."""

from datetime import timedelta

import pytest

from harness.reading import OP, PLACE, create_log

pytestmark = pytest.mark.servers("8.4", "mariadb")
one_server = pytest.mark.servers("any")


@pytest.fixture(autouse=True)
def slot(mysql, pg):
    """Slot "s" and the foreign table "log" over it, with one row from before them."""
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t VALUES (0, 0)")
    pg.execute("SELECT mysql_cdc.create_slot('s', 'source', %s)", ([f"{mysql.name}.t"],))
    create_log(pg, mysql, f"{OP}, id int, v int, {PLACE}", slot="s")


def insert(mysql, *keys):
    for key in keys:
        mysql.execute(f"INSERT INTO t (id) VALUES ({key})")


def read(pg, call):
    return [key for (key,) in pg.query(f"SELECT after->'id' FROM mysql_cdc.{call}")]


def stored(pg):
    (row,) = pg.query("SELECT file, pos FROM mysql_cdc.offsets WHERE (kind, name) = ('slot', 's')")
    return row


def test_peek_get_and_rollback(mysql, pg):
    insert(mysql, 1, 2, 3)
    assert read(pg, "peek_changes('s')") == [1, 2, 3]
    pg.execute("BEGIN")
    assert read(pg, "get_changes('s', 1)") == [1]
    assert read(pg, "get_changes('s', 1)") == [2]
    pg.execute("ROLLBACK")
    assert read(pg, "get_changes('s', 2)") == [1, 2]
    assert read(pg, "get_changes('s', wait => '1 min')") == [3]
    assert read(pg, "get_changes('s', wait => '10 ms')") == []


def test_an_idle_slot_keeps_up_with_the_log(mysql, pg):
    mysql.run("CREATE TABLE other (id INT)", "INSERT INTO other VALUES (1)")
    file = mysql.rotate().file
    assert pg.query("TABLE log") == []
    assert stored(pg)[0] == file
    mysql.purge(file)
    insert(mysql, 1)
    assert read(pg, "get_changes('s')") == [1]


def test_foreign_table_moves_it_only_at_the_end(mysql, pg):
    insert(mysql, 1, 2)
    start = stored(pg)
    assert pg.query("SELECT id FROM log LIMIT 2") == [(1,), (2,)]
    pg.execute("EXPLAIN TABLE log")
    pg.execute("CREATE TABLE history (id int CHECK (id < 2))")
    assert pg.error("INSERT INTO history SELECT id FROM log").pgcode == "23514"
    assert stored(pg) == start

    # It is never narrowed, and rows that the query filters away are consumed.
    assert pg.query("SELECT id FROM log WHERE pos <= %s", (start[1],)) == [(1,)]
    assert stored(pg) == mysql.position()
    assert pg.query("TABLE log") == []


@one_server
def test_a_statement_scans_it_once(mysql, pg):
    insert(mysql, 1)
    for query in ["TABLE log UNION ALL TABLE log",
                  "SELECT FROM log, mysql_cdc.get_changes('s')",
                  "SELECT (SELECT count(*) FROM log WHERE id = n) FROM generate_series(1, 2) n"]:
        assert pg.error(query).pgcode == "55006"
    assert pg.query("WITH c AS (TABLE log) SELECT a.id, b.id FROM c a, c b") == [(1, 1)]


@one_server
def test_foreign_table_must_cover_its_tables(mysql, pg):
    pg.add_server(mysql.server, "twin")
    for name, server, tables in [("wide", "source", None), ("far", "twin", [f"{mysql.name}.t"])]:
        pg.execute("SELECT mysql_cdc.create_slot(%s, %s, %s)", (name, server, tables))
        create_log(pg, mysql, "id int", slot=name)
        assert "does not cover exactly" in pg.error("TABLE log").pgerror


def test_definitions_outlast_the_log_that_made_them(mysql, pg):
    """Without the slot's own history, nothing would tell what the dropped column was."""
    file = mysql.rotate().file
    pg.execute("TABLE log")
    mysql.purge(file)
    mysql.run("INSERT INTO t VALUES (1, -1)", "ALTER TABLE t DROP v, ADD w INT UNSIGNED",
              "INSERT INTO t VALUES (2, 4000000000)", "ALTER TABLE t DROP w")
    assert [pg.query("SELECT after FROM mysql_cdc.get_changes('s', 1)") for _ in range(4)] == [
        [({"id": 1, "v": -1},)], [(None,)], [({"id": 2, "w": 4000000000},)], [(None,)]]
    insert(mysql, 3)
    assert pg.query("SELECT id, v FROM log") == [(3, None)]


@pytest.mark.servers("mariadb")
def test_it_moves_to_the_same_position_of_another_server(mysql, pg):
    """The offset is as a failover leaves it, when the two logs happen to be of one size."""
    insert(mysql, 1)
    pg.execute("UPDATE mysql_cdc.offsets SET source_offset = jsonb_set(jsonb_set(source_offset,"
               " '{sourceOffset,identity}', '\"0\"'), '{sourceOffset,pos}', to_jsonb(%s))",
               (mysql.position().pos,))
    assert read(pg, "get_changes('s')") == [1]
    assert read(pg, "get_changes('s')") == []


@one_server
def test_starts(mysql, pg):
    start = mysql.position()
    insert(mysql, 1)
    pg.execute("SELECT mysql_cdc.create_slot('old', 'source', NULL, %s, %s)", start)
    pg.execute("""SELECT mysql_cdc.create_slot('all', 'source',
                                               options => '{"startup_mode": "initial"}')""")
    insert(mysql, 2)
    assert read(pg, "get_changes('old')") == [1, 2]
    assert read(pg, "peek_changes('all')") == read(pg, "get_changes('all')") == [0, 1, 2]
    insert(mysql, 3)
    assert read(pg, "get_changes('all')") == [3]


@one_server
def test_a_readers_options_get_it_past_a_statement(mysql, pg):
    mysql.run("SET binlog_format = STATEMENT", "DELETE FROM t", "SET binlog_format = ROW")
    insert(mysql, 1)
    assert pg.error("SELECT mysql_cdc.get_changes('s')").pgcode == "0A000"
    assert read(pg, """get_changes('s', options => '{"on_statement": "warn"}')""") == [1]


@one_server
def test_supplied_definitions_hold_at_its_start_only(mysql, pg):
    pg.execute("SELECT mysql_cdc.drop_slot('s')")
    mysql.purge()
    start = mysql.position()
    mysql.run("INSERT INTO t VALUES (1, -1)", "ALTER TABLE t CHANGE v w BIGINT", "DROP TABLE t",
              "CREATE TABLE t (v INT, id INT)", "INSERT INTO t VALUES (3, 2)")
    pg.execute("SELECT mysql_cdc.create_slot('s', 'source', NULL, %s, %s, options => %s)",
               (*start, '{"table_definitions": "CREATE TABLE t (id INT PRIMARY KEY, v INT)"}'))
    assert [pg.scalar("SELECT after FROM mysql_cdc.get_changes('s', 1)") for _ in range(5)] == [
        {"id": 1, "v": -1}, None, None, None, {"id": 2, "v": 3}]


@one_server
def test_create_and_drop(mysql, pg):
    assert pg.error("SELECT mysql_cdc.create_slot('s', 'source')").pgcode == "42710"
    assert pg.error("SELECT mysql_cdc.create_slot('x', 'source', '{no.such}')").pgcode == "42P01"
    pg.execute("DROP SERVER source CASCADE; SELECT mysql_cdc.drop_slot('s')")
    for table in ("slots", "slot_rows", "offsets", "schema_history"):
        assert pg.query(f"TABLE mysql_cdc.{table}") == []
    assert pg.error("SELECT mysql_cdc.get_changes('s')").pgcode == "42704"


@one_server
def test_ordinary_roles(mysql, pg):
    """The refusals that need no MySQL are in sql/privileges.sql."""
    owner, guest = f"{pg.name}_owner", f"{pg.name}_guest"
    pg.execute(f"CREATE ROLE {owner} IN ROLE mysql_cdc_reader; CREATE ROLE {guest};"
               f"GRANT USAGE ON FOREIGN SERVER source TO {owner};"
               f"CREATE USER MAPPING FOR {owner} SERVER source OPTIONS (username %s, password %s);"
               f"GRANT CREATE ON SCHEMA public TO {owner}; GRANT SELECT ON log TO {owner};"
               f"SET ROLE {owner}", (mysql.server.user, mysql.server.password))
    assert "must be owner of slot" in pg.error("TABLE log").pgerror

    pg.execute("SELECT mysql_cdc.create_slot('own', 'source', %s)", ([f"{mysql.name}.t"],))
    create_log(pg, mysql, "id int", name="mine", slot="own")
    insert(mysql, 1, 2)
    assert read(pg, "get_changes('own', 1)") == [1]

    # A view lends its owner's user mapping and slot.
    pg.execute(f"CREATE VIEW lent AS TABLE mine; GRANT SELECT ON lent, mine TO {guest};"
               f"SET ROLE {guest}")
    assert pg.error("TABLE mine").pgcode == "42704"
    assert pg.query("TABLE lent") == [(2,)]

    pg.execute(f"RESET ROLE; REVOKE USAGE ON FOREIGN SERVER source FROM {owner}; SET ROLE {owner}")
    for function in ("peek_changes", "get_changes"):
        assert pg.error(f"SELECT mysql_cdc.{function}('own')").pgcode == "42501"


@one_server
def test_status(mysql, pg):
    def status():
        (row,) = pg.records("TABLE mysql_cdc.slot_status")
        return row

    start = mysql.position()
    assert status() == {"name": "s", "server": "source", "state": "streaming", **start._asdict(),
                        "gtid_set": mysql.gtid_set() or None, "lag_bytes": 0, "lag": timedelta(0),
                        "last_read": None, "warning": None}
    insert(mysql, 1, 2)
    assert status()["lag_bytes"] == mysql.position().pos - start.pos
    before = pg.scalar("SELECT clock_timestamp()")
    read(pg, "peek_changes('s')")
    assert status()["last_read"] is None
    read(pg, "get_changes('s', 1)")
    assert status()["last_read"] > before and status()["lag"] > timedelta(0)

    mysql.rotate()
    assert "oldest file" in status()["warning"]
    mysql.purge()
    assert "no longer has" in status()["warning"] and status()["lag_bytes"] is None

    pg.execute(f"CREATE ROLE {pg.name}_other IN ROLE mysql_cdc_reader; SET ROLE {pg.name}_other")
    assert pg.query("TABLE mysql_cdc.slot_status") == []
    assert pg.query("SELECT * FROM mysql_cdc.slot_lag('s')") == [(None, None)]


def test_set_position(mysql, pg):
    start = mysql.position()
    mysql.run("INSERT INTO t VALUES (1, 10)", "ALTER TABLE t CHANGE v w INT",
              "INSERT INTO t VALUES (2, 20)")
    middle = mysql.position()
    mysql.execute("INSERT INTO t VALUES (3, 30)")
    rows = [(0, 0), (1, 10), (2, 20), (3, 30)]
    assert pg.query("SELECT id, v FROM log") == rows[1:]
    for position, expected in ((middle, rows[3:]), (start, rows[1:])):
        pg.execute("SELECT mysql_cdc.set_position('s', %s, %s)", position)
        assert pg.query("SELECT id, v FROM log") == expected

    mysql.run("ALTER TABLE t ADD x INT FIRST", "INSERT INTO t VALUES (7, 4, 40)")
    pg.execute("SELECT mysql_cdc.set_position('s', %s, %s)", mysql.position())
    mysql.execute("DELETE FROM t WHERE id = 4")
    assert pg.scalar("SELECT before FROM mysql_cdc.get_changes('s')") == {"x": 7, "id": 4, "w": 40}

    mysql.purge()
    pg.execute("""SELECT mysql_cdc.set_position('s', options => '{"startup_mode": "initial"}')""")
    assert read(pg, "get_changes('s')") == [0, 1, 2, 3]
    assert pg.error("SELECT mysql_cdc.set_position('s')").pgcode == "22023"


@one_server
def test_set_position_tells_a_slot_from_a_subscription(mysql, pg):
    start = mysql.position()
    insert(mysql, 1)
    assert read(pg, "get_changes('s')") == [1]
    pg.subscribe(mysql, "s")
    move = "SELECT mysql_cdc.set_position('s', %s, %s, options => %s)"
    assert pg.error(move, (*start, "{}")).pgcode == "42P08"
    pg.execute(move, (*start, '{"kind": "subscription"}'))
    assert read(pg, "get_changes('s')") == []
    pg.execute(move, (*start, '{"kind": "slot"}'))
    assert read(pg, "get_changes('s')") == [1]

    pg.execute(f"CREATE ROLE {pg.name}_other IN ROLE mysql_cdc_reader; SET ROLE {pg.name}_other")
    for options in ("{}", '{"kind": "slot"}', '{"kind": "subscription"}'):
        assert pg.error(move, (*start, options)).pgcode == "42501"
