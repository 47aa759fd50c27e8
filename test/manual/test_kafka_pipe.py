"""The shell script of docs/kafka.md, with a stand-in for the producer."""

import json
import os
import re
import subprocess

import pytest

from harness.process import REPOSITORY


@pytest.mark.servers("any")
def test_slot_moves_only_if_the_producer_succeeds(mysql, pg, tmp_path):
    script = re.search(r"```sh\n(.*?)```", (REPOSITORY / "docs/kafka.md").read_text(), re.S)[1]
    mysql.run("CREATE DATABASE shop", "CREATE TABLE shop.orders (id INT PRIMARY KEY, note TEXT)")
    pg.execute("SELECT mysql_cdc.create_slot('kafka', 'source', '{shop.orders}')")
    mysql.run(r"INSERT INTO shop.orders VALUES (1, 'a\tb\nc')", "DELETE FROM shop.orders")

    def send(status):
        producer = tmp_path / "kcat"
        producer.write_text(f"#!/bin/sh\ncp batch.tsv sent; exit {status}\n")
        producer.chmod(0o755)
        subprocess.run(["bash", "-c", script], cwd=tmp_path, check=True, env={
            **os.environ, **pg.server.client_environment(pg.name),
            "PATH": f"{tmp_path}:{pg.server.program('psql').parent}:{os.environ['PATH']}"})
        return [[field and json.loads(field)["payload"] for field in line.split("\t")]
                for line in (tmp_path / "sent").read_text().splitlines()]

    assert len(send(1)) == 3
    (key, created), (_, deleted), tombstone = send(0)
    assert created["after"] == deleted["before"] == {"id": 1, "note": "a\tb\nc"}
    assert key == {"id": 1} and tombstone == [key, ""]
    assert send(0) == []
