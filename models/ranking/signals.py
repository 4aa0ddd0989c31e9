"""What the blend knows about each candidate. A signal's name begins with its group's."""

from collections.abc import Iterator, Sequence

import numpy as np

from models.arrays import Floats, Ints, Mask
from models.data.tables import CART, EVENT_TYPES, PURCHASE
from models.eager.scorer import EagerScores
from models.ranking.popularity import WINDOW_HOURS
from models.ranking.situation import Situation
from models.rules.config import SIGNALS
from models.rules.scorer import COUNT_SIGNALS, TABLES, RulesScores

Signal = tuple[str, Floats | Mask | float]

_FAR_BEHIND = -15.0


def signals_of(
    situation: Situation, rows: Ints, models: Sequence[str]
) -> dict[str, Floats | Mask | float]:
    found = dict(_context(situation))
    found.update(_popularity(situation, rows))
    found.update(_repeats(situation, rows))
    found.update(_text(situation, rows))
    warm = ~situation.sources.cold[rows]
    found["new.product"] = ~warm
    if warm.any():
        for model in models:
            for name, values in _model(situation, model, rows[warm]):
                # A new product stands level with the weakest known one; `new.product` corrects it.
                found[name] = filled = np.full(len(rows), values.min())
                filled[warm] = values
    return found


def _behind(scores: Floats) -> Floats:
    gaps: Floats = np.maximum(scores - scores.max(), _FAR_BEHIND)
    return gaps


def _model(situation: Situation, model: str, rows: Ints) -> Iterator[tuple[str, Floats]]:
    reading = situation.scores(model)
    if isinstance(reading, EagerScores):
        streams = reading.by_stream(rows)
        for name, scores in streams.items():
            yield f"eager.{name}", np.maximum(scores, _FAR_BEHIND)
        merge = np.mean if situation.merge == "sum" else np.max
        yield "eager.behind", _behind(merge(list(streams.values()), axis=0))
        yield "eager.direct", _behind(reading.direct(rows))
        return
    yield f"{model}.behind", _behind(reading.score(rows))
    if isinstance(reading, RulesScores):
        counts = np.sqrt(reading.signals[:TABLES, rows])
        for name, values in zip(SIGNALS, counts, strict=False):
            yield f"rules.{name}", values
            yield f"rules.{name}_share", values / (values.max() + 1e-6)


def _text(situation: Situation, rows: Ints) -> Iterator[Signal]:
    text, index = situation.text, situation.sources.text
    if text is None or index is None:
        return
    words = text.words[rows]
    yield "text.words", words
    yield "text.newest_words", text.newest_words[rows]
    yield "text.behind", _behind(words + text.meaning[rows])
    if index.recformer:
        pairs = text.vectors @ index.vectors(rows).T
        yield "text.meaning", text.meaning[rows]
        yield "text.newest", pairs[0]
        yield "text.second_newest", pairs[min(1, len(pairs) - 1)]
        yield "text.nearest", pairs.max(axis=0)
        yield "text.mean", pairs.mean(axis=0)
        yield "text.focus", float((text.vectors @ text.vectors[0]).mean())


def _popularity(situation: Situation, rows: Ints) -> Iterator[Signal]:
    popularity = situation.sources.popularity
    counts = popularity.counts.take(rows, mode="clip") * ~situation.sources.cold[rows]
    yield "popularity.ever", np.log1p(counts)
    own, shop = popularity.windows(rows, situation.now)
    for hours, events, total in zip(WINDOW_HOURS // 24, np.log1p(own), np.log1p(shop), strict=True):
        yield f"popularity.{hours}_days", events
        yield f"context.shop_{hours}_days", total


def _repeats(situation: Situation, rows: Ints) -> Iterator[Signal]:
    own, history = situation.repeats, situation.history
    if not situation.eligible[own.rows].any():
        return
    by_product = {
        **dict(zip(list(SIGNALS)[COUNT_SIGNALS:], own.signals, strict=True)),
        "seen": np.ones(len(own.rows)),
        "events": np.log1p(own.counts),
        "events_since": np.log(len(history) - own.latest),
        "hours_since": np.log1p((history.times.max() - history.times[own.latest]) / 3600),
        "last_carted": history.types[own.latest] == CART,
        "last_bought": history.types[own.latest] == PURCHASE,
        "purchases_since": np.log1p((history.types == PURCHASE)[::-1].cumsum()[::-1][own.latest]),
    }
    spread = own.spread(np.array(list(by_product.values())), rows)
    yield from zip((f"repeat.{name}" for name in by_product), spread, strict=True)


def _context(situation: Situation) -> Iterator[Signal]:
    """The same for every candidate, so these only change how much the other signals count."""
    history = situation.history
    if not len(history):
        return
    cold = situation.sources.cold[history.rows]
    ages = np.abs(history.times[-1] - history.times)
    yield "context.length", np.log(len(history))
    yield "context.distinct", len(situation.repeats.rows) / len(history)
    yield "context.timed", float(situation.timed)
    yield "context.newest_is_new", float(cold[-1])
    yield "context.last_gap", np.log1p(ages[-min(2, len(ages))] / 3600)
    yield "context.span", np.log1p(ages[0] / 3600)
    yield "context.same_day", np.log(np.count_nonzero(ages < 43_200))
    yield "context.bought", np.count_nonzero(history.types == PURCHASE) / len(history)
    for position, name in enumerate(EVENT_TYPES):
        yield f"context.newest_{name}", float(history.types[-1] == position)


def matrix_of(signals: dict[str, Floats | Mask | float], names: Sequence[str], rows: int) -> Floats:
    """[names, rows]. A signal that a request lacks is zero."""
    matrix = np.zeros((len(names), rows), np.float32)
    for position, name in enumerate(names):
        if name in signals:
            matrix[position] = signals[name]
    return matrix
