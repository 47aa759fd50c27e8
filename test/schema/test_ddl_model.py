"""
The parser's model equals information_schema after every statement, and what it says of defaults
and of the rows after an ALTER is what the server did. RUNS=50 plays more seeds.
"""

import collections
import contextlib
import decimal
import re
import struct

import pymysql
import pytest

from harness import scripts
from harness.ddl_model import DEFAULTS, TYPES, Model, modelled, reported
from harness.mysql import quote
from harness.random_ddl import RandomDDL
from harness.seeds import SEEDS

DEFAULT_IS_AN_EXPRESSION = 3773
MODES = ["", "STRICT_TRANS_TABLES", "STRICT_TRANS_TABLES",
         "REAL_AS_FLOAT,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES"]


def literal_expression(column, value):
    """SQL for a value in the form that the model gives defaults in."""
    kind = TYPES[column["type"]]
    if kind in ("enum", "set", "bit"):
        return f"CAST({value} + 0 AS UNSIGNED)"
    if kind in ("float", "double"):
        return f"{value} + 0e0"
    if column["charset"] == "binary" or kind in ("geometry", "vector"):
        return f"CAST({value} AS BINARY)"
    return f"CAST(CONVERT({value} USING utf8mb4) AS BINARY)"


def comparable(column, value):
    """The same for two values of any types if PostgreSQL's cast would take one to the other."""
    kind = TYPES[column["type"]]
    if value is None:
        return None
    if kind == "float":
        return struct.unpack("f", struct.pack("f", float(value)))[0]
    if kind == "double":
        return float(value)
    if kind.endswith("int") or kind in ("decimal", "bit", "year") or isinstance(value, int):
        return decimal.Decimal(value.decode() if isinstance(value, bytes) else value)
    if kind in ("date", "time", "datetime", "timestamp"):
        return re.sub(rb"\.0*$|(\.\d*[1-9])0*$", rb"\1", value) + b" 00:00:00" * (kind == "date")
    return value


def literal_value(column, literal):
    numbered = TYPES[column["type"]] in ("enum", "set") and literal is not None
    return comparable(column, int(literal) if numbered else literal)


def assert_same(found, expected, path):
    """As ==, but a failure shows only the part that differs."""
    if isinstance(found, dict) and found.keys() == expected.keys():
        for key in found:
            assert_same(found[key], expected[key], f"{path}: {found.get('name', '')} {key}")
    elif isinstance(found, list) and len(found) == len(expected):
        for pair in zip(found, expected):
            assert_same(*pair, path)
    assert found == expected, f"{path}: {found!r} is not {expected!r}"


class Checker:
    """Runs statements on a server and on the model, and compares the two."""

    def __init__(self, database):
        self.database = database
        self.model = Model(database)
        self.observer = self.model.observer
        self.tables = {}
        self.rows = {}

    def read_rows(self, table, as_literals=()):
        columns = [column for column in table["columns"] if not column["hidden"]]
        expressions = [
            literal_expression(
                column | {"type": TYPES.index("text")}
                if TYPES[column["type"]] in ("enum", "set") and index not in as_literals
                else column, quote(column["name"]))
            for index, column in enumerate(columns)]
        rows = self.observer.query(f"SELECT {', '.join(expressions)} FROM {quote(table['name'])}")
        return [tuple(map(comparable, columns, row)) for row in rows]

    def note_rows(self):
        self.rows = {name: self.read_rows(table) for name, table in self.tables.items()}

    def run(self, statement):
        self.note_rows()
        self.database.execute(statement)
        return self.follow(statement)

    def follow(self, statement):
        answer = self.model.follow(statement if isinstance(statement, bytes)
                                   else statement.encode())
        before, self.tables = self.tables, {table["name"]: table for table in answer["tables"]}
        assert sorted(self.tables) == sorted(self.database.tables())
        altered = answer.get("new_name") or answer.get("old_name")
        for name, table in self.tables.items():
            if name == altered or table != before.get(name):
                self.check_table(table)
        if altered and not answer["rows_unknown"]:
            self.check_rows(self.tables[altered], answer["origins"], self.rows[answer["old_name"]])
        return answer

    def check_table(self, table):
        expected = reported(self.observer, table["name"])
        from_catalog = self.model.read_catalog(table["name"])
        for origin, found in (("the statement", table), ("SHOW CREATE TABLE", from_catalog)):
            assert_same(modelled(found, expected), expected, f"from {origin}")
            self.check_defaults(found)
        assert table["row_key"] == from_catalog["row_key"]
        for ours, theirs in zip(table["columns"], from_catalog["columns"]):
            kinds = {DEFAULTS[ours["default_kind"]], DEFAULTS[theirs["default_kind"]]}
            assert "expression" in kinds or ours["default"] == theirs["default"], ours["name"]

    def check_defaults(self, table):
        """DEFAULT() needs a row to be called on, and does not take an expression."""
        for column in table["columns"]:
            if DEFAULTS[column["default_kind"]] != "constant":
                continue
            # There DEFAULT() gives the row's own bits.
            if (self.database.flavor, TYPES[column["type"]]) == ("mariadb", "bit") and (
                    table["engine"] != "innodb"):
                continue
            value = literal_expression(column, f"DEFAULT({quote(column['name'])})")
            try:
                rows = self.observer.query(f"SELECT {value} FROM {quote(table['name'])} LIMIT 1")
            except pymysql.OperationalError as error:
                if error.args[0] != DEFAULT_IS_AN_EXPRESSION:
                    raise
                continue
            for (stored,) in rows:
                assert literal_value(column, column["default"]) == comparable(column, stored), (
                    column["name"])

    def check_rows(self, table, origins, old_rows):
        visible = [(column, origin) for column, origin in zip(table["columns"], origins)
                   if not column["hidden"]]
        added = [index for index, (_, origin) in enumerate(visible) if origin["old"] < 0]
        predicted = [tuple(row[origin["old"]] if origin["old"] >= 0
                           else literal_value(column, origin["fill"]) for column, origin in visible)
                     for row in old_rows]
        rows = self.read_rows(table, added)
        assert collections.Counter(predicted) == collections.Counter(rows), f"{predicted} {rows}"


@pytest.fixture
def checker(mysql):
    mysql.execute("SET timestamp = 1500000000.25, time_zone = '+09:30'")
    checker = Checker(mysql)
    with contextlib.closing(checker.model):
        yield checker


# MySQL 9.6 itself crashes on some of these statements.
@pytest.mark.servers("5.7", "8.0", "8.4", "mariadb")
@pytest.mark.parametrize("seed", SEEDS)
def test_random_ddl(mysql, checker, seed):
    player = RandomDDL(mysql, seed)
    player.converts_labels = True
    for _ in range(60):
        if player.random.random() < 0.1:
            settings = (f"SET sql_mode = '{player.random.choice(MODES)}',"
                        f" explicit_defaults_for_timestamp = {player.random.randint(0, 1)}")
            print(settings)
            mysql.execute(settings)
        for table in checker.tables:
            if len(checker.rows.get(table, ())) < 4:
                player.write(table)
        checker.note_rows()
        statement = player.step()
        print(statement)
        checker.follow(statement)


# Forms that the random statements lack. A server may refuse those in dialects other than its own,
# so each says which servers must take it.
ALL = "5.7 8.0 8.4 9 mariadb"
MODERN = "8.0 8.4 9"
FORMS = [
    (ALL, "CREATE TABLE p (id SERIAL PRIMARY KEY, g POINT NOT NULL, s TEXT, SPATIAL INDEX (g),"
          " FULLTEXT ft (s)) STATS_PERSISTENT=1, CHECKSUM 0"),
    (ALL, "create table c (id int, p bigint unsigned references p (id) on delete cascade,"
          " constraint check (id > 0), key using hash (id)) # why\n -- not\n row_format = compact"),
    (ALL, "ALTER TABLE c ADD FOREIGN KEY (p) REFERENCES p (id) MATCH FULL, ADD FOREIGN KEY (p)"
          " REFERENCES p (id), ORDER BY id DESC, p"),
    (ALL, "CREATE TABLE labels (a ENUM('a','ccc'), b ENUM('a','b'), c SET('x','y'), d ENUM('dd')"
          " CHARSET utf8mb4, KEY (a), KEY (b), UNIQUE (c), KEY (d)) CHARSET latin1"),
    (ALL, "ALTER TABLE labels MODIFY a VARCHAR(9), MODIFY b VARCHAR(9),"
          " MODIFY c CHAR(9) CHARSET utf8, MODIFY d VARCHAR(9)"),
    (ALL, "RENAME TABLE c TO child"),
    (ALL, "ALTER TABLE child DROP FOREIGN KEY child_ibfk_1, DISABLE KEYS"),
    (ALL, "CREATE TABLE r (id INT, v INT) PARTITION BY RANGE ((id) + 1) (PARTITION a VALUES LESS"
          " THAN (5), PARTITION b VALUES LESS THAN (9))"),
    (ALL, "INSERT INTO r VALUES (1, 1), (6, 6)"),
    (ALL, "ALTER TABLE r ADD PARTITION (PARTITION c VALUES LESS THAN MAXVALUE)"),
    (ALL, "ALTER TABLE r REORGANIZE PARTITION a, b INTO (PARTITION d VALUES LESS THAN (9))"),
    (ALL, "ALTER TABLE r ADD w INT DEFAULT 4 PARTITION BY LIST (id)"
          " (PARTITION a VALUES IN (1, 6))"),
    (ALL, "ALTER TABLE r REORGANIZE PARTITION a INTO (PARTITION b VALUES IN (1))"),
    (ALL, "ALTER TABLE r REMOVE PARTITIONING"),
    (ALL, "ALTER TABLE r ADD KEY (v, w), ADD y YEAR NOT NULL,"
          " ADD d DATE NOT NULL DEFAULT '2020-01-01', ADD b BIT(3) NOT NULL"),
    (MODERN + " mariadb", "ALTER TABLE r DROP v, ADD v INT DEFAULT 9 FIRST"),
    (MODERN + " 5.7", "ALTER TABLE r ADD j JSON NOT NULL"),
    (ALL, "ALTER TABLE r CHANGE w v INT, CHANGE v w CHAR(2)"),
    (ALL, "CREATE TABLE e (e ENUM('a','b') DEFAULT 'b', t TEXT, v VARCHAR(20000)) CHARSET latin1"),
    (ALL, "INSERT INTO e VALUES ('a', 'é', 'é')"),
    (ALL, "SET sql_mode = ''"),
    (ALL, "ALTER TABLE e CONVERT TO CHARACTER SET utf8mb4"),
    (ALL, "ALTER TABLE e MODIFY v LONGTEXT, CONVERT TO CHARACTER SET utf8mb4"),
    (ALL, "ALTER TABLE e DROP e, MODIFY t TINYTEXT, CONVERT TO CHARACTER SET utf16"),
    (ALL, "ALTER TABLE e CONVERT TO CHARACTER SET binary"),
    (ALL, "CREATE TABLE b (a YEAR, b CHAR(3) BINARY) CHARSET latin1"),
    (ALL, "ALTER TABLE b MODIFY a CHAR(5) BINARY, ADD c CHAR(3) CHARSET utf8 BINARY,"
          " CONVERT TO CHARSET utf16"),
    (ALL, "CREATE TABLE k (a INT PRIMARY KEY, b INT UNIQUE)"),
    (ALL, "ALTER TABLE k CHANGE b c INT, ADD b INT"),
    (MODERN + " mariadb", "ALTER TABLE k CHANGE a d INT, ADD a INT NOT NULL FIRST"),
    ("mariadb", "ALTER TABLE k ADD IF NOT EXISTS e INT NULL KEY, ADD IF NOT EXISTS f INT KEY NULL"),
    (ALL, "ALTER TABLE k ADD s CHAR(3) UNIQUE, ADD t TEXT CHARSET latin1, ADD KEY (t(300))"),
    (ALL, "ALTER TABLE k DROP s, ADD s VARCHAR(9)"),
    ("mariadb", "ALTER TABLE k MODIFY t TINYTEXT CHARSET latin1"),
    (ALL, "ALTER TABLE r ENGINE = MyISAM"),
    (ALL, "SET explicit_defaults_for_timestamp = 1"),
    (ALL, "CREATE TABLE ts1 (a TIMESTAMP NOT NULL, b TIMESTAMP NOT NULL)"),
    (ALL, "CREATE TABLE ts2 (a TIMESTAMP NOT NULL DEFAULT NOW())"),
    (ALL, "ALTER TABLE ts2 ALTER a DROP DEFAULT"),
    (ALL, "CREATE TABLE ts3 (a DATETIME DEFAULT NOW() ON UPDATE NOW())"),
    (ALL, "ALTER TABLE ts3 ALTER a SET DEFAULT '2020-01-01'"),
    ("mariadb", "ALTER TABLE ts3 MODIFY a DATETIME DEFAULT NOW() FIRST, ALTER a DROP DEFAULT"),
    ("mariadb", "ALTER TABLE ts3 ADD b DATETIME DEFAULT NOW() ON UPDATE NOW(),"
                " ALTER b DROP DEFAULT"),
    ("mariadb", "ALTER TABLE ts3 MODIFY b DATETIME DEFAULT NOW() ON UPDATE NOW() FIRST,"
                " ALTER b SET DEFAULT '2020-01-01'"),
    (ALL, "SET explicit_defaults_for_timestamp = 0"),
    (MODERN + " 5.7", "ALTER TABLE ts1 ADD n INT"),
    (MODERN + " 5.7", "ALTER TABLE ts1 ADD m INT"),
    (MODERN + " 5.7", "ALTER TABLE ts2 ADD n INT"),
    (ALL, "CREATE TABLE ts4 (a TIMESTAMP NOT NULL DEFAULT NOW())"),
    (ALL, "ALTER TABLE ts4 ALTER a DROP DEFAULT"),
    ("mariadb", "CREATE TABLE ts5 (a TIMESTAMP NOT NULL DEFAULT ('2020-01-01 00:00:00'))"),
    (ALL, "SET explicit_defaults_for_timestamp = DEFAULT"),
    (ALL, "SET sql_mode = 'ANSI_QUOTES,PAD_CHAR_TO_FULL_LENGTH'"),
    (ALL, 'ALTER TABLE "r" MODIFY "w" VARCHAR(5), ADD "a""b" INT'),
    (ALL, "SET sql_mode = DEFAULT"),
    (ALL, "ALTER TABLE r ADD x1 INT /*!99999 , ADD x2 INT */ /*!80000 , ADD x3 INT */"
          " /*M! , ADD x4 INT */ /*!50700 , ADD x5 INT */ /*! , ADD /* x */ x6 INT */"),
    (ALL, "SET NAMES sjis"),
    (ALL, b"ALTER TABLE r ADD `\x83\x60` CHAR(3) CHARSET utf8mb4 DEFAULT '\x95\x5c',"
          b" ADD \x95\x5c VARBINARY(3) DEFAULT '\x95\x5c'"),
    (ALL, "SET NAMES latin1"),
    (ALL, b"ALTER TABLE r ADD \xe9 ENUM('\x80') CHARSET utf8mb4 NOT NULL COMMENT '\xe9'"),
    (ALL, "SET NAMES utf8mb4, character_set_connection = latin1"),
    (ALL, "ALTER TABLE r ADD lossy CHAR(3) CHARSET utf8mb4 DEFAULT 'éж', ADD raw BINARY(2)"
          " DEFAULT 'é'"),
    (ALL, "SET NAMES utf8mb4"),
    (MODERN, "ALTER TABLE r ENGINE InnoDB, ADD KEY ((v + 1)),"
             " ADD UNIQUE ((v * 2) DESC, y) INVISIBLE"),
    (MODERN, "ALTER TABLE r ADD h INT INVISIBLE DEFAULT (3) CONSTRAINT k CHECK (h > 0)"
             " NOT ENFORCED, ADD geo GEOMCOLLECTION SRID 4326, ALTER x1 SET INVISIBLE"),
    (MODERN, "ALTER TABLE r ALTER CHECK k ENFORCED, ALTER INDEX functional_index INVISIBLE"),
    (MODERN, "ALTER TABLE r DROP CHECK k, DROP KEY functional_index_2, ADD u JSON DEFAULT ('{}')"),
    ("9", "ALTER TABLE r ADD v1 VECTOR, ADD v2 VECTOR(3), ADD p BIGINT UNSIGNED REFERENCES p"),
    ("mariadb", "ALTER ONLINE TABLE IF EXISTS child WAIT 5 ADD u UUID NOT NULL, PAGE_COMPRESSED=0"),
    ("mariadb", "ALTER TABLE r ADD u UUID NOT NULL, ADD i4 INET4 NOT NULL, ADD i6 INET6 NOT NULL,"
                " ADD i INET6 DEFAULT '::1', ADD z TEXT COMPRESSED=zlib CHARSET utf8mb4"
                " COLLATE uca1400_ai_ci, ADD q INT"),
    ("mariadb", "ALTER TABLE r MODIFY q INT DEFAULT ABS(3) NULL, ALTER v SET DEFAULT q"),
    ("mariadb", "ALTER TABLE r ADD n INT, MODIFY n BIGINT DEFAULT 8 FIRST, ADD m INT,"
                " ALTER m SET DEFAULT 2"),
    ("mariadb", "SET STATEMENT lock_wait_timeout = 5 FOR CREATE OR REPLACE INDEX v ON r (y)"),
    ("mariadb", "CREATE TABLE h (id INT PRIMARY KEY, v INT UNIQUE) WITH SYSTEM VERSIONING"),
    ("mariadb", "INSERT INTO h VALUES (1, 1)"),
    ("mariadb", "SET system_versioning_alter_history = KEEP"),
    ("mariadb", "ALTER TABLE h ADD w INT DEFAULT 3 WITHOUT SYSTEM VERSIONING"),
    ("mariadb", "ALTER TABLE h DROP SYSTEM VERSIONING"),
    ("mariadb", "ALTER TABLE h ADD SYSTEM VERSIONING"),
    ("mariadb", "CREATE TABLE h2 (id INT PRIMARY KEY, s TIMESTAMP(6) AS ROW START INVISIBLE,"
                " e TIMESTAMP(6) GENERATED ALWAYS AS ROW END, PERIOD FOR SYSTEM_TIME (s, e))"
                " WITH SYSTEM VERSIONING"),
    ("mariadb", "SET sql_mode = ORACLE"),
    ("mariadb", "CREATE TABLE o (a NUMBER, b NUMBER(5,2), c VARCHAR2(5), d RAW(3), e CLOB, f BLOB,"
                " g DATE, h mariadb_schema.DATE)"),
    ("mariadb", "SET sql_mode = MSSQL"),
    ("mariadb", "ALTER TABLE [o] ADD [a]]b] INT"),
]


def test_rarer_forms(mysql, checker):
    for servers, statement in FORMS:
        if mysql.flavor in servers.split():
            print(statement)
            checker.run(statement)


@pytest.mark.parametrize("clauses", [
    "ADD a INT DEFAULT -5, ADD b VARCHAR(9) NOT NULL DEFAULT 'é', ADD c DECIMAL(5,2) DEFAULT 1.005,"
    " ADD d ENUM('x','y') DEFAULT 'Y', ADD e DOUBLE DEFAULT 0.1, ADD f TEXT NOT NULL, ADD g JSON,"
    " ADD h DATETIME(3) DEFAULT NOW(3), ADD k TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,"
    " ADD l TIMESTAMP NULL DEFAULT '2020-06-01 12:00:00', CHANGE n m BIGINT, DROP gone,"
    " MODIFY s TEXT CHARSET utf8mb4, MODIFY price DECIMAL(12,4), MODIFY kind ENUM('a','b','c'),"
    " MODIFY ratio DOUBLE, MODIFY day DATETIME, MODIFY stamp TIMESTAMP(3) NULL, ADD KEY (id, m)",
    "CONVERT TO CHARACTER SET utf8mb4"], ids=["columns", "charset"])
def test_everyday_changes_need_no_copy(mysql, checker, clauses):
    checker.run("CREATE TABLE t (id INT PRIMARY KEY, n INT UNSIGNED, s VARCHAR(5), gone INT,"
                " price DECIMAL(5,2), kind ENUM('a','b'), ratio FLOAT, day DATE,"
                " stamp TIMESTAMP NULL) CHARSET latin1")
    checker.run("INSERT INTO t VALUES (1, 4e9, 'é ', 1, 1.5, 'b', 0.1, '2020-01-02', NOW())")
    assert checker.run(f"ALTER TABLE t {clauses}")["rows_unknown"] is None


@pytest.mark.servers("5.7", "8.4", "mariadb")
def test_sakila(mysql_server):
    folder = scripts.sakila_folder() or pytest.skip("SAKILA_DIR is not set")
    (path,) = folder.glob("sakila*schema.sql")
    with mysql_server.create_database("sakila") as database:
        checker = Checker(database)
        with contextlib.closing(checker.model):
            for statement in split_script(path.read_text(encoding="utf-8")):
                if not re.search(r"^(DROP|CREATE) SCHEMA", statement, re.MULTILINE):
                    checker.run(statement)
        assert len(checker.tables) == 16
        assert sum(len(table["foreign_keys"]) for table in checker.tables.values()) == 22


def split_script(script):
    delimiter, statement = ";", ""
    for line in script.splitlines():
        if line.startswith("DELIMITER "):
            delimiter = line.split()[1]
        elif line.rstrip().endswith(delimiter) and not line.startswith("--"):
            yield statement + line.rstrip().removesuffix(delimiter)
            statement = ""
        else:
            statement += line + "\n"
