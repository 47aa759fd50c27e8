"""Helpers for tests of the functions that return MySQL statements."""

from .mysql import MySQLDatabase

# As far as can be from what the statements need.
ODD_SESSION = ("SET NAMES latin1, time_zone = '+07:45', sql_safe_updates = 1,"
               " sql_mode = 'TRADITIONAL,ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH'")
SETTINGS = ("SELECT @@sql_mode, @@time_zone, @@foreign_key_checks, @@sql_safe_updates,"
            " @@character_set_client, @@collation_connection")


def run_statements(mysql: MySQLDatabase, statements: list[str]) -> None:
    """Runs them in another session, whose settings they must neither depend on nor change."""
    with mysql.server.connect() as session:
        session.execute(ODD_SESSION)
        before = session.query(SETTINGS)
        for statement in statements:
            session.execute(statement.encode())
        assert session.query(SETTINGS) == before


def writes(statements: list[str]) -> list[str]:
    return [text for text in statements if text.startswith(("INSERT", "UPDATE", "DELETE"))]
