"""How soon writes work again after a Redis failover, under load and with no restart.

    python -m benchmarks.failover --artifacts artifacts

It starts its own Redis servers and a service with two workers, all on loopback. Each case prints
the time from the promotion of the new primary to the end of the last write that failed.
"""

import argparse
import asyncio
import itertools
import secrets
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from tests.service.servers import RedisServer, Server, eventually, forwarded, redis_cluster

CLIENTS = 8
PAUSE = 0.04  # seconds between one client's writes
SECONDS_BEFORE, SECONDS_AFTER = 3, 10
NO_SYNC_DELAY = ("--repl-diskless-sync-delay", 0)
CLUSTER_OPTIONS = (*NO_SYNC_DELAY, "--cluster-node-timeout", 2000)

# The store's URL, and a function that fails over and returns once there is a new primary.
Deployment = tuple[str, Callable[[], None]]


@dataclass
class Writes:
    acknowledged: list[str] = field(default_factory=list)  # user ids
    failed_at: list[float] = field(default_factory=list)
    failed_lists: int = 0


def is_primary(server: RedisServer) -> bool:
    return bool(server.client.info("replication")["role"] == "master")


def is_in_step(replica: RedisServer) -> bool:
    return bool(replica.client.info("replication").get("master_link_status") == "up")


@asynccontextmanager
async def plain(folder: Path, crash: bool) -> AsyncIterator[Deployment]:
    with (
        RedisServer(folder / "old", *NO_SYNC_DELAY) as old,
        RedisServer(folder / "new", "--replicaof", "127.0.0.1", old.port) as new,
    ):
        eventually(lambda: is_in_step(new))
        async with forwarded(old.port) as address:

            def fail_over() -> None:
                if crash:
                    old.kill()
                    new.client.execute_command("REPLICAOF", "NO", "ONE")
                else:
                    old.client.execute_command("FAILOVER")
                eventually(lambda: is_primary(new))
                address.target = new.port

            yield address.url, fail_over


@asynccontextmanager
async def cluster(folder: Path, crash: bool) -> AsyncIterator[Deployment]:
    """The node that fails is the one whose address the service was given."""
    with (
        redis_cluster(folder, options=CLUSTER_OPTIONS) as (old, *others),
        RedisServer.of_cluster(folder / "new", *CLUSTER_OPTIONS) as new,
    ):
        new.client.execute_command("CLUSTER MEET", "127.0.0.1", old.port, old.bus_port)
        eventually(new.in_working_cluster)
        old_id = old.client.execute_command("CLUSTER MYID")
        new.client.execute_command("CLUSTER REPLICATE", old_id)
        eventually(lambda: is_in_step(new))
        eventually(lambda: all(node.client.cluster("replicas", old_id) for node in others))

        def fail_over() -> None:
            if crash:
                old.kill()
            else:
                new.client.execute_command("CLUSTER FAILOVER")
            eventually(lambda: is_primary(new))

        yield old.url, fail_over


async def shop(url: str, writes: Writes) -> None:
    """One client: an event for a new shopper, and a list for every fourth."""
    async with httpx.AsyncClient(base_url=url, timeout=30, trust_env=False) as http:
        for turn in itertools.count():
            user_id = secrets.token_hex(8)
            event = {"user_id": user_id, "item_id": "a", "event_type": "view"}
            if (await http.post("/events", json={"events": [event]})).is_success:
                writes.acknowledged.append(user_id)
            else:
                writes.failed_at.append(time.monotonic())
            if turn % 4 == 0:
                answer = await http.post("/recommend", json={"user_id": user_id})
                writes.failed_lists += not answer.is_success
            await asyncio.sleep(PAUSE)


async def measure(name: str, deployment: Deployment, artifacts: Path) -> None:
    url, fail_over = deployment
    settings = {"TANDEM_STORE_URL": url, "TANDEM_LOG_REQUESTS": "false"}
    server, writes = Server(artifacts, settings, workers=2), Writes()
    async with AsyncExitStack() as stack:
        await asyncio.to_thread(stack.enter_context, server)
        clients = [asyncio.create_task(shop(server.url, writes)) for _ in range(CLIENTS)]
        await asyncio.sleep(SECONDS_BEFORE)
        await asyncio.to_thread(fail_over)
        promoted, written_before = time.monotonic(), len(writes.acknowledged)
        await asyncio.sleep(SECONDS_AFTER)
        for client in clients:
            if not client.cancel():
                client.result()  # raises what stopped it
        await asyncio.wait(clients)
        lost = await asyncio.to_thread(
            sum, (not server.http.get(f"/users/{u}").json()["events"] for u in writes.acknowledged)
        )
    recovery = max([promoted, *writes.failed_at]) - promoted
    rate = (len(writes.acknowledged) - written_before) / SECONDS_AFTER
    print(
        f"{name}: last failed write {recovery:.2f} s after the promotion; "
        f"{len(writes.failed_at)} writes refused, {len(writes.acknowledged)} acknowledged, "
        f"{lost} of those lost; {rate:.0f} writes/s afterwards; {writes.failed_lists} lists failed",
        flush=True,
    )


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--artifacts", type=Path, default=Path("artifacts"))
    artifacts = parser.parse_args().artifacts
    for deploy, crash in itertools.product((plain, cluster), (False, True)):
        name = f"{deploy.__name__}, {'primary killed' if crash else 'planned'}"
        with TemporaryDirectory() as folder:
            async with deploy(Path(folder), crash) as deployment:
                await measure(name, deployment, artifacts)


if __name__ == "__main__":
    asyncio.run(main())
