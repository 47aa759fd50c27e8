"""What is built on a target survives changes to its columns."""

import itertools

import pytest

from harness import oracle
from harness.syncing import command, stopped_on, table_options

pytestmark = pytest.mark.servers("any")

_numbers = itertools.count(1)

# All that is on the objects, apart from the types and the text of their definitions.
DRESS = """
    SELECT c.oid, relkind, relowner, relacl::text, reloptions, relispopulated, relrowsecurity,
        obj_description(c.oid),
        ARRAY(SELECT (attname, attacl, atthasdef, col_description(c.oid, attnum))::text
              FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum),
        ARRAY(SELECT (indexrelid::regclass, indisclustered, obj_description(indexrelid))::text
              FROM pg_index WHERE indrelid = c.oid ORDER BY 1),
        ARRAY(SELECT (tgname, tgenabled, obj_description(oid))::text FROM pg_trigger
              WHERE tgrelid = c.oid ORDER BY 1),
        ARRAY(SELECT (rulename, ev_enabled, obj_description(oid))::text FROM pg_rewrite
              WHERE ev_class = c.oid ORDER BY 1),
        ARRAY(SELECT (polname, polroles, polcmd, polpermissive, obj_description(oid))::text
              FROM pg_policy WHERE polrelid = c.oid ORDER BY 1)
    FROM pg_class c WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'v', 'm')
    ORDER BY 1"""


@pytest.fixture
def t(mysql):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT, s VARCHAR(5))",
              "INSERT INTO t VALUES (1, 10, 'a'), (2, 20, 'b')")


def subscribe(mysql, pg, **options):
    pg.subscribe(mysql, target_schema="public", options=options)


def new_role(pg):
    role = f"dependent_{next(_numbers)}"
    pg.execute(f"CREATE ROLE {role} LOGIN")
    return role


def same(mysql, pg, view, query="SELECT id, v, s FROM t"):
    pg.wait_for_sync()
    return sorted(pg.query(f"TABLE {view}")) == sorted(mysql.query(query))


def test_everything_is_rebuilt_as_it_was(mysql, pg, t):
    subscribe(mysql, pg)
    owner, reader, deputy = new_role(pg), new_role(pg), new_role(pg)
    pg.execute(f"""
        CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
        CREATE TABLE seen (v numeric);
        CREATE VIEW low WITH (security_barrier) AS SELECT * FROM t WHERE v > 0 WITH CHECK OPTION;
        CREATE VIEW high WITH (security_invoker) AS
            SELECT id, low.v, t.s COLLATE "C" FROM low JOIN t USING (id);
        CREATE MATERIALIZED VIEW frozen WITH (fillfactor = 50) AS TABLE high;
        CREATE MATERIALIZED VIEW unfilled AS TABLE frozen WITH NO DATA;
        CREATE VIEW top AS SELECT sum(v), max(s) FROM frozen;
        CREATE UNIQUE INDEX by_v ON frozen (v); CREATE INDEX by_s ON frozen (lower(s));
        ALTER MATERIALIZED VIEW frozen CLUSTER ON by_v; ALTER VIEW low ALTER v SET DEFAULT 7;
        CREATE TRIGGER instead INSTEAD OF INSERT ON high FOR EACH ROW EXECUTE FUNCTION pass();
        CREATE TRIGGER changed BEFORE UPDATE OF v ON t FOR EACH ROW WHEN (NEW.s <> '')
            EXECUTE FUNCTION pass();
        CREATE RULE noted AS ON DELETE TO high DO INSTEAD INSERT INTO seen VALUES (OLD.v);
        CREATE RULE off AS ON DELETE TO t DO ALSO INSERT INTO seen VALUES (OLD.v);
        ALTER TABLE t ENABLE ALWAYS TRIGGER changed, DISABLE RULE off, ENABLE ROW LEVEL SECURITY;
        CREATE POLICY large ON t TO {reader}, {owner} USING (v > 10) WITH CHECK (s <> 'x');
        CREATE POLICY listed ON seen AS RESTRICTIVE FOR SELECT USING (v IN (SELECT v FROM low));
        COMMENT ON VIEW low IS 'it''s'; COMMENT ON COLUMN low.v IS 'v';
        COMMENT ON INDEX by_v IS 'i'; COMMENT ON TRIGGER changed ON t IS 't';
        COMMENT ON RULE off ON t IS 'r'; COMMENT ON POLICY large ON t IS 'p';
        ALTER VIEW low OWNER TO {owner}; ALTER MATERIALIZED VIEW frozen OWNER TO {owner};
        GRANT SELECT ON t TO {owner}, {reader}; GRANT SELECT (v) ON frozen TO {reader};
        GRANT SELECT ON low TO {deputy} WITH GRANT OPTION;
        SET ROLE {deputy}; GRANT SELECT ON low TO {reader}; RESET ROLE;
        ALTER DEFAULT PRIVILEGES FOR ROLE {owner}, postgres GRANT ALL ON TABLES TO PUBLIC""")
    before, frozen = pg.query(DRESS), pg.query("TABLE frozen")

    mysql.run("ALTER TABLE t MODIFY v BIGINT, MODIFY s VARCHAR(50)",
              "INSERT INTO t VALUES (3, 30000000000, 'longer than five')")
    assert same(mysql, pg, "high", "SELECT * FROM t WHERE v > 10")
    assert pg.query(DRESS) == before and pg.query("TABLE frozen") == frozen
    for view in "low", "high", "frozen", "unfilled":
        assert oracle.local_types(pg, view) == oracle.local_types(pg, "t")
    with pg.connect(reader) as session:
        assert session.query("SELECT id FROM t ORDER BY 1") == [(2,), (3,)]
    pg.execute(f"GRANT SELECT ON high TO {owner}; REFRESH MATERIALIZED VIEW frozen")
    assert same(mysql, pg, "top", "SELECT SUM(v), MAX(s) FROM t WHERE v > 10")

    restored = pg.server.restore(pg.server.dump(pg.name, "--schema-only"), f"{pg.name}_again")
    pg.server.drop_database(restored.name)


@pytest.mark.parametrize("mode", ["mirror", "soft_delete"])
def test_a_type_that_takes_a_new_copy(mysql, pg, t, mode):
    """With soft deletes the old column is renamed, and the views must not go with it."""
    subscribe(mysql, pg, **table_options(mysql, t={"mode": mode}))
    pg.execute("CREATE VIEW plain AS SELECT id, v, s FROM t;"
               "CREATE MATERIALIZED VIEW frozen AS TABLE plain; CREATE INDEX ON frozen (v);"
               "CREATE MATERIALIZED VIEW above AS TABLE frozen")
    mysql.execute("ALTER TABLE t MODIFY v VARCHAR(9)")
    assert same(mysql, pg, "plain") and same(mysql, pg, "frozen") and same(mysql, pg, "above")


def test_a_view_on_a_partition(mysql, pg, t):
    pg.execute("CREATE TABLE t (id int, v int, s varchar(5)) PARTITION BY HASH (id);"
               "CREATE TABLE part PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0);"
               "CREATE TRIGGER quiet BEFORE UPDATE OF v ON t FOR EACH ROW"
               " EXECUTE FUNCTION suppress_redundant_updates_trigger();"
               "CREATE VIEW plain AS TABLE part")
    subscribe(mysql, pg)
    mysql.run("ALTER TABLE t MODIFY v BIGINT", "UPDATE t SET v = v << 32")
    assert same(mysql, pg, "plain")
    assert pg.scalar("SELECT count(*) FROM pg_trigger WHERE tgname = 'quiet'") == 2


def test_a_column_that_is_replaced_in_one_statement(mysql, pg, t):
    subscribe(mysql, pg)
    pg.execute("CREATE VIEW plain AS TABLE t")
    mysql.run("ALTER TABLE t DROP v, ADD v BIGINT DEFAULT 5", "ALTER TABLE t ADD n INT DEFAULT 6",
              "ALTER TABLE t DROP s, CHANGE n s INT")
    assert same(mysql, pg, "plain")


@pytest.mark.parametrize("way_on", ["drop", "keep"])
def test_a_dropped_column(mysql, pg, t, way_on):
    subscribe(mysql, pg)
    pg.execute("CREATE VIEW plain AS TABLE t; CREATE MATERIALIZED VIEW frozen AS TABLE plain;"
               "CREATE POLICY large ON t USING (v > 10); CREATE VIEW innocent AS SELECT s FROM t")
    mysql.run("ALTER TABLE t ADD w INT DEFAULT 3", "ALTER TABLE t DROP v")
    error = stopped_on(pg)
    for part in ("view public.plain", "materialized view public.frozen", "policy large",
                 "ALTER TABLE t DROP v", "on_ddl"):
        assert part in error
    assert "innocent" not in error

    if way_on == "drop":
        pg.execute("DROP VIEW plain CASCADE; DROP POLICY large ON t")
        assert same(mysql, pg, "t", "SELECT * FROM t")
        return
    command(pg, "alter_subscription", options={"on_ddl": "keep"})
    mysql.execute("ALTER TABLE t CHANGE w v INT")
    assert same(mysql, pg, "plain")
    mysql.run("ALTER TABLE t DROP v", "ALTER TABLE t ADD v INT DEFAULT 4")
    assert same(mysql, pg, "plain")


def test_what_cannot_be_rebuilt_is_named_with_a_way_on(mysql, pg, t):
    def stopped_by(part):
        command(pg, "resume_subscription")
        error = stopped_on(pg)
        assert part in error and "MODIFY v TEXT" in error
        return error

    subscribe(mysql, pg)
    pg.execute("""
        CREATE VIEW totals AS SELECT sum(v) FROM t;
        CREATE FUNCTION largest() RETURNS int RETURN (SELECT max(v) FROM t);
        CREATE MATERIALIZED VIEW frozen AS SELECT v, 1 / (id - 3) FROM t""")
    mysql.run("INSERT INTO t VALUES (3, 30, 'c')", "ALTER TABLE t MODIFY v TEXT")
    assert "view public.totals" in stopped_by("function public.largest()")
    pg.execute("DROP FUNCTION largest")
    stopped_by("could not rebuild view public.totals")
    pg.execute("CREATE OR REPLACE VIEW totals AS SELECT sum(v::text::int) FROM t")
    assert "WITH NO DATA" in stopped_by("division by zero")
    pg.execute("REFRESH MATERIALIZED VIEW frozen WITH NO DATA")
    command(pg, "resume_subscription")
    assert same(mysql, pg, "totals", "SELECT SUM(v) FROM t")


@pytest.mark.parametrize("create, drop, name", [
    ("ALTER TABLE t ADD twice int GENERATED ALWAYS AS (v * 2) STORED", "ALTER TABLE t DROP twice",
     "column twice"),
    ("CREATE PUBLICATION some_columns FOR TABLE t (id, v)", "DROP PUBLICATION some_columns",
     "publication some_columns")])
def test_other_objects_have_to_be_dropped(mysql, pg, t, create, drop, name):
    subscribe(mysql, pg)
    pg.execute(create)
    mysql.execute("ALTER TABLE t MODIFY v BIGINT")
    error = stopped_on(pg)
    assert name in error and "MODIFY v BIGINT" in error and "Drop the other objects" in error
    pg.execute(drop)
    assert same(mysql, pg, "t")


def test_an_owners_code_runs_with_no_more_than_its_rights(mysql, pg, t):
    subscribe(mysql, pg)
    owner = new_role(pg)
    pg.execute(f"""
        CREATE FUNCTION who() RETURNS text LANGUAGE sql AS $$SELECT concat_ws(' ', current_user,
            current_setting('session_replication_role'), current_setting('search_path'))$$;
        CREATE MATERIALIZED VIEW frozen AS SELECT v, who() FROM t;
        ALTER MATERIALIZED VIEW frozen OWNER TO {owner}; GRANT SELECT ON t TO {owner}""")
    mysql.execute("ALTER TABLE t MODIFY v TEXT")
    pg.wait_for_sync()
    assert pg.query("SELECT DISTINCT who FROM frozen") == [(f"{owner} origin pg_catalog, pg_temp",)]


def test_another_roles_query_is_never_run(mysql, pg, t):
    """The subscription's owner has no claim on the superuser's views."""
    etl = new_role(pg)
    pg.execute(f"""
        GRANT mysql_cdc_admin TO {etl}; GRANT USAGE ON FOREIGN SERVER source TO {etl};
        GRANT CREATE ON SCHEMA public TO {etl};
        CREATE USER MAPPING FOR {etl} SERVER source OPTIONS (username %s, password %s)""",
               (mysql.server.user, mysql.server.password))
    with pg.connect(etl) as session:
        subscribe(mysql, session)
    pg.execute("CREATE VIEW plain AS TABLE t; CREATE MATERIALIZED VIEW frozen AS TABLE t")
    mysql.execute("ALTER TABLE t MODIFY v BIGINT")
    assert same(mysql, pg, "plain") and same(mysql, pg, "frozen")
    mysql.execute("ALTER TABLE t MODIFY v TEXT")
    assert "cannot act as its owner" in stopped_on(pg)


def test_a_mask_that_changes_a_type(mysql, pg, t):
    subscribe(mysql, pg)
    pg.execute("CREATE VIEW plain AS TABLE t")
    command(pg, "alter_subscription",
            options=table_options(mysql, t={"transform": {"s": "md5(s)"}}))
    assert same(mysql, pg, "plain", "SELECT id, v, MD5(s) FROM t")
