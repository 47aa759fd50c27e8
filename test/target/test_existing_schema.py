"""Filling tables that an application has created, and the options that this takes."""

import json

import psycopg2
import pytest

from harness import oracle
from harness.cutover import cutover
from harness.syncing import command, fill, stopped_on, table_options, writing

pytestmark = pytest.mark.servers("5.7", "8.4", "mariadb")
on_one_server = pytest.mark.servers("any")


def subscribe(mysql, pg, wait=True, **options):
    pg.subscribe(mysql, target_schema="public", wait=wait, options=options)


def refusal(mysql, pg, **options):
    with pytest.raises(psycopg2.Error) as caught:
        subscribe(mysql, pg, **options)
    return caught.value.pgerror


def wrong_rows(pg, repair=False):
    return pg.scalar("SELECT sum(missing + extra + different) FROM mysql_cdc.verify('sub', %s)",
                     (repair,))


def assert_same(mysql, pg, local, source):
    pg.wait_for_sync()
    oracle.assert_same_rows(pg.query(local), mysql.query(source), local)
    assert wrong_rows(pg) == 0


def assert_damage_is_found(pg, damage):
    pg.execute(damage)
    assert wrong_rows(pg, repair=True) > 0
    assert wrong_rows(pg) == 0


# Bytes as text

def test_bytes_become_their_text(mysql, pg):
    mysql.run("CREATE TABLE t (id VARBINARY(9) PRIMARY KEY, a BLOB, b BINARY(6), n VARBINARY(3))",
              "INSERT INTO t VALUES ('1', '/etc/', 'é', '7'), ('2', '', '', NULL)")
    pg.execute("CREATE TABLE t (id text PRIMARY KEY, a text, b varchar(6), n int)")
    subscribe(mysql, pg)
    mysql.run(r"INSERT INTO t VALUES ('ü', 'C:\\x41😀', 'a b ', '8')",
              "ALTER TABLE t ADD c VARBINARY(5) DEFAULT 'ñ'")
    assert_same(mysql, pg, "SELECT id, a, b, n FROM t",
                "SELECT CONVERT(id USING utf8mb4), CONVERT(a USING utf8mb4), CONVERT(TRIM(TRAILING"
                " X'00' FROM b) USING utf8mb4), CAST(n AS SIGNED) FROM t")
    for columns in "n", "c":
        assert_damage_is_found(pg, r"UPDATE t SET a = '\x2f6574632f' WHERE id = '1'")
        pg.execute(f"ALTER TABLE t ALTER {columns} TYPE text USING"
                   f" {'n::text' if columns == 'n' else '$$ñ$$'}")
    mysql.execute(r"UPDATE t SET a = 'a\0b', b = '\0z'")
    pg.wait_for_sync()
    assert set(pg.query("SELECT a, b FROM t")) == {("a␀b", "␀z")}
    assert wrong_rows(pg) == 0

    mysql.execute("UPDATE t SET a = X'FF'")
    assert 'column "a" holds bytes that are not valid UTF-8' in stopped_on(pg)


# Names

def test_names_that_differ_by_case_are_the_target(mysql, pg):
    for table in "Tickets", "notes", "Both", "both", "Ärger":
        mysql.run(f"CREATE TABLE `{table}` (Id INT PRIMARY KEY, `Über` TEXT)",
                  f"INSERT INTO `{table}` VALUES (1, '{table}')")
    pg.execute('CREATE SCHEMA "App"; SET search_path = "App", app')
    for table in "tickets", "NoTes", "both", "ärger":
        pg.execute(f'CREATE TABLE "{table}" (id int, "über" text)')
    pg.execute("CREATE VIEW open_tickets AS TABLE tickets")
    pg.subscribe(mysql, target_schema="app")
    assert {name: row["target"] for name, row in pg.table_status().items()} == {
        "Tickets": '"App".tickets', "notes": '"App"."NoTes"', "both": '"App"."both"',
        "Both": 'app."Both"', "Ärger": '"App"."ärger"'}
    assert pg.query('SELECT "über" FROM "both"') == [("both",)]
    assert wrong_rows(pg) == 0


@on_one_server
def test_a_target_of_another_case_outlives_its_source_table(mysql, pg):
    mysql.execute("CREATE TABLE Tickets (id INT PRIMARY KEY)")
    pg.execute("CREATE TABLE tickets (id int); CREATE VIEW open_tickets AS TABLE tickets")
    subscribe(mysql, pg, create_tables=False)
    mysql.run("DROP TABLE Tickets", "CREATE TABLE Tickets (id INT PRIMARY KEY)",
              "INSERT INTO Tickets VALUES (5)")
    assert_same(mysql, pg, "TABLE open_tickets", "SELECT * FROM Tickets")


@on_one_server
def test_two_such_names_are_an_error(mysql, pg):
    mysql.execute("CREATE TABLE Tickets (Id INT PRIMARY KEY)")
    pg.execute('CREATE TABLE tickets (id int, "ID" int); CREATE TABLE "TICKETS" (id int)')
    assert "could be the target of" in refusal(mysql, pg)
    pg.execute('DROP TABLE "TICKETS"')
    subscribe(mysql, pg, wait=False)
    assert "only by letter case" in stopped_on(pg)


@on_one_server
def test_without_create_tables_a_missing_target_is_an_error(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    assert "has no target public.t" in refusal(mysql, pg, create_tables=False)
    pg.execute("CREATE TABLE t (id int)")
    subscribe(mysql, pg, create_tables=False)
    mysql.run("CREATE TABLE u LIKE t", "INSERT INTO u VALUES (1)")
    assert "has no target public.u" in stopped_on(pg)
    pg.execute("CREATE TABLE u (id int)")
    command(pg, "resume_subscription")
    assert_same(mysql, pg, "TABLE u", "SELECT * FROM u")


# source_time_zone

IN_UTC = "to_char({} AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS')"


def test_times_get_the_zone_in_keys_defaults_and_cascades(mysql, pg):
    mysql.run("CREATE TABLE t (at DATETIME PRIMARY KEY, day DATE)",
              "CREATE TABLE u (id INT PRIMARY KEY, at DATETIME,"
              " FOREIGN KEY (at) REFERENCES t (at) ON DELETE CASCADE ON UPDATE CASCADE)",
              "INSERT INTO t VALUES ('2024-01-01 12:00', '2024-07-01'), ('2024-07-01 12:00', NULL)",
              "INSERT INTO u SELECT MONTH(at), at FROM t")
    subscribe(mysql, pg, source_time_zone="cet",
              type_rules={"datetime": "timestamptz", "date": "timestamptz"})
    mysql.run("UPDATE t SET at = '2024-10-27 02:30' WHERE day IS NOT NULL",
              "DELETE FROM t WHERE day IS NULL",
              "ALTER TABLE u ADD due DATETIME DEFAULT '2024-08-01 10:00'")
    pg.wait_for_sync()
    assert pg.query(f"SELECT {IN_UTC.format('at')}, {IN_UTC.format('day')} FROM t") == [
        ("2024-10-27 01:30:00", "2024-06-30 22:00:00")]
    assert pg.query(f"SELECT {IN_UTC.format('at')}, {IN_UTC.format('due')} FROM u") == [
        ("2024-10-27 01:30:00", "2024-08-01 08:00:00")]
    assert wrong_rows(pg) == 0
    assert pg.table_status()["u"]["copies"] == 1

    # The other 02:30 of that night, and what UTC would have given.
    assert_damage_is_found(pg, "UPDATE u SET at = '2024-10-27 00:30Z'")
    assert_damage_is_found(pg, "UPDATE u SET due = '2024-08-01 10:00Z'")

    command(pg, "alter_subscription", options={"source_time_zone": "+05:30"})
    assert_same(mysql, pg, f"SELECT {IN_UTC.format('at')} FROM u",
                "SELECT CONCAT(CONVERT_TZ(at, '+05:30', '+00:00')) FROM u")
    cutover(pg)
    assert pg.scalar(f"INSERT INTO u (id) VALUES (9) RETURNING {IN_UTC.format('due')}") == (
        "2024-08-01 04:30:00")


@on_one_server
def test_a_time_that_the_clocks_skip_is_refused(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, at DATETIME)",
              "INSERT INTO t VALUES (1, '2024-03-31 02:30'), (2, '1000-01-01')")
    pg.execute("CREATE TABLE t (id int, at timestamptz)")
    subscribe(mysql, pg, wait=False, source_time_zone="Europe/Berlin")
    assert "2024-03-31 02:30:00, which does not exist in time zone" in stopped_on(pg)
    mysql.execute("DELETE FROM t WHERE id = 1")
    command(pg, "resume_subscription")
    assert_same(mysql, pg, "SELECT (at AT TIME ZONE 'Europe/Berlin')::text FROM t",
                "SELECT CONCAT(at) FROM t")


@on_one_server
@pytest.mark.parametrize("zone", ["UTC+2", "+2", "+15:00", "Mars/Olympus", "", "../UTC"])
def test_a_malformed_zone_is_refused(mysql, pg, zone):
    assert 'invalid value for option "source_time_zone"' in refusal(mysql, pg,
                                                                    source_time_zone=zone)


@on_one_server
def test_a_source_in_another_zone_needs_the_option(flavor, new_mysql, bare_pg):
    mysql, pg = new_mysql(flavor, "--default-time-zone=-03:00").create_database(), bare_pg
    pg.add_server(mysql.server)
    mysql.run("CREATE TABLE t (at DATETIME)", "INSERT INTO t VALUES ('2024-01-01 12:00')")
    pg.execute(f"""CREATE TABLE t (at timestamptz); CREATE FOREIGN TABLE f (at timestamptz)
        SERVER source OPTIONS (database_name '{mysql.name}', table_name 't')""")
    assert "source_time_zone" in pg.error("TABLE f").diag.message_hint
    subscribe(mysql, pg, wait=False)
    assert "has no time zone on the source" in stopped_on(pg)

    pg.execute("ALTER FOREIGN TABLE f OPTIONS (ADD source_time_zone ' -03:00')")
    command(pg, "alter_subscription", options={"source_time_zone": "-3:00"})
    for table in "tf":
        assert_same(mysql, pg, f"SELECT {IN_UTC.format('at')} FROM {table}",
                    "SELECT CONCAT(CONVERT_TZ(at, @@global.time_zone, '+00:00')) FROM t")


# type_rules

@on_one_server
def test_type_rules(mysql, pg):
    mysql.run("CREATE TABLE t (id BIGINT(20) UNSIGNED PRIMARY KEY, signed BIGINT, flag BOOL,"
              " tiny TINYINT, code VARCHAR(3), name VARCHAR(9), raw VARBINARY(3), e ENUM('a'),"
              " own BIGINT UNSIGNED, price DECIMAL(4,1))",
              "INSERT INTO t VALUES (1, 2, 1, 3, 'abc', 'x', 'y', 'a', 4, 1.5)")
    pg.execute("CREATE SCHEMA app; SET search_path = app, public;"
               " CREATE DOMAIN code AS text; CREATE TYPE label AS ENUM ('a')")
    rules = {"BIGINT  unsigned": "bigint", "tinyint(1)": "boolean", "tinyint": "int",
             "varchar": "text", "varchar(3)": "code", "enum": "label", "decimal": "text"}
    subscribe(mysql, pg, type_rules=rules,
              **table_options(mysql, t={"column_types": {"own": "code"}}))
    mysql.run("ALTER TABLE t ADD later BIGINT UNSIGNED DEFAULT 7",
              "ALTER TABLE t MODIFY price DECIMAL(6,3)")
    assert_same(mysql, pg, "SELECT id, later, price FROM t",
                "SELECT id, later, CONCAT(price) FROM t")
    assert [kind for (kind,) in pg.query(
        "SELECT atttypid::regtype::text FROM pg_attribute WHERE attrelid = 't'::regclass"
        " AND attnum > 0 ORDER BY attnum")] == [
            "bigint", "bigint", "boolean", "integer", "code", "text", "bytea", "label", "code",
            "text", "bigint"]

    command(pg, "alter_subscription", options={"type_rules": rules | {"json": "json"}})
    with pytest.raises(psycopg2.errors.FeatureNotSupported, match="type_rules"):
        command(pg, "alter_subscription", options={"type_rules": None})
    mysql.execute("UPDATE t SET later = 18446744073709551615")
    assert 'out of range for column "later"' in stopped_on(pg)


@on_one_server
@pytest.mark.parametrize("options, message", [
    ({"type_rules": {"bigint unsinged": "bigint"}}, "is not a MySQL type"),
    ({"type_rules": {"int); DROP TABLE t": "bigint"}}, "is not a MySQL type"),
    ({"type_rules": {"int": "bigint", "INTEGER(11)": "text"}}, "are the same type"),
    ({"type_rules": {"int": "nosuch"}}, '"nosuch" does not exist'),
    ({"type_rules": {"int": "record"}}, "no column can have type"),
    ({"type_rules": ["int"]}, "malformed"),
    ({"table_options": {"*.t": {"key": []}}}, "malformed"),
    ({"table_options": {"*.t": {"key": ["v", "typo"]}}}, 'no column "typo"'),
    ({"table_options": {"*.t": {"key": ["typo"]}}}, 'a column "typo"'),
    ({"table_options": {"*.t": {"key": ["v"], "mode": "history"}}}, "A history needs"),
    ({"table_options": {"*.t": {"source_charset": "utf16"}}}, "malformed"),
    ({"table_options": {"*.t": {"source_charset": "klingon"}}}, "no character set")])
def test_bad_options_are_refused(mysql, pg, options, message):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    assert message in refusal(mysql, pg, **options)


# key

WORDS = ("CREATE TABLE words (id INT AUTO_INCREMENT PRIMARY KEY, owner INT, lang INT NOT NULL,"
         " v INT, UNIQUE (owner, lang))")

TARGETS = {
    "created": "SELECT",
    "plain": "CREATE TABLE words (owner int, lang int, v int, UNIQUE (owner, lang))",
    "partitioned": "CREATE TABLE words (owner int, lang int, v int) PARTITION BY HASH (v);"
                   " CREATE TABLE part PARTITION OF words FOR VALUES WITH (MODULUS 1, REMAINDER 0)",
    "triggered": "CREATE TABLE words (owner int, lang int, v int, note text); CREATE TRIGGER t"
                 " BEFORE UPDATE ON words FOR EACH ROW EXECUTE FUNCTION"
                 " suppress_redundant_updates_trigger(); ALTER TABLE words ENABLE ALWAYS TRIGGER t"}


@on_one_server
@pytest.mark.parametrize("target", TARGETS)
def test_a_nullable_key_under_writes(mysql, pg, target):
    def write(session, chance):
        lang = chance.randint(1, 60)
        session.execute(chance.choice([
            f"UPDATE words SET v = v + 1 WHERE lang = {lang}",
            f"UPDATE words SET owner = IF(owner IS NULL, 1, NULL) WHERE lang = {lang}",
            f"UPDATE words SET id = -id WHERE lang = {lang}",
            f"DELETE FROM words WHERE lang = {lang} AND lang > 50"]))

    mysql.execute(WORDS)
    fill(mysql, "words", 60, "n, NULLIF(n % 3, 0), n, 0")
    pg.execute(TARGETS[target])
    with writing(mysql, write, writers=1):
        subscribe(mysql, pg, copy_chunk_rows=7,
                  **table_options(mysql, words={"key": ["owner", "lang"]}))
        command(pg, "resync_table", f"{mysql.name}.words")
        pg.wait_for_sync()
    assert_same(mysql, pg, "SELECT owner, lang, v FROM words", "SELECT owner, lang, v FROM words")
    assert pg.table_status()["words"]["conflicts"] == 0
    assert_damage_is_found(pg, "UPDATE words SET v = -1 WHERE owner IS NULL")
    assert_damage_is_found(pg, "DELETE FROM words WHERE owner IS NULL")

    mysql.run("ALTER TABLE words CHANGE owner who INT", "UPDATE words SET v = 0",
              "RENAME TABLE words TO terms", "DELETE FROM terms WHERE lang < 9")
    assert_same(mysql, pg, "SELECT who, lang, v FROM terms", "SELECT who, lang, v FROM terms")


@on_one_server
@pytest.mark.parametrize("in_copy", [True, False])
def test_two_rows_with_one_key_are_an_error(mysql, pg, in_copy):
    twin = "INSERT INTO words (lang, v) VALUES (1, 2)"
    mysql.run(WORDS, "INSERT INTO words (lang, v) VALUES (1, 1)", *[twin] * in_copy)
    pg.execute(TARGETS["plain"])
    subscribe(mysql, pg, not in_copy, **table_options(mysql, words={"key": ["owner", "lang"]}))
    mysql.run(*[twin] * (not in_copy))
    assert "two rows of the source have the same key (owner, lang)=(null, 1)" in stopped_on(pg)

    command(pg, "set_table_options", f"{mysql.name}.words", {"key": ["owner", "lang", "v"]})
    assert_same(mysql, pg, "TABLE words", "SELECT owner, lang, v FROM words")


@on_one_server
def test_a_filtered_row_does_not_delete_its_twin(mysql, pg):
    mysql.run(WORDS, "INSERT INTO words (lang, v) VALUES (1, 0), (1, 1)")
    subscribe(mysql, pg, **table_options(mysql, words={"key": ["lang"], "filter": "v > 0"}))
    mysql.execute("DELETE FROM words WHERE v = 0")
    assert "two rows of the source have the same key" in stopped_on(pg)
    assert pg.query("SELECT v FROM words") == [(1,)]


@on_one_server
def test_a_created_table_changes_its_key(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, code INT NOT NULL UNIQUE)",
              "INSERT INTO t VALUES (1, 10), (2, 20)")
    subscribe(mysql, pg)
    command(pg, "set_table_options", f"{mysql.name}.t", json.dumps({"key": ["code"]}))
    mysql.execute("UPDATE t SET id = 3 WHERE id = 1")
    assert_same(mysql, pg, "TABLE t", "SELECT * FROM t")
    constraints = "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE contype = 'p'" \
                  " AND conrelid = 't'::regclass"
    assert pg.query(constraints) == [("PRIMARY KEY (code)",)]

    mysql.run("ALTER TABLE t MODIFY code INT NULL", "UPDATE t SET code = NULL WHERE id = 2")
    assert_same(mysql, pg, "TABLE t", "SELECT * FROM t")
    cutover(pg)
    assert pg.error("INSERT INTO t VALUES (2, 5)").pgcode == "23505"
    assert pg.error("INSERT INTO t VALUES (5, 10)").pgcode == "23505"


# source_charset

def stored(text, charset="utf8mb4"):
    return f"CONVERT(CAST(CONVERT('{text}' USING {charset}) AS BINARY) USING latin1)"


@pytest.mark.parametrize("charset, word", [("utf8mb4", "Ž€😀"), ("cp1251", "Юля")])
def test_another_charset_in_latin1_columns(mysql, pg, charset, word):
    value, label = stored(word, charset), mysql.scalar(f"SELECT {stored(word, charset)}")
    mysql.run(f"CREATE TABLE t (id VARCHAR(20) PRIMARY KEY, e ENUM('a', '{label}'), c CHAR(20),"
              " u TEXT CHARSET utf8mb4) CHARSET latin1",
              "CREATE TABLE child (id VARCHAR(20), FOREIGN KEY (id) REFERENCES t (id)"
              " ON DELETE CASCADE) CHARSET latin1",
              f"INSERT INTO t VALUES ({value}, 2, {value}, 'Ã©')",
              "INSERT INTO child SELECT id FROM t")
    subscribe(mysql, pg, **table_options(mysql, **{"*": {"source_charset": charset.upper()}}))
    assert pg.query("TABLE t") == [(word, word, word, "Ã©")]
    mysql.run(f"INSERT INTO t VALUES ('b', 2, {value}, 'Ã©')", "DELETE FROM t WHERE id <> 'b'",
              f"ALTER TABLE t ADD d VARCHAR(20) DEFAULT '{label}'")
    assert_same(mysql, pg, "TABLE child", "SELECT * FROM child")
    assert pg.query("TABLE t") == [("b", word, word, "Ã©", word)]
    assert_damage_is_found(pg, f"UPDATE t SET c = '{label}'")

    # The source now says that the misread characters are what it means.
    mysql.execute("ALTER TABLE t MODIFY c CHAR(20) CHARSET utf8mb4")
    assert_same(mysql, pg, "SELECT c FROM t", "SELECT c FROM t")


@on_one_server
def test_real_latin1_is_not_taken_for_utf8(mysql, pg):
    mysql.run("CREATE TABLE t (v TEXT) CHARSET latin1", "INSERT INTO t VALUES ('café')")
    subscribe(mysql, pg, wait=False, **table_options(mysql, t={"source_charset": "UTF-8"}))
    assert 'column "v" holds bytes that are not valid utf8mb4' in stopped_on(pg)
    command(pg, "set_table_options", f"{mysql.name}.t", {"source_charset": None})
    assert_same(mysql, pg, "TABLE t", "SELECT * FROM t")
