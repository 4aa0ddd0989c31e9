"""Keeps the catalogue that a worker serves in step with the store."""

import asyncio
import logging
import math
import time
from collections.abc import Iterable

from service.store.backend import StoreUnavailableError
from service.store.records import Record
from service.store.store import Store
from service.worker.replica import Replica
from service.worker.serving import WORDS_AT_ONCE, ActiveBundle, Serving

log = logging.getLogger("tandem")

PUBLISH_EVERY = 0.1  # seconds, while a long run of changes is being read


class CatalogueSync:
    """Reads the store's changes into the replica, and publishes them to the active bundle."""

    def __init__(self, store: Store, active: ActiveBundle) -> None:
        self.store_is_up = True
        self.replica = Replica(store.items)
        self.bulk_write_at = -math.inf  # when many descriptions last changed at once
        self._store = store
        self._active = active
        self._reading = asyncio.Lock()

    async def write(self, changes: Iterable[Record]) -> None:
        """Store the changes, and show them on this worker before they are acknowledged."""
        async for part in self._store.pace.slices(changes):
            self.replica.absorb(await self._store.items.merge_slice(part, newest=True))
        await self._publish()

    async def catch_up(self) -> bool:
        """Bring in every write acknowledged so far, and say whether the store answered."""
        if not self.store_is_up and self._reading.locked():
            return False
        was_up = self.store_is_up
        async with self._reading:
            if was_up and not self.store_is_up:
                return False  # the reader ahead of this one has just waited out the timeout
            try:
                published = time.monotonic()
                async for _ in self.replica.pull(self._active.serving.recommender.catalogue):
                    if time.monotonic() - published > PUBLISH_EVERY:
                        await self._publish()
                        published = time.monotonic()
                if not self.store_is_up:
                    log.info("The store is back")
                self.store_is_up = True
            except StoreUnavailableError as error:
                if self.store_is_up:
                    log.warning("Serving without the store: %s", error)
                self.store_is_up = False
        await self._publish()
        return self.store_is_up

    async def activate(self, serving: Serving) -> None:
        """Give a freshly loaded bundle the live catalogue, and make it the active one."""
        async with self._reading:
            async for _ in self.replica.pull(serving.recommender.catalogue):
                pass
        # The slow pass runs aside, so that the old bundle keeps up with the stock meanwhile.
        seen = dict(self.replica.records)
        await asyncio.to_thread(serving.reset, seen)
        async with self._active.updating:
            since = [r for key, r in self.replica.records.items() if seen.get(key) is not r]
            self.replica.take_changed()  # `seen` and `since` cover them all
            await asyncio.to_thread(serving.apply, since)
            self._active.serving = serving

    async def _publish(self) -> None:
        async with self._active.updating:
            serving, pace = self._active.serving, self._store.pace
            if changed := self.replica.take_changed():
                backlog = serving.vector_backlog
                await asyncio.to_thread(serving.apply, changed)
                if serving.vector_backlog - backlog >= pace.size:
                    self.bulk_write_at = time.monotonic()
                    await pace.pause()
                await asyncio.to_thread(serving.add_words, WORDS_AT_ONCE)
