"""Watching a subscription's background check."""

from typing import Optional

from .postgres import PostgresDatabase
from .process import wait_until

OFTEN = {"verify_interval": "100 ms"}


def unthrottle(pg: PostgresDatabase) -> None:
    """On a loaded machine the source seems slow, and the check would rest for minutes."""
    pg.execute(f"ALTER DATABASE {pg.name} SET mysql_cdc.verify_cpu_percent = 100")


def differences(pg: PostgresDatabase) -> dict[str, Optional[int]]:
    """Those of each table, once a check of it has begun and ended after this call."""
    for _ in range(2):  # The first to end may have begun before.
        now = pg.scalar("SELECT clock_timestamp()")
        wait_until(lambda: not pg.query(
            "SELECT FROM mysql_cdc.table_status WHERE verified_at IS NULL OR verified_at < %s",
            (now,)), timeout=120, what="a check of each table")
    return {table: row["differences"] for table, row in pg.table_status().items()}


def assert_no_alarm(pg: PostgresDatabase) -> None:
    """Neither now nor at any time before."""
    assert set(differences(pg).values()) <= {0}
    alarms = pg.query("SELECT table_name, detail FROM mysql_cdc.events WHERE kind = 'difference'")
    assert not alarms, alarms
