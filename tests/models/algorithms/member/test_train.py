from dataclasses import replace

import pytest

from models.algorithms.member import scorer, train
from models.algorithms.member.config import MemberConfig
from models.core.config import Schedule
from models.data.tables import CART, PURCHASE, VIEW
from models.nn.export import load_weights
from tests.models.toy_data import (
    PER_AISLE,
    aisle_shop,
    assert_scorer_matches,
    data_of,
    history,
    quiet_run,
)

BRIEF = Schedule(learning_rate=0.05, max_steps=24, warmup_steps=0)
CONFIG = MemberConfig(width=8, sample_size=64, schedule=BRIEF, refit=BRIEF)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("member"), aisle_shop()
    train.train(data, CONFIG, quiet_run(), folder)
    train.refit(replace(data, validation=[]), quiet_run(), folder)
    train.compile(folder)
    return folder


def test_a_new_shopper_gets_the_carted_product_and_then_its_aisle(folder):
    events = history((21, VIEW), (24, VIEW), (27, VIEW), (24, CART))
    best = train.reference(folder)([events])[0].topk(6).indices
    assert best[0] == 24
    assert (best // PER_AISLE == 2).all()


def test_the_scorer_matches_the_network(folder):
    assert_scorer_matches(scorer.load(folder, 1), train.reference(folder))


def test_nothing_stored_depends_on_the_number_of_users(folder, tmp_path):
    train.train(aisle_shop(users=50), CONFIG, quiet_run(), tmp_path)
    few, many = ({k: t.shape for k, t in load_weights(f).items()} for f in (tmp_path, folder))
    assert few == many


@pytest.mark.parametrize("deadline", [0.0, float("inf")])
@pytest.mark.parametrize("types", [(VIEW, PURCHASE), (PURCHASE, VIEW)])
def test_one_product_is_enough_with_or_without_time(tmp_path, deadline, types):
    data, run = data_of([[(0, kind) for kind in types]], size=1), quiet_run(deadline=deadline)
    train.train(data, CONFIG, run, tmp_path)
    train.refit(data, run, tmp_path)
    assert train.reference(tmp_path)([history((0, VIEW)), history()]).isfinite().all()
    assert bool(run.cut_stages) == (deadline == 0)


def test_unsuitable_data_is_explained():
    assert train.unsuitable(replace(aisle_shop(), ordered=False), CONFIG) is None
    assert "one type" in train.unsuitable(data_of([[[1], [2]]]), CONFIG)
    assert "no purchases" in train.unsuitable(data_of([[(1, VIEW), (1, CART)]]), CONFIG)
