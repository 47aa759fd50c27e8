"""include_columns, transform and column_names, and that what they hide is nowhere."""

import psycopg2
import pytest

from harness import oracle, secrets
from harness.process import wait_until
from harness.syncing import command, fill, stopped_on, table_options

pytestmark = pytest.mark.servers("any")

MODES = ["mirror", "soft_delete", "history"]
MASK = {"transform": {"email": "md5(email)", "domain": "split_part(Email, '@', 2)",
                      "pin_size": "length(pin)"},
        "exclude_columns": ["pin"], "column_names": {"v": "amount"}}
MASKED = ("id, amount, email, domain, pin_size",
          "id, v, MD5(email), SUBSTRING_INDEX(email, '@', -1), CHAR_LENGTH(pin)")


@pytest.fixture(autouse=True)
def u(mysql):
    mysql.run("CREATE TABLE u (id INT PRIMARY KEY, v INT, email VARCHAR(30), pin VARCHAR(9))",
              "INSERT INTO u VALUES (1, 10, 'hush1@a', 'hush'), (2, 20, 'hush2@b', 'hush22'),"
              " (3, 30, NULL, NULL)")
    return f"{mysql.name}.u"


@pytest.fixture
def assert_no_secret(pg):
    return secrets.watch(pg, "hush")


def live(target, mode="mirror", key="id"):
    if mode == "history":
        return (f"(SELECT DISTINCT ON ({key}) * FROM {target} WHERE _id > (SELECT coalesce("
                f"max(_id), 0) FROM {target} WHERE _op IN ('truncate', 'rekey'))"
                f" ORDER BY {key}, _id DESC) t WHERE _op <> 'delete'")
    return target + " WHERE _deleted_at IS NULL" * (mode == "soft_delete")


def assert_rows(mysql, pg, columns=MASKED, table="u", mode="mirror", key="id"):
    pg.wait_for_sync()
    oracle.assert_same_rows(
        pg.query(f"SELECT {columns[0]} FROM {live(f'{mysql.name}.{table}', mode, key)}"),
        mysql.query(f"SELECT {columns[1]} FROM {table}"), table)
    assert pg.table_status()[table]["conflicts"] == 0


def differences(pg, repair=False):
    return pg.scalar("SELECT sum(missing + extra + different) FROM mysql_cdc.verify('sub', %s)",
                     (repair,))


def alter(mysql, pg, **tables):
    command(pg, "alter_subscription", options=table_options(mysql, **tables))


def columns_of(pg, target):
    return sorted(name for name in oracle.local_types(pg, target) if name[0] != "_")


@pytest.mark.parametrize("mode", MODES)
def test_copies_changes_and_verify(mysql, pg, u, mode, assert_no_secret):
    pg.subscribe(mysql, options=table_options(mysql, u={**MASK, "mode": mode}))
    assert columns_of(pg, u) == ["amount", "domain", "email", "id", "pin_size"]
    mysql.run("INSERT INTO u VALUES (4, 40, 'hush4@c', 'hush')", "DELETE FROM u WHERE id = 1",
              "UPDATE u SET email = 'hush@d', id = 5 WHERE id = 3", "UPDATE u SET v = v + 1")
    assert_rows(mysql, pg, mode=mode)
    assert differences(pg) == 0

    mysql.run("SET sql_log_bin = 0", "UPDATE u SET pin = 'hush12345' WHERE id = 2")
    assert differences(pg, repair=True) == 1
    assert_rows(mysql, pg, mode=mode)
    mysql.run("UPDATE u SET email = 'hush@e' WHERE id = 4", "SET sql_log_bin = 1")
    command(pg, "resync_table", u)
    assert_rows(mysql, pg, mode=mode)
    assert_no_secret()


@pytest.mark.parametrize("mode", MODES)
def test_the_options_follow_ddl(mysql, pg, u, mode, assert_no_secret):
    pg.subscribe(mysql, options=table_options(mysql, u={
        **MASK, "mode": mode, "filter": "amount > 0",
        "transform": {**MASK["transform"], "later": "'***'"}, "never_computed": ["later"]}))
    mysql.run("ALTER TABLE u CHANGE email mail VARCHAR(40), CHANGE pin code VARCHAR(9),"
              " CHANGE v w INT", "INSERT INTO u VALUES (4, 40, 'hush4@c', 'hush')")
    renamed = ("id, amount, mail, domain, pin_size",
               "id, w, MD5(mail), SUBSTRING_INDEX(mail, '@', -1), CHAR_LENGTH(code)")
    assert_rows(mysql, pg, renamed, mode=mode)
    assert columns_of(pg, u) == ["amount", "domain", "id", "mail", "pin_size"]
    assert pg.table_status()["u"]["copies"] == 1

    mysql.run("ALTER TABLE u ADD later VARCHAR(9) DEFAULT 'hush', ADD v INT DEFAULT 7",
              "CREATE TABLE _u_gho LIKE u",
              "ALTER TABLE _u_gho CHANGE mail email VARCHAR(50), CHANGE later last TEXT,"
              " ADD x INT",
              "INSERT INTO _u_gho SELECT *, 1 FROM u", "RENAME TABLE u TO _u_del, _u_gho TO u",
              "DROP TABLE _u_del", "RENAME TABLE u TO users",
              "INSERT INTO users VALUES (5, 50, 'hush5@c', 'hush', 'hush', 8, 9)")
    assert_rows(mysql, pg, ("id, amount, email, domain, last, v, x",
                            "id, w, MD5(email), SUBSTRING_INDEX(email, '@', -1), '***', v, x"),
                "users", mode)
    assert differences(pg) == 0
    assert_no_secret()


def test_columns_that_trade_names(mysql, pg, u, assert_no_secret):
    pg.subscribe(mysql, options=table_options(mysql, u={
        "transform": {"email": "md5(email::text)", "pin": "NULL"}, "column_names": {"v": "n"}}))
    mysql.run("ALTER TABLE u CHANGE email v VARCHAR(30), CHANGE v email INT",
              "INSERT INTO u VALUES (4, 40, 'hush4@c', 'hush')")
    assert_rows(mysql, pg, ("id, v, n, pin", "id, MD5(v), MD5(email), NULL"))
    assert_no_secret()


def test_an_allow_list(mysql, pg, u, assert_no_secret):
    pg.subscribe(mysql, options=table_options(mysql, **{"*": {
        "include_columns": ["ID", "v"], "transform": {"size": "length(email)"}}}))
    mysql.run("ALTER TABLE u ADD token VARCHAR(9) DEFAULT 'hush', CHANGE v w INT",
              "ALTER TABLE u CHANGE pin v VARCHAR(9)", "CREATE TABLE twin LIKE u",
              "INSERT INTO u VALUES (4, 40, 'hush4@c', 'hush', 'hush')",
              "INSERT INTO twin SELECT * FROM u")
    for table in "u", "twin":
        assert_rows(mysql, pg, ("id, w, size", "id, w, CHAR_LENGTH(email)"), table)
        assert columns_of(pg, f"{mysql.name}.{table}") == ["id", "size", "w"]
    assert_no_secret()


@pytest.mark.parametrize("mode", MODES)
def test_setting_the_options_later(mysql, pg, u, mode, assert_no_secret):
    mysql.run("CREATE TABLE gone LIKE u", "INSERT INTO gone SELECT * FROM u",
              "ALTER TABLE u ADD old VARCHAR(9) DEFAULT 'hush'")
    pg.subscribe(mysql, options={"on_ddl": "keep", **table_options(mysql, **{"*": {"mode": mode}})})
    mysql.run("DELETE FROM u WHERE id = 1", "DROP TABLE gone", "ALTER TABLE u DROP old")
    pg.wait_for_sync()
    pg.execute("ANALYZE")
    alter(mysql, pg, **{"*": {"include_columns": ["id", "v", "email"],
                              "transform": MASK["transform"], "column_names": {"v": "amount"}}})
    assert_rows(mysql, pg, mode=mode)
    assert pg.query(f"SELECT amount FROM {mysql.name}.gone WHERE id = 1") == [(10,)]
    assert_no_secret()

    alter(mysql, pg, **{"*": {"transform": {"email": "length(email)"}, "column_names": None}})
    assert_rows(mysql, pg, ("id, v, email", "id, v, CHAR_LENGTH(email)"), mode=mode)
    assert columns_of(pg, u) == ["email", "id", "v"]
    assert differences(pg) == 0


def test_setting_the_options_during_the_first_copy(mysql, pg, u, assert_no_secret):
    mysql.execute("ALTER TABLE u ADD n INT NOT NULL")
    pg.subscribe(mysql, wait=False, options={"copy_chunk_rows": 1, "copy_rate_limit": 1})
    wait_until(lambda: pg.table_status().get("u", {}).get("rows_copied"), what="a chunk")
    command(pg, "alter_subscription", options={
        "copy_rate_limit": 0, **table_options(mysql, u={**MASK, "exclude_columns": ["pin", "n"]})})
    assert_rows(mysql, pg)
    assert pg.table_status()["u"]["copies"] == 1
    assert_no_secret()


def test_a_masked_key_and_cascades(mysql, pg, assert_no_secret):
    mysql.run("CREATE TABLE p (k VARCHAR(20) PRIMARY KEY, n INT)",
              "CREATE TABLE c (id INT PRIMARY KEY, k VARCHAR(20),"
              " FOREIGN KEY (k) REFERENCES p (k) ON DELETE CASCADE ON UPDATE CASCADE)",
              "CREATE TABLE d (u INT, FOREIGN KEY (u) REFERENCES u (id)"
              " ON DELETE SET NULL ON UPDATE CASCADE)", "INSERT INTO d VALUES (1), (2), (2)")
    fill(mysql, "p", 30, "CONCAT('hush', n), n")
    fill(mysql, "c", 30, "n, CONCAT('hush', n)")
    pg.subscribe(mysql, wait=False, options={
        "copy_chunk_rows": 2, "copy_rate_limit": 20, **table_options(
            mysql, u=MASK, d={"transform": {"twice": "u * 2"}},
            **{name: {"transform": {"k": "md5(k)"}} for name in "pc"})})
    wait_until(lambda: pg.table_status().get("p", {}).get("rows_copied"), what="a chunk")
    command(pg, "pause_subscription")
    assert pg.table_status()["p"]["rows_copied"] < 30
    assert_no_secret()

    command(pg, "alter_subscription", options={"copy_rate_limit": 0})
    command(pg, "resume_subscription")
    pg.wait_for_sync()
    mysql.run("DELETE FROM p WHERE n = 1", "UPDATE p SET k = 'hushed' WHERE n = 2",
              "UPDATE p SET n = 0 WHERE n = 3", "DELETE FROM u WHERE id = 1",
              "UPDATE u SET id = 9 WHERE id = 2")
    assert_rows(mysql, pg, ("k, n", "MD5(k), n"), "p")
    assert_rows(mysql, pg, ("id, k", "id, MD5(k)"), "c")
    assert_rows(mysql, pg, ("u, twice", "u, u * 2"), "d")
    assert differences(pg) == 0
    assert_no_secret()
    left = pg.query("SELECT object FROM mysql_cdc.cutover('sub') WHERE kind = 'column'")
    assert {name.rpartition(".")[2] for (name,) in left} == {
        "k", "twice", "email", "domain", "pin", "pin_size"}


def test_keys_that_fall_together(mysql, pg):
    pg.subscribe(mysql, options=table_options(mysql, u={"transform": {"id": "id % 10"}}))
    mysql.execute("INSERT INTO u (id) VALUES (11)")
    assert "two keys of the source become the same key" in stopped_on(pg)
    alter(mysql, pg, u={"transform": {"id": "md5(id::text)"}})
    assert_rows(mysql, pg, ("id, v", "MD5(id), v"))


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_partial_images(mysql, pg):
    mysql.run("ALTER TABLE u ADD j JSON, ALTER email SET DEFAULT 'x@y'",
              """UPDATE u SET j = JSON_OBJECT('a', 1, 'pad', REPEAT('x', 99))""")
    pg.subscribe(mysql, options=table_options(mysql, u={"transform": {
        "email": "md5(email)", "both": "concat(v, pin)", "j": "j::jsonb ->> 'a'"}}))
    columns = ('id, email, "both", j', "id, MD5(email), CONCAT_WS('', v, pin),"
               " CONCAT(JSON_EXTRACT(j, '$.a') + 0)")
    if mysql.flavor == "8.4":
        mysql.execute("SET binlog_row_value_options = PARTIAL_JSON")
    mysql.run("UPDATE u SET j = JSON_SET(j, '$.a', 2)", "SET binlog_row_image = MINIMAL",
              "INSERT INTO u (id, v) VALUES (4, 4)", "UPDATE u SET email = 'z' WHERE id = 1",
              "UPDATE u SET id = 5 WHERE id = 2", "DELETE FROM u WHERE id = 3")
    assert_rows(mysql, pg, columns)
    assert pg.table_status()["u"]["copies"] == 1
    for assignment in "v = 0", "j = JSON_SET(j, '$.a', 3)":
        mysql.execute(f"UPDATE u SET {assignment} WHERE id = 1")
        assert_rows(mysql, pg, columns)


def test_errors_show_no_value(mysql, pg, u, assert_no_secret):
    pg.subscribe(mysql, wait=False, options={"on_ddl": "stop", **table_options(
        mysql, u={"transform": {"email": "email::int"}, "exclude_columns": ["pin"]})})
    assert 'transform of column "email" has failed with SQLSTATE 22P02' in stopped_on(pg)
    alter(mysql, pg, u={"transform": {"email": "nullif(right(email, 1), 'x')"}})
    pg.wait_for_sync()
    pg.execute(f"ALTER TABLE {u} ADD CHECK (v < 100)")
    mysql.execute("INSERT INTO u VALUES (4, 400, 'hush@c', 'hush')")
    assert "violates check constraint" in stopped_on(pg)
    assert_no_secret()

    mysql.run("SET binlog_format = STATEMENT", "DELETE FROM u WHERE id = 4",
              "UPDATE u SET pin = 'hush9', email = 0x68757368 /* hush */ WHERE id = 1",
              "ALTER TABLE u ADD w INT, ALTER pin SET DEFAULT 'hush'")
    command(pg, "skip_transaction")
    wait_until(lambda: "on_ddl" in (pg.status()["last_error"] or ""), what="the stop")
    assert "ALTER TABLE u ADD w INT" in pg.status()["last_error"]
    assert_no_secret()
    command(pg, "alter_subscription", options={"on_ddl": "follow"})
    assert_rows(mysql, pg, ("id, email", "id, RIGHT(email, 1)"))
    assert_no_secret()


@pytest.mark.parametrize("mode", MODES)
def test_rejected_rows_and_events_show_no_value(mysql, pg, u, mode, assert_no_secret):
    def rejected():
        pg.wait_for_sync()
        assert_no_secret()
        return pg.query("SELECT after FROM mysql_cdc.rejected_rows ORDER BY after -> 'id'")

    mysql.execute("ALTER TABLE u ADD n VARCHAR(9) DEFAULT 'hush'")
    pg.subscribe(mysql, options={"on_error": "reject_row", **table_options(mysql, u={
        "mode": mode, "include_columns": ["id", "v", "email"],
        "transform": {"email": "md5(email)", "number": "CASE WHEN v = 20 THEN pin::int END"}})})
    pg.execute(f"ALTER TABLE {u} ADD CHECK (v < 100)")
    mysql.run("UPDATE u SET v = 100 WHERE id = 1",
              "INSERT INTO u VALUES (4, 20, 'hush', 'hush', n)",
              "ALTER TABLE u ALTER pin SET DEFAULT 'hush'")
    expected = [({"id": 1, "v": 100},), ({"id": 2, "v": 20},), ({"id": 4, "v": 20},)]
    assert rejected() == expected
    assert pg.query("SELECT 1 FROM mysql_cdc.events WHERE detail LIKE '%SET DEFAULT ?%'")
    command(pg, "retry_rejected_rows")
    assert rejected() == expected


def test_an_expression_that_no_longer_fits(mysql, pg):
    pg.subscribe(mysql, options=table_options(mysql, u={"transform": {"n": "abs(v)"}}))
    mysql.run("ALTER TABLE u MODIFY v VARCHAR(20)", "UPDATE u SET v = 'long'")
    assert 'transform of column "n" does not fit' in stopped_on(pg)
    alter(mysql, pg, u={"transform": {"n": "upper(v)"}})
    assert_rows(mysql, pg, ("id, n", "id, UPPER(v)"))
    mysql.run("ALTER TABLE u DROP v", "DELETE FROM u WHERE id = 1")
    assert 'the source has no column "v"' in stopped_on(pg)
    alter(mysql, pg, u={"transform": None})
    pg.wait_for_sync()
    oracle.assert_copied(mysql, pg)


def test_bad_options(mysql, pg):
    for options, message in [
            ({"transform": {"email": "1, 2"}}, "one expression"),
            ({"transform": {"email": "email FROM u"}}, "one expression"),
            ({"transform": {"email": "1; SELECT 1"}}, "syntax error"),
            ({"transform": {"email": "(SELECT 1)"}}, "subquery"),
            ({"transform": {"email": "max(email)"}}, "aggregate"),
            ({"transform": {"email": "md5(mail)"}}, 'no column "mail"'),
            ({"transform": {"emial": "md5(emial)"}}, 'names a column "emial"'),
            ({"transform": {"email": "md5(id)"}}, "Cast the arguments"),
            ({"transform": {"email": "random()"}}, "same result twice"),
            ({"transform": {"at": "now()"}}, "same result twice"),
            ({"transform": {"at": "'now'::timestamp"}}, "same result twice"),
            ({"transform": {"id": "v"}}, "must read the key"),
            ({"transform": ["email"]}, "malformed"),
            ({"include_columns": []}, "leaves no column"),
            ({"include_columns": ["v"]}, "part of the key"),
            ({"include_columns": ["id", "x"]}, 'names a column "x"'),
            ({"column_names": {"v": "pin"}}, "would both be named"),
            ({"column_names": {"v": ""}}, "1 to 63 bytes")]:
        with pytest.raises(psycopg2.Error, match=message):
            pg.subscribe(mysql, options=table_options(mysql, u=options))


def test_it_runs_as_the_owner_of_the_table(mysql, pg, u):
    role = f"owner_{pg.name}"
    pg.execute(f"CREATE ROLE {role}; CREATE SCHEMA {mysql.name} AUTHORIZATION {role};"
               f" CREATE TABLE {u} (id int PRIMARY KEY, email uuid, who text);"
               f" ALTER TABLE {u} OWNER TO {role}")
    pg.subscribe(mysql, options=table_options(mysql, u={
        "include_columns": ["id", "email"],
        "transform": {"email": "md5(convert_to(email, 'UTF8'))", "who": "current_user"}}))
    mysql.execute("INSERT INTO u (id, email) VALUES (4, 'x')")
    assert_rows(mysql, pg, ("id, replace(email::text, '-', ''), who", f"id, MD5(email), '{role}'"))
    assert differences(pg) == 0


def test_tenants_join_by_their_database(mysql, pg, assert_no_secret):
    tenants = ["tenant_a", "tenant_b"]
    for name in tenants:
        mysql.run(f"CREATE DATABASE {name}", f"CREATE TABLE {name}.u LIKE u",
                  f"INSERT INTO {name}.u SELECT * FROM u",
                  f"CREATE TABLE {name}.o (id INT PRIMARY KEY, u INT)",
                  f"INSERT INTO {name}.o VALUES (7, {tenants.index(name) + 1})")
    merged = {"origin_column": "tenant", "origin": "database"}
    pg.subscribe(["tenant_*.*"], options={"table_options": {
        "tenant_*.u": {"target": "public.u", **merged},
        "tenant_*.o*": {"target": "public.o", **merged}}})
    command(pg, "alter_subscription", options={"table_options": {"tenant_*.u": MASK}})
    pg.wait_for_sync()
    mysql.run("RENAME TABLE tenant_a.o TO tenant_a.orders",
              "ALTER TABLE tenant_a.u CHANGE email mail VARCHAR(30)",
              "UPDATE tenant_b.u SET email = 'hush@z'")
    pg.wait_for_sync()
    assert pg.query("SELECT tenant, domain, mail FROM o JOIN u USING (tenant)"
                    " WHERE o.u = u.id ORDER BY 1") == [
        ("tenant_a", "a", mysql.scalar("SELECT MD5('hush1@a')")),
        ("tenant_b", "z", mysql.scalar("SELECT MD5('hush@z')"))]
    alter_pattern = {"tenant_*.u": {"transform": {"email": "md5(email)"}},
                     "tenant_a.u": {"transform": {"mail": "md5(mail)"}, "inherited": True}}
    command(pg, "alter_subscription", options={"table_options": alter_pattern})
    mysql.run("CREATE DATABASE tenant_c",
              "CREATE TABLE tenant_c.u (id INT PRIMARY KEY, mail VARCHAR(30))",
              "INSERT INTO tenant_c.u VALUES (1, 'hush')")
    pg.wait_for_sync()
    assert pg.scalar("SELECT length(mail) FROM u WHERE tenant = 'tenant_c'") == 32
    assert_no_secret()
    mysql.execute("CREATE TABLE tenant_a.others (id INT PRIMARY KEY, u INT)")
    assert "would have the same origin" in stopped_on(pg)


@pytest.mark.parametrize("mode", MODES)
def test_an_alter_does_not_make_a_computed_column_the_sources(mysql, pg, mode):
    pg.subscribe(mysql, options=table_options(mysql, u={**MASK, "mode": mode}))
    mysql.run("ALTER TABLE u ADD w INT", "DROP TABLE u",
              "CREATE TABLE u (id INT PRIMARY KEY, v INT, email VARCHAR(30), pin CHAR(9), x INT)",
              "INSERT INTO u VALUES (4, 40, 'hush@c', 'hush', 1)")
    assert_rows(mysql, pg, mode=mode)


@pytest.mark.parametrize("column, rows_are_left", [("email", True), ("email", False), ("id", True)])
def test_a_new_mask_clears_all_statistics(mysql, pg, column, rows_are_left):
    mysql.execute("CREATE TABLE t (id VARCHAR(40) PRIMARY KEY, email VARCHAR(40), v INT)")
    fill(mysql, "t", 20, "n, n, 1")
    mysql.execute(f"UPDATE t SET {column} = CONCAT('hush', {column})")
    t = f"{mysql.name}.t"
    pg.subscribe([t])
    pg.execute(f"ALTER TABLE {t} SET (autovacuum_enabled = false);"
               f"CREATE INDEX ON {t} (lower({column}));"
               f"CREATE STATISTICS pair (mcv) ON {column}, v FROM {t}; ANALYZE {t}")
    leaks = ("SELECT s::text FROM pg_stats s WHERE s::text LIKE '%hush%' UNION ALL"
             " SELECT s::text FROM pg_stats_ext s WHERE s::text LIKE '%hush%'")
    assert len(pg.query(leaks)) == 3
    if not rows_are_left:
        mysql.execute("DELETE FROM t")
        pg.wait_for_sync()
    command(pg, "set_table_options", t, {"transform": {column: f"md5({column})::varchar(40)"}})
    assert pg.query(leaks) == []


def test_a_view_on_a_newly_excluded_column_has_a_hint_that_works(mysql, pg, u):
    pg.subscribe(mysql)
    pg.execute(f"CREATE VIEW report AS SELECT id, pin FROM {u}")
    command(pg, "set_table_options", u, {"exclude_columns": ["pin"]})
    assert "Drop those objects, or rewrite them" in stopped_on(pg)
    pg.execute(f"CREATE OR REPLACE VIEW report AS SELECT id, NULL::varchar(9) AS pin FROM {u}")
    command(pg, "resume_subscription")
    pg.wait_for_sync()
    assert list(pg.records(f"SELECT * FROM {u}")[0]) == ["id", "v", "email"]


def test_local_names_that_trade_places_change_what_the_filter_reads(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT)",
              "INSERT INTO t VALUES (1, 1, 0), (2, 0, 1)")
    t = f"{mysql.name}.t"
    pg.subscribe([t], options=table_options(mysql, t={"filter": "a > 0"}))
    command(pg, "set_table_options", t, {"column_names": {"a": "b", "b": "a"}})
    pg.wait_for_sync()
    assert pg.query(f"SELECT id, b, a FROM {t}") == mysql.query("SELECT * FROM t WHERE b > 0")


def test_each_mask_must_find_its_column_after_unseen_renames(mysql, pg, u, assert_no_secret):
    masks = {"email": "'*'::text", "pin": "'*'::text"}
    pg.subscribe([u], options=table_options(mysql, u={"transform": masks}))
    mysql.run("CREATE TABLE x (id INT PRIMARY KEY, w INT, mail TEXT, code TEXT)",
              "INSERT INTO x SELECT * FROM u", "RENAME TABLE u TO old, x TO u")
    assert '"email" may have been renamed to "w" or "mail" or "code"' in stopped_on(pg)
    command(pg, "set_table_options", u, {"transform": {**masks, "mail": "'*'::text"}})
    assert 'renamed to "w" or "code"' in stopped_on(pg)
    command(pg, "set_table_options", u, {"transform": {"mail": "'*'::text", "code": "'*'::text"}})
    pg.wait_for_sync()
    assert pg.query(f"SELECT id, w FROM {u} ORDER BY 1") == mysql.query("SELECT id, w FROM u")
    assert_no_secret()
