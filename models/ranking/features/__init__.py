"""The one builder of the ranker's inputs, for training and for serving.

Models declare their own features. The rest are the groups in `GROUPS`, one file each.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from models.algorithms.interface import Features, UserStates
from models.algorithms.registry import MODELS
from models.core.arrays import Floats, Mask
from models.core.lists import RowLists
from models.ranking.context import RankingContext, States
from models.ranking.features.group import FeatureGroup
from models.ranking.features.popularity import POPULARITY
from models.ranking.features.repeats import REPEATS
from models.ranking.features.shopper import SHOPPER
from models.ranking.text import GAP_FEATURE, TEXT

GROUPS: list[FeatureGroup] = [SHOPPER, POPULARITY, REPEATS]


def available_features() -> list[str]:
    """Every feature that this code can supply."""
    declared = [*(group.names for group in GROUPS), *(model.features for model in MODELS.values())]
    return [GAP_FEATURE, *(name for names in declared for name in names)]


def build_features(
    context: RankingContext, states: States, candidates: RowLists, names: Sequence[str]
) -> Floats:
    """[names, candidates]. The features of a model that `states` lacks are zero."""
    found: dict[str, Floats | Mask] = {}
    for declared, values in _computed(context, states, candidates):
        found |= {name: values[name] for name in declared} if values else {}
    zeros = np.zeros(len(candidates.rows), np.float32)
    lines = [found.get(name, zeros) for name in names]
    return np.concatenate(lines, dtype=np.float32).reshape(len(names), -1)


def _computed(
    context: RankingContext, states: States, candidates: RowLists
) -> Iterator[tuple[Sequence[str], Features]]:
    """The declared names of each group and model, and their values."""
    for group in GROUPS:
        yield group.names, group.compute(context, candidates)
    for model, own in states.items():
        if model == TEXT:
            text_models = (MODELS[name] for name in context.models.reading("text"))
            declared = [GAP_FEATURE, *(name for one in text_models for name in one.features)]
            yield declared, own.features(candidates)
        else:
            yield MODELS[model].features, _of_history_model(context, own, candidates)


def _of_history_model(context: RankingContext, own: UserStates, candidates: RowLists) -> Features:
    """A new product stands level with the weakest known one, and `new.product` corrects that."""
    if not context.models.has_cold or (is_warm := ~context.models.cold[candidates.rows]).all():
        return own.features(candidates)
    warm = candidates.select(is_warm)
    features = own.features(warm)
    values = np.array(list(features.values()))
    filled = warm.reduce(np.minimum, values).take(candidates.owners, axis=1)
    filled[:, is_warm] = values
    return dict(zip(features, filled, strict=True))
