"""Stored offsets that meet another log than their own."""

import psycopg2
import pytest

from harness.log import insert, inserted, reset_log
from harness.oracle import assert_copied
from harness.proxy import Proxy
from harness.syncing import command

pytestmark = pytest.mark.servers("8.4", "mariadb")


def create_ledger(server):
    """The table has no key, so a repeat shows as well as a gap."""
    database = server.create_database()
    database.execute("CREATE TABLE t (id INT)")
    return database


def lead_to(pg, server):
    pg.execute(f"ALTER SERVER source OPTIONS (SET port '{server.port}')")


def pause(pg):
    pg.execute("SELECT mysql_cdc.pause_subscription('sub')")
    pg.wait_for_state("paused")


def resume(pg):
    pg.execute("SELECT mysql_cdc.resume_subscription('sub')")


def take(pg):
    return [number for (number,) in pg.query(
        "SELECT (after->>'id')::int FROM mysql_cdc.get_changes('slot') WHERE op = 'insert'")]


def log_started_at(pg):
    return pg.scalar("SELECT started_at FROM mysql_cdc.binlogs('source')")


def local_ids(pg, database):
    return [number for (number,) in pg.query(f"SELECT id FROM {database.name}.t ORDER BY id")]


@pytest.fixture
def pair(flavor, new_mysql):
    """A source, its replica, and an address that leads to the source."""
    source, replica = new_mysql(flavor, gtids=True), new_mysql(flavor, gtids=True)
    replica.replicate_from(source)
    with Proxy(source) as address:
        yield source, replica, address


def test_a_subscription_follows_a_promoted_replica(pair, bare_pg):
    """Nobody touches the subscription or its server."""
    pg = bare_pg
    source, replica, address = pair
    database = create_ledger(source)
    insert(database, 1)
    pg.add_server(address)
    pg.subscribe(database)

    insert(database, 2)
    database.execute("ALTER TABLE t ADD v INT")
    database.rotate()
    pending = database.connect()
    pending.run("XA START 'x'", "INSERT INTO t VALUES (3, 3)", "XA END 'x'", "XA PREPARE 'x'")
    insert(database, 4)
    pg.wait_for_sync()
    address.stall()

    pending.execute("XA COMMIT 'x'")
    database.execute("ALTER TABLE t CHANGE v w INT")
    insert(database, 5)
    replica.catch_up_with(source)
    source.kill()
    replica.promote()
    database.server = replica
    database.reconnect()
    insert(database, 6)

    address.target = replica
    address.cut()
    address.resume()
    pg.wait_for_sync()
    insert(database, 7)
    pg.wait_for_sync()
    assert local_ids(pg, database) == [1, 2, 3, 4, 5, 6, 7]
    assert_copied(database, pg)
    assert pg.table_status()["t"]["copies"] == 1
    assert pg.status()["gtid_set"] == database.gtid_set()

    # Starts by GTID set work on the new source, for a new subscription and for an old one.
    pause(pg)
    insert(database, 8)
    executed = database.gtid_set()
    insert(database, 9)
    pg.subscribe(database, "late", target_schema="late", gtid_set=executed)
    assert pg.query("SELECT id FROM late.t") == [(9,)]
    command(pg, "set_position", gtid_set=executed)
    resume(pg)
    pg.wait_for_sync()
    assert local_ids(pg, database) == [1, 2, 3, 4, 5, 6, 7, 9]


def test_a_slot_waits_for_a_replica_that_lags(flavor, new_mysql, bare_pg):
    pg = bare_pg
    source, replica = new_mysql(flavor, gtids=True), new_mysql(flavor, gtids=True)
    database = create_ledger(source)
    pg.add_server(source)
    pg.execute("SELECT mysql_cdc.create_slot('slot', 'source')")
    insert(database, 1, 2)
    assert take(pg) == [1, 2]
    insert(database, 3)

    lead_to(pg, replica)
    with pytest.raises(psycopg2.errors.ObjectNotInPrerequisiteState, match="lacks transactions"):
        take(pg)

    replica.replicate_from(source)
    replica.catch_up_with(source)
    assert take(pg) == [3]

    lead_to(pg, source)
    insert(database, 4)
    assert take(pg) == [4]

    insert(database, 5)
    replica.catch_up_with(source)
    with replica.connect() as session:
        session.purge()
    lead_to(pg, replica)
    with pytest.raises(psycopg2.errors.UndefinedFile, match="no longer on"):
        take(pg)


@pytest.mark.servers("mariadb")
def test_a_replicas_own_write_is_not_skipped(pair, bare_pg):
    source, replica, _ = pair
    database = create_ledger(source)
    bare_pg.add_server(source)
    bare_pg.execute("SELECT mysql_cdc.create_slot('slot', 'source')")
    replica.catch_up_with(source)
    with replica.connect(database.name) as session:
        insert(session, 100)
    insert(database, 1, 2)
    assert take(bare_pg) == [1, 2]
    insert(database, 3)
    replica.catch_up_with(source)

    lead_to(bare_pg, replica)
    with pytest.raises(psycopg2.errors.ObjectNotInPrerequisiteState, match="on its own"):
        take(bare_pg)
    read = bare_pg.scalar("SELECT gtid_set FROM mysql_cdc.offsets")
    assert inserted(bare_pg, gtid_set=read) == [3]


@pytest.mark.servers("8.4")
def test_without_gtids_another_server_is_refused(flavor, mysql, pg, new_mysql):
    mysql.execute("CREATE TABLE t (id INT)")
    insert(mysql, 1)
    pg.subscribe(mysql)
    pause(pg)

    # It has the same table, and a log that reaches past the stored position.
    other = new_mysql(flavor).create_database(mysql.name)
    other.execute("CREATE TABLE t (id INT)")
    while other.position().file < mysql.position().file:
        other.rotate()
    insert(other, *range(100, 120))

    lead_to(pg, other.server)
    resume(pg)
    assert "is not the server" in pg.wait_for_state("error")["last_error"]
    assert local_ids(pg, mysql) == [1]


@pytest.mark.parametrize("same_second", [False, True])
def test_a_reset_log_is_refused(mysql, pg, same_second):
    """The new log has a boundary at the very same byte of a file with the same name."""
    mysql.execute("CREATE TABLE t (id INT)")
    mysql.execute("SET timestamp = UNIX_TIMESTAMP()")
    reset_log(mysql)
    insert(mysql, 1)
    pg.execute("SELECT mysql_cdc.create_slot('slot', 'source')")
    pg.subscribe(mysql)
    pause(pg)

    created = log_started_at(pg)
    if not same_second:
        mysql.execute("SET timestamp = UNIX_TIMESTAMP() + 1")
    reset_log(mysql)
    insert(mysql, 2, 3)
    assert (log_started_at(pg) == created) == same_second

    with pytest.raises(psycopg2.errors.ObjectNotInPrerequisiteState, match="was reset"):
        take(pg)
    resume(pg)
    assert "was reset" in pg.wait_for_state("error")["last_error"]
    assert local_ids(pg, mysql) == [1]


def test_a_stored_offset_as_a_start(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT)")
    insert(mysql, 1)
    pg.execute("SELECT mysql_cdc.create_slot('slot', 'source')")
    offset = pg.scalar("SELECT source_offset FROM mysql_cdc.offsets")
    insert(mysql, 2)
    assert inserted(pg, options={"source_offset": offset}) == [2]

    offset["sourceOffset"]["pos"] += 1
    assert inserted(pg, options={"source_offset": offset}) == [2]
    offset["sourceOffset"].update(identity="another", gtids="")
    with pytest.raises(psycopg2.errors.ObjectNotInPrerequisiteState, match="is not the server"):
        inserted(pg, options={"source_offset": offset})


def test_the_offset_of_an_idle_subscription_keeps_up(mysql, pg):
    mysql.run("CREATE TABLE t (id INT)", "CREATE TABLE other (id INT)")
    pg.subscribe([f"{mysql.name}.t"])
    mysql.execute("INSERT INTO other VALUES (1)")
    mysql.rotate()
    mysql.rotate()
    pg.wait_for_sync()
    pause(pg)

    mysql.purge(mysql.binlogs()[-1])
    insert(mysql, 1)
    resume(pg)
    pg.wait_for_sync()
    assert local_ids(pg, mysql) == [1]
    assert pg.table_status()["t"]["copies"] == 1
