"""The atomic steps that live counts need from SQLite and from Redis.

A count is stored as its *decayed score*: the time at which it will have decayed to exactly 1.
A single view has its own timestamp as its score, and twice as many views score one half-life
more. So scores sort like counts, and never have to be decayed in place.
"""

import math
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

MAX_ITEMS = 20_000
MAX_SHARES = 500_000  # past this the smallest go, and their shoppers can count once more
FADED_HALF_LIVES = 20  # after this many, an event no longer matters
NEGLIGIBLE = 2.0**-FADED_HALF_LIVES
MAX_DOUBLINGS = 64  # keeps a count finite just after the half-life was made much shorter

# An item's total; and a share, which is what one shopper or one address has added to one item.
Table = Literal["items", "shares"]


class Decay(NamedTuple):
    """Converts between decayed scores and counts as they are at one moment."""

    now: float
    half_life: float

    def to_count(self, decayed_score: float) -> float:
        return math.exp2(min((decayed_score - self.now) / self.half_life, MAX_DOUBLINGS))

    def to_score(self, count: float) -> float:
        return self.now + self.half_life * math.log2(count)


class Vote(NamedTuple):
    item_id: str
    weight: float  # already decayed to the present
    shopper_share: str  # the keys of the shares that this vote adds to
    address_share: str  # empty when the shop's backend sent the event


class Transfer(NamedTuple):
    item_id: str
    from_share: str
    to_share: str  # empty to withdraw the share from the item's total


class TrendStorage(Protocol):
    async def vote(self, votes: Sequence[Vote], decay: Decay, max_address_share: float) -> None:
        """Raise each shopper's share to the vote's weight, as far as the address's share allows.

        The address's share and the item's total grow by as much as the shopper's share did.
        """

    async def transfer(self, transfers: Sequence[Transfer], decay: Decay) -> None:
        """Join two shares into the greater one, and take the lesser off the item's total."""

    async def top(self, limit: int) -> list[tuple[str, float]]:
        """The items with the highest totals, and their decayed scores."""

    def pages(self, table: Table) -> AsyncIterator[list[tuple[str, float]]]:
        """Every key with its decayed score."""

    async def raise_scores(self, table: Table, decayed_scores: Mapping[str, float]) -> None:
        """Store each score, unless the key has a higher one."""

    async def trim(self, table: Table, lowest_score: float, limit: int) -> None:
        """Keep at most `limit` keys, and none that scores below `lowest_score`."""
