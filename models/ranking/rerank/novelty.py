"""What is new to the shopper leads, and what is new to the shop shows only where it fits."""

import math

import numpy as np

from models.data import columns
from models.ranking.candidates import Candidates
from models.ranking.context import RankingContext
from models.ranking.rerank.families import title_words

_LEADERS = 3  # established products of a list that say what suits this shopper
_LATEST = 10  # and as many of the history's
_MISFIT = math.log(30)
_ALREADY_MET = math.log(1000)


def unmet_first(context: RankingContext, ranked: Candidates, listed: Candidates) -> Candidates:
    """One place goes to the likeliest of a shopper's own products, and the others sink.

    They are often the likeliest next events, but the shopper can find them unaided.
    """
    met = context.histories.events.keys
    if not (is_met := np.isin(ranked.lists.keys, met)).any():
        return ranked
    own = ranked.lists.select(is_met)
    earlier = listed.lists.sums(np.isin(listed.lists.keys, met))[own.owners] + own.places
    scores = ranked.scores.copy()
    scores[is_met] -= _ALREADY_MET * (earlier > 0)
    return ranked.with_scores(scores).best_first()


def fitting_new(context: RankingContext, ranked: Candidates, listed: Candidates) -> Candidates:
    """A new product has no events to show that it suits a shopper, so something else must.

    It fits if it has the category of one of the history's or the list's leading products; or, with
    no category, a word of such a title. Any other sinks.
    """
    catalogue, is_cold = context.catalogue, context.models.is_new[ranked.lists.rows]
    if not is_cold.any():
        return ranked
    categories, scores = catalogue.row_column(columns.CATEGORY), ranked.scores.copy()
    for part, history in zip(ranked.lists.slices, context.histories.events, strict=True):
        rows, cold = ranked.lists.rows[part], is_cold[part]
        if cold.all() or not len(history):
            continue
        suited = np.concatenate([history[-_LATEST:], rows[~cold][:_LEADERS]]).tolist()
        kinds = set(categories[suited].tolist())
        words = set[str]().union(*(title_words(catalogue, row) for row in suited))
        for place in cold.nonzero()[0].tolist():
            row = int(rows[place])
            has_category = categories[row] != columns.MISSING
            if not (
                categories[row] in kinds if has_category else words & title_words(catalogue, row)
            ):
                scores[part.start + place] -= _MISFIT
    return ranked.with_scores(scores).best_first()
