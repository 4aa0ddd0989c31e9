"""The atomic steps that text vectors need from SQLite and from Redis."""

from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Protocol

from service.settings import DAY

VECTOR_SECONDS = 30 * DAY  # by then a newer bundle holds the item's vector


class VectorStorage(Protocol):
    async def read(self, keys: Sequence[str]) -> list[str | None]: ...

    async def write(self, vectors: Mapping[str, str], now: float) -> None: ...

    def pages(self) -> AsyncIterator[list[tuple[str, str]]]:
        """Every key with its vector."""

    async def sweep(self, now: float) -> None:
        """Remove the vectors that were written more than VECTOR_SECONDS ago."""
