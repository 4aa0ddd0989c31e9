"""A day's roll-up as it is stored, and the sums that reports take from it.

A table is a few *parts*. Each write adds a loose one, which is rows of JSON and so costs little.
A sweep folds them into one packed part, which is Parquet and so is small and quick to sum.
"""

import base64
import io
import json
from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from service.store.attribution.counts import ITEM, MEASURES, Cell, Counts
from service.store.attribution.list_ids import fingerprint
from service.store.attribution.protocol import Part

_SCHEMA = pl.Schema(
    (name, pl.Int64() if name in ("fingerprint", *MEASURES) else pl.String())
    for name in (*Cell._fields, *MEASURES)
)
_COST_OF_A_PART = 50  # in rows


def loose_parts(counts: Counts) -> dict[str, Part]:
    return {
        name: Part(json.dumps(rows, separators=(",", ":")), _COST_OF_A_PART + len(rows))
        for name, rows in counts.parts().items()
    }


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
    rows = [row for part in parts if _is_loose(part) for row in json.loads(part)]
    if tables and not rows:
        return pl.concat(tables)
    return _with_items_named(pl.concat([*tables, pl.DataFrame(rows, _SCHEMA, orient="row")]))


def _with_items_named(table: pl.DataFrame) -> pl.DataFrame:
    """What was seen was also served, so the table's other rows tell what a fingerprint means."""
    if table["fingerprint"].is_null().all():
        return table
    names = {fingerprint(item): item for item in table[ITEM].drop_nulls().unique()}
    found = pl.col("fingerprint").replace_strict(names, default=None, return_dtype=pl.String)
    named = table.with_columns(pl.col(ITEM).fill_null(found))
    return named.with_columns(pl.when(pl.col(ITEM).is_null()).then("fingerprint"))
