"""The atomic steps that the catalogue needs from SQLite and from Redis."""

from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple, Protocol

# Marks are named dates. The ledger is kept among them, as are the store's epoch and format.
CLOCK = "clock"
REPLACED = "replaced"  # the last `import --replace`
LEDGER = "bundles"


class LedgerChangedError(Exception):
    """Another worker has changed the ledger, so nothing was written."""


class StoredItem(NamedTuple):
    item_id: str
    serial: int = 0  # new at every write
    record: str = ""
    layers: str = ""


class Cursor(NamedTuple):
    """A place in the catalogue's changes, with enough to notice that the store lost them."""

    epoch: str = ""  # new whenever the store starts empty
    serial: int = 0
    item_id: str = ""  # the item that was written under that serial


class Changes(NamedTuple):
    records: list[str]
    cursor: Cursor
    lost: bool  # the store no longer has what the cursor had seen, so these start afresh


class ItemStorage(Protocol):
    async def read_items(self, item_ids: Sequence[str]) -> tuple[list[StoredItem], float]:
        """One entry for each id, known or not, and the `CLOCK` mark at the same moment."""

    async def swap_items(self, writes: Sequence[StoredItem], ledger: str | None) -> list[bool]:
        """Write each item that still has the given serial, and say which did.

        Raises `LedgerChangedError` if a ledger is given and the stored one differs.
        """

    async def item_changes(self, cursor: Cursor, limit: int) -> Changes:
        """The first `limit` records written after the cursor."""

    def items_with_layers_of(self, version: str) -> AsyncIterator[list[str]]:
        """Pages of ids, among them every item that has a layer of this bundle."""

    async def read_ledger(self) -> str: ...

    async def swap_ledger(self, expected: str, ledger: str) -> None:
        """Raises `LedgerChangedError` unless the stored one is the expected one."""

    async def mark(self, name: str, date: float = 0) -> float:
        """Move a mark forward, never back, and return it. Without a date, only read it."""

    async def advance(self, name: str, date: float, step: float) -> float:
        """Move a mark to the date, but forward by at least `step`, and return it."""

    async def marks(self) -> dict[str, float]: ...
