"""AdamW with a running mean of the weights, at a cost that does not grow with a table's rows."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from models.core.config import Schedule

_SQUARES_KEPT, _EPSILON = 0.999, 1e-8  # Adam's usual ones


class Optimiser:
    """A parameter whose gradient is sparse is a table, and a step reads only its rows in use.

    Such a row first catches up on the steps that it missed, and then takes at once the move that
    momentum would have spread over the next steps. So it goes about where AdamW would take it.
    """

    def __init__(self, parameters: list[nn.Parameter], schedule: Schedule) -> None:
        self._parameters, self._schedule = parameters, schedule
        self._dense = torch.optim.AdamW(parameters, weight_decay=schedule.weight_decay, fused=True)
        # What a decaying rate gives, at any stopping point.
        self._means = [p.data.clone() for p in parameters] if schedule.average_steps > 1 else []
        # The logarithms of what all steps so far have left of a weight, of a mean square of
        # gradients, and of a running mean. A table holds them for each row, as of its last use.
        self._clock = torch.zeros(3, dtype=torch.float64, device=parameters[0].device)
        self._row_clocks: dict[int, Tensor] = {}
        self._squares: dict[int, Tensor] = {}
        self.steps = 0

    @torch.no_grad()
    def step(self) -> None:
        """Apply the parameters' gradients, and clear them."""
        self.steps += 1
        schedule = self._schedule
        rate = schedule.learning_rate * min(self.steps / max(schedule.warmup_steps, 1), 1.0)
        self._clock[0] += math.log(max(1 - rate * schedule.weight_decay, _EPSILON))
        self._clock[1] += math.log(_SQUARES_KEPT)
        for index, parameter in enumerate(self._parameters):
            if parameter.grad is not None and parameter.grad.is_sparse:
                self._step_rows(index, parameter.grad.coalesce(), rate * schedule.table_rate)
                parameter.grad = None
        self._dense.param_groups[0]["lr"] = rate
        self._dense.step()
        self._dense.zero_grad()
        if self._means:
            share = 1 / min(1 + self.steps / 5, schedule.average_steps)
            self._clock[2] += math.log1p(-share)
            for index, mean in enumerate(self._means):
                if index not in self._squares:
                    mean.lerp_(self._parameters[index], share)

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Give the parameters their running means for a while."""
        for index in self._squares:
            for rows in torch.arange(len(self._squares[index])).to(self._clock.device).split(2**16):
                self._store(index, rows, *self._caught_up(index, rows))
        self._swap_means()
        yield
        self._swap_means()

    def state(self) -> dict[str, Any]:
        names = ("_means", "_clock", "_row_clocks", "_squares", "steps")
        return {"dense": self._dense.state_dict()} | {name: getattr(self, name) for name in names}

    def resume(self, state: dict[str, Any]) -> None:
        self._dense.load_state_dict(state.pop("dense"))
        vars(self).update(state)

    def _swap_means(self) -> None:
        for index, mean in enumerate(self._means):
            self._means[index], self._parameters[index].data = self._parameters[index].data, mean

    def _step_rows(self, index: int, gradient: Tensor, rate: float) -> None:
        if index not in self._squares:
            table = self._parameters[index]
            self._squares[index] = torch.zeros_like(table.data)
            self._row_clocks[index] = self._clock.new_zeros(len(table), 3)
        rows, slopes = gradient.indices()[0], gradient.values()
        weights, squares = self._caught_up(index, rows)
        squares.addcmul_(slopes, slopes, value=1 - _SQUARES_KEPT)
        scales = (squares / (1 - _SQUARES_KEPT**self.steps)).sqrt_().add_(_EPSILON)
        self._store(index, rows, weights.addcdiv_(slopes, scales, value=-rate), squares)

    def _caught_up(self, index: int, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The rows' weights and mean squares as they are by now. Their means are updated too."""
        elapsed = self._clock - self._row_clocks[index].index_select(0, rows)
        of_weights, of_squares, of_means = elapsed.float().exp().split(1, 1)
        weights = self._parameters[index].data.index_select(0, rows)
        if self._means:
            means = self._means[index].index_select(0, rows)
            means.mul_(of_means).addcmul_(weights, _share_in_mean(elapsed))
            self._means[index].index_copy_(0, rows, means)
        return weights.mul_(of_weights), self._squares[index].index_select(0, rows) * of_squares

    def _store(self, index: int, rows: Tensor, weights: Tensor, squares: Tensor) -> None:
        self._parameters[index].data.index_copy_(0, rows, weights)
        self._squares[index].index_copy_(0, rows, squares)
        self._row_clocks[index][rows] = self._clock


def _share_in_mean(elapsed: Tensor) -> Tensor:
    """How much of a weight has entered its running mean, while both decayed at steady rates."""
    of_weights, _, of_means = elapsed.split(1, 1)
    gap = (of_weights - of_means).abs().clamp(min=_EPSILON)
    shares: Tensor = of_means * of_weights.maximum(of_means).exp() * (-gap).expm1() / gap
    return shares.float()
