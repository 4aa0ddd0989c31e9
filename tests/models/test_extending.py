"""A new model, feature or re-ranker takes its own folder or file, and one registration."""

from dataclasses import replace

import numpy as np
import pytest

from models.algorithms.registry import MODELS
from models.bundle.manifest import Bundle
from models.core.errors import ConfigError
from models.ranking import features
from models.ranking.features.group import FeatureGroup
from models.ranking.recommender import Recommender
from models.ranking.rerank import RERANKERS
from models.training.pipeline import Job, train_bundle
from models.training.settings import read_settings
from tests.models.asking import Way
from tests.models.planted import family_of, planted_shop
from tests.models.toy_model.model import TOY
from tests.tiny import quiet_run

CONFIG = """
[toy]
smoothing = 0.25

[blend.schedule]
epochs = 1
"""


def price_features(context, candidates):
    prices = [context.catalogue.variants(row)[0].price for row in candidates.rows]
    return {"price.log": np.log(prices)}


def drop_cheap_products(context, ranked, listed):
    prices = [context.catalogue.variants(row)[0].price for row in ranked.lists.rows]
    return ranked.select(np.array(prices) >= 13)


@pytest.fixture(scope="module")
def registered():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(MODELS, TOY.name, TOY)
        price = FeatureGroup(("price.log",), price_features)
        patch.setattr(features, "GROUPS", [*features.GROUPS, price])
        yield


@pytest.fixture(scope="module")
def extended(registered, tmp_path_factory):
    """A bundle that was trained with the toy model and the toy feature, loaded from disk."""
    folder = tmp_path_factory.mktemp("extended")
    (folder / "config.toml").write_text(CONFIG)
    job = Job(planted_shop(users=600, families=20), read_settings(folder / "config.toml"), ["toy"])
    return Recommender.load(Bundle.open(train_bundle(job, folder, quiet_run()).folder))


def reading_only(recommender, feature):
    """With a ranker whose score is that one input."""
    ranker = recommender.ranker
    direct = np.array([name == feature for name in ranker.config.features], np.float32)
    weights = {name: np.zeros_like(values) for name, values in ranker.weights.items()}
    return replace(recommender, ranker=replace(ranker, weights=weights | {"direct": direct}))


def test_a_new_model_is_trained_with_its_section_of_the_config(extended):
    assert extended.loaded.scorers["toy"].counts.min() == 0.25
    assert extended.bundle.manifest.settings["toy"]["smoothing"] == 0.25


def test_its_section_is_checked_like_any_other(registered, tmp_path):
    (tmp_path / "config.toml").write_text("[toy]\nsmothing = 1")
    with pytest.raises(ConfigError, match=r"toy\.smothing: no such setting"):
        read_settings(tmp_path / "config.toml")


def test_a_request_can_name_it(extended):
    assert "toy" in extended.models and "toy" in extended.bundle.manifest.validation
    known = [r for r in Way(model="toy").items(extended, "p3-1") if not r.is_cold][:3]
    assert [(r.source, family_of(r.item.item_id)) for r in known] == [("toy", 3)] * 3


def test_its_candidates_and_its_feature_reach_the_ranker(extended):
    assert extended.ranker.config.pool.models["toy"] == TOY.retrieves
    place = extended.ranker.config.features.index("toy.gap_to_top")
    assert extended.ranker.weights["direct"][place] != 0
    catalogue = extended.catalogue
    counts = extended.loaded.scorers["toy"].counts[catalogue.row("p3-1")]
    first, *_, last = Way().items(reading_only(extended, "toy.gap_to_top"), "p3-1", k=3)
    most, fewer = counts[catalogue.rows([first.item.item_id, last.item.item_id])]
    assert most == counts.max() > fewer
    assert first.score - last.score == pytest.approx(np.log(most / fewer), abs=1e-5)


def test_a_new_feature_is_trained_on_and_served(extended):
    place = extended.ranker.config.features.index("price.log")
    assert extended.ranker.weights["direct"][place] != 0
    items = Way().items(reading_only(extended, "price.log"), "p3-1", k=30, explain=True)
    prices = np.array([r.item.price for r in items])
    scores = np.array([r.score for r in items])
    assert prices[0] > prices[-1]
    np.testing.assert_allclose(scores - scores[0], np.log(prices / prices[0]), atol=1e-5)
    assert next(r for r in items if not r.is_cold).reason.signals == ("price",)


@pytest.mark.parametrize(
    "way", [Way(), Way(model="rules"), Way("similar_items"), Way("trending_items")], ids=str
)
def test_a_new_reranker_applies_to_every_tier_and_the_list_stays_full(extended, way, monkeypatch):
    before = way.items(extended, "p3-1", k=50)
    monkeypatch.setitem(RERANKERS, "drop_cheap", drop_cheap_products)
    after = way.items(replace(extended), "p3-1", k=50)
    kept = [r for r in before[:20] if r.item.price >= 13]
    assert 0 < len(kept) < 20 and after[: len(kept)] == kept
    assert len(after) == 50 and min(r.item.price for r in after) == 13
