"""The atomic steps that the mirror needs from SQLite and from Redis."""

from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Protocol


class MirrorStorage(Protocol):
    async def read(self, keys: Sequence[str]) -> list[str | None]: ...

    async def write(self, texts: Mapping[str, str], now: float, life: float | None) -> None:
        """All or none. They are kept for `life` seconds, or for good."""

    def pages(self) -> AsyncIterator[list[tuple[str, str]]]: ...

    async def sweep(self, now: float) -> None: ...
