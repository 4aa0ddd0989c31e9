import torch
from torch.nn import functional

from models.core.config import Schedule
from models.nn.optimiser import Optimiser


def trained(sparse, **schedule):
    """A table whose rows are each pulled towards a goal now and then. The last ten never are."""
    torch.manual_seed(0)
    table, goals = torch.nn.Parameter(torch.ones(60, 4)), torch.randn(60, 4)
    optimiser = Optimiser([table], Schedule(learning_rate=2e-3, weight_decay=0.5, **schedule))
    for _ in range(400):
        rows = torch.randint(50, (5,))
        functional.mse_loss(
            functional.embedding(rows, table, sparse=sparse), goals[rows]
        ).backward()
        optimiser.step()
    with optimiser.averaged():
        return table.detach().clone()


def test_rows_that_are_updated_only_when_used_end_where_adamw_takes_them():
    lazy, dense = trained(sparse=True), trained(sparse=False)
    assert (dense - 1).abs().mean() > 0.3
    assert (lazy - dense).abs().mean() < 0.015
    torch.testing.assert_close(lazy[50:], dense[50:], atol=1e-4, rtol=0)


def test_so_do_their_running_means():
    lazy, dense = trained(True, average_steps=100), trained(False, average_steps=100)
    assert (dense - trained(False)).abs().mean() > 0.05
    assert (lazy - dense).abs().mean() < 0.02


def test_a_tables_rate_slows_its_rows_but_not_their_decay():
    usual, slow = trained(True), trained(True, table_rate=0.25)
    assert slow[50:].equal(usual[50:])
    moves = [(table[:50] - usual[50]).abs().mean() for table in (usual, slow)]
    assert 0.2 < moves[1] / moves[0] < 0.35
