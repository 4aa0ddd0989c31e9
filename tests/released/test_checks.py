"""The comparisons notice what they are meant to, and let additions pass."""

import copy

import pytest

from tests.released.fixtures import recorded
from tests.released.lists import NEAR_TIE, difference
from tests.released.schemas import openapi_breaks

REMOVED = object()


def breaks_after(place, value):
    old = recorded("openapi")
    new = copy.deepcopy(old)
    *steps, last = place.split()
    node = new["paths"] if steps[0].startswith("/") else new["components"]["schemas"]
    for step in steps:
        node = node[step]
    if value is REMOVED:
        del node[last]
    else:
        node[last] = value
    return openapi_breaks(old, new)


@pytest.mark.parametrize(
    ("place", "value", "fault"),
    [
        ("/similar post", REMOVED, "POST /similar: removed"),
        ("FilterBody properties brands", REMOVED, "filter.brands: removed"),
        ("RecommendRequest required", ["user_id"], "user_id: now required"),
        ("RecommendRequest properties merge enum", ["sum"], "lost the values ['confidence']"),
        ("RecommendRequest properties k maximum", 499, "k: maximum is tighter"),
        ("RecommendRequest properties k default", 20, "k: the default is no longer 10"),
        ("HistoryEntry properties item_id", {"type": "string"}, "no longer takes integer"),
        ("RecommendedItem properties streams", REMOVED, "streams: removed"),
        ("RecommendedItem properties score", {"type": "string"}, "score: may now be string"),
        ("Recommendations required", [], "may now be absent"),
    ],
)
def test_a_break_in_the_api_is_found(place, value, fault):
    assert any(fault in line for line in breaks_after(place, value))


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("RecommendRequest properties cursor", {"type": "string"}),
        ("RecommendRequest properties merge enum", ["sum", "confidence", "max"]),
        ("RecommendRequest properties k maximum", 501),
        ("RecommendedItem properties group_id", {"type": "string"}),
    ],
)
def test_an_addition_to_the_api_is_no_break(place, value):
    assert breaks_after(place, value) == []


@pytest.mark.parametrize(
    ("listed", "change", "is_same"),
    [
        ("abcd", {"score": -7.0}, True),
        ("acbd", {}, True),
        ("abce", {}, True),
        ("bacd", {}, False),
        ("abcf", {}, False),
        ("abbd", {}, False),
        ("abc", {}, False),
        ("abcd", {"source": "popular"}, False),
    ],
)
def test_only_near_ties_may_change_places(listed, change, is_same):
    scores = {"a": 3, "b": 2, "c": 2 - NEAR_TIE / 2, "d": 1, "e": 1, "f": 0}
    fields = {"source": "rules", "streams": [], "is_cold": False, "reason": None}
    items = {name: fields | {"item_id": name, "score": score} for name, score in scores.items()}
    golden = {"model": "auto", "unknown_items": [], "items": [items[name] for name in "abcd"]}
    golden["body"] = {}
    golden["runners_up"] = [items["e"], items["f"]]
    answer = golden | {"items": [items[name] | change for name in listed]}
    assert (difference(golden, answer) is None) == is_same
