"""Background work that repeats for as long as a worker runs."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from service.store.errors import StoreUnavailableError

log = logging.getLogger("tandem")

PAUSE_AFTER_FAULT = 1  # seconds, so that a fault that repeats does not flood the log


@dataclass(frozen=True)
class Job:
    """Runs `step`, rests for `every` seconds, and repeats, whatever the step raises.

    With `hurry`, a step that returns true gets half of the time until it returns false.
    """

    step: Callable[[], Awaitable[object]]
    every: float
    hurry: bool = False

    async def run(self) -> None:
        task = asyncio.current_task()
        assert task is not None
        while True:
            started, pause = time.monotonic(), self.every
            try:
                if await self.step() and self.hurry:
                    pause = time.monotonic() - started
            except StoreUnavailableError:
                pass  # an outage is logged once, and not by every job that meets it
            except Exception:
                log.exception("A background job failed, and will be tried again")
                pause = max(self.every, PAUSE_AFTER_FAULT)
            if task.cancelling():
                return  # on Python 3.11, the Redis client's `wait_for` can swallow a cancellation
            await asyncio.sleep(pause)
