"""Whether one recommender is better than another, or the difference is noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.core.arrays import Floats
from models.evaluation.examples import Outcome
from models.evaluation.metrics import margin, metrics_at

K = 10  # the cut-off of the NDCG that is compared


@dataclass(frozen=True)
class Comparison:
    """Two recommenders' mean NDCG@10 on the same users."""

    users: int
    ndcg: float
    baseline_ndcg: float
    margin: float  # half the width of the 95% interval of the difference

    def is_worse(self, tolerance: float = 0.0) -> bool:
        """Whether the whole interval shows a loss, beyond a tolerated share of the baseline."""
        return self.ndcg + self.margin < self.baseline_ndcg * (1 - tolerance)

    def describe(self, baseline: str) -> str:
        difference = self.ndcg - self.baseline_ndcg
        low, high = difference - self.margin, difference + self.margin
        return (
            f"NDCG@{K} on {self.users:,} users is {self.ndcg:.4f}, against {baseline} "
            f"{self.baseline_ndcg:.4f} (95% interval of the difference: {low:+.4f} to {high:+.4f})"
        )


def compare(outcomes: Sequence[Outcome], baseline: Sequence[Outcome]) -> Comparison:
    """Compare on the first examples, as many as both answered. There must be at least one.

    The interval is over each user's own difference. Some users are easy for any model, so this is
    much narrower than the two means' intervals.
    """
    users = min(len(outcomes), len(baseline))
    own, other = _ndcgs(outcomes[:users]), _ndcgs(baseline[:users])
    difference = margin(own - other) if users > 1 else np.inf
    return Comparison(users, float(own.mean()), float(other.mean()), difference)


def _ndcgs(outcomes: Sequence[Outcome]) -> Floats:
    metrics = (metrics_at(one.ranks, len(one.example.targets), K) for one in outcomes)
    return np.array([values[f"ndcg@{K}"] for values in metrics])
