"""The parser's model of a database, and the same facts as its server reports them."""

import json
import re
import subprocess
from typing import Any, Optional

from .mysql import MySQLDatabase, MySQLSession, quote
from .process import REPOSITORY, run

Facts = dict[str, Any]

# In the order of the enums in src/schema/table.h.
TYPES = ("tinyint smallint mediumint int bigint decimal float double bit year date time datetime"
         " timestamp char varchar text enum set json geometry vector uuid inet4 inet6").split()
DEFAULTS = ["none", "constant", "now", "expression"]
KEYS = ["primary", "unique", "plain", "fulltext", "spatial"]
ACTIONS = ["RESTRICT", "CASCADE", "SET NULL"]

MODE_BITS = {"REAL_AS_FLOAT": 0, "ANSI_QUOTES": 2, "ORACLE": 9, "MSSQL": 10, "MAXDB": 12,
             "NO_BACKSLASH_ESCAPES": 20, "STRICT_TRANS_TABLES": 21, "STRICT_ALL_TABLES": 22,
             "PAD_CHAR_TO_FULL_LENGTH": 31, "EMPTY_STRING_IS_NULL": 32}
TEXT_BYTES = {"tiny": 2**8 - 1, "": 2**16 - 1, "medium": 2**24 - 1, "long": 2**32 - 1}
BYTE_FIELDS = ("default", "fill", "labels")


def _decode(fields: Facts) -> Facts:
    def value(key: str, item: Any) -> Any:
        if isinstance(item, list):
            return [value(key, element) for element in item]
        if not isinstance(item, str):
            return item
        return bytes.fromhex(item) if key in BYTE_FIELDS else bytes.fromhex(item).decode()

    return {key: value(key, item) for key, item in fields.items()}


def _spelling(name: Optional[str]) -> Optional[str]:
    return name and re.sub(r"^utf8(?=_|$)", "utf8mb3", name)


class Model:
    """A running test/tools/ddl_model.c, told of the statements of one session."""

    def __init__(self, database: MySQLDatabase) -> None:
        program = "build/sanitized/ddl_model"
        run(["make", "-s", "-C", REPOSITORY, "unit-tools"])
        self.database = database
        self.observer = database.connect()
        self.observer.execute("SET time_zone = '+00:00', sql_mode = ''")
        version, collation = database.query("SELECT VERSION(), @@collation_database")[0]
        major, minor, patch = map(int, re.findall(r"\d+", version)[:3])
        self.process = subprocess.Popen(
            [REPOSITORY / program, database.flavor, str(major * 10000 + minor * 100 + patch),
             database.name, _spelling(collation) or ""],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def close(self) -> None:
        self.observer.close()
        self.process.communicate()
        assert self.process.returncode == 0

    def follow(self, statement: bytes) -> Facts:
        """Tells the model of a statement that the session has just run."""
        modes, explicit, time, zone, client, connection = self.database.query(
            "SELECT @@sql_mode, @@explicit_defaults_for_timestamp, UNIX_TIMESTAMP(NOW(6)),"
            " @@time_zone, @@character_set_client, @@character_set_connection")[0]
        mode = sum(1 << MODE_BITS[name] for name in modes.split(",") if name in MODE_BITS)
        return self._ask(f"0 {mode} {explicit} {int(time * 10**6)} {zone} {_spelling(client)}"
                         f" {_spelling(connection)}", statement)

    def read_catalog(self, table: str) -> Facts:
        """What the parser makes of SHOW CREATE TABLE."""
        cursor = self.observer.connection.cursor()
        self.observer.connection.use_unicode = False
        try:
            cursor.execute(f"SHOW CREATE TABLE {quote(table)}")
        finally:
            self.observer.connection.use_unicode = True
        answer = self._ask("1 0 1 0 +00:00 utf8mb4 utf8mb4", cursor.fetchall()[0][1])
        return dict(answer["tables"][0])

    def _ask(self, settings: str, statement: bytes) -> Facts:
        request = f"{settings} {len(statement)}\n".encode() + statement
        assert self.process.stdin and self.process.stdout
        while True:
            self.process.stdin.write(request)
            self.process.stdin.flush()
            answer = json.loads(self.process.stdout.readline(), object_hook=_decode)
            if isinstance(answer, dict):
                assert "failure" not in answer, (answer["failure"], statement)
                return answer
            source, target, text = answer
            result = self.observer.scalar(
                f"SELECT CAST(CONVERT(CONVERT(x'{text}' USING {source}) USING {target}) AS BINARY)")
            request = b"? " if result is None else b"%d " % len(result) + result


def _labels(column_type: str) -> list[bytes]:
    escapes = {"''": "'", "\\\\": "\\", "\\n": "\n", "\\r": "\r", "\\0": "\0"}
    labels: list[str] = re.findall(r"'((?:[^']|'')*)'", column_type)
    escape = re.compile(r"''|\\.")
    return [escape.sub(lambda match: escapes[match[0]], label).encode() for label in labels]


def _type_facts(data_type: str, column_type: str) -> Facts:
    numbers = [int(number) for number in re.findall(r"\d+", column_type)] + [0, 0]
    facts: Facts = {"type": data_type, "length": 0, "scale": 0, "labels": []}
    if match := re.fullmatch("(.*)(text|blob)", data_type):
        facts.update(type="text", length=TEXT_BYTES[match[1]])
    elif data_type in ("char", "varchar", "binary", "varbinary", "bit", "vector"):
        facts.update(type=data_type.replace("binary", "char"), length=numbers[0])
    elif data_type in ("decimal", "float", "double"):
        facts.update(length=numbers[0], scale=numbers[1])
    elif data_type in ("time", "datetime", "timestamp"):
        facts.update(scale=numbers[0])
    elif data_type in ("enum", "set"):
        facts.update(labels=_labels(column_type))
    elif data_type == "tinyint":
        facts.update(length=int(numbers[0] == 1))
    elif data_type not in TYPES:
        facts.update(type="geometry")
    return facts


def _reported_columns(session: MySQLSession, table: str) -> list[Facts]:
    columns = []
    for name, data_type, column_type, nullable, charset, collation, extra, comment in session.query(
            "SELECT column_name, data_type, column_type, is_nullable, character_set_name,"
            " collation_name, extra, column_comment FROM information_schema.columns"
            " WHERE table_schema = DATABASE() AND table_name = BINARY %s ORDER BY ordinal_position",
            (table,)):
        if re.search("binary|blob", data_type):
            charset = collation = "binary"
        columns.append({
            "name": name, **_type_facts(data_type, column_type),
            "unsigned": column_type.replace(" zerofill", "").endswith(" unsigned"),
            "nullable": nullable == "YES", "charset": _spelling(charset),
            "collation": _spelling(collation), "comment": comment or None,
            "on_update": "on update" in extra, "auto_increment": "auto_increment" in extra,
            "generated": " GENERATED" in extra})
    return columns


def _reported_keys(session: MySQLSession, table: str) -> Facts:
    row_ends = [row[0] for row in session.query(
        "SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE()"
        " AND table_name = BINARY %s AND generation_expression = 'ROW END'", (table,))
    ] if session.flavor == "mariadb" else []
    keys: Facts = {}
    for name, repeats, method, column, prefix, order in session.query(
            "SELECT index_name, non_unique, index_type, column_name, sub_part, collation"
            " FROM information_schema.statistics WHERE table_schema = DATABASE()"
            " AND table_name = BINARY %s ORDER BY seq_in_index", (table,)):
        if column in row_ends:
            continue
        kind = ("primary" if name == "PRIMARY" else "unique" if not int(repeats)
                else method.lower() if method.lower() in KEYS else "plain")
        keys.setdefault(name, [kind]).append(
            (column, 0 if kind == "spatial" else prefix or 0, order == "D"))
    return keys


def _reported_foreign_keys(session: MySQLSession, table: str) -> Facts:
    where = "WHERE constraint_schema = DATABASE() AND table_name = BINARY %s"
    keys = {name: [rule if rule in ACTIONS else "RESTRICT" for rule in rules]
            for name, *rules in session.query(
                "SELECT constraint_name, delete_rule, update_rule"
                f" FROM information_schema.referential_constraints {where}", (table,))}
    for name, column in session.query(
            f"SELECT constraint_name, column_name FROM information_schema.key_column_usage {where}"
            " AND referenced_table_name IS NOT NULL ORDER BY ordinal_position", (table,)):
        keys[name].append(column.lower())
    return keys


def reported(session: MySQLSession, table: str) -> Facts:
    """A table according to information_schema."""
    engine, collation, comment = session.query(
        "SELECT engine, table_collation, table_comment FROM information_schema.tables"
        " WHERE table_schema = DATABASE() AND table_name = BINARY %s", (table,))[0]
    return {"engine": engine.lower(), "collation": _spelling(collation), "comment": comment or None,
            "columns": _reported_columns(session, table), "keys": _reported_keys(session, table),
            "foreign_keys": _reported_foreign_keys(session, table)}


def modelled(table: Facts, like: Facts) -> Facts:
    """A table of the model in the same form. A label that it does not know is taken from `like`."""
    names = [column["name"] for column in table["columns"]]
    columns = []
    for index, column in enumerate(table["columns"]):
        facts = {key: column[key] for key in like["columns"][0]} | {"type": TYPES[column["type"]]}
        theirs = like["columns"][index]["labels"] if index < len(like["columns"]) else []
        facts["labels"] = [
            theirs[number] if label is None and number < len(theirs)
            else re.sub(b"[\xf0-\xf4]...", b"?", label or b"")
            for number, label in enumerate(column["labels"])]
        if not column["hidden"]:
            columns.append(facts)
    return {"engine": table["engine"], "collation": table["collation"], "comment": table["comment"],
            "columns": columns,
            "keys": {key["name"]: [KEYS[key["kind"]]] + [
                (names[column] if column >= 0 else None, prefix, descending)
                for column, prefix, descending in key["parts"]] for key in table["keys"]},
            "foreign_keys": {key["name"]: [ACTIONS[key["on_delete"]], ACTIONS[key["on_update"]]] + [
                names[column].lower() for column in key["columns"]]
                for key in table["foreign_keys"]}}
