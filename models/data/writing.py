"""The two tables as files that read back the same. The file's suffix chooses the format."""

import html
import json
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from models.core.errors import ConfigError, DataError
from models.data.readers import values
from models.data.readers.files import format_suffix, open_file
from models.data.readers.grids import FORMULA_START
from models.data.readers.sheet import map_distinct

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_SUFFIXES = (*_SEPARATORS, ".jsonl", ".ndjson", ".parquet")
_BATCH = 100_000


def check_suffix(path: Path) -> None:
    if format_suffix(path) not in _SUFFIXES:
        raise ConfigError(
            f"cannot tell which format to write {path} in; "
            f"end its name with {', '.join(_SUFFIXES)}, and add .gz to compress it"
        )


def write_events(table: pl.DataFrame, path: Path) -> None:
    micros = (pl.col("timestamp") * 1e6).round().cast(pl.Int64)
    moments = micros.cast(pl.Datetime("us", "UTC"))
    if format_suffix(path) != ".parquet":
        moments = moments.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    _write(table.with_columns(moments, pl.col("event_type").cast(pl.String)), path)


def write_items(table: pl.DataFrame, path: Path) -> None:
    table = table.with_columns(
        _shielded(table["title"], values.decode_entities),
        _shielded(table["brand"], values.decode_entities),
        _shielded(table["description"], values.plain_text),
        pl.col("categories", "tags").list.eval(
            pl.element().str.replace_all(r"&(#?\w+;)", "&amp;$1")
        ),
    )
    if format_suffix(path) in _SEPARATORS:
        table = table.with_columns(
            pl.Series(name, map(_list_cell, table[name].to_list()), pl.String)
            for name in ("categories", "tags")
        )
    _write(table, path)


def _shielded(column: pl.Series, on_reading: Callable[[str], str]) -> pl.Series:
    """Escape the few texts that reading would take for HTML."""

    def shield(text: str) -> str:
        return text if on_reading(text) == text else html.escape(text, quote=False)

    return map_distinct(column, shield, pl.String).alias(column.name)


def _list_cell(entries: list[str]) -> str | None:
    joined = "|".join(entries)
    if entries and values.split_list(joined) != entries:
        return json.dumps(entries, ensure_ascii=False)
    return joined or None


def _write(table: pl.DataFrame, path: Path) -> None:
    """Write aside and rename, so that a failure leaves an earlier file whole."""
    check_suffix(path)
    suffix = format_suffix(path)
    try:
        with TemporaryDirectory(prefix=".writing-", dir=path.parent) as folder:
            aside = Path(folder, path.name)
            with open_file(aside, "wb") as file:
                if suffix == ".parquet":
                    table.write_parquet(file)
                else:
                    for start in range(0, max(table.height, 1), _BATCH):
                        file.write(_lines(table.slice(start, _BATCH), suffix, not start).encode())
            aside.replace(path)
    except OSError as error:
        raise DataError(f"cannot write {path}: {error.strerror or error}") from None


def _lines(rows: pl.DataFrame, suffix: str, with_header: bool) -> str:
    if suffix not in _SEPARATORS:
        return rows.write_ndjson()
    text = pl.col(pl.String).str.replace(f"^({FORMULA_START})", "'$1")
    # With a fourth decimal, nobody can take 1.250 for a thousand and a quarter.
    number = pl.col(pl.Float64).cast(pl.String).str.strip_suffix(".0")
    number = number.str.replace(r"(\.[0-9]{3})$", "${1}0")
    return rows.with_columns(text, number).write_csv(
        separator=_SEPARATORS[suffix], include_header=with_header
    )
