"""Debezium's embedded engine, as the judge of what its consumers expect."""

import contextlib
import shutil
import subprocess
from typing import Iterator, NamedTuple, Optional

from .mysql import MySQLDatabase
from .process import CACHE, REPOSITORY, run, scratch_folder

JARS = CACHE / "debezium" / "jars"
PROGRAM = REPOSITORY / "test/tools/debezium/PrintMessages.java"


class Message(NamedTuple):
    """All but the topic is the text of a JSON document, or None."""
    topic: str
    key: Optional[str]
    value: Optional[str]
    headers: Optional[str]


def is_installed() -> bool:
    return JARS.is_dir() and shutil.which("javac") is not None


def _properties(source: MySQLDatabase, prefix: str) -> dict[str, object]:
    return {
        "name": "peer",
        "connector.class": "io.debezium.connector.mysql.MySqlConnector",
        "database.hostname": source.server.host,
        "database.port": source.server.port,
        "database.user": "root",
        "database.server.id": 999999,
        "database.include.list": source.name,
        "topic.prefix": prefix,
        "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
        "schema.history.internal": "io.debezium.relational.history.MemorySchemaHistory",
        "poll.interval.ms": 10,

        # The settings that differ from the defaults; docs/flink-and-debezium.md gives the reasons.
        "skipped.operations": "none",
        "converter.replace.null.with.default": "false",
        "enable.time.adjuster": "false",
    }


def _parse(line: str) -> Message:
    topic, *documents = line.rstrip("\n").split("\t")
    return Message(topic, *(None if document == "null" else document for document in documents))


@contextlib.contextmanager
def messages(source: MySQLDatabase, prefix: str) -> Iterator[Iterator[Message]]:
    """Runs Debezium on a database. Its messages begin with a snapshot, and never end."""
    classes = scratch_folder("debezium")
    run(["javac", "-J-XX:TieredStopAtLevel=1", "-Xlint:all", "-Werror", "-cp", f"{JARS}/*",
         "-d", classes, PROGRAM])
    with subprocess.Popen(
            ["setpriv", "--pdeathsig=KILL", "java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
             "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8", "-Duser.timezone=UTC",
             "-cp", f"{JARS}/*:{classes}", PROGRAM.stem],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as engine:
        assert engine.stdin and engine.stdout
        with engine.stdin:
            for name, value in _properties(source, prefix).items():
                print(f"{name}={value}", file=engine.stdin)
        try:
            yield map(_parse, engine.stdout)
        finally:
            engine.kill()
