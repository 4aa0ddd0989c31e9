"""The fallbacks of a bundle that has no orders or no text."""

import pytest

from models.bundle.manifest import Bundle
from models.data.tables import Item
from models.ranking.recommender import Recommender
from models.ranking.widgets import WidgetQuery, bought_together, counts_by_row, similar


@pytest.fixture(scope="module")
def recommender(artifacts):
    return Recommender.load(Bundle.current(artifacts))


def test_without_orders_behaviour_stands_in(recommender):
    seed = recommender.catalogue.product_id(recommender.popularity.argmax())
    answer = bought_together(recommender, None, WidgetQuery([seed], k=3))
    assert [item.source for item in answer.items] == ["behavior"] * 3


def test_without_text_a_new_item_finds_its_shelf(recommender):
    shelf = recommender.catalogue.variants(0)[0].categories
    catalogue = recommender.catalogue.changed([Item("new", categories=shelf)], [])
    answer = similar(recommender.with_catalogue(catalogue), WidgetQuery(["new"], k=2))
    assert [(found.source, found.item.categories) for found in answer.items] == [
        ("category", shelf)
    ] * 2


def test_variants_trend_together(recommender):
    caps = [Item(f"cap-{size}", group_id="cap") for size in "SM"]
    recommender = recommender.with_catalogue(recommender.catalogue.changed(caps, []))
    counts = counts_by_row(recommender, {"cap-S": 1, "cap-M": 2, "cap": 4, "unknown": 8})
    assert counts[recommender.catalogue.row("cap")] == counts.sum() == 7
