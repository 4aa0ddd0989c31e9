"""Parts of `UserStates` that several models share."""

from dataclasses import dataclass

import numpy as np

from models.algorithms.interface import Features, Retrieved
from models.core.arrays import Floats, Ints, Mask, spans
from models.core.lists import RowLists
from models.data.history import Histories
from models.nn.inference import NOTHING

# A log-probability this far down says "no"; anything lower would only be an outlier to the ranker.
LOWEST_SCORE = -15.0


def gap_to_top(candidates: RowLists, scores: Floats) -> Floats:
    """How far each score is below its list's best, which compares across shoppers."""
    return np.maximum(candidates.below_top(scores), LOWEST_SCORE)


def latest_events(histories: Histories, length: int) -> tuple[RowLists, Ints]:
    """Each history's latest rows, and their types. An empty one gets an event of NOTHING."""
    events = histories.events
    if all(0 < count <= length for count in events.lengths.tolist()):
        return events, histories.types
    counts = events.lengths.clip(1, length)
    places = spans(events.offsets[1:] - counts, counts)
    places[(events.lengths == 0).repeat(counts)] = -1
    rows, types = np.append(events.rows, NOTHING)[places], np.append(histories.types, 0)[places]
    return RowLists(np.append(0, counts.cumsum()), rows), types


@dataclass(frozen=True, slots=True)
class DenseStates:
    """For a model that scores every row at once."""

    scores: Floats  # [histories, rows]
    feature: str = ""  # the name of its one feature, the gap to the top

    def retrieve(self, n: int, eligible: Mask) -> Retrieved:
        return Retrieved(RowLists.of_best(self.scores, eligible, n))

    def score(self, candidates: RowLists) -> Floats:
        return self.scores[candidates.owners, candidates.rows]

    def features(self, candidates: RowLists) -> Features:
        return {self.feature: gap_to_top(candidates, self.score(candidates))}
