"""The ways to order products for a request, apart from the blend."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from models.core.arrays import NO_ROWS, Floats, Ints, best, first_allowed
from models.core.config import Config
from models.data.catalogue import Catalogue
from models.ranking.situation import Situation

LEADERS = 10


class Ranker(Protocol):
    def models(self) -> Sequence[str]:
        """The id models that it reads."""

    def propose(self, situation: Situation, k: int) -> dict[str, Ints]:
        """Eligible rows, best first, under the name of the source that offers them."""

    def score(self, situation: Situation, rows: Ints) -> Floats: ...


class Popular:
    def models(self) -> Sequence[str]:
        return ()

    def propose(self, situation: Situation, k: int) -> dict[str, Ints]:
        return {"popular": first_allowed(situation.sources.by_popularity, k, situation.eligible)}

    def score(self, situation: Situation, rows: Ints) -> Floats:
        return np.log1p(situation.sources.recent[rows])


def text_source(situation: Situation) -> str:
    index = situation.sources.text
    return "recformer" if index and index.recformer else "text"


class ByText:
    """For a history that no id model knows, and for a shop with no events yet."""

    def models(self) -> Sequence[str]:
        return ()

    def propose(self, situation: Situation, k: int) -> dict[str, Ints]:
        text, eligible = situation.text, situation.eligible
        return {text_source(situation): text.propose(k, eligible) if text else NO_ROWS}

    def score(self, situation: Situation, rows: Ints) -> Floats:
        return situation.text.score(rows) if situation.text else np.zeros(len(rows))


class FullPass(ByText):
    """Recformer over the history's tokens. One instance serves one request."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._done: dict[bytes, Floats] = {}

    def propose(self, situation: Situation, k: int) -> dict[str, Ints]:
        return {"recformer": best(self._all(situation), k, situation.eligible)}

    def score(self, situation: Situation, rows: Ints) -> Floats:
        return self._all(situation)[rows]

    def _all(self, situation: Situation) -> Floats:
        index, key = situation.sources.text, situation.history.rows.tobytes()
        assert index and index.recformer
        if key not in self._done:
            variants = (self._catalogue.variants(row) for row in situation.history.rows[:-100:-1])
            texts = [text for text in map(index.describe, variants) if text] or [""]
            wanted = index.recformer.full_pass(texts)
            self._done[key] = index.cosines(wanted[None], situation.sources.size)[0]
        return self._done[key]


class Calibration(Config):
    """Puts a new product's text score on one model's scale. The defaults stand in for a fit."""

    slope: float = 4.0
    leaders_weight: float = 1.0  # of the mean score of the model's own best products
    offset: float = -4.0

    def __call__(self, text_scores: Floats, leaders: Floats | float) -> Floats:
        return self.slope * text_scores + self.leaders_weight * leaders + self.offset


@dataclass(frozen=True)
class WithNewItems:
    """One id model, with new products competing through their calibrated text scores."""

    model: str
    calibration: Calibration

    def models(self) -> Sequence[str]:
        return (self.model,)

    def propose(self, situation: Situation, k: int) -> dict[str, Ints]:
        own = situation.scores(self.model).propose(max(k, LEADERS), situation.warm)
        text = situation.new.any() and situation.text
        new = text.propose(k, situation.new) if text else NO_ROWS
        return {self.model: own, text_source(situation): new}

    def score(self, situation: Situation, rows: Ints) -> Floats:
        cold = situation.sources.cold[rows]
        scores = np.empty(len(rows), np.float32)
        scores[~cold] = own = situation.scores(self.model).score(rows[~cold])
        if cold.any():
            by_text = ByText().score(situation, rows[cold])
            scores[cold] = self.calibration(by_text, mean_of_leaders(own))
        return scores


def mean_of_leaders(scores: Floats) -> float:
    return float(np.sort(scores)[-LEADERS:].mean()) if len(scores) else 0.0
