"""The atomic steps that attribution needs from SQLite and from Redis."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol


class Versioned(NamedTuple):
    """A stored ledger. One that does not exist has the version 0 and no text."""

    version: int = 0
    text: str = ""


class LedgerWrite(NamedTuple):
    name: str  # the digest of the shopper's id
    expected_version: int
    version: int
    text: str  # empty to delete it
    review_at: float  # when something in it is next due to expire


class Part(NamedTuple):
    text: str
    weight: int  # what it adds to the work of reading its table, until it is folded


@dataclass
class Change:
    """All of this is written, or none, so ledgers and totals agree whatever is killed."""

    ledgers: list[LedgerWrite] = field(default_factory=list)
    growth: int = 0  # in the number of the ledgers' entries
    # What may count only once, with the time until which that is remembered.
    marks: dict[str, float] = field(default_factory=dict)
    parts: dict[str, Part] = field(default_factory=dict)  # by the name of the table
    # Digests of order ids, each with its buyer's id. Those that go are removed first.
    buyers: list[tuple[str, str]] = field(default_factory=list)
    buyers_gone: list[tuple[str, str]] = field(default_factory=list)


class AttributionStorage(Protocol):
    async def read(
        self, names: Sequence[str], marks: Sequence[str]
    ) -> tuple[list[Versioned], set[str]]:
        """These ledgers, and those of the marks that are set."""

    async def commit(self, change: Change) -> bool:
        """Write it, unless a ledger has another version than expected or a mark is set."""

    async def buyers(self, orders: Sequence[str]) -> list[str | None]: ...

    def all_ledgers(self) -> AsyncIterator[list[str]]:
        """Pages of their texts, each once."""

    async def next_reviews(self, limit: int) -> tuple[list[tuple[str, float]], int]:
        """The ledgers that are due first with their times, and the number of everyone's entries."""

    def all_marks(self) -> AsyncIterator[list[tuple[str, float]]]: ...

    async def drop_marks(self, until: float) -> None: ...

    async def tables(self) -> dict[str, int]:
        """Every table's name, with the weight of its parts."""

    async def parts(self, tables: Sequence[str]) -> list[dict[str, str]]:
        """Each table's parts at one moment, by their ids."""

    async def replace_parts(self, table: str, ids: Sequence[str], packed: str | None) -> bool:
        """Put one part of no weight in the place of these, unless one of them has gone.

        With no ids, the table must have no parts.
        """

    async def signing_keys(self) -> list[str]: ...

    async def add_signing_keys(self, keys: Sequence[str], *, if_none: bool = False) -> None: ...
