"""The update scripts lead to the objects that the install script makes."""

import hashlib

import psycopg2

from harness import REPOSITORY

RELEASED_SCRIPTS = {"mysql_cdc--1.0.sql": "d6b4a2ff3b4da76b39e0696c18c16039a54fb58c"}

# One row for each fact about each object of the extension: the object, the fact, its value.
FACTS = """
WITH member AS (
    SELECT classid, objid FROM pg_depend
    WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'mysql_cdc')
), relation AS (
    SELECT c.tableoid, c.* FROM pg_class c JOIN member ON (classid, objid) = (c.tableoid, c.oid)
), fact (classid, objid, name, value) AS (
    SELECT classid, objid, 'comment', obj_description(objid, classid::regclass::name) FROM member
    UNION ALL
    SELECT classid, objid, 'privileges', {acl_of_function}
    FROM pg_proc p JOIN member ON (classid, objid) = (p.tableoid, p.oid)
    UNION ALL
    SELECT classid, objid, 'definition', pg_get_functiondef(oid)
    FROM pg_proc p JOIN member ON (classid, objid) = (p.tableoid, p.oid)
    UNION ALL
    SELECT classid, objid, 'privileges that pg_dump leaves out', {initial_acl}
    FROM member JOIN pg_init_privs ON (classid, objid, 0) = (classoid, objoid, objsubid)
    UNION ALL
    SELECT tableoid, oid, 'privileges', {acl_of_relation} FROM relation
    UNION ALL
    SELECT tableoid, oid, 'definition',
           (relkind, relpersistence, reloptions, relrowsecurity, pg_get_viewdef(oid))::text
    FROM relation
    UNION ALL
    SELECT r.tableoid, r.oid, 'column ' || rank() OVER (PARTITION BY r.oid ORDER BY attnum),
           (attname, format_type(atttypid, atttypmod), attcollation, attnotnull, attacl,
            pg_get_expr(adbin, adrelid), col_description(r.oid, attnum))::text
    FROM relation r JOIN pg_attribute ON attrelid = r.oid AND attnum > 0 AND NOT attisdropped
         LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    UNION ALL
    SELECT r.tableoid, r.oid, 'constraint ' || conname, pg_get_constraintdef(c.oid)
    FROM relation r JOIN pg_constraint c ON conrelid = r.oid
    UNION ALL
    SELECT r.tableoid, r.oid, 'index ' || indexrelid::regclass, pg_get_indexdef(indexrelid)
    FROM relation r JOIN pg_index ON indrelid = r.oid
    UNION ALL
    SELECT r.tableoid, r.oid, 'trigger ' || tgname, (tgenabled, pg_get_triggerdef(t.oid))::text
    FROM relation r JOIN pg_trigger t ON tgrelid = r.oid AND NOT tgisinternal
    UNION ALL
    SELECT r.tableoid, r.oid, 'policy ' || polname,
           (polcmd, polpermissive, polroles, pg_get_expr(polqual, polrelid),
            pg_get_expr(polwithcheck, polrelid))::text
    FROM relation r JOIN pg_policy ON polrelid = r.oid
    UNION ALL
    SELECT 'pg_class'::regclass, dumped, 'dumped rows', condition
    FROM pg_extension, unnest(extconfig, extcondition) AS config (dumped, condition)
    WHERE extname = 'mysql_cdc'
    UNION ALL
    SELECT tableoid, oid, 'definition',
           (evtevent, evtfoid::regproc, evtenabled, evttags)::text FROM pg_event_trigger
    UNION ALL
    SELECT tableoid, oid, 'definition', (fdwhandler::regproc, fdwvalidator::regproc, fdwacl)::text
    FROM pg_foreign_data_wrapper
    UNION ALL
    SELECT tableoid, oid, 'definition', (nspacl, obj_description(oid, 'pg_namespace'))::text
    FROM pg_namespace WHERE nspname = 'mysql_cdc'
)
SELECT pg_describe_object(classid, objid, 0), name, value FROM fact
""".format(**{name: f"ARRAY(SELECT unnest({acl})::text ORDER BY 1)::text" for name, acl in {
    "acl_of_function": "coalesce(proacl, acldefault('f', proowner))",
    "acl_of_relation": "coalesce(relacl, acldefault('r', relowner))",
    "initial_acl": "initprivs"}.items()})


def facts(pg):
    return {(described, name): value for described, name, value in pg.query(FACTS)}


def install_1_0(pg):
    pg.execute("DROP EXTENSION mysql_cdc; DROP SCHEMA mysql_cdc")
    pg.execute("CREATE EXTENSION mysql_cdc VERSION '1.0'")


def test_an_updated_database_has_the_objects_of_a_fresh_one(bare_pg):
    fresh = facts(bare_pg)
    assert fresh["table mysql_cdc.offsets", "dumped rows"] == ""
    assert "mysql_cdc_reader=X" in fresh["function mysql_cdc.drop_slot(text)", "privileges"]

    install_1_0(bare_pg)
    bare_pg.execute("ALTER EXTENSION mysql_cdc UPDATE")
    assert facts(bare_pg) == fresh


def test_a_users_view_is_kept_or_stops_the_update(bare_pg):
    """Where it stops the update, the changelog must name the object that the view reads."""
    install_1_0(bare_pg)
    sources = bare_pg.query("""
        SELECT proname, format('%s(%s)', oid::regproc, (
            SELECT string_agg('NULL::' || type::regtype, ', ') FROM unnest(proargtypes) type))
        FROM pg_proc WHERE pronamespace = 'mysql_cdc'::regnamespace AND proargnames[1] <> 'change'
        UNION ALL
        SELECT relname, oid::regclass::text
        FROM pg_class WHERE relnamespace = 'mysql_cdc'::regnamespace AND relkind IN ('r', 'v')""")
    assert {"changes", "table_status"} < dict(sources).keys()
    upgrade_steps = (REPOSITORY / "CHANGELOG.md").read_text().split("### ")[1]

    for name, source in sources:
        bare_pg.execute(f"BEGIN; CREATE VIEW mine AS SELECT 1 FROM {source}")
        try:
            bare_pg.execute("ALTER EXTENSION mysql_cdc UPDATE")
            assert bare_pg.scalar("SELECT to_regclass('mine')"), f"a view on {name} was dropped"
        except psycopg2.errors.DependentObjectsStillExist:
            assert f"`{name}" in upgrade_steps
        bare_pg.execute("ROLLBACK")


def test_released_scripts_are_unchanged():
    assert RELEASED_SCRIPTS == {
        name: hashlib.sha1((REPOSITORY / "sql" / name).read_bytes()).hexdigest()
        for name in RELEASED_SCRIPTS}
