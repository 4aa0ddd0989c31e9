"""The atomic steps that live counts need from SQLite and from Redis."""

import math
from collections.abc import Mapping
from typing import Protocol

MAX_TRENDS = 20_000
FADED = 20  # half-lives after which an event no longer matters


def combined_score(first: float, second: float, half_life: float) -> float:
    return max(first, second) + half_life * math.log2(1 + 2 ** (-abs(first - second) / half_life))


class TrendStorage(Protocol):
    async def add(self, heat: Mapping[str, float], half_life: float) -> None:
        """See `service.store.trends`."""

    async def top(self, limit: int) -> list[tuple[str, float]]: ...

    async def sweep(self) -> None: ...
