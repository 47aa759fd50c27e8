"""Files of MySQL statements: the conformance cases and the Sakila sample database."""

import dataclasses
import os
import re
import subprocess
from pathlib import Path
from typing import Optional

from .mysql import MySQLDatabase, MySQLServer


@dataclasses.dataclass(frozen=True)
class Case:
    """A file of test/cases; its README has the format."""

    name: str
    servers: list[str]
    may_copy_again: bool
    before: list[str]
    stream: list[str]
    may_refuse: bool = False

    @staticmethod
    def read(path: Path) -> "Case":
        title, servers, body = path.read_text(encoding="utf-8").split("\n", 2)
        before, stream = re.split(r"^-- stream\n", body, flags=re.MULTILINE)
        return Case(path.stem, servers.removeprefix("-- servers:").split(),
                    "(may copy again)" in title, _statements(before), _statements(stream),
                    "(may refuse)" in title)


def _statements(text: str) -> list[str]:
    return [part.strip() for part in re.split(r";$", text, flags=re.MULTILINE) if part.strip()]


def sakila_folder() -> Optional[Path]:
    folder = os.environ.get("SAKILA_DIR")
    return Path(folder) if folder else None


def load_sakila(server: MySQLServer, folder: Path) -> MySQLDatabase:
    """Creates the database "sakila" from the folder's *schema.sql and *data.sql."""
    database = server.create_database("sakila")
    for pattern in ("sakila*schema.sql", "sakila*data.sql"):
        (path,) = folder.glob(pattern)
        with path.open("rb") as script:
            subprocess.run(server.client_command(), stdin=script, check=True)
    database.reconnect()
    return database
