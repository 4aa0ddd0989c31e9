"""What every model promises, asked through the Recommender."""

import shutil
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
import torch

from models.algorithms import registry
from models.bundle.manifest import Bundle
from models.data.history import History
from models.data.tables import Item
from models.ranking.recommender import Recommender
from models.ranking.request import Entry, Filter, ModelName, Query
from tests.models.planted import FAMILIES, MEMBERS, START, family_of, member

MODELS = get_args(ModelName)
PERSONAL = [model for model in MODELS if model != "popular"]
ID_MODELS = [model for model in registry.PACKAGES if model != "recformer"]
every_model = pytest.mark.parametrize("model", MODELS)
personal_models = pytest.mark.parametrize("model", PERSONAL)


def query(model, *history, **fields):
    return Query(START + 1e6, [Entry(item) for item in history], model=model, **fields)


def listed(recommender, model, *history, **fields):
    return [r.item.item_id for r in recommender.recommend(query(model, *history, **fields)).items]


def share_of_own_family(recommender, model):
    found = [
        family_of(item) == family
        for family in range(1, FAMILIES, 4)
        for item in listed(recommender, model, member(family, 0), member(family, 1), k=4)
    ]
    return np.mean(found)


@pytest.fixture(scope="module")
def large(planted):
    """50,000 products, of which 12 carry a brand of their own: 6 known and 6 new."""
    known = [replace(planted.catalogue.item(member(f, 1)), brand="rare") for f in range(50, 56)]
    added = [
        Item(f"x{i}", brand="rare" if i < 6 else None)
        for i in range(50_000 - planted.catalogue.size)
    ]
    return planted.with_catalogue(planted.catalogue.changed(known + added, []))


@pytest.fixture(scope="module")
def reloaded(planted, tmp_path_factory):
    copy = shutil.copytree(planted.bundle.folder, tmp_path_factory.mktemp("copy") / "[moved]")
    return Recommender.load(Bundle.open(copy), threads=1)


@personal_models
def test_learns_the_planted_pattern(planted, model):
    assert share_of_own_family(planted, model) > 0.7


def test_popularity_cannot_learn_it(planted):
    assert share_of_own_family(planted, "popular") < 0.1


@every_model
def test_an_empty_history_gets_popular_products(planted, model):
    items = planted.recommend(query(model)).items
    assert [r.source for r in items] == ["popular"] * 10


@every_model
def test_unknown_items_are_reported_and_skipped(planted, model):
    answer = planted.recommend(query(model, "p3-1", "not-in-catalogue", "not-in-catalogue"))
    assert answer.unknown_items == ["not-in-catalogue"]
    assert [r.item.item_id for r in answer.items] == listed(planted, model, "p3-1")


@every_model
def test_a_long_list_is_full_distinct_and_sorted(planted, model):
    items = planted.recommend(query(model, "p3-1", k=300)).items
    assert len({r.item.product_id for r in items}) == len(items) == 300
    scores = [r.score for r in items]
    assert np.isfinite(scores).all() and scores == sorted(scores, reverse=True)


@every_model
def test_excluded_leaders_are_replaced(planted, model):
    leaders = listed(planted, model, "p3-1", k=3)
    rest = listed(planted, model, "p3-1", k=5, exclude=leaders)
    assert len(rest) == 5 and not set(rest) & set(leaders)


@every_model
def test_a_filter_that_keeps_12_of_50_000(large, model):
    items = large.recommend(query(model, "p3-1", filter=Filter(brands=["rare"]))).items
    assert [r.item.brand for r in items] == ["rare"] * 10


@every_model
def test_nothing_left_gives_an_empty_list(planted, model):
    five = [member(7, number) for number in range(5)]
    assert listed(planted, model, *five, filter=Filter(item_ids=five), exclude_seen="all") == []


@every_model
def test_filters_are_or_within_a_field_and_and_across(planted, model):
    wanted = Filter(categories=["aisle0", "aisle1"], brands=["brand1"])
    families = {family_of(item) for item in listed(planted, model, "p3-1", k=500, filter=wanted)}
    assert families == {f for f in range(FAMILIES) if f % 3 < 2 and f % 10 == 1}


@every_model
def test_one_size_hides_the_others(planted, model):
    items = listed(planted, model, "p0-0-M", k=500, exclude_seen="all")
    assert not [item for item in items if item.startswith("p0-0")]
    assert (
        sum(
            item.startswith("p0-0")
            for item in listed(planted, model, "p0-1", filter=Filter(tags=["tag0"]))
        )
        == 1
    )


@personal_models
def test_unrelated_histories_get_different_lists(planted, model):
    assert listed(planted, model, "p3-1", k=3) != listed(planted, model, "p44-1", k=3)


@personal_models
def test_a_history_of_new_products_is_answered_from_text(planted, model):
    items = planted.recommend(query(model, "new20", k=MEMBERS)).items
    assert {r.source for r in items} == {"recformer"}
    assert {family_of(r.item.item_id) for r in items} == {20}


@personal_models
def test_a_recent_new_product_changes_a_mixed_history(planted, model):
    assert 20 not in map(family_of, listed(planted, model, "p3-1"))
    assert 20 in map(family_of, listed(planted, model, "p3-1", "new20"))


@personal_models
def test_a_new_product_competes_only_where_its_text_fits(planted, model):
    fitting = planted.recommend(query(model, "p20-1", "p20-2", k=MEMBERS)).items
    assert [(r.item.item_id, r.source) for r in fitting if r.is_cold][:1] == [
        ("new20", "recformer")
    ]
    assert "new20" not in listed(planted, model, "p73-1", "p73-2", k=4)


@every_model
def test_a_batch_equals_single_requests(planted, model):
    histories = [
        [],
        ["p3-1"],
        ["new20"],
        [member(f, 2) for f in range(60)],
        ["p9-1", "new0", "p9-4"],
    ]
    queries = [query(model, *history) for history in histories]
    for together, alone in zip(
        planted.recommend_many(queries), map(planted.recommend, queries), strict=True
    ):
        assert [r.score for r in together.items] == pytest.approx(
            [r.score for r in alone.items], abs=1e-3
        )
        assert {r.item.item_id for r in together.items[:3]} <= {r.item.item_id for r in alone.items}


@every_model
def test_a_copy_of_the_bundle_answers_the_same(planted, reloaded, model):
    asked = query(model, "p3-1", "new20", "p8-2")
    assert reloaded.recommend(asked) == planted.recommend(asked)


@pytest.mark.parametrize("model", ID_MODELS)
def test_a_scorer_proposes_its_best_eligible_rows(planted, model):
    rng = np.random.default_rng(0)
    eligible = rng.random(planted.sources.trained_rows) < 0.02
    history = History(np.array([4, 9]), np.array([0, 3]), np.zeros(2))
    (reading,) = planted.sources.scorers[model].read([history])
    rows = reading.propose(1000, eligible)
    assert sorted(rows) == np.flatnonzero(eligible).tolist()
    assert (np.diff(reading.score(rows)) <= 0).all()


@pytest.mark.parametrize("model", [name for name in ID_MODELS if name != "rules"])
def test_a_scorer_equals_its_torch_reference(planted, model):
    rng, size = np.random.default_rng(0), planted.sources.trained_rows
    histories = [
        History(rng.integers(size, size=n), rng.integers(4, size=n), np.arange(n, dtype=float))
        for n in (1, 2, 7, 80)
    ]
    with torch.no_grad():
        expected = registry.trainer(model).reference(planted.bundle.folder / model)(histories)
    for history, scores in zip(histories, expected.numpy(), strict=True):
        (reading,) = planted.sources.scorers[model].read([history])
        np.testing.assert_allclose(reading.score(np.arange(size)), scores, rtol=1e-3, atol=2e-3)
