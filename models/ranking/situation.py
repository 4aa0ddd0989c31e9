"""One request in row numbers, and what each model makes of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from models.algorithms.cooccurrence.repeats import Repeats, repeats
from models.algorithms.eager.scorer import EagerScores
from models.algorithms.interface import Scorer, Scores
from models.core.arrays import NO_ROWS, Floats, Ints, Mask
from models.data.history import History
from models.ranking.popularity import Popularity
from models.ranking.request import Merge, Stream
from models.ranking.text import TextIndex
from models.ranking.text_scores import TextScores

_STAND_INS = 3
_READ_AT_ONCE = 6  # more would spill out of the processor's cache, and pad short histories


@dataclass(frozen=True)
class Sources:
    """Everything that can score a product."""

    scorers: Mapping[str, Scorer]  # the id models, which know the rows below `trained_rows`
    text: TextIndex | None
    popularity: Popularity
    size: int  # rows in the live catalogue

    @property
    def trained_rows(self) -> int:
        return len(self.popularity.counts)

    @cached_property
    def cold(self) -> Mask:
        cold: Mask = self.widened(self.popularity.counts) == 0
        return cold

    @cached_property
    def has_events(self) -> Mask:
        """Of the trained rows."""
        return ~self.cold[: self.trained_rows]

    @cached_property
    def by_popularity(self) -> Ints:
        ranked = self.popularity.ranked
        return np.concatenate([ranked, np.arange(len(ranked), self.size)])

    @cached_property
    def recent(self) -> Floats:
        return self.widened(self.popularity.recent)

    def widened(self, values: Floats | Ints) -> Floats:
        """Values of the trained rows, with zeros for the rest."""
        return np.pad(values.astype(np.float32), (0, self.size - len(values)))


@dataclass
class Situation:
    sources: Sources
    history: History
    eligible: Mask
    now: float
    timed: bool = True  # false for bare ids, whose times are all `now`
    merge: Merge | Stream = "sum"
    readings: dict[str, Scores] = field(default_factory=dict)

    @cached_property
    def warm(self) -> Mask:
        """Which of the trained rows are eligible and have events."""
        return self.eligible[: self.sources.trained_rows] & self.sources.has_events

    @cached_property
    def new(self) -> Mask:
        return self.eligible & self.sources.cold

    @cached_property
    def text(self) -> TextScores | None:
        index = self.sources.text
        return index.read(self.history.rows, self.sources.size) if index else None

    @cached_property
    def repeats(self) -> Repeats:
        return repeats(self.history)

    @cached_property
    def may_repeat(self) -> bool:
        return bool(self.eligible[self.history.rows].any())

    @cached_property
    def has_warm_history(self) -> bool:
        return not self.sources.cold[self.history.rows].all()

    @cached_property
    def known_history(self) -> History:
        """The history for the id models: a recent new product gives way to its nearest by text."""
        sources, rows = self.sources, self.history.rows.copy()
        if not (cold := sources.cold[rows]).any():
            return self.history
        for position in np.flatnonzero(cold)[-_STAND_INS:]:
            if sources.text and sources.text.words.has(rows[position]):
                likeness = sources.text.like(rows[[position]], sources.size)
                nearest = likeness.propose(1, sources.has_events)
                if len(nearest) and likeness.score(nearest)[0] > 0:
                    rows[position] = nearest[0]
        return replace(self.history, rows=rows)[~sources.cold[rows]]

    def scores(self, model: str) -> Scores:
        if model not in self.readings:
            read_together(model, [self])
        reading = self.readings[model]
        if isinstance(reading, EagerScores):
            reading.merge = self.merge
        return reading

    def streams_of(self, rows: Ints) -> list[tuple[str, ...]]:
        """The EAGER streams that proposed each row."""
        reading = self.readings.get("eager")
        proposals = reading.proposals if isinstance(reading, EagerScores) else {}
        sets = {name: set(proposed.tolist()) for name, proposed in proposals.items()}
        return [tuple(name for name in sets if row in sets[name]) for row in rows.tolist()]

    def without(self, row: int) -> "Situation":
        return replace(self, history=self.history[self.history.rows != row], readings={})

    def eligible_repeats(self, limit: int) -> Ints:
        """The history's own products that may be shown, the likeliest first."""
        if not self.may_repeat:
            return NO_ROWS
        own = self.repeats
        allowed = self.eligible[own.rows]
        return own.rows[allowed][
            np.argsort(-own.signals.sum(axis=0)[allowed], kind="stable")[:limit]
        ]


def read_together(model: str, situations: Sequence[Situation]) -> None:
    """Run a model over the histories of requests that share their sources."""
    scorer = situations[0].sources.scorers[model]
    by_length = sorted(situations, key=lambda situation: len(situation.history))
    for start in range(0, len(by_length), _READ_AT_ONCE):
        part = by_length[start : start + _READ_AT_ONCE]
        readings = scorer.read([situation.known_history for situation in part])
        for situation, reading in zip(part, readings, strict=True):
            situation.readings[model] = reading
