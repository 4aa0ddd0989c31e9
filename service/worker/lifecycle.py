"""A worker's life: start up, keep the background jobs going, and stop."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from typing import TypeVar

from service.metrics import Metrics
from service.settings import Settings
from service.store.backend import StoreUnavailableError
from service.store.store import Store
from service.worker.bundle_loader import load
from service.worker.worker import Worker

T = TypeVar("T")
log = logging.getLogger("tandem")


@asynccontextmanager
async def running_worker(settings: Settings, metrics: Metrics) -> AsyncIterator[Worker]:
    serving = await asyncio.to_thread(load, settings)
    async with aclosing(await _patiently(lambda: Store.open(settings))) as store:
        worker = Worker(settings, store, serving, metrics)
        await _patiently(lambda: worker.bundles.adopt(worker.serving))
        del serving  # or this frame would keep the first bundle in memory after a swap
        store.pace.ease()
        jobs = [asyncio.create_task(job.run()) for job in worker.jobs()]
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
