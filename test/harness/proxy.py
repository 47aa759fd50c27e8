"""A TCP proxy on the loopback interface, for the faults of a network."""

import contextlib
import socket
import struct
import threading
from typing import Callable, Optional

from .mysql import MySQLServer


class Flow:
    """One connection through the proxy."""

    def __init__(self, client: socket.socket, server: socket.socket) -> None:
        self.client = client
        self.server = server
        self.sent = bytearray()
        self.received = 0
        self.half_open = False
        self.open = True


def _hang_up(end: socket.socket) -> None:
    with contextlib.suppress(OSError):
        end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        end.shutdown(socket.SHUT_RDWR)


class Proxy:
    """
    Stands in for a server in add_server(). New connections lead to `target`, which may be
    changed. Each of `flows` records what the client sent. If set, `rewrite(flow, data)` gives
    what the client gets in place of the server's bytes; fewer bytes end the connection.
    `rewrite_request(data)` likewise gives what the server gets.
    """

    host = "127.0.0.1"

    def __init__(self, target: MySQLServer) -> None:
        self.target = target
        self.user = target.user
        self.password = target.password
        self.flows: list[Flow] = []
        self.rewrite: Optional[Callable[[Flow, bytes], bytes]] = None
        self.rewrite_request: Callable[[bytes], bytes] = lambda data: data
        self._flowing = threading.Event()
        self._flowing.set()
        self._listener = socket.create_server((self.host, 0))
        self.port: int = self._listener.getsockname()[1]
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def cut(self) -> None:
        """Ends every connection, at both ends."""
        for flow in self.open_flows():
            _hang_up(flow.client)
            _hang_up(flow.server)

    def half_open(self) -> None:
        """Ends every connection at the server's end, and does not tell the client."""
        for flow in self.open_flows():
            flow.half_open = True
            _hang_up(flow.server)

    def stall(self) -> None:
        """Holds back all bytes, of new connections too, until resume()."""
        self._flowing.clear()

    def resume(self) -> None:
        self._flowing.set()

    def open_flows(self) -> list[Flow]:
        return [flow for flow in self.flows if flow.open]

    def close(self) -> None:
        _hang_up(self._listener)
        self._acceptor.join()
        self._listener.close()
        self.cut()
        self.resume()

    def __enter__(self) -> "Proxy":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _accept(self) -> None:
        while True:
            try:
                client, _ = self._listener.accept()
            except OSError:
                return
            try:
                flow = Flow(client, socket.create_connection((self.target.host, self.target.port)))
            except OSError:
                client.close()
                continue
            self.flows.append(flow)
            threading.Thread(target=self._serve, args=(flow,), daemon=True).start()

    def _serve(self, flow: Flow) -> None:
        with flow.client, flow.server:
            for end in (flow.client, flow.server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            answers = threading.Thread(target=self._pass_answers, args=(flow,), daemon=True)
            answers.start()
            self._pass_requests(flow)
            answers.join()
            flow.open = False

    def _pass_requests(self, flow: Flow) -> None:
        with contextlib.suppress(OSError):
            while data := flow.client.recv(65536):
                flow.sent += data
                self._flowing.wait()
                if not flow.half_open:
                    flow.server.sendall(self.rewrite_request(data))
        self._flowing.wait()
        _hang_up(flow.server)

    def _pass_answers(self, flow: Flow) -> None:
        with contextlib.suppress(OSError):
            while data := flow.server.recv(65536):
                self._flowing.wait()
                passed = self.rewrite(flow, data) if self.rewrite else data
                flow.received += len(passed)
                flow.client.sendall(passed)
                if len(passed) < len(data):
                    break
        self._flowing.wait()
        if not flow.half_open:
            with contextlib.suppress(OSError):
                flow.client.shutdown(socket.SHUT_RDWR)
