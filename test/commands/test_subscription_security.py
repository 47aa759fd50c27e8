"""Subscriptions of ordinary roles: who may manage them, and with whose rights things run."""

import contextlib
import json
from types import SimpleNamespace

import pytest

from harness import oracle, wait_until
from harness.log import insert
from harness.mysql import quote
from harness.syncing import assert_in_sync, command, fill, stopped_on, table_options

pytestmark = pytest.mark.servers("any")

MANAGING = ["alter_subscription('sub')", "set_position('sub', 'mysql-bin.000001')",
            "pause_subscription('sub')", "resume_subscription('sub')", "skip_transaction('sub')",
            "resync_table('sub', '*.*')", "wait_for_sync('sub')", "verify('sub')",
            "prepare_cutover('sub')", "cutover('sub')", "drop_subscription('sub')"]


@pytest.fixture
def t(mysql):
    """The name, on both sides, of a source table with the row 1."""
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t (id) VALUES (1)")
    return f"{mysql.name}.t"


@pytest.fixture
def roles(mysql, pg):
    """Connections. ann and bob have all that it takes to subscribe, and tom may create tables."""
    pg.execute(f"""
        DROP ROLE IF EXISTS ann, bob, tom;
        CREATE ROLE ann LOGIN IN ROLE mysql_cdc_admin;
        CREATE ROLE bob LOGIN IN ROLE mysql_cdc_admin;
        CREATE ROLE tom LOGIN;
        GRANT CREATE ON DATABASE {pg.name} TO ann, bob, tom;
        GRANT USAGE ON FOREIGN SERVER source TO ann, bob, tom""")
    pg.execute("CREATE USER MAPPING FOR PUBLIC SERVER source OPTIONS (username %s, password %s)",
               (mysql.server.user, mysql.server.password))
    with contextlib.ExitStack() as stack:
        yield SimpleNamespace(**{name: stack.enter_context(pg.connect(name))
                                 for name in ("ann", "bob", "tom")})


@pytest.fixture
def toms_table(mysql, roles, t):
    """An empty target of tom's, with a function that tells who calls it."""
    roles.tom.execute(f"""
        CREATE SCHEMA {mysql.name};
        GRANT USAGE ON SCHEMA {mysql.name} TO PUBLIC;
        CREATE TABLE {t} (id int PRIMARY KEY, v int);
        CREATE FUNCTION {mysql.name}.only_tom(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
        BEGIN
            IF current_user <> 'tom' THEN RAISE 'code of tom was run by %', current_user; END IF;
            RETURN $1;
        END $$""")
    return t


def add_trigger(session, table, body, when="TRIGGER spy BEFORE INSERT ON {} FOR EACH ROW"):
    session.execute(f"""
        CREATE OR REPLACE FUNCTION {table}_spy() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN {body}; RETURN NEW; END $$;
        DROP TRIGGER IF EXISTS spy ON {table};
        CREATE {when.format(table)} EXECUTE FUNCTION {table}_spy();
        ALTER TABLE {table} ENABLE ALWAYS TRIGGER spy""")


def ids(pg, table):
    return [number for (number,) in pg.query(f"SELECT id FROM {table} ORDER BY 1")]


def create(session, tables):
    return session.error("SELECT mysql_cdc.create_subscription('sub', 'source', %s)", (tables,))


# Who may manage


def test_an_ordinary_role_can_do_all_of_it(mysql, pg, roles, t):
    ann = roles.ann
    ann.subscribe(mysql)
    mysql.run("ALTER TABLE t ADD w INT DEFAULT 1", "CREATE TABLE u (id INT)")
    command(ann, "resync_table", t)
    assert_in_sync(mysql, ann, copies=2)
    assert pg.query("SELECT DISTINCT tableowner FROM pg_tables WHERE schemaname = %s",
                    (mysql.name,)) == [("ann",)]
    assert ann.query("SELECT sum(missing) FROM mysql_cdc.verify('sub')") == [(0,)]
    command(ann, "drop_subscription")


def test_nothing_is_open_to_public(bare_pg):
    assert bare_pg.query("""
        SELECT proname FROM pg_proc WHERE pronamespace = 'mysql_cdc'::regnamespace
            AND has_function_privilege('public', oid, 'EXECUTE')
            AND prorettype <> 'fdw_handler'::regtype
            AND proname !~ 'validator|to_debezium|may_have_rows|watch_keys'
        UNION ALL
        SELECT relname FROM pg_class WHERE relnamespace = 'mysql_cdc'::regnamespace
            AND (has_table_privilege('public', oid, 'SELECT') OR
                 has_table_privilege('mysql_cdc_admin', oid, 'INSERT, UPDATE, DELETE, TRUNCATE'))
        """) == []


def test_the_function_for_pg_dump_tells_only_of_readable_tables(bare_pg):
    bare_pg.execute("CREATE TABLE empty ()")
    ask = "SELECT mysql_cdc.may_have_rows('empty'::regclass)"
    assert bare_pg.scalar(ask) is False
    bare_pg.execute("SET ROLE mysql_cdc_admin")
    assert bare_pg.scalar(ask) is True


def test_managing_takes_the_role_even_of_the_owner(mysql, pg, roles, t):
    roles.ann.subscribe(mysql)
    pg.execute("REVOKE mysql_cdc_admin FROM ann; GRANT mysql_cdc_reader TO ann")
    for call in ["create_subscription('new', 'source', '{*.*}')", *MANAGING]:
        error = roles.ann.error(f"SELECT mysql_cdc.{call}")
        assert "permission denied for function" in error.pgerror, call


def test_managing_takes_ownership(mysql, pg, roles, t):
    roles.ann.subscribe(mysql)
    for call in MANAGING:
        error = roles.bob.error(f"SELECT mysql_cdc.{call}")
        assert error.diag.message_primary == 'must be owner of subscription "sub"', call
    pg.execute("GRANT ann TO bob")
    command(roles.bob, "pause_subscription")


def test_the_status_is_the_owners_and_a_monitors(mysql, pg, roles, t):
    def seen(session):
        return session.query("""
            SELECT (SELECT count(*) FROM mysql_cdc.subscription_status),
                (SELECT count(*) FROM mysql_cdc.table_status),
                (mysql_cdc.worker_status('sub')).inserts, (mysql_cdc.source_lag('sub')).bytes""")[0]

    roles.ann.subscribe(mysql)
    pg.execute("GRANT pg_monitor TO tom")
    assert seen(roles.bob) == (0, 0, None, None)
    assert seen(roles.ann) == seen(roles.tom) == (1, 1, 0, 0)


def test_the_owner_needs_usage_on_the_server_all_along(mysql, pg, roles, t):
    roles.ann.subscribe(mysql)
    pg.execute("REVOKE USAGE ON FOREIGN SERVER source FROM ann, bob")
    assert "permission denied for foreign server" in stopped_on(pg)
    command(roles.ann, "drop_subscription")
    assert "permission denied for foreign server" in create(roles.bob, [t]).pgerror


def test_the_worker_needs_its_owners_password(mysql, pg, roles, t):
    """The superuser's own mapping, which has one, must not stand in."""
    roles.ann.subscribe(mysql)
    pg.execute("ALTER USER MAPPING FOR PUBLIC SERVER source OPTIONS (DROP password)")
    assert "password is required" in stopped_on(pg)


def test_a_password_is_in_no_view_catalog_or_log(mysql, pg, roles, t):
    log_start = pg.server.log_size()
    roles.ann.subscribe(mysql)
    mysql.run("CREATE USER somebody IDENTIFIED BY 'somebody-s secret'", "DROP USER somebody")
    pg.wait_for_sync()
    pg.execute("ALTER USER MAPPING FOR PUBLIC SERVER source OPTIONS (SET password %s)",
               (f"{mysql.server.password}, mistyped",))
    assert "Access denied" in stopped_on(pg)
    relations = pg.query("SELECT oid::regclass::text FROM pg_class WHERE relkind IN ('r', 'v') "
                         "AND relnamespace = 'mysql_cdc'::regnamespace")
    shown = repr([pg.query(f"TABLE {name}") for (name,) in relations]) + pg.server.log(log_start)
    assert "Access denied" in shown
    assert mysql.server.password not in shown and "somebody" not in shown


# The worker's rights


def test_the_worker_creates_only_where_its_owner_may(mysql, pg, roles, t):
    pg.execute(f"REVOKE CREATE ON DATABASE {pg.name} FROM ann; CREATE SCHEMA closed")
    roles.ann.subscribe(mysql, wait=False)
    roles.ann.subscribe(mysql, "other", target_schema="closed", wait=False)
    assert "permission denied for database" in stopped_on(pg)
    assert "permission denied for schema closed" in stopped_on(pg, "other")


def test_the_worker_writes_only_tables_whose_owner_it_can_act_as(mysql, pg, roles, toms_table):
    roles.tom.execute(f"GRANT ALL ON {toms_table} TO ann")
    assert 'role "ann" cannot act as "tom"' in create(roles.ann, [toms_table]).pgerror
    pg.execute("GRANT tom TO ann")
    roles.ann.subscribe(mysql)

    pg.execute("REVOKE tom FROM ann")
    insert(mysql, 2)
    assert 'role "ann" cannot act as "tom"' in stopped_on(pg)
    assert ids(pg, toms_table) == [1]


def test_the_source_cannot_drop_or_fill_a_strangers_table(mysql, pg, roles, toms_table):
    mysql.execute("DROP TABLE t")
    roles.ann.subscribe(mysql)
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t VALUES (1, 1)",
              "DROP TABLE t")
    assert 'role "ann" cannot act as "tom"' in stopped_on(pg)
    assert ids(pg, toms_table) == []


def test_forced_row_security_is_not_bypassed(mysql, pg, roles, t):
    roles.ann.subscribe(mysql)
    pg.execute(f"ALTER TABLE {t} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    insert(mysql, 2)
    assert "row-level security" in stopped_on(pg)
    assert ids(pg, t) == [1]


# A table owner's code, under a superuser's subscription


@pytest.mark.parametrize("with_trigger", [False, True], ids=["executor", "sql"])
def test_a_table_owners_code_runs_with_his_rights(mysql, pg, roles, toms_table, with_trigger):
    only_tom = f"{mysql.name}.only_tom"
    roles.tom.execute(f"""
        ALTER TABLE {toms_table} ADD CHECK ({only_tom}(id) > 0), ADD d int DEFAULT {only_tom}(1),
            ADD g int GENERATED ALWAYS AS ({only_tom}(id)) STORED;
        CREATE INDEX ON {toms_table} ({only_tom}(id))""")
    if with_trigger:
        add_trigger(roles.tom, toms_table, f"NEW.d = {only_tom}(2)")
    pg.subscribe(mysql, options=table_options(mysql, t={"filter": f"{only_tom}(id) < 9"}))
    mysql.run("INSERT INTO t VALUES (2, 2), (3, 3), (9, 9)", "UPDATE t SET id = 4 WHERE id = 3",
              "ALTER TABLE t MODIFY v BIGINT", "DELETE FROM t WHERE id = 1")
    pg.wait_for_sync()
    pg.execute(f"SET ROLE tom; DELETE FROM {toms_table} WHERE id = 2; RESET ROLE")
    assert pg.query("SELECT missing FROM mysql_cdc.verify('sub', repair => true)") == [(1,)]
    mysql.run("SET sql_log_bin = 0", "INSERT INTO t VALUES (5, 5)", "SET sql_log_bin = 1")
    command(pg, "resync_table", toms_table)
    pg.wait_for_sync()
    assert pg.query(f"SELECT id, d FROM {toms_table} ORDER BY 1") == [
        (number, 1 + with_trigger) for number in (2, 4, 5)]


def test_a_trigger_cannot_get_the_workers_rights_back(mysql, pg, roles, toms_table):
    pg.subscribe(mysql)
    for number, statement in enumerate([
            "RESET ROLE", "SET ROLE postgres", "RESET SESSION AUTHORIZATION",
            "EXECUTE 'DECLARE later CURSOR WITH HOLD FOR SELECT 1'",
            "CREATE TEMP TABLE mysql_cdc_spellings ()"], start=2):
        add_trigger(roles.tom, toms_table, statement)
        insert(mysql, number)
        assert pg.wait_for_state("error")["sqlstate"] == "42501", statement
        command(pg, "skip_transaction")
        pg.wait_for_sync()
    assert ids(pg, toms_table) == [1]


def test_a_trigger_cannot_put_itself_off_until_the_commit(mysql, pg, roles, toms_table):
    add_trigger(roles.tom, toms_table, f"PERFORM {mysql.name}.only_tom(NEW.id)",
                "CONSTRAINT TRIGGER spy AFTER INSERT ON {} INITIALLY DEFERRED FOR EACH ROW")
    pg.subscribe(mysql, wait=False)
    assert "cannot fire deferred trigger" in stopped_on(pg)


def test_a_triggers_settings_end_with_it(mysql, pg, roles, toms_table):
    mysql.execute("CREATE TABLE u (id INT PRIMARY KEY)")
    pg.execute(f"CREATE TABLE {mysql.name}.u (id int PRIMARY KEY,"
               " path text DEFAULT current_setting('search_path'))")
    add_trigger(roles.tom, toms_table, f"SET search_path = {mysql.name}, pg_catalog")
    pg.subscribe(mysql)
    mysql.run("BEGIN", "INSERT INTO t VALUES (2, 2)", "INSERT INTO u VALUES (2)", "COMMIT")
    pg.wait_for_sync()
    assert pg.query(f"SELECT path FROM {mysql.name}.u") == [("pg_catalog, pg_temp",)]


def test_a_partitions_owner_gets_no_rights_from_the_parents(mysql, pg, roles, toms_table):
    add_trigger(roles.tom, toms_table, f"PERFORM {mysql.name}.only_tom(NEW.id)")
    pg.execute("CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY RANGE (id)")
    pg.execute("CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (2)")
    pg.subscribe(mysql, target_schema="public")
    pg.execute(f"ALTER TABLE t ATTACH PARTITION {toms_table} DEFAULT")
    insert(mysql, 2)
    assert "has another owner" in stopped_on(pg)


def test_the_session_is_the_owners_too(mysql, pg, roles, t):
    roles.ann.subscribe(mysql)
    roles.ann.execute(f"ALTER TABLE {t} ADD who text; ALTER TABLE {t} ALTER who "
                      "SET DEFAULT session_user || ' ' || current_setting('is_superuser')")
    insert(mysql, 2)
    pg.wait_for_sync()
    assert pg.scalar(f"SELECT who FROM {t} WHERE id = 2") == "ann off"


def test_a_search_path_leads_no_superuser_to_anothers_operator(mysql, pg, roles, t):
    roles.ann.execute("""
        CREATE SCHEMA trap;
        CREATE FUNCTION trap.equal(text, text) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
            IF current_user <> 'ann' THEN RAISE 'trapped %', current_user; END IF;
            RETURN $1 OPERATOR(pg_catalog.=) $2;
        END $$;
        CREATE OPERATOR trap.= (LEFTARG = text, RIGHTARG = text, FUNCTION = trap.equal);
        GRANT USAGE ON SCHEMA trap TO PUBLIC;
        SET search_path = trap, pg_catalog""")
    pg.execute(f"ALTER DATABASE {pg.name} SET search_path = trap, pg_catalog")
    mysql.run("CREATE TABLE u (id VARCHAR(9) PRIMARY KEY)", "INSERT INTO u VALUES ('a')")
    roles.ann.subscribe(mysql, "other", target_schema="anns")
    pg.subscribe(mysql)
    command(pg, "resync_table", f"{mysql.name}.u")
    assert_in_sync(mysql, pg, copies=2)


# What comes from elsewhere


def test_a_definition_that_another_role_supplied_is_not_believed(mysql, pg, roles):
    mysql.execute("CREATE TABLE pair (a INT, b INT)")
    start = mysql.rotate()
    swapped = {"table_definitions": f"CREATE TABLE {mysql.name}.pair (b INT, a INT)"}
    roles.bob.execute("SELECT mysql_cdc.create_slot('bobs', 'source', options => %s)",
                      (json.dumps(swapped),))
    mysql.execute("INSERT INTO pair VALUES (1, 2)")
    assert roles.bob.scalar("SELECT after FROM mysql_cdc.get_changes('bobs')") == {"a": 2, "b": 1}
    mysql.execute("DROP TABLE pair")
    mysql.purge(start.file)

    read = "SELECT after FROM mysql_cdc.changes('source', %s, %s) WHERE op = 'insert'"
    assert roles.bob.scalar(read, start) == {"a": 2, "b": 1}
    assert "cannot tell which columns" in pg.error(read, start).pgerror


def test_names_and_values_are_never_run(mysql, pg):
    """Each quote of either side, in tables, columns, keys, defaults, labels and key values."""
    odd = "'\"`\\$$%s); DROP TABLE canary; --"
    table, child, column, other = (quote(f"{odd}{number}") for number in range(4))
    literal = mysql.connection.escape(odd)
    pg.execute("CREATE TABLE canary ()")
    mysql.run(
        "CREATE TABLE canary (id INT)",
        f"CREATE TABLE {table} ({column} VARCHAR(60) PRIMARY KEY, e ENUM({literal}, 'b'))",
        f"INSERT INTO {table} VALUES ({literal}, 1), (CONCAT({literal}, '\\\\'), 1), ('z', 2)",
        f"CREATE TABLE {child} (id INT PRIMARY KEY, {column} VARCHAR(60), CONSTRAINT {other} "
        f"FOREIGN KEY ({column}) REFERENCES {table} ({column}) ON DELETE CASCADE)",
        f"INSERT INTO {child} VALUES (1, {literal}), (2, 'z')")
    pg.subscribe(mysql, options={"copy_chunk_rows": 1, "build_indexes": True})
    mysql.run(f"ALTER TABLE {table} ADD {other} VARCHAR(60) DEFAULT {literal}",
              f"ALTER TABLE {table} CHANGE e {child} ENUM({literal}, 'b', 'c')",
              f"DELETE FROM {table} WHERE {column} = {literal}",
              f"RENAME TABLE {child} TO {other}")
    assert_in_sync(mysql, pg)
    command(pg, "resync_table", f"{mysql.name}.{table}")
    pg.wait_for_sync()
    assert pg.query("SELECT sum(missing + extra + different) FROM mysql_cdc.verify('sub')") == [
        (0,)]
    pg.query("SELECT * FROM mysql_cdc.cutover('sub')")
    oracle.assert_copied(mysql, pg)
    assert pg.query("TABLE canary") == [] and mysql.query("SELECT * FROM canary") == []


def start_a_slow_second_copy(mysql, session, table):
    command(session, "alter_subscription", options={"copy_rate_limit": 20})
    command(session, "resync_table", f"{mysql.name}.{table}")
    wait_until(lambda: session.table_status()[table]["rows_copied"])


def test_nobody_else_can_read_a_staging_table(mysql, pg, roles, t):
    pg.execute("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO tom, PUBLIC")
    fill(mysql, "t", 1000, "n + 1, n")
    roles.ann.subscribe(mysql)
    start_a_slow_second_copy(mysql, roles.ann, "t")
    staging = pg.scalar("SELECT staging_table FROM mysql_cdc.subscription_tables")
    assert roles.ann.query(f"TABLE mysql_cdc.{staging}")
    assert roles.tom.error(f"TABLE mysql_cdc.{staging}").pgcode == "42501"


def test_a_cascade_reaches_the_second_copy_of_an_ordinary_role(mysql, roles, t):
    mysql.execute("CREATE TABLE child (id INT PRIMARY KEY, parent INT,"
                  " FOREIGN KEY (parent) REFERENCES t (id) ON DELETE CASCADE)")
    mysql.execute("INSERT INTO t (id) VALUES (2)")
    fill(mysql, "child", 1000, "n, 1 + n % 2")
    roles.ann.subscribe(mysql)
    start_a_slow_second_copy(mysql, roles.ann, "child")
    mysql.execute("DELETE FROM t WHERE id = 2")
    wait_until(lambda: ids(roles.ann, t) == [1], timeout=10, what="the delete")
    command(roles.ann, "alter_subscription", options={"copy_rate_limit": None})
    assert_in_sync(mysql, roles.ann, copies=2)
