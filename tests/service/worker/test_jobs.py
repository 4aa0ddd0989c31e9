import asyncio
from contextlib import suppress

import pytest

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
