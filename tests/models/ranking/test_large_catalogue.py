"""The indexes that a large catalogue uses, against the scan that a small one does."""

import copy
from dataclasses import replace

import numpy as np
import pytest

from models.algorithms.recformer.neighbours import Neighbours, write_neighbours


@pytest.fixture(scope="module")
def indexed(planted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    write_neighbours(planted.text.recformer.item_vectors, folder)
    recformer = copy.copy(planted.text.recformer)
    recformer.scan, recformer.neighbours = None, Neighbours(folder)
    return replace(planted.text, recformer=recformer)


def test_the_eight_bit_scan_is_close_and_the_same_in_any_batch(planted):
    recformer = planted.text.recformer
    vectors = recformer.item_vectors[:5] * np.float32([[1], [0], [0.1], [1], [1]])
    rough = recformer.scan(vectors)
    np.testing.assert_allclose(rough, vectors @ recformer.item_vectors.T, atol=0.02)
    np.testing.assert_array_equal(rough[2:3], recformer.scan(vectors[2:3]))


@pytest.mark.parametrize(("share", "least"), [(1, 0.95), (0.3, 0.95), (0.02, 1)])
def test_the_shortlist_finds_what_the_scan_does(planted, indexed, share, least):
    size, rng = planted.catalogue.size, np.random.default_rng(0)
    eligible, agreements = rng.random(size) < share, []
    for history in rng.integers(size, size=(30, 2)):
        totals = planted.text.read(history, size).score(np.arange(size))
        rows = indexed.read(history, size).propose(5, eligible)
        assert len(set(rows)) == 5 and eligible[rows].all()
        agreements += list(totals[rows] >= np.sort(totals[eligible])[-5] - 1e-6)
    assert np.mean(agreements) >= least


def test_a_product_added_since_the_index_was_built_is_found(planted, indexed):
    size, words = planted.catalogue.size, ["title\tfamily33 kind33 model1\nbrand\tbrand3"]
    live = indexed.with_words([size], words).with_vectors([size], indexed.encode(words))
    reading = live.read(planted.catalogue.rows(["p33-1"]), size + 1)
    assert size in reading.propose(7, np.ones(size + 1, bool))
