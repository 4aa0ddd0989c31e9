"""Reads a store through the command line and HTTP alone, as any release can."""

import json
import os
from contextlib import contextmanager
from unittest import mock

from fastapi.testclient import TestClient

from service.api.app import create_app
from service.settings import Settings
from tests.released.fixtures import RETENTION_DAYS
from tests.service.calls import tandem
from tests.service.servers import eventually


def using_store(url, prefix="tandem"):
    """A context in which commands and `serving` use this store."""
    variables = {
        "TANDEM_STORE_URL": url,
        "TANDEM_STORE_PREFIX": prefix,
        "TANDEM_STORE_TIMEOUT": "30",  # a busy machine must not look like an outage
        "TANDEM_RETENTION_DAYS": str(RETENTION_DAYS),
    }
    return mock.patch.dict(os.environ, variables)


@contextmanager
def serving(artifacts):
    """The application on the environment's store, once every product has its text vector."""
    app = create_app(Settings(artifacts=artifacts, queue_deadline=60, log_requests=False))
    with TestClient(app, "http://localhost", client=("127.0.0.1", 50_000)) as http:
        wait_for_vectors(http)
        yield http


def wait_for_vectors(http):
    eventually(lambda: http.get("/ready").json()["vector_backlog"] == 0)


def exported(folder):
    """The rows that `tandem export` writes, under `events` and `items`."""
    files = {table: folder / f"{table}.jsonl" for table in ("events", "items")}
    tandem("export", "--events", files["events"], "--items", files["items"])
    rows = {
        table: [json.loads(line) for line in file.read_text("utf-8").splitlines()]
        for table, file in files.items()
    }
    # Only each user's own events have an order that the store promises.
    rows["events"].sort(key=lambda event: event["user_id"])
    return rows


def call(http, method, path, body=None):
    """One request with its status and answer. An error's wording is left out: it may improve."""
    response = http.request(method, path, json=body)
    answer = response.json() if response.is_success and response.content else None
    if answer:
        answer.pop("vector_backlog", None)  # it races with the background encoder
    return {"request": [method, path, body], "status": response.status_code, "answer": answer}


def without_additions(found, expected):
    """`found` without the fields that `expected` lacks, so that the two can be compared."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {
            key: value if key == "attributes" else without_additions(value, expected[key])
            for key, value in found.items()
            if key in expected
        }
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return list(map(without_additions, found, expected))
    return found
