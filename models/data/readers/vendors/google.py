"""Google Merchant Center product feeds, from XML or from tab-separated text."""

import polars as pl

from models.data.readers.columns import has_columns, keep_columns
from models.data.readers.feeds import FEED
from models.data.readers.items import category_paths, set_attributes
from models.data.readers.options import ReadOptions
from models.data.readers.sheet import Sheet
from models.data.readers.vendors.sales import apply_sale_prices

_ATTRIBUTES = ("color", "size", "material", "pattern", "gender", "age_group", "condition")
_COLUMNS = {
    "item_id": "id",
    "group_id": "item group id",
    "title": "",
    "description": "",
    "brand": "",
    "categories": "product type",
    "google_product_category": "",
    "tags": "",
    "price": "",
    "sale_price": "",
    "sale_from": "sale price effective date",
    "in_stock": "availability",
    "url": "link",
    "image_url": "image link",
    **dict.fromkeys(_ATTRIBUTES, ""),
}


def is_product_export(sheet: Sheet) -> bool:
    own_names = "image link, google product category, sale price effective date"
    return sheet.account.layout == FEED or (
        has_columns(sheet, "id, g:id", "availability, g:availability")
        and has_columns(sheet, f"{own_names}, link, g:link")
    )


def name_product_columns(sheet: Sheet, options: ReadOptions) -> None:
    bare = {name: name.removeprefix("g:") for name in sheet.names}
    sheet.table = sheet.table.rename({old: new for old, new in bare.items() if not sheet.has(new)})
    keep_columns(sheet, "Google Merchant feed", _COLUMNS, options)
    sheet.set(item_id=sheet.get("item_id"))
    if sheet.has("sale_from"):
        # The sale's dates are one ISO 8601 interval, start/end.
        dates = pl.col("sale_from").str.split_exact("/", 1).struct
        sheet.set(sale_from=dates[0].str.strip_chars(), sale_to=dates[1].str.strip_chars())
    apply_sale_prices(sheet, options)
    if sheet.has("categories") or sheet.has("google_product_category"):
        sheet.set(categories=sheet.get("categories"))
        sheet.parse_lists("categories", _own_paths)
        sheet.parse_lists("google_product_category", _google_path)
        sheet.join_lists("categories", "google_product_category")
    if given := [name for name in _ATTRIBUTES if sheet.has(name)]:
        set_attributes(sheet, {name: sheet.table[name] for name in given})
        sheet.credit("attributes", *given)


def _own_paths(text: str) -> list[str]:
    """A comma may separate paths, or be part of a name such as `Food, Drink > Tea`."""
    several = "," in text and all(">" in path for path in text.split(","))
    return category_paths(text, "," if several else "|")


def _google_path(text: str) -> list[str]:
    """A category given as a taxonomy number is dropped, since it has no words to match."""
    return [] if text.isdigit() else category_paths(text)
