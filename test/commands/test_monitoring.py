"""What a monitoring system sees: the real exporter on our query file, and pg_stat_activity."""

import contextlib
import http.client
import json
import re
import subprocess

import pytest

from harness import REPOSITORY, free_port, wait_until
from harness.process import CACHE
from harness.syncing import command

EXPORTER = CACHE / "prometheus-sql-exporter/usr/bin/prometheus-sql-exporter"

pytestmark = pytest.mark.servers("any")


def scrape(port):
    """Our metrics, as {(name, state or column): value} for the subscription or slot "sub"."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        try:
            connection.request("GET", "/metrics")
        except ConnectionRefusedError:
            return {}
        text = connection.getresponse().read().decode()
    metrics = {}
    for name, label_text, value in re.findall(r"^sql_mysql_cdc_(\w+){(.*)} (\S+)$", text, re.M):
        labels = dict(re.findall(r'(\w+)="([^"]*)"', label_text))
        assert name == "queried" or labels.get("subscription", labels.get("slot")) == "sub"
        metrics[name, labels.get("state", labels["col"])] = float(value)
    return metrics


@pytest.fixture
def exporter(pg, tmp_path):
    """Runs as a role with only pg_monitor. Waits until a condition holds of the metrics."""
    role = f"prometheus_{pg.name}"
    pg.execute(f"CREATE ROLE {role} LOGIN IN ROLE pg_monitor")
    queries = (REPOSITORY / "monitoring/prometheus-sql-exporter.yml").read_text()
    address = "prometheus@127.0.0.1:5432/postgres"
    assert address in queries
    config = tmp_path / "exporter.yml"
    config.write_text(queries.replace("interval: 15s", "interval: 200ms").replace(
        address, f"{role}@{pg.server.host}:{pg.server.port}/{pg.name}"))

    port = free_port()
    with subprocess.Popen([EXPORTER, f"-config.file={config}",
                           f"-web.listen-address=127.0.0.1:{port}"],
                          env={"PATH": "/usr/bin", "LOGLEVEL": "WARN"}) as process:
        yield lambda condition: wait_until(
            lambda: metrics if condition(metrics := scrape(port)) else None)
        process.kill()


def test_the_exporter_shows_state_and_lag(mysql, pg, exporter):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1), (2)")
    pg.subscribe(mysql)
    metrics = exporter(lambda seen: seen.get(("state", "streaming")) == 1 and
                       seen.get(("lag_bytes", "bytes")) == 0 and
                       seen.get(("tables", "rows_copied")) == 2)
    assert metrics["state", "paused"] == metrics["tables", "not_streaming"] == 0

    pg.execute("SELECT mysql_cdc.pause_subscription('sub')")
    mysql.execute("INSERT INTO t VALUES (3)")
    metrics = exporter(lambda seen: seen["state", "paused"] == 1 and
                       seen.get(("lag_seconds", "seconds"), 0) > 1)
    assert metrics["state", "streaming"] == 0


def selected_metrics():
    """What the alert rules and the dashboard read, as (name, state or column or None)."""
    dashboard = json.loads((REPOSITORY / "monitoring/grafana-dashboard.json").read_text())
    texts = [(REPOSITORY / "monitoring/prometheus-alerts.yml").read_text(),
             *(target["expr"] for panel in dashboard["panels"] for target in panel["targets"])]
    selected = set()
    for name, labels in re.findall(r"sql_mysql_cdc_(\w+)({.*?})?", "\n".join(texts)):
        values = re.search(r'(?:col|state)=~?"(.*?)"', labels)
        selected |= {(name, value) for value in (values[1].split("|") if values else [None])}
    return selected


def test_the_alerts_and_the_dashboard_have_their_metrics(mysql, pg, exporter):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    pg.subscribe(mysql, options={"on_error": "reject_row"})
    pg.execute(f"SELECT mysql_cdc.create_slot('sub', 'source', '{{{mysql.name}.t}}');"
               f"ALTER TABLE {mysql.name}.t ADD CHECK (id > 0)")
    exporter(lambda seen: seen.get(("problems", "warning")) == 0)
    mysql.run("INSERT INTO t VALUES (1), (2)", "DELETE FROM t WHERE id = 1")
    exporter(lambda seen: (seen.get(("applied", "inserts")), seen.get(("applied", "deletes")))
             == (2, 1))

    mysql.execute("INSERT INTO t VALUES (-1)")
    metrics = exporter(lambda seen: seen["problems", "rejected_rows"] == 1 and
                       seen.get(("slot", "lag_bytes"), 0) > 0)
    assert (metrics["problems", "warning"], metrics["copy", "percent"]) == (1, 100)
    selected = selected_metrics()
    assert len(selected) > 15
    assert selected <= {*metrics, *((name, None) for name, _ in metrics)}

    command(pg, "alter_subscription", options={"on_error": "set_aside"})
    mysql.execute("INSERT INTO t VALUES (-2)")
    exporter(lambda seen: seen["problems", "tables_set_aside"] == 1)


def test_the_worker_shows_its_activity(mysql, pg):
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    pg.subscribe(mysql)
    (worker,) = pg.records("SELECT * FROM pg_stat_activity WHERE pid = %s", (pg.status()["pid"],))
    assert worker["backend_type"].startswith("mysql_cdc")
    assert worker["datname"] == pg.name
    assert worker["state"] and worker["query"]
    name = "MysqlCdcBinlog" if pg.connection.server_version >= 170000 else "Extension"
    wait_until(lambda: pg.scalar("SELECT wait_event FROM pg_stat_activity WHERE pid = %s",
                                 (worker["pid"],)) == name)
