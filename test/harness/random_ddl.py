"""
Seeded random DDL and writes on a real server.

Statements are made up from what information_schema says now, with little care for whether they
are valid: the server is the judge, and one that it refuses is replaced by another.
"""

import contextlib
import random
from typing import Callable, Iterator, NamedTuple, Optional, Sequence

import pymysql

from .mysql import MySQLSession, quote

INTEGERS = ["0", "1", "7", "-5", "100", "127", "200", "-129", "40000", "3000000000", "'12'", "2.5",
            "'-1.5'", "TRUE", "0x41", "+3", "b'101'"]
NUMBERS = ["0", "1", "1.005", "-2.345", "'9.995'", ".5", "12.", "0.1", "-0.001", "99.9", "1e2",
           "16777217", "'007.50'"]
STRINGS = ["''", "'a'", "'pad  '", "'it''s'", "'é'", "'€'", "'жук'", "'🌲'", "'a?'", "'a\\nb\\%'",
           "'x' 'y'", "N'ñ'", "_latin1 0xE9", "_utf8mb4'ü'", "0x4142", "x'43'", "12", "-1.50",
           "'),'", '"q"']
BYTES = ["''", "'a'", "0x00", "0xFF41", "x'0102'", "'é'", "'a '", "b'1000001'", "_binary'b'", "5"]
DATES = ["'2020-01-02'", "'1999-1-2'", "20200229", "'2021/12/31'", "'0000-00-00'", "0",
         "DATE '2001-02-03'"]
DATETIMES = DATES + ["'2020-06-01 12:00:00'", "'2020-12-31 23:59:59.7'", "'2001-2-3 4:5'",
                     "'2020-01-02T03:04:05.120'", "20200102030405"]
TIMES = ["'01:02:03'", "'-1:02'", "'838:59:59'", "10203", "'12'", "'00:00:01.25'", "0", "'1 02:00'"]
YEARS = ["0", "'0'", "'0000'", "69", "70", "'05'", "2155", "'1901'"]
LABELS = ["'a'", "'Bb'", "'c d'", "'é'", "'ж'", "'x  '", "'it''s'", "'1'", "'🌲'", "0x7A", "'b\\\\'"]

# Spellings of a type, and values for it.
FAMILIES: dict[str, tuple[list[str], list[str]]] = {
    "integer": (["TINYINT", "TINYINT(1)", "BOOL", "INT1", "SMALLINT", "INT2", "MEDIUMINT",
                 "MIDDLEINT", "INT", "INTEGER(11)", "INT4", "BIGINT", "INT8"], INTEGERS),
    "decimal": (["DECIMAL", "DEC(5)", "DECIMAL(5,2)", "NUMERIC(6,3)", "FIXED(12,2)",
                 "DECIMAL(30,10)", "DECIMAL(3,3)"], NUMBERS),
    "float": (["FLOAT", "FLOAT(10)", "FLOAT(30)", "FLOAT(7,2)", "FLOAT4", "DOUBLE", "REAL",
               "DOUBLE PRECISION", "DOUBLE(12,2)", "FLOAT8"], NUMBERS),
    "bit": (["BIT", "BIT(9)", "BIT(64)"], ["0", "1", "b'1'", "b'100000001'", "0x01", "5"]),
    "string": (["CHAR", "CHAR(5)", "CHARACTER(20)", "VARCHAR(3)", "VARCHAR(20)", "VARCHAR(300)",
                "CHAR VARYING(9)", "TINYTEXT", "TEXT", "TEXT(100)", "MEDIUMTEXT", "LONG",
                "LONG VARCHAR", "LONGTEXT"], STRINGS),
    "national": (["NCHAR(5)", "NATIONAL VARCHAR(9)", "NVARCHAR(20)", "NCHAR VARYING(9)"], STRINGS),
    "bytes": (["BINARY", "BINARY(3)", "BINARY(5)", "VARBINARY(8)", "TINYBLOB", "BLOB", "BLOB(300)",
               "LONG VARBINARY", "LONGBLOB", "CHAR(4) BYTE"], BYTES),
    "date": (["DATE"], DATES),
    "datetime": (["DATETIME", "DATETIME(3)", "DATETIME(6)", "TIMESTAMP", "TIMESTAMP(2)"],
                 DATETIMES),
    "time": (["TIME", "TIME(2)", "TIME(6)"], TIMES),
    "year": (["YEAR", "YEAR(4)"], YEARS),
    "labels": (["ENUM", "SET"], ["'a'", "'bb'", "'é'", "'x'", "''", "'Bb,a'", "1", "2"]),
    "json": (["JSON"], ["'{}'", "'[]'", "'[1, \"a\"]'"]),
}

FAMILY_OF = {data_type: family for family, data_types in {
    "integer": "tinyint smallint mediumint int bigint", "decimal": "decimal",
    "float": "float double", "bit": "bit", "date": "date", "time": "time", "year": "year",
    "string": "char varchar tinytext text mediumtext longtext", "json": "json",
    "bytes": "binary varbinary tinyblob blob mediumblob longblob",
    "datetime": "datetime timestamp", "labels": "enum set"}.items()
    for data_type in data_types.split()}

CHARSETS = ["CHARACTER SET utf8mb4", "CHARSET latin1", "CHAR SET utf8", "CHARSET 'cp1251'",
            "CHARSET ascii", "CHARSET utf16", "COLLATE utf8mb4_bin", "COLLATE latin1_german1_ci",
            "CHARSET utf8 COLLATE utf8_unicode_ci"]

COLUMN_NAMES = ["a", "b", "c", "d", "e", "f", "g", "Total", "größe", "Имя", "first", "after",
                "comment", "charset", "text", "period", "1st", "a$b", "`x, y`", "`q``r`", "`key`"]
TABLE_NAMES = ["t", "u", "v", "w", "`a.b c`"]
KEY_NAMES = ["k1", "k2", "k3", "a", "a_2"]

CLAUSES = ("add", "drop", "rename", "modify", "change", "move", "default", "key", "drop_key",
           "foreign_key", "charset", "option")
STATEMENTS = ("alter", "create", "like", "drop_table", "rename_table", "swap", "truncate", "index")


@contextlib.contextmanager
def names_in_the_log(session: MySQLSession) -> Iterator[None]:
    """Has a shared server log its table maps in full, for the writes inside."""
    default = session.scalar("SELECT @@binlog_row_metadata")
    session.execute("SET GLOBAL binlog_row_metadata = FULL")
    try:
        yield
    finally:
        session.execute("SET GLOBAL binlog_row_metadata = %s", (default,))


class Column(NamedTuple):
    name: str
    family: str
    computed: bool


class RandomDDL:
    """
    Plays statements in the session's database. `clauses` and `statements` narrow the choice to
    some of CLAUSES and STATEMENTS, and `families` to some types.
    """

    converts_labels = False

    def __init__(self, session: MySQLSession, seed: int, clauses: Sequence[str] = CLAUSES,
                 statements: Sequence[str] = STATEMENTS,
                 families: Sequence[str] = tuple(FAMILIES)) -> None:
        self.session = session
        self.random = random.Random(seed)
        self.clauses = clauses
        self.statements = statements
        self.families = families

    def tables(self) -> list[str]:
        return sorted(row[0] for row in self.session.query("SHOW TABLES"))

    def columns(self, table: str) -> list[Column]:
        rows = self.session.query(
            "SELECT column_name, data_type, extra FROM information_schema.columns"
            " WHERE table_schema = DATABASE() AND table_name = %s ORDER BY ordinal_position",
            (table,))
        return [Column(name, FAMILY_OF[data_type], " GENERATED" in extra)
                for name, data_type, extra in rows]

    def step(self) -> str:
        """Runs one DDL statement, and returns it."""
        return self._until_accepted(self._statement)

    def create(self, table: Optional[str] = None) -> str:
        return self._until_accepted(lambda: self._create(quote(table) if table else None))

    def alter(self, table: str) -> str:
        return self._until_accepted(lambda: self._alter(table))

    def write(self, table: str) -> None:
        """Inserts, updates or deletes a row, unless a key stands in the way."""
        values = [f"{quote(column.name)} = {self.value(column.family)}"
                  for column in self.columns(table) if not column.computed]
        self._accepts(self.random.choice(
            [f"INSERT IGNORE INTO {quote(table)} SET {', '.join(values)}"] * 4
            + [f"UPDATE IGNORE {quote(table)} SET {self.random.choice(values or ['x'])} LIMIT 1",
               f"DELETE FROM {quote(table)} LIMIT 1"]))

    def _accepts(self, sql: str) -> bool:
        try:
            self.session.execute(sql)
        except pymysql.MySQLError as error:
            if not self.session.connection.open:
                raise RuntimeError(f"the server was lost in: {sql}") from error
            return False
        return True

    def _until_accepted(self, propose: Callable[[], str]) -> str:
        for _ in range(1000):
            if self._accepts(sql := propose()):
                return sql
        raise RuntimeError(f"the server refuses every statement, such as: {sql}")

    def _maybe(self, chance: float, *choices: str) -> str:
        return " " + self.random.choice(choices) if self.random.random() < chance else ""

    def _if(self, words: str) -> str:
        return self._maybe(0.2, words) if self.session.flavor == "mariadb" else ""

    def value(self, family: str) -> str:
        return "NULL" if self.random.random() < 0.1 else self.random.choice(FAMILIES[family][1])

    def _type(self, family: str) -> str:
        sql = self.random.choice(FAMILIES[family][0])
        if family == "labels":
            labels = ["'a'", *self.random.sample(LABELS[1:], self.random.randint(1, 4))]
            if self.random.random() < 0.3:
                self.random.shuffle(labels)
            sql += f"({','.join(labels)})"
        if family in ("integer", "decimal", "float"):
            sql += self._maybe(0.3, "UNSIGNED", "UNSIGNED", "SIGNED", "ZEROFILL")
        if family in ("string", "labels"):
            sql += self._maybe(0.4, *CHARSETS, "BINARY", "ASCII")
        return sql

    def _definition(self, family: Optional[str] = None) -> str:
        family = family or self.random.choice(self.families)
        sql = self._type(family)
        if family == "integer" and self.random.random() < 0.1:
            return sql + self._maybe(1, "AS (1 + (2)) VIRTUAL", "GENERATED ALWAYS AS (7) STORED",
                                     "AUTO_INCREMENT UNIQUE", "SERIAL DEFAULT VALUE")
        sql += self._maybe(0.5, "NOT NULL", "NOT NULL", "NULL")
        if family == "datetime" and self.random.random() < 0.4:
            scale = sql[sql.index("("):sql.index(")") + 1] if "(" in sql else ""
            sql += self._maybe(0.8, f"DEFAULT CURRENT_TIMESTAMP{scale}", "DEFAULT NOW()",
                               f"DEFAULT LOCALTIME{scale}", f"DEFAULT (NOW{scale or '()'})")
            sql += self._maybe(0.4, f"ON UPDATE CURRENT_TIMESTAMP{scale}")
        else:
            value = self.value(family)
            sql += self._maybe(0.6, *[f"DEFAULT {value}"] * 5, f"DEFAULT ({value})")
        return (sql + self._maybe(0.07, "UNIQUE", "UNIQUE KEY", "PRIMARY KEY", "KEY")
                + self._maybe(0.1, "COMMENT 'it''s é, ok'", "/* NOT NULL */", "/*!50100 NULL */"))

    def _key(self, names: list[str]) -> str:
        kind = self.random.choice(["KEY", "INDEX", "UNIQUE", "UNIQUE KEY", "PRIMARY KEY",
                                   "CONSTRAINT k4 UNIQUE"])
        return (kind + self._if("IF NOT EXISTS") + self._maybe(0.4, *KEY_NAMES)
                + self._maybe(0.1, "USING BTREE") + f" ({self._key_parts(names)})"
                + self._maybe(0.1, "COMMENT 'k'"))

    def _key_parts(self, names: list[str]) -> str:
        chosen = self.random.sample(names, min(len(names), self.random.randint(1, 2)))
        return ", ".join(name + self._maybe(0.2, "(3)", "(5)") + self._maybe(0.2, "ASC", "DESC")
                         for name in chosen)

    def _foreign_key(self, table: str) -> str:
        parent = self.random.choice(self.tables())
        column = self.random.choice(self.columns(table))
        return (f"ADD{self._maybe(0.4, 'CONSTRAINT', 'CONSTRAINT f1', 'CONSTRAINT f2')} FOREIGN KEY"
                f"{self._maybe(0.3, 'f3')} ({quote(column.name)}) REFERENCES {quote(parent)}"
                f" ({quote(self.random.choice(self.columns(parent)).name)})"
                + self._maybe(0.5, "ON DELETE CASCADE", "ON DELETE SET NULL", "ON DELETE NO ACTION")
                + self._maybe(0.5, "ON UPDATE CASCADE", "ON UPDATE RESTRICT"))

    def _constraint_name(self, table: str) -> str:
        rows = self.session.query(
            "SELECT index_name FROM information_schema.statistics"
            " WHERE table_schema = DATABASE() AND table_name = %s"
            " UNION SELECT constraint_name FROM information_schema.table_constraints"
            " WHERE table_schema = DATABASE() AND table_name = %s", (table, table))
        return quote(self.random.choice(sorted(row[0] for row in rows) or ["k1"]))

    def _clause(self, kind: str, table: str, columns: list[Column]) -> str:
        choose = self.random.choice
        column = choose(columns)
        old = quote(choose([column.name] * 4 + [column.name.upper().replace("SS", "ß")]))
        new = choose(COLUMN_NAMES)
        word = self._maybe(0.5, "COLUMN")
        place = self._maybe(1, "FIRST", *[f"AFTER {quote(other.name)}" for other in columns])
        family = column.family if self.random.random() < 0.8 else None
        exists = self._if("IF EXISTS")
        clauses: dict[str, Callable[[], str]] = {
            "add": lambda: choose([
                f"ADD{word}{self._if('IF NOT EXISTS')} {new} {self._definition()}"
                + self._maybe(0.4, place)] * 5
                + [f"ADD ({new} {self._definition()}, {choose(COLUMN_NAMES)} INT)"]),
            "drop": lambda: f"DROP{word}{exists} {old}",
            "rename": lambda: f"RENAME COLUMN {old} TO {new}",
            "modify": lambda: f"MODIFY{word}{exists} {old} {self._definition(family)}",
            "change": lambda: f"CHANGE{word}{exists} {old} {new} {self._definition(family)}",
            "move": lambda: f"MODIFY {old} {self._definition(column.family)}{place}",
            "default": lambda: f"ALTER{word} {old} " + choose(
                ["DROP DEFAULT", f"SET DEFAULT {self.value(column.family)}"]),
            "key": lambda: "ADD " + self._key([quote(other.name) for other in columns]),
            "drop_key": lambda: choose([
                "DROP PRIMARY KEY", "DROP KEY {}", "DROP INDEX {}", "DROP FOREIGN KEY {}",
                "DROP CONSTRAINT {}", "RENAME KEY {} TO k5"]).format(self._constraint_name(table)),
            "foreign_key": lambda: self._foreign_key(table),
            "charset": lambda: self._charset(table),
            "option": lambda: choose(["ENGINE = InnoDB", "COMMENT 'été' ROW_FORMAT=DYNAMIC",
                                      "ALGORITHM=COPY", "FORCE", "AUTO_INCREMENT 50"]),
        }
        return clauses[kind]()

    def _charset(self, table: str) -> str:
        """The servers keep the bytes of labels, which may be no characters in the new set."""
        how = self.random.choice(["", "DEFAULT ", "CONVERT TO "])
        charset = self.random.choice(CHARSETS)
        if ("utf16" in charset or not self.converts_labels) and any(
                column.family == "labels" for column in self.columns(table)):
            return charset
        return how + charset

    def _can_rename(self, table: str, kinds: list[str]) -> bool:
        """In an ALTER that copies, MariaDB leaves an odd name behind and 5.7 loses foreign keys."""
        return ("rename_table" in self.statements and table.isalpha() and "foreign_key" not in kinds
                and not self.session.query(
                    "SELECT 1 FROM information_schema.referential_constraints"
                    " WHERE constraint_schema = DATABASE() AND table_name = %s", (table,)))

    def _alter(self, table: str) -> str:
        columns = self.columns(table)
        kinds = self.random.choices(self.clauses, k=self.random.choice([1, 1, 2, 2, 3, 4]))
        clauses = [self._clause(kind, table, columns) for kind in kinds]
        if self.random.random() < 0.05 and self._can_rename(table, kinds):
            clauses.append("RENAME" + self._maybe(0.7, "TO", "AS") + self._maybe(1, *TABLE_NAMES))
        return f"ALTER TABLE {quote(table)} {', '.join(clauses)}"

    def _create(self, name: Optional[str]) -> str:
        names = self.random.sample(COLUMN_NAMES, self.random.randint(1, 4))
        elements = [f"{column} {self._definition()}" for column in names]
        if self.random.random() < 0.7:
            elements.insert(0, "id INT" + self._maybe(0.8, "PRIMARY KEY", "NOT NULL UNIQUE"))
            elements.append("ref INT")
        if self.random.random() < 0.4:
            elements.append(self._key(names))
        return (f"CREATE TABLE {name or self.random.choice(TABLE_NAMES)} ({', '.join(elements)})"
                + self._maybe(0.5, *CHARSETS) + self._maybe(0.1, "ENGINE MyISAM"))

    def _statement(self) -> str:
        tables = self.tables()
        weights = [25 if kind == "alter" else 1 for kind in self.statements]
        kind = self.random.choices(self.statements, weights)[0]
        if kind == "create" or not tables:
            return self._create(None)
        table = self.random.choice(tables)
        if kind == "alter":
            return self._alter(table)
        one, other = quote(table), quote(self.random.choice(tables))
        new = self.random.choice(TABLE_NAMES)
        parts = self._key_parts([quote(column.name) for column in self.columns(table)])
        return {
            "like": f"CREATE TABLE {new} LIKE {one}",
            "drop_table": f"DROP TABLE{self._maybe(0.5, 'IF EXISTS')} {one}",
            "rename_table": f"RENAME TABLE {one} TO {new}",
            "swap": f"RENAME TABLE {one} TO spare, {other} TO {one}, spare TO {other}",
            "truncate": f"TRUNCATE{self._maybe(0.5, 'TABLE')} {one}",
            "index": self.random.choice([
                f"CREATE{self._maybe(0.5, 'UNIQUE')} INDEX k6 ON {one} ({parts})",
                f"DROP INDEX {self._constraint_name(table)} ON {one}"]),
        }[kind]
