"""Small shops whose right lists are known, and short ways to ask about them."""

import numpy as np

from models.data.tables import Item, Shop, table_from_items
from models.ranking.placements import BUILT_IN
from models.ranking.recommender import Recommender
from models.ranking.request import Entry, Query
from models.training.pipeline import Job, train_bundle
from models.training.settings import default_settings
from tests.models.planted import START, events_table
from tests.tiny import quiet_run

DAY = 86_400
NOW = START + 400 * DAY
COLOURS = ("Red", "Green", "Blue", "Pink", "Ivory", "Orange")
STYLES = ("Alpha", "Bravo", "Delta", "Echo", "Hotel", "India", "Kilo", "Lima", "Oscar", "Romeo")
KINDS = {"Tent": 200, "Lantern": 20, "Coffee": 10, "Mug": 8, "Scarf": 30}
GOES_WITH = {"Tent": "Lantern", "Coffee": "Mug"}


def trained(shop, folder, **fields):
    models = ["rules" if len(shop.events) else "popular"]
    # With fixed weights in the ranker, a list follows from the shop's counts alone.
    settings = default_settings().changed({"blend": {"cases": 0}})
    return Recommender.load(
        train_bundle(Job(shop, settings, models, **fields), folder, quiet_run())
    )


def camping_shop():
    """Tents sell with lanterns, once. Coffee sells with mugs, and again every 20 days.

    Clocks come in six colours that are bought together. Each kind has one product with no event.
    """
    items = [
        Item(f"{kind}-{n}", f"{style} {kind}", f"brand{n % 3}", categories=(kind,), price=price + n)
        for kind, price in KINDS.items()
        for n, style in enumerate(STYLES)
    ]
    items += [Item(f"clock-{c}", f"Alarm Clock Bakelike {c}", price=4.0) for c in COLOURS]
    items += [Item("clock-twin", "ALARM CLOCK  BAKELIKE RED", price=4.0)]
    items += [Item("sideboard", "Oak Sideboard", price=165.0), Item("old", "Paper Fan", price=2.0)]
    rng, rows = np.random.default_rng(0), []

    def order(user, day, *products):
        number = f"o{len(rows)}"
        rows.extend((user, name, "purchase", START + day * DAY, number) for name in products)

    def any_of(kind):
        return f"{kind}-{rng.integers(len(STYLES) - 1)}"

    for number in range(300):
        user, day = f"u{number}", 200 + number % 120
        order(user, day + rng.integers(60) + 0.3, any_of("Tent"), any_of("Lantern"))
        coffee = any_of("Coffee")
        order(user, day + 5, coffee, any_of("Mug"))
        order(user, day + 25, coffee)
        order(user, day + 45, coffee)
        clocks = [f"clock-{c}" for c in rng.choice([*COLOURS, "twin"], 3, replace=False)]
        order(user, day + rng.integers(60) + 0.6, *clocks, any_of("Scarf"))
    for number in range(40):
        order(f"early{number}", number, "old", "clock-Red", "clock-Green")
    order("odd", 370, "clock-Red", "sideboard")
    return Shop(events_table(rows), table_from_items(items))


def snow_shop():
    """A catalogue with sizes, and no events."""
    kinds = (
        "Gloves",
        "Goggles",
        "Snowboards",
        "Snowboard Boots",
        "Ski Boots",
        "Snowboard Bindings",
    )
    items = [
        Item(
            f"{kind}-{n}/{size}",
            style + kind.replace(" ", "").lower(),
            f"brand{n % 2}",
            categories=(kind,),
            tags=("winter",),
            group_id=f"{kind}-{n}",
            attributes={"Size": size, "margin": str(n / 10)},
            in_stock=(n, size) != (3, "Large"),
        )
        for kind in kinds
        for n, style in enumerate(STYLES)
        for size in (("XSmall", "Medium", "Large") if kind == "Gloves" else ("One",))
    ]
    return Shop(events_table([]), table_from_items(items))


def event(item_id, kind="view", days_ago=0.0):
    return Entry(item_id, kind, NOW - days_ago * DAY)


def asked(placement, *history, k=None, **fields):
    return BUILT_IN[placement].query(Query(NOW, history, **fields), k)


def shown(recommender, query):
    return [found.item.item_id for found in recommender.recommend(query).items]


def kinds_of(item_ids):
    return [item_id.partition("-")[0] for item_id in item_ids]
