"""The other names of items, such as a variant's number, a former SKU or a barcode.

An item's or a group's own id always wins against an alias. An alias that several variants of one
product share names that product, and one that two products share names neither.
"""

from collections.abc import Iterable, Sequence

import polars as pl

from models.data.tables import Item

MAX_ALIASES = 100  # of one item


def named_by(holders: Sequence[Item]) -> str | None:
    """The item id or group id that an alias of just these items stands for."""
    if len(holders) == 1:
        return holders[0].item_id
    products = {item.product_id for item in holders}
    return products.pop() if len(products) == 1 else None


def joined_aliases(held: Iterable[str], added: Iterable[str]) -> tuple[str, ...]:
    """Past the limit, the earliest go."""
    return tuple(dict.fromkeys([*held, *added]))[-MAX_ALIASES:]


def with_resolved_items(events: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """The events, with each alias replaced by the id that it stands for."""
    own_ids = pl.concat([items["item_id"], items["group_id"].drop_nulls()])
    product = pl.coalesce("group_id", "item_id")
    named = pl.when(pl.col("item_id").n_unique() == 1).then(pl.col("item_id").first())
    aliases = (
        items.filter(pl.col("aliases").list.len() > 0)
        .select("item_id", "group_id", "aliases")
        .explode("aliases")
        .filter(~pl.col("aliases").is_in(own_ids.implode()))
        .group_by("aliases")
        .agg(named=named.otherwise(product.first()), products=product.n_unique())
        .filter(products=1)
    )
    if aliases.is_empty():
        return events
    return events.with_columns(pl.col("item_id").replace(aliases["aliases"], aliases["named"]))
