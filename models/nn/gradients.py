"""Averaging a step's gradients over a team, whose processes may use different parameters."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from models.nn.team import Team

_UNUSED, _DENSE = 0, -1  # otherwise, the number of a table's rows that a process has used


def average_gradients(parameters: Sequence[nn.Parameter], team: Team, batches: int) -> None:
    """Give every process the mean over `batches`. One that had no batch adds nothing."""
    gradients = [_coalesced(parameter.grad) for parameter in parameters]
    own = torch.tensor([_use(gradient) for gradient in gradients], device=parameters[0].device)
    dense, parts = [], []
    for parameter, gradient, uses in zip(
        parameters, gradients, team.gathered(own).T.tolist(), strict=True
    ):
        if _DENSE in uses:
            dense.append(parameter)
            parts.append(torch.zeros_like(parameter) if gradient is None else gradient.to_dense())
        elif max(uses):
            parameter.grad = _joined_rows(parameter, gradient, uses, team) / batches
    if dense:
        means = team.summed(torch.cat([part.flatten() for part in parts])).div_(batches)
        for parameter, mean in zip(dense, means.split([p.numel() for p in dense]), strict=True):
            parameter.grad = mean.view_as(parameter)


def _coalesced(gradient: Tensor | None) -> Tensor | None:
    return gradient.coalesce() if gradient is not None and gradient.is_sparse else gradient


def _use(gradient: Tensor | None) -> int:
    if gradient is None:
        return _UNUSED
    return len(gradient.values()) if gradient.is_sparse else _DENSE


def _joined_rows(table: Tensor, gradient: Tensor | None, counts: list[int], team: Team) -> Tensor:
    """Only the rows in use travel, so a step costs the same on any catalogue."""
    rows = torch.zeros(max(counts), dtype=torch.long, device=table.device)
    values = table.new_zeros(max(counts), *table.shape[1:])
    if gradient is not None:
        rows[: counts[team.rank]] = gradient.indices()[0]
        values[: counts[team.rank]] = gradient.values()
    rows, values = (
        torch.cat([part[:count] for part, count in zip(team.gathered(padded), counts, strict=True)])
        for padded in (rows, values)
    )
    return torch.sparse_coo_tensor(rows[None], values, table.shape, check_invariants=False)
