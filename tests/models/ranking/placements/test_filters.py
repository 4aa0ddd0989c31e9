from dataclasses import replace

import pytest

from models.data.tables import Item
from models.ranking.filters import Filter, Range, unmatched
from models.ranking.live_counts import LiveCounts
from models.ranking.request import Query
from tests.models.ranking.placements.shops import NOW, shown


def passing(recommender, wanted, **fields):
    return set(shown(recommender, Query(NOW, k=100, model="popular", filter=wanted, **fields)))


def test_attributes_and_ranges_hold_for_one_variant(snow):
    wanted = Filter(attributes={"size": ["LARGE", "Huge"]}, ranges={"Margin": Range(0.2, 0.4)})
    assert passing(snow, wanted) == {"Gloves-2/Large", "Gloves-4/Large"}
    assert passing(snow, Filter(ranges={"Size": Range(min=0)})) == set()


def test_not_leaves_out_what_passes_all_of_it(snow):
    unwanted = Filter(brands=["brand1"], attributes={"Size": ["XSmall"]})
    found = passing(snow, Filter(item_ids=["Gloves-1", "Gloves-2"], negated=unwanted))
    assert found == {"Gloves-1/Medium", "Gloves-2/XSmall"}
    assert len(passing(snow, Filter(negated=Filter()))) == 60


def test_same_and_price_ratio_are_relative_to_the_pages_product(camping):
    wanted = Filter(same=["category", "brand"], price_ratio=(0.5, 1.4))
    assert passing(camping, wanted, item_ids=["Mug-3"]) == {"Mug-0", "Mug-6"}
    assert len(passing(camping, wanted)) == camping.catalogue.size


def test_active_within_days_counts_back_from_the_end_of_the_data(camping):
    wanted = Filter(item_ids=["old", "Mug-1", "Mug-9"], active_within_days=90)
    assert passing(camping, wanted) == {"Mug-1"}
    assert passing(camping, replace(wanted, active_within_days=400)) == {"Mug-1", "old"}
    assert passing(camping, wanted, live_counts=LiveCounts({"Mug-9": 1})) == {"Mug-1", "Mug-9"}


def test_an_attribute_filter_follows_the_catalogue(snow):
    wanted = Filter(attributes={"Size": ["Huge"]})
    assert passing(snow, wanted) == set()
    grown = replace(snow.catalogue.item("Goggles-1/One"), attributes={"Size": "Huge"})
    catalogue = snow.catalogue.changed([grown, Item("new", attributes={"Size": "huge"})], [])
    assert passing(snow.with_catalogue(catalogue), wanted) == {"Goggles-1/One", "new"}
    assert passing(snow, wanted) == set()


@pytest.mark.parametrize(
    ("wanted", "warnings"),
    [
        (Filter(["Gloves"], ["brand0"], attributes={"size": ["large"]}), []),
        (Filter(["Glove"]), ["no item has the category 'Glove'"]),
        (Filter(negated=Filter(item_ids=["x"])), ["no item has the id 'x'"]),
        (Filter(attributes={"Size": ["XXL"]}), ["no item has Size 'XXL'"]),
        (Filter(ranges={"Size": Range(1)}), ["no item has a number as its attribute 'Size'"]),
    ],
)
def test_what_matches_nothing_is_named(snow, wanted, warnings):
    assert unmatched(wanted, snow.catalogue) == warnings
