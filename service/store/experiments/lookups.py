"""Reads one shopper's record for each request, in one call to the store for many requests."""

import asyncio
from collections import defaultdict

from service.store.experiments.draft import Draft
from service.store.experiments.participants import Participant
from service.store.experiments.protocol import ParticipantStorage

_Waiting = list[tuple[str, "asyncio.Future[Participant]"]]


class Lookups:
    """A lone lookup starts at once. Those that come meanwhile share the next read.

    None joins a read that has begun, so each sees every merge that was acknowledged before it.
    """

    def __init__(self, storage: ParticipantStorage) -> None:
        self._storage = storage
        self._waiting: dict[str, _Waiting] = defaultdict(list)  # by run
        self._reading: asyncio.Task[None] | None = None

    async def get(self, run: str, key: str) -> Participant:
        """A merged guest's key gives the customer's record."""
        found: asyncio.Future[Participant] = asyncio.get_running_loop().create_future()
        self._waiting[run].append((key, found))
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(self._read_all())
        return await found

    async def _read_all(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, defaultdict(list)
            for run, waiting in batch.items():
                await self._read(run, waiting)

    async def _read(self, run: str, waiting: _Waiting) -> None:
        draft, failure = Draft(self._storage, run), None
        try:
            await draft.fetch(key for key, _ in waiting)
        except Exception as error:
            failure = error
        for key, found in waiting:
            if found.cancelled():
                continue
            if failure:
                found.set_exception(failure)
            else:
                found.set_result(draft.records[draft.owner(key)])
