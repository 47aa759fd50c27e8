"""
A seeded random subscription, in which the features meet: table options, local types, kinds of
target, cascades, renames and swaps, local writers, second copies, and dumps.

Each table has five fixed columns that options and foreign keys refer to, and others that
RandomDDL changes at will. What each local table should hold is worked out here, by the manual's
rules and from MySQL's rows.
"""

import contextlib
import dataclasses
import itertools
import random
import re
import threading
from typing import Any, Callable, Iterator, NamedTuple

import psycopg2.errors
import pymysql

from . import oracle, replay
from .mysql import MySQLDatabase, quote
from .postgres import PostgresDatabase
from .random_ddl import CLAUSES, FAMILIES, Column, RandomDDL
from .syncing import command

# The oracle does not know that a zero date in a unique key becomes -infinity.
WITHOUT_DATES = [family for family in FAMILIES if not family.startswith("date")]

SHARDS = ["shard_1", "shard_2"]

TIME_ZONE = "+05:30"


class LocalType(NamedTuple):
    source: str
    local: str
    values: list[str]
    as_text: str  # MySQL's SQL for the text of the local value
    charset: str | None = None  # for source_charset


LOCAL_TYPES = [
    LocalType("TINYINT", "boolean", ["0", "1"], "ELT({} + 1, 'false', 'true')"),
    LocalType("VARCHAR(9)", "bytea", [r"'C:\\101'", "'a'"],
              r"CONCAT('\\x', LOWER(HEX(CONVERT({} USING utf8mb4))))"),
    LocalType("BINARY(16)", "uuid", ["REPEAT('a', 16)", "REPEAT('b', 16)"],
              "INSERT(INSERT(INSERT(INSERT(LOWER(HEX({})), 21, 0, '-'), 17, 0, '-'), 13, 0, '-'),"
              " 9, 0, '-')"),
    LocalType("DECIMAL(3, 1)", "text", ["2.5", "-1.0"], "CONCAT({})"),
    LocalType("VARBINARY(9)", "text", ["'/etc/'", "'é'"], "CONVERT({} USING utf8mb4)"),
    LocalType("DATETIME", "timestamp with time zone", ["'2020-01-02 03:04'", "'1999-12-31'"],
              f"CONCAT(CONVERT_TZ({{}}, '{TIME_ZONE}', '+00:00'), '+00')"),
    LocalType("VARCHAR(9) CHARSET latin1", "text", ["'Ã©'", "'a'"],
              "CONVERT(CAST({} AS BINARY) USING utf8mb4)", "utf8mb4"),
]


@dataclasses.dataclass(frozen=True)
class Shape:
    """The options that a table should have."""

    private: bool = False
    filtered: bool = False
    mode: str = "mirror"
    masked: bool = False  # "secret" is hashed, and the column "size" computed from it
    listed: bool = False  # only the fixed columns are included
    named: bool = False  # "ref" has the local name "parent"

    def joined(self, other: "Shape") -> "Shape":
        return Shape(self.private or other.private, self.filtered or other.filtered, self.mode,
                     self.masked or other.masked, self.listed or other.listed,
                     self.named or other.named)


class OtherColumns(RandomDDL):
    """Alters only the columns that are not fixed."""

    fixed: Callable[[], list[str]]
    makes_keys = True
    refused = ""

    def _accepts(self, sql: str) -> bool:
        if not self.makes_keys and re.search("UNIQUE|KEY|SERIAL|PRIMARY", sql):
            return False
        return not (self.refused and re.search(self.refused, sql)) and super()._accepts(sql)

    def columns(self, table: str) -> list[Column]:
        return [column for column in super().columns(table) if column.name not in self.fixed()]


class RandomSubscription:
    def __init__(self, mysql: MySQLDatabase, pg: PostgresDatabase, seed: int) -> None:
        self.mysql = mysql
        self.pg = pg
        self.random = random.Random(f"{mysql.flavor} {seed}")
        self.names = {role: role for role in ("gate", "secret", "typed")}
        self.numbers = itertools.count(1)
        self.local_type = self.random.choice(LOCAL_TYPES)
        self.shapes: dict[str, Shape] = {}
        self.restored: list[str] = []
        self.ddl = OtherColumns(mysql, self.random.getrandbits(32),
                                [clause for clause in CLAUSES if clause != "foreign_key"],
                                ["alter"], WITHOUT_DATES)
        self.ddl.fixed = lambda: ["id", "ref", *self.names.values()]
        # A key on a column that an allow list leaves out would rightly stop the subscription.
        self.uses_lists = self.chance(0.3)
        # Only "typed" may be what source_charset and type_rules apply to.
        self.uses_rule = self.local_type.source in ("DATETIME", "BINARY(16)") and self.chance(0.5)
        if self.local_type.charset:
            self.ddl.refused = "(?i)latin1|ASCII|CONVERT TO"
            mysql.execute(f"ALTER DATABASE {mysql.name} CHARACTER SET utf8mb4")
        # With the option "key", every table has unique ids, and no history.
        self.key = ["ref", "id"] if self.chance(0.25) else None
        self.ddl.makes_keys = not self.uses_lists and not self.key

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def run(self, *statements: str) -> bool:
        """Says whether MySQL took them all. A key or a foreign key may be in the way."""
        try:
            for sql in statements:
                self.mysql.execute(sql)
                print(sql + ";")
        except (pymysql.IntegrityError, pymysql.OperationalError, pymysql.InternalError,
                pymysql.DataError):
            assert self.mysql.connection.open
            return False
        return True

    def command(self, function: str, *arguments: Any, **named: Any) -> None:
        print("--", function, *arguments, named or "")
        command(self.pg, function, *arguments, **named)

    # Setting up

    def create(self, table: str, keyed: bool, constraint: str = "") -> None:
        keyed = keyed or self.key is not None
        assert self.run(
            f"CREATE TABLE {table} (id INT NOT NULL, ref INT, {self.names['gate']} INT,"
            f" {self.names['secret']} VARCHAR(9), {self.names['typed']} {self.local_type.source},"
            f" a INT, {'PRIMARY ' * keyed}KEY (id){constraint})")

    def mask(self) -> dict[str, str]:
        secret = self.names["secret"]
        return {secret: f"md5({secret})", "size": f"length({secret}) + id"}

    def draw_options(self, modes: list[str]) -> tuple[Shape, dict[str, Any]]:
        shape = Shape(self.chance(0.4), self.chance(0.3), self.random.choice(modes),
                      self.chance(0.35), self.uses_lists and self.chance(0.5), self.chance(0.2))
        return shape, {
            "mode": shape.mode, "key": self.key, "source_charset": self.local_type.charset,
            "transform": self.mask() if shape.masked else None,
            "include_columns": self.ddl.fixed() if shape.listed else None,
            "column_names": {"ref": "parent"} if shape.named else None,
            "exclude_columns": ["secret"] if shape.private else None,
            "filter": "gate > 0" if shape.filtered else None,
            "column_types": {"typed": self.local_type.local}
            if self.chance(0.3) or self.local_type.charset else None}

    def prepare_target(self, table: str) -> None:
        """Makes the local table beforehand, in a way that the worker would not."""
        target = oracle.target_of(self.mysql, table)
        partitioned = self.chance(0.5)
        shape = self.shapes[table]
        sql = (f"CREATE TABLE {target} (id int NOT NULL, gate int, secret varchar(40),"
               f" {'parent' if shape.named else 'ref'} int, {'size bigint,' * shape.masked}"
               f" typed {self.local_type.local}, {'a int,' * (not shape.listed)} note text)")
        if partitioned:
            sql += " PARTITION BY HASH (id)" + "".join(
                f"; CREATE TABLE part_{table}_{n} PARTITION OF {target}"
                f" FOR VALUES WITH (MODULUS 2, REMAINDER {n})" for n in range(2))
        if self.chance(0.4):
            sql += (f"; CREATE TRIGGER t BEFORE UPDATE ON {target} FOR EACH ROW EXECUTE FUNCTION"
                    f" pass(); ALTER TABLE {target} ENABLE ALWAYS TRIGGER t")
        print("--", sql)
        self.pg.execute(sql)

    def start(self) -> None:
        minimal = self.chance(0.15)
        modes = ["mirror"] * 3 + ["soft_delete"] + ["history"] * (not minimal and not self.key)
        options = {}
        self.pg.execute(f"""
            ALTER SERVER source OPTIONS (ADD sslmode 'disable');
            ALTER DATABASE {self.pg.name} SET timezone = 'UTC'; SET timezone = 'UTC';
            CREATE SCHEMA {self.mysql.name};
            CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'""")
        for table, parent in ("t", None), ("u", "t"), ("v", "u"):
            action = self.random.choice(["CASCADE", "CASCADE", "SET NULL"])
            self.create(table, self.chance(0.8),
                        f", FOREIGN KEY (ref) REFERENCES {parent} (id) ON DELETE {action}"
                        " ON UPDATE CASCADE" if parent and self.is_keyed(parent)
                        and self.chance(0.5) else "")
            self.shapes[table], options[table] = self.draw_options(modes)
            if self.shapes[table].mode == "mirror" and self.chance(0.4):
                self.prepare_target(table)
            elif self.chance(0.15):
                options[table]["target"] = f"public.local_{table}"
        if self.chance(0.3):
            shape, options["shard_*"] = self.draw_options(modes)
            options["shard_*"] |= {"target": "public.merged", "origin_column": "origin"}
            for shard in SHARDS:
                self.create(shard, True)
                self.shapes[shard] = shape
        for table in list(self.shapes) * 5:
            self.write(table)
        if minimal:
            self.run("SET binlog_row_image = MINIMAL")
        subscription = {
            "copy_chunk_rows": 3, "build_indexes": self.chance(0.2),
            "source_time_zone": TIME_ZONE,
            "type_rules": {self.local_type.source: self.local_type.local}
            if self.uses_rule else None,
            "on_ddl": "keep" if self.chance(0.15) else "follow",
            "table_options": {f"{self.mysql.name}.{name}": options[name] for name in options}}
        print("--", subscription)
        self.pg.subscribe(self.mysql, wait=False, options=subscription)

    def is_keyed(self, table: str) -> bool:
        return bool(self.mysql.query(f"SHOW KEYS FROM {table} WHERE Key_name = 'PRIMARY'"))

    # The source

    def write(self, table: str) -> None:
        choose = self.random.choice
        some_id = self.random.randint(1, 8)
        values = {
            "id": str(self.random.randint(1, 8)), "ref": choose(["NULL", *"12345"]),
            self.names["gate"]: choose("011"), self.names["secret"]: "'hush'",
            self.names["typed"]: choose(self.local_type.values),
            **{column.name: self.ddl.value(column.family)
               for column in self.ddl.columns(table) if not column.computed}}
        assignments = [f"{quote(name)} = {value}" for name, value in values.items()]
        self.run(choose([f"INSERT IGNORE INTO {table} SET {', '.join(assignments)}"] * 4 + [
            f"UPDATE IGNORE {table} SET {choose(assignments)} WHERE id <= {some_id}",
            f"UPDATE IGNORE {table} SET {choose(assignments[:3])} WHERE id = {some_id}",
            f"DELETE FROM {table} WHERE id = {some_id}"]))

    def some_table(self) -> str:
        return self.random.choice(sorted(self.shapes.keys() - SHARDS))

    def new_name(self) -> str:
        return f"t{next(self.numbers)}"

    def alter(self, table: str = "") -> None:
        table = table or self.some_table()
        if self.ddl.columns(table):
            print(self.ddl.alter(table) + ";")
        else:
            self.run(f"ALTER TABLE {table} ADD a INT")

    def rename(self) -> None:
        table, name = self.some_table(), self.new_name()
        assert self.run(f"RENAME TABLE {table} TO {name}")
        self.shapes[name] = self.shapes.pop(table)

    def swap(self) -> None:
        one, other = self.some_table(), self.some_table()
        if one != other and self.run(
                f"RENAME TABLE {one} TO spare, {other} TO {one}, spare TO {other}"):
            self.shapes[one], self.shapes[other] = (self.shapes[one].joined(self.shapes[other]),
                                                    self.shapes[other].joined(self.shapes[one]))

    def clone(self, table: str, name: str) -> None:
        columns = ", ".join(quote(column.name) for column in RandomDDL.columns(self.ddl, table)
                            if not column.computed)
        assert self.run(f"CREATE TABLE {name} LIKE {table}")
        self.run(f"INSERT IGNORE INTO {name} ({columns}) SELECT {columns} FROM {table}")

    def like(self) -> None:
        table, name = self.some_table(), self.new_name()
        self.clone(table, name)
        self.shapes[name] = self.shapes[table]

    def online_schema_change(self) -> None:
        table = self.some_table()
        if self.mysql.query("SELECT 1 FROM information_schema.referential_constraints WHERE"
                            " constraint_schema = DATABASE() AND referenced_table_name = %s",
                            (table,)):
            return
        self.clone(table, f"_{table}_gho")
        self.alter(f"_{table}_gho")
        assert self.run(f"RENAME TABLE {table} TO _{table}_del, _{table}_gho TO {table}",
                        f"DROP TABLE _{table}_del")

    def drop(self) -> None:
        table = self.some_table()
        if not self.run(f"DROP TABLE {table}"):
            return
        if self.chance(0.5) or len(self.shapes.keys() - SHARDS) == 1:
            self.create(table, self.chance(0.8))
        else:
            del self.shapes[table]

    def truncate(self) -> None:
        self.run(f"TRUNCATE {self.random.choice(sorted(self.shapes))}")

    def retype(self) -> None:
        """The column that the views read. A foreign key may forbid it."""
        kind = self.random.choice(["SMALLINT", "INT", "BIGINT"])
        self.run(f"ALTER TABLE {self.some_table()} MODIFY ref {kind}")

    def rename_fixed_column(self) -> None:
        """In every table, so that each filter still fits any table that is swapped in."""
        role = self.random.choice(sorted(self.names))
        old, new = self.names[role], f"{role}{next(self.numbers)}"
        kind = {"gate": "INT", "secret": "VARCHAR(9)", "typed": self.local_type.source}[role]
        for table in self.shapes:
            assert self.run(f"ALTER TABLE {table} CHANGE {old} {new} {kind}")
        self.names[role] = new

    def alter_shards(self) -> None:
        """One by one, with writes in between."""
        shards = [shard for shard in SHARDS if shard in self.shapes]
        names = [column.name for column in self.ddl.columns(shards[0])] if shards else []
        new = f"s{next(self.numbers)}"
        clause = self.random.choice([f"ADD {new} INT DEFAULT 5"] + [
            clause for name in names for clause in
            (f"DROP {name}", f"CHANGE {name} {new} BIGINT", f"MODIFY {name} DECIMAL(30)")])
        for shard in shards:
            assert self.run(f"ALTER TABLE {shard} {clause}")
            for each in shards:
                self.write(each)

    # This side

    def restore(self) -> None:
        """Goes on in a restored dump, which may be older than the worker's last commit."""
        name = f"{self.pg.name}_{next(self.numbers)}"
        try:
            dump = self.pg.server.dump(self.pg.name)
        except RuntimeError as error:
            print("-- the dump failed, as it may beside DDL:", error)
            return
        self.command("drop_subscription")
        self.restored.append(name)
        self.pg = self.pg.server.restore(dump, name)
        self.command("resume_subscription")

    def disturb(self) -> None:
        luck = self.random.random()
        if luck < 0.08:
            self.command("pause_subscription")
        elif luck < 0.2:
            self.command("resume_subscription")
        elif luck < 0.27:
            with contextlib.suppress(psycopg2.errors.UndefinedTable):
                self.command("resync_table", f"{self.mysql.name}.*")
        elif luck < 0.28:
            self.restore()

    def restrict(self) -> None:
        """Sets one more option on a table. The subscription must have caught up."""
        table = self.some_table()
        choices: list[tuple[Shape, dict[str, Any]]] = [
            (Shape(private=True), {"exclude_columns": [self.names["secret"]]}),
            (Shape(filtered=True), {"filter": f"{self.names['gate']} > 0"}),
            (Shape(masked=True), {"transform": self.mask()}),
            *[(Shape(listed=True), {"include_columns": self.ddl.fixed()})] * self.uses_lists,
            (Shape(named=True), {"column_names": {"ref": "parent"}})]
        shape, options = self.random.choice(choices)
        self.shapes[table] = self.shapes[table].joined(shape)
        self.command("alter_subscription",
                     options={"table_options": {f"{self.mysql.name}.{table}": options}})

    def local_ref(self, target: str) -> str:
        return "parent" if "parent" in oracle.local_types(self.pg, target) else "ref"

    def build_on(self) -> None:
        """Gives a target a policy and two views. The subscription must have caught up."""
        target = self.pg.table_status()[self.random.choice(sorted(self.shapes))]["target"]
        name, ref = f"view_{next(self.numbers)}", self.local_ref(target)
        sql = (f"CREATE VIEW {name} AS SELECT id, {ref} FROM {target};"
               f" CREATE MATERIALIZED VIEW {name}_stored AS TABLE {name};"
               f" CREATE POLICY {name} ON {target} USING ({ref} > 0)")
        print("--", sql)
        self.pg.execute(sql)

    @contextlib.contextmanager
    def local_writer(self) -> Iterator[None]:
        """Keeps updating the extra column of the targets that have one."""
        stop = threading.Event()
        targets = [name for (name,) in self.pg.query(
            "SELECT target FROM mysql_cdc.targets JOIN pg_attribute ON attrelid = relid"
            " WHERE attname = 'note'")]

        def work(session: PostgresDatabase) -> None:
            with session:
                for number, target in enumerate(itertools.cycle(targets)):
                    if stop.wait(0.005):
                        return
                    with contextlib.suppress(psycopg2.errors.UndefinedTable,
                                             psycopg2.errors.UndefinedColumn,
                                             psycopg2.errors.DeadlockDetected,
                                             psycopg2.errors.SerializationFailure):
                        session.execute(f"UPDATE {target} SET note = '{number}'"
                                        f" WHERE id = {number % 8 + 1}")

        thread = threading.Thread(target=work, args=(self.pg.connect(),))
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    # Playing and checking

    def step(self) -> None:
        for table in sorted(self.shapes):
            for _ in range(self.random.randrange(3)):
                self.write(table)
        actions: list[Callable[[], None]] = [
            *[self.alter] * 5, self.rename, self.rename, self.swap, self.swap, self.like,
            self.online_schema_change, self.drop, self.truncate, self.rename_fixed_column,
            self.alter_shards, self.retype, self.retype]
        self.random.choice(actions)()
        self.disturb()

    def live_rows(self, table: str, target: str, columns: list[oracle.Column]) -> list[oracle.Row]:
        """The local rows that stand for the table's current ones."""
        mode = self.shapes[table].mode
        relation = f"{target} WHERE " + (f"origin = 'source.{self.mysql.name}.{table}'"
                                         if table in SHARDS else "true")
        if mode == "history":
            return replay.replayed_rows(self.pg, relation, columns,
                                        replay.row_key(self.mysql, table))
        return oracle.found_rows(
            self.pg, relation + " AND _deleted_at IS NULL" * (mode == "soft_delete"), columns)

    def shaped_columns(self, table: str) -> list[oracle.Column]:
        shape, secret = self.shapes[table], self.names["secret"]
        columns = {column.name: column for column in oracle.columns(self.mysql, table)
                   if column.name in self.ddl.fixed() or not shape.listed}
        if shape.named:
            columns["ref"] = dataclasses.replace(columns["ref"], local_name="parent")
        if shape.masked:
            columns["size"] = dataclasses.replace(
                columns[secret], local_name="size",
                kind=dataclasses.replace(oracle.NUMBER, mysql_expression="CHAR_LENGTH({}) + id"))
            columns[secret] = dataclasses.replace(
                columns[secret], kind=dataclasses.replace(
                    oracle.TEXT, mysql_expression="MD5(CONVERT({} USING utf8mb4))"))
        if shape.private:
            del columns[secret]
        return list(columns.values())

    def check_table(self, table: str, target: str) -> None:
        shape = self.shapes[table]
        typed = self.names["typed"]
        columns = self.shaped_columns(table)
        if oracle.local_types(self.pg, target)[typed] == self.local_type.local:
            kind = oracle.Kind(bytes.decode, str, self.local_type.as_text)
            columns = [dataclasses.replace(column, kind=kind) if column.name == typed else column
                       for column in columns]
        gate = [column.name for column in columns].index(self.names["gate"])
        expected = [row for row in oracle.expected_rows(self.mysql, table, columns)
                    if row[gate] == 1 or not shape.filtered]
        oracle.assert_same_rows(self.live_rows(table, target, columns), expected,
                                f"{target}, of {table} ({shape}),")
        if shape.private or shape.masked:
            assert self.pg.query(f"SELECT * FROM {target} t WHERE t::text LIKE '%hush%'") == []

    def check(self) -> None:
        self.command("resume_subscription")
        self.pg.wait_for_sync()
        status = self.pg.table_status()
        assert sorted(status) == sorted(self.shapes)
        for table, row in status.items():
            self.check_table(table, row["target"])
            assert row["conflicts"] == 0, f"{table} had conflicts"

    def check_views(self) -> None:
        """Each shows the live columns of the table that has its policy."""
        for view, table in self.pg.query("SELECT polname, polrelid::regclass FROM pg_policy"):
            live = self.pg.query(f"SELECT id, {self.local_ref(table)} FROM {table}")
            oracle.assert_same_rows(self.pg.query(f"TABLE {view}"), live, view)

    def play(self, rounds: int = 3, steps: int = 5) -> None:
        try:
            self.start()
            for _ in range(rounds):
                with self.local_writer():
                    for _ in range(steps):
                        self.step()
                    self.check()
                if self.chance(0.7):
                    self.build_on()
                if self.chance(0.35):
                    self.restrict()
            self.check()
            self.check_views()
            assert self.pg.query("SELECT * FROM mysql_cdc.verify('sub')"
                                 " WHERE missing + extra + different > 0") == []
        finally:
            for name in self.restored:
                self.pg.server.drop_database(name)
