import math

import numpy as np
import pytest
import torch

from models.algorithms.s3rec.config import S3RecConfig
from models.algorithms.s3rec.masking import MaskedBatch, Stretches
from models.algorithms.s3rec.network import S3Rec, other_rows, pairwise_loss
from models.algorithms.s3rec.pretraining import Pretrainer
from models.data.tables import VIEW
from models.nn.windows import Windows
from tests.models.toy_data import PER_AISLE, SIZE, data_of, softmax, without_gradient

CONFIG = S3RecConfig(width=8, inner_width=8, dropout=0, history_length=6)
BATCH = MaskedBatch(
    rows=torch.tensor([[1, 2, 3, 4], [5, 6, 0, 0]]),
    types=torch.tensor([[0, 0, 2, 3], [0, 3, 0, 0]]),
    attributes=torch.tensor([[0, 1, -1, 2], [1, -1, 0, 0]]),
    present=torch.tensor([[1, 1, 1, 1], [1, 1, 0, 0]]).bool(),
    masked=torch.tensor([[0, 1, 0, 1], [0, 1, 0, 0]]).bool(),
    segment=torch.tensor([[0, 1, 1, 0], [1, 0, 0, 0]]).bool(),
)


@pytest.fixture
def pretrainer():
    torch.manual_seed(0)
    model = Pretrainer(S3Rec(SIZE, CONFIG), attribute_count=3)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return model


def read(model, *events):
    """The states of one unpadded sequence of (row, type) pairs, in which None is the mask."""
    network = model.network
    tokens = [model.mask if e is None else network.embed(*torch.tensor(e)) for e in events]
    return network.read_both_ways(torch.stack(tokens)[None], torch.ones(1, len(events)).bool())[0]


def info_nce(queries, head, table, answers):
    scores = (torch.stack(queries) @ head @ table.T).detach().numpy()
    return np.mean([-math.log(softmax(row)[a]) for row, a in zip(scores, answers, strict=True)])


def test_masked_items_and_their_attributes_are_predicted_from_both_sides(pretrainer):
    first, second = read(pretrainer, (1, 0), None, (3, 2), None), read(pretrainer, (5, 0), None)
    items, attributes = pretrainer.network.items.weight, pretrainer.attributes.weight
    losses = pretrainer.losses(BATCH)
    mip = info_nce([first[1], first[3], second[1]], pretrainer.heads["mip"], items, [2, 4, 6])
    assert losses["mip"].item() == pytest.approx(mip, rel=1e-4)
    map_ = info_nce([first[1], first[3]], pretrainer.heads["map"], attributes, [1, 2])
    assert losses["map"].item() == pytest.approx(map_, rel=1e-4)


def test_a_product_predicts_its_own_attribute(pretrainer):
    vectors = pretrainer.network.embed(torch.tensor([1, 2, 4, 5]), torch.tensor([0, 0, 3, 0]))
    standard = [(v - v.mean()) / v.std(correction=0) for v in vectors]
    aap = info_nce(standard, pretrainer.heads["aap"], pretrainer.attributes.weight, [0, 1, 2, 1])
    assert pretrainer.losses(BATCH)["aap"].item() == pytest.approx(aap, rel=1e-3)


def test_a_context_picks_its_own_segment(pretrainer):
    contexts = [read(pretrainer, (1, 0), None, None, (4, 3)), read(pretrainer, None, (6, 3))]
    segments = torch.stack([read(pretrainer, (2, 0), (3, 2))[-1], read(pretrainer, (5, 0))[-1]])
    head = pretrainer.heads["sp"] / math.sqrt(CONFIG.width)
    sp = info_nce([context[-1] for context in contexts], head, segments, [0, 1])
    assert pretrainer.losses(BATCH)["sp"].item() == pytest.approx(sp, rel=1e-4)


def test_a_batch_without_attributes_has_a_finite_loss(pretrainer):
    assert pretrainer.loss(BATCH._replace(attributes=torch.full((2, 4), -1))).isfinite()


def test_pretraining_reaches_every_parameter(pretrainer):
    pretrainer.loss(BATCH).backward()
    assert without_gradient(pretrainer) == []


def window(*steps):
    windows = Windows(data_of([steps]).log, CONFIG.history_length)
    return next(windows.batches(100, np.random.default_rng(0), "cpu"))


def test_fine_tuning_predicts_each_event_from_those_before_its_order(pretrainer):
    network = pretrainer.network
    rows, types = torch.tensor([[1, 2]]), torch.tensor([[VIEW, VIEW]])
    after_one, after_two = (
        softmax(network(rows[:, :n], types[:, :n], torch.tensor([n]))[0].detach().numpy())
        for n in (1, 2)
    )
    expected = -np.log([after_one[2], after_two[3], after_two[4]]).mean()
    loss = network.loss(window((1, VIEW), (2, VIEW), [3, 4]))
    assert loss.item() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("loss", ["softmax", "pairwise"])
def test_fine_tuning_reaches_every_parameter(loss):
    network = S3Rec(SIZE, CONFIG.model_copy(update={"loss": loss}))
    network.loss(window((1, VIEW), (2, VIEW), (3, VIEW))).backward()
    assert without_gradient(network) == []


def test_pairwise_loss():
    states = torch.tensor([[1.0, 2.0], [0.0, 1.0]])
    positives, negatives = torch.tensor([[[1.0, 1.0], [5.0, 0.0]], [[2.0, 0.0], [0.0, 2.0]]])
    expected = (math.log(1 + math.exp(-1)) + math.log(1 + math.exp(2))) / 2
    assert pairwise_loss(states, positives, negatives).item() == pytest.approx(expected)


def test_a_pairwise_negative_is_any_row_but_the_target():
    torch.manual_seed(0)
    assert set(other_rows(torch.full((200,), 2), 4).tolist()) == {0, 1, 3}


def test_masks_and_segments_hide_whole_orders():
    data = data_of([[(0, VIEW), [11, 12, 13], (24, VIEW), [35, 36]], [[1, 2]]])
    stretches = Stretches(data, S3RecConfig(mask_rate=0.5))
    rng, masks, segments = np.random.default_rng(0), set(), set()
    for _ in range(100):
        (batch,) = stretches.batches(100, rng, "cpu")
        assert batch.rows.tolist() == [[0, 11, 12, 13, 24, 35, 36]]  # a lone order has no context
        assert torch.equal(batch.attributes, batch.rows // PER_AISLE)
        masks.add("".join(map(str, batch.masked[0].int().tolist())))
        segments.add("".join(map(str, batch.segment[0].int().tolist())))
    assert masks == {f"{a}{b * 3}{c}11" for a in "01" for b in "01" for c in "01"}
    one_step = {"1000000", "0111000", "0000100", "0000011"}
    assert segments == one_step | {"1111000", "0111100", "0000111"}


def test_stretches_cover_a_long_history_once():
    stretches = Stretches(data_of([[(row, VIEW) for row in range(15)]]), CONFIG)
    batches = stretches.batches(4, np.random.default_rng(0), "cpu")
    assert sorted(row for b in batches for row in b.rows[b.present].tolist()) == list(range(15))
