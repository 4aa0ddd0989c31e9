"""The weights of live evidence are fitted on the past as it stood."""

from dataclasses import replace

import numpy as np
import pytest

from models.ranking.ranker.live_weights import DEFAULT_WEIGHTS, FEATURES
from models.ranking.recommender import Recommender
from models.training import live_stage
from models.training.pipeline import Job, train_bundle
from models.training.prepare import prepare
from models.training.settings import default_settings
from tests.models.drifting import drifting_shop
from tests.tiny import quiet_run


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    shop = drifting_shop(2700)
    settings = default_settings().changed({"blend": {"cases": 600, "schedule": {"epochs": 1}}})
    bundle = train_bundle(Job(shop, settings, ["rules"]), tmp_path_factory.mktemp("b"), quiet_run())
    return Recommender.load(bundle), prepare(shop).fitting


def test_a_shop_whose_fashions_change_learns_to_trust_live_pairs(trained):
    fitted, default = trained[0].ranker.config.live["pair"], DEFAULT_WEIGHTS["pair"]
    assert fitted["bias"] + fitted["follows"] > default["bias"] + default["follows"] + 1


def test_no_later_event_changes_an_examples_inputs_and_an_earlier_one_does(trained):
    recommender, data = trained
    cut = live_stage.cut_time(data)
    examples = live_stage.examples_after(data, cut, 10_000)[200:240]
    moment = examples[0].history.times[-1] + examples[0].idle

    def first_inputs(changed):
        rows = np.where(changed, data.log.rows[::-1], data.log.rows)
        other = replace(data, log=replace(data.log, rows=rows))
        earlier = live_stage.as_trained_at(recommender, other, cut, quiet_run())
        found = live_stage.build_live_dataset(earlier, other, cut, examples, quiet_run())
        return found[0].inputs.features

    times = data.log.times
    inputs = first_inputs(np.zeros(len(times), bool))
    assert inputs[FEATURES.index("pair_share")].any()
    np.testing.assert_array_equal(first_inputs(times >= moment), inputs)
    assert not np.array_equal(first_inputs((times < moment) & (times > moment - 3600)), inputs)
