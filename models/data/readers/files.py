"""Each file format, loaded into a sheet of text cells."""

import csv
import gzip
import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from types import NoneType
from typing import IO, Any

import polars as pl

from models.core.errors import ConfigError, DataError
from models.data import parts
from models.data.readers import limits
from models.data.readers.account import FileAccount
from models.data.readers.feeds import FEED, read_feed
from models.data.readers.grids import read_delimited, read_workbook
from models.data.readers.options import ReadOptions
from models.data.readers.sheet import ROW, Sheet

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_ARCHIVE_SUFFIXES = (".zip", ".7z", ".rar", ".tar", ".tgz", ".bz2", ".xz", ".zst")
_LAYOUTS = {".parquet": "Parquet", ".pq": "Parquet"} | dict.fromkeys(JSON_SUFFIXES, "JSON")
_EMPTY = "the file is empty; export it again, with a row of column names above the data"
_BATCH = 20_000  # JSON records that are held as Python objects at a time


def format_suffix(path: Path) -> str:
    """`.csv` for `Orders.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_file(path: Path, mode: str, **text_options: Any) -> IO[Any]:
    """Like `open`, through gzip if the name ends in .gz."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    if opener is gzip.open and "r" in mode:
        limits.check_gzip(path)
    file: IO[Any] = opener(path, mode, **text_options)
    return file


@contextmanager
def explained(path: Path, encoding: str) -> Iterator[None]:
    """Turn whatever keeps a file from being read into a message that names it."""
    try:
        yield
    except UnicodeEncodeError as error:
        cut = ascii(error.object[: error.end][-40:])
        raise DataError(f"{path}: the text {cut} ends in half of a surrogate pair") from None
    except UnicodeError:
        raise DataError(
            f"{path} is not {encoding.removesuffix('-sig').upper()} text; name its encoding, "
            "as in --encoding cp1252 (Excel's CSV) or --encoding utf-16 (Excel's Unicode text)"
        ) from None
    except (OSError, EOFError, zlib.error, csv.Error, pl.exceptions.PolarsError) as error:
        raise DataError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None


def load_sheet(path: Path, role: str, options: ReadOptions) -> Sheet:
    """Read a file of any format, chosen by its name. `role` is "events" or "items"."""
    return joined(list(load_batches(path, role, options)))


def joined(batches: Sequence[Sheet]) -> Sheet:
    table = pl.concat([batch.table for batch in batches], how="diagonal", rechunk=False)
    return replace(batches[0], table=table)


def load_batches(path: Path, role: str, options: ReadOptions) -> Iterator[Sheet]:
    """A part's worth of rows at a time. They share an account, but may differ in columns."""
    suffix = format_suffix(path)
    if suffix in _ARCHIVE_SUFFIXES:
        raise DataError(f"{path} is an archive; unpack it, or compress the file with gzip")
    account = FileAccount(path, role, _LAYOUTS.get(suffix, "workbook"), rows=0)
    stores_numbers = suffix in (".parquet", ".pq", *JSON_SUFFIXES, *_WORKBOOK_SUFFIXES)
    with explained(path, options.encoding):
        if path.is_file() and not path.stat().st_size:
            raise DataError(f"{path}: {_EMPTY}")
        for table in _tables(path, account, options):
            account.rows += table.height
            sheet = Sheet(table, account, "point" if stores_numbers else None)
            if not sheet.names:
                raise sheet.error(_EMPTY)
            sheet.skip(pl.all_horizontal(pl.exclude(ROW).is_null()), "blank row")
            yield sheet


def _tables(path: Path, account: FileAccount, options: ReadOptions) -> Iterator[pl.DataFrame]:
    suffix = format_suffix(path)
    if suffix in (".parquet", ".pq"):
        yield from _read_parquet(path)
    elif suffix in _WORKBOOK_SUFFIXES:
        with open_file(path, "rb") as file:
            yield read_workbook(file.read(), account, options)
    elif suffix in (".xml", ".rss", ".atom"):
        with open_file(path, "rb") as file:
            account.layout = FEED
            yield read_feed(file, path)
    else:
        with open_text(path, options.encoding) as text:
            if suffix in JSON_SUFFIXES:
                batches = parts.in_batches(_read_json(text, path))
                yield from (_blanks_as_null(table) for table, _ in batches)
            else:
                yield from read_delimited(text, account, options)


def open_text(path: Path, encoding: str) -> IO[str]:
    try:
        return open_file(path, "rt", encoding=encoding)
    except LookupError:
        raise ConfigError(f"--encoding {encoding}: unknown; try utf-8, cp1252 or utf-16") from None


def _read_json(text: IO[str], path: Path) -> Iterator[pl.DataFrame]:
    """JSON Lines, or one JSON array. Numbers stay as written, so that `1e5` is not `100000`."""
    decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=_constant).decode

    def record(row: int, line: str) -> Any:
        try:
            return decode(line) if line.strip() else {}
        except (ValueError, RecursionError) as error:
            raise DataError(f"{path}: row {row} is not JSON ({error})") from None

    start = text.readline(limits.MAX_LINE)
    if start.lstrip().startswith("["):
        records = iter(record(1, limits.read_json_array(text, path, start)))
    else:
        lines = limits.bounded_lines(text, path, start)
        records = (record(row, line) for row, line in enumerate(lines, 1))
    yield pl.DataFrame()
    done = 0
    size, all_names = limits.TableSize(path), set[str]()
    while batch := list(islice(records, _BATCH)):
        for row, fields in enumerate(batch, done + 1):
            if not isinstance(fields, dict):
                raise DataError(f"{path}: row {row} is not a JSON object")
        names = dict.fromkeys(chain.from_iterable(batch))
        all_names.update(names)
        limits.check_columns(all_names, path)
        size.add(len(batch), len(all_names), sum(map(len, batch)))
        cells = {name: _cells([fields.get(name) for fields in batch]) for name in names}
        yield pl.DataFrame({ROW: range(done + 1, done + len(batch) + 1), **cells})
        done += len(batch)


def _constant(name: str) -> str | None:
    return None if name == "NaN" else name


def _cells(values: list[Any]) -> pl.Series:
    """Lists, objects and booleans become their JSON."""
    if not set(map(type, values)) <= {str, NoneType}:
        encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
        values = [cell if cell is None or type(cell) is str else encode(cell) for cell in values]
    return pl.Series(values, dtype=pl.String)


def scan_parquet(path: Path) -> tuple[pl.LazyFrame, int]:
    """The table, of which nothing is read yet unless it is gzipped, and its size in bytes."""
    with open_file(path, "rb") as file:
        if path.suffix.lower() == ".gz" or not path.is_file():
            content = file.read()
            return pl.scan_parquet(content), len(content)
    return pl.scan_parquet(path.absolute(), glob=False), path.stat().st_size


def _read_parquet(path: Path) -> Iterator[pl.DataFrame]:
    table, size = scan_parquet(path)
    names = table.collect_schema().names()
    limits.check_columns(names, path)
    rows = table.select(pl.len()).collect().item()
    limits.check_parquet(rows, len(names), size, path)
    for start in range(0, rows or 1, parts.PART_ROWS):
        yield _as_text(table.slice(start, parts.PART_ROWS).collect(), start + 1)


def _as_text(table: pl.DataFrame, first_row: int) -> pl.DataFrame:
    columns = []
    for column in table:
        if column.dtype.is_nested():
            text = _cells(column.to_list())
        elif column.dtype.is_float():
            # A data frame stores whole-number ids as floats once one of them is missing.
            text = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        elif column.dtype == pl.Duration:
            text = column.dt.to_string()
        else:
            text = column.cast(pl.String)
        columns.append(text.alias(column.name))
    return _blanks_as_null(pl.DataFrame(columns).with_row_index(ROW, first_row))


def _blanks_as_null(table: pl.DataFrame) -> pl.DataFrame:
    cell = pl.col(pl.String)
    return table.with_columns(pl.when(cell != "").then(cell))
