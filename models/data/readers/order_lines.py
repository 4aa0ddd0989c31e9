"""Builds a catalogue from an events file, when there is no items file."""

import polars as pl

from models.data.readers.account import few
from models.data.readers.items import complete_items, parse_item_text
from models.data.readers.sheet import ROW, Sheet

ITEM_FIELDS = ("title", "price", "brand", "categories", "tags", "group_id", "url", "image_url")
_RECENT_LINES = 25  # an item's price is the median of this many
_CHARGE = (
    r"(?i)^(?:(?:\w+ )?postage|shipping|carriage|delivery|freight|discount|tip|manual|\w+ fees?"
    r"|(?:shipping|delivery|handling|service|payment|bank) (?:cost|charge)s?)$"
)


def skip_charges(sheet: Sheet) -> None:
    """Skip postage and fees, which are on many orders and would lead everyone's list."""
    if sheet.has("title"):
        lines = sheet.table.filter(pl.col("title").str.contains(_CHARGE))
        # A charge's id may also be on lines without a title; a product's has other titles.
        titled = sheet.table.filter(pl.col("item_id").is_in(lines["item_id"].unique().implode()))
        shares = titled.group_by("item_id").agg(pl.col("title").str.contains(_CHARGE).mean())
        charges = shares.filter(pl.col("title") > 0.5)["item_id"].implode()
        titles = lines.filter(pl.col("item_id").is_in(charges))["title"].unique(maintain_order=True)
        reason = f"a charge and not a product ({few(titles.to_list())})"
        sheet.skip(pl.col("item_id").is_in(charges), reason)


def items_of_lines(sheet: Sheet) -> tuple[pl.DataFrame, frozenset[str]]:
    """Each item's commonest text and recent median price, since single lines carry typing
    mistakes, notes and discounts."""
    fields = [name for name in ITEM_FIELDS if sheet.has(name)]
    items = sheet.table.select(ROW, "item_id").unique("item_id", keep="first", maintain_order=True)
    for name in fields:
        lines = sheet.table.lazy().select("item_id", name, "timestamp", ROW).drop_nulls(name)
        if name == "price":
            recent = pl.col("price").sort_by("timestamp", ROW).tail(_RECENT_LINES)
            usual = lines.filter(pl.col("price") > 0).group_by("item_id")
            found = usual.agg(recent.quantile(0.5, "lower"))
        else:
            counts = lines.group_by("item_id", name).agg(pl.len(), pl.col(ROW).max())
            found = counts.group_by("item_id").agg(pl.col(name).sort_by("len", ROW).last())
        items = items.join(found.collect(), on="item_id", how="left", maintain_order="left")
    catalogue = Sheet(items, sheet.account)
    parse_item_text(catalogue)
    if fields:
        sheet.note(f"the catalogue is the {items.height:,} items of these rows")
    return complete_items(catalogue.table), frozenset(["item_id", *fields])
