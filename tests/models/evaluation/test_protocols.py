import math

import pytest

from models.core.errors import TandemError
from models.data import splits
from models.data.tables import Item, Shop, table_from_items
from models.evaluation.metrics import margin, metrics_at, target_ranks
from models.evaluation.protocols import choose_protocol, examples_of, shuffle_ties
from models.ranking.request import Recommendation
from tests.models.planted import events_table

DAY = 86_400.0
ITEMS = table_from_items(map(Item, "abcdefg"))


def held_out(rows, split=None, test=None, cold=None):
    shop = Shop(events_table(rows), ITEMS)
    protocol = choose_protocol(shop, split, test, cold)
    found = [
        (
            "".join(e.item_id for e in t.query.history),
            "".join(sorted(t.targets)),
            t.query.exclude_seen,
        )
        for t in examples_of(protocol, shop, 0)
    ]
    return sorted(found), "".join(protocol.split.train["item_id"])


def test_last_event():
    assert held_out([("u", "a"), ("v", "d"), ("u", "c"), ("u", "b")]) == (
        [("ac", "b", "all")],
        "acd",
    )


def test_a_last_order_is_held_out_whole():
    rows = [
        ("u", "a", "purchase", 1, "1"),
        ("u", "b", "purchase", 2, "2"),
        ("u", "c", "purchase", 2, "2"),
    ]
    assert held_out(rows) == ([("a", "bc", "all")], "a")


def test_last_purchase_admits_only_strictly_earlier_events():
    steps = [
        ("a", "purchase", 1),
        ("b", "purchase", 2),
        ("c", "view", 2),
        ("d", "view", 3),
        ("e", "purchase", 3),
        ("f", "view", 4),
    ]
    rows = [("u", *step) for step in steps] + [("v", "g", "purchase", 9)]
    assert held_out(rows, "last-purchase") == ([("abc", "e", "purchased")], "abcg")


def test_a_time_split_tests_each_known_customers_first_order():
    orders = [
        ("u", "a", 1, "1"),
        ("u", "b", 2, "2"),
        ("u", "a", 2, "2"),
        ("u", "c", 3, "3"),
        ("new", "d", 2, "4"),
    ]
    rows = [
        (user, item, "purchase", 1_699_920_000 + day * DAY, order)
        for user, item, day, order in orders
    ]
    assert held_out(rows, "time:2023-11-16") == ([("a", "ab", "none")], "a")


def test_a_test_file_leaves_all_events_in_training():
    test = events_table([("u", "c"), ("u", "d"), ("stranger", "a")])
    expected = [("", "a", "purchased"), ("ab", "cd", "purchased")]
    assert held_out([("u", "a"), ("u", "b", "view")], test=test) == (expected, "ab")


def test_cold_items_leave_training_and_histories_but_stay_targets():
    rows = [("u", "a"), ("u", "b"), ("u", "c"), ("v", "a"), ("v", "b")]
    assert held_out(rows, cold=["b"]) == ([("a", "b", "all"), ("a", "c", "all")], "aa")


def test_a_random_purchase_leaves_the_views_of_it():
    rows = [("u", "a", "view"), ("u", "a"), ("v", "b", "view")]
    split = splits.random_purchase(splits.in_sequence(events_table(rows)), 0)
    assert (split.train["event_type"].to_list(), split.targets["item_id"].to_list()) == (
        ["view"] * 2,
        ["a"],
    )


def test_shuffling_ties_keeps_the_order_of_days():
    events = events_table(
        [("u", item, "view", day) for item, day in zip("abcdefg", [1] * 6 + [2], strict=True)]
    )
    order = "".join(splits.in_sequence(shuffle_ties(events, 0))["item_id"])
    assert order != "abcdefg" and order.endswith("g")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"split": "first"}, "--split first"),
        ({"split": "time:2020-01-01"}, "no times"),
        ({"split": "last-purchase"}, "holds out no events"),
        ({"cold": ["z"]}, "--cold-items names no item"),
    ],
)
def test_a_protocol_that_cannot_run_names_the_cause(arguments, cause):
    with pytest.raises(TandemError, match=cause):
        held_out([("u", "a"), ("u", "b")], **arguments)


@pytest.mark.parametrize(
    ("scores", "targets", "ranks"),
    [
        ([4, 3, 2, 1], "b", [2]),
        ([4, 4, 4, 1], "a", [3]),
        ([4, 4, 4, 1], "ab", [2, 3]),
        ([4, 1, 1, 1], "bc", [4, 4]),
        ([4, 3, 2, 1], "g", []),
    ],
)
def test_ties_count_against_the_target(scores, targets, ranks):
    items = [
        Recommendation(Item(i), score, "rules") for i, score in zip("abcd", scores, strict=True)
    ]
    assert target_ranks(items, set(targets)) == ranks


def test_metrics_by_hand():
    ndcg = (1 / math.log2(3)) / (1 + 1 / math.log2(3) + 1 / 2)
    assert metrics_at([2, 4], 5, 3) == pytest.approx(
        {"recall@3": 0.2, "ndcg@3": ndcg, "mrr@3": 0.5}
    )
    assert margin([0, 1] * 50) == pytest.approx(1.96 * math.sqrt(0.25 / 99))
