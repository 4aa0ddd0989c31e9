"""What the blend knows about each candidate. A signal's name begins with its group's."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from models.algorithms.cooccurrence.config import SIGNALS
from models.algorithms.cooccurrence.scorer import COUNT_SIGNALS, RulesScores
from models.algorithms.eager.scorer import EagerScores
from models.core.arrays import Floats, Ints, Mask
from models.data.tables import CART, EVENT_TYPES, PURCHASE
from models.ranking.popularity import WINDOW_HOURS
from models.ranking.situation import Situation

Signal = tuple[str, Floats | Mask | float]

_FAR_BEHIND = -15.0
_VISIT_GAP = 1800  # seconds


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
        known = rows[warm]
        by_name = dict(pair for model in models for pair in _model(situation, model, known))
        if by_name and len(known) < len(rows):
            # A new product stands level with the weakest known one; `new.product` corrects it.
            values = np.array(list(by_name.values()))
            filled = values.min(axis=1, keepdims=True).repeat(len(rows), axis=1)
            filled[:, warm] = values
            by_name = dict(zip(by_name, filled, strict=True))
        found.update(by_name)
    return found


def _behind(scores: Floats) -> Floats:
    gaps: Floats = np.maximum(scores - scores.max(), _FAR_BEHIND)
    return gaps


def _model(situation: Situation, model: str, rows: Ints) -> Iterator[tuple[str, Floats]]:
    reading = situation.scores(model)
    if isinstance(reading, EagerScores):
        streams = reading.by_stream(rows)
        for stream, scores in streams.items():
            yield f"eager.{stream}", np.maximum(scores, _FAR_BEHIND)
        parts = len(streams) if situation.merge == "sum" else 1
        yield "eager.behind", _behind(reading.score(rows) / parts)
        yield "eager.direct", _behind(reading.direct(rows))
        return
    yield f"{model}.behind", _behind(reading.score(rows))
    if isinstance(reading, RulesScores):
        counts = np.sqrt(reading.counts(rows))
        shares = counts / (counts.max(axis=1, keepdims=True) + 1e-6)
        for name, values, share in zip(SIGNALS, counts, shares, strict=False):
            yield f"rules.{name}", values
            yield f"rules.{name}_share", share


def _text(situation: Situation, rows: Ints) -> Iterator[Signal]:
    text, index = situation.text, situation.sources.text
    if text is None or index is None:
        return
    meaning, (words, newest_words) = text.parts(rows)
    yield "text.words", words
    yield "text.newest_words", newest_words
    yield "text.behind", _behind(words + meaning)
    if index.recformer:
        pairs = text.vectors @ index.vectors(rows).T
        yield "text.meaning", meaning
        yield "text.newest", pairs[0]
        yield "text.second_newest", pairs[min(1, len(pairs) - 1)]
        yield "text.nearest", pairs.max(axis=0)
        yield "text.mean", pairs.sum(axis=0) / len(pairs)
        yield "text.focus", float((text.vectors @ text.vectors[0]).sum()) / len(pairs)


def _popularity(situation: Situation, rows: Ints) -> Iterator[Signal]:
    popularity = situation.sources.popularity
    counts = popularity.counts.take(rows, mode="clip") * ~situation.sources.cold[rows]
    yield "popularity.ever", np.log1p(counts)
    own, shop = popularity.windows(rows, situation.now)
    for hours, events, total in zip(WINDOW_HOURS, np.log1p(own), shop.tolist(), strict=True):
        yield f"popularity.{hours // 24}_days", events
        yield f"context.shop_{hours // 24}_days", math.log1p(total)


def _repeats(situation: Situation, rows: Ints) -> Iterator[Signal]:
    if not situation.may_repeat:
        return
    own, history = situation.repeats, situation.history
    products, days = own.rows.searchsorted(history.rows), (situation.now - history.times) / 86_400
    visit_starts = np.diff(history.times, prepend=-np.inf) > _VISIT_GAP
    visits_ago = visit_starts.sum() - visit_starts.cumsum()
    by_product = {
        **dict(zip(list(SIGNALS)[COUNT_SIGNALS:], own.signals, strict=True)),
        "seen": np.ones(len(own.rows)),
        "events": np.log1p(own.counts),
        "events_since": np.log(len(history) - own.latest),
        "hours_since": np.log1p((history.times.max() - history.times[own.latest]) / 3600),
        "days_old": np.log1p(np.abs(days[own.latest])),
        "this_month": np.log1p(np.bincount(products, 0.5 ** (np.abs(days) / 30))),
        "visits_since": np.log1p(visits_ago[own.latest]),
        "share_of_visits": np.log(own.counts / visit_starts.sum()),
        "latest_visits": np.log1p(np.bincount(products, 0.7**visits_ago)),
        "loyalty": situation.sources.popularity.loyalty.take(own.rows, mode="clip")
        * ~situation.sources.cold[own.rows],
        "last_carted": history.types[own.latest] == CART,
        "last_bought": history.types[own.latest] == PURCHASE,
        "purchases_since": np.log1p((history.types == PURCHASE)[::-1].cumsum()[::-1][own.latest]),
    }
    yield "context.visits", math.log(visit_starts.sum())
    spread = own.spread(np.array(list(by_product.values())), rows)
    yield from zip((f"repeat.{name}" for name in by_product), spread, strict=True)


def _context(situation: Situation) -> Iterator[Signal]:
    """The same for every candidate, so these only change how much the other signals count."""
    history = situation.history
    if not len(history):
        return
    ages, newest_type = np.abs(history.times[-1] - history.times), int(history.types[-1])
    yield "context.length", math.log(len(history))
    yield "context.distinct", len(set(history.rows.tolist())) / len(history)
    yield "context.timed", float(situation.timed)
    yield "context.newest_is_new", float(situation.sources.cold[history.rows[-1]])
    yield "context.last_gap", math.log1p(ages[-min(2, len(ages))] / 3600)
    yield "context.idle", math.log1p(abs(situation.now - history.times[-1]) / 3600)
    yield "context.span", math.log1p(ages[0] / 3600)
    yield "context.same_day", math.log(np.count_nonzero(ages < 43_200))
    yield "context.bought", np.count_nonzero(history.types == PURCHASE) / len(history)
    for position, name in enumerate(EVENT_TYPES):
        yield f"context.newest_{name}", float(newest_type == position)


def matrix_of(signals: dict[str, Floats | Mask | float], names: Sequence[str], rows: int) -> Floats:
    """[names, rows]. A signal that a request lacks is zero."""
    matrix = np.zeros((len(names), rows), np.float32)
    for position, name in enumerate(names):
        if name in signals:
            matrix[position] = signals[name]
    return matrix
