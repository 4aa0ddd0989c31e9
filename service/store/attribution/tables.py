"""The days' roll-ups: summing them for a report, keeping them small, and backing them up."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from datetime import date, timedelta

import polars as pl

from models.core.errors import TandemError
from service.store.attribution import rollups
from service.store.attribution.counts import ITEM, Table, table_name
from service.store.attribution.protocol import AttributionStorage

ITEM_DAYS = 800  # products' rows are kept for a comparison with the year before; totals for good
FOLD_WEIGHT = 10_000  # today's table is folded at this weight, and any other day's at once
FOLDS_PER_SWEEP = 200
DAYS_AT_ONCE = 16  # bounds a report's memory, and how long its reads hold up others
MAX_SUMS = 2_000_000  # rows that a report may hold in memory before it is sorted and cut


class TooManyRowsError(TandemError):
    pass


class DailyTables:
    def __init__(self, storage: AttributionStorage) -> None:
        self._storage = storage

    async def sums(
        self, start: date, end: date, grain: str, by: Sequence[str], where: Mapping[str, str]
    ) -> pl.DataFrame:
        """The `by` columns and the measures, for the days from `start` to `end`."""
        table: Table = "items" if grain == ITEM else "totals"
        first, last = (table_name(table, day.isoformat()) for day in (start, end))
        names = sorted(name for name in await self._storage.tables() if first <= name <= last)
        sums = rollups.rows_of({}, grain, by, where)
        for at in range(0, len(names), DAYS_AT_ONCE):
            some = names[at : at + DAYS_AT_ONCE]
            stored = zip(some, await self._storage.parts(some), strict=True)
            days = {_day_of(name): list(parts.values()) for name, parts in stored}
            more = await asyncio.to_thread(rollups.rows_of, days, grain, by, where)
            sums = await asyncio.to_thread(rollups.summed, pl.concat([sums, more]), by)
            if sums.height > MAX_SUMS:
                raise TooManyRowsError(
                    f"this report has over {MAX_SUMS:,} rows; ask for fewer days or dimensions"
                )
        return sums

    async def sweep(self, today: date) -> None:
        weights = await self._storage.tables()
        oldest = table_name("items", (today - timedelta(ITEM_DAYS)).isoformat())
        expired = [name for name in weights if name.startswith("items") and name < oldest]
        loose = [
            name
            for name, weight in weights.items()
            if weight >= (FOLD_WEIGHT if _day_of(name) == today.isoformat() else 1)
        ]
        for name in [*expired, *sorted(loose, reverse=True)][:FOLDS_PER_SWEEP]:
            (parts,) = await self._storage.parts([name])
            if parts:
                # If another worker folds the table first, this changes nothing.
                packed = None if name in expired else await _folded(parts)
                await self._storage.replace_parts(name, list(parts), packed)

    async def dump(self) -> AsyncIterator[tuple[str, str]]:
        for name in sorted(await self._storage.tables()):
            (parts,) = await self._storage.parts([name])
            if parts:
                yield name, await _folded(parts)

    async def load(self, name: str, packed: str) -> None:
        """Counts cannot be merged without doubling some, so the fuller copy of a day stands."""
        while True:
            (parts,) = await self._storage.parts([name])
            if rollups.writes_in(parts.values()) >= rollups.writes_in([packed]):
                return
            if await self._storage.replace_parts(name, list(parts), packed):
                return


def _day_of(table: str) -> str:
    return table.partition(":")[2]


async def _folded(parts: Mapping[str, str]) -> str:
    return await asyncio.to_thread(rollups.folded, list(parts.values()))
