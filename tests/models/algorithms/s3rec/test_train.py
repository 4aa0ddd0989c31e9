from dataclasses import replace

import pytest
import torch
from pydantic import ValidationError

from models.algorithms.s3rec import scorer, train
from models.algorithms.s3rec.config import S3RecConfig
from models.core.config import Schedule
from models.data.tables import VIEW
from tests.models.toy_data import (
    PER_AISLE,
    SIZE,
    aisle_shop,
    assert_scorer_matches,
    data_of,
    history,
    quiet_run,
)

BRIEF = Schedule(learning_rate=0.01, max_steps=20, warmup_steps=0)
CONFIG = S3RecConfig(
    width=16,
    layers=1,
    dropout=0.1,
    history_length=8,
    pretraining=BRIEF,
    schedule=BRIEF,
    refit=BRIEF,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("s3rec"), aisle_shop()
    train.train(data, CONFIG, quiet_run(), folder)
    train.refit(replace(data, validation=[]), quiet_run(), folder)
    return folder


def test_it_learns_to_stay_in_the_aisle(folder):
    scores = train.reference(folder)([history((row, VIEW), (row + 1, VIEW)) for row in (3, 25)])
    assert (scores.topk(5).indices // PER_AISLE).tolist() == [[0] * 5, [2] * 5]


def test_the_scorer_matches_the_network(folder):
    train.compile(folder)
    assert_scorer_matches(scorer.load(folder, 1), train.reference(folder))


def test_pretraining_alone_groups_products_by_attribute(tmp_path):
    # Every history runs across the aisles, so only the brands can group them.
    data = data_of([[(row, VIEW) for row in range(first, SIZE, PER_AISLE)] for first in range(10)])
    stages = {
        "pretraining": BRIEF.model_copy(update={"max_steps": 30}),
        "schedule": Schedule(epochs=0),
    }
    train.train(data, CONFIG.model_copy(update=stages), quiet_run(), tmp_path)
    vectors = torch.nn.functional.normalize(train.load_weights(tmp_path)["items.weight"])
    aisles = torch.arange(SIZE) // PER_AISLE
    cosines, together = vectors @ vectors.T - torch.eye(SIZE), aisles == aisles[:, None]
    assert cosines[together].mean() > cosines[~together].mean() + 0.3


@pytest.mark.parametrize("deadline", [0.0, float("inf")])
def test_two_events_are_enough_with_or_without_time(tmp_path, deadline):
    data, run = data_of([[(0, VIEW), (11, VIEW)]]), quiet_run(deadline=deadline)
    train.train(data, CONFIG, run, tmp_path)
    train.refit(data, run, tmp_path)
    assert train.reference(tmp_path)([history((0, VIEW))]).isfinite().all()
    assert bool(run.cut_stages) == (deadline == 0)


def test_unsuitable_data_is_explained():
    data = aisle_shop()
    bare = replace(data, products=[()] * SIZE)
    assert train.unsuitable(data, CONFIG) is None
    assert "brands, categories or tags" in train.unsuitable(bare, CONFIG)
    assert train.unsuitable(bare, S3RecConfig(pretrain=False)) is None
    assert "order" in train.unsuitable(replace(data, ordered=False), CONFIG)
    assert "one event after another" in train.unsuitable(data_of([[[1, 2]], [[3]]]), CONFIG)


def test_heads_must_divide_the_width():
    with pytest.raises(ValidationError, match="multiple of heads"):
        S3RecConfig(width=10, heads=4)
