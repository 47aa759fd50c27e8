"""What a reader gets of each kind of transaction that the log can hold."""

import random
import struct
import zlib

import psycopg2
import pymysql
import pytest

from harness import Position, oracle
from harness.log import changes, insert, inserted, logged_events
from harness.reading import warnings
from harness.seeds import SEED


@pytest.fixture
def start(mysql):
    """The position after the creation of the table "t"."""
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, b LONGBLOB)")
    return mysql.position()


def ids(mysql, table="t"):
    return [number for (number,) in mysql.query(f"SELECT id FROM {table} ORDER BY id")]


def prepare(mysql, name, *numbers, size=0):
    session = mysql.connect()
    session.execute(f"XA START {name}")
    for number in numbers:
        session.execute("INSERT INTO t VALUES (%s, REPEAT('x', %s))", (number, size))
    session.run(f"XA END {name}", f"XA PREPARE {name}")
    return session


@pytest.mark.servers("8.4", "mariadb")
def test_seq_counts_before_filtering(mysql, pg, start):
    mysql.execute("CREATE TABLE u (id INT)")
    start = mysql.position()
    mysql.run("BEGIN", "INSERT INTO u VALUES (1), (2)", "INSERT INTO t (id) VALUES (1), (2)",
              "UPDATE u SET id = id + 5", "DELETE FROM t WHERE id = 1", "DELETE FROM u", "COMMIT")
    end = mysql.position()

    everything = changes(pg, start)
    assert [row["seq"] for row in everything] == list(range(1, 10))
    assert {(row["pos"], row["next_pos"]) for row in everything} == {(start.pos, end.pos)}
    assert changes(pg, start, tables=[f"{mysql.name}.t"]) == [
        row for row in everything if row["table_name"] == "t"]


def test_xa_rows_stand_at_the_commit(mysql, pg, start):
    kept = prepare(mysql, "'kept', 'branch', 7", 1, 2)
    undone = prepare(mysql, "'undone'", 3)
    insert(mysql, 4)
    assert inserted(pg, start) == [4]

    mysql.rotate()
    insert(mysql, 5)
    between = mysql.position()
    undone.execute("XA ROLLBACK 'undone'")
    kept.execute("XA COMMIT 'kept', 'branch', 7")

    # MariaDB may log a checkpoint at any moment, so the end of the log would not do.
    gtid, commit = [event for event in logged_events(mysql, between.file)
                    if event.type != "Binlog_checkpoint"][-2:]
    before, after = Position(between.file, gtid.start), Position(between.file, commit.end)
    mysql.run("XA START 'one'", "INSERT INTO t (id) VALUES (6)", "XA END 'one'",
              "XA COMMIT 'one' ONE PHASE")

    assert inserted(pg, start) == [4, 5, 1, 2, 6]
    assert [(row["file"], row["pos"], row["seq"], row["next_pos"])
            for row in changes(pg, between)[:2]] == [(*before, 1, after.pos),
                                                     (*before, 2, after.pos)]
    assert inserted(pg, Position(after.file, after.pos - 1)) == [1, 2, 6]
    assert inserted(pg, after) == [6]

    mysql.purge(between.file)
    with pytest.raises(psycopg2.errors.UndefinedFile, match=f"XA .* {before.file}:{before.pos} "):
        changes(pg, between)


def test_xa_transactions_without_rows_of_their_own(mysql, pg, start):
    mysql.execute("CREATE TABLE m (id INT) ENGINE = MyISAM")
    start = mysql.position()
    for work in ("DO 1", "SELECT * FROM t FOR UPDATE", "INSERT INTO m VALUES (1)",
                 "INSERT IGNORE INTO t (id) SELECT 9 FROM t"):
        for ending in (["XA PREPARE 'x'", "XA COMMIT 'x'"], ["XA PREPARE 'x'", "XA ROLLBACK 'x'"],
                       ["XA COMMIT 'x' ONE PHASE"], ["XA ROLLBACK 'x'"]):
            mysql.run("XA START 'x'", work, "XA END 'x'", *ending)
    assert inserted(pg, start) == [1, 1, 1, 1]


@pytest.mark.servers("8.4", "mariadb")
def test_xa_ids_used_again_and_large_halves(mysql, pg, start):
    prepare(mysql, "'x'", 1).execute("XA COMMIT 'x'")
    prepare(mysql, "'x'", 2).execute("XA ROLLBACK 'x'")
    pending = prepare(mysql, "'x'", 3, 4, size=700_000)
    for number in (5, 6, 7):
        mysql.execute("INSERT INTO t VALUES (%s, REPEAT('x', 900000))", (number,))
    between = mysql.position()
    pending.execute("XA COMMIT 'x'")

    assert inserted(pg, start) == [1, 5, 6, 7, 3, 4]
    assert inserted(pg, between) == [3, 4]


@pytest.mark.servers("8.4", "mariadb")
def test_xa_across_a_restart_of_the_worker(mysql, pg, start):
    pg.subscribe(mysql)
    kept, undone = prepare(mysql, "'kept'", 1), prepare(mysql, "'undone'", 2)
    insert(mysql, 3)
    pg.wait_for_sync()
    assert pg.query(f"SELECT id FROM {mysql.name}.t") == [(3,)]

    pg.execute("SELECT mysql_cdc.pause_subscription('sub')")
    pg.wait_for_state("paused")
    kept.execute("XA COMMIT 'kept'")
    undone.execute("XA ROLLBACK 'undone'")
    pg.execute("SELECT mysql_cdc.resume_subscription('sub')")
    pg.wait_for_sync()
    assert pg.query(f"SELECT id FROM {mysql.name}.t ORDER BY id") == [(1,), (3,)]


def play_savepoints(mysql, generator, numbers):
    """One transaction, which the server cannot simply cut from its log when it rolls back."""
    names = []
    mysql.execute("BEGIN")
    for _ in range(generator.randrange(4, 14)):
        action = generator.choice("iiissrrtmq")
        if action == "i":
            insert(mysql, next(numbers))
        elif action == "m" and mysql.flavor != "9":  # which enforces GTID consistency
            mysql.execute("INSERT INTO m VALUES (%s)", (next(numbers),))
        elif action == "t":
            mysql.execute(f"CREATE TEMPORARY TABLE scratch{next(numbers)} (i INT)")
        elif action == "q":
            mysql.execute(f"SET sql_quote_show_create = {generator.randrange(2)},"
                          f" sql_mode = '{generator.choice(['', 'ANSI_QUOTES'])}'")
        elif action == "s":
            name = generator.choice(["a", "b", "`c``\"d`", "`é`"])
            if mysql.flavor == "mariadb" and name in names:
                continue  # the log would not say which of the two a rollback means
            names = [other for other in names if other != name] + [name]
            mysql.execute(f"SAVEPOINT {name}")
        elif action == "r" and names:
            names = names[:generator.randrange(len(names)) + 1]
            mysql.execute(f"ROLLBACK TO {generator.choice([names[-1], names[-1].upper()])}")
    mysql.execute(generator.choice(["COMMIT", "COMMIT", "ROLLBACK"]))


def test_savepoints_and_rollbacks(mysql, pg, start):
    mysql.execute("CREATE TABLE m (id INT PRIMARY KEY) ENGINE = MyISAM")
    start = mysql.position()
    generator, numbers = random.Random(SEED), iter(range(10**6))
    for _ in range(150):
        play_savepoints(mysql, generator, numbers)

    # MySQL logs the savepoints, but cuts what was rolled back as long as the format is ROW.
    logged = "ROLLBACK TO" if mysql.flavor == "mariadb" else "SAVEPOINT"
    assert any(logged in event.info for event in logged_events(mysql, start.file))
    assert sorted(inserted(pg, start)) == sorted(ids(mysql) + ids(mysql, "m"))


@pytest.mark.servers("8.4", "mariadb")
def test_a_transaction_that_spills_to_a_file(mysql, pg, start):
    mysql.run("CREATE TABLE m (id INT) ENGINE = MyISAM", "CREATE TABLE other (b LONGBLOB)")
    start = mysql.position()
    sizes = {1: 3_000_000, 2: 9_000_000, 5: 10, 6: 3_000_000}
    add = "INSERT INTO t VALUES ({}, REPEAT('x', {}))".format
    mysql.run("BEGIN", add(1, sizes[1]), "INSERT INTO other VALUES (REPEAT('y', 9000000))",
              add(2, sizes[2]), "SAVEPOINT s", add(3, 5_000_000), add(4, 5_000_000),
              "INSERT INTO m VALUES (1)", "CREATE TEMPORARY TABLE scratch (i INT)",
              "ROLLBACK TO s", add(5, sizes[5]), add(6, sizes[6]), "COMMIT")

    pg.execute("CREATE FOREIGN TABLE log (id int, b bytea) SERVER source OPTIONS (database_name %s,"
               " table_name 't', source_offset_file %s, source_offset_pos %s)",
               (mysql.name, start.file, str(start.pos)))
    assert pg.query("SELECT id, md5(b) FROM log") == mysql.query(
        "SELECT id, MD5(b) FROM t ORDER BY id")
    assert ids(mysql) == list(sizes)

    pg.execute("SET temp_file_limit = '1MB'")
    assert pg.error("SELECT count(*) FROM log").pgcode == "53400"
    assert pg.query("SELECT name FROM pg_ls_tmpdir()") == []


@pytest.mark.servers("8.0", "8.4", "9")
def test_compressed_transactions(mysql, pg, start):
    mysql.execute("SET binlog_transaction_compression = ON")
    mysql.run("BEGIN", "INSERT INTO t VALUES (1, REPEAT('a', 100000))",
              "INSERT INTO t (id) VALUES (2)", "COMMIT")
    middle = mysql.position()
    mysql.run("XA START 'x'", "INSERT INTO t VALUES (3, REPEAT('a', 100000))", "XA END 'x'",
              "XA PREPARE 'x'")
    prepared = mysql.position()
    mysql.execute("XA COMMIT 'x'")

    assert mysql.position().pos - start.pos < 5000
    assert [(row["after"]["id"], row["pos"], row["seq"]) for row in changes(pg, start)] == [
        (1, start.pos, 1), (2, start.pos, 2), (3, prepared.pos, 1)]
    assert inserted(pg, Position(middle.file, middle.pos - 1)) == [1, 2, 3]
    assert inserted(pg, prepared) == [3]


@pytest.mark.servers("mariadb")
def test_a_system_versioned_table_shows_its_current_rows(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT) WITH SYSTEM VERSIONING")
    start = mysql.position()
    mysql.run("INSERT INTO t VALUES (1, 1), (2, 2)", "UPDATE t SET v = 10 WHERE id = 1",
              "DELETE FROM t WHERE id = 2", "DELETE HISTORY FROM t")
    assert [(row["op"], row["before"], row["after"]) for row in changes(pg, start)] == [
        ("insert", None, {"id": 1, "v": 1}), ("insert", None, {"id": 2, "v": 2}),
        ("update", {"id": 1, "v": 1}, {"id": 1, "v": 10}), ("delete", {"id": 2, "v": 2}, None)]


@pytest.mark.servers("mariadb")
def test_sequences_are_logged_as_rows_but_left_out(mysql, pg):
    mysql.run("CREATE SEQUENCE old NOCACHE", "CREATE TABLE t (id INT PRIMARY KEY)",
              "CREATE TABLE twin AS SELECT * FROM old LIMIT 0")
    mysql.purge()
    start = mysql.position()
    pg.subscribe(mysql)
    mysql.run("CREATE SEQUENCE new START 10", "INSERT INTO t VALUES (NEXTVAL(old)), (NEXTVAL(new))",
              "INSERT INTO twin SELECT * FROM old")

    def tables():
        return [row["table_name"] for row in changes(pg, start) if row["op"] == "insert"]

    pg.wait_for_sync()
    assert tables() == ["t", "t", "twin"]
    assert warnings(pg) == []

    mysql.run("RENAME TABLE old TO older", "DO NEXTVAL(older)", "DROP SEQUENCE new")
    assert tables() == ["t", "t", "twin"]
    assert ["for a sequence" in warning for warning in warnings(pg)] == [True, True]
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)
    assert sorted(pg.table_status()) == ["t", "twin"]


@pytest.mark.servers("mariadb")
def test_an_alter_in_two_phases_takes_effect_once(mysql, pg, start):
    mysql.execute("SET binlog_alter_two_phase = ON")
    mysql.run("ALTER TABLE t ADD v INT", "INSERT INTO t (id, v) VALUES (1, 1), (2, 1)")
    with pytest.raises(mysql.connection.IntegrityError):
        mysql.execute("ALTER TABLE t ADD w INT, ADD UNIQUE (v)")
    insert(mysql, 3)
    assert [(row["op"], len(row["after"] or ())) for row in changes(pg, start)] == [
        ("ddl", 0), ("insert", 3), ("insert", 3), ("insert", 3)]


def rewrite_event(path, event, edit, fix_checksum=True):
    """Changes an event in a closed file."""
    content = bytearray(path.read_bytes())
    data = content[event.start:event.end]
    edit(data)
    if fix_checksum:
        data[-4:] = struct.pack("<I", zlib.crc32(data[:-4]))
    content[event.start:event.end] = data
    path.write_bytes(content)


def flip_last_byte(data):
    data[-5] ^= 1


def make_unknown(data):
    data[4] = 99


@pytest.mark.servers("8.4", "mariadb")
@pytest.mark.parametrize("edit, fix_checksum, code, words", [
    (flip_last_byte, False, "XX001", "checksum"),
    (make_unknown, True, "0A000", "type 99"),
])
def test_an_event_that_cannot_be_read(mysql, pg, start, edit, fix_checksum, code, words):
    insert(mysql, 1, 2)
    after = mysql.position()
    insert(mysql, 3)
    mysql.rotate()
    event = [e for e in logged_events(mysql, start.file) if e.type.startswith("Write_rows")][1]
    rewrite_event(mysql.server.data / start.file, event, edit, fix_checksum)

    with pytest.raises(psycopg2.Error) as raised:
        changes(pg, start)
    assert raised.value.pgcode == code
    assert words in raised.value.pgerror
    assert f"{start.file}:{event.start}" in raised.value.pgerror
    if fix_checksum:
        assert inserted(pg, after) == [3]


def cause_an_incident(mysql):
    """Rows that cannot be rolled back overflow the cache that they are logged from."""
    limit = mysql.scalar("SELECT @@max_binlog_stmt_cache_size")
    mysql.execute("SET GLOBAL max_binlog_stmt_cache_size = 4096")
    try:
        with mysql.connect() as session, pytest.raises(pymysql.MySQLError):
            session.execute("INSERT INTO m VALUES (REPEAT('x', 100000))")
    finally:
        mysql.execute(f"SET GLOBAL max_binlog_stmt_cache_size = {limit}")


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_an_incident_stops_readers_until_it_is_skipped(mysql, pg, start):
    mysql.execute("CREATE TABLE m (b LONGBLOB) ENGINE = MyISAM")
    pg.subscribe([f"{mysql.name}.t"])
    cause_an_incident(mysql)
    after = mysql.position()
    insert(mysql, 1)
    (incident,) = [e for e in logged_events(mysql, start.file) if e.type == "Incident"]

    with pytest.raises(psycopg2.DataError, match="changes are missing") as raised:
        changes(pg, start, tables=[f"{mysql.name}.t"])
    assert f"{start.file}:{incident.start}" in raised.value.pgerror
    assert inserted(pg, after) == [1]

    assert "changes are missing" in pg.wait_for_state("error")["last_error"]
    pg.execute("SELECT mysql_cdc.skip_transaction('sub')")
    pg.wait_for_sync()
    assert pg.query(f"SELECT id FROM {mysql.name}.t") == [(1,)]


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_checksums_switched_off_and_on(mysql, pg, start):
    insert(mysql, 1)
    try:
        mysql.execute("SET GLOBAL binlog_checksum = NONE")
        insert(mysql, 2)
        unchecked = mysql.position()
        insert(mysql, 3)
        assert inserted(pg, start) == [1, 2, 3]
    finally:
        mysql.execute("SET GLOBAL binlog_checksum = CRC32")
    insert(mysql, 4)
    assert inserted(pg, start) == [1, 2, 3, 4]
    assert inserted(pg, Position(unchecked.file, unchecked.pos - 1)) == [3, 4]
