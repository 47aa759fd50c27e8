"""The harness notices what it is there to notice."""

import os
import signal

import psycopg2
import pytest

from harness import REPOSITORY, Installation, oracle, wait_until
from harness.process import run, scratch_folder


@pytest.mark.parametrize("damage", [
    "DELETE FROM t WHERE ctid = '(0,1)'",
    "UPDATE t SET f = 0.123457",
    "UPDATE t SET s = 'a'",
    "UPDATE t SET d = '2021-03-03'",
    "UPDATE t SET j = '[1]'",
    "UPDATE t SET tags = '{x}'",
    "ALTER TABLE t ADD more int",
    "ALTER TABLE t ALTER xmin_ TYPE integer",
])
@pytest.mark.servers("8.4")
def test_the_oracle_sees_a_damaged_copy(mysql, bare_pg, damage):
    mysql.run("SET sql_mode = 'ALLOW_INVALID_DATES'",
              "CREATE TABLE t (xmin INT UNSIGNED, f FLOAT, s VARCHAR(5), d DATE, j JSON,"
              " tags SET('x', 'y'))",
              *["INSERT INTO t VALUES (1, 0.1234567, 'a\\0b', '2021-02-31', '[true]', 3)"] * 2)
    bare_pg.execute("""
        CREATE TABLE t (xmin_ bigint, f real, s varchar(5), d date, j jsonb, tags text[]);
        INSERT INTO t SELECT 1, 0.1234567, 'a\u2400b', NULL, '[true]', '{x,y}'
        FROM generate_series(1, 2)""")
    oracle.assert_copied(mysql, bare_pg, "public", check_types=True)

    bare_pg.execute(damage)
    with pytest.raises(AssertionError):
        oracle.assert_copied(mysql, bare_pg, "public", check_types=True)


def test_the_account_has_only_the_three_grants(mysql):
    ((grant,),) = mysql.query("SHOW GRANTS FOR cdc")
    assert grant.replace("BINLOG MONITOR", "REPLICATION CLIENT").startswith(
        "GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO")


def test_a_crashed_backend_is_noticed(new_postgres):
    server = new_postgres()
    with server.connect() as session:
        os.kill(session.scalar("SELECT pg_backend_pid()"), signal.SIGABRT)
        wait_until(server.crashes)
    server.kill()
    server.log_path.write_text("")


@pytest.mark.skipif("USE_ASSERT_CHECKING" not in os.environ.get("COPT", ""),
                    reason="needs COPT=-DUSE_ASSERT_CHECKING")
def test_a_failed_assertion_is_noticed(new_postgres):
    """Also on a PostgreSQL that was built without assertions."""
    installation = Installation.default()
    library = installation.pkglibdir / "mysql_cdc.so"
    assert "ExceptionalCondition" in run(["nm", "--dynamic", "--undefined-only", library])

    folder = scratch_folder("assertion")
    (folder / "fails.c").write_text("""
        #include "postgres.h"
        #include "fmgr.h"
        PG_MODULE_MAGIC;
        extern PGDLLEXPORT void _PG_init(void);
        void _PG_init(void) { Assert(1 > 2); }""")
    run(["make", "-s", f"PG_CONFIG={installation.pg_config}", "--eval",
         f"fails: ; $(CC) $(CFLAGS) $(CPPFLAGS) -shared -o {folder}/fails.so {folder}/fails.c",
         "fails"], cwd=REPOSITORY)
    server = new_postgres()
    with server.connect() as session, pytest.raises(psycopg2.OperationalError):
        session.execute(f"LOAD '{folder}/fails.so'")
    assert "1 > 2" in wait_until(server.crashes)[0]
    server.kill()
    server.log_path.write_text("")
