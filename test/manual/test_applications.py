"""
Real applications move into their own PostgreSQL schemas, by the SQL of docs/applications.md.

"make test-applications" unpacks their Debian packages into the cache, and runs this.
"""

import gzip
import itertools
import os
import random
import subprocess
import zoneinfo

import pytest

from harness import oracle
from harness.cutover import schema_dump
from harness.docs import blocks
from harness.process import CACHE
from harness.syncing import writing

pytestmark = [
    pytest.mark.servers("mariadb"), pytest.mark.timeout(900),
    pytest.mark.skipif(not os.environ.get("APPLICATIONS"), reason="run make test-applications")]

ZABBIX = CACHE / "zabbix-server-mysql/usr/share"
ROUNDCUBE = CACHE / "roundcube-core/usr/share/roundcube/SQL"
MEDIAWIKI = CACHE / "mediawiki/usr/share/mediawiki"


def read(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def load(mysql, *paths):
    subprocess.run([*mysql.server.client_command(), mysql.name], check=True,
                   input=b"".join(map(read, paths)))


def move(mysql, pg, write, schema="public"):
    """Follows the runbook. The application writes until the freeze."""
    name = mysql.name
    (subscribe,) = [block.sql for block in blocks("docs/applications.md")
                    if f"create_subscription('{name}'" in block.sql]
    definition = schema_dump(pg, schema)
    findings = pg.records(
        "SELECT (mysql_cdc.assess(" + subscribe.split(f"'{name}',", 1)[1].replace(
            "\nFROM information", ").*\nFROM information").replace("}');", "}')).*;"))
    print(*({**row, "objects": row["objects"][:3]} for row in findings), sep="\n")
    assert [row for row in findings if row["severity"] == "error"] == []
    assert len(findings) < 30

    with writing(mysql, write, writers=1, pause=0.02):
        pg.execute(subscribe)
        pg.wait_for_sync(name, timeout=600)
        assert pg.query("SELECT object, detail FROM mysql_cdc.prepare_cutover(%s)"
                        " WHERE blocks_cutover", (name,)) == []
        pg.wait_for_sync(name)
    assert set(pg.query("SELECT missing, extra, different FROM mysql_cdc.verify(%s)",
                        (name,))) == {(0, 0, 0)}
    pg.execute("SELECT mysql_cdc.cutover(%s)", (name,))
    assert schema_dump(pg, schema) == definition


def test_zabbix(mysql_server, pg):
    mysql = mysql_server.create_database("zabbix")
    mysql.execute("ALTER DATABASE zabbix CHARACTER SET utf8mb4 COLLATE utf8mb4_bin")
    load(mysql, *(ZABBIX / f"zabbix-server-mysql/{part}.sql.gz"
                  for part in ("schema", "images", "data")))
    pg.execute(read(ZABBIX / "zabbix-server-pgsql/schema.sql.gz").decode())
    items = [item for (item,) in mysql.query("SELECT itemid FROM items ORDER BY 1")]
    clock = itertools.count(1700000000)

    def write(session, chance):
        item = chance.choice(items)
        session.run(f"INSERT INTO history VALUES ({item}, {next(clock)}, {chance.random()}, 0)",
                    f"INSERT INTO history_uint VALUES ({item}, {next(clock)}, {2 ** 64 - 1}, 0)",
                    f"UPDATE items SET name = 'Température' WHERE itemid = {item}")
        if chance.random() < 0.05:
            session.execute(f"DELETE FROM items WHERE itemid = {item}")

    move(mysql, pg, write)
    oracle.assert_copied(mysql, pg, "public")


def test_roundcube(mysql_server, pg):
    mysql = mysql_server.create_database("roundcube")
    load(mysql, ROUNDCUBE / "mysql.initial.sql")
    pg.execute(read(ROUNDCUBE / "postgres.initial.sql").decode())
    mysql.execute("INSERT INTO dictionary (language, data) VALUES ('de', 'Grüße')")
    numbers = itertools.count()

    def write(session, chance):
        session.run(
            f"INSERT INTO users (username, mail_host, created) VALUES ('u{next(numbers)}', 'imap',"
            f" '2024-{chance.randint(1, 12)}-15 12:00')", "SET @user = LAST_INSERT_ID()",
            "INSERT INTO contacts (user_id, name, email) VALUES (@user, 'Zoë', 'zoe@example.com')",
            "INSERT INTO dictionary (user_id, language, data) VALUES (@user, 'de', 'a')",
            "UPDATE dictionary SET data = CONCAT('ü', @user) WHERE user_id IS NULL",
            "DELETE FROM users WHERE user_id + 5 = @user AND user_id % 3 = 0")

    for seed in range(30):
        write(mysql, random.Random(seed))
    move(mysql, pg, write)
    for query in ("SELECT user_id, language, data FROM dictionary",
                  "SELECT contact_id, user_id, name FROM contacts"):
        oracle.assert_same_rows(pg.query(query), mysql.query(query), query)
    created = "SELECT created FROM users ORDER BY user_id"
    assert pg.query(created) == [(time.replace(tzinfo=zoneinfo.ZoneInfo("Europe/Berlin")),)
                                 for (time,) in mysql.query(created)]
    new_user = "INSERT INTO users (username, mail_host) VALUES ('new', 'imap') RETURNING user_id"
    assert pg.scalar(new_user) == mysql.scalar(new_user)


class Wiki:
    """An installation of MediaWiki, used through its maintenance scripts."""

    def __init__(self, folder, *database):
        folder.mkdir()
        self.settings = folder / "LocalSettings.php"
        self.run("install", *database, "--confpath", folder, "--pass", "a long password",
                 "--scriptpath", "/w", "Wiki", "Admin")

    def run(self, script, *arguments, text=""):
        result = subprocess.run(
            ["php", MEDIAWIKI / f"maintenance/{script}.php", *arguments], input=text, text=True,
            capture_output=True, env={**os.environ, "MW_CONFIG_FILE": str(self.settings)})
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def edit(self, title, text):
        self.run("edit", "--user", "Admin", "--summary", "Änderung", title, text=text)


def test_mediawiki(mysql_server, pg, tmp_path):
    mysql = mysql_server.create_database("wiki")
    old = Wiki(tmp_path / "old", "--dbtype", "mysql", "--dbname", "wiki", "--dbuser", "root",
               "--dbserver", f"localhost:{mysql_server.socket}")
    new = Wiki(tmp_path / "new", "--dbtype", "postgres", "--dbname", pg.name, "--dbuser",
               "postgres", "--dbpass", "unused", "--dbserver", pg.server.host,
               "--dbport", str(pg.server.port))
    old.edit("Zürich", "Grüezi 😀, C:\\x41 [[Main Page]] [[Category:Städte]]")
    old.run("protect", "--user", "Admin", "Zürich")
    numbers = itertools.count()
    move(mysql, pg, lambda *_: old.edit("Log", f"entry {next(numbers)}"), "mediawiki")

    for title in "Zürich", "Log":
        assert new.run("getText", title) == old.run("getText", title) != ""
    times = "SELECT rev_id, {} FROM {}revision ORDER BY 1"
    assert pg.query(times.format("to_char(rev_timestamp AT TIME ZONE 'UTC', 'YYYYMMDDHH24MISS')",
                                 "mediawiki.")) == mysql.query(
        times.format("CONVERT(rev_timestamp USING ascii)", ""))
    assert pg.query("SELECT pr_expiry::text FROM mediawiki.page_restrictions")[0] == ("infinity",)
    assert pg.scalar("SELECT count(*) FROM mediawiki.text WHERE textvector @@ 'grüezi'") == 1

    new.edit("Zürich", "Now on PostgreSQL")
    new.edit("Basel", "A new page")
    assert new.run("getText", "Zürich").strip() == "Now on PostgreSQL"
    assert new.run("getText", "Basel").strip() == "A new page"
    assert pg.scalar("SELECT count(*) FROM mediawiki.revision") == 2 + mysql.scalar(
        "SELECT count(*) FROM revision")
