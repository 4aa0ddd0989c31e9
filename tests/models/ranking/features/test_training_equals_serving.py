"""The ranker is served the very inputs that it was trained on."""

from dataclasses import replace

import numpy as np
import pytest

from models.algorithms.popularity.scorer import Popularity
from models.data.dataset import ValidationExample
from models.data.history import History
from models.data.tables import EVENT_TYPES
from models.ranking.features import available_features
from models.ranking.ranker.network import LearnedRanker
from models.ranking.request import Entry, Query
from models.training.ranker_dataset import build_ranker_dataset
from tests.models.planted import START
from tests.tiny import quiet_run

IDLE = 20 * 3600
EVENTS = [
    Entry("p8-2", "purchase", START + 1000),
    Entry("p5-1", "view", START + 90_000),
    Entry("p3-1", "view", START + 90_060),
    Entry("p3-4", "cart", START + 99_000),
]


@pytest.fixture(scope="module")
def recommender(planted):
    """Its ranker reads every feature. One product's events are hidden, as in training."""
    names, size = available_features(), planted.loaded.trained_rows
    members = planted.loaded.reading("history")
    ranker = LearnedRanker.fixed(members)
    ranker = LearnedRanker(
        ranker.config.model_copy(update={"features": names}),
        ranker.weights | {"direct": np.ones(len(names)), "hidden": np.zeros((0, len(names)))},
    )
    rng = np.random.default_rng(0)
    rows = rng.choice(np.delete(np.arange(size), planted.catalogue.row("p3-5")), 20_000)
    times = START + rng.uniform(0, 240_000, len(rows))
    counts = Popularity.of_events(rng.integers(50, size=len(rows)), rows, times, size)
    manifest = planted.bundle.manifest.model_copy(update={"exclude_seen": "purchased"})
    return replace(
        planted,
        bundle=replace(planted.bundle, manifest=manifest),
        loaded=planted.loaded.with_scorers({"popular": counts}),
        ranker=ranker,
    )


@pytest.fixture(scope="module")
def dataset(recommender):
    """The same example many times over, since training varies how it asks by position."""
    history = History(
        recommender.catalogue.rows([event.item_id for event in EVENTS]),
        np.array([EVENT_TYPES.index(event.event_type) for event in EVENTS]),
        np.array([event.timestamp for event in EVENTS]),
    )
    targets = recommender.catalogue.rows(["p3-4"])
    example = ValidationExample(0, history, targets, idle=IDLE, data_lead=IDLE)
    return build_ranker_dataset(recommender, [example] * 22, quiet_run())


@pytest.mark.parametrize(
    ("position", "fields"),
    [
        (1, {"history": EVENTS}),
        (21, {"history": EVENTS, "merge": "confidence"}),
        (0, {"history": [Entry(event.item_id) for event in EVENTS], "exclude_seen": "none"}),
    ],
    ids=["usual", "merged by confidence", "bare ids"],
)
def test_the_inputs_are_equal(recommender, dataset, position, fields, monkeypatch):
    served, forward = [], LearnedRanker.forward
    monkeypatch.setattr(
        LearnedRanker, "forward", lambda self, x: served.append(x) or forward(self, x)
    )
    # Training leaves out the products that have no event at all, since none is ever a target.
    catalogue = recommender.catalogue
    eventless = map(catalogue.product_id, range(recommender.loaded.trained_rows, catalogue.size))
    recommender.recommend(
        Query(EVENTS[-1].timestamp + IDLE, exclude=["p8-2", *eventless], **fields)
    )

    (inputs,), trained = served, dataset.examples[position]
    assert dataset.feature_names == recommender.ranker.config.features
    assert trained.is_new.sum() == 1 and inputs.any(axis=1).mean() > 0.7
    # Only rounding may differ: training scores a batch, and this request came alone.
    np.testing.assert_allclose(inputs, trained.features, atol=1e-4)
