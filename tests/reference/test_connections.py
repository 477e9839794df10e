"""The reference's kept-alive connections, against a plain HTTP server."""

import select
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gpuconform_reference.connections import BROKEN, Connections


class Handler(BaseHTTPRequestHandler):
    """Answers with the path and the client's port. Some paths then hang up, without having said that they would."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = f"{self.path} {self.client_address[1]}".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body) + self.path.endswith("/cut")))
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = self.path.endswith(("/cut", "/last"))

    def log_message(self, *_):
        pass


@pytest.fixture
def connections():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield Connections(f"http://127.0.0.1:{server.server_port}/prefix/", ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        server.shutdown()


def ask(connections, path):
    return connections.exchange("GET", path, {}, None)[1].decode().split()


def test_requests_share_a_connection_and_keep_the_servers_prefix(connections):
    path, port = ask(connections, "/a")
    assert path == "/prefix/a"
    assert ask(connections, "/b") == ["/prefix/b", port]


def test_a_connection_that_the_server_closed_costs_no_failure(connections):
    _, port = ask(connections, "/last")
    assert select.select([connections._idle[0].sock], [], [], 60)[0]  # the hang-up has arrived
    assert ask(connections, "/next")[1] != port


def test_a_reply_that_is_cut_short_is_an_error_and_the_next_is_whole(connections):
    with pytest.raises(BROKEN):
        ask(connections, "/cut")
    assert ask(connections, "/next")[0] == "/prefix/next"


@pytest.mark.parametrize("server", ["127.0.0.1:6443", "ftp://127.0.0.1", "https://", "https://127.0.0.1:port"])
def test_a_server_that_is_no_url_is_refused_at_once(server):
    with pytest.raises(ValueError, match=r"URL|Port"):
        Connections(server, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
