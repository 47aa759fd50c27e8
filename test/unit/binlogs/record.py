#!/usr/bin/python3
"""Plays scripts of this folder on new servers, and keeps the binlog files that they leave."""

import argparse
import sys
from pathlib import Path

import pymysql

FOLDER = Path(__file__).resolve().parent
sys.path.insert(0, str(FOLDER.parents[1]))

from harness import FLAVORS, MySQLServer  # noqa: E402


def lines_for(script: Path, flavor: str) -> list[tuple[str, str]]:
    """The first word and the rest of each line that is for that server."""
    lines = []
    applies = True
    for line in script.read_text().splitlines():
        word, _, rest = line.partition(" ")
        if word == "servers" and flavor not in rest.split():
            return []
        if word == "on":
            applies = rest == "all" or flavor in rest.split()
        elif applies:
            lines.append((word, rest))
    return lines


def play(lines: list[tuple[str, str]], server: MySQLServer) -> bytes:
    with server.create_database("d") as session:
        file = session.rotate().file
        for word, sql in lines:
            if word in ("=", "<"):
                session.execute(sql)
            elif word == "!":
                try:
                    session.execute(sql)
                except pymysql.MySQLError:
                    continue
                raise RuntimeError(f"this did not fail: {sql}")
        session.rotate()
    return (server.data / file).read_bytes()


def record(script: Path, flavor: str) -> None:
    lines = lines_for(script, flavor)
    if not lines:
        return
    print(script.stem, flavor)
    options = [option for word, rest in lines if word == "options" for option in rest.split()]
    server = MySQLServer(flavor, "--server-id=1", *options)
    try:
        script.with_suffix(f".{flavor}.binlog").write_bytes(play(lines, server))
    finally:
        server.destroy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", metavar="NAME")
    for name in parser.parse_args().names:
        for flavor in FLAVORS:
            record(FOLDER / f"{name}.script", flavor)


if __name__ == "__main__":
    main()
