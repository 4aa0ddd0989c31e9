"""Why an item is in a list, found by taking things away and scoring again."""

from collections.abc import Callable

import numpy as np

from models.core.arrays import Floats, Ints
from models.ranking.blend import Blend
from models.ranking.rankers import Popular, Ranker
from models.ranking.request import Reason
from models.ranking.situation import Situation

_TRIED = 12  # of the latest products; each costs a pass through the models
_NOTICEABLE = 0.2  # of the strongest signal's effect
_SILENT_GROUPS = ("context", "new")


def reasons(
    ranker: Ranker,
    situation: Situation,
    candidates: Ints,
    listed: Ints,
    sources: list[str],
    item_id: Callable[[int], str],
) -> list[Reason]:
    """`listed` are positions in `candidates`, and `sources` says what proposed each of them."""
    if isinstance(ranker, Popular):
        return [Reason(None, ("popularity",))] * len(listed)
    leads = _leads(ranker.score(situation, candidates))[listed]
    latest = list(dict.fromkeys(situation.history.rows[::-1].tolist()))[:_TRIED]
    repeated = np.intersect1d(candidates[listed], situation.history.rows)[:_TRIED].tolist()
    tried = list(dict.fromkeys(latest + repeated))
    falls = np.array(
        [leads - _leads(ranker.score(situation.without(row), candidates))[listed] for row in tried]
    )
    causes = [item_id(tried[fall.argmax()]) if fall.max() > 0 else None for fall in falls.T]
    if isinstance(ranker, Blend):
        signals = _strongest_groups(ranker, situation, candidates, listed)
    else:
        signals = [(source,) for source in sources]
    return list(map(Reason, causes, signals))


def _leads(scores: Floats) -> Floats:
    """Scores shift with the history, so only a lead over the other candidates can be compared."""
    leads: Floats = scores - scores.mean()
    return leads


def _strongest_groups(
    blend: Blend, situation: Situation, candidates: Ints, listed: Ints
) -> list[tuple[str, ...]]:
    """How far each item falls when one group of its signals is that of a middling candidate."""
    inputs = blend.inputs(situation, candidates)
    own, middling = inputs[:, listed], np.median(inputs, axis=1, keepdims=True)
    group_of = np.array([name.partition(".")[0] for name in blend.config.signals])
    middling[group_of == "repeat"] = 0  # most candidates may be repeats; most products are not
    groups = [group for group in dict.fromkeys(group_of.tolist()) if group not in _SILENT_GROUPS]
    levelled = (np.where((group_of == group)[:, None], middling, own) for group in groups)
    falls = blend.network(own) - np.array([blend.network(changed) for changed in levelled])
    # A new product's other signals are only placeholders for the events that it lacks.
    is_new = situation.sources.cold[candidates[listed]]
    falls[np.ix_(~np.isin(groups, ("text", "repeat")), is_new)] = 0
    return [
        tuple(groups[i] for i in np.argsort(-fall) if fall[i] > max(_NOTICEABLE * fall.max(), 0))
        for fall in falls.T
    ]
