"""Galera clusters of MariaDB servers, on the loopback interface alone."""

import os
import shutil

from .mysql import MySQLServer
from .process import copy_folder, free_port, scratch_folder, wait_until

PROVIDER = "/usr/lib/galera/libgalera_smm.so"

# A node that joins with a copy of the data gets the rest from Galera itself. The script for state
# transfers then only has to pass on a position.
TRANSFER_SCRIPT = """#!/bin/sh
state=$(dirname "$0")/state
while [ $# -gt 0 ]; do
    case $1 in
    --role) role=$2 ;;
    --gtid) gtid=$2 ;;
    --gtid-domain-id) domain=$2 ;;
    esac
    shift
done
if [ "$role" = donor ]; then
    echo "$gtid $domain" >"$state.new" && mv "$state.new" "$state" && echo "done $gtid"
else
    echo "ready 127.0.0.1"
    timeout 60 sh -c 'until [ -e "$0" ]; do sleep 0.1; done' "$state" && cat "$state"
fi
"""


def _start_node(node: MySQLServer, address: str, peer: str, *options: str) -> None:
    node.start(
        "--wsrep-on", f"--wsrep-provider={PROVIDER}", f"--wsrep-cluster-address=gcomm://{peer}",
        f"--wsrep-node-address={address}", f"--wsrep-node-incoming-address={node.host}",
        f"--wsrep-sst-receive-address={node.host}", "--wsrep-sst-method=position",
        f"--wsrep-provider-options=gmcast.listen_addr=tcp://{address};"
        f"ist.recv_addr={node.host}:{free_port()};gcache.size=4M",
        "--innodb-autoinc-lock-mode=2", *options)
    with node.connect() as session:
        wait_until(lambda: ("wsrep_ready", "ON") in session.query("SHOW STATUS LIKE 'wsrep_r%'"),
                   what="the node to join")


def form_cluster(first: MySQLServer, second: MySQLServer, *options: str) -> None:
    """Restarts two servers as one cluster, with the data of the first."""
    script = scratch_folder("galera") / "wsrep_sst_position"
    script.write_text(TRANSFER_SCRIPT)
    script.chmod(0o755)
    for node in (first, second):
        node.environment["PATH"] = f"{script.parent}:{os.environ['PATH']}"
        node.stop()

    address = f"{first.host}:{free_port()}"
    _start_node(first, address, "", *options)
    first.stop()
    shutil.rmtree(second.data)
    copy_folder(first.data, second.data)
    _start_node(first, address, "", *options)
    _start_node(second, f"{second.host}:{free_port()}", address, *options)
