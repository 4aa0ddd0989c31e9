"""From a sheet of products to the items table."""

import json
from collections.abc import Callable

import polars as pl

from models.data.item_limits import check_categories, check_tags
from models.data.readers import values
from models.data.readers.columns import ITEM_COLUMNS, match_columns, require
from models.data.readers.options import ReadOptions
from models.data.readers.sheet import ROW, BadValueError, Sheet, map_distinct
from models.data.tables import ITEM_SCHEMA


def name_item_columns(sheet: Sheet, options: ReadOptions) -> None:
    """Give a plain items file's columns the names of their fields; the rest are attributes."""
    matched = match_columns(sheet, ITEM_COLUMNS, options.columns)
    require(sheet, matched, "item_id")
    others = {name: sheet.table[name] for name in sheet.names if name not in matched.values()}
    sheet.keep(matched)
    sheet.parse("attributes", lambda column: map_distinct(column, _checked_object, pl.String))
    if others:
        set_attributes(sheet, others)
        sources = filter(None, [matched.get("attributes"), *others])
        sheet.account.columns["attributes"], sheet.account.unused_columns = ", ".join(sources), []


def set_attributes(sheet: Sheet, columns: dict[str, pl.Series]) -> None:
    """Add these columns to each row's attributes."""
    given = sheet.table["attributes"] if sheet.has("attributes") else [None] * sheet.table.height
    objects = [
        attributes_json(dict(zip(columns, cells, strict=True)) | json.loads(own or "{}"))
        for own, *cells in zip(given, *columns.values(), strict=True)
    ]
    sheet.set(attributes=pl.Series(objects, dtype=pl.String))


def set_paired_attributes(sheet: Sheet, pairs: list[tuple[str, str]]) -> None:
    """Attributes from pairs of columns, in which one holds the name and the other the value."""
    cells = [sheet.table.select(map(sheet.get, pair)).iter_rows() for pair in pairs]
    objects = [
        attributes_json({name or f"Option {n}": value for n, (name, value) in enumerate(row, 1)})
        for row in zip(*cells, strict=True)
    ]
    sheet.credit("attributes", *(name for pair in pairs for name in pair))
    if "attributes" in sheet.account.columns:
        sheet.set(attributes=pl.Series(objects, dtype=pl.String))


def attributes_json(pairs: dict[str, object]) -> str | None:
    texts = {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in pairs.items()
        if value is not None
    }
    return json.dumps(texts, ensure_ascii=False) if texts else None


def _checked_object(text: str) -> str | None:
    try:
        return attributes_json(json.loads(text))
    except (ValueError, AttributeError, RecursionError):
        raise BadValueError(
            text, "is not a JSON object; pass --column attributes= to keep the column as text"
        ) from None


def parse_items(sheet: Sheet, options: ReadOptions) -> tuple[pl.DataFrame, frozenset[str]]:
    """The items of a sheet whose columns are named after fields, and the fields that it gave."""
    sheet.skip(pl.col("item_id").is_null(), "no item id")
    check_ids(sheet, "item_id")
    sheet.skip(~pl.col("item_id").is_last_distinct(), "the same item id is on a later row")
    parse_price(sheet, "price", options)
    for flag in ("in_stock", "published"):
        sheet.parse(flag, values.stock_flags)
    if sheet.has("published"):
        stocked = pl.col("in_stock").fill_null(True) if sheet.has("in_stock") else pl.lit(True)
        sheet.set(in_stock=stocked & pl.col("published").fill_null(True))
        if hidden := (~sheet.table["published"]).sum():
            sheet.note(f"not published, and so out of stock: {hidden:,}")
    parse_item_text(sheet)
    sheet.account.used = sheet.table.height
    return complete_items(sheet.table), frozenset(sheet.names).intersection(ITEM_SCHEMA)


def check_ids(sheet: Sheet, *names: str) -> None:
    for name in filter(sheet.has, names):
        sheet.parse(name, values.checked_ids)
        ids = sheet.table[name].drop_nulls()
        if len(ids) and ids.str.ends_with(".0").all():
            sheet.note(
                f"every {name} ends in .0; ids stay as written, so {ids[0]} is not {ids[0][:-2]}"
            )


def parse_price(sheet: Sheet, name: str, options: ReadOptions) -> None:
    def prices(column: pl.Series) -> pl.Series:
        parsed = values.numbers(column, options.decimal, sheet.decimal)
        if (parsed < 0).any():
            raise BadValueError(column.filter(parsed < 0)[0], "is a negative price")
        return parsed

    sheet.parse(name, prices)


def parse_item_text(sheet: Sheet) -> None:
    """Clean the text fields, and split the categories and tags into lists."""

    def each(name: str, convert: Callable[[str], object], dtype: pl.DataType) -> None:
        sheet.parse(name, lambda c: map_distinct(values.without_placeholders(c), convert, dtype))

    for name in ("title", "brand"):
        each(name, lambda text: values.decode_entities(text).strip() or None, pl.String())
    each("description", lambda text: values.plain_text(text) or None, pl.String())
    each("tags", values.split_list, pl.List(pl.String))
    each("aliases", values.split_list, pl.List(pl.String))
    each("categories", category_paths, pl.List(pl.String))
    for name in ("group_id", "url", "image_url"):
        sheet.parse(name, values.without_placeholders)
    sheet.parse("group_id", values.checked_ids)
    _check_labels(sheet)


def _check_labels(sheet: Sheet) -> None:
    for name, check in (("categories", check_categories), ("tags", check_tags)):
        if sheet.has(name):
            for row, labels in sheet.table.select(ROW, name).drop_nulls().iter_rows():
                try:
                    check(labels)
                except ValueError as error:
                    raise sheet.error(f"row {row}: {error}") from None


def category_paths(text: str, separator: str = "|") -> list[str]:
    """`A>B|C` as `["A > B", "C"]`."""
    paths = values.split_list(text, separator)
    return [" > ".join(filter(None, map(str.strip, path.split(">")))) for path in paths]


def complete_items(table: pl.DataFrame) -> pl.DataFrame:
    """Exactly the columns of the items table, with defaults for what is missing."""
    return (
        table.with_columns(
            pl.lit(None, dtype).alias(name)
            for name, dtype in ITEM_SCHEMA.items()
            if name not in table
        )
        .select(ITEM_SCHEMA.names())
        .with_columns(
            pl.col("categories", "tags", "aliases").fill_null([]),
            pl.col("in_stock").fill_null(True),
        )
    )
