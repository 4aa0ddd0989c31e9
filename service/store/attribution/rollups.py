"""A day's roll-up as it is stored, and the sums that reports take from it.

A table is a few *parts*. Each write adds a loose one, which is JSON and so costs little.
A sweep folds them into one packed part, which is Parquet and so is small and quick to sum.
"""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence

import polars as pl
from pydantic_core import from_json, to_json

from service.store.attribution.counts import ITEM, MEASURES, Block, Cell, Counts, Row
from service.store.attribution.list_ids import fingerprint
from service.store.attribution.protocol import Part

_SCHEMA = pl.Schema(
    (name, pl.Int64() if name in ("fingerprint", *MEASURES) else pl.String())
    for name in (*Cell._fields, *MEASURES)
)
_COST_OF_A_PART = 50  # in rows
_ROWS_OF_A_BLOCK = 8  # are read in the time of one row that stands alone


def loose_parts(counts: Counts) -> dict[str, Part]:
    return {
        name: Part(to_json(entries).decode(), _COST_OF_A_PART + sum(map(_weight, entries)))
        for name, entries in counts.parts().items()
    }


def _weight(entry: Row | Block) -> int:
    return 1 + _height(entry) // _ROWS_OF_A_BLOCK if isinstance(entry, dict) else 1


def _height(block: Block) -> int:
    return next(len(values) for values in block.values() if isinstance(values, list))


def writes_in(parts: Iterable[str]) -> int:
    """How many writes the parts hold. Of two copies of a table, the later has more."""
    return sum(1 if _is_loose(part) else int(part.partition(":")[0]) for part in parts)


def folded(parts: Sequence[str]) -> str:
    """One packed part with the same sums: the number of its writes, a colon, and base64."""
    file = io.BytesIO()
    table = summed(_read(parts), Cell._fields).sort(Cell._fields)
    table.write_parquet(file, statistics=False)
    return f"{writes_in(parts)}:{base64.b64encode(file.getvalue()).decode()}"


def rows_of(
    days: Mapping[str, Sequence[str]], grain: str, by: Sequence[str], where: Mapping[str, str]
) -> pl.DataFrame:
    """The sums of one grain, from each day's parts. `by` may include "day"."""
    wanted = [pl.col(name) == value for name, value in {"grain": grain, **where}.items()]
    if grain == ITEM:
        wanted.append(pl.col(ITEM).is_not_null())
    tables = [
        _read(parts).lazy().filter(wanted).with_columns(day=pl.lit(day)).select(*by, *MEASURES)
        for day, parts in {"": [], **days}.items()  # with no days, there are still the columns
    ]
    return summed(pl.concat(tables).collect(), by)


def summed(table: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Without the rows that come to nothing. With no dimensions, there is always one row."""
    sums = pl.col(MEASURES).sum()
    if not by:
        return table.select(sums)
    return table.group_by(by).agg(sums).filter(pl.any_horizontal(pl.col(MEASURES) != 0))


def _is_loose(part: str) -> bool:
    return part.startswith("[")


def _read(parts: Sequence[str]) -> pl.DataFrame:
    tables = [
        pl.read_parquet(base64.b64decode(part.partition(":")[2]))
        for part in parts
        if not _is_loose(part)
    ]
    entries = [entry for part in parts if _is_loose(part) for entry in from_json(part)]
    if tables and not entries:
        return pl.concat(tables)
    rows = [entry for entry in entries if isinstance(entry, list)]
    blocks = [entry for entry in entries if isinstance(entry, dict)]
    loose = [pl.DataFrame(rows, _SCHEMA, orient="row"), _table_of(blocks)]
    return _with_items_named(pl.concat([*tables, *loose]))


def _table_of(blocks: Sequence[Block]) -> pl.DataFrame:
    heights, columns = list(map(_height, blocks)), []
    for name, dtype in _SCHEMA.items():
        values: list[object] = []
        for block, height in zip(blocks, heights, strict=True):
            given = block.get(name, 0 if name in MEASURES else None)
            values += given if isinstance(given, list) else [given] * height
        columns.append(pl.Series(name, values, dtype))
    return pl.DataFrame(columns)


def _with_items_named(table: pl.DataFrame) -> pl.DataFrame:
    """What was seen was also served, so the table's other rows tell what a fingerprint means."""
    if table["fingerprint"].is_null().all():
        return table
    names = {fingerprint(item): item for item in table[ITEM].drop_nulls().unique()}
    found = pl.col("fingerprint").replace_strict(names, default=None, return_dtype=pl.String)
    named = table.with_columns(pl.col(ITEM).fill_null(found))
    return named.with_columns(pl.when(pl.col(ITEM).is_null()).then("fingerprint"))
