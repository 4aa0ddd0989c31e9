from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree

import polars as pl
import pytest

from models.data.sample import sample_shop
from models.data.tables import EVENT_SCHEMA, EVENT_TYPES, ITEM_SCHEMA


@pytest.mark.parametrize(("users", "products"), [(150, 60), (1500, 300)])
def test_the_shop_has_everything_that_the_demo_shows(users, products):
    shop = sample_shop(users=users, products=products)
    assert (shop.events.schema, shop.items.schema) == (EVENT_SCHEMA, ITEM_SCHEMA)
    items = shop.items.with_columns(product=pl.coalesce("group_id", "item_id"))
    events = shop.events.join(items, on="item_id", validate="m:1")
    assert events.height == shop.events.height
    assert items["product"].n_unique() == products
    assert events["product"].n_unique() == products * 0.95
    assert events["user_id"].n_unique() == users
    assert set(events["event_type"]) == set(EVENT_TYPES)
    assert (events["order_id"].is_not_null() == (events["event_type"] == "purchase")).all()
    assert not items["in_stock"].all() and items["group_id"].is_not_null().any()


def test_the_seed_alone_decides_the_shop():
    first, again, other = (sample_shop(seed, 50, 30) for seed in (1, 1, 2))
    assert first.events.equals(again.events) and first.items.equals(again.items)
    assert not first.events.equals(other.events)


def test_orders_hold_things_that_go_together():
    orders = sample_shop().events.drop_nulls("order_id").group_by("order_id")
    baskets = orders.agg(pl.col("item_id").str.join(" "))["item_id"]
    has_board = baskets.str.contains("chopping-board")
    assert has_board.filter(baskets.str.contains("knife")).mean() > 5 * has_board.mean()


def test_every_product_has_a_page_and_a_drawing_in_its_own_colour():
    served = Path(__file__).parents[3] / "service"
    for item in sample_shop(users=1).items.iter_rows(named=True):
        page, picture = urlsplit(item["url"]), urlsplit(item["image_url"])
        assert (served / page.path.lstrip("/")).is_file()
        assert page.query == f"item={item['item_id']}"
        drawing = ElementTree.parse(served / picture.path.lstrip("/"))
        assert drawing.find(f"*[@id='{picture.fragment}']") is not None
        assert f"#{picture.fragment}:target" in drawing.findtext("{*}style")
        assert picture.fragment.replace("-", " ") in item["title"].lower()
