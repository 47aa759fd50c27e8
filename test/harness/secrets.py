"""Searching all that PostgreSQL keeps or says for a value that it must not have."""

import subprocess
from typing import Callable

from .postgres import PostgresDatabase


def watch(pg: PostgresDatabase, secret: str) -> Callable[[], None]:
    """Returns a check of a dump, our tables and views, the statistics, and the log from now on."""
    log_start = pg.server.log_size()

    def check() -> None:
        dump = subprocess.run([pg.server.program("pg_dump")], text=True, check=True,
                              env=pg.server.client_environment(pg.name), capture_output=True)
        relations = pg.query("SELECT oid::regclass::text FROM pg_class WHERE relkind IN ('r', 'v')"
                             " AND relnamespace = 'mysql_cdc'::regnamespace")
        lines = [*dump.stdout.splitlines(), *pg.server.log(log_start).splitlines(), *(
            f"{name}: {row}" for (name,) in [*relations, ("pg_stats",)]
            for (row,) in pg.query(f"SELECT t::text FROM {name} t"))]
        found = [line for line in lines if secret in line or secret.encode().hex() in line]
        assert not found, "\n".join(["the secret is in:", *found])

    return check
