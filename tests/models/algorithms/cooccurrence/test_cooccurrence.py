import math

import numpy as np
import pytest

from models.algorithms.cooccurrence import train
from models.algorithms.cooccurrence.config import CooccurrenceConfig
from models.algorithms.cooccurrence.habits import count_habits
from models.algorithms.cooccurrence.order_shares import order_shares
from models.algorithms.cooccurrence.tables import count_tables
from models.core.lists import RowLists
from models.data.history import Histories
from models.data.tables import Item, Shop, table_from_items
from models.training.prepare import prepare
from tests.models.planted import events_table
from tests.tiny import quiet_run


def data_of(rows):
    events = events_table(rows)
    return prepare(Shop(events, table_from_items(map(Item, events["item_id"].unique()))))


def tables_of(rows, **changes):
    data = data_of(rows).complete
    tables = count_tables(data.log, data.size, CooccurrenceConfig(**changes), True)
    return np.split(tables.matrix(data.size).toarray(), 3)


def test_the_counts_by_hand():
    follows, precedes, shared = tables_of(
        [("u", "a"), ("u", "b"), ("u", "c"), ("v", "a"), ("v", "b")]
    )
    np.testing.assert_allclose(
        follows, np.log1p([[0, 2, 2**-0.5], [0, 0, 1], [0, 0, 0]]), rtol=1e-6
    )
    np.testing.assert_array_equal(precedes, follows.T)
    broad = 2 / 3  # u's weight: three products, where an ordinary shopper has two
    expected = [0, (broad + 1) / 7, broad / math.sqrt(7 * 6)]
    np.testing.assert_allclose(shared[0], expected, rtol=1e-6)


def test_the_lines_of_an_order_do_not_follow_each_other():
    order = [("u", item, "purchase", 1.0, "o1") for item in "ab"]
    follows, *_ = tables_of([*order, ("u", "c", "purchase", 2.0, "o2")])
    assert (follows > 0).tolist() == [[False, False, True], [False, False, True], [False] * 3]


def test_only_the_strongest_neighbours_are_kept():
    follows, *_ = tables_of([("u", item) for item in "abcd"], neighbours=2)
    assert (follows[0] > 0).tolist() == [False, True, True, False]


@pytest.mark.parametrize("returns", [True, False])
def test_the_weights_follow_the_shop(tmp_path, returns):
    """Shoppers buy, and then buy either the first product again or the last one's partner."""
    rng, rows = np.random.default_rng(0), []
    for user in range(600):
        first, second = rng.choice(20, 2, replace=False) * 2
        bought = [first, first + 1, second, first if returns else second + 1]
        rows += [(f"u{user}", str(item)) for item in bought]
    prepared = data_of(rows)
    train.train(prepared.fitting, CooccurrenceConfig(), quiet_run(), tmp_path)
    case = prepared.fitting.validation[0]
    states = train.CooccurrenceScorer(tmp_path).encode(Histories.of([case.history]))
    leaders = states.retrieve(3, np.ones((1, prepared.fitting.size), bool)).lists.rows
    assert case.targets[0] in leaders[: 3 if returns else 1]


def test_a_products_share_of_its_orders_is_drawn_towards_the_shops():
    rows = [("u", item, "purchase", 1.0, "o1") for item in "abc"]
    data = data_of([*rows, ("v", "a", "purchase", 2.0, "o2"), ("v", "d", "view", 3.0)]).complete
    prior = 5 * (3 * (1 / 3) + 1) / 4
    expected = [(1 / 3 + 1 + prior) / 7, (1 / 3 + prior) / 6, (1 / 3 + prior) / 6, prior / 5]
    np.testing.assert_allclose(np.exp(order_shares(data.log, data.size)), expected, rtol=1e-6)


def test_habits_tell_a_regulars_product_and_never_span_two_shoppers():
    rows = [("u", item, "view", float(second)) for second, item in enumerate("abc")]
    data = data_of([*rows, ("v", "d", "view", 3.0)]).complete
    lengths, after, before = count_habits(data.log, data.size).T * (1 + 3)
    np.testing.assert_allclose(lengths, np.log(3) * np.array([1, 1, 1, -3]) / 4, rtol=1e-6)
    assert after.tolist() == [-0.5, 0.5, 0.5, -0.5]
    assert before.tolist() == [0.5, 0.5, -0.5, -0.5]


@pytest.mark.parametrize("seed", range(3))
def test_retrieval_gives_the_best_scores_of_all_that_is_eligible(tmp_path, seed):
    rng = np.random.default_rng(seed)
    kinds = ["view", "cart", "purchase"]
    data = data_of(
        [(f"u{n // 4}", f"p{rng.integers(60)}", rng.choice(kinds), float(n)) for n in range(200)]
    ).complete
    weights = CooccurrenceConfig().weights | {"visited": -2.0, "popularity": 0.5}
    train.train(data, CooccurrenceConfig(weights=weights), quiet_run(), tmp_path)
    histories = Histories.of([data.log.history(user)[:user] for user in range(5)])
    states = train.CooccurrenceScorer(tmp_path).encode(histories)
    eligible = rng.random((5, data.size)) < [[1], [0.8], [0.5], [0.1], [1]]
    allowed = RowLists.of(own.nonzero()[0] for own in eligible)
    expected, _ = allowed.top(states.score(allowed), 12)
    found = states.retrieve(12, eligible).lists
    assert found.offsets.tolist() == expected.offsets.tolist()
    np.testing.assert_allclose(states.score(found), states.score(expected), atol=1e-6)
