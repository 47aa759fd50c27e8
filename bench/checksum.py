"""One fingerprint of a table's rows, which each server works out for itself."""

from typing import NamedTuple, Sequence

from harness import MySQLSession, PostgresDatabase


class Checksum(NamedTuple):
    rows: int
    total: int


class WrongResult(Exception):
    pass


def require_equal(found: object, expected: object, what: str) -> None:
    if found != expected:
        raise WrongResult(f"{what} is {found}, not {expected}")


def of_mysql(session: MySQLSession, table: str, columns: Sequence[str]) -> Checksum:
    row_hash = f"CONV(LEFT(MD5(CONCAT_WS('|', {', '.join(columns)})), 8), 16, 10)"
    ((rows, total),) = session.query(
        f"SELECT COUNT(*), SUM(CAST({row_hash} AS UNSIGNED)) FROM {table}")
    return Checksum(rows, int(total or 0))


def of_postgres(session: PostgresDatabase, relation: str, columns: Sequence[str],
                weight: str = "1") -> Checksum:
    """A row with the weight -1 takes back an equal one, as in a changelog."""
    texts = ", ".join(f"({column})::text" for column in columns)
    row_hash = f"('x' || left(md5(concat_ws('|', {texts})), 8))::bit(32)::bigint"
    ((rows, total),) = session.query(
        f"SELECT sum({weight}), sum({weight} * {row_hash}) FROM {relation}")
    return Checksum(int(rows or 0), int(total or 0))
