"""The costliest requests that a caller without the secret key can make, as raw HTTP."""

import json
from dataclasses import dataclass

MB = 1024 * 1024


@dataclass(frozen=True)
class Flood:
    request: bytes
    connections: int = 300


def raw_request(path, body=None, headers="", method="POST"):
    """`body` is JSON or bytes, and `headers` is whole lines."""
    content = body if isinstance(body, bytes) else compact(body).encode()
    if body is None:
        content = b""
    head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    if "Transfer-Encoding" not in headers:
        headers += f"Content-Length: {len(content)}\r\n"
    return f"{head}{headers}\r\n".encode() + content


def compact(body):
    return json.dumps(body, separators=(",", ":"))


def costly_lists(item_ids):
    """Valid requests for a list, by name: each one's path and body."""
    many = (item_ids * 1000)[:1000]
    short = {"history": many[:8]}
    dated = [
        {"item_id": item_id, "timestamp": f"Jan 5, 2024 10:{n % 60:02}:{n // 60:02} AM"}
        for n, item_id in enumerate(many)
    ]
    everything = {"history": many, "k": 500, "explain": True}
    on_a_page = short | {"item_ids": many[:1]}
    long_lists = [{"name": "home", "k": 100}] * 10
    return {
        "ordinary": ("/recommend", short),
        "largest of cost 1": ("/recommend", {"history": many[:249], "k": 100, "exclude": many[1:]}),
        "k 100": ("/recommend", {"history": many[:100], "k": 100}),
        "k 500": ("/recommend", short | {"k": 500}),
        "long history": ("/recommend", {"history": many}),
        "dated history": ("/recommend", {"history": dated}),
        "long filter": ("/recommend", short | {"filter": {"item_ids": many * 8}}),
        "long cart": ("/similar", {"item_ids": many}),
        "explain": ("/recommend", short | {"explain": True}),
        "recformer": ("/recommend", short | {"model": "recformer"}),
        "explain everything": ("/recommend", everything),
        "recformer everything": ("/recommend", everything | {"model": "recformer"}),
        "product page": ("/page", on_a_page | {"placements": ["similar", "complements", "home"]}),
        "ten lists": ("/page", on_a_page | {"placements": ["home"] * 10}),
        "ten lists of 100": ("/page", on_a_page | {"placements": long_lists}),
        "home, k 100": ("/recommend", short | {"placement": "home", "k": 100}),
        "home, k 500": ("/recommend", short | {"placement": "home", "k": 500}),
        "long cart, placed": ("/recommend", {"placement": "cart", "cart": many}),
        "category": ("/recommend", short | {"placement": "category", "item_ids": many}),
    }


def floods(item_ids, credential):
    """Each flood by name. `credential` is the caller's Authorization line, or empty."""

    def post(path, body, headers=""):
        return raw_request(path, body, credential + headers)

    lists = {name: post(*request) for name, request in costly_lists(item_ids).items()}
    views = [{"item_id": item_id, "event_type": "view"} for item_id in (item_ids * 100)[:100]]
    one_byte_chunks = b"1\r\n \r\n" * 100_000 + b"0\r\n\r\n"
    served = ("recformer everything", "k 100", "dated history", "explain")
    return {
        # Few enough connections that all are admitted, and none spends its turn on a refusal.
        **{name: Flood(lists[name], connections=8) for name in served},
        "events": Flood(post("/events", {"events": views}), connections=8),
        "unknown fields": Flood(post("/recommend", dict.fromkeys(range(13_000), 0)), 8),
        "ordinary": Flood(lists["ordinary"]),
        "pipelined": Flood(lists["ordinary"] * 100),
        "wrong key, 2 MB": Flood(raw_request("/items", b" " * 2 * MB, "Authorization: no\r\n")),
        "unfinished 2 MB": Flood(post("/recommend", b" " * 2 * MB)[:-1]),
        "unfinished 128 kB": Flood(post("/recommend", b" " * 128 * 1024)[:-1]),
        "tiny chunks": Flood(post("/recommend", one_byte_chunks, "Transfer-Encoding: chunked\r\n")),
        "100 MB header": Flood(b"GET / HTTP/1.1\r\nA: " + b"a" * 100 * MB),
        "probes": Flood(raw_request("/ready", headers=credential, method="GET")),
        "openapi": Flood(raw_request("/openapi.json", headers=credential, method="GET")),
    }
