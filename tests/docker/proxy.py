"""The Compose file's proxy, on loopback, in front of replicas that a small DNS server names."""

import shutil
import socket
import socketserver
import struct
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.service.servers import Process, free_port

CONFIG = Path(__file__).parents[2] / "docker/haproxy.cfg"
REPLICAS = ("127.0.0.1", "127.0.0.2")


class _Resolver(socketserver.BaseRequestHandler):
    """Answers as Docker's does for a scaled service: one A record for each replica."""

    def handle(self):
        query, connection = self.request
        question = query[12 : query.index(b"\0", 12) + 5]
        addresses = REPLICAS if question[-4:-2] == b"\0\1" else ()
        records = [
            struct.pack("!HHHIH", 0xC00C, 1, 1, 60, 4) + socket.inet_aton(address)
            for address in addresses
        ]
        header = query[:2] + struct.pack("!HHHHH", 0x8180, 1, len(records), 0, 0)
        connection.sendto(header + question + b"".join(records), self.client_address)


class _Proxy(Process):
    def __init__(self, api_port, dns_port, variables):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [shutil.which("haproxy") or pytest.skip("no haproxy"), "-db", "-f", CONFIG]
        self.env = variables | {
            "LISTEN": f"127.0.0.1:{self.port}",
            "API_PORT": str(api_port),
            "DNS_SERVER": f"127.0.0.1:{dns_port}",
        }

    def answers(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/ready", trust_env=False).is_success


@contextmanager
def proxy_for(api_port, **variables):
    with socketserver.UDPServer(("127.0.0.1", 0), _Resolver) as resolver:
        threading.Thread(target=resolver.serve_forever, daemon=True).start()
        try:
            with _Proxy(api_port, resolver.server_address[1], variables) as proxy:
                yield proxy
        finally:
            resolver.shutdown()
