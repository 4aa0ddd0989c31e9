"""Training the ranker on the validation examples, which the models have not trained on."""

from dataclasses import replace
from typing import NamedTuple

from models.algorithms.popularity.model import POPULAR
from models.algorithms.popularity.scorer import Popularity
from models.data.dataset import TrainingData
from models.nn.run import Run
from models.ranking.ranker.network import LearnedRanker
from models.ranking.recommender import Recommender
from models.training.ranker_dataset import build_ranker_dataset
from models.training.ranker_fit import fit_ranker
from models.training.settings import RankerSettings

_STEP_SHARE = 0.6  # of the time that is left, first for the dataset and then for the fit


class TrainedRanker(NamedTuple):
    ranker: LearnedRanker
    reasons: dict[str, str]  # for each history model, whether the ranker uses it and why


def train_ranker(
    recommender: Recommender, data: TrainingData, settings: RankerSettings, run: Run
) -> TrainedRanker:
    """Fit a ranker over the models of a recommender that was trained on `data`."""
    examples = data.validation[: settings.cases]
    hiding = _with_hidden_products_new(recommender, data)
    dataset = build_ranker_dataset(hiding, examples, run.share(_STEP_SHARE))
    models = recommender.loaded.reading("history")
    return TrainedRanker(*fit_ranker(dataset, models, settings, run.share(_STEP_SHARE)))


def _with_hidden_products_new(recommender: Recommender, data: TrainingData) -> Recommender:
    """Take away the hidden products' events, so that the ranker learns to find them by text."""
    if recommender.text is None:
        return recommender
    log = data.log
    shown = ~data.hidden[log.rows]
    popularity = Popularity.of_events(
        log.users[shown], log.rows[shown], log.times[shown], data.size, log.types[shown]
    )
    return replace(recommender, loaded=recommender.loaded.with_scorers({POPULAR.name: popularity}))
