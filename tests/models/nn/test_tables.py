import pytest
import torch
from torch.nn import functional

from models.nn.tables import Lookup, sample_by_popularity, softmax_loss


@pytest.mark.parametrize("size", [4000, 100_000])
def test_the_sampled_softmax_estimates_the_full_one(size):
    torch.manual_seed(0)
    states, table, targets = torch.randn(64, 4), torch.randn(size, 4) * 0.3, torch.arange(64)
    full = functional.cross_entropy(states @ table.T, targets).item()
    assert softmax_loss(states, table, targets, 1000).item() == pytest.approx(full, abs=0.05)
    # A sample that favours the rows with the highest scores would be far off without its weights.
    table[: size // 10] += states.mean(0) * 20
    counts = (torch.arange(size) < size // 10) * 99.0
    full = functional.cross_entropy(states @ table.T, targets).item()
    found = softmax_loss(states, table, targets, 1000, counts).item()
    assert found == pytest.approx(full, abs=0.05)


def test_rows_are_drawn_by_the_root_of_their_counts():
    rows, expected = sample_by_popularity(torch.tensor([0.0, 8, 35]), 100)
    assert rows.bincount().tolist() == [10, 30, 60]
    torch.testing.assert_close(expected, torch.tensor([10.0, 30, 60])[rows])


def test_its_gradient_is_that_of_the_plain_formula_and_holds_only_the_rows_in_use():
    states, table = torch.randn(8, 4).requires_grad_(), torch.randn(500, 4).requires_grad_()
    targets = torch.arange(8)
    torch.manual_seed(0)
    found = torch.autograd.grad(softmax_loss(states, Lookup.of(table), targets, 5), (states, table))
    torch.manual_seed(0)
    others = (states @ table[sample_by_popularity(torch.zeros(500), 5)[0]].T).exp().sum(1) * 100
    plain = (others / (states * table[targets]).sum(1).exp()).log1p().mean()
    for ours, expected in zip(found, torch.autograd.grad(plain, (states, table)), strict=True):
        torch.testing.assert_close(ours.to_dense(), expected)
    assert len(found[1].coalesce().values()) <= 13
