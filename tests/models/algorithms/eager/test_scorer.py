import threading

import numpy as np
import pytest
import torch

from models.algorithms.eager import scorer as eager_scorer
from models.algorithms.eager import search, train
from models.algorithms.eager.clustering import build_tree
from models.algorithms.eager.config import EagerConfig
from models.algorithms.eager.encoder import Encoder, ItemTable
from models.algorithms.eager.heads import Likeness
from models.algorithms.eager.model import STREAMS
from models.algorithms.eager.network import Eager
from models.algorithms.eager.scorer import EagerScorer
from models.core.lists import RowLists
from models.data.history import Histories, History
from models.nn.export import save_weights

PRODUCTS = 100
HISTORY = History(np.array([3, 50, 3, 7]), np.array([0, 2, 0, 3]), np.zeros(4))
EVERYTHING = np.ones(PRODUCTS, bool)


@pytest.fixture(scope="module", params=[(3, 5), (2, 11)], ids=["three levels", "two levels"])
def folder(tmp_path_factory, request):
    """Random weights, two decoder layers, and trees with empty leaves."""
    torch.manual_seed(0)
    config = EagerConfig(width=8, inner=8, decoder_layers=2, beam=2)
    rng, shape = np.random.default_rng(0), request.param
    trees = {name: build_tree(rng.normal(size=(PRODUCTS, 4)), *shape, 0) for name in STREAMS}
    network = Eager(config, ItemTable(torch.randn(PRODUCTS, 3), 8), Encoder(config), trees)
    network.likeness = Likeness.of_embeddings(torch.randn(PRODUCTS, 12), config.history_length)
    for parameter in network.parameters():
        parameter.data.normal_(std=0.5)
    folder = tmp_path_factory.mktemp("eager")
    config.save(folder)
    save_weights(network, folder)
    train.compile(folder)
    return folder


@pytest.fixture(scope="module")
def exhaustive(folder):
    with torch.no_grad():
        totals = train.load_network(folder).log_probabilities([HISTORY])
    return {name: scores[0].numpy() for name, scores in totals.items()}


def encode(folder, beam=2, merge="sum"):
    scorer = EagerScorer(folder)
    scorer.config = scorer.config.model_copy(update={"beam": beam})
    return scorer.encode(Histories.of([HISTORY]), merge)


def best_rows(states, n, eligible=EVERYTHING):
    return states.retrieve(n, eligible[None]).lists.rows[:n]


def test_each_stream_is_a_distribution_over_real_products(folder):
    network = train.load_network(folder)
    network.normaliser = network.pointer = network.likeness = None  # which leaves the decoders
    with torch.no_grad():
        for scores in network.log_probabilities([HISTORY]).values():
            assert scores.exp().sum().item() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("stream", STREAMS)
def test_a_beam_wider_than_the_catalogue_equals_exhaustive_scoring(folder, exhaustive, stream):
    states = encode(folder, beam=1000, merge=stream)
    rows = best_rows(states, 1000)
    assert rows.tolist() == np.argsort(-exhaustive[stream]).tolist()
    np.testing.assert_allclose(
        states.score(RowLists.of([rows])), exhaustive[stream][rows], atol=1e-4
    )


@pytest.mark.parametrize(
    ("merge", "combine"),
    [("sum", lambda behavior, semantic: behavior + semantic / 2), ("confidence", np.maximum)],
)
def test_the_merges(folder, exhaustive, merge, combine):
    states = encode(folder, beam=1000, merge=merge)
    expected = combine(*exhaustive.values())
    # The sum's best need not be among either stream's first five, so pools are deeper than lists.
    depth = 40 if merge == "sum" else 5
    assert best_rows(states, depth)[:5].tolist() == np.argsort(-expected)[:5].tolist()
    np.testing.assert_allclose(
        states.score(RowLists.of([np.arange(PRODUCTS)])), expected, atol=1e-4
    )


def test_a_selective_mask_is_searched_exactly(folder, exhaustive):
    few = np.arange(0, PRODUCTS, 4)
    rows = best_rows(encode(folder, 1, "behavior"), 5, np.isin(np.arange(PRODUCTS), few))
    assert rows.tolist() == few[np.argsort(-exhaustive["behavior"][few])[:5]].tolist()


@pytest.mark.parametrize("count", [12, 40, 70])
def test_a_narrow_beam_still_finds_the_unlikeliest_products(folder, exhaustive, count):
    worst = np.argsort(exhaustive["behavior"])[:count]
    rows = best_rows(encode(folder, beam=1), 10, np.isin(np.arange(PRODUCTS), worst))
    assert len(set(rows)) == 10 and set(rows) <= set(worst)


def test_an_estimate_shares_out_evenly_what_lies_outside_the_beam(folder):
    network = train.load_network(folder)
    network.likeness, tree = None, network.streams["semantic"].tree
    with torch.no_grad():
        decoded = network.log_probabilities([HISTORY])["semantic"][0].numpy()
    states, rows = encode(folder, beam=1), RowLists.of([np.arange(PRODUCTS)])
    decoder = states.searches["semantic"].tree
    estimates = decoder.score(rows, exact=False)
    firsts = tree.leaf_of // tree.branches ** (tree.depth - 1)
    totals = np.bincount(firsts, np.exp(decoded))
    outside = firsts != totals.argmax()
    even = np.log(totals[firsts[outside]] / tree.branches ** (tree.depth - 1))
    np.testing.assert_allclose(estimates[outside], even, atol=1e-4)
    assert np.isclose(estimates, decoded, atol=1e-4)[~outside].any()
    # What else has been decoded makes no difference.
    states.score(rows)
    np.testing.assert_equal(decoder.score(rows, exact=False), estimates)


def test_the_decoders_overlap_and_the_encoder_runs_once(folder, monkeypatch):
    expected = best_rows(encode(folder), 5)
    both_inside, threads, encoder_calls = threading.Barrier(2), set(), []
    descend, encode_events = search.descend, eager_scorer.encode_events

    def meeting(*inputs):
        if threading.get_ident() not in threads:
            threads.add(threading.get_ident())
            both_inside.wait(timeout=20)  # breaks unless the other decoder is running too
        return descend(*inputs)

    def counting(*inputs):
        encoder_calls.append(inputs)
        return encode_events(*inputs)

    monkeypatch.setattr(search, "descend", meeting)
    monkeypatch.setattr(eager_scorer, "encode_events", counting)
    rows = best_rows(EagerScorer(folder, threads=2).encode(Histories.of([HISTORY])), 5)
    assert rows.tolist() == expected.tolist()
    assert len(encoder_calls) == 1
