import asyncio
from contextlib import suppress
from types import SimpleNamespace

import pytest

from service.worker import jobs
from service.worker.jobs import Job

pytestmark = pytest.mark.anyio


async def test_a_job_stops_even_if_its_step_swallows_the_cancellation():
    steps = 0

    async def step():
        nonlocal steps
        steps += 1
        if steps == 1:
            job.cancel()
            with suppress(asyncio.CancelledError):
                await asyncio.sleep(60)
        else:
            raise asyncio.CancelledError

    job = asyncio.create_task(Job(step, every=0).run())
    await asyncio.wait([job])
    assert steps == 1


@pytest.mark.parametrize(("now", "rest"), [(3.0, 1.0), (3.1, 0.9), (2.99, 1.01), (3.6, 1.4)])
def test_a_job_wakes_on_the_beat_after_at_least_half_a_rest(monkeypatch, now, rest):
    monkeypatch.setattr(jobs, "time", SimpleNamespace(monotonic=lambda: jobs._FIRST_BEAT + now))
    assert jobs.until_beat(1) == pytest.approx(rest)
