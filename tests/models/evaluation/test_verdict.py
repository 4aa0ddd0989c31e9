import json
import math

import numpy as np
import pytest

from models.evaluation.verdict import METRICS, Arm, judge
from tests.models.evaluation.gbstats import record


def arm(shoppers, buyers, share=0.5, price=50.0):
    return Arm(share, shoppers, np.full(buyers, price))


@pytest.mark.parametrize("case", record.CASES)
def test_the_intervals_agree_with_gbstats(case):
    sizes = [shoppers for shoppers, _ in record.CASES[case]]
    spent = map(np.array, record.revenues(case))
    verdict = judge([Arm(n / sum(sizes), n, own) for n, own in zip(sizes, spent, strict=True)])
    expected = json.loads(record.ANSWERS.read_text())[case]
    for comparisons, theirs in zip(verdict.comparisons[1:], expected, strict=True):
        for metric in METRICS:
            ours = comparisons[metric]
            assert ours.difference == pytest.approx(theirs[metric]["absolute"], rel=1e-9)
            # gbstats lays its margin evenly about the ratio, and Tandem about its logarithm.
            estimate, low, high = theirs[metric]["relative"]
            margin = (high - low) / 2 / (1 + estimate)
            ends = [(1 + estimate) * math.exp(side * margin) - 1 for side in (-1, 1)]
            assert ours.lift == pytest.approx([estimate, *ends], rel=1e-9)
            if min(sizes) >= 40_000:
                assert ours.lift == pytest.approx([estimate, low, high], abs=0.02)


def won(rng, conversions, looks=10, shoppers=4000):
    buyers = rng.binomial(shoppers, conversions, (looks, len(conversions))).cumsum(axis=0)
    share = 1 / len(conversions)
    arms = ([arm(shoppers * n, b, share) for b in row] for n, row in enumerate(buyers, 1))
    return next((w for w in (judge(look).winner for look in arms) if w is not None), None)


def test_repeated_looks_seldom_name_a_false_winner_and_mostly_find_a_true_one():
    rng = np.random.default_rng(0)
    assert sum(won(rng, [0.03] * 3) is not None for _ in range(200)) <= 10
    assert sum(won(rng, [0.03, 0.036]) == 1 for _ in range(100)) >= 80


@pytest.mark.parametrize(
    ("buyers", "winner"),
    [
        ([300, 310, 290], None),
        ([300, 450, 500], 2),
        ([300, 310, 100], None),  # the control has not beaten the second
        ([300, 150, 100], 0),
        ([300, 0, 0], 0),
        ([0, 300, 0], 1),
        ([0, 0, 0], None),
    ],
)
def test_the_winner(buyers, winner):
    assert judge([arm(10_000, count, 1 / 3) for count in buyers]).winner == winner


def test_a_handful_of_buyers_names_no_winner():
    verdict = judge([arm(50_000, 0), arm(50_000, 15)])
    assert verdict.comparisons[1]["conversion"].direction == 1
    assert verdict.winner is None


@pytest.mark.parametrize("sizes", [(0, 0), (1, 0), (1, 1), (2, 2), (50, 50)])
def test_everyone_buying_or_nobody_coming_breaks_nothing(sizes):
    verdict = judge([arm(size, size) for size in sizes])
    assert (verdict.winner, verdict.comparisons[1]["conversion"].lift) == (None, None)


def test_the_deciding_metric_is_the_experiments_own():
    arms = [arm(20_000, 600, price=80), arm(20_000, 900, price=30)]
    assert [judge(arms, metric).winner for metric in METRICS] == [1, 0]


def test_one_huge_order_is_capped_and_ordinary_ones_are_not():
    usual = np.linspace(20, 120, 60)
    assert judge([Arm(0.5, 2000, usual)] * 2).revenue_cap is None
    verdict = judge([Arm(0.5, 2000, usual), Arm(0.5, 2000, np.append(usual, 1e6))])
    assert verdict.revenue_cap == pytest.approx(10 * usual[30])
    assert verdict.comparisons[1]["revenue_per_shopper"].lift.estimate == pytest.approx(
        verdict.revenue_cap / usual.sum()
    )


def test_a_small_variant_that_has_had_no_large_order_is_not_called_worse():
    control = Arm(0.9, 18_000, np.tile([50.0] * 9 + [500.0], 54))
    verdict = judge([control, arm(2000, 50, share=0.1)], "revenue_per_shopper")
    assert verdict.comparisons[1]["revenue_per_shopper"].lift.high > 0
    assert verdict.winner is None


def test_the_first_two_orders_give_a_wide_but_finite_interval():
    verdict = judge([arm(3, 1, price=0.01), arm(3, 1, price=5000)])
    _, low, high = verdict.comparisons[1]["revenue_per_shopper"].lift
    assert -1 <= low < 0 < high < math.inf


def test_a_wrong_split_withholds_the_winner():
    assert judge([arm(10_100, 300), arm(9900, 600)]).winner == 1
    verdict = judge([arm(10_400, 300), arm(9600, 600)])
    assert (verdict.split_is_off, verdict.winner) == (True, None)
    assert not judge([arm(9000, 0, 0.9), arm(1000, 0, 0.1)]).split_is_off


def test_the_shoppers_needed_are_enough_to_find_the_lift():
    assert judge([arm(100, 3), arm(100, 3)]).shoppers_needed is None
    each = 1000 + judge([arm(1000, 33), arm(1000, 33)], minimum_lift=0.2).shoppers_needed // 2
    rng = np.random.default_rng(0)
    found = sum(won(rng, [0.03, 0.036], 1, each) == 1 for _ in range(400))
    assert found / 400 == pytest.approx(0.8, abs=0.06)
