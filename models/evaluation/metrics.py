"""Recall, NDCG and MRR, with ties counted against the target."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from models.core.arrays import Floats
from models.ranking.request import Recommendation


def target_ranks(items: Sequence[Recommendation], targets: Collection[str]) -> list[int]:
    """The ranks of the listed targets, counted from 1, each behind every non-target it ties with.

    Ask for one item more than the largest cut-off, so that a tie across the cut-off is seen.
    """
    hits = [item.score for item in items if item.item.product_id in targets]
    others = [item.score for item in items if item.item.product_id not in targets]
    cut_tie = items[-1].score if items else None
    return [
        max(place + sum(other >= score for other in others), len(items) * (score == cut_tie))
        for place, score in enumerate(hits, 1)
    ]


def metrics_at(ranks: Sequence[int], targets: int, k: int) -> dict[str, float]:
    found = [rank for rank in ranks if rank <= k]
    ideal = sum(1 / math.log2(1 + rank) for rank in range(1, min(targets, k) + 1))
    return {
        f"recall@{k}": len(found) / targets,
        f"ndcg@{k}": sum(1 / math.log2(1 + rank) for rank in found) / ideal,
        f"mrr@{k}": 1 / min(found) if found else 0.0,
    }


def margin(values: Floats) -> float:
    """Half the width of a 95% confidence interval for the mean, over users."""
    return float(1.96 * np.std(values, ddof=1) / math.sqrt(len(values))) if len(values) > 1 else 0.0
