"""A worker's life: start up, keep the background jobs going, and stop."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from typing import TypeVar

from service.metrics import Metrics
from service.settings import Settings
from service.store.backend import StoreUnavailableError
from service.store.store import Store
from service.worker.worker import Worker, load

T = TypeVar("T")
log = logging.getLogger("tandem")


@asynccontextmanager
async def running_worker(settings: Settings, metrics: Metrics) -> AsyncIterator[Worker]:
    serving = await asyncio.to_thread(load, settings)
    async with aclosing(await _patiently(lambda: Store.open(settings))) as store:
        worker = Worker(settings, store, serving, metrics)
        await _patiently(lambda: worker.adopt(worker.serving))
        del serving  # or this frame would keep the first bundle in memory after a swap
        worker.replica.take_changed()
        store.pace.ease()
        jobs = [
            asyncio.create_task(job)
            for job in (
                _repeat(worker.catch_up, every=0.1),
                _repeat(worker.replica.repair, every=0.1),
                _repeat(worker.work_on_text, every=0.1, hurry=True),
                _repeat(worker.follow_promotions, every=0.5),
                _repeat(worker.note_state, every=0.5),
                _repeat(lambda: store.sweep(time.time()), every=10),
            )
        ]
        try:
            yield worker
        finally:
            for job in jobs:
                job.cancel()
            await asyncio.wait(jobs)
            worker.close()


async def _patiently(step: Callable[[], Awaitable[T]]) -> T:
    """Starting without the store would mean showing items that were since deleted or sold out."""
    while True:
        try:
            return await step()
        except StoreUnavailableError as error:
            log.warning("Waiting for the store: %s", error)
            await asyncio.sleep(1)


async def _repeat(
    step: Callable[[], Awaitable[object]], *, every: float, hurry: bool = False
) -> None:
    """With `hurry`, a step that says it found work gets half of the time until it finds none."""
    job = asyncio.current_task()
    assert job is not None
    while True:
        started, pause = time.monotonic(), every
        try:
            if await step() and hurry:
                pause = time.monotonic() - started
        except StoreUnavailableError:
            pass  # `catch_up` reports an outage, once
        except Exception:
            log.exception("A background job failed, and will be tried again")
            pause = max(every, 1)
        if job.cancelling():
            return  # on Python 3.11, the Redis client's `wait_for` can swallow a cancellation
        await asyncio.sleep(pause)
