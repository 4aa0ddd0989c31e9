"""Parts of `UserStates` that several models share."""

from dataclasses import dataclass

import numpy as np

from models.algorithms.interface import Features, Retrieved
from models.core.arrays import Floats, Mask, best
from models.core.lists import RowLists

# A log-probability this far down says "no"; anything lower would only be an outlier to the ranker.
LOWEST_SCORE = -15.0


def gap_to_top(candidates: RowLists, scores: Floats) -> Floats:
    """How far each score is below its list's best, which compares across shoppers."""
    gaps: Floats = scores - candidates.reduce(np.maximum, scores)[candidates.owners]
    return np.maximum(gaps, LOWEST_SCORE)


@dataclass(frozen=True, slots=True)
class DenseStates:
    """For a model that scores every row at once."""

    scores: Floats  # [histories, rows]
    feature: str = ""  # the name of its one feature, the gap to the top

    def retrieve(self, n: int, eligible: Mask) -> Retrieved:
        pairs = zip(self.scores, eligible, strict=True)
        return Retrieved(RowLists.of(best(scores, n, allowed) for scores, allowed in pairs))

    def score(self, candidates: RowLists) -> Floats:
        return self.scores[candidates.owners, candidates.rows]

    def features(self, candidates: RowLists) -> Features:
        return {self.feature: gap_to_top(candidates, self.score(candidates))}
