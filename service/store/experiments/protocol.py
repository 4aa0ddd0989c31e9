"""The atomic steps that experiments need from SQLite and from Redis."""

from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple, Protocol


class Buyer(NamedTuple):
    """What one shopper bought after their first exposure, less refunds."""

    variant: str
    orders: int
    revenue: float


class Change(NamedTuple):
    """A new text for one shopper's record, and what that does to the run's totals."""

    key: str
    before: str | None
    after: str
    group_before: str | None  # the count that the shopper leaves
    group_after: str | None  # and the one that they join
    buyer: Buyer | None


class ParticipantStorage(Protocol):
    """Each run has records by key, a count of shoppers for each group, and a list of buyers."""

    async def read(self, run: str, keys: Sequence[str]) -> list[str | None]: ...

    async def swap(self, run: str, changes: Sequence[Change], *, erasing: bool) -> bool:
        """Make all the changes if every record is still as `before`, and otherwise none."""

    async def counts(self, run: str) -> dict[str, int]: ...

    async def buyers(self, run: str) -> list[Buyer]: ...

    def records(self, run: str) -> AsyncIterator[dict[str, str]]:
        """Pages of texts by their keys, each once."""

    async def runs(self) -> list[str]:
        """Those that have any record."""

    async def drop(self, run: str) -> None: ...
