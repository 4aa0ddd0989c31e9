"""A stage's steps, which every process of a team takes together on batches of its own."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn

from models.core.config import Schedule
from models.nn.gradients import average_gradients
from models.nn.optimiser import Optimiser
from models.nn.precision import mixed_precision
from models.nn.team import Team

Batch = TypeVar("Batch")

_RATES = ("learning_rate", "weight_decay")
_LIMITS = ("max_steps", "check_every", "warmup_steps", "average_steps")


@dataclass
class Progress:
    epochs: int = 0  # that have ended
    steps: int = 0
    steps_in_epoch: int = 0
    targets: int = 0
    diverged: bool = False


class Steps(Generic[Batch]):
    def __init__(
        self,
        network: nn.Module,
        batches: Callable[[], Iterable[Batch]],
        loss: Callable[[Batch], Tensor],
        count: Callable[[Batch], int] | None,
        schedule: Schedule,
    ) -> None:
        self._network, self._batches, self._loss, self._count = network, batches, loss, count
        self.parameters = [p for p in network.parameters() if p.requires_grad]
        self.optimiser = Optimiser(self.parameters, schedule)
        self.progress = Progress()
        self._epoch: Iterator[Batch] | None = None
        self._epochs_drawn = 0

    def take(self, team: Team) -> float | None:
        """Returns the step's loss, or None at the end of an epoch."""
        progress, device = self.progress, self.parameters[0].device
        self.catch_up(team)
        self._epoch = self._epoch or self._draw_epoch(team)
        batches, loss, targets = 0, 0.0, 0
        if (batch := next(self._epoch, None)) is not None:
            self._network.train()
            with mixed_precision(device):
                value = self._loss(batch)
            batches, loss, targets = 1, value.item(), self._count(batch) if self._count else 0
            value.backward()
        if team.size > 1:
            totals = team.summed(torch.tensor([batches, loss, targets], device=device)).tolist()
            batches, loss, targets = round(totals[0]), totals[1], round(totals[2])
        if not batches:
            self._epoch, progress.steps_in_epoch = None, 0
            progress.epochs += 1
            return None
        progress.steps += 1
        progress.steps_in_epoch += 1
        progress.diverged = not math.isfinite(loss)
        if progress.diverged:
            self._network.zero_grad()
            return loss
        if team.size > 1:
            average_gradients(self.parameters, team, batches)
        self.optimiser.step()
        progress.targets += targets
        return loss / batches

    def catch_up(self, team: Team) -> None:
        """After a checkpoint, draw the batches that it had used, so that the same ones follow."""
        while self._epochs_drawn < self.progress.epochs:
            deque(self._draw_epoch(team), 0)
        if self._epoch is None and self.progress.steps_in_epoch:
            self._epoch = self._draw_epoch(team)
            deque(islice(self._epoch, self.progress.steps_in_epoch), 0)

    def _draw_epoch(self, team: Team) -> Iterator[Batch]:
        self._epochs_drawn += 1
        return islice(self._batches(), team.rank, None, team.size)


def for_processes(schedule: Schedule, count: int) -> Schedule:
    """The same batches, `count` of them in each step.

    Adam then learns alike if its rate grows as the root of `count` (Malladi et al. 2022). The decay
    is a product with that rate, and grows by the rest.
    """
    rates = {name: getattr(schedule, name) * count**0.5 for name in _RATES}
    limits = {name: math.ceil(n / count) for name in _LIMITS if (n := getattr(schedule, name))}
    return schedule.model_copy(update=rates | limits)
