from dataclasses import replace

import numpy as np
import pytest

from models.ranking.ranker.network import LearnedRanker
from models.ranking.request import Entry, Query, Reason
from tests.models.planted import family_of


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
    ranker = LearnedRanker.fixed(["rules"])
    only_text = np.array([name.startswith("text.") for name in ranker.config.features], np.float32)
    weights = ranker.weights | {"direct": only_text}
    by_text = replace(planted, ranker=replace(ranker, weights=weights))
    (first,) = by_text.recommend(Query(0, [Entry("p3-1")], 1, explain=True)).items
    assert first.reason == Reason("p3-1", ("text",))


def test_a_new_product_is_never_explained_by_events_that_it_lacks(planted):
    query = Query(0, [Entry("p20-1")], 300, explain=True)
    signals = {r.reason.signals for r in planted.recommend(query).items if r.is_cold}
    assert ("text",) in signals and signals <= {("text",), ()}
