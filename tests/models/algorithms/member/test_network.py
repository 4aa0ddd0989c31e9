"""The sparse, sampled network against dense matrices and plain loops."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from models.algorithms.member.config import MemberConfig
from models.algorithms.member.losses import contrastive_loss, generative_loss, ranking_loss
from models.algorithms.member.scorer import UNVISITED, VISITED
from models.algorithms.member.train import Trainer
from models.data.tables import CART, PURCHASE, VIEW
from tests.models.toy_data import data_of, quiet_run, sigmoid, softmax, without_gradient

SIZE, WIDTH = 7, 3
TYPES = [VIEW, CART, PURCHASE]
USERS = [
    [(0, VIEW), (0, VIEW), (1, VIEW), (1, CART), (2, CART), [1, 3]],
    [(1, VIEW), (4, VIEW), [4], [5]],
    [(2, VIEW), (5, CART), (0, VIEW), [0]],
]
VIEWS = {(0, 0), (0, 1), (1, 1), (1, 4), (2, 2), (2, 0)}
CARTS = {(0, 1), (0, 2), (2, 5)}
PURCHASES = {(0, 1), (0, 3), (1, 4), (1, 5), (2, 0)}
VISITS = VIEWS | CARTS
DATA = data_of(USERS, SIZE)


def trainer_of(data=DATA, **settings):
    config = MemberConfig(**{"width": WIDTH, "global_share": 0.3, "fold_in_rate": 0, **settings})
    trainer = Trainer(data, TYPES, config, quiet_run())
    for parameter in trainer.network.parameters():
        torch.nn.init.normal_(parameter)
    return trainer


def light_gcn(pairs):
    """The matrix that takes a table to the mean of its layers 0, 1 and 2."""
    a = np.zeros((SIZE + len(USERS),) * 2)
    for user, row in pairs:
        a[SIZE + user, row] = a[row, SIZE + user] = 1
    degrees = np.maximum(a.sum(0), 1)
    a /= np.sqrt(np.outer(degrees, degrees))
    return (np.eye(len(a)) + a + a @ a) / 3


def tables(network, expert):
    both = torch.cat([network.items, network.users], 1).detach().numpy()
    return both[..., expert * WIDTH : (expert + 1) * WIDTH]


def views(network, expert, purchases=PURCHASES):
    overall, local = tables(network, expert)
    by_behaviour = [light_gcn(pairs) @ local for pairs in (VIEWS, CARTS, purchases)]
    return light_gcn(VISITS | purchases) @ overall, np.mean(by_behaviour, 0)


def gated_score(network, user, row, purchases=PURCHASES):
    overall, local = views(network, VISITED if (user, row) in VISITS else UNVISITED, purchases)
    return 0.3 * overall[SIZE + user] @ overall[row] + 0.7 * local[SIZE + user] @ local[row]


def info_nce(anchors, others, temperature):
    def cosine(a, b):
        return a @ b / np.linalg.norm(a) / np.linalg.norm(b)

    rows = [np.array([cosine(a, b) for b in others]) / temperature for a in anchors]
    return np.mean([-math.log(softmax(row)[i]) for i, row in enumerate(rows)])


def on_both_sides(anchors, others, temperature):
    sides = (slice(SIZE), slice(SIZE, None))
    return np.mean([info_nce(anchors[side], others[side], temperature) for side in sides])


def test_propagation_and_its_gradient():
    graph, x = trainer_of().graphs.everything, torch.randn(SIZE + len(USERS), 2, requires_grad=True)
    matrix, upstream = light_gcn(VISITS | PURCHASES), torch.randn_like(x)
    propagated = graph.propagate(x, 2)
    propagated.backward(upstream)
    np.testing.assert_allclose(propagated.detach(), matrix @ x.detach().numpy(), atol=1e-5)
    np.testing.assert_allclose(x.grad, matrix.T @ upstream.numpy(), atol=1e-5)


def test_a_step_ranks_a_whole_hidden_order_through_the_gate():
    trainer, orders = trainer_of(priors=False), []
    network = trainer.network
    for step in trainer.steps.epoch():
        users, rows = (step.ranking.users - SIZE).tolist(), step.ranking.rows[:, 0].tolist()
        hidden = set(zip(users, rows, strict=True))
        orders.append(sorted(hidden))
        expected = []
        for user, bought in hidden:
            rivals = [bought, *(row for row in range(SIZE) if (user, row) not in PURCHASES)]
            scores = [gated_score(network, user, row, PURCHASES - hidden) for row in rivals]
            expected.append(-math.log(softmax(np.array(scores))[0]))
        loss = network.ranking(network.views(step.graphs), step.graphs, step.ranking)
        assert loss.item() == pytest.approx(np.mean(expected), rel=1e-4)
    assert sorted(orders) == [[(0, 1), (0, 3)], [(1, 4)], [(1, 5)], [(2, 0)]]


def test_a_sampled_visit_stands_for_those_left_out():
    data = data_of([[*((row, VIEW) for row in range(6)), (0, CART), [6]]], SIZE)
    (step,) = trainer_of(data, visited_negatives=2).steps.epoch()
    assert step.ranking.weights.tolist() == [[1, 3, 3]]
    assert (step.ranking.rows // 3).tolist() == [[2, 0, 1]]


def test_visit_filtering_contrasts_the_local_view_with_visited_purchases():
    trainer = trainer_of()
    network, graphs = trainer.network, trainer.graphs
    other = light_gcn(PURCHASES & VISITS) @ tables(network, VISITED)[1]
    expected = on_both_sides(views(network, VISITED)[1], other, 0.8)
    loss = network.visit_filtering(network.views(graphs), graphs)
    assert loss.item() == pytest.approx(expected, rel=1e-4)


def test_novelty_inferring_contrasts_the_global_view_with_the_remainder():
    trainer = trainer_of()
    network, graphs = trainer.network, trainer.graphs
    other = light_gcn(PURCHASES ^ VISITS) @ tables(network, UNVISITED)[0]
    expected = on_both_sides(views(network, UNVISITED)[0], other, 0.7)
    loss = network.novelty_inferring(network.views(graphs), graphs)
    assert loss.item() == pytest.approx(expected, rel=1e-4)


def test_later_behaviours_generate_the_edges_of_earlier_ones():
    trainer = trainer_of(sample_size=20_000)
    network, expected = trainer.network, []
    local = tables(network, UNVISITED)[1]
    for earlier, later in ((VIEWS, CARTS), (VIEWS, PURCHASES), (CARTS, PURCHASES)):
        nodes = light_gcn(later) @ local
        chances = sigmoid(nodes[SIZE:] @ nodes[:SIZE].T)
        of_edges = np.mean([-math.log(chances[pair]) for pair in earlier])
        expected.append(0.25 * of_edges - 0.75 * np.log(1 - chances).mean())
    samples = next(trainer.steps.epoch()).edge_samples
    loss = network.generative(network.views(trainer.graphs), samples)
    assert loss.item() == pytest.approx(np.mean(expected), rel=0.005)


def test_the_losses_on_numbers_worked_by_hand():
    scores, weights = torch.tensor([[2.0, 1.0, 9.0]]), torch.tensor([[1.0, 3.0, 0.0]])
    ranking = ranking_loss(scores, weights, torch.tensor([[0.0]]))
    assert ranking.item() == pytest.approx(math.log(math.e**2 + 3 * math.e + 1) - 2)
    contrastive = contrastive_loss(2 * torch.eye(2), 3 * torch.eye(2), 0.5)
    assert contrastive.item() == pytest.approx(math.log(1 + math.exp(-2)))
    nodes = torch.tensor([[1.0], [2.0], [3.0]])
    generative = generative_loss(nodes, torch.tensor([[2], [0]]), torch.tensor([[2], [1]]))
    assert generative.item() == pytest.approx(-math.log(sigmoid(3) * sigmoid(-6)) / 2)


def test_every_parameter_of_both_experts_and_views_receives_a_gradient():
    trainer = trainer_of()
    network = trainer.network
    for step in trainer.steps.epoch():
        network.loss(step).backward()
    assert without_gradient(network) == []
    assert network.users.grad.all()
    assert network.items.grad[:, :6].all()  # row 6 has no events


@pytest.mark.parametrize("layers", [1, 2, 3])
def test_folding_in_gives_a_trained_vector_less_the_users_own_table(layers):
    trainer = trainer_of(layers=layers)
    network = trainer.network
    seen = network.views(trainer.graphs)
    trained = network.vectors(seen.overall, seen.local)[SIZE:]
    own = network.vectors(*network.users) / (layers + 1)
    folded = trainer.fold_in().users([DATA.log.history(user) for user in range(len(USERS))])
    torch.testing.assert_close(folded, (trained - own).detach())


def test_the_gate_follows_the_history():
    trainer = trainer_of(priors=False)
    torch.nn.init.zeros_(trainer.network.users)
    scores = trainer.fold_in().score_all([DATA.log.history(user) for user in range(len(USERS))])
    expected = [[gated_score(trainer.network, u, row) for row in range(SIZE)] for u in range(3)]
    np.testing.assert_allclose(scores, expected, atol=1e-5)


@pytest.mark.parametrize(("ordered", "visited_purchases"), [(True, [1]), (False, [0, 1])])
def test_a_visit_after_the_purchase_does_not_count(ordered, visited_purchases):
    data = replace(data_of([[[0], (0, VIEW), (1, CART), [1]]], SIZE), ordered=ordered)
    degrees = trainer_of(data).graphs.visited_purchases.degrees[:SIZE]
    assert degrees.nonzero()[:, 0].tolist() == visited_purchases


def test_a_large_shop_trains_on_a_sample_that_starts_with_buyers():
    data = data_of([[(0, VIEW), (1, CART)]] * 20 + [[(2, VIEW), [2]]] * 2, SIZE)
    users = trainer_of(data, max_events=10).steps.users.tolist()
    assert len(users) == 5
    assert users[-2:] == [20, 21]
