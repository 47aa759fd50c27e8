"""Who may write the extension's tables, and what becomes of a role's subscriptions and slots."""

import pytest

from harness.log import insert
from harness.syncing import assert_in_sync, command

pytestmark = pytest.mark.servers("any")

TABLES = """SELECT oid::regclass::text FROM pg_class
            WHERE relnamespace = 'mysql_cdc'::regnamespace AND relkind = 'r'"""


@pytest.fixture
def role(bare_pg):
    """The name of a new role that may create schemas."""
    name = f"role_of_{bare_pg.name}"
    bare_pg.execute(f"CREATE ROLE {name} LOGIN; GRANT CREATE ON DATABASE {bare_pg.name} TO {name}")
    return name


@pytest.fixture
def owner(mysql, pg, role):
    """A role that owns the subscription "sub" and the slots "one" and "two"."""
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t (id) VALUES (1)")
    pg.execute(f"GRANT mysql_cdc_admin TO {role}; GRANT USAGE ON FOREIGN SERVER source TO {role}")
    pg.execute(f"CREATE USER MAPPING FOR {role} SERVER source OPTIONS (username %s, password %s)",
               (mysql.server.user, mysql.server.password))
    with pg.connect(role) as session:
        session.subscribe(mysql)
        session.execute("SELECT mysql_cdc.create_slot(name, 'source')"
                        " FROM unnest('{one,two}'::text[]) name")
    return role


def uninstall(pg):
    pg.execute("DROP EXTENSION mysql_cdc; DROP SCHEMA mysql_cdc")


def what_holds(pg, role):
    """The tables of the extension that DROP ROLE complains of, from another database."""
    with pg.server.connect() as elsewhere:
        assert elsewhere.error(f"DROP ROLE {role}").pgcode == "2BP01"
    detail = pg.error(f"DROP ROLE {role}").diag.message_detail
    return {table for table in ("subscriptions", "slots") if f"mysql_cdc.{table}" in detail}


@pytest.mark.parametrize("replication_role", ["origin", "replica"])
def test_writing_all_data_does_not_include_the_catalog(bare_pg, role, replication_role):
    bare_pg.execute(f"GRANT pg_read_all_data, pg_write_all_data TO {role}")
    tables = [table for (table,) in bare_pg.query(TABLES)]
    assert "mysql_cdc.subscriptions" in tables
    bare_pg.execute(f"SET session_replication_role = {replication_role}; SET ROLE {role}")
    for sql in ["UPDATE mysql_cdc.subscriptions SET options = '{}'",
                *(f"DELETE FROM {table}" for table in tables),
                *(f"INSERT INTO {table} DEFAULT VALUES" for table in tables)]:
        assert bare_pg.error(sql).pgcode == "42501"


@pytest.mark.parametrize("first", ["", "VERSION '1.0'"])
def test_default_privileges_give_no_more_than_reading(bare_pg, role, first):
    uninstall(bare_pg)
    bare_pg.execute(f"""
        ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO {role}, PUBLIC;
        ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO {role}, PUBLIC;
        CREATE EXTENSION mysql_cdc {first}""")
    bare_pg.execute("ALTER EXTENSION mysql_cdc UPDATE")
    assert bare_pg.query(TABLES + " AND has_table_privilege(%s, oid, 'INSERT, UPDATE, DELETE,"
                         " TRUNCATE, REFERENCES, TRIGGER')", (role,)) == []
    assert not bare_pg.scalar("SELECT has_schema_privilege(%s, 'mysql_cdc', 'CREATE')", (role,))
    bare_pg.server.restore(bare_pg.server.dump(bare_pg.name), f"{bare_pg.name}_restored").close()
    bare_pg.server.drop_database(f"{bare_pg.name}_restored")


@pytest.mark.parametrize("install", ["CREATE EXTENSION mysql_cdc",
                                     "ALTER EXTENSION mysql_cdc UPDATE"])
def test_a_schema_that_an_ordinary_role_has_prepared_is_refused(bare_pg, role, install):
    uninstall(bare_pg)
    bare_pg.execute(f"""SET ROLE {role}; CREATE SCHEMA mysql_cdc;
        CREATE FUNCTION mysql_cdc.format(text, name, name) RETURNS text RETURN 'theirs';
        RESET ROLE""")
    if "UPDATE" in install:
        bare_pg.execute("CREATE EXTENSION mysql_cdc VERSION '1.0'")
    assert f'schema mysql_cdc belongs to role "{role}"' in bare_pg.error(install).pgerror
    bare_pg.execute("ALTER SCHEMA mysql_cdc OWNER TO postgres")
    assert "function mysql_cdc.format" in bare_pg.error(install).pgerror

    bare_pg.execute("ALTER FUNCTION mysql_cdc.format SET SCHEMA public")
    bare_pg.execute(install)
    bare_pg.execute("DROP FUNCTION public.format")


def test_an_owner_cannot_be_dropped_while_it_owns_anything(pg, owner):
    command(pg, "pause_subscription")
    pg.execute(f"DROP OWNED BY {owner}; GRANT CONNECT ON DATABASE {pg.name} TO {owner}")
    assert what_holds(pg, owner) == {"subscriptions", "slots"}
    pg.execute("SELECT mysql_cdc.drop_subscription('sub'), mysql_cdc.drop_slot('one')")
    assert what_holds(pg, owner) == {"slots"}
    pg.execute(f"SELECT mysql_cdc.drop_slot('two'); DROP OWNED BY {owner}; DROP ROLE {owner}")


def test_a_restored_owner_cannot_be_dropped_either(pg, owner):
    with pg.server.restore(pg.server.dump(pg.name), f"{pg.name}_restored") as restored:
        assert what_holds(restored, owner) == {"subscriptions", "slots"}
        restored.execute("DROP EXTENSION mysql_cdc CASCADE")
        assert what_holds(restored, owner) == set()
    pg.server.drop_database(restored.name)


def test_reassign_owned_hands_them_over(mysql, pg, owner):
    with pg.connect(owner) as session:
        assert session.error(f"REASSIGN OWNED BY {owner} TO postgres").pgcode == "42501"
    pg.execute(f"REASSIGN OWNED BY {owner} TO postgres; DROP OWNED BY {owner}; DROP ROLE {owner}")
    insert(mysql, 2)
    assert_in_sync(mysql, pg)
    assert pg.query("SELECT DISTINCT owner::text FROM mysql_cdc.slots") == [("postgres",)]
    assert pg.query("SELECT op FROM mysql_cdc.get_changes('one')") == [("insert",)]
