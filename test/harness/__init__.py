"""Throw-away MySQL and PostgreSQL servers, for the tests, the demo and the benchmark."""

from .mysql import FLAVORS, MySQLDatabase, MySQLServer, MySQLSession, Position
from .postgres import Installation, PostgresDatabase, PostgresServer
from .process import REPOSITORY, free_port, wait_until

__all__ = [
    "FLAVORS", "Installation", "MySQLDatabase", "MySQLServer", "MySQLSession", "Position",
    "PostgresDatabase", "PostgresServer", "REPOSITORY", "free_port", "wait_until",
]
