"""Training data small enough to work through by hand, and a shop with one habit to learn."""

import io
from dataclasses import replace

import numpy as np
from rich.console import Console

from models.core.lists import RowLists
from models.data.dataset import EventLog, TrainingData, ValidationExample
from models.data.history import Histories, History
from models.data.tables import CART, PURCHASE, VIEW, Item
from models.nn.run import Run

AISLES, PER_AISLE = 4, 10
SIZE = AISLES * PER_AISLE


def quiet_run(**fields):
    return Run(console=Console(file=io.StringIO()), **fields)


def history(*events):
    """From (row, type) pairs, a minute apart."""
    rows, types = np.array(events, np.int64).reshape(-1, 2).T
    return History(rows, types, 1.7e9 + 60.0 * np.arange(len(rows)))


def data_of(users, size=SIZE):
    """Each user is a list of steps: a (row, type) pair, or a list of rows bought in one order.

    A row's brand is its aisle.
    """
    steps = [
        (user, [(row, PURCHASE) for row in step] if isinstance(step, list) else [step])
        for user, own in enumerate(users)
        for step in own
    ]
    lines = [(user, i, *line) for i, (user, step) in enumerate(steps) for line in step]
    owners, numbers, rows, types = np.array(lines).T.copy()
    log = EventLog(
        starts=np.searchsorted(owners, np.arange(len(users) + 1)),
        rows=rows,
        types=types,
        times=1.7e9 + 60.0 * numbers,
        steps=numbers,
        in_order=np.bincount(numbers)[numbers] > 1,
    )
    products = [(Item(str(row), brand=f"aisle {row // PER_AISLE}"),) for row in range(size)]
    return TrainingData(log, size, products, [], np.zeros(size, bool), "none")


def aisle_shop(users=240):
    """Shoppers keep to one aisle: they view three products, cart one of those and buy it.

    Every other shopper then buys a product of the aisle unseen. The first 40 are validation cases.
    """
    rng = np.random.default_rng(0)
    shoppers = []
    for user in range(users):
        *viewed, unseen = rng.permutation(PER_AISLE)[:4] + user // 2 % AISLES * PER_AISLE
        chosen = rng.choice(viewed)
        visits = [*((row, VIEW) for row in viewed), (chosen, CART), (chosen, PURCHASE)]
        shoppers.append(visits + [(unseen, PURCHASE)] * (user % 2))
    held = [shopper.pop()[0] for shopper in shoppers[:40]]
    data = data_of(shoppers)
    cases = [
        ValidationExample(user, data.log.history(user), np.array([row]))
        for user, row in enumerate(held)
    ]
    return replace(data, validation=cases)


def all_scores(scorer, histories, size):
    """[histories, size], from one batch."""
    every_row = RowLists.of(np.arange(size) for _ in histories)
    return scorer.encode(Histories.of(histories)).score(every_row).reshape(-1, size)


def assert_scorer_matches(scorer, reference):
    """At several batch sizes and lengths, and whatever else is in the batch."""
    rng = np.random.default_rng(1)
    histories = [
        history(*zip(rng.integers(SIZE, size=n), rng.integers(4, size=n), strict=True))
        for n in (0, 1, 2, 7, 60, 1000)
    ]
    expected = reference(histories).numpy()
    assert expected.shape == (len(histories), SIZE)
    assert np.isfinite(expected).all()
    for part in (*(slice(i, i + 1) for i in range(len(histories))), slice(1, 4), slice(None)):
        scores = all_scores(scorer, histories[part], SIZE)
        np.testing.assert_allclose(scores, expected[part], rtol=1e-4, atol=1e-4)


def without_gradient(network):
    return [
        name
        for name, p in network.named_parameters()
        if p.grad is None or not p.grad.to_dense().any()
    ]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x - np.max(x)) / np.exp(x - np.max(x)).sum()
