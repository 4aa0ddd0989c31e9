"""Every list learns from live events, with no training."""

from dataclasses import replace

import pytest

from models.ranking.filters import Filter
from models.ranking.request import Query
from tests.models.live.windows import event as live_event
from tests.models.live.windows import order, taught
from tests.models.ranking.placements.shops import DAY, NOW, asked, event, shown

SET = BOARD, BINDING, BOOT = [f"Snowboard{kind}-7/One" for kind in ("s", " Bindings", " Boots")]


@pytest.fixture(scope="module")
def selling(snow):
    """The catalogue-only shop after 300 orders of one set, among many stray views."""
    strays = [[row % 60, row * 7 % 60] for row in range(600)]
    return taught(snow, *strays, *[order(*snow.catalogue.rows(SET).tolist())] * 300)


@pytest.mark.parametrize(
    "query",
    [
        Query(NOW, [event(BOARD)], k=2, exclude_seen="all"),
        Query(NOW, strategy="bought_together", item_ids=[BOARD], k=2),
        Query(NOW, model="popular", exclude=[BOARD], k=2),
        Query(NOW, exclude=[BOARD], k=2),
        asked("home", event(BOARD), k=2),
        asked("home", exclude=[BOARD], k=2),
        asked("complements", item_ids=[BOARD], k=2),
        asked("cart", cart=[BOARD], k=2),
        asked("category", event(BOARD), item_ids=["Goggles-1", "Ski Boots-2", BOOT, BINDING], k=2),
    ],
    ids=lambda query: f"{query.placement or query.strategy}-{query.model}-{len(query.history)}",
)
def test_a_shop_with_only_a_catalogue_gets_behaviour(snow, selling, query):
    assert set(shown(selling, query)) == {BINDING, BOOT} != set(shown(snow, query))


@pytest.mark.parametrize("query", [Query(NOW, strategy="similar_items"), asked("similar")])
def test_substitutes_lean_to_what_shoppers_compare(snow, query):
    query = replace(query, item_ids=[BOARD])
    fifth = shown(snow, query)[4]
    compared = taught(snow, *[snow.catalogue.rows([BOARD, fifth]).tolist()] * 20)
    assert shown(compared, query)[0] == fifth


def test_twenty_orders_make_a_new_product_a_bestsellers_complement_and_one_does_not(camping):
    both, query = camping.catalogue.rows(["Tent-1", "Scarf-9"]), asked("complements")
    query = replace(query, item_ids=["Tent-1"])
    assert "Scarf-9" in shown(taught(camping, *[order(*both.tolist())] * 20), query)[:3]
    assert "Scarf-9" not in shown(taught(camping, order(*both.tolist()) * 40), query)[:3]


def test_a_product_stops_being_new_when_it_has_events(camping):
    only_new = Query(NOW, k=50, filter=Filter(only_cold=True))
    live = taught(camping, [camping.catalogue.row("Mug-9")])
    assert set(shown(camping, only_new)) - set(shown(live, only_new)) == {"Mug-9"}
    (found,) = live.recommend(Query(NOW, filter=Filter(item_ids=["Mug-9"]))).items
    assert not found.is_cold


def test_a_history_that_training_never_saw_gets_its_live_neighbours(camping):
    mug, scarf, tent = camping.catalogue.rows(["Mug-9", "Scarf-9", "Tent-2"]).tolist()
    live = taught(camping, *[[mug, scarf]] * 5, [mug, tent])
    without_text = replace(live, loaded=live.loaded.without("tfidf"))
    for recommender in (live, without_text):
        query = Query(NOW, [event("Mug-9")], exclude_seen="all", explain=True)
        first = recommender.recommend(query).items[0]
        assert (first.item.item_id, first.reason.item_id) == ("Scarf-9", "Mug-9")
        assert "live" in first.reason.signals


def test_the_ranker_lists_a_new_follower_and_a_named_model_stays_as_trained(camping):
    live = taught(camping, *[camping.catalogue.rows(["Tent-1", "Scarf-9"]).tolist()] * 30)
    query = Query(NOW, [event("Tent-1")], k=3)
    assert "Scarf-9" in shown(live, query) and "Scarf-9" not in shown(camping, query)
    assert shown(live, replace(query, k=60))[:3] == shown(live, query)
    named = replace(query, model="rules")
    assert shown(live, named) == shown(camping, named)


def test_a_batch_gives_the_same_lists_as_one_by_one(selling):
    histories = [[event(BOOT), event("Goggles-1")], [], [event("Gloves-2")]]
    queries = [asked("home", *history) for history in histories]
    queries += [asked("complements", item_ids=[name]) for name in (BOOT, "Goggles-1", "nothing")]
    together = [[r.item.item_id for r in a.items] for a in selling.recommend_many(queries)]
    assert together == [shown(selling, query) for query in queries]


def test_with_hardly_any_live_events_a_list_is_the_bundles_own(camping):
    """One shopper's misdated event must not make the trained counts look old either."""
    mug, scarf = camping.catalogue.rows(["Mug-9", "Scarf-9"]).tolist()
    live = taught(camping, [live_event(mug, age=900 * DAY), scarf])
    for query in (Query(NOW, [event("Tent-1")], k=5), Query(NOW, model="popular")):
        assert shown(live, query) == shown(camping, query)
