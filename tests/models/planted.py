"""A shop with a planted pattern: everyone stays within one family of equally popular products."""

import numpy as np
import polars as pl

from models.data.tables import EVENT_SCHEMA, Item, Shop, table_from_items

FAMILIES, MEMBERS = 150, 6
START = 1_700_000_000.0


def member(family, number):
    return f"p{family}-{number}"


def family_of(item_id):
    return int(item_id.removeprefix("p").removeprefix("new").split("-")[0])


def events_table(rows):
    """Rows of (user, item), then optionally type, time and order."""
    names = ("user_id", "item_id", "event_type", "timestamp", "order_id")
    records = [{"event_type": "purchase", **dict(zip(names, row, strict=False))} for row in rows]
    return pl.DataFrame(records, schema=EVENT_SCHEMA)


def product(item_id, family, number, **fields):
    return Item(
        item_id,
        title=f"family{family} kind{family} model{number}",
        brand=f"brand{family % 10}",
        categories=(f"aisle{family % 3} > shelf{family % 9}",),
        tags=(f"tag{family}",),
        price=10.0 + number,
        **fields,
    )


def planted_shop(users=2400, families=FAMILIES):
    """The first product comes in three sizes, and each tenth family has a new product."""
    items = [product(member(f, n), f, n) for f in range(families) for n in range(MEMBERS)]
    items[:1] = [product(f"p0-0-{size}", 0, 0, group_id="p0-0") for size in "SML"]
    items += [product(f"new{f}", f, MEMBERS) for f in range(0, families, 10)]
    rng, rows = np.random.default_rng(0), []
    for user in range(users):
        numbers = rng.permutation(MEMBERS)[:5]
        kinds = [*rng.permutation(["view", "cart", "purchase", "purchase"]).tolist(), "purchase"]
        for step, (number, kind) in enumerate(zip(numbers, kinds, strict=True)):
            item = member(user % families, number).replace("p0-0", "p0-0-M")
            rows.append((f"shopper-{user}", item, kind, START + user * 100 + step))
    return Shop(events_table(rows), table_from_items(items))
