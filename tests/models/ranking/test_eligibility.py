from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.data.catalogue import Catalogue
from models.data.tables import Item
from models.ranking.eligibility import eligibility
from models.ranking.filters import Filter, FilterScope

CATALOGUE = Catalogue(
    [],
    [
        Item("pan", brand="Ferro", categories=("Home > Kitchen",), price=30),
        Item("lamp", brand="Lux", categories=("Home > Light",), tags=("sale",), price=60),
        Item("book", brand="Ferro", categories=("Homework",)),
        Item("shirt-s", group_id="shirt", price=10, in_stock=False),
        Item("shirt-m", group_id="shirt", price=40),
        Item("shirt-l", group_id="shirt", price=70, tags=("sale",)),
    ],
)


def shown(catalogue, filter=Filter(), hidden=()):
    activity = SimpleNamespace(cold=np.arange(catalogue.size) == 1)
    eligible = eligibility(FilterScope(catalogue, activity=activity), filter, hidden)
    return [eligible.variants(row)[0].item_id for row in np.flatnonzero(eligible.mask)]


@pytest.mark.parametrize(
    ("filter", "expected"),
    [
        (Filter(), ["pan", "lamp", "book", "shirt-m"]),
        (Filter(categories=["Home"]), ["pan", "lamp"]),
        (Filter(categories=["home>KITCHEN"]), ["pan"]),
        (Filter(categories=["Kitchen"]), []),
        (Filter(categories=["Home", "Homework"], brands=["ferro"]), ["pan", "book"]),
        (Filter(tags=["sale"]), ["lamp", "shirt-l"]),
        (Filter(max_price=30), ["pan"]),  # the cheap shirt is sold out; the book has no price
        (Filter(tags=["sale"], max_price=60), ["lamp"]),  # no one shirt is both
        (Filter(item_ids=["shirt-l", "nothing"]), ["shirt-l"]),
        (Filter(item_ids=["shirt"], min_price=50), ["shirt-l"]),
        (Filter(item_ids=["nothing"]), []),
        (Filter(only_cold=True), ["lamp"]),
    ],
)
def test_filters(filter, expected):
    assert shown(CATALOGUE, filter) == expected


def test_hiding_covers_the_whole_product():
    hidden = [CATALOGUE.rows(["shirt-s", "nothing"]), np.array([0])]
    assert shown(CATALOGUE, hidden=hidden) == ["lamp", "book"]


ITEMS = st.builds(
    Item,
    item_id=st.sampled_from("abcde"),
    brand=st.sampled_from([None, "x", "y"]),
    categories=st.sampled_from([(), ("p",), ("p > q",), ("r", "p > q")]),
    price=st.sampled_from([None, 0, 2]),
    in_stock=st.booleans(),
    group_id=st.sampled_from([None, "g", "a"]),
)
STEPS = st.tuples(st.lists(ITEMS, max_size=4), st.lists(st.sampled_from("abcde"), max_size=2))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(STEPS, max_size=5))
def test_after_any_changes_the_mask_agrees_with_the_items(steps):
    catalogue, items = Catalogue(["c", "g"], []), {}
    for upserts, deletes in steps:
        catalogue = catalogue.changed(upserts, deletes)
        items |= {item.item_id: item for item in upserts} | dict.fromkeys(deletes)
    checks = [
        (Filter(), lambda item: True),
        (Filter(brands=["x"]), lambda item: item.brand == "x"),
        (Filter(categories=["p"]), lambda item: item.categories),
        (Filter(max_price=1), lambda item: item.price == 0),
    ]
    for filter, passes in checks:
        passing = [item for item in items.values() if item and item.in_stock and passes(item)]
        result = [items[item_id] for item_id in shown(catalogue, filter)]
        assert all(item in passing for item in result)
        assert sorted(item.product_id for item in result) == sorted({i.product_id for i in passing})
