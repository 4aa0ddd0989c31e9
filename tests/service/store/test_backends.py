"""What is particular to one back end."""

import sqlite3
from contextlib import aclosing, closing

import pytest

from models.core.errors import ConfigError
from service.settings import Settings
from service.store.errors import StoreUnavailableError
from service.store.store import Store
from service.store.users.protocol import Event, Sender
from tests.service.servers import RedisServer, free_port

pytestmark = pytest.mark.anyio
NOW = 1_800_000_000
on_redis = pytest.mark.parametrize("store_url", ["redis"], indirect=True)
on_sqlite = pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)


def visits(users, item="a"):
    return [Event(f"guest-{user}", item, "view", "view", NOW) for user in users]


@on_redis
async def test_every_key_expires_and_memory_levels_off(open_store, redis_server, prefix):
    store = await open_store(max_events=2500)
    sizes = []
    for wave in range(4):
        guests = range(wave * 2500, (wave + 1) * 2500)
        await store.users.add(visits(guests), NOW + wave, Sender.BROWSER)
        await store.sweep(NOW + wave)
        sizes.append(len(redis_server.client.keys(f"{prefix}:*")))
    assert max(sizes) == min(sizes)

    await store.users.merge("guest-9999", "customer", NOW)
    await store.users.erase("guest-9998", NOW)
    keys = [key for key in redis_server.client.keys(f"{prefix}:*") if "{catalogue}" not in key]
    pipeline = redis_server.client.pipeline()
    for key in keys:
        pipeline.ttl(key)
    assert min(pipeline.execute()) > 0


@on_sqlite
async def test_the_file_stops_growing(open_store, tmp_path):
    store = await open_store(max_events=2500)
    pages = []
    for wave in range(4):
        await store.users.add(visits(range(wave * 2500, (wave + 1) * 2500)), NOW + wave)
        await store.sweep(NOW + wave)
        with closing(sqlite3.connect(tmp_path / "store.db")) as db:
            pages.append(db.execute("PRAGMA page_count").fetchone()[0])
    assert pages[-1] < 1.1 * pages[1]


@pytest.mark.parametrize("store_url", ["cluster"], indirect=True)
async def test_users_spread_over_a_cluster(store, cluster, prefix):
    await store.users.add(visits(range(60)), NOW)
    assert all(node.client.keys(f"{prefix}:*:events:*") for node in cluster)


@on_sqlite
async def test_an_erased_id_leaves_no_bytes_in_the_file(store, tmp_path):
    def on_disk():
        return b"".join(path.read_bytes() for path in tmp_path.iterdir())

    await store.users.add(visits(["jane"]), NOW)
    assert b"guest-jane" in on_disk()
    await store.users.erase("guest-jane", NOW)
    assert b"guest-jane" not in on_disk()


@on_sqlite
async def test_a_newer_file_is_refused(open_store, tmp_path):
    with closing(sqlite3.connect(tmp_path / "store.db")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(ConfigError, match="format 99"):
        await open_store()


@on_redis
async def test_newer_keys_are_refused(open_store, redis_server, prefix):
    redis_server.client.hset(f"{prefix}:{{catalogue}}:marks", "format", 99)
    with pytest.raises(ConfigError, match="format 99"):
        await open_store()


async def test_a_full_redis_refuses_writes_whole_and_still_reads(tmp_path):
    with RedisServer(tmp_path) as redis:
        async with aclosing(await Store.open(Settings(store_url=redis.url))) as store:
            await store.users.add(visits([1]), NOW)
            redis.client.config_set("maxmemory", 1)
            with pytest.raises(StoreUnavailableError, match="maxmemory"):
                await store.users.add(visits([1], "b"), NOW)
            assert len((await store.users.history("guest-1", 9, NOW, follow=True)).events) == 1


async def test_a_wrong_url_is_named_without_its_password(tmp_path):
    (tmp_path / "text.db").write_text("not a database, but long enough to have a header")
    with RedisServer(tmp_path) as redis:
        redis.client.config_set("requirepass", "right")
        for url, error, cause in [
            (f"redis://:hunter2@127.0.0.1:{redis.port}", ConfigError, "refused"),
            (f"redis://:hunter2@127.0.0.1:{free_port()}", StoreUnavailableError, "cannot reach"),
            ("redis://:hunter2@127.0.0.1:port", ConfigError, "not a Redis URL"),
            ("postgres://:hunter2@127.0.0.1", ConfigError, "must start with"),
            (f"sqlite:///{tmp_path}/missing/store.db", ConfigError, "cannot open"),
            (f"sqlite:///{tmp_path}/text.db", ConfigError, "not a database"),
        ]:
            with pytest.raises(error, match=cause) as caught:
                await Store.open(Settings(store_url=url))
            assert "hunter2" not in str(caught.value)
