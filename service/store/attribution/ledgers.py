"""Changing ledgers, marks and roll-ups together, when other workers may be doing so too."""

import asyncio
import random
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from service.settings import DAY, Settings
from service.store.attribution.counts import Counts
from service.store.attribution.ledger import Ledger
from service.store.attribution.protocol import AttributionStorage, Change, LedgerWrite
from service.store.attribution.rollups import loose_parts
from service.store.digests import digest
from service.store.errors import Cause, StoreUnavailableError

MIN_PATIENCE = 5  # seconds for which an edit is tried again while others get in first
MAX_PAUSE = 0.02  # seconds between two tries
# How long a ledger without entries stays, to say that its shopper was just merged or erased.
NOTICE_SECONDS = 600
REVIEWS_AT_ONCE = 100


@dataclass
class Draft:
    """What an edit works on. It replaces ledgers, sets marks and adds counts."""

    ledgers: dict[str, Ledger]  # by the digest of the shopper's id
    taken_marks: set[str]
    new_marks: dict[str, float] = field(default_factory=dict)
    counts: Counts = field(default_factory=Counts)

    def mark(self, mark: str, until: float) -> bool:
        """Set a mark that was asked for, and say whether it is new."""
        if mark in self.taken_marks or mark in self.new_marks:
            return False
        self.new_marks[mark] = until
        return True


class Ledgers:
    def __init__(self, storage: AttributionStorage, settings: Settings) -> None:
        self._storage = storage
        self._patience = max(settings.store_timeout, MIN_PATIENCE)
        self._retention_seconds = settings.retention_days * DAY
        self._max_entries = settings.max_events

    async def edit(
        self, names: Iterable[str], marks: Iterable[str], now: float, edit: Callable[[Draft], None]
    ) -> Draft:
        """Read, edit and write; and begin again if any of it was changed in the meantime."""
        names, marks = list(dict.fromkeys(names)), list(set(marks))
        deadline = time.monotonic() + self._patience
        while True:
            stored, taken = await self._storage.read(names, marks)
            before = {n: Ledger.from_text(text) for n, (_, text) in zip(names, stored, strict=True)}
            draft = Draft(dict(before), taken)
            edit(draft)
            versions = {name: one.version for name, one in zip(names, stored, strict=True)}
            change = self._change(before, versions, draft, now)
            if change == Change() or await self._storage.commit(change):
                return draft
            if time.monotonic() > deadline:
                message = "other requests keep changing the same shoppers"
                raise StoreUnavailableError(message, Cause.LOCKED)
            await asyncio.sleep(random.uniform(0, MAX_PAUSE))

    async def sweep(self, now: float) -> None:
        """Entries go when their events do; and past the overall cap, the oldest ledgers go."""
        expired = now - self._retention_seconds

        def edit(reviews: Sequence[tuple[str, float]], excess: int, draft: Draft) -> None:
            for name, review_at in reviews:
                ledger = draft.ledgers[name]
                if review_at <= now:
                    # The second's margin is for rounding, which could leave it due for ever.
                    left = ledger.without(lambda one: one.received <= expired + 1)
                    draft.ledgers[name] = replace(left) if left.size else Ledger()
                elif excess > 0:
                    draft.ledgers[name] = Ledger()
                excess -= ledger.size - draft.ledgers[name].size

        while True:
            reviews, entries = await self._storage.next_reviews(REVIEWS_AT_ONCE)
            if (excess := entries - self._max_entries) <= 0:
                reviews = [(name, review_at) for name, review_at in reviews if review_at <= now]
            if not reviews:
                return
            names = (name for name, _ in reviews)
            await self.edit(names, [], now, partial(edit, reviews, excess))

    def _change(
        self, before: Mapping[str, Ledger], versions: Mapping[str, int], draft: Draft, now: float
    ) -> Change:
        change = Change(marks=draft.new_marks, parts=loose_parts(draft.counts))
        for name, edited in draft.ledgers.items():
            if edited is (old := before[name]):
                continue
            new = edited.capped()
            # From the clock, so that it still rises when a ledger is deleted and begun again.
            version = max(versions[name] + 1, time.time_ns() // 1000)
            text = "" if new == Ledger() else new.to_text()
            change.ledgers.append(
                LedgerWrite(name, versions[name], version, text, self._review_time(new, now))
            )
            change.growth += new.size - old.size
            had, has = old.order_ids(), new.order_ids()
            change.buyers_gone += [(digest(order), old.user_id) for order in had - has]
            change.buyers += [(digest(order), new.user_id) for order in has - had]
        return change

    def _review_time(self, ledger: Ledger, now: float) -> float:
        arrivals = [*(c.received for c in ledger.clicks), *(e.received for e in ledger.entries)]
        return min(arrivals) + self._retention_seconds if arrivals else now + NOTICE_SECONDS
