"""A TCP proxy on the loopback interface that makes a server seem far away."""

import collections
import contextlib
import queue
import socket
import threading
import time
from typing import Optional

from .mysql import MySQLServer

BLOCK = 1 << 18


def _sleep_until(moment: float) -> None:
    if (seconds := moment - time.monotonic()) > 0:
        time.sleep(seconds)


class Delay:
    """
    Stands in for a server in add_server(). Bytes take half of `round_trip` seconds each way.
    Bandwidth is not limited, but as in TCP a connection has at most `window` bytes under way and
    unacknowledged; Linux allows about 4 MB by default. `requests` has what the clients sent, and
    when.
    """

    host = "127.0.0.1"

    def __init__(self, target: MySQLServer, round_trip: float, window: int = 1 << 25) -> None:
        self.target = target
        self.user = target.user
        self.password = target.password
        self.round_trip = round_trip
        self.window = window
        self.requests: list[tuple[float, bytes]] = []
        self._ends: set[socket.socket] = set()
        self._listener = socket.create_server((self.host, 0))
        self.port: int = self._listener.getsockname()[1]
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        for end in (self._listener, *self._ends):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()

    def __enter__(self) -> "Delay":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with contextlib.suppress(OSError), client, socket.create_connection(
                (self.target.host, self.target.port)) as server:
            self._ends |= {client, server}
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            answers = threading.Thread(target=self._carry, args=(server, client), daemon=True)
            answers.start()
            self._carry(client, server, self.requests)
            answers.join()
            self._ends -= {client, server}

    def _carry(self, sender: socket.socket, receiver: socket.socket,
               record: Optional[list[tuple[float, bytes]]] = None) -> None:
        under_way: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
        delivered: queue.SimpleQueue[float] = queue.SimpleQueue()
        sizes: collections.deque[int] = collections.deque()
        unacknowledged = 0

        def deliver() -> None:
            while (block := under_way.get())[1]:
                _sleep_until(block[0] + self.round_trip / 2)
                with contextlib.suppress(OSError):
                    receiver.sendall(block[1])
                delivered.put(time.monotonic())
            with contextlib.suppress(OSError):
                receiver.shutdown(socket.SHUT_RDWR)

        courier = threading.Thread(target=deliver, daemon=True)
        courier.start()
        with contextlib.suppress(OSError):
            while data := sender.recv(BLOCK):
                block = (time.monotonic(), data)
                under_way.put(block)
                if record is not None:
                    record.append(block)
                sizes.append(len(data))
                unacknowledged += len(data)
                while unacknowledged >= self.window:
                    _sleep_until(delivered.get() + self.round_trip / 2)
                    unacknowledged -= sizes.popleft()
        under_way.put((0, b""))
        courier.join()
