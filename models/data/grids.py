"""Delimited text and workbooks: grids of cells, in which the header has yet to be found."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import IO

import fastexcel
import polars as pl

from models.data.account import FileAccount, few
from models.data.columns import KNOWN_KEYS, name_key
from models.data.options import ReadOptions
from models.data.sheet import ROW
from models.errors import DataError

_SEPARATORS = {",": "CSV", ";": "CSV with semicolons", "\t": "TSV", "|": "CSV with bars"}
_HEADER_WITHIN = 50  # rows
_MAX_CELL = 1 << 24  # characters
_BATCH = 5_000
# Spreadsheets run a cell that starts with one of these; an apostrophe before it keeps it text.
FORMULA_START = r"'*[=+\-@\t\r]"


def read_delimited(text: IO[str], account: FileAccount, options: ReadOptions) -> pl.DataFrame:
    csv.field_size_limit(_MAX_CELL)
    top = list(islice(text, _HEADER_WITHIN))
    if any("\0" in line for line in top):
        raise UnicodeError
    separator = max(
        _SEPARATORS, key=lambda s: _find_header(list(csv.reader(top, delimiter=s)), options)[0]
    )
    account.layout = _SEPARATORS[separator]
    rows = csv.reader(chain(top, text), delimiter=separator, skipinitialspace=True, strict=True)
    return _table(_explained(rows, account), account, options)


def _explained(rows: Iterable[list[str]], account: FileAccount) -> Iterator[list[str]]:
    number = 0
    try:
        for number, row in enumerate(rows, 1):  # noqa: B007
            yield row
    except csv.Error as error:
        raise DataError(
            f"{account.path}: row {number + 1} has a quotation mark that is not closed or not "
            f"doubled ({error})"
        ) from None


def read_workbook(content: bytes, account: FileAccount, options: ReadOptions) -> pl.DataFrame:
    """The worksheet named after the file's role, or else the one with the most known columns."""
    try:
        book = fastexcel.read_excel(content)
        grids = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in book.sheet_names
        }
    except fastexcel.FastExcelError as error:
        raise DataError(f"cannot read {account.path}: {str(error).splitlines()[0]}") from None
    grids = {name: grid.fill_null("") for name, grid in grids.items()}
    own_names = ("events", "orders") if account.role == "events" else ("items", "products")

    def fitness(name: str) -> tuple[bool, tuple[int, int]]:
        top = grids[name].head(_HEADER_WITHIN).rows()
        return name_key(name) in own_names, _find_header(top, options)[0]

    best = max(grids, key=fitness)
    if others := [repr(name) for name, grid in grids.items() if name != best and grid.height]:
        account.notes.append(f"read the worksheet {best!r}, and not {few(others)}")
    return _table(grids[best].iter_rows(), account, options)


def _find_header(top: Sequence[Sequence[str]], options: ReadOptions) -> tuple[tuple[int, int], int]:
    """How much the best row looks like a header (known names, then width), and its index."""
    known = KNOWN_KEYS | {name_key(name) for name in options.columns.values() if name}
    scores = [(len({name_key(cell) for cell in row} & known), sum(map(bool, row))) for row in top]
    best = max(range(len(top)), key=lambda at: (scores[at][0], -at), default=0)
    if top and not scores[best][0]:
        best = max(range(len(top)), key=lambda at: (scores[at][1], -at))
    return (scores[best] if top else (0, 0)), best


def _table(
    rows: Iterator[Sequence[str]], account: FileAccount, options: ReadOptions
) -> pl.DataFrame:
    top = list(islice(rows, _HEADER_WITHIN))
    if not any(map(any, top)):
        return pl.DataFrame()
    _, at = _find_header(top, options)
    if at:
        account.notes.append(f"the header is row {at + 1}; the rows above it were left out")
    header = [cell.strip().lstrip("\ufeff") for cell in top[at]]
    names = _distinct_names(header)
    rows, done = chain(top[at + 1 :], rows), at + 1
    tables = [pl.DataFrame(schema=dict.fromkeys(names.values(), pl.String))]
    # Small batches keep Python's objects few, whatever the file's size.
    while batch := list(islice(rows, _BATCH)):
        columns = list(zip_longest(header, *batch, fillvalue=""))
        for column in columns[len(header) :]:
            if row := next((row for row, cell in enumerate(column) if cell.strip()), 0):
                raise DataError(
                    f"{account.path}: row {done + row} has more cells than the header; "
                    "put quotation marks around a value that holds the separator"
                )
        cells = {name: columns[place][1:] for place, name in names.items()}
        tables.append(pl.DataFrame(cells, schema=tables[0].schema))
        done += len(batch)
    table = pl.DataFrame([_tidy(column) for column in pl.concat(tables, rechunk=False)])
    nameless = [names[place] for place, name in enumerate(header) if not name]
    table = table.drop(name for name in nameless if table[name].null_count() == table.height)
    table = table.with_row_index(ROW, at + 2)
    repeats = pl.all_horizontal(
        pl.nth(table.get_column_index(names[place])).eq_missing(name)
        for place, name in enumerate(header)
        if name
    )
    if len(header) > 1 and (count := table.select(repeats.sum()).item()):
        account.rows += count
        account.skipped["the header again"] += count
        table = table.filter(~repeats)
    return table


def _distinct_names(header: list[str]) -> dict[int, str]:
    names: dict[int, str] = {}
    taken = set()
    for place, cell in enumerate(header):
        name = cell or f"column {place + 1}"
        names[place] = f"{name} (column {place + 1})" if name in taken else name
        taken.add(name)
    return names


def _tidy(column: pl.Series) -> pl.Series:
    """Drop the spaces around a cell, and what was added to keep a spreadsheet from changing it."""
    column = column.str.strip_chars()
    if column.str.starts_with("'").any():
        column = column.str.replace(f"^'({FORMULA_START})", "$1")
    if column.str.starts_with('="').any():
        column = column.str.replace(r'^="([0-9][^"]*)"$', "$1")
    return column.set(column == "", None)
