"""The atomic steps that the catalogue needs from SQLite and from Redis."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol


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
    async def read_items(self, item_ids: Sequence[str]) -> list[tuple[int, str]]:
        """Each item's serial and record, or (0, "")."""

    async def swap_items(self, writes: Sequence[tuple[str, int, str]]) -> list[bool]:
        """Write each (id, serial, record) if the item still has that serial."""

    async def item_changes(self, cursor: Cursor, limit: int) -> Changes:
        """The records written after the cursor, oldest write first."""

    async def mark(self, name: str, time: float = 0) -> float:
        """Move a named time forward, never back, and return it."""
