"""The option schema_file, and real dumps in table_definitions."""

import gzip
import re

import pytest

from harness.folder import Folder, dump_schema
from harness.log import changes

any_server = pytest.mark.servers("any")

TRIGGER = r"""CREATE TRIGGER note BEFORE INSERT ON t FOR EACH ROW
    BEGIN SET @a = '\'; /* it's; */ SET @b = 'CREATE TABLE t (x INT);'; END"""
PROCEDURE = """CREATE PROCEDURE fill() BEGIN
    DROP TEMPORARY TABLE IF EXISTS t; CREATE TEMPORARY TABLE t (x INT);
    ALTER TABLE t ADD y INT; CREATE TABLE IF NOT EXISTS u LIKE t; END"""

ROWS = [("t", {"id": 1, "a": 3000000000, "b": 2, "size": "é;"}), ("u", {"id": 1, "word": "ß"}),
        ("t", {"id": 2, "b": 4, "size": "S"})]


def create_tables(mysql):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, a INT UNSIGNED, b INT,"
              " size ENUM('S', 'é;') COMMENT 'it''s; \\\\')",
              "CREATE TABLE u (id INT PRIMARY KEY, word VARCHAR(5) CHARSET cp1250)",
              "CREATE VIEW v AS SELECT id FROM t", "SET sql_mode = 'NO_BACKSLASH_ESCAPES'",
              TRIGGER, "SET sql_mode = DEFAULT", PROCEDURE)


def write_rows(mysql):
    """Returns where the last of ROWS starts."""
    mysql.run("INSERT INTO t VALUES (1, 3000000000, 2, 'é;')", "INSERT INTO u VALUES (1, 'ß')",
              "ALTER TABLE t DROP a")
    mysql.rotate()
    last = mysql.position()
    mysql.execute("INSERT INTO t VALUES (2, 4, 'S')")
    return last


def rows(pg, *start, **arguments):
    return [(change["table_name"], change["after"]) for change in changes(pg, *start, **arguments)
            if change["op"] == "insert"]


def refusal(pg):
    return pg.error("SELECT * FROM mysql_cdc.changes('source')").pgerror


def as_saved(dump):
    yield dump
    yield b"\xef\xbb\xbf" + dump.replace(b"\n", b"\r\n")
    yield b"mysqldump: [Warning] Using a password on the command line can be insecure.\n" + dump


def test_real_dumps(mysql, pg, folder):
    create_tables(mysql)
    dumps = [dump_schema(mysql.server, "--routines", *options) for options in (
        [mysql.name], ["--compact", "--databases", mysql.name], ["--all-databases"],
        ["--skip-no-data", "--skip-quote-names", mysql.name])]
    mysql.purge()
    last = write_rows(mysql)
    folder.copy()
    for dump in dumps:
        for saved in as_saved(dump):
            folder.add_server(pg, schema_file=folder.save("schema.sql", saved))
            assert rows(pg) == ROWS
            assert rows(pg, last) == ROWS[2:]
            folder.add_server(pg)
            assert rows(pg, options={"table_definitions": saved.decode()}) == ROWS
    folder.add_server(pg, schema_file=folder.save("schema.sql", dumps[0].decode().encode("utf-16")))
    pg.execute(f'IMPORT FOREIGN SCHEMA "{mysql.name}" FROM SERVER source INTO public')
    assert pg.query("SELECT id, b FROM t") == [(1, 2), (2, 4)]
    assert pg.query("SELECT ftrelid::regclass::text FROM pg_foreign_table ORDER BY 1") == [
        ("t",), ("u",)]


@any_server
def test_the_first_statement_after_a_byte_order_mark(mysql, pg):
    mysql.execute("CREATE TABLE t (a INT, b INT)")
    mysql.purge()
    mysql.run("INSERT INTO t VALUES (1, 2)", "ALTER TABLE t DROP a")
    assert rows(pg, options={"table_definitions": "\ufeffCREATE TABLE t (a INT, b INT);\r\n"}) == [
        ("t", {"a": 1, "b": 2})]


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_a_dump_that_gives_its_position(mysql, pg, folder):
    mysql.execute("CREATE TABLE t (a INT, b INT)")
    mysql.purge()
    mysql.run("INSERT INTO t VALUES (1, 2)", "ALTER TABLE t ADD c INT FIRST",
              "INSERT INTO t VALUES (3, 4, 5)", "RENAME TABLE t TO u")
    dump = dump_schema(mysql.server, "--master-data=2", mysql.name)
    mysql.run("INSERT INTO u VALUES (6, 7, 8)", "ALTER TABLE u MODIFY c INT AFTER b")
    last = mysql.rotate()
    mysql.execute("INSERT INTO u VALUES (9, 10, 11)")
    first, _ = folder.copy()
    folder.add_server(pg, schema_file=folder.save("schema.sql", dump))
    expected = [("t", {"a": 1, "b": 2}), ("t", {"c": 3, "a": 4, "b": 5}),
                ("u", {"c": 6, "a": 7, "b": 8}), ("u", {"a": 9, "b": 10, "c": 11})]
    assert rows(pg) == expected
    assert rows(pg, last) == expected[3:]

    first.unlink()
    pg.reconnect()
    assert f"was dumped at {first.name}" in refusal(pg)


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_a_dump_that_is_newer_than_the_files(mysql, pg, folder):
    mysql.run("CREATE TABLE t (a INT, b INT)", "CREATE TABLE u (a INT, b INT)")
    mysql.purge()
    mysql.run("INSERT INTO u VALUES (1, 2)", "INSERT INTO t VALUES (3, 4)",
              "ALTER TABLE t ADD c INT FIRST")
    dumped = mysql.position()
    dump, dates = re.subn(rb"(?<=Dump completed on )\d+", b"2099",
                          dump_schema(mysql.server, mysql.name))
    assert dates == 1
    folder.copy()
    folder.add_server(pg, schema_file=folder.save("schema.sql", dump))
    assert rows(pg, tables=["*.u"]) == [("u", {"a": 1, "b": 2})]
    assert "is newer than the oldest binlog file" in refusal(pg)
    expected = [("u", {"a": 1, "b": 2}), ("t", {"a": 3, "b": 4})]
    line = f"-- CHANGE MASTER TO MASTER_LOG_FILE='{dumped.file}', MASTER_LOG_POS={dumped.pos};\n"
    folder.add_server(pg, schema_file=folder.save("placed.sql", dump + line.encode()))
    assert rows(pg) == expected


@pytest.mark.servers("8.4", "mariadb")
def test_a_dump_that_is_newer_by_seconds_in_another_time_zone(mysql, pg, folder, monkeypatch):
    monkeypatch.setenv("TZ", "NPT-5:45")
    mysql.execute("CREATE TABLE t (a INT, b INT)")
    mysql.purge()
    in_time = folder.save("in_time.sql", dump_schema(mysql.server, mysql.name))
    mysql.run("INSERT INTO t VALUES (1, 2)", "ALTER TABLE t MODIFY b INT FIRST", "DO SLEEP(1)")
    too_new = folder.save("too_new.sql", dump_schema(mysql.server, mysql.name))
    folder.copy()
    folder.add_server(pg, schema_file=in_time)
    assert rows(pg) == [("t", {"a": 1, "b": 2})]
    folder.add_server(pg, schema_file=too_new)
    assert "is newer than the oldest binlog file" in refusal(pg)


@pytest.mark.servers("mariadb")
@pytest.mark.parametrize("option", ["--skip-opt", "--compatible=ansi"])
def test_a_dump_without_the_character_sets_of_tables(mysql, pg, folder, option):
    mysql.run("ALTER DATABASE CHARACTER SET latin1", "CREATE TABLE t (s TEXT) CHARSET cp1251",
              "CREATE TRIGGER note BEFORE INSERT ON t FOR EACH ROW SET @a = 1",
              "CREATE TABLE u (id INT)")
    dump = dump_schema(mysql.server, option, "--databases", mysql.name)
    mysql.purge()
    mysql.run("INSERT INTO t VALUES ('ж')", "INSERT INTO u VALUES (1)")
    folder.copy()
    folder.add_server(pg, schema_file=folder.save("schema.sql", dump))
    assert rows(pg, tables=["*.u"]) == [("u", {"id": 1})]
    assert "character set" in refusal(pg)


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_later_ddl_builds_on_the_dump(mysql, pg, folder):
    mysql.run("ALTER DATABASE CHARACTER SET koi8r", "CREATE TABLE parent (id INT PRIMARY KEY)",
              "CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES parent (id)"
              " ON DELETE CASCADE)")
    schema = folder.save("schema.sql", dump_schema(mysql.server, "--databases", mysql.name))
    mysql.purge()
    mysql.run("CREATE TABLE IF NOT EXISTS parent (other INT PRIMARY KEY)",
              "CREATE TABLE IF NOT EXISTS word (w TEXT)", "CREATE TABLE twin LIKE parent",
              "RENAME TABLE parent TO father")
    middle = mysql.position()
    mysql.run("INSERT INTO word VALUES ('ж')", "INSERT INTO twin VALUES (1)",
              "INSERT INTO father VALUES (1)", "INSERT INTO child VALUES (1)", "DELETE FROM father")
    folder.copy()

    def read():
        return [[change for change in changes(pg, start) if change["op"] != "ddl"]
                for start in (None, middle)]

    expected = read()
    assert expected[1][-1]["op"] == "cascade"
    folder.add_server(pg, schema_file=schema)
    assert read() == expected


@pytest.mark.servers("8.4", "mariadb")
def test_full_metadata_needs_no_schema(new_mysql, flavor, bare_pg):
    mysql = new_mysql(flavor, "--binlog-row-metadata=FULL").create_database()
    create_tables(mysql)
    mysql.purge()
    write_rows(mysql)
    folder = Folder(mysql)
    folder.copy()
    folder.add_server(bare_pg)
    assert rows(bare_pg) == ROWS


@any_server
def test_beside_a_server_it_defines_a_dropped_table(mysql, pg, folder):
    create_tables(mysql)
    schema = folder.save("schema.sql", dump_schema(mysql.server, mysql.name))
    mysql.purge()
    write_rows(mysql)
    mysql.execute("DROP TABLE t, u")
    kept = mysql.rotate().file
    folder.copy()
    mysql.purge(kept)
    pg.execute("ALTER SERVER source OPTIONS (ADD directory %s, ADD schema_file %s)",
               (str(folder.path), str(schema)))
    assert rows(pg) == ROWS


@any_server
def test_what_is_wrong_with_it_is_named(mysql, pg, folder):
    create_tables(mysql)
    dump = dump_schema(mysql.server, mysql.name)
    mysql.purge()
    write_rows(mysql)
    folder.copy()
    folder.add_server(pg)
    assert 'no option "schema_file"' in refusal(pg)
    folder.add_server(pg, schema_file=folder.path / "schema.sql")
    assert 'schema.sql": No such file' in refusal(pg)

    line = dump[:dump.index(b"CREATE TABLE")].count(b"\n") + 1
    for contents, words in (
            (b"", "no CREATE TABLE"), (gzip.compress(dump), "compressed"),
            (dump[:dump.index(b"`size`")], f"at line {line}"),
            (dump[:dump.index("é".encode())], "never closed"),
            (re.sub(b"-- Host.*", b"", dump), "no USE statement"),
            (dump.replace(b"CREATE TABLE", b"oops CREATE TABLE", 1), "no semicolon"),
            (dump_schema(mysql.server, mysql.name), "does not show it as it was")):
        folder.save("schema.sql", contents)
        error = refusal(pg)
        assert "schema.sql" in error and words in error


@pytest.mark.servers("mariadb")
def test_a_server_that_ignored_letter_case(new_mysql, flavor, bare_pg):
    mysql = new_mysql(flavor, "--lower-case-table-names=1").create_database()
    mysql.run("CREATE TABLE t (a INT, b INT)", "ALTER TABLE T MODIFY b INT FIRST")
    last = mysql.position()
    mysql.execute("INSERT INTO t VALUES (1, 2)")
    folder = Folder(mysql)
    folder.copy()
    folder.add_server(bare_pg)
    assert "lower_case_table_names" in refusal(bare_pg)
    assert "lower_case_table_names" in bare_pg.error(
        "SELECT * FROM mysql_cdc.changes('source', %s, %s)", last).pgerror
    folder.add_server(bare_pg, lower_case_table_names=1)
    assert rows(bare_pg) == rows(bare_pg, last) == [("t", {"b": 1, "a": 2})]
