"""WooCommerce's product export."""

import polars as pl

from models.data.readers import values
from models.data.readers.columns import find_column, has_columns, keep_columns
from models.data.readers.items import category_paths, set_paired_attributes
from models.data.readers.options import ReadOptions
from models.data.readers.sheet import Sheet, map_distinct
from models.data.readers.vendors.sales import apply_sale_prices

OFF_SHELF = ("hidden", "search")  # the catalogue visibilities of a product that is not listed
_COLUMNS = {
    "item_id": "sku",
    "id": "",
    "group_id": "parent",
    "title": "name",
    "description": "",
    "short_description": "",
    "brand": "brands",
    "categories": "",
    "tags": "",
    "price": "regular price",
    "sale_price": "",
    "sale_from": "date sale price starts",
    "sale_to": "date sale price ends",
    "in_stock": "",
    "published": "",
    "visibility": "visibility in catalog",
    "url": "external url",
    "image_url": "images",
}
_INHERITED = ("title", "description", "brand", "categories", "tags", "image_url")


def is_product_export(sheet: Sheet) -> bool:
    return has_columns(sheet, "id, sku", "type", "regular price, visibility in catalog")


def name_product_columns(sheet: Sheet, options: ReadOptions) -> None:
    """One item for each simple product and each variation; a variable product is a group."""
    pairs: list[tuple[str, str]] = []
    while find_column(sheet, name := f"attribute {len(pairs) + 1} name"):
        pairs.append((name, name.replace("name", "values")))
    names = _COLUMNS | {name: "" for pair in pairs for name in pair}
    # Variations name their parent by these two, whichever column is chosen as the item id.
    keys = sheet.table.select(**{n: sheet.get(find_column(sheet, n) or n) for n in ("sku", "id")})
    keep_columns(sheet, "WooCommerce products", names, options)
    sheet.set(**keys.to_dict())
    _name_items(sheet)
    _read_text(sheet)
    _read_visibility(sheet)
    _join_variations(sheet)
    apply_sale_prices(sheet, options)
    set_paired_attributes(sheet, pairs)
    sheet.parse_lists("tags", lambda text: values.split_list(text, ","))
    sheet.parse_lists("categories", lambda text: category_paths(text, ","))


def _name_items(sheet: Sheet) -> None:
    sku, number = sheet.get("item_id"), sheet.get("id")
    taken = number.is_in(sku.drop_nulls().implode())
    sheet.set(item_id=sku.fill_null(pl.when(taken).then("id:" + number).otherwise(number)))
    sheet.credit("item_id", "id")


def _read_text(sheet: Sheet) -> None:
    if sheet.has("description") or sheet.has("short_description"):
        both = pl.coalesce(sheet.get("description"), sheet.get("short_description"))
        # The export spells a line break as a backslash and an n.
        sheet.set(description=both.str.replace_all(r"\n", " ", literal=True))
        sheet.credit("description", "short_description")
    if sheet.has("image_url"):
        sheet.set(image_url=pl.col("image_url").str.replace(r",(?:\s|https?:).*", ""))
    if sheet.has("brand"):
        sheet.set(brand=pl.col("brand").str.replace_all(r"\,", ",", literal=True))


def _read_visibility(sheet: Sheet) -> None:
    if sheet.has("published") or sheet.has("visibility"):
        # 1 is published, 0 private, -1 a draft and 2 waiting for review.
        sheet.set(published=sheet.get("published").replace("2", "0"))
        sheet.parse("published", values.stock_flags)
        off_shelf = sheet.get("visibility").str.to_lowercase().is_in(OFF_SHELF)
        sheet.set(published=pl.col("published").fill_null(True) & ~off_shelf.fill_null(False))
        sheet.credit("published", "visibility")


def _join_variations(sheet: Sheet) -> None:
    """A variation names its parent by SKU or as `id:123`, and lacks most of the parent's text."""
    if not sheet.has("group_id"):
        return
    keys = sheet.table.select("sku", by_number="id:" + sheet.get("id"))
    places = {key: place for place, row in enumerate(keys.iter_rows()) for key in row}
    parents = sheet.table.select(
        pl.all().gather(map_distinct(sheet.table["group_id"], places.get, pl.Int64))
    )
    for name in filter(sheet.has, _INHERITED):
        sheet.set(**{name: sheet.table[name].fill_null(parents[name])})
    if sheet.has("published"):
        sheet.set(published=sheet.table["published"] & parents["published"].fill_null(True))
    sheet.set(group_id=parents["item_id"].fill_null(sheet.table["group_id"]))
    is_parent = pl.col("item_id").is_in(pl.col("group_id").drop_nulls().implode())
    sheet.skip(is_parent, "a variable product, whose variations are the items")
