"""Starts by GTID set and by time."""

from datetime import datetime, timedelta, timezone

import psycopg2
import pytest

from harness.log import changes, insert, inserted

OTHER = "aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee"
TAGGER = "ffffffff-bbbb-cccc-dddd-eeeeeeeeeeee"


@pytest.fixture
def source(flavor, new_mysql, bare_pg):
    """A database with the table "t", on a server with GTIDs."""
    server = new_mysql(flavor, gtids=True)
    bare_pg.add_server(server)
    with server.create_database() as database:
        database.execute("CREATE TABLE t (id INT PRIMARY KEY)")
        yield database


def check_every_executed_set(source, pg):
    sets = [source.gtid_set()]
    for number in range(1, 7):
        insert(source, number)
        sets.append(source.gtid_set())
        if number % 2 == 0:
            source.rotate()
    for count, gtid_set in enumerate(sets):
        assert inserted(pg, gtid_set=gtid_set) == list(range(count + 1, 7))
    assert inserted(pg, gtid_set="") == list(range(1, 7))
    assert inserted(pg, gtid_set=f" {sets[4].upper()}\n") == [5, 6]
    assert inserted(pg, options={"source_offset": {
        "file": "other-bin.000007", "pos": 154, "gtids": sets[5]}}) == [6]

    source.purge(source.binlogs()[1])
    assert inserted(pg, gtid_set=sets[2]) == [3, 4, 5, 6]
    with pytest.raises(psycopg2.errors.UndefinedFile) as raised:
        changes(pg, gtid_set=sets[1])
    assert sets[2] in raised.value.diag.message_hint
    with pytest.raises(psycopg2.errors.InvalidParameterValue, match="invalid GTID set"):
        changes(pg, gtid_set="1-2")


def check_the_set_at_the_end_of_a_long_file(source, pg):
    """The first slot is told the end without a scan, the second scans, the third has a landmark."""
    source.execute("CREATE TABLE big (b LONGBLOB)")
    for _ in range(6):
        source.execute("INSERT INTO big VALUES (REPEAT('x', 1000000))")
    pg.execute("SELECT mysql_cdc.create_slot('told', 'source')")
    for name in ("scanned", "remembered"):
        pg.execute("SELECT mysql_cdc.create_slot(%s, 'source', NULL, %s, %s)",
                   (name, *source.position()))
    assert pg.query("SELECT file, pos, gtid_set FROM mysql_cdc.offsets") == [
        (*source.position(), source.gtid_set())] * 3


def run_as(source, gtid, statement):
    source.run(f"SET gtid_next = '{gtid}'", statement, "SET gtid_next = AUTOMATIC")


def check_tagged_gtids(source, pg):
    before = source.gtid_set()
    run_as(source, f"{TAGGER}:Blue:1", "INSERT INTO t (id) VALUES (21)")
    run_as(source, f"{TAGGER}:1", "INSERT INTO t (id) VALUES (22)")
    source.rotate()
    middle = source.gtid_set()
    run_as(source, f"{TAGGER}:blue:2", "INSERT INTO t (id) VALUES (23)")

    assert [row["gtid"] for row in changes(pg, gtid_set=before)] == [
        f"{TAGGER}:blue:1", f"{TAGGER}:1", f"{TAGGER}:blue:2"]
    assert inserted(pg, gtid_set=f"{before},{TAGGER}:blue:1-2") == [22]
    source.purge(source.binlogs()[-1])
    assert inserted(pg, gtid_set=middle) == [23]


@pytest.mark.servers("5.7", "8.4")
def test_mysql_gtid_sets(source, bare_pg):
    check_every_executed_set(source, bare_pg)
    check_the_set_at_the_end_of_a_long_file(source, bare_pg)

    before = source.gtid_set()
    run_as(source, f"{OTHER}:1", "INSERT INTO t VALUES (11)")
    run_as(source, f"{OTHER}:2", "ALTER TABLE t RENAME TO u")
    run_as(source, f"{OTHER}:3", "ALTER TABLE u ADD v INT, RENAME TO t")
    run_as(source, f"{OTHER}:4", "INSERT INTO t VALUES (12, 0)")
    run_as(source, f"{OTHER}:5", "INSERT INTO t VALUES (13, 1)")
    assert [(row["gtid"], row["after"])
            for row in changes(bare_pg, gtid_set=f"{before},{OTHER}:2-4")] == [
        (f"{OTHER}:1", {"id": 11}), (f"{OTHER}:5", {"id": 13, "v": 1})]

    bare_pg.notices.clear()
    assert inserted(bare_pg, gtid_set=f"{before},{OTHER}:2-9") == [11]
    assert "lacks transactions" in bare_pg.notices[0]
    if source.flavor == "8.4":
        check_tagged_gtids(source, bare_pg)


@pytest.mark.servers("9")
def test_tagged_gtids(mysql, pg):
    """This version has GTIDs by default."""
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    check_tagged_gtids(mysql, pg)


@pytest.mark.servers("mariadb")
def test_mariadb_gtid_positions(source, bare_pg):
    check_every_executed_set(source, bare_pg)
    check_the_set_at_the_end_of_a_long_file(source, bare_pg)

    before = source.gtid_set()
    for number, (domain, server, sequence) in enumerate(
            [(1, 7, 1), (2, 7, 1), (1, 8, 50), (1, 7, 2), (2, 7, 2), (2, 7, 9)], start=11):
        source.execute(f"SET gtid_domain_id = {domain}, server_id = {server},"
                       f" gtid_seq_no = {sequence}")
        insert(source, number)

    assert inserted(bare_pg, gtid_set=f"{before},2-7-2") == [11, 13, 14, 16]
    # A lower number that follows is later, and a higher one that went before is earlier.
    assert inserted(bare_pg, gtid_set=f"{before},1-8-50,2-7-9") == [14]
    assert inserted(bare_pg, gtid_set=f"{before},1-7-2,2-7-9") == []
    for unknown in ("2-7-10", "2-9-1", "3-7-1", "2-7-5"):
        with pytest.raises(psycopg2.errors.ObjectNotInPrerequisiteState, match=unknown):
            changes(bare_pg, gtid_set=f"{before},{unknown}")


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_a_start_by_time(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    insert(mysql, 1)
    mysql.rotate()
    insert(mysql, 2, 3)
    times = [row["commit_time"] for row in changes(pg) if row["op"] == "insert"]

    assert abs(times[0] - datetime.now(timezone.utc)) < timedelta(minutes=1)
    for time in (*times, times[-1] + timedelta(seconds=1)):
        assert inserted(pg, since=time) == [n for n in (1, 2, 3) if times[n - 1] >= time]

    pg.notices.clear()
    assert inserted(pg, since="infinity") == []
    assert "in the future" in pg.notices[0]


@pytest.mark.servers("5.7", "mariadb")
def test_time_that_runs_backward(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    base = int(mysql.scalar("SELECT UNIX_TIMESTAMP()")) + 100000
    for number, offset in enumerate((10, 30, 0, 20), start=1):
        mysql.execute(f"SET timestamp = {base + offset}")
        insert(mysql, number)
        mysql.execute("SET timestamp = DEFAULT")
        mysql.rotate()

    since = datetime.fromtimestamp(base + 20, timezone.utc)
    assert [(row["after"]["id"], row["commit_time"].timestamp() - base)
            for row in changes(pg, since=since)] == [(2, 30), (3, 0), (4, 20)]


@pytest.mark.servers("8.0", "8.4", "9")
def test_commit_time_is_the_commits(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    start = mysql.position()
    mysql.execute("BEGIN")
    insert(mysql, 1)
    before = mysql.scalar("SELECT UTC_TIMESTAMP(6)").replace(tzinfo=timezone.utc)
    mysql.execute("COMMIT")
    after = mysql.scalar("SELECT UTC_TIMESTAMP(6)").replace(tzinfo=timezone.utc)
    (change,) = changes(pg, start)
    assert before <= change["commit_time"] <= after
