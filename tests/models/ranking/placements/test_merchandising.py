import math
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.ranking import merchandising
from models.ranking.merchandising import Merchandising, Rule
from models.ranking.request import Filter, Query
from tests.models.ranking.placements.shops import KINDS, NOW, asked, event, kinds_of, shown

SCARVES = Filter(categories=["Scarf"])


def ruled(query, *rules):
    return replace(query, merchandising=Merchandising(rules))


def pin(*item_ids, name="pin", **fields):
    return Rule(name, "pin", Filter(item_ids=item_ids), **fields)


def test_a_pin_takes_its_places_and_says_so(camping):
    query = ruled(asked("home", event("Tent-1"), explain=True), pin("Mug-9", "Scarf-2", position=3))
    items = camping.recommend(query).items
    assert [(f.item.item_id, f.source, f.reason.rules) for f in items[2:4]] == [
        ("Mug-9", "pinned", ("pin",)),
        ("Scarf-2", "pinned", ("pin",)),
    ]
    scores = [found.score for found in items]
    assert len(items) == 8 and scores == sorted(scores, reverse=True)


def test_pins_for_one_place_queue_up_and_a_later_page_moves_them_up(camping):
    rules = pin("Mug-9", name="b", position=5), pin("Scarf-9", name="a", position=5)
    assert shown(camping, ruled(asked("home"), *rules))[4:6] == ["Scarf-9", "Mug-9"]
    assert shown(camping, ruled(asked("home", offset=3), *rules))[1:3] == ["Scarf-9", "Mug-9"]


def test_a_pin_by_filter_takes_its_count_once_over_all_pages(camping):
    rule = Rule("scarves", "pin", SCARVES, count=2)
    sources = [
        [found.source == "pinned" for found in camping.recommend(query).items[:3]]
        for query in (ruled(asked("home", offset=offset), rule) for offset in (0, 1, 8))
    ]
    assert sources == [[True, True, False], [True, False, False], [False] * 3]


def test_a_pin_shows_the_variant_that_it_names(snow):
    assert shown(snow, ruled(asked("home"), pin("Gloves-1/Medium")))[0] == "Gloves-1/Medium"
    assert "Gloves-3/Large" not in shown(snow, ruled(asked("home"), pin("Gloves-3/Large")))


@pytest.mark.parametrize(
    "strategy", ["personal", "similar_items", "bought_together", "trending_items"]
)
def test_a_boost_multiplies_the_probability_on_every_route(camping, strategy):
    query = Query(
        NOW, [event("Tent-1")], k=20, strategy=strategy, item_ids=["Tent-1"], explain=True
    )
    first, second, *_ = camping.recommend(query).items
    rule = Rule("push", "boost", Filter(item_ids=[second.item.item_id]), factor=50)
    leader, follower, *_ = camping.recommend(ruled(query, rule)).items
    assert (leader.item, leader.reason.rules, follower.reason.rules) == (second.item, ("push",), ())
    assert leader.score - follower.score == pytest.approx(
        second.score - first.score + math.log(50), abs=1e-4
    )


@pytest.mark.parametrize(
    ("fields", "query", "applies"),
    [
        ({"placements": ["home"]}, asked("home"), True),
        ({"placements": ["email"]}, asked("home"), False),
        ({"placements": ["home"]}, Query(NOW), False),
        ({}, Query(NOW), True),
        ({"start": NOW, "until": NOW + 1}, asked("home"), True),
        ({"start": NOW + 1}, asked("home"), False),
        ({"until": NOW}, asked("home"), False),
        ({"when": Filter(["Tent"])}, asked("similar", item_ids=["Tent-1"]), True),
        ({"when": Filter(["Tent"])}, asked("similar", item_ids=["Mug-1"]), False),
        ({"when": Filter(["Tent"])}, asked("home"), False),
        ({"when": Filter(only_cold=True)}, asked("similar", item_ids=["Tent-9"]), True),
        ({"when": Filter(only_cold=True)}, asked("similar", item_ids=["Tent-1"]), False),
    ],
)
def test_when_a_rule_applies(camping, fields, query, applies):
    assert (shown(camping, ruled(query, pin("Scarf-9", **fields)))[0] == "Scarf-9") == applies


def test_a_rule_may_be_relative_to_the_pages_product(camping):
    rules = Merchandising([Rule("own brand", "only", Filter(same=["brand"]))])
    for seed, brand in (("Tent-1", "brand1"), ("Tent-2", "brand2")):
        items = camping.recommend(asked("complements", item_ids=[seed], merchandising=rules)).items
        assert {found.item.brand for found in items} == {brand}


def test_rules_compile_once_until_more_than_stock_changes(camping, monkeypatch):
    compiled, compile_rules = [], merchandising._Compiled
    monkeypatch.setattr(
        merchandising, "_Compiled", lambda *a: compiled.append(1) or compile_rules(*a)
    )
    query, mug = (
        ruled(asked("home", k=100), Rule("no", "hide", SCARVES)),
        camping.catalogue.item("Mug-1"),
    )
    assert "Mug-1" in shown(camping, query)
    sold_out = camping.catalogue.changed([replace(mug, in_stock=False)], [])
    assert "Mug-1" not in shown(camping.with_catalogue(sold_out), query) and len(compiled) == 1
    moved = sold_out.changed([replace(mug, categories=("Scarf",))], [])
    assert "Mug-1" not in shown(camping.with_catalogue(moved), query) and len(compiled) == 2


IDS = [f"{kind}-{n}" for kind in KINDS for n in range(10)]
FILTERS = st.one_of(
    st.builds(Filter, categories=st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=3)),
    st.builds(
        Filter, brands=st.lists(st.sampled_from(["brand0", "brand1"]), min_size=1, max_size=2)
    ),
    st.builds(Filter, item_ids=st.lists(st.sampled_from(IDS), min_size=1, max_size=3)),
    st.builds(Filter, max_price=st.sampled_from([15, 40, 500])),
)
RULES = st.builds(
    Rule,
    name=st.text("abc", min_size=1, max_size=2),
    action=st.sampled_from(["pin", "pin", "boost", "bury", "hide", "only"]),
    items=FILTERS,
    position=st.integers(1, 12),
    count=st.integers(1, 3),
    factor=st.sampled_from([0.1, 3, 1000]),
)


def passes(item, wanted):
    return all(
        [
            not wanted.categories or item.categories[0] in wanted.categories,
            not wanted.brands or item.brand in wanted.brands,
            not wanted.item_ids or item.item_id in wanted.item_ids,
            wanted.max_price is None or item.price <= wanted.max_price,
        ]
    )


@settings(max_examples=200)
@given(
    placement=st.sampled_from(["home", "similar", "complements", "trending", "new-arrivals"]),
    rules=st.lists(RULES, max_size=4),
    wanted=st.one_of(st.just(Filter()), FILTERS),
    max_per=st.dictionaries(st.sampled_from(["brand", "category"]), st.integers(1, 6)),
    sold_out=st.sets(st.sampled_from(IDS), min_size=1, max_size=10),
    viewed=st.sets(st.sampled_from(IDS), max_size=3),
    k=st.sampled_from([1, 4, 9, 60]),
)
def test_precedence(camping, placement, rules, wanted, max_per, sold_out, viewed, k):
    """Only eligible products, each once; pins before caps; and as long a list as they allow."""
    others = [item.item_id for item in camping.catalogue.items() if item.item_id not in IDS]
    gone = [replace(camping.catalogue.item(name), in_stock=False) for name in sold_out]
    recommender = camping.with_catalogue(camping.catalogue.changed(gone, others))
    history = [event(name) for name in sorted(viewed)]
    query = asked(placement, *history, k=k, item_ids=["Tent-0"], filter=wanted, max_per=max_per)
    items = recommender.recommend(ruled(query, *rules)).items

    def picked(item, action):
        return [passes(item, rule.items) for rule in rules if rule.action == action]

    eligible = [
        item
        for item in recommender.catalogue.items()
        if item.in_stock and passes(item, wanted) and item.item_id != "Tent-0"
        if all(picked(item, "only")) and not any(picked(item, "hide"))
        if not (placement == "home" and item.item_id in viewed)
    ]
    listed = [found.item for found in items]
    assert all(item in eligible for item in listed)
    assert len({item.item_id for item in listed}) == len(listed) <= k

    unpinned = [found.item for found in items if found.source != "pinned"]
    groups = {"brand": lambda item: item.brand, "category": lambda item: item.categories}
    counts = {group: Counter(map(groups[group], unpinned)) for group in max_per}
    assert all(count <= max_per[group] for group in max_per for count in counts[group].values())
    is_buried = [any(picked(item, "bury")) for item in unpinned]
    assert is_buried == sorted(is_buried)
    if len(listed) < k:
        for item in eligible:
            is_capped = any(counts[g][groups[g](item)] == max_per[g] for g in max_per)
            assert item in listed or is_capped
    pins = [rule for rule in rules if rule.action == "pin"]
    if len(pins) == 1 and pins[0].position <= len(listed):
        can_pin = any(passes(item, pins[0].items) for item in eligible)
        places = [found.source == "pinned" for found in items[: pins[0].position]]
        assert any(places) == can_pin


def test_a_buried_product_comes_after_all_the_others(camping):
    query = ruled(
        asked("complements", item_ids=["Tent-1"], k=100), Rule("last", "bury", Filter(["Lantern"]))
    )
    assert kinds_of(shown(camping, query))[-10:] == ["Lantern"] * 10
