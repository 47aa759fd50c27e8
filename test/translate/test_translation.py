"""What a cutover carries over of MySQL's behavior, and how it reports each translation."""

from collections import Counter

import pytest

from harness import oracle
from harness.syncing import assert_in_sync, command, fill, table_options, writing

on_8_4 = pytest.mark.servers("any")
on_each_kind = pytest.mark.servers("5.7", "8.4", "mariadb")


def steps_of(pg, call="cutover('sub')"):
    """By kind and name, without the database."""
    return {(step["kind"], step["object"].split(".", 1)[-1]): step
            for step in pg.records(f"SELECT * FROM mysql_cdc.{call}")}


def verdicts(steps, kind):
    return {name: step["verdict"] for (found, name), step in steps.items() if found == kind}


def take_over(mysql, pg):
    steps = steps_of(pg)
    oracle.assert_copied(mysql, pg)
    pg.execute(f"DROP EXTENSION mysql_cdc CASCADE; SET search_path = {mysql.name}")
    return steps


def assert_alike(mysql, pg, *queries):
    for query in queries:
        assert Counter(pg.query(query)) == Counter(mysql.query(query)), query


def plan_of(pg, query):
    pg.execute("SET enable_seqscan = off")
    return "\n".join(line for line, in pg.query(f"EXPLAIN {query}"))


@pytest.fixture
def people(mysql):
    mysql.run("""CREATE TABLE people (
        id INT PRIMARY KEY, email VARCHAR(50) UNIQUE, name VARCHAR(50), bio TEXT,
        town VARCHAR(20) CHARSET latin1 COLLATE latin1_swedish_ci,
        code VARCHAR(9) COLLATE utf8mb4_bin, KEY (name)) CHARSET utf8mb4""",
              """INSERT INTO people VALUES (1, 'Zoe@x.org', 'Zoë', 'Café owner', 'Malmö', 'a'),
        (2, 'rene@x.org', 'RENÉ', '100% sure', 'Malmo', 'A'),
        (3, 'ren_@y.org', 'rene', NULL, 'MALMÖ', NULL), (4, NULL, 'Яна', '', NULL, 'b')""")
    return mysql


@pytest.mark.servers("5.7", "8.4", "9", "mariadb")
def test_case_and_accents_are_ignored_as_before(people, pg):
    pg.subscribe(people)
    steps = take_over(people, pg)
    assert verdicts(steps, "collation") == {
        f"people.{name}": "proved" for name in ("email", "name", "bio", "town")}
    assert_alike(people, pg, *(f"SELECT id FROM people WHERE {condition}" for condition in (
        "email = 'ZOE@X.ORG'", "name = 'Rene'", "name IN ('zoe', 'яна')", "town = 'malmö'",
        "name LIKE 'ren_'", "name LIKE 'ZOE%'", "name NOT LIKE '%É%'", "name LIKE 'я%'",
        "bio LIKE '%CAFE%'", "bio LIKE '100\\% S%'", "email LIKE 'REN\\_%'", "town LIKE '%Ö'",
        "email LIKE 'ren!_%' ESCAPE '!'", "email LIKE CONCAT(name, '%')", "bio LIKE ''",
        "name LIKE NULL", "code = 'a'", "code LIKE 'a%'", "code NOT LIKE 'A'")),
        "SELECT COUNT(DISTINCT name), COUNT(DISTINCT town) FROM people")
    assert pg.query("SELECT id FROM people WHERE name ILIKE 'zoe' OR code ILIKE 'B' ORDER BY id"
                    ) == [(1,), (4,)]
    assert pg.error("INSERT INTO people (id, email) VALUES (5, 'zoé@X.org')").pgcode == "23505"
    for condition in ("name = 'rene'", "name LIKE 'Ren%'", "email LIKE 'zoe@%'"):
        assert "Index Cond" in plan_of(pg, f"SELECT * FROM people WHERE {condition}")

    pg.execute("RESET search_path")
    assert_alike(people, pg, f"SELECT id FROM {people.name}.people WHERE name LIKE 'rené%'")


@on_8_4
def test_a_collation_that_differs_is_not_given(mysql, pg):
    mysql.run("""CREATE TABLE word (w VARCHAR(9) PRIMARY KEY, pad VARCHAR(9), other VARCHAR(9),
                 seen VARCHAR(9), kept VARCHAR(9)) COLLATE utf8mb4_general_ci""",
              """CREATE TABLE uses (w VARCHAR(9), FOREIGN KEY (w) REFERENCES word (w))
                 COLLATE utf8mb4_general_ci""",
              "INSERT INTO word VALUES ('straße', 'a', 'x', '', 'k'),"
              " ('strasse', 'a ', 'X', '', 'k')",
              "CREATE TABLE part (kind VARCHAR(9))", "INSERT INTO part VALUES ('a'), ('A')")
    pg.subscribe(mysql, options=table_options(mysql, part={"filter": "kind = 'a'"}))
    pg.execute(f"CREATE VIEW mine AS SELECT seen FROM {mysql.name}.word")
    steps = steps_of(pg)
    assert verdicts(steps, "collation") == {
        "word.w": "differs", "word.pad": "differs", "word.other": "proved", "word.kept": "proved",
        "word.seen": "left to you", "uses.w": "left to you", "part.kind": "left to you"}
    assert "'strasse' and 'straße' differ on MySQL" in steps["collation", "word.w"]["detail"]
    assert "'a' and 'a ' are equal on MySQL" in steps["collation", "word.pad"]["detail"]
    assert pg.scalar(f"SELECT count(*) FROM {mysql.name}.word WHERE w = 'STRASSE'") == 0


@pytest.mark.servers("mariadb")
def test_long_unique_text_ignores_case(mysql, pg):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, whole TEXT UNIQUE, start TEXT,"
              " UNIQUE (start(3)))",
              "INSERT INTO t VALUES (1, REPEAT('a', 9000), 'abcd')")
    pg.subscribe(mysql)
    take_over(mysql, pg)
    for values in ("repeat('A', 9000), ''", "'', 'ABCX'"):
        assert pg.error(f"INSERT INTO t VALUES (2, {values})").pgcode == "23505"
    pg.execute("INSERT INTO t VALUES (2, repeat('A', 8999), 'ab')")


@on_8_4
def test_collations_can_be_left_alone(people, pg):
    pg.subscribe(people, options={"carry_collations": False})
    assert set(verdicts(take_over(people, pg), "collation").values()) == {"left to you"}
    assert pg.query("SELECT id FROM people WHERE name = 'rene'") == [(3,)]


@on_8_4
def test_the_stream_goes_on_under_the_new_collations(mysql, pg):
    mysql.run(*(f"CREATE TABLE {table} COLLATE utf8mb4_general_ci" for table in (
        "word (w VARCHAR(9) PRIMARY KEY, n INT)", "bag (w VARCHAR(9), t TEXT)",
        "watched (w VARCHAR(9), t TEXT)", "long_key (w VARCHAR(700) PRIMARY KEY, n INT)",
        "uses (w VARCHAR(9), FOREIGN KEY (w) REFERENCES word (w) ON UPDATE CASCADE)")),
        "INSERT INTO word VALUES ('a', 1), ('strasse', 2)", "INSERT INTO uses VALUES ('A')",
        "INSERT INTO long_key VALUES ('a', 1)",
        *(f"INSERT INTO {table} VALUES ('a', 'x'), ('A', 'x'), ('á', 'X')"
          for table in ("bag", "watched")))
    pg.subscribe(mysql)
    pg.execute(f"""CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER pass AFTER UPDATE ON {mysql.name}.watched
            FOR EACH ROW EXECUTE FUNCTION pass();
        ALTER TABLE {mysql.name}.watched ENABLE ALWAYS TRIGGER pass""")
    assert set(verdicts(steps_of(pg, "prepare_cutover('sub')"), "collation").values()) == {"proved"}
    mysql.run("UPDATE word SET w = 'Á' WHERE n = 1", "UPDATE long_key SET w = 'A', n = 2",
              *(f"{change} WHERE BINARY w = '{value}'" for table in ("bag", "watched")
                for change, value in ((f"DELETE FROM {table}", "A"),
                                      (f"UPDATE {table} SET t = 'y'", "á"))))
    assert_in_sync(mysql, pg)
    assert pg.scalar("SELECT sum(missing + extra + different) FROM mysql_cdc.verify('sub')") == 0

    # To ICU this key is there already.
    mysql.execute("INSERT INTO word VALUES ('straße', 3)")
    assert_in_sync(mysql, pg)
    found = verdicts(take_over(mysql, pg), "collation")
    assert (found["word.w"], found["uses.w"], found["bag.w"]) == (
        "differs", "left to you", "proved")
    assert pg.scalar("SELECT collation for (w) FROM uses") == '"default"'


@on_8_4
@pytest.mark.parametrize("index", ["PRIMARY KEY", "UNIQUE"])
@pytest.mark.parametrize("arrives_by", ["stream", "copy"])
def test_a_prepared_collation_gives_way_to_a_row_that_disproves_it(mysql, pg, index, arrives_by):
    mysql.run(f"CREATE TABLE t (id INT {'PRIMARY KEY' if index == 'UNIQUE' else ''},"
              f" w VARCHAR(9) {index}) COLLATE utf8mb4_general_ci",
              "INSERT INTO t VALUES (1, 'strasse')")
    pg.subscribe(mysql)
    assert verdicts(steps_of(pg, "prepare_cutover('sub')"), "collation") == {"t.w": "proved"}
    mysql.run(f"SET sql_log_bin = {int(arrives_by == 'stream')}",
              "INSERT INTO t VALUES (2, 'straße')")
    if arrives_by == "copy":
        assert pg.error("SELECT mysql_cdc.verify('sub', repair => true)").pgcode == "23505"
        command(pg, "resync_table", f"{mysql.name}.t")
    pg.wait_for_sync()
    assert verdicts(take_over(mysql, pg), "collation") == {"t.w": "differs"}


@on_8_4
def test_proofs_hold_while_the_source_is_written(mysql, pg, shows_views):
    mysql.run("CREATE TABLE a (id INT PRIMARY KEY, n INT, twice INT AS (n * 2))",
              "CREATE TABLE b (id INT PRIMARY KEY, n INT)",
              "CREATE VIEW v AS SELECT SUM(a.n + b.n) AS n FROM a JOIN b USING (id)")
    for table in "ab":
        fill(mysql, f"{table} (id, n)", 100, "n, 0")
    pg.subscribe(mysql)
    with writing(mysql, lambda session, chance: session.execute(
            f"UPDATE {chance.choice('ab')} SET n = n + 1 WHERE id = {chance.randrange(100)}"),
            pause=0):
        steps = steps_of(pg, "prepare_cutover('sub')")
    assert steps["view", "v"]["verdict"] == "proved"
    assert steps["generated column", "a.twice"]["verdict"] == "proved"


@on_8_4
def test_an_owner_who_is_no_superuser(people, pg, shows_views):
    """The function of another role is not taken for one of ours."""
    people.execute("CREATE VIEW v AS SELECT UPPER(town) AS t, LOWER(town) AS u FROM people")
    people.execute("CREATE VIEW w AS SELECT UPPER(town) AS t FROM people WHERE name LIKE 'r%'")
    pg.execute(f"""DROP ROLE IF EXISTS mover, stranger; CREATE ROLE stranger;
        CREATE ROLE mover LOGIN IN ROLE mysql_cdc_admin;
        CREATE SCHEMA {people.name} AUTHORIZATION mover;
        GRANT USAGE ON FOREIGN SERVER source TO mover;
        CREATE USER MAPPING FOR mover SERVER source
            OPTIONS (username '{people.server.user}', password '{people.server.password}');
        CREATE FUNCTION {people.name}.latin1_swedish_ci_lower(text) RETURNS text RETURN lower($1);
        ALTER FUNCTION {people.name}.latin1_swedish_ci_lower OWNER TO stranger""")
    with pg.connect("mover") as mover:
        mover.subscribe(people)
        assert verdicts(steps_of(mover), "view") == {"v": "left to you", "w": "proved"}
        mover.execute(f"SET search_path = {people.name}")
        assert_alike(people, mover, "SELECT * FROM w", "SELECT t FROM w WHERE t LIKE 'malmo'")


@on_each_kind
def test_labels_and_ranges(mysql, pg):
    mysql.run("""CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, small TINYINT UNSIGNED,
        price DECIMAL(5, 2) UNSIGNED, size ENUM('s', 'it''s', 'é\\\\'), tags SET('a', 'b'),
        broken ENUM('x')) CHARSET utf8mb4""", "SET sql_mode = ''",
              "INSERT INTO t VALUES (18446744073709551615, 255, 0, 3, 'a,b', 'no')")
    pg.subscribe(mysql)
    steps = take_over(mysql, pg)
    assert verdicts(steps, "range") == dict.fromkeys(["t.id", "t.small", "t.price"], "proved")
    assert verdicts(steps, "labels") == {"t.size": "proved", "t.tags": "proved",
                                         "t.broken": "differs"}
    assert '"broken": ""' in steps["labels", "t.broken"]["detail"]
    for change in ("id = id + 1", "small = 256", "small = -1", "price = -0.01", "size = 'm'",
                   "size = 'S'", "tags = '{a,c}'"):
        assert pg.error(f"UPDATE t SET {change}").pgcode == "23514", change
    pg.execute("UPDATE t SET size = 'it''s', tags = '{}', small = NULL")


@pytest.mark.servers("8.0", "8.4", "9", "mariadb")
def test_checks_generated_columns_and_defaults(mysql, pg):
    mysql.run("""CREATE TABLE t (
        id INT PRIMARY KEY, price DECIMAL(8, 2), `by` INT, state VARCHAR(9) DEFAULT 'open',
        total DECIMAL(10, 2) AS (price * `by` / 3) STORED, twice DECIMAL(12, 2) AS (total * 2),
        label VARCHAR(30) AS (CONCAT(UPPER(state), ':', `by`)),
        sound VARCHAR(30) AS (SOUNDEX(state)),
        due DATE DEFAULT (CURDATE() + INTERVAL 1 MONTH), token CHAR(36) DEFAULT (UUID()),
        third DECIMAL(4, 2) DEFAULT (2 / 3), next INT DEFAULT (id + 1), doc JSON,
        CONSTRAINT sane CHECK (price >= 0 AND state IN ('open', 'paid')),
        CONSTRAINT odd CHECK (CRC32(state) > 0)) CHARSET utf8mb4""",
              "INSERT INTO t (id, price, `by`, doc) VALUES (1, 9.99, 2, '[1]'), (2, NULL, 1, NULL)")
    pg.subscribe(mysql)
    steps = take_over(mysql, pg)
    assert verdicts(steps, "generated column") == {
        "t.total": "proved", "t.twice": "proved", "t.label": "proved", "t.sound": "left to you"}
    assert verdicts(steps, "default") == {"t.state": None, "t.due": "proved", "t.token": "proved",
                                          "t.third": "proved", "t.next": "left to you"}
    assert verdicts(steps, "check") == {
        "t.sane": "proved", "t.odd": "left to you",
        **({"t.doc_check": "proved"} if mysql.flavor == "mariadb" else {})}
    assert "crc32() has no translation" in steps["check", "t.odd"]["detail"]
    assert "crc32(`state`) > 0" in steps["check", "t.odd"]["detail"]

    for session, by in ((mysql, "`by`"), (pg, '"by"')):
        session.execute(f"INSERT INTO t (id, price, {by}, state) VALUES (3, 1.01, 7, 'PAÍD')")
        session.execute("UPDATE t SET price = 5 WHERE id < 3")
    assert_alike(mysql, pg, "SELECT id, total, twice, label, third, LENGTH(token) FROM t")
    assert pg.scalar("SELECT due - current_date FROM t WHERE id = 3") in range(28, 32)
    for change in ("price = -1", "state = 'lost'", "doc = '{'"):
        assert pg.error(f"UPDATE t SET {change}").pgcode in ("23514", "22P02"), change


@on_8_4
def test_a_translation_that_differs_is_not_created(mysql, pg, shows_views):
    """A zero date is NULL here."""
    mysql.run("SET sql_mode = ''",
              "CREATE TABLE t (id INT PRIMARY KEY, d DATE, unset INT AS (d IS NULL) STORED)",
              "INSERT INTO t (id, d) VALUES (1, '2020-01-01'), (2, '0000-00-00')",
              "CREATE VIEW dated AS SELECT COUNT(d) AS n FROM t",
              "CREATE VIEW above AS SELECT n + 1 AS m FROM dated")
    pg.subscribe(mysql)
    steps = steps_of(pg)
    assert verdicts(steps, "view") == {"dated": "differs", "above": "left to you"}
    assert 'Only MySQL gives the row {"n": 2}' in steps["view", "dated"]["detail"]
    assert steps["generated column", "t.unset"]["verdict"] == "differs"
    assert """{"d": null, "id": 2}, MySQL gives '0' and PostgreSQL '1'""" in steps[
        "generated column", "t.unset"]["detail"]
    assert not pg.query("SELECT FROM pg_views WHERE schemaname = %s", (mysql.name,))
    assert pg.query(f"INSERT INTO {mysql.name}.t (id) VALUES (3) RETURNING unset") == [(None,)]


@pytest.mark.servers("8.4")
def test_functional_indexes(people, pg):
    people.run("ALTER TABLE people ADD born DATETIME, ADD UNIQUE folded ((LOWER(code)), id DESC),"
               " ADD UNIQUE parity ((id % 10)), ADD KEY by_name ((LOWER(name))),"
               " ADD KEY printed ((CONCAT(name, born))), ADD doc JSON,"
               " ADD KEY many ((CAST(doc->'$.a' AS UNSIGNED ARRAY)))")
    pg.subscribe(people)
    assert verdicts(take_over(people, pg), "functional index") == {
        "people.folded": "proved", "people.parity": "proved", "people.by_name": "proved",
        "people.printed": "left to you", "people.many": "left to you"}
    assert pg.error("INSERT INTO people (id) VALUES (11)").diag.constraint_name == "people_parity"
    assert "people_by_name" in plan_of(pg, "SELECT * FROM people WHERE lower(name) = 'rene'")


@on_each_kind
def test_a_full_text_index(mysql, pg):
    mysql.run("CREATE TABLE doc (id INT PRIMARY KEY, title VARCHAR(99), body TEXT,"
              " FULLTEXT words (title, body)) CHARSET utf8mb4",
              """INSERT INTO doc VALUES (1, 'The Café', 'write to anna@example.org'),
              (2, 'cafe prices', NULL), (3, NULL, 'Anna is well-known, see snake_case or snake')""")
    pg.subscribe(mysql)
    step = take_over(mysql, pg)["full-text index", "doc.words"]
    assert step["verdict"] == "proved"
    condition = step["detail"].split("write: ")[1]
    for word in ("CAFÉ", "anna", "example", "known", "snake_case", "missing"):
        query = "SELECT id FROM doc WHERE " + condition.replace("some words", word)
        assert sorted(pg.query(query)) == sorted(mysql.query(
            f"SELECT id FROM doc WHERE MATCH (title, body) AGAINST ('{word}' IN BOOLEAN MODE)"))
    assert "doc_words" in plan_of(pg, query)


VIEWS = {
    "joined": "SELECT c.name, o.total FROM customer c LEFT JOIN orders o ON o.customer = c.id",
    "by_text": "SELECT c.id, t.rate FROM customer c JOIN town t ON t.name = c.town",
    "sums": "SELECT c.name, t.rate, COUNT(*) AS n, AVG(o.total) AS mean, MAX(o.state) AS state"
            " FROM orders o JOIN customer c ON c.id = o.customer JOIN town t ON t.name = c.town"
            " GROUP BY c.id HAVING n > 1 ORDER BY 3 DESC",
    "a_view_of_a_view": "SELECT name FROM sums WHERE mean > 10",
    "nested": "SELECT name, (SELECT SUM(total) FROM orders WHERE customer = c.id) AS spent"
              " FROM customer c WHERE id NOT IN (SELECT customer FROM orders WHERE total = 3)"
              " AND EXISTS (SELECT 1 FROM town) AND id >= ALL (SELECT MIN(id) FROM customer)",
    "derived": "SELECT n, COUNT(*) AS c FROM (SELECT id % 3 AS n FROM orders) d GROUP BY n",
    "united": "SELECT name, 1 AS k FROM town UNION ALL SELECT name, NULL FROM customer"
              " UNION SELECT 'x', 2.5",
    "top": "SELECT id, state FROM orders ORDER BY state DESC, id LIMIT 2, 5",
    "größe": "SELECT id AS `nº`, CONCAT(name, 'é'), id AS `Order` FROM customer",
    "kinds": "SELECT DISTINCT state, total > 20 AS large FROM orders",
    "listed": "SELECT customer, GROUP_CONCAT(DISTINCT state ORDER BY state SEPARATOR '/') AS s"
              " FROM orders GROUP BY customer",
    "recent": "SELECT id FROM orders WHERE placed > NOW() - INTERVAL 1 DAY",
    "large": "SELECT id, total FROM orders WHERE total > 5 WITH CHECK OPTION"}
WINDOW_VIEWS = {
    "ranked": "WITH o AS (SELECT * FROM orders) SELECT id, SUM(total) OVER (PARTITION BY customer"
              " ORDER BY id ROWS 1 PRECEDING) AS s, RANK() OVER (ORDER BY customer) AS r FROM o"}
LEFT_VIEWS = {
    "loose": ("SELECT customer, total FROM orders GROUP BY customer", "any row of a group"),
    "rolled": ("SELECT customer, SUM(total) FROM orders GROUP BY customer WITH ROLLUP", "rollup"),
    "outside": ("SELECT a FROM hidden", "is not subscribed"),
    "mixed": ("SELECT name + 1 AS n FROM customer", "as a number")}


@pytest.mark.servers("5.7", "8.0", "9", "mariadb")
def test_views(mysql, pg, shows_views):
    views = VIEWS if mysql.flavor == "5.7" else {**VIEWS, **WINDOW_VIEWS}
    mysql.run("CREATE TABLE town (name VARCHAR(9) PRIMARY KEY, rate FLOAT)",
              "CREATE TABLE customer (id INT PRIMARY KEY, name VARCHAR(9), town VARCHAR(9))",
              "CREATE TABLE orders (id INT PRIMARY KEY, customer INT, total DECIMAL(6, 2),"
              " state ENUM('open', 'paid', 'lost'), placed DATETIME)",
              "CREATE TABLE hidden (a INT)",
              "INSERT INTO town VALUES ('Oslo', 0.5), ('Rome', 2)",
              *(f"CREATE VIEW {name} AS {views[name]}" for name in views),
              *(f"CREATE VIEW {name} AS {query}" for name, (query, _) in LEFT_VIEWS.items()))
    fill(mysql, "customer", 9, "n, CONCAT('c', n), ELT(n % 3 + 1, 'OSLO', 'rome', 'Bern')")
    fill(mysql, "orders", 30, "n, n % 7 + 1, n, n % 3 + 1, NOW() - INTERVAL n % 2 WEEK")
    pg.subscribe([f"{mysql.name}.{table}" for table in ("town", "customer", "orders")])
    steps = steps_of(pg)
    assert {name: step["detail"] for (kind, name), step in steps.items()
            if kind == "view" and name in views and step["verdict"] != "proved"} == {}
    for name, (_, reason) in LEFT_VIEWS.items():
        assert steps["view", name]["verdict"] == "left to you"
        assert reason in steps["view", name]["detail"].split("On MySQL: CREATE")[0].lower()

    pg.execute(f"SET search_path = {mysql.name}")
    for session in (mysql, pg):
        session.execute("INSERT INTO customer VALUES (10, 'new', 'oslo')")
        session.execute("INSERT INTO orders VALUES (31, 10, 70, NULL, NULL),"
                        " (32, 10, 1, 'paid', NULL)")
    assert_alike(mysql, pg, *(f"SELECT * FROM {name}" for name in views))
    assert pg.error("UPDATE large SET total = 1").pgcode == "44000"


@pytest.mark.servers("5.7", "8.4", "mariadb")
@pytest.mark.parametrize("collation", ["utf8mb4_general_ci", "utf8mb4_bin", "latin1_swedish_ci"])
def test_views_join_and_unite_later_text_as_mysql_does(mysql, pg, shows_views, collation):
    views = {"joined": "SELECT a.id, b.id AS other FROM a JOIN b ON a.s = b.s",
             "united": "SELECT COUNT(*) AS n FROM both_sides"}
    for table in "ab":
        mysql.run(f"CREATE TABLE {table} (id INT PRIMARY KEY, s VARCHAR(9) COLLATE {collation})",
                  f"INSERT INTO {table} VALUES (0, 'x')")
    mysql.run("CREATE VIEW both_sides AS SELECT s FROM a UNION SELECT s FROM b",
              *(f"CREATE VIEW {name} AS {query}" for name, query in views.items()),
              "CREATE VIEW counted AS SELECT DISTINCT s, COUNT(*) AS n FROM a GROUP BY id")
    pg.subscribe(mysql)
    assert verdicts(steps_of(pg), "view") == {
        "joined": "proved", "both_sides": "proved", "united": "proved", "counted": "left to you"}

    pg.execute(f"SET search_path = {mysql.name}")
    for session in (mysql, pg):
        session.execute("INSERT INTO a VALUES (1, 'x '), (2, 'ß'), (3, 'ü'), (4, 'æ'), (5, NULL)")
        session.execute("INSERT INTO b VALUES (1, 'X'), (2, 's'), (3, 'ss'), (4, 'y'), (5, 'ae')")
    assert_alike(mysql, pg, *(f"SELECT * FROM {name}" for name in views))


@on_8_4
def test_a_cutover_uses_the_prepared_proofs_unless_the_text_has_changed(mysql, pg, shows_views):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(9), g INT AS (id + 1) STORED,"
              " CONSTRAINT low CHECK (id < 5))", "INSERT INTO t (id, s) VALUES (1, 'a')",
              "CREATE VIEW same AS SELECT UPPER(s) AS s FROM t",
              "CREATE VIEW v AS SELECT id FROM t")
    pg.subscribe(mysql)
    steps_of(pg, "prepare_cutover('sub')")
    mysql.run("INSERT INTO t (id, s) VALUES (2, 'é')", "ALTER VIEW v AS SELECT -id AS id FROM t")
    steps = take_over(mysql, pg)
    compared = {name: step["detail"] for name, step in steps.items() if step["verdict"] == "proved"}
    assert compared == {
        ("collation", "t.s"): "Rows compared: 1.", ("check", "t.low"): "Rows compared: 1.",
        ("generated column", "t.g"): "Rows compared: 1.", ("view", "same"): "Rows compared: 1.",
        ("view", "v"): "Rows compared: 2."}
    assert_alike(mysql, pg, "SELECT * FROM v", "SELECT * FROM same")


@on_each_kind
def test_what_is_left_is_listed_with_its_text(mysql, pg):
    mysql.run("CREATE TABLE t (a INT)", "CREATE VIEW v AS SELECT a FROM t",
              "CREATE PROCEDURE tidy() DELETE FROM t WHERE a = 41",
              "CREATE TRIGGER bump BEFORE INSERT ON t FOR EACH ROW SET NEW.a = 42",
              "CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY DISABLE DO DELETE FROM t WHERE a = 43",
              "CREATE USER app IDENTIFIED BY 'hush'",
              f"GRANT INSERT, UPDATE (a) ON {mysql.name}.t TO app",
              f"GRANT TRIGGER, EVENT ON {mysql.name}.* TO cdc")
    try:
        pg.subscribe(mysql)
        steps = steps_of(pg, "cutover('sub', true)")
    finally:
        mysql.run("DROP USER app", f"REVOKE TRIGGER, EVENT ON {mysql.name}.* FROM cdc")
    for step, text in {("routine", "tidy"): "a = 41", ("trigger", "bump"): "NEW.a = 42",
                       ("event", "nightly"): "a = 43", ("view", "v"): "SHOW VIEW",
                       ("grant", "'app'@'%'"): f"INSERT, UPDATE (a) ON {mysql.name}.t"}.items():
        assert steps[step]["verdict"] == "left to you" and text in steps[step]["detail"]


@on_each_kind
def test_sakila(sakila, pg, shows_views):
    pg.subscribe(sakila)
    steps = steps_of(pg)
    assert [step["detail"] for step in steps.values() if step["verdict"] == "differs"] == []
    assert list(verdicts(steps, "view").values()) == ["proved"] * 7
    assert list(verdicts(steps, "full-text index").values()) == ["proved"]
    pg.execute("SET search_path = sakila")
    assert_alike(sakila, pg, *(f"SELECT * FROM {view}" for view in (
        "actor_info", "customer_list", "sales_by_store", "sales_by_film_category", "staff_list")))


@pytest.mark.servers("8.4", "mariadb")
def test_a_check_that_may_raise_an_error_is_left(mysql, pg):
    mysql.execute("CREATE TABLE t (a INT, b INT, CONSTRAINT rest CHECK (a % b = 0),"
                  " CONSTRAINT ratio CHECK (a / b > 1), CONSTRAINT zero CHECK (a DIV 0 > 1),"
                  " CONSTRAINT even CHECK (a % 2 = 0), CONSTRAINT half CHECK (a / 0.5 > 1),"
                  " CONSTRAINT narrow CHECK (CAST(a AS DECIMAL(5, 1)) > b))")
    pg.subscribe(mysql)
    assert verdicts(steps_of(pg), "check") == {
        "t.rest": "left to you", "t.ratio": "left to you", "t.zero": "left to you",
        "t.even": "proved", "t.half": "proved", "t.narrow": "left to you"}
