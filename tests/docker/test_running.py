"""A running stack: three replicas, one killed, a retraining and a rollback, and the k6 profile."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from tests.docker.stack import SHORT_TRAINING
from tests.service.calls import history, ids, plain_products, post, upsert, view
from tests.service.servers import eventually

pytestmark = pytest.mark.docker
SHOPPERS = 3
PAUSE = 0.02  # seconds between one shopper's requests, which leaves some CPU for a training


@pytest.fixture(scope="module")
def stack(new_stack, shop_files):
    stack = new_stack(DATA=shop_files, TRAIN_OPTIONS=SHORT_TRAINING, RATES="5,10")
    stack.build("histories", "load-test")
    # One worker each, or three replicas would start six on two cores.
    stack.overrides["api"] = {"environment": {"TANDEM_WORKERS": "1"}}
    stack.overrides["load-test"] = {"environment": {"SECONDS": "10"}}
    with stack.fresh():
        stack.up()
        stack.variables["REPLICAS"] = "3"
        stack.up()
        yield stack


@contextmanager
def load(stack, user):
    """Shoppers ask for recommendations throughout the block. Yields the list of their statuses."""
    statuses, done = [], threading.Event()

    def shop():
        with httpx.Client(headers=stack.http.headers, trust_env=False, timeout=60) as http:
            while not done.wait(PAUSE):
                response = http.post(f"{stack.url}/recommend", json={"user_id": user})
                statuses.append(response.status_code)

    with ThreadPoolExecutor(SHOPPERS) as pool:
        shoppers = [pool.submit(shop) for _ in range(SHOPPERS)]
        try:
            yield statuses
        finally:
            done.set()
        for shopper in shoppers:
            shopper.result()


def answered_by(stack, replica):
    """How many recommendations a replica has logged."""
    return stack.engine.logs(replica).count('"/recommend"')


def every_replica_serves(stack, version):
    probe = "import urllib.request as u; print(u.urlopen('http://127.0.0.1:8000/ready').read())"
    answers = [stack.engine.command("exec", r, "python", "-c", probe) for r in stack.replicas()]
    return len(answers) == 3 and all(f'"{version}"' in answer for answer in answers)


def test_three_replicas_share_the_requests_and_the_store(stack, sample_shop):
    item = plain_products(sample_shop)[0]
    post(stack.http, "/events", events=[view("shared", item)])
    replicas = stack.replicas()
    assert len(replicas) == 3
    with load(stack, "shared") as statuses:
        eventually(lambda: all(answered_by(stack, replica) for replica in replicas), 120)
    assert set(statuses) == {200}
    assert all(history(stack.http, "shared") == [item] for _ in range(9))


def test_no_read_fails_when_a_replica_is_killed(stack, sample_shop):
    victim = stack.replicas()[0]
    with load(stack, sample_shop.events["user_id"][0]) as statuses:
        before = answered_by(stack, victim)
        eventually(lambda: answered_by(stack, victim) > before + 10, 120)
        stack.engine.command("kill", victim)
        at_the_kill = len(statuses)
        eventually(lambda: len(statuses) > at_the_kill + 300, 120)
        before = answered_by(stack, victim)
        stack.engine.command("start", victim)
        eventually(lambda: answered_by(stack, victim) > before, 300)
    print(f"{len(statuses)} requests, {len(statuses) - statuses.count(200)} failed")
    assert set(statuses) == {200}


def test_every_replica_follows_a_retraining_and_a_rollback(stack, sample_shop):
    first = stack.version()
    upsert(stack.http, "scarf", title="red wool scarf")
    with load(stack, sample_shop.events["user_id"][0]) as statuses:
        stack.run("trainer", "tandem", "train", "--from-store", *SHORT_TRAINING.split())
        second = stack.exec("api", "cat", "/artifacts/current").stdout.split()[0]
        assert second != first
        eventually(lambda: every_replica_serves(stack, second), 300)

        # From the serving image, whose own mount of the bundles is read-only.
        rollback = ["tandem", "models", "rollback", "--artifacts", "/writable"]
        stack.run("api", *rollback, options=["--volume", "artifacts:/writable"])
        eventually(lambda: every_replica_serves(stack, first), 300)
    print(f"{len(statuses)} requests, {len(statuses) - statuses.count(200)} failed")
    assert set(statuses) == {200}
    assert stack.http.get("/items/scarf").json()["title"] == "red wool scarf"
    assert ids(stack.http, "/similar", item_ids=["scarf"])


def test_the_load_test_profile_reports_each_rate(stack):
    result = stack.compose("--profile", "load-test", "run", "--rm", "load-test")
    print(result.stdout, result.stderr)
    lines = [line.split() for line in result.stdout.splitlines()]
    start = next(number for number, words in enumerate(lines) if words[:1] == ["rate/s"])
    for expected, row in zip(("5", "10"), lines[start + 1 :], strict=False):
        rate, requests, *_, failed, _ = row
        assert (rate, failed) == (expected, "0")
        assert int(requests) > 0
    assert len(stack.replicas()) == 3
