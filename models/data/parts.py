"""A large table of events in parts that each fit in memory, and each hold whole users."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import polars as pl

from models.data.scratch import TableFile
from models.data.tables import Shop

PART_ROWS = 2_000_000  # a log up to this size is one part, and never leaves memory


class Parts:
    """Tables in order. They go to disk once they outgrow one part."""

    def __init__(self, tables: Iterable[pl.DataFrame] = ()) -> None:
        self._held: list[pl.DataFrame] = []
        self._file: TableFile | None = None
        self.rows = 0
        for table in tables:
            self.append(table)

    def append(self, table: pl.DataFrame) -> None:
        self._held.append(table)
        self.rows += table.height
        if self.rows > PART_ROWS:
            self._file = self._file or TableFile()
            while self._held:
                self._file.append(self._held.pop(0))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return iter(self._file or self._held)

    def by(self, column: str) -> Iterable[pl.DataFrame]:
        """The same rows, with those of equal value in one part."""
        return regrouped(self, self.rows, lambda table: table[column].hash())


def in_batches(
    blocks: Iterable[pl.DataFrame], spare: int = 0
) -> Iterator[tuple[pl.DataFrame, bool]]:
    """Small tables joined into ones of a part's size, each with whether it is the last.

    The last has more than `spare` rows, unless it is the only one.
    """
    held, rows = list[pl.DataFrame](), 0
    for block in blocks:
        held.append(block)
        rows += block.height
        while rows > PART_ROWS + spare:
            table = pl.concat(held, how="diagonal", rechunk=False)
            held, rows = [table.slice(PART_ROWS)], rows - PART_ROWS
            yield table.head(PART_ROWS), False
    yield pl.concat(held, how="diagonal", rechunk=False), True


def regrouped(
    tables: Iterable[pl.DataFrame], rows: int, hashes: Callable[[pl.DataFrame], pl.Series]
) -> Iterable[pl.DataFrame]:
    """In parts of about `PART_ROWS`. Rows of equal hash share a part, and keep their order."""
    if rows <= PART_ROWS:
        return [pl.concat(tables)]
    count, file = math.ceil(rows / PART_ROWS), TableFile()
    for table in tables:
        numbered = table.with_columns((hashes(table) % count).alias("\0part"))
        pieces = numbered.partition_by("\0part", as_dict=True, include_key=False)
        for (number,), piece in pieces.items():
            file.append(piece, number)
    return file


@dataclass(frozen=True)
class ShopInParts:
    """A `Shop` of any size, as training takes it. Its parts can be gone through again and again."""

    parts: Iterable[pl.DataFrame]  # at least one. Each has all events of some users, in file order
    items: pl.DataFrame

    @classmethod
    def of(cls, shop: Shop | Self) -> Self:
        if not isinstance(shop, Shop):
            return shop
        events = shop.events
        slices = (events.slice(at, PART_ROWS) for at in range(0, len(events) or 1, PART_ROWS))
        return cls(regrouped(slices, len(events), lambda part: part["user_id"].hash()), shop.items)

    @property
    def events(self) -> pl.DataFrame:
        """All of them at once, for a shop that fits in memory."""
        return pl.concat(self.parts, rechunk=False)
