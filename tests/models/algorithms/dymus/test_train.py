from dataclasses import replace

import numpy as np
import pytest
import torch

from models.algorithms.dymus import scorer, train
from models.algorithms.dymus.config import DymusConfig, DymusPlusConfig
from models.algorithms.dymus.sequences import inputs_of
from models.core.config import Schedule
from models.data.tables import CART, PURCHASE, VIEW
from tests.models.toy_data import (
    PER_AISLE,
    aisle_shop,
    assert_scorer_matches,
    data_of,
    history,
    quiet_run,
)

BRIEF = Schedule(learning_rate=0.03, max_steps=30, warmup_steps=0)
SMALL = {"width": 8, "capsule_length": 2, "history_length": 3, "schedule": BRIEF, "refit": BRIEF}
CONFIG = DymusConfig(**SMALL)


@pytest.fixture(scope="module", params=[DymusConfig, DymusPlusConfig])
def folder(request, tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("dymus"), aisle_shop()
    train.train(data, request.param(**SMALL), quiet_run(), folder)
    train.refit(replace(data, validation=[]), quiet_run(), folder)
    return folder


def test_the_carted_product_comes_first_and_then_its_aisle(folder):
    events = history((21, VIEW), (24, VIEW), (27, VIEW), (24, CART))
    best = train.reference(folder)([events])[0].topk(6).indices
    assert best[0] == 24
    assert (best // PER_AISLE == 2).all()


def test_the_scorer_matches_the_network(folder):
    train.compile(folder)
    assert_scorer_matches(scorer.load(folder, 1), train.reference(folder))


def test_inputs_are_the_latest_events_of_each_type():
    events = history((5, VIEW), (6, VIEW), (6, CART), (7, VIEW))
    rows, places, ages = inputs_of([history((9, CART)), events, history()], 2)
    assert rows[1].tolist() == [[6, 7], [0, 0], [0, 6], [0, 0]]
    assert places[1].tolist() == [[3, 1], [0, 0], [0, 2], [0, 0]]
    assert ages[1].tolist() == [[120, 0], [0, 0], [0, 60], [0, 0]]
    assert not places[2].any()


@pytest.mark.parametrize(("every_event", "expected"), [(False, {}), (True, {2: {1}})])
def test_lines_of_an_order_never_predict_each_other(every_event, expected):
    data = data_of([[(1, VIEW), (2, CART), [3, 4], [5]], [[6, 7]]])
    config = DymusConfig(predict_every_event=every_event)
    examples = train.Examples(data.log, [VIEW, CART, PURCHASE], config)
    ((rows, places, _, targets, _),) = examples.batches(np.random.default_rng(0), "cpu")
    seen = {int(t): set(rows[i][places[i] > 0].tolist()) for i, t in enumerate(targets)}
    assert seen == expected | {3: {1, 2}, 4: {1, 2}, 5: {1, 2, 3, 4}}


def test_a_network_of_purchases_only_is_blind_to_the_rest(tmp_path):
    train.train(aisle_shop(), DymusConfig(event_types=["purchase"], **SMALL), quiet_run(), tmp_path)
    bought = history((3, PURCHASE))
    browsed = history((20, VIEW), (3, PURCHASE), (3, VIEW), (21, CART))
    torch.testing.assert_close(*train.reference(tmp_path)([bought, browsed]))


def test_times_count_only_if_training_had_them(tmp_path):
    data, events = aisle_shop(), history((1, CART), (2, CART))
    spread = replace(events, times=np.array([0.0, 1e6]))
    for times, matter in ((data.log.times, True), (data.log.times * 0, False)):
        train.train(
            replace(data, log=replace(data.log, times=times)), CONFIG, quiet_run(), tmp_path
        )
        assert torch.allclose(*train.reference(tmp_path)([events, spread])) != matter


@pytest.mark.parametrize("deadline", [0.0, float("inf")])
def test_one_product_is_enough_with_or_without_time(tmp_path, deadline):
    data, run = data_of([[(0, VIEW), (0, PURCHASE)]], size=1), quiet_run(deadline=deadline)
    train.train(data, DymusPlusConfig(**SMALL), run, tmp_path)
    train.refit(data, run, tmp_path)
    assert train.reference(tmp_path)([history((0, VIEW))]).item() == pytest.approx(0, abs=1e-5)
    assert bool(run.cut_stages) == (deadline == 0)


def test_unsuitable_data_is_explained():
    data = aisle_shop()
    assert train.unsuitable(data, CONFIG) is None
    assert "one type" in train.unsuitable(data_of([[[1], [2]]]), CONFIG)
    assert "no purchase" in train.unsuitable(data_of([[[1], (2, VIEW)]]), CONFIG)
    assert "order" in train.unsuitable(replace(data, ordered=False), CONFIG)
    assert "wishlist" in train.unsuitable(data, DymusConfig(event_types=["wishlist"]))
