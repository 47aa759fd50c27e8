"""Reading binlog files in a folder, with no server and beside one."""

import contextlib
import os
import subprocess
import threading

import pytest

from harness import oracle
from harness.folder import Folder, tool
from harness.log import insert, inserted, logged_events, reset_log
from harness.process import wait_until
from harness.reading import OP, PLACE, create_log
from harness.statements import run_statements
from harness.syncing import command, stopped_on

any_server = pytest.mark.servers("any")
three_kinds = pytest.mark.servers("5.7", "8.4", "mariadb")


def three_files(mysql):
    """Writes the ids 1 to 6, two in each file, and returns where each insert starts."""
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, note TEXT)")
    starts = []
    for number in range(1, 7):
        if number in (3, 5):
            mysql.rotate()
        starts.append(mysql.position())
        insert(mysql, number)
    return starts


def refusal(pg, *start):
    return pg.error("SELECT * FROM mysql_cdc.changes('source', %s, %s)", start or (None, None))


def assert_same(pg, sql, *arguments):
    """The query takes a server's name first."""
    found = pg.query(sql, ("files", *arguments))
    assert found == pg.query(sql, ("source", *arguments)), (sql, arguments)
    return found


def test_every_kind_of_start_gives_what_the_server_gives(mysql, pg, folder):
    starts = three_files(mysql)
    mysql.run("XA START 'x'", "INSERT INTO t VALUES (7, 'xa')", "XA END 'x'", "XA PREPARE 'x'",
              "XA COMMIT 'x'", "ALTER TABLE t CHANGE note remark TEXT FIRST",
              "UPDATE t SET remark = REPEAT('é', 30000)", "CREATE TABLE u (a INT) ENGINE = MyISAM",
              "INSERT INTO u VALUES (1)")
    folder.copy()
    folder.add_server(pg, "files")

    assert len(assert_same(pg, "SELECT * FROM mysql_cdc.binlogs(%s)")) == 3
    assert_same(pg, "SELECT * FROM mysql_cdc.current_position(%s)")
    assert len(assert_same(pg, "SELECT * FROM mysql_cdc.changes(%s)")) > 15
    assert_same(pg, "SELECT * FROM mysql_cdc.changes(%s, since => now() + interval '1 h')")
    assert_same(pg, """SELECT * FROM mysql_cdc.changes(%s, options => '{"startup_mode":
                       "latest"}')""")
    for byte in range(4, logged_events(mysql, starts[2].file)[-1].end + 1, 67):
        assert_same(pg, "SELECT * FROM mysql_cdc.changes(%s, %s, %s, max_changes => 2)",
                    starts[2].file, byte)


@three_kinds
def test_transactions_and_undo(mysql, pg, folder):
    three_files(mysql)
    before = mysql.query("SELECT * FROM t")
    mistake = mysql.position()
    mysql.run("UPDATE t SET note = 'é'", "ALTER TABLE t CHANGE note remark TEXT")
    mysql.rotate()
    folder.copy()
    folder.add_server(pg, "files")
    assert len(assert_same(pg, "SELECT * FROM mysql_cdc.transactions(%s)")) >= 9
    script = assert_same(pg, "SELECT sql FROM mysql_cdc.undo_sql(%s, %s, %s)", *mistake)
    assert any("may fire triggers, which the files" in notice for notice in pg.notices)
    run_statements(mysql, [sql for (sql,) in script])
    assert mysql.query("SELECT * FROM t") == before


@three_kinds
def test_gtids(new_mysql, flavor, bare_pg):
    mysql = new_mysql(flavor, "--binlog-checksum=NONE", gtids=True).create_database()
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    insert(mysql, 1)
    done = mysql.gtid_set()
    insert(mysql, 2)
    mysql.rotate()
    insert(mysql, 3)
    folder = Folder(mysql)
    crashed = folder.copy()[-1]
    stale = crashed.read_bytes()[:logged_events(mysql, crashed.name)[1].end]
    folder.add_server(bare_pg)
    assert inserted(bare_pg, gtid_set=done) == [2, 3]
    assert inserted(bare_pg, gtid_set=mysql.gtid_set()) == []
    assert bare_pg.query("SELECT * FROM mysql_cdc.current_position('source')") == [
        (*mysql.position(), mysql.gtid_set())]

    # After a crash or a shutdown, a file has no rotate event.
    for number, end in ((4, mysql.server.kill), (5, mysql.server.stop)):
        end()
        mysql.server.start()
        mysql.reconnect()
        insert(mysql, number)
    folder.copy()
    assert inserted(bare_pg) == [1, 2, 3, 4, 5]
    folder.save(crashed.name, stale)
    assert f'{crashed.name}" is cut short' in refusal(bare_pg).pgerror


@any_server
def test_foreign_tables_and_import(mysql, pg, folder):
    starts = three_files(mysql)
    mysql.execute("ALTER TABLE t CHANGE id number INT")
    folder.copy()
    folder.add_server(pg)
    create_log(pg, mysql, f"{OP}, number int, {PLACE}")
    assert pg.query("SELECT op, number FROM log") == [("+I", n) for n in range(1, 7)]
    assert pg.query("SELECT number FROM log WHERE file = %s AND pos >= %s", starts[3]) == [(4,)]

    pg.execute(f'IMPORT FOREIGN SCHEMA "{mysql.name}" FROM SERVER source INTO public')
    assert pg.scalar("SELECT sum(number) FROM t") == 21
    assert pg.error("IMPORT FOREIGN SCHEMA nope FROM SERVER source INTO public").pgcode == "HV00Q"
    create_log(pg, mysql, "nope int")
    assert pg.error("TABLE log").pgcode == "42703"

    create_log(pg, mysql, "number int", startup_mode="initial")
    for sql in ("TABLE log", "SELECT mysql_cdc.create_subscription('sub', 'source', '{*.t}')"):
        assert "has only binlog files" in pg.error(sql).pgerror


@any_server
def test_the_time_zone_is_not_guessed(mysql, pg, folder):
    mysql.run("CREATE TABLE t (at DATETIME)", "INSERT INTO t VALUES ('2020-01-01 12:00')")
    folder.copy()
    folder.add_server(pg)
    create_log(pg, mysql, "at timestamptz")
    assert "source_time_zone" in pg.error("TABLE log").pgerror
    create_log(pg, mysql, "at timestamptz", source_time_zone="+02:00")
    assert pg.scalar("SELECT at = '2020-01-01 10:00+00' FROM log")


@any_server
def test_a_slot_follows_a_growing_folder(mysql, pg, folder):
    three_files(mysql)
    folder.copy()
    folder.add_server(pg)
    pg.execute("SELECT mysql_cdc.create_slot('s', 'source', '{*.t}')")
    insert(mysql, 7)
    mysql.rotate()
    insert(mysql, 8)
    folder.copy()
    read = "SELECT after ->> 'id' FROM mysql_cdc.get_changes('s')"
    assert pg.query(read) == [("7",), ("8",)]
    assert pg.query(read) == []


@any_server
def test_other_files_are_ignored(mysql, pg, folder):
    three_files(mysql)
    first, *_ = folder.copy()
    for name in ("mysql-bin.index", "backup.20240101", f"{first.name}.gz", "notes"):
        folder.save(name, b"../../elsewhere\n")
    (folder.path / "old.000001").mkdir()
    os.mkfifo(folder.path / "pipe.000001")
    relay = bytearray(first.read_bytes())
    relay[4 + 17] |= 0x40
    folder.save("relay-bin.000001", relay)
    folder.add_server(pg)
    assert inserted(pg) == [1, 2, 3, 4, 5, 6]

    folder.save("other.000001", first.read_bytes())
    assert "other.000001" in refusal(pg).pgerror


def flip(contents, at):
    return contents[:at] + bytes([contents[at] ^ 0x55]) + contents[at + 1:]


def as_start_of_encryption(data):
    """Changes the type and the flags of the event after the format description."""
    at = int.from_bytes(data[17:21], "little")
    return data[:at + 4] + b"\xa4" + data[at + 5:at + 17] + b"\0" + data[at + 18:]


# Each takes the file's bytes, and where its last transaction starts.
FAULTS = {
    "inside an event": (lambda data, at: data[:at + 30], "cut short"),
    "between transactions": (lambda data, at: data[:at], "cut short"),
    "empty": (lambda data, at: b"", "does not begin as one"),
    "text": (lambda data, at: b"# at 4\n" * 50, "does not begin as one"),
    "encrypted": (lambda data, at: b"\xfd" + data[1:], "is encrypted"),
    "encrypted by MariaDB": (lambda data, at: as_start_of_encryption(data), "is encrypted"),
    "its head": (lambda data, at: flip(data, 40), "checksum"),
    "a length": (lambda data, at: flip(data, at + 11), "damaged"),
    "a value": (lambda data, at: flip(data, at + 25), "checksum"),
}


@any_server
def test_a_bad_file_is_named(mysql, pg, folder):
    starts = three_files(mysql)
    middle = folder.copy()[1]
    whole = middle.read_bytes()
    for fault, (spoil, words) in FAULTS.items():
        folder.save(middle.name, spoil(whole, starts[3].pos))
        folder.add_server(pg)
        pg.reconnect()
        error = refusal(pg).pgerror
        assert middle.name in error and words in error, fault
        assert inserted(pg, starts[0], max_changes=1) == [1], fault

    middle.unlink()
    error = refusal(pg)
    assert error.pgcode == "58P01" and f'"{middle.name}" is missing' in error.pgerror
    assert middle.name in refusal(pg, *starts[2]).pgerror
    assert "is missing from the folder" in refusal(pg, *starts[4]).pgerror
    assert inserted(pg, starts[4], options={
        "table_definitions": mysql.query("SHOW CREATE TABLE t")[0][1]}) == [5, 6]


@any_server
def test_a_file_of_another_log_is_named(mysql, pg, folder):
    three_files(mysql)
    first, middle, last = folder.copy()
    folder.add_server(pg)
    folder.save(middle.name, first.read_bytes())
    assert middle.name in refusal(pg).pgerror

    server_id = mysql.scalar("SELECT @@server_id")
    try:
        mysql.execute("SET GLOBAL server_id = 987654")
        folder.save(middle.name, (mysql.server.data / mysql.rotate().file).read_bytes())
    finally:
        mysql.execute(f"SET GLOBAL server_id = {server_id}")
    error = refusal(pg).pgerror
    assert f'"{middle.name}" is not of the same log' in error and "987654" in error


@any_server
def test_the_newest_file_is_cut(mysql, pg, folder):
    starts = three_files(mysql)
    last = folder.copy()[-1]
    whole = last.read_bytes()
    folder.add_server(pg)
    folder.save(last.name, whole[:logged_events(mysql, last.name)[-1].start])
    error = refusal(pg).pgerror
    assert last.name in error and f"first {starts[5].pos} bytes are whole" in error
    assert "truncate this one to that size" in error
    folder.save(last.name, whole[:starts[5].pos])
    assert inserted(pg) == [1, 2, 3, 4, 5]


@any_server
def test_a_file_that_is_being_written(mysql, pg, folder):
    starts = three_files(mysql)
    mysql.execute("INSERT INTO t VALUES (7, REPEAT('x', 60000))")
    last = folder.copy()[-1]
    whole = last.read_bytes()
    folder.save(last.name, whole[:starts[5].pos + 1])
    folder.add_server(pg)
    done = threading.Event()

    def trickle():
        with last.open("ab", buffering=0) as file:
            while not done.wait(0.01):
                file.write(whole[file.tell():][:1])

    writer = threading.Thread(target=trickle)
    writer.start()
    try:
        assert inserted(pg) in ([1, 2, 3, 4, 5], [1, 2, 3, 4, 5, 6])
    finally:
        done.set()
        writer.join()


@any_server
def test_privileges_and_paths(mysql, pg, folder):
    three_files(mysql)
    middle = folder.copy()[1]
    create = "CREATE SERVER mine FOREIGN DATA WRAPPER mysql_cdc OPTIONS (%s)"
    for options, words in (("directory 'binlogs'", "absolute"), ("directory ''", "absolute"),
                           ("schema_file '/a'", "directory"), ("directory '/a', port '1'", "host")):
        assert words in pg.error(create % options).pgerror

    role = f"dba_{pg.name}"
    pg.execute(f"CREATE ROLE {role} LOGIN; GRANT USAGE ON FOREIGN DATA WRAPPER mysql_cdc TO {role};"
               f"GRANT USAGE ON SCHEMA mysql_cdc TO {role};"
               f"GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA mysql_cdc TO {role}")
    folder.add_server(pg)
    with pg.connect(role) as user:
        assert refusal(user).pgcode == "42501"
        assert user.error(create % f"directory '{folder.path}'").pgcode == "42501"
        pg.execute(f"GRANT pg_read_server_files TO {role}")
        user.execute(create % f"directory ' {folder.path}/ '")
        assert user.scalar("SELECT count(*) FROM mysql_cdc.binlogs('mine')") == 3
        pg.execute(f"REVOKE pg_read_server_files FROM {role}")
        assert user.error("ALTER SERVER mine OPTIONS (SET directory '/')").pgcode == "42501"
        pg.execute(f"GRANT USAGE ON FOREIGN SERVER source TO {role}")
        assert inserted(user) == [1, 2, 3, 4, 5, 6]

    (folder.path / "sub").mkdir()
    outside = folder.save("sub/mysql-bin.999999", middle.read_bytes())
    for name in (f"sub/{outside.name}", f"../{folder.path.name}/sub/{outside.name}", str(outside)):
        assert refusal(pg, name, 4).pgcode == "58P01"
    middle.chmod(0)
    assert f'{middle}": Permission denied' in refusal(pg).pgerror
    middle.unlink()
    middle.symlink_to(mysql.server.data / middle.name)
    assert f'{middle}" is not a regular file' in refusal(pg).pgerror
    for path, words in ((folder.path / "nope", "could not open directory"),
                        (Folder(mysql).path, "has no binlog files")):
        pg.execute("ALTER SERVER source OPTIONS (SET directory %s)", (str(path),))
        assert words in refusal(pg).pgerror


@contextlib.contextmanager
def archiving(folder):
    """Has mysqlbinlog fill the folder."""
    mysql = folder.mysql
    with subprocess.Popen([*tool(mysql.server, "mysqlbinlog"), "--read-from-remote-server", "--raw",
                           "--stop-never", mysql.binlogs()[0]], cwd=folder.path) as archiver:
        try:
            yield
        finally:
            archiver.kill()


def is_archived(folder):
    end = folder.mysql.position()
    for path in folder.path.iterdir():
        path.chmod(0o644)
    path = folder.path / end.file
    return path.exists() and path.stat().st_size == end.pos


@three_kinds
def test_a_subscription_catches_up_from_the_folder(mysql, pg, folder):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT)")
    insert(mysql, 1)
    pg.execute("ALTER SERVER source OPTIONS (ADD directory %s)", (str(folder.path),))
    pg.subscribe(mysql)
    command(pg, "pause_subscription")
    with archiving(folder):
        insert(mysql, 2)
        mysql.rotate()
        mysql.run("ALTER TABLE t DROP a, ADD b INT DEFAULT 5", "UPDATE t SET b = id")
        kept = mysql.rotate().file
        insert(mysql, 3)
        wait_until(lambda: is_archived(folder))
    mysql.purge(kept)

    assert inserted(pg) == [1, 2, 3]
    assert pg.scalar("SELECT count(*) FROM mysql_cdc.binlogs('source')") == 3
    command(pg, "resume_subscription")
    pg.wait_for_sync()
    insert(mysql, 4)
    pg.wait_for_sync()
    oracle.assert_table_copied(mysql, pg, "t")
    assert pg.table_status()["t"]["copies"] == 1


@any_server
def test_a_subscription_does_not_pass_a_hole_in_the_folder(mysql, pg, folder):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    pg.execute("ALTER SERVER source OPTIONS (ADD directory %s)", (str(folder.path),))
    pg.subscribe(mysql)
    command(pg, "pause_subscription")
    mysql.rotate()
    insert(mysql, 1)
    stale = folder.copy()[1]
    insert(mysql, 2)
    kept = mysql.rotate().file
    whole = (mysql.server.data / stale.name).read_bytes()
    mysql.purge(kept)

    command(pg, "resume_subscription")
    assert f'{stale.name}" is cut short' in stopped_on(pg)
    stale.unlink()
    assert f'"{stale.name}" is missing' in refusal(pg).pgerror
    command(pg, "pause_subscription")
    folder.save(stale.name, whole)
    command(pg, "resume_subscription")
    pg.wait_for_sync()
    oracle.assert_table_copied(mysql, pg, "t")
    assert pg.table_status()["t"]["copies"] == 1


def paused_beside_a_folder(server, pg, request):
    """A subscription that has yet to read the insert of id 1."""
    mysql = server.create_database()
    folder = Folder(mysql)
    request.addfinalizer(folder.remove)
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    pg.add_server(server, directory=folder.path)
    pg.subscribe(mysql)
    command(pg, "pause_subscription")
    insert(mysql, 1)
    return mysql, folder


@pytest.mark.servers("8.4", "mariadb")
@pytest.mark.parametrize("evidence", ["gtids", "a file"])
def test_a_folder_from_before_a_reset(new_mysql, flavor, bare_pg, request, evidence):
    server = new_mysql(flavor, gtids=evidence == "gtids")
    mysql, folder = paused_beside_a_folder(server, bare_pg, request)
    last = mysql.rotate().file
    folder.copy()
    if evidence == "gtids":
        (folder.path / last).unlink()
    mysql.execute("DO SLEEP(1)")
    reset_log(mysql)
    insert(mysql, 2)
    while mysql.rotate().file < last:
        pass
    mysql.purge(last)
    command(bare_pg, "resume_subscription")
    assert "is not of the same log" in stopped_on(bare_pg)


@pytest.mark.servers("8.4", "mariadb")
def test_a_copy_that_stopped_before_a_restart(new_mysql, flavor, bare_pg, request):
    server = new_mysql(flavor, gtids=True)
    mysql, folder = paused_beside_a_folder(server, bare_pg, request)
    file, cut = mysql.position()
    insert(mysql, 2)
    server.restart()
    mysql.reconnect()
    whole = (server.data / file).read_bytes()
    folder.save(file, whole[:cut])
    mysql.purge(mysql.position().file)
    command(bare_pg, "resume_subscription")
    assert f'{file}" is cut short' in stopped_on(bare_pg)

    command(bare_pg, "pause_subscription")
    folder.save(file, whole)
    command(bare_pg, "resume_subscription")
    bare_pg.wait_for_sync()
    oracle.assert_table_copied(mysql, bare_pg, "t")


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_files_go_on_after_a_crash_and_a_restart(new_mysql, flavor, bare_pg, request):
    server = new_mysql(flavor, gtids=True)
    mysql, folder = paused_beside_a_folder(server, bare_pg, request)
    for number, end in (2, server.kill), (3, server.stop):
        end()
        server.start()
        mysql.reconnect()
        insert(mysql, number)
    folder.copy()
    mysql.purge(mysql.position().file)
    command(bare_pg, "resume_subscription")
    bare_pg.wait_for_sync()
    oracle.assert_table_copied(mysql, bare_pg, "t")


@any_server
def test_a_read_waits_for_the_folder(mysql, pg, folder):
    three_files(mysql)
    start = mysql.position()
    folder.add_server(pg)
    found = []
    with archiving(folder), pg.connect() as watcher:
        wait_until(lambda: is_archived(folder))
        reader = threading.Thread(target=lambda: found.extend(inserted(pg, start, wait="60 s")))
        reader.start()
        wait_until(lambda: watcher.scalar(
            "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Extension'"
            " AND datname = current_database()"))
        insert(mysql, 7)
        reader.join()
    assert found == [7]


@any_server
def test_check_source(mysql, pg, folder):
    def findings():
        return pg.query("SELECT item, ok, detail FROM mysql_cdc.check_source('source')")

    three_files(mysql)
    first, second, third = folder.copy()
    folder.add_server(pg, schema_file=folder.save("schema.sql", b"nothing"))
    assert [row[:2] for row in findings()] == [("directory", True), ("schema_file", False)]
    folder.add_server(pg)
    assert findings() == [("directory", True, f"the log runs from {first.name}:4 to"
                                              f" {third.name}:{mysql.position().pos}")]
    second.write_bytes(b"another file")
    assert findings()[0][1] is False and second.name in findings()[0][2]
    second.unlink()
    assert findings() == [("directory", False,
                           f"files are missing between {first.name} and {third.name}")]
