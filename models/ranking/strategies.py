"""The strategies by name. Each is built from the bundle and from a request's model and merge."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from models.algorithms.registry import AUTO, MODELS
from models.ranking import evidence
from models.ranking.evidence import Evidence
from models.ranking.loaded import LoadedModels
from models.ranking.ranker.calibration import Calibration, calibration_key
from models.ranking.ranker.network import LearnedRanker
from models.ranking.retrieval import (
    EvidenceRetriever,
    ModelRetriever,
    PopularRetriever,
    RepeatRetriever,
    Retriever,
    TextQuotaRetriever,
    TextRetriever,
)
from models.ranking.scoring import CosineScorer, EvidenceScorer, ModelScorer, PopularityScorer
from models.ranking.strategy import Strategy, Tier

# How far a list is filled from a first pool, which serves nearly every request, and from wider
# ones. The last is the longest list on offer.
_RANKER_DEPTHS = (40, 150, 500)
_MODEL_DEPTHS = (20, 100, 500)
_POOL = 100  # for a tier that runs again until it has nothing left
_BEHAVIOR_WEIGHT = 0.3  # of the most related product, against a text similarity of at most 1
_BESTSELLER_EVENTS = 10  # the live events that training's most popular product is worth

POPULAR = Tier([PopularRetriever(_POOL)], PopularityScorer())


class Setup(NamedTuple):
    """All that a strategy may depend on."""

    models: LoadedModels
    ranker: LearnedRanker
    model: str
    merge: str


def personal(setup: Setup) -> Strategy:
    """What this shopper is likely to choose next."""
    if setup.model == AUTO:
        tiers = [ranker_tier(setup.models, setup.ranker, depth) for depth in _RANKER_DEPTHS]
        return Strategy([*tiers, *_by_text(setup.models), POPULAR])
    match MODELS[setup.model].reads:
        case "history":
            tiers = [_model_tier(setup, depth) for depth in _MODEL_DEPTHS]
            return Strategy([*tiers, *_by_text(setup.models), POPULAR])
        case "text":
            deepest = _MODEL_DEPTHS[-1]
            retriever, scorer = ModelRetriever(setup.model, deepest), CosineScorer(setup.model)
            return Strategy([Tier([retriever], scorer, "text", deepest), POPULAR])
        case _:
            return Strategy([POPULAR])


def similar(setup: Setup) -> Strategy:
    """Products like the given ones, by their text and by who buys them."""
    behavior = Evidence("behavior", partial(evidence.relative_to_top, "rules"), _BEHAVIOR_WEIGHT)
    return Strategy(
        [
            _from_seeds(Evidence("text", evidence.text_similarity), behavior),
            _from_seeds(Evidence("category", evidence.shared_labels)),
            POPULAR,
        ]
    )


def bought_together(setup: Setup) -> Strategy:
    """What other orders held beside the given products."""
    kinds = [
        Evidence("orders", partial(evidence.related_by, "baskets")),
        Evidence("behavior", partial(evidence.related_by, "rules")),
        Evidence("similar_orders", partial(evidence.related_to_lookalikes, "baskets")),
        Evidence("text", evidence.text_similarity),
    ]
    return Strategy([*map(_from_seeds, kinds), POPULAR])


def trending(setup: Setup) -> Strategy:
    """Training's popularity is a small head start, which live events soon outweigh."""
    live = Evidence("trending", evidence.live_events)
    trained = Evidence("popular", evidence.trained_popularity, _BESTSELLER_EVENTS)
    return Strategy([Tier([EvidenceRetriever([live, trained], _POOL)], EvidenceScorer()), POPULAR])


STRATEGIES: dict[str, Callable[[Setup], Strategy]] = {
    build.__name__: build for build in (personal, similar, bought_together, trending)
}


def ranker_tier(
    models: LoadedModels, ranker: LearnedRanker, depth: int = _RANKER_DEPTHS[0]
) -> Tier:
    """At the first depth, this is the pool that the ranker was trained on."""
    pool = ranker.config.pool
    least = 0 if depth == _RANKER_DEPTHS[0] else depth
    retrievers: list[Retriever] = [RepeatRetriever(max(pool.repeats, least))]
    retrievers += [ModelRetriever(model, max(n, least)) for model, n in pool.models.items()]
    if models.text:
        retrievers.append(TextQuotaRetriever(pool.warm_by_text, max(pool.cold_by_text, least)))
    retrievers.append(PopularRetriever(pool.popular, "warm"))
    return Tier(retrievers, ranker, "history", depth)


def _model_tier(setup: Setup, depth: int) -> Tier:
    retrievers: list[Retriever] = [ModelRetriever(setup.model, 2 * depth)]
    if setup.models.text and setup.models.cold.any():
        retrievers.append(TextRetriever(depth, "cold"))
    key = calibration_key(setup.model, setup.merge)
    calibration = setup.ranker.config.calibrations.get(key, Calibration())
    return Tier(retrievers, ModelScorer(setup.model, calibration), "history", depth)


def _by_text(models: LoadedModels) -> list[Tier]:
    """For a history that only the text models know, and for a shop with no events yet."""
    return [Tier([TextRetriever(_POOL)], CosineScorer(), "text")] if models.text else []


def _from_seeds(*kinds: Evidence) -> Tier:
    return Tier([EvidenceRetriever(kinds, _POOL)], EvidenceScorer(), "seeds")
