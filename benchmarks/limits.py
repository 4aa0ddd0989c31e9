"""Every input past a limit is refused by name within 5 s, under a cap on memory.

    python -m benchmarks.limits ARTIFACTS

Files go to `tandem import`, and requests to a server on loopback. It needs Linux, and exits with 1
if any input is accepted, is refused for another reason, or takes too long.
"""

import re
import resource
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from http.client import HTTPResponse
from pathlib import Path

from benchmarks.worst_requests import MB, raw_request
from tests.models.data.readers.oversized import OVERSIZED, save
from tests.service.calls import token_for
from tests.service.servers import KEY, TANDEM, TOKEN_SECRET, Server, environment

MAX_SECONDS = 5
CAPPED = ["prlimit", f"--data={1500 * MB}"]
LONG_ARRAY = {"long-array.json": (lambda: "[" + "{}," * 84_000_000, "JSON array of over")}


def oversized_requests():
    """For each: its name, the request, and what the refusal must say."""
    key = f"Authorization: Bearer {KEY}\r\n"
    token = f"Authorization: {token_for('shopper')['Authorization']}\r\n"
    chunked = "Transfer-Encoding: chunked\r\n"
    view = {"item_id": "a", "event_type": "view"}
    deep = [f"{n}" + ">a" * 497 for n in range(1000)]

    def ask(**body):
        return raw_request("/recommend", body, key)

    def item(**fields):
        return raw_request("/items", {"items": [{"item_id": "a", **fields}]}, key)

    yield "100 MB header", raw_request("/", headers=f"A: {'a' * 100 * MB}\r\n"), "over 16 kB"
    yield "1 MB URL", raw_request("/" + "a" * MB), "over 16 kB"
    yield "101 headers", raw_request("/", headers="A: a\r\n" * 101), "100 lines"
    yield "wrong key, 2 MB", raw_request("/items", b" " * 2 * MB, "Authorization: no\r\n"), "key"
    yield "100 MB body", raw_request("/items", b" " * 100 * MB, key), "over 2 MB"
    endless = (b"10000\r\n" + b" " * 0x10000 + b"\r\n") * 1600
    yield "100 MB in chunks", raw_request("/items", endless, key + chunked), "over 2 MB"
    yield "browser's 1 MB", raw_request("/recommend", b" " * MB, token), "over 128 kB"
    yield "tiny chunks", raw_request("/recommend", b"1\r\n \r\n" * 9999, token + chunked), "chunks"
    yield "unknown fields", ask(**dict.fromkeys(map(hex, range(170_000)), 0)), "unknown field"
    yield "k", ask(k=501), "k: .*500"
    yield "history", ask(history=["a"] * 400_000), "history: .*1000"
    yield "exclude", ask(exclude=["a"] * 1001), "exclude: .*1000"
    yield "filter", ask(filter={"item_ids": ["a"] * 10_001}), "item_ids: .*10000"
    yield "id", ask(user_id="a" * MB), "user_id: .*256"
    yield "events", raw_request("/events", {"events": [view] * 1001}, key), "events: .*1000"
    yield "browser's events", raw_request("/events", {"events": [view] * 101}, token), "100 events"
    yield "items", raw_request("/items", {"items": [{"item_id": "a"}] * 1001}, key), "1000"
    yield "title", item(title="a" * 100_001), "title: .*100000"
    yield "tags", item(tags=["a"] * 1001), "tags: .*1,?000"
    yield "deep categories", item(categories=deep), "20 levels deep"


def refusal_of_file(path):
    command = [*CAPPED, *TANDEM, "import", "--items", path, "--artifacts", path.parent]
    try:
        result = subprocess.run(
            command, capture_output=True, text=True, env=environment({}), timeout=4 * MAX_SECONDS
        )
    except subprocess.TimeoutExpired:
        return "no answer"
    is_refusal = result.returncode > 0 and "Traceback" not in result.stderr
    return " ".join(result.stderr.split()) if is_refusal else f"exit status {result.returncode}"


def refusal_of_request(port, request):
    with socket.create_connection(("127.0.0.1", port), 4 * MAX_SECONDS) as connection:
        with suppress(ConnectionError):  # the server need not read the rest
            connection.sendall(request)
        response = HTTPResponse(connection)
        response.begin()
        return response.read().decode() if 400 <= response.status < 500 else str(response.status)


def check(name, expected, send, *arguments):
    started = time.monotonic()
    refusal = send(*arguments)
    seconds = time.monotonic() - started
    is_named = bool(re.search(expected, refusal))
    print(f"{name:24}{seconds:6.2f} s  {'refused by name' if is_named else refusal[:200]}")
    return is_named and seconds <= MAX_SECONDS


def main(artifacts):
    passed = []
    with tempfile.TemporaryDirectory() as folder:
        for name, (make, expected) in (OVERSIZED | LONG_ARRAY).items():
            path = save(name, make(), Path(folder))
            passed.append(check(name, expected, refusal_of_file, path))
            path.unlink()
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
        print(f"the largest of those processes held {peak:.0f} MB")
        settings = {"TANDEM_SECRET_KEY": KEY, "TANDEM_TOKEN_SECRET": TOKEN_SECRET}
        server = Server(artifacts, settings | {"TANDEM_STORE_URL": f"sqlite:///{folder}/served.db"})
        server.command = CAPPED + server.command
        with server:
            for name, request, expected in oversized_requests():
                passed.append(check(name, expected, refusal_of_request, server.port, request))
    print(f"{sum(passed)} of {len(passed)} were refused by name within {MAX_SECONDS} s")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
