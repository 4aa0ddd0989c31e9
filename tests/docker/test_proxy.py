"""`haproxy.cfg` under a real HAProxy: what it resends, and how it limits one address."""

import http.client
import threading
import time
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.docker.proxy import REPLICAS, proxy_for
from tests.service.servers import free_port


class StoppingReplica(BaseHTTPRequestHandler):
    """Echoes a body, but closes the connection unanswered the first time that it meets an id."""

    def do_GET(self):
        self.answer(b"")

    def do_POST(self):
        attempts = self.server.attempts
        attempts.append(self.headers["X-Request-ID"])
        if attempts.count(attempts[-1]) > 1:
            self.answer(self.rfile.read(int(self.headers["Content-Length"])))

    def answer(self, body):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


LIMITS = {
    "MAX_CONNECTIONS_PER_ADDRESS": "3",
    "MAX_NEW_CONNECTIONS_PER_ADDRESS": "6",
    "UNLIMITED_ADDRESSES": "127.0.0.1 127.0.1.0/24",
}


@pytest.fixture(scope="module")
def proxy():
    port, attempts = free_port(), []
    with ExitStack() as stack:
        for address in REPLICAS:
            replica = stack.enter_context(ThreadingHTTPServer((address, port), StoppingReplica))
            replica.attempts = attempts
            threading.Thread(target=replica.serve_forever, args=[0.05], daemon=True).start()
            stack.callback(replica.shutdown)
        proxy = stack.enter_context(proxy_for(port, **LIMITS))
        proxy.attempts = attempts
        yield proxy


def post_in_two_packets(proxy, path, body):
    connection = http.client.HTTPConnection("127.0.0.1", proxy.port, timeout=30)
    connection.request("POST", path, headers={"Content-Length": len(body), "X-Request-ID": path})
    time.sleep(0.1)
    connection.send(body)
    response = connection.getresponse()
    return response.status, response.read()


@pytest.mark.parametrize(
    ("path", "size"), [("/similar", 20), ("/page", 20), ("/recommend", 30_000)]
)
def test_a_read_whose_body_comes_late_is_resent(proxy, path, size):
    assert post_in_two_packets(proxy, path, b"x" * size) == (200, b"x" * size)


def test_a_write_is_never_resent(proxy):
    status, _ = post_in_two_packets(proxy, "/events", b"{}")
    assert status == 502
    assert proxy.attempts.count("/events") == 1


@pytest.mark.parametrize(("source", "expected"), [("127.0.0.3", 3), ("127.0.1.3", 5)])
def test_one_address_holds_only_so_many_connections(proxy, source, expected):
    with ExitStack() as held:
        connections = [held.enter_context(connection_from(source, proxy)) for _ in range(5)]
        assert sum(map(is_answered, connections)) == expected


def test_one_address_opens_only_so_many_connections(proxy):
    answers = []
    for _ in range(9):
        with connection_from("127.0.0.4", proxy) as connection:
            answers.append(is_answered(connection))
    assert answers[0] and not any(answers[6:])


def connection_from(source, proxy):
    return closing(http.client.HTTPConnection("127.0.0.1", proxy.port, 30, (source, 0)))


def is_answered(connection):
    try:
        connection.request("GET", "/ready")
        return connection.getresponse().status == 200
    except ConnectionError:
        return False
