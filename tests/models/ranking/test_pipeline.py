"""What holds between the stages, under every strategy."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pytest

from models.algorithms.eager.search import TreeSearch
from models.core.lists import RowLists
from models.ranking.pipeline import rank
from models.ranking.request import Filter
from models.ranking.rerank import RERANKERS
from models.ranking.scoring import log_probabilities
from tests.models.asking import Way, every_way


def arrays_in(value, visited):
    """Every array that can be reached through containers and Tandem's own objects."""
    # A beam search remembers the prefixes that it has decoded, which changes none of its answers.
    if id(value) in visited or isinstance(value, TreeSearch):
        return []
    visited.add(id(value))
    if isinstance(value, np.ndarray):
        return [value]
    if isinstance(value, Mapping):
        parts = value.values()
    elif isinstance(value, list | tuple):
        parts = value
    elif type(value).__module__.startswith("models."):
        slots = [getattr(value, name) for name in getattr(value, "__slots__", ())]
        parts = [*slots, *getattr(value, "__dict__", {}).values()]
    else:
        return []
    return [array for part in parts for array in arrays_in(part, visited)]


class Watched:
    """A stage that fails if it changes an array among its arguments, apart from `ignored`."""

    def __init__(self, stage, ignored=()):
        self._stage, self._ignored = stage, ignored

    def __getattr__(self, name):
        return getattr(self._stage, name)

    def __call__(self, *arguments):
        arrays = arrays_in(arguments, set(map(id, self._ignored)))
        before = [array.tobytes() for array in arrays if array.flags.writeable]
        result = self._stage(*arguments)
        after = [array.tobytes() for array in arrays if array.flags.writeable]
        is_unchanged = before == after
        assert is_unchanged, f"{self._stage} changed its arguments"
        return result


def context_for(recommender, way):
    """A batch that reaches the later tiers, and in which some requests skip the first."""
    queries = [
        way.query(recommender, "p3-1", "new20", "p8-2", k=160, exclude_seen="none"),
        way.query(recommender),
        way.query(recommender, "new20", filter=Filter(brands=["brand0"])),
    ]
    return recommender.resolve(queries)[1]


def rank_watched(recommender, way):
    """The models and the catalogue are large, so they are compared once, around the whole run."""
    shared = recommender.loaded, recommender.catalogue
    strategy = way.built(recommender)
    tiers = [
        replace(
            tier,
            retrievers=[Watched(retriever, shared) for retriever in tier.retrievers],
            scorer=Watched(tier.scorer, shared),
        )
        for tier in strategy.tiers
    ]
    rerankers = [Watched(reranker, shared) for reranker in strategy.rerankers]
    watched = replace(strategy, tiers=tiers, rerankers=rerankers)
    return Watched(rank)(context_for(recommender, way), watched)


@every_way
def test_stages_change_nothing_that_they_were_given(planted, way):
    listed = rank_watched(planted, way).listed
    unwatched = rank(context_for(planted, way), way.built(planted)).listed
    np.testing.assert_array_equal(listed.lists.keys, unwatched.lists.keys)


def test_a_stage_that_does_is_caught(planted, monkeypatch):
    def boost_in_place(context, ranked, listed):
        ranked.scores[0] += 1
        return ranked

    monkeypatch.setitem(RERANKERS, "in_place", boost_in_place)
    with pytest.raises(AssertionError, match=r"boost_in_place.* changed its arguments"):
        rank_watched(planted, Way())


@every_way
def test_scores_reach_the_rerankers_as_log_probabilities(planted, way):
    """A later tier's sum is below one, by the products that an earlier tier has listed."""
    seen = []

    def record(context, ranked, listed):
        seen.append((ranked, listed))
        return ranked

    rank(context_for(planted, way), replace(way.built(planted), rerankers=[record]))
    assert seen or not way.fills(planted)
    for ranked, listed in seen:
        totals = ranked.lists.sums(np.exp(ranked.scores))
        leads = (listed.lists.lengths == 0) & (ranked.lists.lengths > 0)
        np.testing.assert_allclose(totals[leads], 1)
        assert (totals <= 1 + 1e-9).all()


@pytest.mark.parametrize(
    "way", [Way(), Way(model="eager"), Way("similar_items"), Way("trending_items")], ids=str
)
def test_a_list_that_holds_its_whole_pool_has_probabilities_that_sum_to_one(planted, way):
    items = way.items(planted, "p3-1", filter=Filter(item_ids=["p3-2", "p3-3", "p3-4"]))
    assert len(items) == 3 and np.exp([r.score for r in items]).sum() == pytest.approx(1)


def test_log_probabilities_by_hand_also_for_huge_odds():
    lists = RowLists.of([np.arange(2), np.arange(0), np.arange(2), np.arange(1)])
    log_odds = np.array([0, np.log(3), 1e4, 1e4, -1e4])
    assert np.exp(log_probabilities(lists, log_odds)) == pytest.approx([0.25, 0.75, 0.5, 0.5, 1])
