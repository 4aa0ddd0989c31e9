"""The atomic steps that the feed needs from SQLite and from Redis.

The feed has one record for each shopper. Each write gives its record a new *version*: the time in
microseconds, or one more than the last version if that is higher. So versions only rise, also over
the loss of a store, and they tell a record's age.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol


class Stored(NamedTuple):
    text: str
    size: int  # what it counts towards the feed's limit


class Change(NamedTuple):
    shopper: str  # the digest of their id
    version: int
    text: str


class Page(NamedTuple):
    changes: Sequence[Change]  # by rising version
    # The lowest and the highest version in the whole feed; both 0 when it is empty.
    oldest: int
    newest: int


# From the texts of some shoppers' records, "" where there is none, to those that are to be written.
Edit = Callable[[Mapping[str, str]], Mapping[str, Stored]]


class FeedStorage(Protocol):
    async def update(
        self, shoppers: Sequence[str], edit: Edit, version: int, *, even_if_full: bool
    ) -> None:
        """Edit these records as one step. `edit` may be called several times."""

    async def changes(self, after: int, limit: int) -> Page:
        """The first records whose versions are higher."""

    async def trim(self, expired: int, limit: int) -> None:
        """Drop the records up to a version, and then the oldest until the sizes sum to `limit`."""
