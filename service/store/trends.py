"""Recent popularity as one number for each item, which never needs to be decayed in place.

An item's heat is the time at which its decayed count is exactly 1. A single view has the heat
of its timestamp, and twice as many views are one half-life hotter.
"""

import math
from collections.abc import Iterable

from models.data.tables import EventType
from service.store.backend import Backend, Event

WEIGHTS: dict[EventType, int] = {"view": 1, "wishlist": 2, "cart": 3, "purchase": 5}
FADED = 20  # half-lives after which an event no longer matters
READ_ITEMS = 5000


def combined_heat(first: float, second: float, half_life: float) -> float:
    return max(first, second) + half_life * math.log2(1 + 2 ** (-abs(first - second) / half_life))


class Trends:
    def __init__(self, backend: Backend, half_life: float) -> None:
        self._backend = backend
        self._half_life = half_life

    async def count(self, events: Iterable[Event], now: float) -> None:
        half_life = self._half_life
        heats: dict[str, float] = {}
        for event in events:
            if event.timestamp > now - FADED * half_life:
                heat = min(event.timestamp, now) + half_life * math.log2(WEIGHTS[event.event_type])
                earlier = heats.get(event.item_id, -math.inf)
                heats[event.item_id] = combined_heat(earlier, heat, half_life)
        if heats:
            await self._backend.add_heat(heats, half_life)

    async def counts(self, now: float) -> dict[str, float]:
        """The weighted, decayed number of events for each of the hottest items."""
        hottest = await self._backend.hottest(READ_ITEMS)
        ages = ((item_id, (now - heat) / self._half_life) for item_id, heat in hottest)
        # The floor only matters just after the half-life setting was made much shorter.
        return {item_id: 2 ** -max(age, -64) for item_id, age in ages if age < FADED}
