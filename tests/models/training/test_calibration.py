import numpy as np
import pytest
from scipy.special import expit

from models.training.calibration import MAX_BOOST, affordable_boost, calibrate
from models.training.ranker_dataset import CalibrationExample


def examples(count):
    """Known products are chosen at log-odds 2s - 4, and new ones at 6t - 7."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        scores, text = -np.sort(-rng.normal(size=20)), -np.sort(-rng.random(10))
        yield CalibrationExample(
            scores,
            rng.random(20) < expit(2 * scores - 4),
            text,
            rng.random(10) < expit(6 * text - 7),
        )


def test_equal_scores_come_to_mean_equal_odds():
    fitted = calibrate(list(examples(4000)), cost=1)
    assert (fitted.slope, fitted.leaders_weight) == pytest.approx((3, 0), abs=0.2)
    assert fitted(0.8, 0.8) == pytest.approx((6 * 0.8 - 7 + 4 + MAX_BOOST) / 2, abs=0.1)


def test_new_products_take_no_more_than_their_share_of_hits():
    sample = list(examples(2000))
    fitted, kept = calibrate(sample, cost=0.03), []
    for example in sample:
        new = fitted(example.text_scores, example.scores[:10].mean())
        for place in np.flatnonzero(example.chosen[:10]):
            kept.append(place + np.sum(new > example.scores[place] + 1e-9) < 10)
    assert 1 - np.mean(kept) == pytest.approx(0.03, abs=0.002)


def test_too_few_hits_give_no_fit():
    assert calibrate(list(examples(5)), cost=0.03) is None


def test_the_boost_at_which_a_hit_leaves_the_top_ten():
    ninth = np.arange(12) == 8
    assert affordable_boost([(-np.arange(12.0), ninth, np.array([-9.0, -11.0]))], 0) == 3
