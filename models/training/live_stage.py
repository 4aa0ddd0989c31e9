"""Fitting the weights of live evidence, by living through the last part of the log again.

The counting models are made anew from the events before a cut, as a bundle would have been. Each
later validation example is then asked with the statistics of what happened between the cut and its
own moment. Networks take no part, since they have trained on events after the cut.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from models.algorithms.popularity.model import POPULAR
from models.core.arrays import Floats, Mask
from models.core.lists import RowLists
from models.data.dataset import TrainingData, ValidationExample
from models.data.tables import PURCHASE
from models.evaluation.examples import as_test_example
from models.live.playback import Playback
from models.nn.run import Run
from models.ranking.live_scoring import LiveInputs, live_inputs
from models.ranking.loaded import LoadedModels
from models.ranking.pipeline import retrieve
from models.ranking.ranker.live_weights import (
    DEFAULT_WEIGHTS,
    FEATURES,
    TERMS,
    TRENDS,
    Weights,
    as_matrix,
)
from models.ranking.recommender import Recommender
from models.ranking.scoring import log_probabilities
from models.ranking.strategies.personal import ranker_tier, with_live_candidates
from models.training.recounting import recounted

MIN_EXAMPLES = 300  # with fewer, the default weights stay
_LIVE_SHARE = 0.25  # of the log's events lie after the cut
_MAX_LIVE_EVENTS = 1_000_000  # and no more than these, which is five times a worker's window
_BATCH = 20  # examples that share the statistics of the earliest one's moment
_PRIOR = 10.0  # how many examples' pull the default weights have
# The first term must stay the bundle's own probability while there are no live events. No term gets
# another's unbounded feature, where a small negative weight could make it huge.
_FITTED = {
    "trained": TRENDS,
    "pair": tuple(name for name in FEATURES if name not in ("trained_score", "popular_share")),
    "popular": ("untrained", *TRENDS, "bias"),
}


class LiveExample(NamedTuple):
    inputs: LiveInputs
    chosen: Floats  # each candidate's weight; zero for all but the chosen


def cut_time(data: TrainingData) -> float:
    share = min(_LIVE_SHARE, _MAX_LIVE_EVENTS / len(data.log))
    return float(np.quantile(data.log.times, 1 - share, method="lower"))


def examples_after(data: TrainingData, cut: float, limit: int) -> list[ValidationExample]:
    """In time order."""
    later = [example for example in data.validation if _moment(example) > cut]
    return sorted(later[:limit], key=_moment)


def as_trained_at(
    recommender: Recommender, data: TrainingData, cut: float, run: Run
) -> Recommender:
    """With only the models that its ranker reads, and popularity, counted up to the cut."""
    earlier = replace(data, log=data.log.select(data.log.times <= cut))
    scorers = recounted(recommender, [*recommender.ranker.models, POPULAR.name], earlier, run)
    return replace(recommender, loaded=LoadedModels(scorers, recommender.loaded.size))


def build_live_dataset(
    recommender: Recommender,
    data: TrainingData,
    cut: float,
    examples: Sequence[ValidationExample],
    run: Run,
) -> list[LiveExample]:
    """`recommender` knows the events up to the cut. Examples with no chosen candidate are lost."""
    log, dataset = data.log.select(data.log.times > cut).in_memory(), list[LiveExample]()
    orders = (log.steps + 1) * (log.in_order & (log.types == PURCHASE))
    playback = Playback(log.users, log.rows, log.types, log.times, orders, recommender.loaded.size)
    for start in range(0, len(examples), _BATCH):
        if not run.seconds_left:
            run.cut("ranker: weighing live events")
            break
        batch = examples[start : start + _BATCH]
        dataset += _examples(recommender.with_live(playback.before(_moment(batch[0]))), batch)
    return dataset


def fit_live_weights(dataset: Sequence[LiveExample]) -> Weights:
    """The likeliest weights, held near the defaults."""
    features = np.hstack([example.inputs.features for example in dataset])
    blocked = np.where(np.hstack([example.inputs.has_term for example in dataset]), 0, -np.inf)
    chosen = np.concatenate([example.chosen for example in dataset])
    lists = RowLists.of(np.arange(len(example.chosen)) for example in dataset)
    totals, defaults = lists.sums(chosen)[lists.owners], as_matrix(DEFAULT_WEIGHTS)
    is_fitted: Mask = np.array([np.isin(FEATURES, _FITTED[term]) for term in TERMS])

    def weights_of(changes: Floats) -> Floats:
        weights = defaults.copy()
        weights[is_fitted] += changes
        return weights

    def loss(changes: Floats) -> tuple[float, Floats]:
        terms = weights_of(changes) @ features + blocked
        scores = logsumexp(terms, axis=0)
        chances = log_probabilities(lists, scores)
        slopes = np.exp(terms - scores) * (totals * np.exp(chances) - chosen)
        value = _PRIOR * changes @ changes / 2 - chosen @ chances
        return float(value), (slopes @ features.T)[is_fitted] + _PRIOR * changes

    start = np.zeros(is_fitted.sum())
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 60})
    return {
        term: {name: round(float(w), 4) for name, w in zip(FEATURES, own, strict=True) if w}
        for term, own in zip(TERMS, weights_of(found.x), strict=True)
    }


def _examples(recommender: Recommender, batch: Sequence[ValidationExample]) -> list[LiveExample]:
    _, context = recommender.resolve([as_test_example(recommender, one).query for one in batch])
    usable = context.has_warm_history.nonzero()[0]
    if not len(usable):
        return []
    context = context.take(usable)
    tier = with_live_candidates(ranker_tier(recommender.loaded, recommender.ranker))
    states = context.encode(tier.models)
    pool = retrieve(context, states, tier)
    features, has_term = live_inputs(context, pool.lists, tier.scorer(context, states, pool))
    examples = []
    for part, number in zip(pool.lists.slices, usable.tolist(), strict=True):
        example = batch[number]
        if (chosen := np.isin(pool.lists.rows[part], example.targets)).any():
            inputs = LiveInputs(features[:, part], has_term[:, part])
            examples.append(LiveExample(inputs, chosen / len(example.targets) ** 0.5))
    return examples


def _moment(example: ValidationExample) -> float:
    return float(example.history.times[-1] + example.idle)
