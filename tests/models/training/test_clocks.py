"""A validation example has two clocks: its request's, and that of the data that may answer it."""

import numpy as np
import pytest

from models.core.lists import RowLists
from models.data.tables import Item, Shop, table_from_items
from models.evaluation.examples import as_test_example
from models.ranking.features import build_features
from models.ranking.recommender import Recommender
from models.ranking.request import Entry, Query
from models.training.pipeline import Job, train_bundle
from models.training.prepare import prepare
from tests.models.planted import START, events_table
from tests.tiny import quiet_run

HOUR = 3600


def test_a_shopper_idle_for_20_hours_trains_as_they_are_served(tmp_path):
    steps = [("a", START), ("b", START + HOUR), ("c", START + 21 * HOUR)]
    rows = [(f"u{user}", item, "view", time) for user in range(60) for item, time in steps]
    shop = Shop(events_table(rows), table_from_items(map(Item, "abc")))
    recommender = Recommender.load(train_bundle(Job(shop, models=["rules"]), tmp_path, quiet_run()))

    def idle_hours_and_popularity(query):
        _, context = recommender.resolve([query])
        candidates = RowLists.of([recommender.catalogue.rows(["a"])])
        names = ["context.idle", "popularity.7_days"]
        return np.expm1(build_features(context, {}, candidates, names)[:, 0]).tolist()

    trained = as_test_example(recommender, prepare(shop).fitting.validation[0]).query
    served = Query(steps[2][1], [Entry(item, "view", time) for item, time in steps[:2]])
    assert (trained.now, trained.data_until) == (served.now, served.now - 24 * HOUR)
    # The example's bundle is a day old, so it knows none of the 60 views of 21 hours ago.
    assert idle_hours_and_popularity(trained) == pytest.approx([20, 0], abs=1e-3)
    assert idle_hours_and_popularity(served) == pytest.approx([20, 60], abs=1e-3)
