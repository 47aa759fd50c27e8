"""Copying from a replica, while the stream comes from its source."""

import psycopg2
import pytest

from harness.process import wait_until
from harness.proxy import Proxy
from harness.syncing import assert_in_sync, command, fill, stopped_on, writing

READ = b"SELECT `id`, `v`"
FROM_REPLICA = {"copy_server": "replica", "copy_chunk_rows": 50}


def make_pair(new_mysql, flavor, gtids):
    source, replica = (new_mysql(flavor, gtids=gtids) for _ in range(2))
    replica.replicate_from(source)
    mysql = source.create_database()
    mysql.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    fill(mysql, "t", 600, "n, 0")
    replica.catch_up_with(source)
    return mysql, replica


def switch(session, verb):
    word = "SLAVE" if session.flavor in ("5.7", "mariadb") else "REPLICA"
    session.execute(f"{verb} {word} SQL_THREAD")


def refusal(action):
    with pytest.raises(psycopg2.Error) as caught:
        action()
    return str(caught.value)


def write(session, chance):
    a, b = chance.randrange(900), chance.randrange(900)
    session.execute(chance.choice([
        f"UPDATE t SET v = v + 1 WHERE id = {a}", f"DELETE FROM t WHERE id = {a}",
        f"UPDATE t SET id = {b} WHERE id = {a}", f"INSERT INTO t VALUES ({a}, 0)"]))


@pytest.mark.parametrize("version, gtids", [("8.4", True), ("5.7", False), ("mariadb", True)])
def test_a_replica_that_falls_behind(new_mysql, bare_pg, version, gtids):
    pg = bare_pg
    mysql, replica = make_pair(new_mysql, version, gtids)
    mysql.execute("CREATE TABLE streamed (a INT PRIMARY KEY)")
    with Proxy(mysql.server) as to_source, Proxy(replica) as to_replica, replica.connect() as admin:
        pg.add_server(to_source, sslmode="disable")
        pg.add_server(to_replica, "replica", sslmode="disable")
        if version == "mariadb":
            assert "GRANT SLAVE MONITOR" in refusal(
                lambda: pg.subscribe(mysql, options=FROM_REPLICA))
            admin.run("SET sql_log_bin = 0", "GRANT SLAVE MONITOR ON *.* TO cdc")
        pg.subscribe([f"{mysql.name}.streamed"], options=FROM_REPLICA)

        # The stream passes these before the copy starts, so only the replica can bring them.
        switch(admin, "STOP")
        mysql.run("UPDATE t SET v = 7", "DELETE FROM t WHERE id % 5 = 0")
        pg.wait_for_sync()
        command(pg, "alter_subscription", [f"{mysql.name}.*"])
        with writing(mysql, write, pause=0.01):
            wait_until(lambda: "its replication is stopped" in (pg.status()["last_error"] or ""))
            mysql.execute("INSERT INTO streamed VALUES (1)")
            wait_until(lambda: pg.query(f"TABLE {mysql.name}.streamed"))
            assert pg.table_status()["t"]["rows_copied"] == 0
            switch(admin, "START")
            pg.wait_for_sync()
        assert_in_sync(mysql, pg)
        assert pg.status()["last_error"] is None
        assert any(READ in flow.sent for flow in to_replica.flows)
        assert not any(READ in flow.sent for flow in to_source.flows)

        # What the log lacks, the replica lacks too.
        mysql.run("SET sql_log_bin = 0", "UPDATE t SET v = -1", "SET sql_log_bin = 1")
        command(pg, "resync_table", f"{mysql.name}.t")
        assert_in_sync(mysql, pg, copies=2)

        admin.run("SET sql_log_bin = 1", f"DELETE FROM {mysql.name}.t")
        if gtids:
            assert "transactions of its own" in refusal(
                lambda: pg.subscribe(mysql, "other", target_schema="other", options=FROM_REPLICA))


def test_servers_that_will_not_do(new_mysql, bare_pg):
    pg = bare_pg
    mysql, replica = make_pair(new_mysql, "5.7", False)
    pg.add_server(mysql.server)
    pg.add_server(replica, "replica")

    def refused(copy_server, server="source"):
        return refusal(
            lambda: pg.subscribe(mysql, server=server, options={"copy_server": copy_server}))

    assert 'server "nowhere" does not exist' in refused("nowhere")
    assert "It is not a replica" in refused("source")
    assert "It replicates from" in refused("replica", server="replica")

    pg.execute(f"""CREATE ROLE {pg.name}_user;
                   GRANT USAGE ON FOREIGN SERVER source TO {pg.name}_user;
                   GRANT ALL ON DATABASE {pg.name} TO {pg.name}_user;
                   GRANT USAGE ON SCHEMA mysql_cdc TO {pg.name}_user;
                   GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA mysql_cdc TO {pg.name}_user""")
    for server in ("source", "replica"):
        pg.execute(f"CREATE USER MAPPING FOR {pg.name}_user SERVER {server}"
                   " OPTIONS (username %s, password %s)", (replica.user, replica.password))
    pg.execute(f"SET ROLE {pg.name}_user")
    assert "permission denied for foreign server replica" in refused("replica")

    pg.execute(f"RESET ROLE; GRANT USAGE ON FOREIGN SERVER replica TO {pg.name}_user")
    pg.execute(f"SET ROLE {pg.name}_user")
    with replica.connect() as admin:
        def ignore(table):
            switch(admin, "STOP")
            admin.execute(f"CHANGE REPLICATION FILTER REPLICATE_IGNORE_TABLE = ({table})")
            switch(admin, "START")

        ignore("mysql.plugin")
        pg.subscribe(mysql, options=FROM_REPLICA)
        pg.execute("RESET ROLE")

        # Both are checked again for each chunk.
        ignore(f"{mysql.name}.u")
        mysql.execute("CREATE TABLE u (id INT PRIMARY KEY)")
        mysql.run("CREATE DATABASE more", "CREATE TABLE more.w (id INT PRIMARY KEY)")
        pg.wait_for_sync()
        command(pg, "alter_subscription", [f"{mysql.name}.*", "more.*"])
        assert "It filters what it replicates" in stopped_on(pg)
    pg.execute(f"REVOKE USAGE ON FOREIGN SERVER replica FROM {pg.name}_user")
    wait_until(lambda: "permission denied" in (pg.status()["last_error"] or ""))
    command(pg, "alter_subscription", options={"copy_server": None})
    assert_in_sync(mysql, pg)
