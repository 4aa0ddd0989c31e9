"""The shop as one worker sees it: a bundle and a catalogue, following the disk and the store."""

import asyncio
import gc
import logging
import math
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from models.bundle.manifest import Bundle, current_version
from service.metrics import Metrics
from service.settings import Settings
from service.store.backend import StoreUnavailableError
from service.store.records import FIELDS, Record
from service.store.store import Store
from service.worker.inference_queue import InferenceQueue
from service.worker.replica import Replica
from service.worker.serving import Serving
from service.worker.trending import LiveTrends

log = logging.getLogger("tandem")

BATCH = 24
PUBLISH_EVERY = 0.1  # seconds, while a long run of changes is being read
RETRY_BUNDLE_AFTER = 30  # it may have been promoted before its copy was complete
BULK_QUIET = 0.5  # seconds after a bulk write, before its vectors are made
WORDS_AT_ONCE = 40
VECTORS_READ_AT_ONCE = 100
VECTORS_MADE_AT_ONCE = 8


class Worker:
    def __init__(
        self, settings: Settings, store: Store, serving: Serving, metrics: Metrics
    ) -> None:
        self.settings = settings
        self.store = store
        self.serving = serving
        self.store_is_up = True
        self.replica = Replica(store.items)
        self.metrics = metrics
        self.trends = LiveTrends(store.trends)
        lane = partial(InferenceQueue, serving=lambda: self.serving, metrics=metrics)
        size, deadline = settings.queue_size, settings.queue_deadline
        self.quick = lane("quick", capacity=size, deadline=deadline, batch=BATCH)
        # Costly requests queue apart, so together they get one thread and delay only each other.
        self.slow = lane("slow", capacity=max(size // 4, 1), deadline=deadline * 10, batch=1)
        self._reading = asyncio.Lock()
        self._updating = asyncio.Lock()  # held for any change to `serving`
        self._bulk_at = -math.inf
        self._refused: tuple[str | None, float] = (None, 0)

    async def note_state(self) -> None:
        manifest, backlog = self.serving.bundle.manifest, self.serving.vector_backlog
        self.metrics.note_state(manifest, backlog, store_is_up=self.store_is_up)

    async def write_items(self, changes: Iterable[Record]) -> None:
        """This worker shows its own writes as soon as it acknowledges them."""
        async for part in self.store.pace.slices(changes):
            self.replica.absorb(await self.store.items.merge_slice(part, newest=True))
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
                async for _ in self.replica.pull(self.serving.recommender.catalogue):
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

    async def _publish(self) -> None:
        async with self._updating:
            if changed := self.replica.take_changed():
                backlog = self.serving.vector_backlog
                await asyncio.to_thread(self.serving.apply, changed)
                if self.serving.vector_backlog - backlog >= self.store.pace.size:
                    self._bulk_at = time.monotonic()
                    await self.store.pace.pause()
                await asyncio.to_thread(self.serving.add_words, WORDS_AT_ONCE)

    async def work_on_text(self) -> bool:
        """Do one small piece of the text backlog, and say whether there was any."""
        serving = self.serving
        if not serving.vector_backlog or (text := serving.recommender.text) is None:
            return False
        async with self._updating:
            if serving.awaits_words:
                await asyncio.to_thread(serving.add_words, WORDS_AT_ONCE)
                return True
            if time.monotonic() - self._bulk_at < BULK_QUIET:
                return False  # a bulk write and its encoding together would crowd out requests
            wanted = serving.unencoded(VECTORS_READ_AT_ONCE)
        descriptions = list(dict.fromkeys(wanted.values()))
        vectors = {}
        with suppress(StoreUnavailableError):
            vectors = await self.store.vectors.read(serving.version, descriptions)
        missing = [words for words in descriptions if words not in vectors]
        # While the store can supply many, taking those is the quicker way through the backlog.
        if missing and len(vectors) < VECTORS_MADE_AT_ONCE:
            missing = missing[:VECTORS_MADE_AT_ONCE]
            made = dict(zip(missing, await asyncio.to_thread(text.encode, missing), strict=True))
            vectors |= made
            with suppress(StoreUnavailableError):
                await self.store.vectors.write(serving.version, made, time.time())
        async with self._updating:
            await asyncio.to_thread(serving.add_vectors, wanted, vectors)
        return True

    async def follow_promotions(self) -> None:
        version = await asyncio.to_thread(current_version, self.settings.artifacts)
        refused, retry_at = self._refused
        if version in (None, self.serving.version) or not self.store_is_up:
            return
        if version == refused and time.monotonic() < retry_at:
            return
        try:
            await self.adopt(await asyncio.to_thread(load, self.settings))
        except StoreUnavailableError:
            raise
        except Exception as error:
            self._refused = (version, time.monotonic() + RETRY_BUNDLE_AFTER)
            self.metrics.refused_bundles.inc()
            log.error("Refused bundle %s, and kept %s: %s", version, self.serving.version, error)

    async def adopt(self, serving: Serving) -> None:
        """Join a loaded bundle's items to the store, and serve it with the live catalogue."""
        manifest = serving.bundle.manifest
        await self.store.items.join_bundle(
            await asyncio.to_thread(serving.bundle.items),
            manifest.item_fields if manifest.has_items_file else FIELDS,
            manifest.started_at,
            inferred=not manifest.has_items_file,
        )
        async with self._reading:
            async for _ in self.replica.pull(serving.recommender.catalogue):
                pass
        # The slow pass runs aside, so that the old bundle keeps up with the stock meanwhile.
        seen = dict(self.replica.records)
        await asyncio.to_thread(serving.reset, seen)
        async with self._updating:
            since = [r for key, r in self.replica.records.items() if seen.get(key) is not r]
            await asyncio.to_thread(serving.apply, since)
            self.serving = serving
        # A full collection walks the whole catalogue, and would stall requests for that long.
        gc.unfreeze()
        gc.collect()
        gc.freeze()
        log.info("Serving bundle %s", serving.version)

    def close(self) -> None:
        self.quick.close()
        self.slow.close()


def load(settings: Settings) -> Serving:
    serving = Serving(Bundle.current(settings.artifacts), settings.threads or 1)
    serving.recommender.warm(time.time())
    return serving
