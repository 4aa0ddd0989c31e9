"""The paired interval, and the promotion gate that rests on it."""

from types import SimpleNamespace

import numpy as np
import pytest

from models.evaluation.comparison import compare
from models.evaluation.examples import Outcome, TestExample
from models.ranking.request import Query
from models.training import promotion_gate

EXAMPLE = TestExample(Query(0), frozenset("a"))


def outcomes(hits):
    """A hit has the target first, for an NDCG of 1; a miss has 0."""
    return [Outcome(EXAMPLE, [1] * bool(hit), []) for hit in hits]


def test_the_interval_is_over_each_users_difference():
    comparison = compare(outcomes([1] * 40 + [0] * 60), outcomes([1] * 50 + [0] * 70))
    assert (comparison.users, comparison.ndcg, comparison.baseline_ndcg) == (100, 0.4, 0.5)
    assert comparison.margin == pytest.approx(1.96 * np.sqrt(0.1 * 0.9 / 99))
    assert comparison.is_worse() and not comparison.is_worse(tolerance=0.1)
    assert "0.4000, against the other 0.5000" in comparison.describe("the other")


def test_equally_good_recommenders_are_seldom_told_apart():
    draws = np.random.default_rng(0).random((200, 2, 100)) < 0.3
    assert sum(compare(outcomes(a), outcomes(b)).is_worse() for a, b in draws) <= 10


def test_one_user_decides_nothing():
    assert not compare(outcomes([0]), outcomes([1])).is_worse()


def test_the_gate_refuses_a_clear_loss_and_not_a_noisy_one(monkeypatch):
    monkeypatch.setattr(promotion_gate, "as_test_example", lambda *_: EXAMPLE)
    monkeypatch.setattr(promotion_gate, "_with_items", lambda side, _: side)
    monkeypatch.setattr(promotion_gate, "score_examples", lambda side, *_: outcomes(side.hits))

    def against_champion(hits):
        challenger = SimpleNamespace(hits=hits, catalogue={})
        champion = SimpleNamespace(hits=[1] * 30 + [0] * 70)
        return promotion_gate.require_no_worse(challenger, champion, [None] * 100)

    assert "is 0.2700, against the active one's 0.3000" in against_champion([0] * 73 + [1] * 27)
    with pytest.raises(promotion_gate.NotBetterError, match=r"-0\.2788 to -0\.1212"):
        against_champion([1] * 10 + [0] * 90)
