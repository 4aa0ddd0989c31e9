"""The store's live counts by product row, read once for many requests."""

import asyncio
import math
import time
from contextlib import suppress

import numpy as np

from models.core.arrays import Floats
from models.ranking.request import Answer
from models.ranking.widgets import WidgetQuery, counts_by_row, trending
from service.store.backend import StoreUnavailableError
from service.store.trends import Trends
from service.worker.serving import Serving

FRESH_FOR = 0.5  # seconds


class LiveTrends:
    def __init__(self, trends: Trends) -> None:
        self.degraded = False  # the counts are the last that the store gave
        self._trends = trends
        self._counts: dict[str, float] = {}
        self._by_row: tuple[object, object, Floats] = (None, None, np.empty(0))
        self._read_at = -math.inf
        self._reading = asyncio.Lock()

    async def refresh(self) -> None:
        async with self._reading:
            if time.monotonic() - self._read_at > FRESH_FOR:
                degraded = True
                with suppress(StoreUnavailableError):
                    self._counts, degraded = await self._trends.counts(time.time()), False
                self.degraded, self._read_at = degraded, time.monotonic()

    def answer(self, serving: Serving, query: WidgetQuery) -> Answer:
        counts, (bundle, source, by_row) = self._counts, self._by_row
        recommender = serving.recommender  # read last, so it has every row that `by_row` has
        if bundle is not serving.bundle or source is not counts:
            by_row = counts_by_row(recommender, counts)
            self._by_row = (serving.bundle, counts, by_row)
        return trending(recommender, by_row, query)
