"""Character sets and collations, as they are known without a server."""

import pytest

BYTES = " UNION ALL ".join(f"SELECT {n} AS n" for n in range(256))
UNICODE = ("utf8", "utf8mb3", "utf8mb4", "ucs2", "utf16", "utf16le", "utf32", "binary")

# The beginnings of codes of up to four bytes, to which each byte is added.
PREFIXES = {
    1: "SELECT '' AS p",
    2: f"SELECT CHAR(n) AS p FROM ({BYTES}) b WHERE n >= 0x80",
    3: f"SELECT CHAR(0x8F, n) AS p FROM ({BYTES}) b WHERE n >= 0xA1",
    4: f"SELECT CHAR(a.n, b.n, c.n) AS p FROM ({BYTES}) a, ({BYTES}) b, ({BYTES}) c"
       " WHERE a.n BETWEEN 0x81 AND 0x84 AND b.n BETWEEN 0x30 AND 0x39 AND c.n >= 0x81"}


@pytest.mark.servers("8.4", "mariadb")
def test_every_code_of_every_character_set(mysql, pg, folder):
    mysql.run("SET sql_mode = '', group_concat_max_len = 1000000")
    expected = {}
    for charset, width in mysql.query(
            "SELECT character_set_name, maxlen FROM information_schema.character_sets"):
        if charset in UNICODE:
            continue
        sizes = {size for size in PREFIXES if size <= width} - ({3} if width == 4 else set())
        codes = " UNION ALL ".join(
            f"SELECT CONCAT(BINARY p, CHAR(n)) AS code FROM ({PREFIXES[size]}) p, ({BYTES}) b"
            f" WHERE n {'BETWEEN 0x30 AND 0x39' if size == 4 else '> 0'}" for size in sizes)
        mysql.run(f"CREATE TABLE `{charset}` (s MEDIUMTEXT CHARSET {charset})",
                  f"INSERT INTO `{charset}` SELECT GROUP_CONCAT(code SEPARATOR '') FROM ({codes}) c"
                  f" WHERE HEX(code) = HEX(CONVERT(code USING {charset}))")
        expected[charset] = mysql.scalar(f"SELECT CONVERT(s USING utf8mb4) FROM `{charset}`")
    assert len(expected) > 30 and len(expected["big5"]) > 13000
    folder.copy()
    folder.add_server(pg)
    found = dict(pg.query("SELECT table_name, after ->> 's' FROM mysql_cdc.changes('source')"
                          " WHERE op = 'insert'"))
    assert [charset for charset in expected if found[charset] != expected[charset]] == []


@pytest.mark.servers("5.7", "9", "mariadb")
def test_every_collation(mysql, pg, folder):
    """A database that names no collation takes the session's, which is logged by its id."""
    collations = [name for (name,) in mysql.query(
        "SELECT full_collation_name FROM information_schema.collation_character_set_applicability"
        if mysql.flavor == "mariadb"
        else "SELECT collation_name FROM information_schema.collations")]
    for number, name in enumerate(collations):
        if "uca1400" not in name or number % 13 == 0:
            mysql.run(f"SET collation_server = '{name}'", f"CREATE DATABASE c{number}",
                      f"CREATE TABLE c{number}.t (s CHAR(3)) ENGINE = MEMORY")
    folder.copy()
    folder.add_server(pg, "files")

    def definitions(server):
        pg.execute("""SELECT mysql_cdc.create_slot(%s, %s, '{c*.t}')""", (server, server))
        found = pg.query("SELECT database_name, definition FROM mysql_cdc.schema_history"
                         " ORDER BY 1")
        pg.execute("SELECT mysql_cdc.drop_slot(%s)", (server,))
        return found

    found = definitions("files")
    assert len(found) > 200 and found == definitions("source")
