"""The batched network against the published equations, written out one capsule at a time."""

import itertools
import math

import numpy as np
import pytest
import torch

from models.algorithms.dymus.config import DymusConfig
from models.algorithms.dymus.network import Dymus
from models.algorithms.dymus.sequences import inputs_of
from models.data.tables import CART, PURCHASE, VIEW
from models.nn.layers import pointer_loss
from tests.models.toy_data import history, sigmoid, softmax, without_gradient

SIZE, D, L = 9, 3, 2
TYPES = [VIEW, CART, PURCHASE]
HISTORIES = [
    history((1, VIEW), (2, VIEW), (2, CART), (0, VIEW), (2, PURCHASE), (4, CART)),
    history((5, VIEW)),
]
TARGETS = [4, 7]


def network_of(**settings):
    torch.manual_seed(0)
    config = DymusConfig(width=D, capsule_length=L, history_length=4, dropout=0, **settings)
    network = Dymus(SIZE, TYPES, config)
    for tensor in (*network.parameters(), network.priors):
        torch.nn.init.normal_(tensor, std=0.6)
    return network


def inputs(histories=HISTORIES):
    return [torch.as_tensor(part) for part in inputs_of(histories, 4)]


def loss_of(network, bought=(True, True)):
    return network.loss([*inputs(), torch.tensor(TARGETS), torch.tensor(bought)])


def plain_gru(w, b, rows):
    """torch's own GRU, whose update gate keeps the state where ours replaces it."""
    gru = torch.nn.GRUCell(D, D)
    signs = np.repeat([1, -1, 1], D)[:, None]
    for theirs, ours in (("ih", "input"), ("hh", "state")):
        getattr(gru, f"weight_{theirs}").data[:] = torch.tensor(w[f"grus.{ours}_weight"][b] * signs)
        bias = w[f"grus.{ours}_bias"][b] * signs
        getattr(gru, f"bias_{theirs}").data[:] = torch.tensor(bias[:, 0])
    state = torch.zeros(D)
    for row in rows:
        state = gru(torch.tensor(w["items"][row]), state)
    return np.repeat(state.detach().numpy()[:, None], L, 1), np.zeros((len(rows), D, L))


def capsule_gru(w, b, rows, adjustments):
    def affine(name, d, vector):
        return (
            w[f"grus.{name}_weight"][b, d] @ vector + w[f"grus.{name}_bias"][b, d, :, 0]
        ).reshape(3, L)

    state, proposals = np.zeros((D, L)), np.zeros((len(rows), D, L))
    for (t, row), d in itertools.product(enumerate(rows), range(D)):
        x = w["grus.input_weight"][b] @ w["items"][row] + w["grus.input_bias"][b, :, 0]
        x = x.reshape(D, 3, L)[d] * affine("adjustment", d, adjustments[t, d])
        g = affine("state", d, state[d])
        reset, update = sigmoid(x[0] + g[0]), sigmoid(x[1] + g[1])
        proposals[t, d] = np.tanh(x[2] + reset * g[2])
        state[d] = update * proposals[t, d] + (1 - update) * state[d]
    return state, proposals


def probabilities_by_hand(network, events):
    config, w = network.config, {k: v.numpy() for k, v in network.state_dict().items()}
    sequences = [events.rows[events.types == kind] for kind in TYPES]
    adjustments = [np.zeros((len(rows), D, L)) for rows in sequences]
    logits = np.zeros((D, D))

    def over_items(user):
        return softmax(w["items"] @ user + w["prior_weight"] * w["priors"])

    for _ in range(config.rounds):
        runs = [
            capsule_gru(w, b, rows, adjustments[b]) if config.capsule_gru else plain_gru(w, b, rows)
            for b, rows in enumerate(sequences)
        ]
        states = np.array([state for state, _ in runs])
        if config.combine == "sum":
            return over_items(states.sum(0).mean(1))
        u = np.einsum("dlcb,bdl->dcl", w["routing.candidate_weight"], states)
        k = np.array([softmax(row) for row in logits])
        v = [
            D * w["routing.scale"] * k[:, c] @ u[:, c] + w["routing.offset"][:, c, 0]
            for c in range(D)
        ]
        user = w["routing.output_weight"][:, 0] * np.linalg.norm(v, axis=1)
        probabilities = over_items(user + w["routing.output_bias"][:, 0])
        expected = probabilities @ w["items"]
        rho = np.array([w["routing.coefficient_weight"][c] @ [*expected, *v[c]] for c in range(D)])
        for d, c in itertools.product(range(D), repeat=2):
            logits[d, c] += u[d, c] @ rho[c]
        for adjustment, (_, proposals) in zip(adjustments, runs, strict=True):
            adjustment += proposals * rho
    return probabilities


@pytest.mark.parametrize("capsule_gru", [False, True])
@pytest.mark.parametrize(
    "settings", [{"rounds": 1}, {"rounds": 2}, {"rounds": 3}, {"combine": "sum"}]
)
def test_scores_and_loss_follow_the_equations(capsule_gru, settings):
    network = network_of(capsule_gru=capsule_gru, pointer=False, **settings)
    expected = np.array([probabilities_by_hand(network, events) for events in HISTORIES])
    np.testing.assert_allclose(network(*inputs()).exp().detach(), expected, rtol=1e-4)
    cross_entropy = -np.log(expected[[0, 1], TARGETS]).mean()
    assert loss_of(network).item() == pytest.approx(cross_entropy, rel=1e-4)


@pytest.mark.parametrize("capsule_gru", [False, True])
@pytest.mark.parametrize("combine", ["routing", "sum"])
def test_every_parameter_receives_a_gradient(capsule_gru, combine):
    network = network_of(capsule_gru=capsule_gru, combine=combine)
    loss_of(network).backward()
    # Only routing adjusts the capsule GRU.
    idle = ["grus.adjustment_weight"] if capsule_gru and combine == "sum" else []
    assert without_gradient(network) == idle


def test_the_pointer_shares_out_probability_among_events():
    network = network_of()
    torch.nn.init.zeros_(network.pointer.output.weight)
    torch.nn.init.constant_(network.pointer.output.bias, 2)  # an event is as likely as none
    for events, scores in zip(HISTORIES, network(*inputs()).detach(), strict=True):
        shares = probabilities_by_hand(network, events) + np.bincount(events.rows, minlength=SIZE)
        np.testing.assert_allclose(scores.exp(), shares / (len(events) + 1), rtol=1e-4)


def test_pointer_loss():
    choices = torch.tensor([[0.1, 0.2, 0.3, 0.4], [0.5, 0.25, 0.125, 0.125]]).log()
    matches = torch.tensor([[True, False, True], [False, False, False]])
    assert pointer_loss(choices, matches).item() == pytest.approx(-math.log(0.6 * 0.5))


def test_only_purchases_train_the_pointer():
    network = network_of()
    loss_of(network, bought=(False, False)).backward()
    pointer = [f"pointer.{name}" for name, _ in network.pointer.named_parameters()]
    assert without_gradient(network) == pointer


def test_what_the_pointer_knows_of_an_event():
    pointer = network_of().pointer
    rows, places, ages = (part[:, TYPES] for part in inputs(HISTORIES[:1]))
    features = pointer.features(rows, places, ages, rows / 10)
    view_of_2 = features[0, places.flatten() == 5][0]
    events_since, of_product, hours = np.log1p([4, 3, 4 / 60])
    is_view, carted_and_bought_since = [1, 0, 0], [0, 1, 1]
    expected = [events_since, of_product, hours, 0.2, *is_view, *carted_and_bought_since]
    np.testing.assert_allclose(view_of_2, expected, rtol=1e-5)
