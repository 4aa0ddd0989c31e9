import numpy as np
import pytest

from models.algorithms.repurchase import scorer, train
from models.algorithms.repurchase.config import RepurchaseConfig
from models.algorithms.repurchase.purchases import DAY, purchases_in
from models.core.lists import RowLists
from models.data.dataset import EventLog
from models.training.prepare import prepare
from tests.models.ranking.placements.shops import camping_shop
from tests.tiny import quiet_run


def test_the_summary_by_hand():
    """The first shopper makes three trips, and has product 5 on two lines of the second."""
    bought = RowLists.of([np.array([5, 5, 5, 2, 2]), np.array([], int), np.array([5])])
    found = purchases_in(bought, np.array([30, 10, 9.9, 9.9, 1, 4]) * DAY)
    assert [rows.tolist() for rows in found.products] == [[2, 5], [], [5]]
    assert found.trips.tolist() == [2, 2, 1] and found.all_trips.tolist() == [3, 3, 1]
    assert found.trips_since.tolist() == [0, 1, 0]
    assert found.days_since == pytest.approx([1, 10, 4])
    assert found.own_gaps == pytest.approx([8.9, 20, 0])
    assert found.shortest_gap == pytest.approx([8.9, 8.9, np.inf])
    assert found.decayed_trips[0] == pytest.approx([1.5, 0.75, 1])


@pytest.mark.parametrize(
    ("days_ago", "is_due"),
    [
        ([91, 61, 31, 1], False),
        ([100, 70, 40, 10], True),
        ([92, 91, 61, 31, 1], False),  # one quick return
        ([*range(92, 1, -10), 1], True),  # a regular, who has come back after a day
        ([*range(91, 0, -10)], False),  # and one who never has
    ],
)
def test_a_product_is_due_by_its_rhythm_or_by_a_regulars_trips(days_ago, is_due):
    bought = RowLists.of([np.zeros(len(days_ago), int)])
    purchases = purchases_in(bought, np.array(days_ago) * DAY)
    assert scorer.Repurchase.untrained().is_due(purchases).tolist() == [is_due]


def test_recent_sales_count_only_what_came_before_the_moment():
    rows, days = np.array([0, 0, 1, 0, 0]), np.array([100, 190, 195, 199, 200])
    log = EventLog(np.array([0, 5]), rows, np.full(5, 3), days * DAY, np.arange(5), rows < 0)
    asked, moments = np.array([0, 0, 1, 2]), np.array([200, 100, 230, 200]) * DAY
    sales = train.recent_sales(log, np.ones(5, bool), asked, moments)
    assert sales.T.tolist() == [[1, 2, 3], [0, 0, 0], [0, 0, 1], [0, 0, 0]]


@pytest.mark.parametrize("has_times", [True, False])
def test_coffee_comes_back_and_a_tent_does_not(tmp_path, has_times):
    shop = camping_shop()
    if not has_times:
        shop = type(shop)(
            shop.events.with_columns(shop.events["timestamp"].clear(len(shop.events))), shop.items
        )
    prepared = prepare(shop)
    train.train(prepared.complete, RepurchaseConfig(), quiet_run(), tmp_path)
    model, row = scorer.load(tmp_path, 1), prepared.product_ids.index
    assert model.rates[row("Coffee-1")] > 0.9 and model.rates[row("Tent-1")] < 0.02
    assert model.gaps[row("Coffee-1")] == pytest.approx(20 if has_times else 30, rel=0.02)
    assert (model.weights == scorer.Repurchase.untrained().weights).all() != has_times
