"""A clickstream whose fashions change: each product is followed by another, anew every 3 days."""

import numpy as np

from models.data.tables import Item, Shop, table_from_items
from tests.models.planted import START, events_table

DAY, DAYS, PRODUCTS = 86_400, 12, 100


def drifting_shop(sessions):
    rng, rows = np.random.default_rng(0), []
    followers = [rng.permutation(PRODUCTS) for _ in range(DAYS // 3)]
    for session, day in enumerate(np.sort(rng.uniform(0, DAYS - 0.01, sessions))):
        product = rng.integers(PRODUCTS)
        for click in range(3):
            rows.append((f"s{session}", f"p{product}", "view", START + day * DAY + click, None))
            product = followers[int(day // 3)][product]
    items = [Item(f"p{number}") for number in range(PRODUCTS)]
    return Shop(events_table(rows), table_from_items(items))
