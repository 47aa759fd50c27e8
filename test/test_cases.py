"""The conformance cases of test/cases, with MySQL as the judge."""

import collections
import json
from decimal import Decimal
from pathlib import Path

import pytest

from harness import oracle
from harness.folder import dump_schema
from harness.postgres import quote
from harness.process import wait_until
from harness.scripts import Case

CASES = [Case.read(path) for path in sorted(Path(__file__).with_name("cases").glob("*.sql"))]


def each(cases):
    return pytest.mark.parametrize("case", [
        pytest.param(case, id=case.name, marks=pytest.mark.servers(*case.servers))
        for case in cases])


each_value_case = each(case for case in CASES
                       if case.name.startswith("value-") and not case.may_refuse)


@pytest.mark.servers("any")
def test_a_copy_of_a_table_that_the_stream_created_is_noticed(mysql, pg):
    case = Case("copies", [], False, ["CREATE TABLE seed (id INT)"],
                ["CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)",
                 "ALTER TABLE t ADD twice INT AS (id * 2)"])
    with pytest.raises(AssertionError, match="copied in the second half"):
        test_subscription(case, mysql, pg)


def assert_equal_or_refused(case, mysql, pg):
    """Returns the status of each table, or None if the subscription stopped as the case allows."""
    def stopped():
        status = pg.status()
        return status["state"] == "error" and "\nHINT: " in status["last_error"]

    if case.may_refuse:
        wait_until(lambda: stopped() or pg.scalar("SELECT mysql_cdc.wait_for_sync('sub', '0.2 s')"))
        if stopped():
            return None
    pg.wait_for_sync()
    tables = pg.table_status()
    assert tables.keys() == set(mysql.tables())
    for table, status in tables.items():
        if case.may_refuse and status["state"] == "unsupported":
            assert status["last_error"] and pg.status()["warning"]
        else:
            assert status["state"] == "streaming", status
            oracle.assert_table_copied(mysql, pg, table, check_types=True)
    return tables


@each(CASES)
def test_subscription(case, mysql, pg):
    mysql.run(*case.before)
    pg.subscribe(mysql, wait=False)
    first = assert_equal_or_refused(case, mysql, pg)
    if first is None:
        return
    assert all(status["copies"] <= 1 for status in first.values())

    # A drop would hide a copy from the counters, so log each one. A rename carries its count over
    # to a new row, in the transaction that inserts it.
    pg.execute("""
        CREATE TABLE public.counted (op text, name text, xid bigint DEFAULT txid_current());
        CREATE FUNCTION public.note() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO public.counted VALUES (TG_OP, NEW.table_name); RETURN NULL; END';
        CREATE TRIGGER note_row AFTER INSERT ON mysql_cdc.subscription_tables FOR EACH ROW
            EXECUTE FUNCTION public.note();
        CREATE TRIGGER note_copy AFTER UPDATE ON mysql_cdc.subscription_tables FOR EACH ROW
            WHEN (NEW.copies > OLD.copies) EXECUTE FUNCTION public.note();
        ALTER TABLE mysql_cdc.subscription_tables
            ENABLE ALWAYS TRIGGER note_row, ENABLE ALWAYS TRIGGER note_copy;
        CREATE VIEW public.copied AS SELECT name, xid FROM public.counted WHERE op = 'UPDATE'
            EXCEPT SELECT name, xid FROM public.counted WHERE op = 'INSERT'""")
    mysql.run(*case.stream)
    second = assert_equal_or_refused(case, mysql, pg) or {}

    # Either of these would hide a wrong decoder.
    copied = pg.query("SELECT name FROM public.copied")
    assert case.may_copy_again or not copied, f"{copied} copied in the second half"
    for table, status in second.items():
        assert status["conflicts"] == 0, f"{table} had conflicts"


def replay(changes):
    """The rows that are left after a series of (op, row)."""
    rows = collections.Counter()
    for op, row in changes:
        if op.startswith("+"):
            rows[row] += 1
        else:
            assert rows[row] > 0, f"{op} of a row that is not there: {row!r:.500}"
            rows[row] -= 1
    return rows.elements()


def read_through_foreign_table(mysql, pg, table, into, **start):
    """Stores the changelog in a local table, checks it against MySQL and returns its columns."""
    columns = oracle.columns(mysql, table)
    declarations = ", ".join(f"{quote(c.local_name)} {c.local_type}" for c in columns)
    options = pg.option_list({"database_name": mysql.name, "table_name": table, **start})
    pg.execute(f"""
        CREATE FOREIGN TABLE log (_op text OPTIONS (metadata 'op'), {declarations})
            SERVER source OPTIONS ({options});
        CREATE TABLE {into} AS SELECT row_number() OVER () AS _n, * FROM log;
        DROP FOREIGN TABLE log""")
    ops = [op for (op,) in pg.query(f"SELECT _op FROM {into} ORDER BY _n")]
    rows = oracle.found_rows(pg, f"{into} ORDER BY _n", columns)
    oracle.assert_same_rows(replay(zip(ops, rows)), oracle.expected_rows(mysql, table, columns),
                            f"the changelog of {table} from {start}")
    return columns


def parsed(rows):
    return [(op, json.loads(text, parse_float=Decimal)) for op, text in rows]


def as_jsonb(column):
    name = quote(column.local_name)
    if column.kind is oracle.GEOMETRY:
        return f"upper(encode({name}, 'hex')) AS {name}"
    return name


@each_value_case
def test_foreign_table_and_changes(case, mysql, pg):
    start = mysql.position()
    mysql.run(*case.before, *case.stream)

    for table in mysql.tables():
        read_through_foreign_table(mysql, pg, table, "present")
        columns = read_through_foreign_table(mysql, pg, table, "logged",
                                             source_offset_file=start.file,
                                             source_offset_pos=start.pos)

        # The oracle has accepted those typed rows, so changes() must give their to_jsonb().
        expected = pg.query(f"""
            SELECT _op, to_jsonb(r)::text
            FROM logged, LATERAL (SELECT {', '.join(map(as_jsonb, columns))}) r ORDER BY _n""")
        found = pg.query("""
            SELECT side || upper(left(op, 1)), image::text
            FROM mysql_cdc.changes('source', %s, %s, tables => %s) WITH ORDINALITY,
                 LATERAL (VALUES (1, '-', before), (2, '+', after)) images (n, side, image)
            WHERE image IS NOT NULL ORDER BY ordinality, n""",
                         (*start, [f"{mysql.name}.`{table}`"]))
        assert parsed(found) == parsed(expected)
        pg.execute("DROP TABLE present, logged")


@each_value_case
@pytest.mark.servers("8.4", "mariadb")
def test_files_give_what_the_server_gives(case, mysql, pg, folder):
    mysql.run(*case.before)
    schema = folder.save("schema.sql", dump_schema(mysql.server, "--databases", mysql.name))
    folder.copy()
    start = mysql.rotate()
    mysql.run(*case.stream)
    first, *_ = folder.copy()
    folder.add_server(pg, "files")

    # Only a server can compute the virtual columns that the log has wrong.
    lost = [name for (name,) in mysql.query(
        "SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE()"
        " AND extra LIKE '%VIRTUAL%'") if "virtual" in case.name]

    def rows(server, *start):
        return pg.query("""
            SELECT (to_jsonb(c) - '{before,after}'::text[])::text, (before - lost)::text,
                   (after - lost)::text
            FROM mysql_cdc.changes(%s, %s, %s) c, CAST(%s AS text[]) lost""",
                        (server, *(start or (None, None)), lost))

    assert rows("files") == rows("source") != []
    first.unlink()
    folder.add_server(pg, "files", schema_file=schema)
    if b"'?" in schema.read_bytes():  # The dump has lost a label.
        assert "labels" in pg.error("SELECT * FROM mysql_cdc.changes('files')").pgerror
    else:
        assert rows("files") == rows("source", *start)


@each_value_case
@pytest.mark.servers("8.4", "mariadb")
def test_debezium_log_gives_its_snapshot(case, mysql, pg):
    mysql.run(*case.before, *case.stream)

    def rows(mode):
        values = pg.query("SELECT topic, value FROM mysql_cdc.debezium_changes('source',"
                          " options => jsonb_build_object('startup_mode', %s))"
                          " WHERE value IS NOT NULL", (mode,))
        return sorted(replay((side, (topic, json.dumps(value["payload"][image])))
                             for topic, value in values
                             for side, image in (("-", "before"), ("+", "after"))
                             if value["payload"].get(image)))

    assert rows("earliest") == rows("initial") != []


@each_value_case
@pytest.mark.servers("8.4", "mariadb")
def test_as_of(case, mysql, pg):
    """Without a key, a row is taken back only if the log and a query give the very same values."""
    mysql.run(*case.before, *case.stream)
    for table in mysql.tables():
        columns = oracle.columns(mysql, table)
        expected = oracle.expected_rows(mysql, table, columns)
        twin = f"{table}_twin"
        mysql.run("SET sql_mode = 'ALLOW_INVALID_DATES'",
                  f"CREATE TABLE `{twin}` AS SELECT * FROM `{table}`")
        twin_columns = oracle.columns(mysql, twin)
        twin_rows = oracle.expected_rows(mysql, twin, twin_columns)
        file, pos = mysql.position()
        mysql.run(f"INSERT INTO `{twin}` SELECT * FROM `{table}`", f"DELETE FROM `{table}`")
        pg.execute(f"IMPORT FOREIGN SCHEMA {mysql.name} LIMIT TO ({quote(table)}, {quote(twin)})"
                   f" FROM SERVER source INTO public"
                   f" OPTIONS (as_of_file '{file}', as_of_pos '{pos}')")
        oracle.assert_same_rows(oracle.found_rows(pg, quote(table), columns), expected, table)
        oracle.assert_same_rows(oracle.found_rows(pg, quote(twin), twin_columns), twin_rows, twin)
