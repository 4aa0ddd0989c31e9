"""Bulk work shares one interpreter with requests, so it comes in short slices with rests."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


@dataclass
class Pace:
    """Full speed until `ease`, which a worker calls when it begins to take requests."""

    size: int = 1000
    rest: float = 0

    def ease(self) -> None:
        self.size, self.rest = 25, 0.014

    async def slices(self, values: Iterable[T]) -> AsyncIterator[list[T]]:
        rest = iter(values)
        while part := list(islice(rest, self.size)):
            yield part
            if len(part) == self.size:
                await self.pause()

    async def pause(self) -> None:
        await asyncio.sleep(self.rest)
