"""Nested JSON as flat rows, in which a value's name is its dotted path."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from models.data.ids import real_id

_MAX_DEPTH = 8  # what lies deeper stays as it is


def flatten(record: Mapping[str, Any], lines: Collection[str] = ()) -> list[dict[str, Any]]:
    """One row for each entry of the first list whose path is among `lines`, or else just one."""
    flat = _by_path(record, "")
    for path in lines:
        if isinstance(entries := flat.get(path), list):
            del flat[path]
            if rows := [_by_path({path: entry}, "") for entry in entries]:
                return [flat | row for row in rows]
    return [flat]


def read_record(
    record: Mapping[str, Any], paths: Mapping[str, Sequence[str]], lines: Collection[str]
) -> list[dict[str, str]]:
    """For each line of a payload, each field's value: the first real one among its `paths`."""

    def first(row: dict[str, Any], field: str) -> str | None:
        return next(filter(None, (real_id(row.get(path)) for path in paths[field])), None)

    rows = flatten(record, lines)
    return [{field: value for field in paths if (value := first(row, field))} for row in rows]


def _by_path(record: Mapping[str, Any], prefix: str, depth: int = 0) -> dict[str, Any]:
    flat = {}
    for key, value in record.items():
        if isinstance(value, list) and value and all(map(_is_parameter, value)):
            value = {entry["key"]: _parameter_value(entry["value"]) for entry in value}
        if isinstance(value, dict) and depth < _MAX_DEPTH:
            flat.update(_by_path(value, f"{prefix}{key}.", depth + 1))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def _is_parameter(entry: Any) -> bool:
    """BigQuery has no maps, so it writes `[{"key": "a", "value": {"int_value": 1}}]`."""
    return type(entry) is dict and entry.keys() == {"key", "value"} and type(entry["key"]) is str


def _parameter_value(value: Any) -> Any:
    if isinstance(value, dict):
        return next((typed for typed in value.values() if typed is not None), None)
    return value
