"""The atomic steps that the summary needs from SQLite and from Redis."""

from typing import Protocol


class SummaryStorage(Protocol):
    async def read(self) -> str:
        """Empty before the first write."""

    async def swap(self, before: str, after: str) -> bool:
        """Store `after`, unless the text is no longer `before`."""
