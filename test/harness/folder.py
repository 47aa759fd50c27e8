"""A folder with copies of a server's binlog files, and a foreign server over it."""

import shutil
import subprocess
from pathlib import Path

from .mysql import MySQLServer, MySQLSession
from .postgres import PostgresDatabase
from .process import scratch_folder


def tool(server: MySQLServer, name: str) -> list[str]:
    """mysqldump or mysqlbinlog, connecting as root."""
    if server.flavor == "mariadb":
        name = name.replace("mysql", "mariadb-")
    return [str(server.program(name)), "--no-defaults", "--user=root", f"--socket={server.socket}"]


def dump_schema(server: MySQLServer, *arguments: str) -> bytes:
    return subprocess.run([*tool(server, "mysqldump"), "--no-data", *arguments],
                          stdout=subprocess.PIPE, check=True).stdout


class Folder:
    def __init__(self, mysql: MySQLSession) -> None:
        self.mysql = mysql
        self.path = scratch_folder("binlogs")

    def save(self, name: str, contents: bytes) -> Path:
        path = self.path / name
        path.write_bytes(contents)
        path.chmod(0o644)
        return path

    def copy(self) -> list[Path]:
        """Copies all the server's files as they are, the open one too."""
        return [self.save(name, (self.mysql.server.data / name).read_bytes())
                for name in self.mysql.binlogs()]

    def add_server(self, pg: PostgresDatabase, name: str = "source", **options: object) -> None:
        """Takes the place of any server of that name."""
        listed = pg.option_list({"directory": self.path, **options})
        pg.execute(f"DROP SERVER IF EXISTS {name} CASCADE;"
                   f"CREATE SERVER {name} FOREIGN DATA WRAPPER mysql_cdc OPTIONS ({listed})")
        pg.notices.clear()

    def remove(self) -> None:
        shutil.rmtree(self.path)
