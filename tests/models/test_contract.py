"""What every model and every strategy promises, asked through the Recommender."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from models.algorithms import registry
from models.algorithms.registry import AUTO, MODELS
from models.bundle.manifest import Bundle
from models.core.lists import RowLists
from models.data.history import Histories, History
from models.data.tables import Item
from models.ranking.recommender import Recommender
from models.ranking.request import Filter
from tests.models.asking import MODEL_WAYS, WAYS, Way, every_choosing_way, every_way
from tests.models.planted import FAMILIES, MEMBERS, family_of, member
from tests.models.toy_data import all_scores

PERSONAL_WAYS = [w for w in MODEL_WAYS if w.model == AUTO or MODELS[w.model].reads != "nothing"]
HISTORY_MODELS = [name for name, model in MODELS.items() if model.reads == "history"]
NETWORKS = [name for name in HISTORY_MODELS if hasattr(registry.trainer(name), "reference")]
every_model = pytest.mark.parametrize("way", MODEL_WAYS, ids=str)
personal_models = pytest.mark.parametrize("way", PERSONAL_WAYS, ids=str)

HISTORIES = [
    [],
    ["p3-1"],
    ["new20"],
    [member(family, 2) for family in range(60)],
    [],
    ["p9-1", "new0", "p9-4"],
    ["not-in-catalogue"],
]


def share_of_own_family(recommender, way):
    found = [
        family_of(item) == family
        for family in range(1, FAMILIES, 4)
        for item in way.ids(recommender, member(family, 0), member(family, 1), k=4)
    ]
    return np.mean(found)


def assert_same_list(found, expected):
    """Apart from rounding, which differs with a batch's shape and may swap near ties."""
    scores = [r.score for r in expected]
    assert [r.score for r in found] == pytest.approx(scores, abs=1e-3)
    score_of = {r.item.item_id: r.score for r in expected}
    for r in found:
        assert r.score == pytest.approx(score_of.get(r.item.item_id, scores[-1]), abs=1e-3)
    assert {r.item.item_id for r in found[:3]} <= set(score_of)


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
def test_learns_the_planted_pattern(planted, way):
    assert share_of_own_family(planted, way) > 0.7


def test_popularity_cannot_learn_it(planted):
    assert share_of_own_family(planted, Way(model="popular")) < 0.1


@every_model
def test_an_empty_history_gets_popular_products(planted, way):
    assert [r.source for r in way.items(planted)] == ["popular"] * 10


@every_choosing_way
def test_with_nothing_to_go_on_a_list_is_full_or_empty(planted, way):
    assert len(way.ids(planted)) == (10 if way.fills(planted) else 0)


@every_way
def test_unknown_items_are_reported_and_skipped(planted, way):
    answer = planted.recommend(way.query(planted, "p3-1", "not-in-catalogue", "not-in-catalogue"))
    assert answer.unknown_items == ["not-in-catalogue"]
    assert [r.item.item_id for r in answer.items] == way.ids(planted, "p3-1")


@every_way
@pytest.mark.parametrize("seen", ["auto", "none"])
def test_a_long_list_is_full_distinct_and_sorted(planted, way, seen):
    items = way.items(planted, "p3-1", "p8-2", "p3-1", k=300, exclude_seen=seen)
    assert len({r.item.product_id for r in items}) == len(items)
    assert len(items) == 300 or not way.fills(planted, "p3-1")
    scores = [r.score for r in items]
    assert np.isfinite(scores).all() and scores == sorted(scores, reverse=True)


@every_way
@pytest.mark.parametrize(
    ("history", "filter"),
    [
        (["p3-1", "p8-2"], Filter()),
        (["new20"], Filter()),
        (["p20-1", "new0"], Filter(categories=["aisle2"])),
    ],
    ids=["known", "new", "filtered"],
)
def test_a_shorter_list_is_the_start_of_a_longer_one(planted, way, history, filter):
    """On both sides of every length at which one tier hands over to the next."""
    fields = {"filter": filter, "exclude_seen": "none"}
    longest = way.items(planted, *history, k=520, **fields)
    ends = {tier.depth or 100 for tier in way.built(planted).tiers}
    for k in sorted({1, 10, *ends, *(end + 1 for end in ends)}):
        assert way.items(planted, *history, k=k, **fields) == longest[:k], k


@every_way
def test_excluded_leaders_are_replaced(planted, way):
    leaders = way.ids(planted, "p3-1", k=3, exclude_seen="none")
    rest = way.ids(planted, "p3-1", k=5, exclude=leaders, exclude_seen="none")
    assert not set(rest) & set(leaders)
    assert len(rest) == 5 or not way.fills(planted, "p3-1")


@every_choosing_way
def test_a_sold_out_product_is_never_listed(planted, way):
    leaders = way.items(planted, "p3-1", k=3, exclude_seen="none")
    rows = planted.catalogue.rows([r.item.item_id for r in leaders])
    variants = [variant for row in rows for variant in planted.catalogue.variants(row)]
    sold_out = [replace(variant, in_stock=False) for variant in variants]
    later = planted.with_catalogue(planted.catalogue.changed(sold_out, []))
    listed = {r.item.product_id for r in way.items(later, "p3-1", k=200, exclude_seen="none")}
    assert not listed & {item.product_id for item in sold_out}


@every_choosing_way
def test_a_filter_that_keeps_12_of_50_000(large, way):
    brands = [r.item.brand for r in way.items(large, "p3-1", filter=Filter(brands=["rare"]))]
    assert brands == ["rare"] * (10 if way.fills(large, "p3-1") else len(brands))


@every_choosing_way
def test_nothing_left_gives_an_empty_list(planted, way):
    five = [member(7, number) for number in range(5)]
    assert way.ids(planted, *five, filter=Filter(item_ids=five), exclude=five) == []


@every_model
def test_nothing_unseen_gives_an_empty_list(planted, way):
    five = [member(7, number) for number in range(5)]
    assert way.ids(planted, *five, filter=Filter(item_ids=five), exclude_seen="all") == []


@every_choosing_way
def test_filters_are_or_within_a_field_and_and_across(planted, way):
    wanted = Filter(categories=["aisle0", "aisle1"], brands=["brand1"])
    families = {family_of(item) for item in way.ids(planted, "p3-1", k=500, filter=wanted)}
    passing = {f for f in range(FAMILIES) if f % 3 < 2 and f % 10 == 1}
    assert families == passing if way.fills(planted, "p3-1") else families <= passing


@every_choosing_way
def test_one_size_hides_the_others(planted, way):
    if way.fills(planted, "p3-1"):
        items = way.ids(planted, "p0-0-M", k=500, exclude_seen="all")
        assert not [item for item in items if item.startswith("p0-0")]
    family = way.ids(planted, "p0-1", filter=Filter(tags=["tag0"]))
    assert sum(item.startswith("p0-0") for item in family) == way.fills(planted, "p3-1")


@personal_models
def test_unrelated_histories_get_different_lists(planted, way):
    assert way.ids(planted, "p3-1", k=3) != way.ids(planted, "p44-1", k=3)


@personal_models
def test_a_history_of_new_products_is_answered_from_text(planted, way):
    items = way.items(planted, "new20", k=MEMBERS)
    assert {r.source for r in items} == {"recformer"}
    assert {family_of(r.item.item_id) for r in items} == {20}


@personal_models
def test_a_recent_new_product_changes_a_mixed_history(planted, way):
    assert 20 not in map(family_of, way.ids(planted, "p3-1"))
    assert 20 in map(family_of, way.ids(planted, "p3-1", "new20"))


@personal_models
def test_a_new_product_competes_only_where_its_text_fits(planted, way):
    fitting = way.items(planted, "p20-1", "p20-2", k=MEMBERS)
    new = [(r.item.item_id, r.source) for r in fitting if r.is_cold]
    assert new[:1] == [("new20", "recformer")]
    assert "new20" not in way.ids(planted, "p73-1", "p73-2", k=4)


@every_way
def test_a_batch_equals_single_requests(planted, way):
    """Its requests differ in length and filter, so they leave the tiers at different times."""
    changes = [{}, {"k": 160, "exclude_seen": "none"}, {"filter": Filter(brands=["brand9"])}]
    queries = [way.query(planted, *h, **fields) for h in HISTORIES for fields in changes]
    for query, together in zip(queries, planted.recommend_many(queries), strict=True):
        assert_same_list(together.items, planted.recommend(query).items)


def test_a_batch_of_mixed_strategies_equals_single_requests(planted):
    queries = [way.query(planted, *history) for history in HISTORIES[:3] for way in WAYS]
    for query, together in zip(queries, planted.recommend_many(queries), strict=True):
        alone = planted.recommend(query)
        assert (together.model, together.unknown_items) == (alone.model, alone.unknown_items)
        assert_same_list(together.items, alone.items)


def test_an_empty_batch_has_no_answers(planted):
    assert planted.recommend_many([]) == []


@every_way
def test_explaining_leaves_the_list_as_it_is(planted, way):
    explained = way.items(planted, "p3-1", "new20", explain=True)
    assert all(r.reason for r in explained)
    assert [replace(r, reason=None) for r in explained] == way.items(planted, "p3-1", "new20")


@every_way
def test_a_copy_of_the_bundle_answers_the_same(planted, reloaded, way):
    asked = way.query(planted, "p3-1", "new20", "p8-2")
    assert reloaded.recommend(asked) == planted.recommend(asked)


@pytest.mark.parametrize("model", HISTORY_MODELS)
def test_a_scorer_retrieves_its_best_eligible_rows(planted, model):
    rng = np.random.default_rng(0)
    eligible = rng.random((1, planted.loaded.trained_rows)) < 0.02
    history = History(np.array([4, 9]), np.array([0, 3]), np.zeros(2))
    states = planted.loaded.scorers[model].encode(Histories.of([history]))
    lists = states.retrieve(1000, eligible).lists
    assert sorted(lists.rows) == np.flatnonzero(eligible).tolist()
    assert (np.diff(states.score(lists)) <= 0).all()


@pytest.mark.parametrize("model", HISTORY_MODELS)
def test_a_scorer_gives_the_features_that_its_model_declares(planted, model):
    history = History(np.array([4, 9]), np.array([0, 3]), np.zeros(2))
    states = planted.loaded.scorers[model].encode(Histories.of([history, history[:0], history]))
    features = states.features(RowLists.of([np.arange(3), np.arange(2), np.arange(0)]))
    assert set(features) == set(MODELS[model].features)
    assert all(values.shape == (5,) and np.isfinite(values).all() for values in features.values())


@pytest.mark.parametrize("model", NETWORKS)
def test_a_scorer_equals_its_torch_reference(planted, model):
    rng, size = np.random.default_rng(0), planted.loaded.trained_rows
    histories = [
        History(rng.integers(size, size=n), rng.integers(4, size=n), np.arange(n, dtype=float))
        for n in (1, 2, 7, 80)
    ]
    with torch.no_grad():
        expected = registry.trainer(model).reference(planted.bundle.folder / model)(histories)
    for history, scores in zip(histories, expected.numpy(), strict=True):
        (found,) = all_scores(planted.loaded.scorers[model], [history], size)
        np.testing.assert_allclose(found, scores, rtol=1e-3, atol=2e-3)
