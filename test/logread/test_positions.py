"""Starts by file and byte position."""

import psycopg2
import pytest

from harness import Position
from harness.log import changes, insert, inserted, logged_events, reset_log

CHANGE_EVENTS = ("Write_rows", "Update_rows", "Delete_rows", "Transaction_payload")
MEGABYTE = 1 << 20


@pytest.fixture
def start(mysql):
    """The position after the creation of the table "t"."""
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, b LONGBLOB)")
    return mysql.position()


def resolve(pg, position):
    (row,) = pg.query("SELECT * FROM mysql_cdc.resolve_position('source', %s, %s)", position)
    return Position(*row)


def refusal(pg, position):
    with pytest.raises(psycopg2.Error) as raised:
        changes(pg, position)
    return raised.value


def is_change(event):
    return event.type.startswith(CHANGE_EVENTS) or "TABLE" in event.info


def play_small_file(mysql):
    """Returns each transaction's end, and its number of changes."""
    transactions = []
    steps = [(2, "BEGIN", "INSERT INTO t (id) VALUES (1)", "DELETE FROM t", "COMMIT"),
             (1, "CREATE TABLE u (i INT)"),
             (1, "INSERT INTO t (id) VALUES (2)")]
    if mysql.flavor == "8.4":
        steps[2] = (1, "SET binlog_transaction_compression = ON",
                    "INSERT INTO t VALUES (2, REPEAT('a', 999))")
    for count, *statements in steps:
        mysql.run(*statements)
        transactions.append((mysql.position().pos, count))
    return transactions


@pytest.mark.servers("8.4", "mariadb")
def test_a_start_at_every_byte(mysql, pg, start):
    pg.execute("ALTER SERVER source OPTIONS (ADD sslmode 'disable')")
    file = mysql.rotate().file
    mysql.purge(file)
    ends = play_small_file(mysql)
    events = logged_events(mysql, file)
    size = events[-1].end
    starts = [event.start for event in events if event.type in ("Gtid", "Anonymous_Gtid")]
    transactions = [(first, end, count,
                     max(e.end for e in events if first <= e.start < end and is_change(e)))
                    for first, (end, count) in zip(starts, ends, strict=True)]
    boundaries = {size} | {event.start for event in events if not any(
        first < event.start < end for first, end, *_ in transactions)}

    # The search is the same on both. MySQL's logins cost more, so there it is the events' edges.
    edges = {min(event.end + step, size) for event in events for step in (-1, 0, 1)} | {0, 4, 5}
    for byte in range(size + 1) if mysql.flavor == "mariadb" else sorted(edges):
        wanted = [entry for entry in transactions if entry[3] > byte]
        pg.notices.clear()
        found = changes(pg, Position(file, byte))
        assert [(row["pos"], row["next_pos"], row["seq"]) for row in found] == [
            (first, end, seq + 1) for first, end, count, _ in wanted for seq in range(count)], byte
        if max(byte, 4) in boundaries:
            assert pg.notices == [], byte
        else:
            (notice,) = pg.notices
            assert f"begins at {file}:{wanted[0][0] if wanted else size}\n" in notice, byte


@pytest.mark.servers("5.7", "9")
def test_resolve_position(mysql, pg, start):
    insert(mysql, 1)
    second = mysql.position()
    insert(mysql, 2)
    end = mysql.position()
    for byte, expected in [(-1, 4), (0, 4), (start.pos, start.pos), (start.pos + 1, start.pos),
                           (second.pos - 1, second.pos), (end.pos - 1, end.pos),
                           (end.pos, end.pos)]:
        assert resolve(pg, (start.file, byte)) == (start.file, expected)


def test_rotation(mysql, pg, start):
    insert(mysql, 1)
    last = mysql.position()
    mysql.rotate()
    third_file = mysql.rotate().file
    insert(mysql, 2)
    size = dict(row[:2] for row in mysql.query("SHOW BINARY LOGS"))[start.file]

    assert [(row["file"], row["after"]["id"]) for row in changes(pg, start)] == [
        (start.file, 1), (third_file, 2)]
    for byte in (last.pos - 1, last.pos, size - 1, size):
        assert inserted(pg, Position(start.file, byte)) == [2]
    assert resolve(pg, (start.file, size - 1)).file == third_file


@pytest.mark.servers("8.4", "mariadb")
def test_positions_outside_the_log(mysql, pg, start):
    mysql.purge()
    insert(mysql, 1)
    end = mysql.position()
    for position, code, words in [
            (start, "58P01", "no longer on"),
            (Position("mysql-bin.999999", 4), "58P01", "is not on"),
            (Position("' OR 1", 4), "58P01", "' OR 1"),
            (Position(end.file, end.pos + 1), "22023", "past the end"),
            (Position(end.file, 2**32 + 4), "22023", "past the end")]:
        error = refusal(pg, position)
        assert error.pgcode == code and words in error.diag.message_primary
        assert f"{end.file}:4 to {end.file}:{end.pos}" in error.diag.message_detail


@pytest.mark.servers("8.4", "mariadb")
def test_event_bytes_in_a_blob_are_no_boundary(mysql, pg, start):
    insert(mysql, 1)
    after_first = mysql.position()
    path = mysql.server.data / start.file
    transaction = path.read_bytes()[start.pos:after_first.pos]
    mysql.execute("INSERT INTO t VALUES (2, _binary %s)", (transaction,))
    insert(mysql, 3)

    lookalike = path.read_bytes().index(transaction, after_first.pos)
    assert inserted(pg, Position(start.file, lookalike)) == [2, 3]
    assert resolve(pg, (start.file, lookalike)) == after_first


def fill(mysql, first, count, size=MEGABYTE // 2):
    """Returns the position after each row."""
    positions = []
    for number in range(first, first + count):
        mysql.execute("INSERT INTO t VALUES (%s, REPEAT('x', %s))", (number, size))
        positions.append(mysql.position())
    return positions


def bytes_sent(mysql):
    return int(mysql.query("SHOW GLOBAL STATUS LIKE 'Bytes_sent'")[0][1])


@pytest.mark.servers("8.4", "mariadb")
def test_polling_does_not_read_the_file_again(mysql, pg, start):
    position = fill(mysql, 100, 24)[-1]
    insert(mysql, 1)
    assert inserted(pg, position) == [1]

    before = bytes_sent(mysql)
    position = mysql.position()
    for number in (2, 3, 4):
        insert(mysql, number)
        with pg.connect() as session:
            (change,) = changes(session, position)
        assert change["after"]["id"] == number
        position = Position(change["file"], change["next_pos"])
    assert bytes_sent(mysql) - before < MEGABYTE


@pytest.mark.servers("8.4", "mariadb")
def test_remembered_boundaries_do_not_outlive_a_reset(mysql, pg, start):
    reset_log(mysql)
    old = fill(mysql, 1, 5)
    assert inserted(pg, old[2]) == [4, 5]

    reset_log(mysql)
    new = fill(mysql, 11, 5, MEGABYTE // 2 + 1000)
    assert old[2].file == new[2].file and new[1] < old[2] < new[2]
    assert inserted(pg, old[2]) == [13, 14, 15]


@pytest.mark.servers("8.4", "mariadb")
def test_offsets_as_json(mysql, pg, start):
    insert(mysql, 1)
    file, pos = mysql.position()
    insert(mysql, 2)
    for offset in [
            {"sourcePartition": {"server": "x"}, "sourceOffset": {"file": file, "pos": pos - 1}},
            {"file": file, "pos": str(pos), "gtids": "", "row": "0"},
            {"ts_sec": 1, "file": file, "pos": pos, "server_id": 1, "event": 2}]:
        assert inserted(pg, options={"source_offset": offset}) == [2]


@pytest.mark.servers("8.4")
def test_flinks_option_names(mysql, pg, start):
    insert(mysql, 1)
    file, pos = mysql.position()
    insert(mysql, 2)
    assert inserted(pg, options={
        "scan.startup.mode": "specific-offset", "scan.startup.specific-offset.file": f" {file} ",
        "scan.startup.specific-offset.pos": f" {pos} "}) == [2]
    assert inserted(pg, options={"scan.startup.mode": "Earliest-Offset"}) == [1, 2]
    began = pg.scalar("SELECT min(started_at) FROM mysql_cdc.binlogs('source')")
    millis = int(began.timestamp()) * 1000
    assert inserted(pg, options={"scan.startup.mode": "timestamp",
                                 "scan.startup.timestamp-millis": millis}) == [1, 2]
    for mode in ("latest", "latest-offset", "schema_only"):
        assert inserted(pg, options={"startup_mode": mode}) == []


@pytest.mark.servers("8.4")
def test_starts_that_are_refused(pg):
    for arguments, words in [
            ({"file": "a.1", "gtid_set": ""}, '"file" and "gtid_set"'),
            ({"since": "now", "options": {"startup_mode": "latest"}}, '"since" and "startup_mode"'),
            ({"pos": 500}, '"pos" is given without "file"'),
            ({"options": {"source_offset_pos": 500}}, 'without "source_offset_file"'),
            ({"options": {"startup_mode": "timestamp"}}, "needs source_offset_time"),
            ({"options": {"source_offset_time": "soon"}}, 'option "source_offset_time"'),
            ({"file": "x" * 256}, "longer than 255 bytes"),
            ({"gtid_set": ""}, "gtid_mode is not ON")]:
        with pytest.raises(psycopg2.Error, match=words):
            changes(pg, **arguments)
