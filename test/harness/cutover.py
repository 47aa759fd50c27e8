"""Helpers for tests of prepare_cutover() and cutover()."""

from typing import Any

from .postgres import PostgresDatabase

Steps = list[dict[str, Any]]


def cutover(pg: PostgresDatabase, dry_run: bool = False) -> Steps:
    return pg.records("SELECT * FROM mysql_cdc.cutover('sub', %s)", (dry_run,))


def prepare(pg: PostgresDatabase) -> Steps:
    return pg.records("SELECT * FROM mysql_cdc.prepare_cutover('sub')")


def blockers(pg: PostgresDatabase) -> list[tuple[str, str, Any]]:
    """Prepares, and returns the kind, the name and the offending id of each step that fails."""
    return sorted((step["kind"], step["object"].split(".", 1)[1],
                   (step["offending_row"] or {}).get("id"))
                  for step in prepare(pg) if step["blocks_cutover"])


def left(steps: Steps) -> set[tuple[str, str]]:
    """The kind and the name, without its database, of what is not carried over."""
    return {(step["kind"], step["object"].split(".", 1)[-1])
            for step in steps if not step["carried_over"]}


def schema_dump(pg: PostgresDatabase, schema: str) -> list[str]:
    text = pg.server.dump(pg.name, "--schema-only", "--format=plain", "-n", schema).read_text()

    # Newer releases of pg_dump write a random key on a line with a backslash.
    return [line for line in text.splitlines() if not line.startswith("\\")]
