"""A ranker whose inputs cannot be supplied is refused, since zeros would silently rank badly."""

from dataclasses import replace

import pytest

from models.algorithms.registry import MODELS
from models.core.errors import BundleError
from models.ranking import features
from models.ranking.features.popularity import POPULARITY
from models.ranking.ranker.network import LearnedRanker
from models.ranking.recommender import Recommender
from tests.models.asking import Way


def change_popularity_group(monkeypatch, **changes):
    groups = [replace(g, **changes) if g is POPULARITY else g for g in features.GROUPS]
    monkeypatch.setattr(features, "GROUPS", groups)


def test_a_bundle_is_refused_after_a_group_of_features_is_renamed(planted, monkeypatch):
    names = tuple(name.replace("popularity.", "demand.") for name in POPULARITY.names)
    change_popularity_group(monkeypatch, names=names)
    with pytest.raises(
        BundleError, match=r"features that .* lacks .*popularity\.ever.*Train again"
    ):
        Recommender.load(planted.bundle)


def test_a_bundle_is_refused_after_a_models_feature_is_removed(planted, monkeypatch):
    monkeypatch.setitem(MODELS, "rules", replace(MODELS["rules"], features=("rules.gap_to_top",)))
    with pytest.raises(BundleError, match=r"rules\.follows"):
        LearnedRanker.load(planted.bundle.folder, planted.loaded)


def test_a_group_that_computes_other_names_than_it_declares_fails(planted, monkeypatch):
    def renamed(context, candidates):
        values = POPULARITY.compute(context, candidates)
        return {name.replace("popularity.", "demand."): own for name, own in values.items()}

    change_popularity_group(monkeypatch, compute=renamed)
    with pytest.raises(KeyError, match="popularity"):
        Way().items(planted, "p3-1")


def test_a_ranker_is_refused_without_a_model_that_it_reads(planted):
    with pytest.raises(BundleError, match=r"models that the bundle lacks \(eager\)"):
        LearnedRanker.load(planted.bundle.folder, planted.loaded.without("eager"))


def test_a_bundle_with_a_model_that_the_code_lacks_is_refused(planted, monkeypatch):
    others = {name: model for name, model in MODELS.items() if name != "s3rec"}
    monkeypatch.setattr("models.algorithms.registry.MODELS", others)
    with pytest.raises(BundleError, match=r"models that this Tandem lacks \(s3rec\)"):
        Recommender.load(planted.bundle)


def test_the_pool_sizes_are_the_bundles_and_not_the_codes(planted, monkeypatch):
    before = Way().items(planted, "p3-1", k=40)
    monkeypatch.setitem(MODELS, "rules", replace(MODELS["rules"], retrieves=1))
    ranker = LearnedRanker.load(planted.bundle.folder, planted.loaded)
    assert Way().items(replace(planted, ranker=ranker), "p3-1", k=40) == before
