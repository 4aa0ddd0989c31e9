from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.core.arrays import best
from models.core.errors import ModelUnavailableError
from models.ranking.blend import Blend
from models.ranking.popularity import Popularity
from models.ranking.request import Entry, Query, Reason
from tests.models.planted import family_of

HOUR = 3600.0


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans())), st.integers(0, 8))
def test_best_is_a_stable_sort_of_the_allowed(pairs, n):
    scores, allowed = np.array([s for s, _ in pairs], float), np.array([a for _, a in pairs], bool)
    expected = sorted(np.flatnonzero(allowed), key=lambda i: -scores[i])[:n]
    assert best(scores, n, allowed).tolist() == expected


def test_loyalty_is_higher_for_a_product_that_shoppers_come_back_to():
    users, rows = np.array([0, 0, 0, 0, 1, 2]), np.array([0, 0, 0, 1, 1, 1])
    usual = 7 / 5
    expected = np.log([(3 + 10 * usual) / 11, (3 + 10 * usual) / 13, usual])
    assert Popularity.of_events(users, rows, np.zeros(6), 3).loyalty == pytest.approx(expected)


def test_popularity_windows_never_look_past_the_request():
    times = np.array([0, 100, 110, 110.5, 200]) * HOUR
    popularity = Popularity.of_events(
        np.array([0, 0, 0, 1, 2]), np.array([0, 0, 1, 1, 1]), times, 3
    )
    own, shop = popularity.windows(np.array([0, 1, 2, 7]), 110.2 * HOUR)
    assert own[:2].tolist() == [[1, 1, 0, 0], [2, 1, 0, 0]]
    assert shop[:2].tolist() == [2, 3]
    assert popularity.windows(np.array([1]), 1e9)[0][:2, 0].tolist() == [1, 3]


def test_a_model_that_the_bundle_lacks_is_refused_with_those_it_has(planted):
    manifest = planted.bundle.manifest.model_copy(update={"models": ["auto", "rules"]})
    smaller = replace(planted, bundle=replace(planted.bundle, manifest=manifest))
    with pytest.raises(ModelUnavailableError, match="It has: auto, rules"):
        smaller.recommend(Query(0, model="eager"))


@pytest.mark.parametrize(
    ("rule", "shown"), [("all", set()), ("purchased", {"p3-1"}), ("none", {"p3-1", "p3-2"})]
)
def test_seen_products_are_left_out_by_the_rule(planted, rule, shown):
    history = [Entry("p3-1", "view"), Entry("p3-2", "purchase")]
    items = planted.recommend(Query(0, history, 500, "rules", exclude_seen=rule)).items
    assert {r.item.item_id for r in items if r.source == "repeat"} == shown


def test_streams_say_which_decoders_proposed_a_product(planted):
    query = Query(0, [Entry("p20-1"), Entry("p20-2")], model="eager", merge="confidence")
    items = planted.recommend(query).items
    assert items[0].streams == ("behavior", "semantic")
    assert all(bool(r.streams) == (r.source == "eager") for r in items)


@pytest.mark.parametrize("model", ["auto", "eager", "rules", "recformer"])
def test_a_reason_names_the_history_item_that_the_product_depends_on(planted, model):
    history = [Entry("p3-1"), Entry("p44-1")]
    query = Query(0, history, 8, model, explain=True)
    items = planted.recommend(query).items
    own = [r for r in items if family_of(r.item.item_id) in (3, 44)]
    assert len(own) >= 4
    assert [family_of(r.reason.item_id) for r in own] == [family_of(r.item.item_id) for r in own]
    assert all(r.reason.signals for r in own)
    assert [replace(r, reason=None) for r in items] == planted.recommend(
        replace(query, explain=False)
    ).items


def test_a_reason_names_only_signals_that_carry_weight(planted):
    blend = Blend.fixed(["rules"])
    only_text = np.array([name.startswith("text.") for name in blend.config.signals], np.float32)
    by_text = replace(planted, blend=replace(blend, weights=blend.weights | {"direct": only_text}))
    (first,) = by_text.recommend(Query(0, [Entry("p3-1")], 1, explain=True)).items
    assert first.reason == Reason("p3-1", ("text",))


def test_a_new_product_is_never_explained_by_events_that_it_lacks(planted):
    query = Query(0, [Entry("p20-1")], 300, explain=True)
    signals = {r.reason.signals for r in planted.recommend(query).items if r.is_cold}
    assert ("text",) in signals and signals <= {("text",), ()}


def test_the_manifest_says_which_models_auto_reads_and_why(planted):
    verdicts = planted.bundle.manifest.blend
    assert set(verdicts) == set(planted.sources.scorers)
    assert {m for m, verdict in verdicts.items() if verdict.startswith("in:")} == set(
        planted.blend.models()
    )
    assert len(planted.blend.weights["output"]) > 0
