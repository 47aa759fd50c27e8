"""on_error "reject_row": a row that does not fit is put aside, and all others stay right."""

import contextlib
import random

import psycopg2
import pymysql
import pytest

from harness import oracle
from harness.seeds import SEED
from harness.syncing import command, fill, stopped_on, table_options, writing

REJECT = {"on_error": "reject_row"}
anywhere = pytest.mark.servers("any")


def rejected(pg):
    pg.wait_for_sync()
    rows = pg.records("SELECT * FROM mysql_cdc.rejected_rows ORDER BY rejected_at")
    assert pg.status()["rejected_rows"] == len(rows)
    return rows


def rejected_images(pg):
    return [row["after"] for row in rejected(pg)]


def prepare(mysql, pg, source, local):
    mysql.execute(f"CREATE TABLE t ({source})")
    pg.execute(f"CREATE SCHEMA {mysql.name}; CREATE TABLE {mysql.name}.t ({local})")
    return f"{mysql.name}.t"


@anywhere
def test_a_row_is_rejected_counted_and_tried_again(mysql, pg):
    t = prepare(mysql, pg, "id INT PRIMARY KEY, v INT",
                "id int PRIMARY KEY, v int CONSTRAINT positive CHECK (v > 0)")
    mysql.execute("INSERT INTO t VALUES (1, 1), (2, -2)")
    pg.subscribe(mysql, options=REJECT)
    position = mysql.position()
    mysql.run("BEGIN", "INSERT INTO t VALUES (3, 3)", "UPDATE t SET v = -1 WHERE id = 1",
              "INSERT INTO t VALUES (4, 4)", "COMMIT")
    assert [(row["table_name"], row["before"], row["after"], row["pos"], row["sqlstate"])
            for row in rejected(pg)] == [
        ("t", None, {"id": 2, "v": -2}, None, "23514"),
        ("t", {"id": 1, "v": 1}, {"id": 1, "v": -1}, position.pos, "23514")]
    assert pg.query(f"SELECT * FROM {t} ORDER BY 1") == [(1, 1), (3, 3), (4, 4)]
    assert "rejected_rows" in pg.status()["warning"]
    assert pg.query("SELECT missing, extra, different FROM mysql_cdc.verify('sub')") == [(1, 0, 1)]
    with pytest.raises(psycopg2.Error, match=r"(?s)has 2 rejected rows.*retry_rejected_rows"):
        command(pg, "cutover")

    assert command(pg, "retry_rejected_rows") == 2
    assert sorted(row["id"] for row in rejected_images(pg)) == [1, 2]
    pg.execute(f"ALTER TABLE {t} DROP CONSTRAINT positive")
    assert command(pg, "retry_rejected_rows", t) == 2
    assert not rejected(pg) and pg.status()["warning"] is None
    oracle.assert_copied(mysql, pg)


@anywhere
def test_a_later_change_does_not_build_on_the_old_version(mysql, pg):
    t = prepare(mysql, pg, "id INT PRIMARY KEY, v INT, big TEXT",
                "id int PRIMARY KEY, v int CHECK (v > 0), big text")
    mysql.execute("INSERT INTO t VALUES (1, 1, REPEAT('a', 5000)), (2, 2, 'a')")
    pg.subscribe(mysql, options={**REJECT, "on_conflict": "stop"})
    mysql.execute("UPDATE t SET v = -1, big = REPEAT('b', 5000)")
    assert len(rejected(pg)) == 2
    command(pg, "alter_subscription", options={"on_error": "stop"})
    mysql.execute("UPDATE t SET v = 1 WHERE id = 1")
    assert len(rejected(pg)) == 1
    assert pg.query(f"SELECT left(big, 1) FROM {t} ORDER BY id") == [("b",), ("a",)]
    mysql.run("SET binlog_row_image = MINIMAL", "UPDATE t SET v = 2 WHERE id = 2")
    assert not rejected(pg)
    oracle.assert_copied(mysql, pg)


@anywhere
def test_a_cascade_passes_through_a_rejected_row(mysql, pg):
    mysql.run("CREATE TABLE a (id INT PRIMARY KEY)", "INSERT INTO a VALUES (1)",
              *(f"CREATE TABLE {child} (id INT PRIMARY KEY, up INT,"
                f" FOREIGN KEY (up) REFERENCES {parent} (id) ON DELETE CASCADE)"
                for child, parent in ("ba", "cb")))
    pg.subscribe(mysql, options=REJECT)
    pg.execute(f"ALTER TABLE {mysql.name}.b ADD CHECK (id > 0)")
    mysql.run("INSERT INTO b VALUES (-1, 1)", "INSERT INTO c VALUES (1, -1)")
    assert len(rejected(pg)) == 1
    mysql.execute("DELETE FROM a")
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)


@anywhere
def test_a_deferred_constraint_rejects_no_row_that_only_passes_through(mysql, pg):
    t = prepare(mysql, pg, "id INT PRIMARY KEY, v INT",
                "id int PRIMARY KEY CHECK (id < 9), v int UNIQUE DEFERRABLE")
    mysql.execute("INSERT INTO t VALUES (1, 1), (2, 2)")
    pg.subscribe(mysql, options=REJECT)
    mysql.run("BEGIN", "UPDATE t SET v = 3 - v", "INSERT INTO t VALUES (9, 9)", "COMMIT")
    assert rejected_images(pg) == [{"id": 9, "v": 9}]
    assert pg.query(f"SELECT * FROM {t} ORDER BY 1") == [(1, 2), (2, 1)]
    mysql.execute("INSERT INTO t VALUES (3, 1)")
    assert "t_v_key" in stopped_on(pg)


@anywhere
def test_keys_that_become_one_still_stop(mysql, pg):
    prepare(mysql, pg, "id VARCHAR(3) PRIMARY KEY", "id int PRIMARY KEY")
    mysql.execute("INSERT INTO t VALUES ('1'), ('01')")
    pg.subscribe(mysql, wait=False, options=REJECT)
    assert pg.wait_for_state("error")["sqlstate"] == "23505"


@anywhere
def test_a_history_keeps_its_entries_until_they_are_tried_again(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t VALUES (1, 1), (2, 2)")
    t = f"{mysql.name}.t"
    pg.subscribe(mysql, options={**REJECT, **table_options(
        mysql, t={"mode": "history", "column_types": {"v": "smallint"}})})
    pg.execute(f"ALTER TABLE {t} ADD CHECK (v > 0)")
    mysql.run("UPDATE t SET v = 99999 WHERE id = 1", "UPDATE t SET v = 3 WHERE id = 1",
              "UPDATE t SET v = -2 WHERE id = 2", "INSERT INTO t VALUES (4, 4)")
    assert rejected_images(pg) == [{"id": 1, "v": 99999}, {"id": 2, "v": -2}]
    command(pg, "retry_rejected_rows")
    assert rejected_images(pg) == [{"id": 2, "v": -2}]
    assert pg.query(f"SELECT id, v FROM {t} ORDER BY _id") == [(1, 1), (2, 2), (1, 3), (4, 4)]


@anywhere
def test_secrets_stay_out_and_the_rest_survives_a_dump_for_the_owner(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT, pin TEXT, mail TEXT, later TEXT)",
              "INSERT INTO t VALUES (1, 99999, 'secret1', 'secret2', 'secret3')")
    t = f"{mysql.name}.t"
    pg.subscribe(mysql, options={**REJECT, **table_options(mysql, t={
        "exclude_columns": ["pin"], "transform": {"mail": "md5(mail)"},
        "column_types": {"v": "smallint"}})})
    pg.execute(f"ALTER TABLE {t} ADD CHECK (v > 0)")
    mysql.execute("INSERT INTO t VALUES (2, -1, 'secret1', 'secret2', 'secret3')")
    stored = ("SELECT string_agg(r, '') FROM (SELECT r::text FROM mysql_cdc.rejections r"
              " UNION ALL SELECT e::text FROM mysql_cdc.event_log e) s")
    assert len(rejected(pg)) == 2
    assert [f"secret{n}" in pg.scalar(stored) for n in (1, 2, 3)] == [False, False, True]
    pg.execute("BEGIN")
    command(pg, "set_table_options", t, {"exclude_columns": ["pin", "later"]})
    assert "secret" not in pg.scalar(stored)
    pg.execute("COMMIT")
    mysql.execute("ALTER TABLE t MODIFY pin VARCHAR(20) DEFAULT 'secret1'")
    assert sorted(rejected_images(pg), key=lambda row: row["id"]) == [
        {"id": 1, "v": 99999}, {"id": 2, "v": -1}]
    assert "secret" not in pg.scalar(stored)

    both = "SELECT * FROM mysql_cdc.rejected_rows", "SELECT * FROM mysql_cdc.events"
    command(pg, "pause_subscription")
    role = f"other_{pg.name}"
    pg.execute(f"CREATE ROLE {role} LOGIN IN ROLE mysql_cdc_admin, pg_monitor")
    with pg.connect(role) as other:
        assert other.status()["rejected_rows"] == 2
        assert [other.query(sql) for sql in both] == [[], []]
    with pg.server.restore(pg.server.dump(pg.name), f"{pg.name}_restored") as restored:
        for sql in both:
            assert sorted(restored.query(sql), key=str) == sorted(pg.query(sql), key=str) != []
        mysql.execute("UPDATE t SET v = 1 WHERE id = 2")
        command(restored, "resume_subscription")
        assert rejected_images(restored) == [{"id": 1, "v": 99999}]
    pg.server.drop_database(f"{pg.name}_restored")


@pytest.mark.servers("8.4", "mariadb")
def test_every_row_is_either_here_or_rejected(mysql, pg):
    """Random writes run through the first copy and a second one.  MySQL says which rows fit."""
    local = "id smallint, v smallint CHECK (v >= 0), w int"
    pg.execute(f"CREATE SCHEMA {mysql.name}; SET search_path = {mysql.name};"
               f"CREATE TABLE keyed ({local}, PRIMARY KEY (id)); CREATE TABLE keyless ({local});"
               f"CREATE TABLE soft ({local}, PRIMARY KEY (id), _deleted_at timestamptz);"
               f"CREATE TABLE parted ({local}, PRIMARY KEY (id)) PARTITION BY RANGE (id);"
               "CREATE TABLE part PARTITION OF parted DEFAULT")
    tables = ["keyed", "keyless", "soft", "parted"]
    for table in tables:
        key = "" if table == "keyless" else "PRIMARY KEY"
        mysql.execute(f"CREATE TABLE {table} (id INT {key}, v INT, w INT)")
        fill(mysql, table, 40,
             "IF(n MOD 13, n, n + 40000), ELT(1 + n MOD 5, 1, 2, 3, -1, 40000), n")

    def write(session, chance):
        table = chance.choice(tables)
        old, new = (chance.randrange(45) + chance.choice([0, 0, 0, 0, 40000]) for _ in "12")
        value = chance.choice([1, 2, 3, -1, 40000])
        session.execute(chance.choice([
            f"INSERT INTO {table} VALUES ({new}, {value}, 0)",
            f"UPDATE {table} SET v = {value} WHERE id = {old}",
            f"UPDATE {table} SET w = w + 1 WHERE id = {old}",
            f"UPDATE {table} SET id = {new}, v = {value} WHERE id = {old}",
            f"DELETE FROM {table} WHERE id = {old} LIMIT 1"]))

    def check(exactly):
        entries = rejected(pg)
        for table in tables:
            rows = mysql.query(f"SELECT id, v, w FROM {table}")
            unfit = sorted(row for row in rows if row[0] > 32767 or not 0 <= row[1] <= 32767)
            listed = sorted(tuple(entry["after"][name] for name in ("id", "v", "w"))
                            for entry in entries if entry["table_name"] == table)
            assert listed == unfit if exactly else set(listed) >= set(unfit), table
            here = pg.query(f"SELECT id, v, w FROM {table}" +
                            (" WHERE _deleted_at IS NULL" if table == "soft" else ""))
            stale = set() if table == "keyless" else {row[0] for row in unfit}
            assert sorted(row for row in here if row[0] not in stale) == sorted(
                row for row in rows if row not in unfit), table
            assert pg.table_status()[table]["conflicts"] == 0

    with writing(mysql, write, writers=1, pause=0.01):
        pg.subscribe(mysql, options={**REJECT, "copy_chunk_rows": 15,
                                     **table_options(mysql, soft={"mode": "soft_delete"})})
        command(pg, "retry_rejected_rows")
        pg.wait_for_sync()
    check(exactly=False)
    command(pg, "resync_table", f"{mysql.name}.*")
    check(exactly=True)
    chance = random.Random(SEED)
    for _ in range(300):
        with contextlib.suppress(pymysql.IntegrityError):
            write(mysql, chance)
    check(exactly=True)


@pytest.mark.servers("8.4", "mariadb")
@pytest.mark.parametrize("change", ["UPDATE a SET id = 200 WHERE id = 2",
                                    "DELETE FROM a WHERE id = 2"])
def test_a_row_that_a_cascade_makes_unfit_is_rejected(mysql, pg, change):
    mysql.run("CREATE TABLE a (id INT PRIMARY KEY)", "INSERT INTO a VALUES (1), (2)",
              "CREATE TABLE b (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES a (id)"
              " ON DELETE SET NULL ON UPDATE CASCADE)", "INSERT INTO b VALUES (1, 1), (2, 2)")
    pg.subscribe(mysql, options=REJECT)
    pg.execute(f"ALTER TABLE {mysql.name}.b ADD CONSTRAINT low CHECK (coalesce(up, 9) < 9)")
    mysql.run("BEGIN", "UPDATE a SET id = 3 WHERE id = 1", change, "COMMIT")
    assert rejected_images(pg) == [{"id": 2, "up": mysql.scalar("SELECT up FROM b WHERE id = 2")}]
    assert pg.query(f"SELECT * FROM {mysql.name}.b") == [(1, 3)]
    pg.execute(f"ALTER TABLE {mysql.name}.b DROP CONSTRAINT low")
    command(pg, "retry_rejected_rows")
    assert rejected(pg) == []
    oracle.assert_copied(mysql, pg)


@anywhere
def test_a_repaired_row_without_a_key_is_no_longer_taken_for_rejected(mysql, pg):
    mysql.execute("CREATE TABLE t (v INT)")
    t = f"{mysql.name}.t"
    pg.subscribe(mysql, options=REJECT)
    pg.execute(f"ALTER TABLE {t} ADD CONSTRAINT positive CHECK (v > 0)")
    mysql.execute("INSERT INTO t VALUES (-1)")
    pg.wait_for_sync()
    pg.execute(f"ALTER TABLE {t} DROP CONSTRAINT positive")
    command(pg, "verify", repair=True)
    mysql.execute("DELETE FROM t")
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)
