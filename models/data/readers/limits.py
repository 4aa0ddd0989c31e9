"""Limits that keep a small or damaged file from filling the memory.

None limits an honest file's number of rows: each bounds how far a file may expand when read.
"""

import gzip
import io
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from models.core.errors import DataError

MB = 1_000_000
MAX_LINE = 20 * MB  # characters
MAX_JSON_ARRAY = 250 * MB  # characters; an array is parsed whole, at about ten times its size
MAX_COLUMNS = 5000
MAX_COLUMN_NAME = 1000  # characters
# Exports shrink by 5 to 50 times, and a file of one repeated byte by 1,000.
MAX_GZIP_RATIO, GZIP_ALLOWANCE = 200, 20 * MB
# A table has a cell for every row and column, however few of them the file spells out.
MAX_CELLS_PER_VALUE, CELL_ALLOWANCE = 100, 10_000_000


def check_gzip(path: Path) -> None:
    """Unpack the file without keeping it, which is many times faster than reading its rows."""
    with path.open("rb") as packed, gzip.open(packed) as unpacked:
        while unpacked.read(MB):
            if unpacked.tell() > GZIP_ALLOWANCE + MAX_GZIP_RATIO * packed.tell():
                raise DataError(
                    f"{path} unpacks to over {MAX_GZIP_RATIO} times its size, which is the limit; "
                    "if that is as intended, unpack it first"
                )


def bounded_lines(text: IO[str], path: Path, start: str = "") -> Iterator[str]:
    """The remaining lines. `start` is the beginning of the first, if that was read already."""
    while line := start + ("" if start.endswith("\n") else text.readline(MAX_LINE + 1)):
        if len(line) > MAX_LINE:
            raise DataError(f"{path} has a line of over {MAX_LINE:,} characters, the limit")
        start = ""
        yield line


def read_block(text: IO[str], path: Path, size: int) -> list[str]:
    """The whole lines that start within the next `size` characters."""
    lines = io.StringIO(text.read(size)).readlines()
    if lines:
        lines[-1] = next(bounded_lines(text, path, lines[-1]))
    return lines


def read_json_array(text: IO[str], path: Path, start: str) -> str:
    """The whole text, of which `start` was read already."""
    parts, length = [start], len(start)
    while part := text.read(MB):
        parts.append(part)
        length += len(part)
        if length > MAX_JSON_ARRAY:
            raise DataError(
                f"{path} is a JSON array of over {MAX_JSON_ARRAY:,} characters, the limit; "
                "save it as JSON Lines"
            )
    return "".join(parts)


def check_columns(names: Collection[str], path: Path) -> None:
    if len(names) > MAX_COLUMNS:
        raise DataError(f"{path} has over {MAX_COLUMNS:,} columns, the limit")
    if any(len(name) > MAX_COLUMN_NAME for name in names):
        raise DataError(
            f"{path} has a column name of over {MAX_COLUMN_NAME:,} characters, the limit"
        )


@dataclass
class TableSize:
    """Counts a table's rows before they are built, and refuses a huge one that is nearly empty."""

    path: Path
    rows: int = 0
    values: int = 0

    def add(self, rows: int, columns: int, values: int) -> None:
        """Add `rows` that spell out `values` cells, to a table that is now `columns` wide."""
        self.rows += rows
        self.values += values
        if self.rows * columns > CELL_ALLOWANCE + MAX_CELLS_PER_VALUE * self.values:
            raise DataError(
                f"{self.path} spans {self.rows:,} rows and {columns:,} columns, nearly all empty; "
                f"the limit is {MAX_CELLS_PER_VALUE} cells for each one that is filled"
            )


def check_parquet(rows: int, columns: int, size: int, path: Path) -> None:
    """Parquet can store a billion equal values in a few bytes."""
    if rows * columns > CELL_ALLOWANCE + MAX_CELLS_PER_VALUE * size:
        raise DataError(
            f"{path} packs {rows * columns:,} cells into {size:,} bytes; "
            f"the limit is {MAX_CELLS_PER_VALUE} cells a byte"
        )
