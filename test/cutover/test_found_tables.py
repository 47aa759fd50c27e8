"""The cutover of tables that the application has created."""

import pytest

from harness.cutover import blockers, cutover, left, prepare, schema_dump
from harness.syncing import command

pytestmark = pytest.mark.servers("any")


@pytest.fixture
def mail(mysql, pg):
    mysql.run(
        """CREATE TABLE users (id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(9) NOT NULL UNIQUE,
            made DATETIME NOT NULL DEFAULT '1000-01-01' COMMENT 'when',
            seen TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP)""",
        """CREATE TABLE folder (id INT AUTO_INCREMENT PRIMARY KEY, owner INT,
            CONSTRAINT has FOREIGN KEY (owner) REFERENCES users (id) ON DELETE CASCADE)""",
        "CREATE TABLE tag (id INT AUTO_INCREMENT PRIMARY KEY, folder BIGINT)",
        "CREATE TABLE log (line INT)",
        "INSERT INTO users (id, name) VALUES (1, 'a'), (2, 'b'), (7, 'c')",
        "INSERT INTO folder VALUES (1, 1), (2, 2), (30, 7)", "INSERT INTO tag VALUES (50, 1)")
    pg.execute(f"""CREATE SCHEMA {mysql.name}; SET search_path = {mysql.name};
        CREATE SEQUENCE users_seq; CREATE SEQUENCE ids;
        CREATE TABLE users (id int PRIMARY KEY DEFAULT nextval('users_seq'::text), name text,
            made timestamp NOT NULL DEFAULT now(), seen timestamptz) WITH (fillfactor = 90);
        CREATE TABLE folder (id int PRIMARY KEY DEFAULT nextval('ids'),
            owner int REFERENCES users ON DELETE CASCADE);
        CREATE TABLE tag (id bigint DEFAULT nextval('ids'), folder bigint REFERENCES folder);
        CREATE TABLE log (line int, n int GENERATED ALWAYS AS IDENTITY) WITH (fillfactor = 90);
        CREATE INDEX ON users (name);
        CREATE TRIGGER skip BEFORE UPDATE ON users
            FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()""")
    return mysql


@pytest.mark.parametrize("prepared", [False, True])
def test_the_definition_stays(mail, pg, prepared):
    before = schema_dump(pg, mail.name)
    pg.subscribe(mail)
    if prepared:
        assert blockers(pg) == []
    mail.execute("DELETE FROM users WHERE id = 7")
    steps = cutover(pg)
    assert schema_dump(pg, mail.name) == before
    assert len([step for step in steps if step["kind"] == "helper index"]) == 3
    assert left(steps) >= {("local trigger", "users.skip"), ("unique index", "users.name"),
                           ("on update", "users.seen")}
    assert [pg.scalar(f"INSERT INTO {table} DEFAULT VALUES RETURNING id")
            for table in ("users", "folder", "tag")] == [8, 51, 52]


def test_a_sequence_never_moves_back(mail, pg):
    pg.subscribe(mail)
    pg.execute("SELECT setval('ids', 900)")
    cutover(pg)
    assert pg.scalar("SELECT nextval('ids')") == 901


@pytest.mark.parametrize("prepared", [False, True])
def test_its_own_foreign_keys_are_checked(mail, pg, prepared):
    pg.subscribe(mail)
    pg.execute("CREATE TABLE note (id int, folder int REFERENCES folder);"
               "INSERT INTO note VALUES (5, 2)")
    if prepared:
        prepare(pg)
    mail.run("INSERT INTO tag VALUES (60, 1e12)", "DELETE FROM users WHERE id = 2")
    assert pg.error("SELECT mysql_cdc.cutover('sub')").pgcode == "23503"
    assert blockers(pg) == [("foreign key check", "note.note_folder_fkey", 5),
                            ("foreign key check", "tag.tag_folder_fkey", 60)]
    mail.run("DELETE FROM tag WHERE id = 60", "INSERT INTO folder VALUES (2, 1)")
    cutover(pg)


def test_a_sequence_inside_an_expression_is_reported(mail, pg):
    pg.execute("ALTER TABLE users ALTER name SET DEFAULT 'user' || nextval('ids')")
    pg.subscribe(mail)
    assert ("identity", "users.name") in left(cutover(pg))


@pytest.mark.parametrize("partitions", ["", "PARTITION BY HASH (n)"])
def test_a_key_of_several_columns_and_unlike_types(mysql, pg, partitions):
    mysql.run("CREATE TABLE p (n INT, s CHAR(5), PRIMARY KEY (n, s))",
              "CREATE TABLE c (id INT PRIMARY KEY, s CHAR(5), n INT)",
              "INSERT INTO p VALUES (1, 'a\"b'), (2, 'c')", "INSERT INTO c VALUES (1, 'a\"b', 1)")
    pg.execute(f"""CREATE SCHEMA {mysql.name}; SET search_path = {mysql.name};
        CREATE TABLE p (n int, s text COLLATE "C", PRIMARY KEY (n, s)) {partitions};
        CREATE TABLE c (id int PRIMARY KEY, s varchar(5), n bigint,
            CONSTRAINT k FOREIGN KEY (s, n) REFERENCES p (s, n))""")
    if partitions:
        pg.execute("CREATE TABLE p0 PARTITION OF p FOR VALUES WITH (MODULUS 1, REMAINDER 0)")
    pg.subscribe(mysql)
    assert blockers(pg) == []
    mysql.run("INSERT INTO c VALUES (2, 'c', 2), (3, 'c', 1), (4, NULL, 9)",
              "DELETE FROM p WHERE n = 1")
    assert blockers(pg) == [("foreign key check", "c.k", 1), ("foreign key check", "c.k", 3)]


def test_a_table_that_only_looks_like_ours(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT DEFAULT 5)")
    pg.execute(f"CREATE SCHEMA {mysql.name};"
               f"CREATE TABLE {mysql.name}.t (id int PRIMARY KEY, v int) WITH (fillfactor = 90)")
    before = schema_dump(pg, mysql.name)
    pg.subscribe(mysql)
    cutover(pg)
    assert schema_dump(pg, mysql.name) == before


def test_a_table_stays_ours_through_a_rename_and_a_new_subscription(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT DEFAULT 5)")
    pg.subscribe(mysql)
    mysql.execute("RENAME TABLE t TO u")
    pg.wait_for_sync()
    pg.execute(f"ALTER TABLE {mysql.name}.u RESET (fillfactor)")
    command(pg, "drop_subscription")
    pg.subscribe(mysql)
    cutover(pg)
    assert pg.scalar(f"INSERT INTO {mysql.name}.u (id) VALUES (1) RETURNING v") == 5


def test_a_forced_resume_brings_the_helper_index_back(mail, pg):
    pg.subscribe(mail)
    cutover(pg)
    command(pg, "resume_subscription", force=True)
    assert pg.scalar("SELECT count(*) FROM pg_indexes WHERE tablename IN ('tag', 'log')") == 2
