"""Files that are each past one limit: for every case its name, its content and the refusal."""

import gzip
import io
import json
import zipfile

import polars as pl

from tests.models.data.readers.workbooks import workbook

LONG = 20_000_001


def _with_cell_at(place, row):
    original, changed = io.BytesIO(workbook(items=[["item_id"], ["a"]])), io.BytesIO()
    cell = f'<row r="{row}"><c r="{place}{row}"><v>1</v></c></row></sheetData>'
    with zipfile.ZipFile(original) as source, zipfile.ZipFile(changed, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).decode().replace("</sheetData>", cell))
    return changed.getvalue()


def _gzip_of_4_gb(pattern):
    return gzip.compress(b"item_id\n") + gzip.compress(pattern * 4_000_000) * 1000


def _parquet(table):
    content = io.BytesIO()
    table.write_parquet(content)
    return content.getvalue()


def _item(column, labels):
    return f"item_id,{column}\na,{'|'.join(labels)}\n"


def _records(columns, rows):
    return "".join(json.dumps({f"c{n % columns}": 1}) + "\n" for n in range(rows))


def _feed(columns, rows):
    items = (f"<item><c{n % columns}>1</c{n % columns}></item>" for n in range(rows))
    return f"<rss>{''.join(items)}</rss>"


def _nested_entities():
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    return f'<!DOCTYPE rss [<!ENTITY e0 "text">{entities}]><rss><item><id>&e10;</id></item></rss>'


def _header(columns):
    return ",".join(["item_id", *(f"c{n}" for n in range(columns - 1))]) + "\n"


OVERSIZED = {
    "last-cell.xlsx": (lambda: _with_cell_at("XFD", 1_048_576), "within 500 MB of memory"),
    "far-cell.xlsx": (lambda: _with_cell_at("CZ", 1_000_000), "within 500 MB of memory"),
    "one-line.csv.gz": (lambda: _gzip_of_4_gb(b"a"), "over 200 times its size"),
    "blank-lines.jsonl.gz": (lambda: _gzip_of_4_gb(b"\n"), "over 200 times its size"),
    "zeros.parquet.gz": (lambda: _gzip_of_4_gb(b"\0"), "over 200 times its size"),
    "first-line.csv": (lambda: "a" * LONG, "a line of over 20,000,000"),
    "late-line.csv": (lambda: "item_id\n" + "a\n" * 60 + "a" * LONG, "a line of over 20,000,000"),
    "long-line.jsonl": (lambda: '{"item_id": "' + "a" * LONG, "a line of over 20,000,000"),
    "wide.csv": (lambda: "item_id" + "," * 2_000_000, "over 5,000 columns"),
    "wide.jsonl": (lambda: _records(5001, 5001), "over 5,000 columns"),
    "wide.xml": (lambda: _feed(5001, 5001), "over 5,000 columns"),
    "long-name.csv": (lambda: "item_id," + "(" * 100_000, "a column name of over 1,000"),
    "sparse.csv": (lambda: _header(500) + "a\n" * 100_000, "nearly all empty"),
    "sparse.jsonl": (lambda: _records(4000, 20_000), "nearly all empty"),
    "sparse.xml": (lambda: _feed(4000, 20_000), "nearly all empty"),
    "entities.xml": (_nested_entities, "amplification"),
    "repeats.parquet": (
        lambda: _parquet(pl.select(item_id=pl.repeat(True, 50_000_000))),
        "100 cells a byte",
    ),
    "deep-categories.csv": (
        lambda: _item("categories", (f"{n}" + ">a" * 498 for n in range(1000))),
        "row 2: a category may be 20 levels deep",
    ),
    "many-levels.csv": (
        lambda: _item("categories", (f"{n}>a>b>c" for n in range(1000))),
        "3,000 levels in all",
    ),
    "many-categories.csv": (lambda: _item("categories", map(str, range(1001))), "1,000 categories"),
    "many-tags.csv": (lambda: _item("tags", map(str, range(1001))), "1,000 tags"),
}


def save(name, content, folder):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
