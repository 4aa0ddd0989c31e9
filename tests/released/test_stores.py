"""Released stores open on today's code with everything that they held."""

import pytest

from tests.released.fixtures import (
    STORE_BUNDLE,
    recorded,
    restore_redis,
    unpack_bundle,
    unpack_sqlite,
)
from tests.released.lists import changed_lists
from tests.released.stores import call, exported, serving, using_store, without_additions
from tests.service.servers import RedisServer


@pytest.fixture(params=["sqlite", "redis"])
def answers(request, tmp_path):
    """What the release read from a store, of which a fresh copy is now the environment's."""
    if request.param == "sqlite":
        with using_store(unpack_sqlite(tmp_path)):
            yield recorded("store-sqlite-answers")
    else:
        with RedisServer(tmp_path / "redis") as server, using_store(server.url):
            restore_redis(server.client)
            yield recorded("store-redis-answers")


def assert_same_answers(http, calls):
    for expected in calls:
        assert without_additions(call(http, *expected["request"]), expected) == expected


def test_the_export_has_every_event_and_item(answers, tmp_path):
    assert without_additions(exported(tmp_path), answers["export"]) == answers["export"]


def test_the_service_reads_and_continues_the_store(answers, tmp_path):
    with serving(unpack_bundle(STORE_BUNDLE, tmp_path / "artifacts")) as http:
        assert_same_answers(http, answers["reads"])
        assert changed_lists(http, answers["lists"]) == []
        assert_same_answers(http, answers["writes"])
