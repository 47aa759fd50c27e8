"""Failovers between the nodes of a Galera cluster."""

import pytest

from harness import wait_until
from harness.galera import form_cluster
from harness.log import insert
from harness.syncing import command, stopped_on

pytestmark = pytest.mark.servers("mariadb")


@pytest.fixture
def cluster(flavor, new_mysql, bare_pg):
    """Starts two nodes, and returns a session on each. The foreign server leads to the first."""
    def start(*options):
        nodes = new_mysql(flavor), new_mysql(flavor)
        form_cluster(*nodes, *options)
        first = nodes[0].create_database()
        first.run("CREATE TABLE t (id INT)", "CREATE TABLE local (id INT) ENGINE = MyISAM")
        second = nodes[1].connect()
        second.run("SET wsrep_sync_wait = 15", f"USE {first.name}")
        bare_pg.add_server(nodes[0])
        return first, second

    return start


def fail_over(pg, first, second):
    """Reads the rows 1 and 2 from the first node, and leaves the row 3 to the second."""
    pg.subscribe([f"{first.name}.t"])
    insert(first, 1, 2)
    pg.wait_for_sync()
    command(pg, "pause_subscription")
    pg.wait_for_state("paused")
    insert(first, 3)
    wait_until(lambda: len(second.query("SELECT * FROM t")) == 3, what="the second node")
    pg.execute(f"ALTER SERVER source OPTIONS (SET port '{second.server.port}')")
    command(pg, "resume_subscription")


def test_gtids_that_each_node_numbers_do_not_carry_an_offset_over(cluster, bare_pg):
    first, second = cluster()
    first.execute("INSERT INTO local VALUES (1)")  # takes a GTID on this node alone
    fail_over(bare_pg, first, second)
    assert "wsrep_gtid_mode" in stopped_on(bare_pg)
    assert "wsrep_gtid_mode" in bare_pg.scalar(
        "SELECT fix FROM mysql_cdc.check_source('source') WHERE item = 'gtids'")


def test_a_failover_between_nodes_with_one_server_id(cluster, bare_pg):
    first, second = cluster("--wsrep-gtid-mode=ON", "--wsrep-gtid-domain-id=7", "--server-id=9")
    second.rotate()
    fail_over(bare_pg, first, second)
    insert(second, 4)
    bare_pg.wait_for_sync()
    assert bare_pg.query(f"SELECT id FROM {first.name}.t ORDER BY id") == [(1,), (2,), (3,), (4,)]
    assert bare_pg.table_status()["t"]["copies"] == 1


def test_a_node_that_does_not_log_the_writes_of_the_others(cluster, bare_pg):
    cluster("--skip-log-slave-updates")
    assert "Galera" in bare_pg.error("SELECT mysql_cdc.changes('source')").diag.message_detail
