import asyncio
import threading
from types import SimpleNamespace

import pytest

from models.bundle.manifest import Bundle
from models.core.errors import ModelUnavailableError
from models.ranking.request import Answer, Entry, Query
from service.metrics import Metrics
from service.worker.inference_queue import InferenceQueue, OverloadedError
from service.worker.serving import Serving

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def serving(artifacts):
    return Serving(Bundle.current(artifacts), threads=1)


async def held_queue(serving, capacity=10, deadline=60):
    """A lane whose thread is busy until the event is set."""
    lane = InferenceQueue(
        "test", lambda: serving, Metrics(), capacity=capacity, deadline=deadline, batch=8
    )
    entered, release = threading.Event(), threading.Event()

    def hold(_):
        entered.set()
        release.wait(20)
        return Answer("held", [], [])

    first = asyncio.create_task(lane.answer(hold))
    await asyncio.to_thread(entered.wait, 20)
    return lane, release, first


async def queued(lane, *works):
    tasks = [asyncio.create_task(lane.answer(work)) for work in works]
    await asyncio.sleep(0)
    return asyncio.gather(*tasks, return_exceptions=True)


def listed(answer):
    return [found.item.item_id for found in answer.items]


async def test_waiting_requests_share_a_batch_and_keep_their_own_answers(serving, products):
    batches = []

    def many(queries):
        batches.append(len(queries))
        return serving.recommender.recommend_many(queries)

    counted = SimpleNamespace(version="v", recommender=SimpleNamespace(recommend_many=many))
    lane, release, first = await held_queue(counted)
    queries = [Query(0, [Entry(item) for item in products[: 1 + n]]) for n in range(5)]
    results = await queued(lane, *queries)
    release.set()
    expected = [listed(serving.recommender.recommend(query)) for query in queries]
    assert [listed(answer) for answer, _ in await results] == expected
    assert batches == [5] and (await first)[1] == "v"
    lane.close()


async def test_a_bad_request_fails_alone(serving):
    lane, release, _ = await held_queue(serving)
    results = await queued(lane, Query(0), Query(0, model="member"), Query(0))
    release.set()
    before, bad, after = await results
    assert isinstance(bad, ModelUnavailableError)
    assert len(before[0].items) == len(after[0].items) == 10
    lane.close()


async def test_a_full_lane_refuses_at_once_and_recovers(serving):
    lane, release, _ = await held_queue(serving, capacity=2)
    results = await queued(lane, Query(0))
    with pytest.raises(OverloadedError):
        await lane.answer(Query(0))
    release.set()
    await results
    assert (await lane.answer(Query(0)))[0].items
    lane.close()


async def test_a_request_past_its_deadline_is_not_ranked(serving):
    lane, release, _ = await held_queue(serving)
    lane._deadline, ranked = 0, []
    results = await queued(lane, ranked.append)
    release.set()
    assert isinstance((await results)[0], OverloadedError) and not ranked
    lane.close()
