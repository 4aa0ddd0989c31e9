"""The figure that stops training early."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from models.data.dataset import TrainingData, ValidationExample
from models.data.history import History, seen_rows

_BATCH = 128


def validator(
    data: TrainingData, score_all: Callable[[list[History]], Tensor], cases: int = 4000
) -> Callable[[], float] | None:
    """A `validate` for the training loop, given scores of shape [histories, data.size]."""
    sample = sorted(data.validation[:cases], key=lambda case: len(case.history))
    if not sample:
        return None

    def validate() -> float:
        gains: list[float] = []
        for start in range(0, len(sample), _BATCH):
            batch = sample[start : start + _BATCH]
            gains += discounted_gains(data, batch, score_all([case.history for case in batch]))
        return float(np.average(gains, weights=[case.weight for case in sample]))

    return validate


def discounted_gains(
    data: TrainingData, cases: Sequence[ValidationExample], scores: Tensor
) -> list[float]:
    """NDCG's gain with a cut-off of 100, which is steadier from check to check than at 10."""
    gains = []
    for case, row in zip(cases, torch.nan_to_num(scores, -torch.inf).cpu().numpy(), strict=True):
        row[seen_rows(case.history, data.exclude_seen)] = -np.inf
        ranks = np.count_nonzero(row >= row[case.targets[:20], None], axis=1)
        gains.append(float(np.mean((ranks <= 100) / np.log2(1 + ranks))))
    return gains
