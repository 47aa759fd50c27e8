"""Debezium and Flink CDC, each in one JVM, with the settings that their manuals advise."""

import contextlib
import dataclasses
import json
import subprocess
import sys
from typing import Callable, Iterator, Optional

from harness import MySQLServer, Position, PostgresDatabase
from harness.process import CACHE, REPOSITORY, run, scratch_folder

from .workloads import DATABASE

Properties = dict[str, object]


@dataclasses.dataclass
class Route:
    """Without a start the table is copied first. Without a target the changes are counted."""

    source: MySQLServer
    table: str
    start: Optional[Position] = None
    target: Optional[PostgresDatabase] = None
    for_latency: bool = False


def _jdbc_url(pg: PostgresDatabase) -> str:
    return f"jdbc:postgresql://{pg.server.host}:{pg.server.port}/{pg.name}?sslmode=disable"


def _debezium(route: Route) -> Properties:
    properties: Properties = {
        "name": "peer", "topic.prefix": "peer",
        "connector.class": "io.debezium.connector.mysql.MySqlConnector",
        "database.hostname": route.source.host, "database.port": route.source.port,
        "database.user": "root", "database.server.id": 5400, "database.ssl.mode": "disabled",
        "table.include.list": f"{DATABASE}.{route.table}",
        "offset.storage": "Pipeline$StartOffset",
        "schema.history.internal": "io.debezium.relational.history.MemorySchemaHistory",
        "include.schema.changes": "false", "tombstones.on.delete": "false",
        "max.batch.size": 8192, "max.queue.size": 32768, "snapshot.max.threads": 2,
        "poll.interval.ms": 1 if route.for_latency else 50}
    if route.start:
        properties["snapshot.mode"] = "recovery"
        properties["start"] = json.dumps(route.start._asdict())
    if route.target:
        properties |= {f"sink.{name}": value for name, value in {
            "name": "sink", "connection.url": _jdbc_url(route.target),
            "connection.username": "postgres", "connection.password": "none",
            "collection.name.format": f"{DATABASE}.{route.table}",
            "insert.mode": "upsert", "primary.key.mode": "record_key", "delete.enabled": "true",
            "batch.size": 8192, "use.reduction.buffer": "true",
            "dialect.postgres.unnest.insert.enabled": "true"}.items()}
    return properties


def _flink_table(name: str, options: Properties) -> str:
    listed = ", ".join(f"'{option}' = '{value}'" for option, value in options.items())
    return (f"CREATE TABLE {name} (id INT, k INT, c STRING, pad STRING,"
            f" PRIMARY KEY (id) NOT ENFORCED) WITH ({listed})")


def _flink(route: Route) -> Properties:
    source: Properties = {
        "connector": "mysql-cdc", "hostname": route.source.host, "port": route.source.port,
        "username": "root", "password": "", "server-id": "5400-5401", "server-time-zone": "UTC",
        "database-name": DATABASE, "table-name": route.table, "jdbc.properties.useSSL": "false",
        "scan.incremental.snapshot.chunk.size": 50_000,
        "debezium.max.batch.size": 8192, "debezium.max.queue.size": 32768,
        "debezium.poll.interval.ms": 1 if route.for_latency else 50}
    if route.start:
        source |= {"scan.startup.mode": "specific-offset",
                   "scan.startup.specific-offset.file": route.start.file,
                   "scan.startup.specific-offset.pos": route.start.pos}

    # One task reads the log, so only a copy gains from a second.
    properties: Properties = {
        "source": _flink_table("source", source), "parallelism.default": 1 if route.start else 2,
        "execution.checkpointing.interval": "3s", "pipeline.object-reuse": "true",
        "restart-strategy.type": "none", "table.exec.sink.upsert-materialize": "NONE",
        "rest.bind-address": "127.0.0.1", "jobmanager.bind-host": "127.0.0.1",
        "taskmanager.bind-host": "127.0.0.1"}
    if route.target:
        properties["sink"] = _flink_table("sink", {
            "connector": "jdbc", "url": _jdbc_url(route.target) + "&reWriteBatchedInserts=true",
            "username": "postgres", "password": "none", "table-name": f"{DATABASE}.{route.table}",
            "sink.buffer-flush.max-rows": 1 if route.for_latency else 8192,
            "sink.buffer-flush.interval": "200ms"})
    return properties


@dataclasses.dataclass
class JvmPeer:
    name: str
    folder: str
    properties: Callable[[Route], Properties]

    @contextlib.contextmanager
    def running(self, route: Route) -> Iterator["subprocess.Popen[str]"]:
        jars, classes = CACHE / self.folder / "jars", scratch_folder(self.folder)
        run(["javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-Xlint:all,-path,-classfile",
             "-Werror", "-cp", f"{jars}/*", "-d", classes,
             REPOSITORY / "bench/jvm" / self.folder / "Pipeline.java"])
        log = classes / "log"
        with log.open("w") as errors, subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", "java", "-Xmx1g", "-XX:+UseParallelGC",
                 "--add-opens=java.base/java.util=ALL-UNNAMED", "-Duser.timezone=UTC",
                 f"-Djava.io.tmpdir={classes}", "-cp", f"{jars}/*:{classes}", "Pipeline"],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors,
                encoding="utf-8") as process:
            assert process.stdin
            with process.stdin:
                for name, value in self.properties(route).items():
                    print(f"{name}={value}", file=process.stdin)
            try:
                yield process
            except Exception:
                print(log.read_text(), file=sys.stderr)
                raise
            finally:
                process.kill()


PEERS = [JvmPeer("Debezium", "debezium-jdbc", _debezium), JvmPeer("Flink CDC", "flink-cdc", _flink)]
