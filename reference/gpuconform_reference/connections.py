"""Kept-alive connections to one server. `http.client` takes about half of the CPU that urllib3 does for a request."""

import select
import ssl
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from urllib.parse import urlsplit

TIMEOUT = 30
BROKEN = (HTTPException, OSError)
"""What is raised when no whole reply came."""


class Connections:
    """Safe to use from many threads: a connection belongs to one request at a time."""

    def __init__(self, server: str, tls: ssl.SSLContext) -> None:
        url = urlsplit(server)
        if url.scheme not in ("http", "https") or not url.hostname:
            raise ValueError("the server is not an http or https URL")
        self._secure = url.scheme == "https"
        self._host, self._port = url.hostname, url.port or (443 if self._secure else 80)
        self._prefix, self._tls = url.path.rstrip("/"), tls
        self._idle: deque[HTTPConnection] = deque()

    def exchange(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None
    ) -> tuple[HTTPResponse, bytes]:
        """One request, sent once, and its whole reply."""
        connection = self._reusable() or self._new(TIMEOUT)
        try:
            connection.request(method, self._prefix + url, body, headers)
            reply = connection.getresponse()
            data = reply.read()
        except BROKEN:
            connection.close()
            raise
        self._idle.append(connection)
        return reply, data

    @contextmanager
    def stream(self, url: str, headers: Mapping[str, str], timeout: float) -> Iterator[HTTPResponse]:
        """A GET on a connection of its own, whose reply is read as it comes."""
        with closing(self._new(timeout)) as connection:
            connection.request("GET", self._prefix + url, None, headers)
            with connection.getresponse() as reply:
                yield reply

    def _new(self, timeout: float) -> HTTPConnection:
        if self._secure:
            return HTTPSConnection(self._host, self._port, timeout=timeout, context=self._tls)
        return HTTPConnection(self._host, self._port, timeout=timeout)

    def _reusable(self) -> HTTPConnection | None:
        """An idle connection that has something to read was closed by the server."""
        with suppress(IndexError):
            while True:
                connection, poll = self._idle.pop(), select.poll()
                if connection.sock:
                    poll.register(connection.sock, select.POLLIN)
                    if not poll.poll(0):
                        return connection
                connection.close()
        return None
