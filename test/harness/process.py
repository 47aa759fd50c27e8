"""Server processes and folders that do not outlive the program that made them."""

import atexit
import concurrent.futures
import contextlib
import fcntl
import functools
import os
import pwd
import random
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Callable, Iterator, Optional, Sequence, TypeVar

REPOSITORY = Path(__file__).resolve().parents[2]
CACHE = Path(subprocess.check_output([REPOSITORY / "scripts/cache-dir"], text=True).strip())

# Neither database runs as root.
SERVER_USER = pwd.getpwnam("nobody") if os.geteuid() == 0 else None

T = TypeVar("T")
Command = Sequence[str | Path]

# The parent-death signal follows the thread that forked, so one thread forks every server.
_spawner = concurrent.futures.ThreadPoolExecutor(1)

_port_claims: list[socket.socket] = []


def wait_until(condition: Callable[[], Optional[T]], timeout: float = 30, what: str = "",
               longest_pause: float = 0.1) -> T:
    """Polls until the condition returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what or condition}")
        time.sleep(pause)
        pause = min(pause * 1.5, longest_pause)
    return result


def free_port() -> int:
    """
    A port that stays ours while its server starts or is down: clients take theirs from a higher
    range, and other test processes respect the claim, an abstract socket named after it.
    """
    claim = socket.socket(socket.AF_UNIX)
    _port_claims.append(claim)
    while True:
        port = random.SystemRandom().randrange(10000, 32000)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            claim.bind(f"\0mysql_cdc-port-{port}")
            return port


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@functools.cache
def _scratch_root() -> Path:
    root = Path(tempfile.mkdtemp(prefix="mysql_cdc-"))
    root.chmod(0o755)

    # The pipe closes however this program ends, even by SIGKILL.
    janitor = subprocess.Popen(
        ["sh", "-c", 'read -r _; rm -rf "$0" 2>/dev/null || { sleep 3; rm -rf "$0"; }', root],
        stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
        start_new_session=True)
    atexit.register(janitor.communicate)
    return root


def give_to_server_user(path: Path) -> None:
    if SERVER_USER:
        run(["chown", "-R", f"{SERVER_USER.pw_uid}:{SERVER_USER.pw_gid}", path])


def scratch_folder(label: str) -> Path:
    """A new folder that the servers can write to, removed at exit."""
    folder = Path(tempfile.mkdtemp(prefix=f"{label}-", dir=_scratch_root()))
    folder.chmod(0o755)
    give_to_server_user(folder)
    return folder


def as_server_user(command: Command) -> Command:
    identity = []
    if SERVER_USER:
        identity = [f"--reuid={SERVER_USER.pw_uid}", f"--regid={SERVER_USER.pw_gid}",
                    "--clear-groups"]
    return ["setpriv", *identity, "--pdeathsig=KILL", *command]


def without_fsync(command: Command) -> Command:
    """Writes still survive the death of a process, which is all that tests inflict."""
    return ["eatmydata", *command] if shutil.which("eatmydata") else command


def run(command: Command, cwd: Path = Path("/")) -> str:
    """Returns the command's output, or raises an error that shows it."""
    result = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, text=True, errors="replace")
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{result.stdout[-6000:]}")
    return result.stdout


def cached_folder(name: str, initialise: Callable[[Path], None]) -> Path:
    """The cache's folder of that name. On first use, `initialise` creates it at a given path."""
    folder = CACHE / "data" / name
    with locked(CACHE / "data" / f"{name}.lock"):
        if not folder.exists():
            fresh = scratch_folder("template") / "data"
            initialise(fresh)
            partial = folder.with_name(f"{name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            run(["mv", fresh, partial])
            partial.rename(folder)
    return folder


def copy_folder(source: Path, target: Path) -> None:
    run(["cp", "-a", "--sparse=always", source, target])


class ServerProcess:
    """A server on a loopback port, with a folder of its own and a log."""

    def __init__(self, label: str, durable: bool) -> None:
        self.folder = scratch_folder(label)
        self.data = self.folder / "data"
        self.log_path = self.folder / "server.log"
        self.host = "127.0.0.1"
        self.port = free_port()
        self.durable = durable
        self.environment: dict[str, str] = {}
        self.process: Optional[subprocess.Popen[bytes]] = None

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    @property
    def pid(self) -> int:
        assert self.process is not None
        return self.process.pid

    def log(self, start: int = 0) -> str:
        """The log from that byte on."""
        with self.log_path.open("rb") as file:
            file.seek(start)
            return file.read().decode(errors="replace")

    def log_size(self) -> int:
        return self.log_path.stat().st_size

    def log_tail(self, lines: int = 30) -> str:
        return "\n".join(self.log(max(0, self.log_size() - 20000)).splitlines()[-lines:])

    def _launch(self, command: Command, accepts_connections: Callable[[], bool]) -> None:
        assert not self.running
        with self.log_path.open("ab") as log:
            self.process = _spawner.submit(lambda: subprocess.Popen(
                as_server_user(command if self.durable else without_fsync(command)),
                cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                env={**os.environ, **self.environment}, start_new_session=True)).result()
        wait_until(lambda: not self.running or accepts_connections(), 180, f"{command[0]}")
        if not self.running:
            raise RuntimeError(f"{command[0]} did not start:\n{self.log_tail()}")

    def _end(self, signal: int) -> None:
        if self.process is None:
            return
        self.process.send_signal(signal)
        try:
            self.process.wait(120)
        finally:
            self.process.kill()
            self.process = None
