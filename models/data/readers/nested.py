"""Dotted paths into nested JSON, such as `properties.products.sku`.

A list on the way is either the record's lines, and gives a row for each entry, or is read whole.
"""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from models.data.ids import real_id
from models.data.readers.sheet import Sheet

# Numbers stay as written, so that `1e5` is not `100000`.
_decode = json.JSONDecoder(parse_int=str, parse_float=str).decode
_BATCH = 20_000  # rows that are held as Python objects at a time


def read_record(
    record: Mapping[str, Any], paths: Mapping[str, Sequence[str]], lines: Collection[str]
) -> list[dict[str, str]]:
    """For each line of a payload, each field's value: the first real one among its `paths`."""

    def first(line: Mapping[str, Any], field: str) -> str | None:
        found = (value for path in paths[field] for value in _at(line, path.split("."))[:1])
        return next(filter(None, map(real_id, found)), None)

    rows = _lines(record, [path.split(".") for path in lines])
    return [{field: value for field in paths if (value := first(row, field))} for row in rows]


def add_path_columns(
    sheet: Sheet, paths: Collection[str], *, item_paths: Sequence[str], list_paths: Collection[str]
) -> None:
    """Add a column for each path that leads into a column of JSON and finds a value there.

    A list on the way to an item id holds the lines. `list_paths` give all that they find, as a
    JSON array, and other paths the first value.
    """
    keys = {p: p.split(".") for p in paths if not sheet.has(p) and sheet.has(p.partition(".")[0])}
    if not keys:
        return
    roots = list({path[0] for path in keys.values()})
    lines = [
        keys[path][:depth]
        for path in item_paths
        if path in keys
        for depth in range(1, len(keys[path]))
        if not keys[path][depth].isdigit()
    ]
    places, parts = list[int](), [pl.DataFrame(schema=dict.fromkeys(keys, pl.String))]
    for number, batch in enumerate(sheet.table[roots].iter_slices(_BATCH)):
        rows = []
        for place, cells in enumerate(batch.iter_rows(), number * _BATCH):
            for line in _lines(dict(zip(roots, map(_parsed, cells), strict=True)), lines):
                places.append(place)
                rows.append([_cell(_at(line, keys[p]), p in list_paths) for p in keys])
        parts.append(pl.DataFrame(rows, parts[0].schema, orient="row"))
    if more := len(places) - sheet.table.height:
        sheet.note(f"{sheet.table.height:,} records hold {len(places):,} lines, each counted a row")
        sheet.account.rows += more
    found = [column for column in pl.concat(parts) if column.count()]
    sheet.table = sheet.table[places].with_columns(found)


def example_paths(sheet: Sheet) -> Iterator[str]:
    """The paths into the first value of each column of JSON, for a message."""

    def paths(value: Any, path: str) -> Iterator[str]:
        if isinstance(value, list) and value:
            yield from paths(value[0], path)
        elif isinstance(value, dict):
            for key, inner in value.items():
                yield from paths(inner, f"{path}.{key}")
        elif "." in path:
            yield path

    for name in sheet.names:
        with suppress(RecursionError):
            yield from paths(_parsed(sheet.table[name].drop_nulls().first()), name)


def _lines(record: Mapping[str, Any], lists: list[list[str]]) -> list[Mapping[str, Any]]:
    """The record once for each entry of the first of `lists` that it has, or else as it is."""
    for keys in lists:
        entries: Any = record
        for key in keys:
            entries = entries.get(key) if isinstance(entries, Mapping) else None
        if isinstance(entries, list) and entries and not _is_parameter(entries[0]):
            return [_replaced(record, keys, entry) for entry in entries]
    return [record]


def _replaced(record: Mapping[str, Any], keys: list[str], value: Any) -> dict[str, Any]:
    key, *deeper = keys
    return {**record, key: _replaced(record[key], deeper, value) if deeper else value}


def _at(value: Any, keys: Sequence[str]) -> list[Any]:
    """Every value at a path. A number picks one entry of a list."""
    for depth, key in enumerate(keys):
        if type(value) is dict:
            value = value.get(key)
        elif type(value) is not list or not value:
            return []
        elif _is_parameter(value[0]):
            named = (e["value"] for e in value if _is_parameter(e) and e["key"] == key)
            if type(value := next(named, None)) is dict:
                value = next((typed for typed in value.values() if typed is not None), None)
        elif key.isdecimal():
            value = value[int(key)] if int(key) < len(value) else None
        else:
            return [found for e in value if type(e) is dict for found in _at(e, keys[depth:])]
    return [] if value is None else value if type(value) is list else [value]


def _is_parameter(entry: Any) -> bool:
    """BigQuery has no maps, so it writes `[{"key": "a", "value": {"int_value": 1}}]`."""
    return type(entry) is dict and "key" in entry and "value" in entry


def _parsed(cell: Any) -> Any:
    try:
        return _decode(cell) if cell and cell[0] in "[{" else None
    except (ValueError, RecursionError):
        return None


def _cell(found: list[Any], whole: bool) -> str | None:
    if not found:
        return None
    value = found if whole and len(found) > 1 else found[0]
    return value.strip() or None if type(value) is str else json.dumps(value, ensure_ascii=False)
