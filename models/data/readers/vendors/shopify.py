"""Shopify's product and order exports, under the old column names and the current ones."""

import json
from collections import defaultdict
from collections.abc import Iterable

import polars as pl

from models.data.readers import values
from models.data.readers.columns import has_columns, keep_columns
from models.data.readers.items import category_paths, set_paired_attributes
from models.data.readers.options import ReadOptions
from models.data.readers.sheet import Sheet, map_distinct

NO_OPTIONS = "Default Title"  # the one option value of a product that has none
_OPTIONS = [(f"option{n} name", f"option{n} value") for n in (1, 2, 3)]
_PRODUCT_COLUMNS = {
    "item_id": "variant sku; sku",
    "group_id": "handle; url handle",
    "title": "",
    "description": "body html",
    "brand": "vendor",
    "categories": "product category; standardized product type",
    "type": "custom product type",
    "tags": "",
    "price": "variant price",
    "in_stock": "variant inventory qty; inventory quantity",
    "tracker": "variant inventory tracker; inventory tracker",
    "policy": "variant inventory policy; continue selling when out of stock; inventory policy",
    "published": "published on online store",
    "status": "",
    "image_url": "image src; product image url",
    "variant_image": "variant image url",
    **{name: "" for pair in _OPTIONS for name in pair},
}
# The export gives these on a product's first row only.
_PRODUCT_WIDE = ["title", "description", "brand", "categories", "type", "tags", "published"]
_PRODUCT_WIDE += ["status", "image_url", *(name for name, _ in _OPTIONS)]

_ORDER_COLUMNS = {
    "user_id": "email",
    "item_id": "lineitem sku",
    "timestamp": "created at",
    "order_id": "name",
    "quantity": "lineitem quantity",
    "cancelled_at": "canceled at",
    "order_status": "financial status",
    "title": "lineitem name",
    "price": "lineitem price",
    "brand": "vendor",
}


def variant_id(handle: str, sku: str | None, options: Iterable[str | None]) -> str:
    """The SKU, or else `handle/option/option`. Pass no SKU if another variant has it too."""
    return sku or "/".join([handle, *(o for o in options if o and o != NO_OPTIONS)])


def is_for_sale(in_stock: bool, *, tracked: bool, policy: str | None) -> bool:
    """A variant also sells when its stock is not tracked, or may go below zero."""
    return in_stock or not tracked or (policy or "").lower() in ("continue", "true")


def is_product_export(sheet: Sheet) -> bool:
    return has_columns(
        sheet, "handle, url handle", "option1 value, variant price, variant sku"
    ) or (has_columns(sheet, "url handle", "title"))


def is_order_export(sheet: Sheet) -> bool:
    return has_columns(sheet, "name", "lineitem name, lineitem sku")


def name_product_columns(sheet: Sheet, options: ReadOptions) -> None:
    """One item for each variant, in the group of its handle."""
    keep_columns(sheet, "Shopify products", _PRODUCT_COLUMNS, options)
    handle = sheet.get("group_id")
    sheet.skip(handle.is_null(), "no handle")
    own = ["item_id", "title", "price", *(value for _, value in _OPTIONS)]
    sheet.set(is_image=pl.all_horizontal(sheet.get(name).is_null() for name in own))
    sheet.fill_within("group_id", _PRODUCT_WIDE)
    sheet.skip(pl.col("is_image"), "a further image of a product")

    for name, value in _OPTIONS:
        # Shopify gives a product without options this placeholder.
        real = sheet.get(value) != "Default Title"
        sheet.set(**{name: sheet.get(name), value: pl.when(real).then(sheet.get(value))})
    set_paired_attributes(sheet, _OPTIONS)
    _name_variants(sheet)
    _read_stock(sheet)
    _read_labels(sheet)
    if sheet.has("image_url") or sheet.has("variant_image"):
        sheet.set(image_url=pl.coalesce(sheet.get("variant_image"), sheet.get("image_url")))
        sheet.credit("image_url", "variant_image")
    sheet.set(url="/products/" + handle)


def _name_variants(sheet: Sheet) -> None:
    sku, handle = _sku(sheet), pl.col("group_id")
    parts = [handle, *(pl.col(value) for _, value in _OPTIONS)]
    spelt_out = pl.concat_str(parts, separator="/", ignore_nulls=True)
    names_another = sku.is_in(handle.implode()) & (sku != handle)
    sheet.set(by_sku=sku.is_not_null() & sku.is_unique() & ~names_another)
    sheet.set(item_id=pl.when("by_sku").then(sku).otherwise(spelt_out))
    if others := (~sheet.table["by_sku"]).sum():
        sheet.note(f"variants without a SKU of their own, named handle/option/option: {others:,}")


def _sku(sheet: Sheet) -> pl.Expr:
    # Shopify puts an apostrophe before digits, so that spreadsheets keep leading zeros.
    return sheet.get("item_id").str.replace("^'([0-9])", "$1")


def _read_stock(sheet: Sheet) -> None:
    if sheet.has("in_stock"):
        sheet.parse("in_stock", values.stock_flags)
        untracked = pl.col("tracker").is_null() if sheet.has("tracker") else pl.lit(False)
        sells_on = sheet.get("policy").str.to_lowercase().is_in(["continue", "true"])
        sheet.set(in_stock=untracked | sells_on.fill_null(False) | pl.col("in_stock"))
    else:
        sheet.note("the export has no inventory quantities, so no variant counts as sold out")
    if sheet.has("published") or sheet.has("status"):
        sheet.set(published=sheet.get("published"))
        sheet.parse("published", values.stock_flags)
        active = (sheet.get("status").str.to_lowercase() == "active").fill_null(True)
        sheet.set(published=active & pl.col("published").fill_null(True))
    sheet.credit("in_stock", "tracker", "policy")
    sheet.credit("published", "status")


def _read_labels(sheet: Sheet) -> None:
    sheet.parse_lists("tags", lambda text: values.split_list(text, ","))
    if sheet.has("categories") or sheet.has("type"):
        sheet.set(categories=sheet.get("categories").replace("Uncategorized", None))
        for name in ("categories", "type"):
            sheet.parse_lists(name, category_paths)
        sheet.join_lists("categories", "type")


def name_order_columns(sheet: Sheet, options: ReadOptions, items: pl.DataFrame | None) -> None:
    """A line names its variant by SKU, or else as `Title - Option / Option`."""
    keep_columns(sheet, "Shopify orders", _ORDER_COLUMNS, options)
    sku, name = _sku(sheet), sheet.get("title")
    if items is None:
        if unjoined := sheet.table.select((sku.is_null() & name.is_not_null()).sum()).item():
            sheet.note(
                f"lines without a SKU, whose name is their item id: {unjoined:,}; "
                "pass the products export as --items to join them to products"
            )
        sheet.set(item_id=sku.fill_null(name))
        return
    ids = _ids_by_line_name(items)

    def named_item(line: str) -> str | None:
        # A line whose variant has been removed still joins its product.
        return ids.get(line) or ids.get(line.rpartition(" - ")[0])

    by_name = map_distinct(sheet.table.with_columns(title=name)["title"], named_item, pl.String)
    by_sku = pl.when(sku.is_in(items["item_id"].implode())).then(sku)
    sheet.set(item_id=pl.coalesce(by_sku, pl.lit(by_name), sku, name))
    sheet.credit("item_id", "title")


def _ids_by_line_name(items: pl.DataFrame) -> dict[str, str]:
    """A name that two products share joins neither."""
    found = defaultdict(set)
    rows = items.drop_nulls("title").select("item_id", "group_id", "title", "attributes")
    for item_id, group_id, title, attributes in rows.iter_rows():
        chosen = " / ".join(json.loads(attributes or "{}").values())
        if chosen:
            found[f"{title} - {chosen}"].add(item_id)
        found[title].add(group_id if chosen and group_id else item_id)
    return {name: ids.pop() for name, ids in found.items() if len(ids) == 1}
