"""The one training loop."""

import math
import time
from collections.abc import Callable, Iterable
from typing import TypeVar

import torch
from torch import Tensor, nn

from models.core.config import Schedule
from models.nn.optimiser import Optimiser
from models.nn.precision import mixed_precision
from models.nn.run import Run

Batch = TypeVar("Batch")


def fit(
    stage: str,
    network: nn.Module,
    batches: Callable[[], Iterable[Batch]],
    loss: Callable[[Batch], Tensor],
    schedule: Schedule,
    run: Run,
    validate: Callable[[], float] | None = None,
    count: Callable[[Batch], int] | None = None,
) -> float:
    """Train the parameters that require a gradient, and leave the network in eval mode.

    `batches` is called once an epoch. With `validate` (higher is better) the network ends at its
    best weights, which may be those it came with, and their metric is returned. A stage whose
    loss or weights stop being finite ends there, at the best weights from before. `count` gives a
    batch's targets, for `run.targets`.
    """
    parameters = [p for p in network.parameters() if p.requires_grad]
    optimiser = Optimiser(parameters, schedule)
    best = _BestWeights(network, validate)
    started, step, losses = time.monotonic(), 0, list[float]()
    diverged, targets = False, 0

    def check(epoch: int) -> None:
        nonlocal diverged
        with optimiser.averaged():
            if diverged := not all(p.isfinite().all() for p in parameters):
                return
            metric = best.check()
        progress = f"{stage}: epoch {epoch}, step {step}, loss {sum(losses) / len(losses):.3f}"
        if metric is not None:
            progress += f", validation {metric:.4f}"
        run.say(f"{progress}, {time.monotonic() - started:.0f} s")
        losses.clear()

    def finished() -> bool:
        return diverged or step == schedule.max_steps or best.misses >= schedule.patience

    if run.seconds_left:
        best.check()
    out_of_time = False
    for epoch in range(1, schedule.epochs + 1):
        if finished() or out_of_time:
            break
        for batch in batches():
            if out_of_time := run.seconds_left <= best.seconds_per_check:
                break
            step += 1
            network.train()
            with mixed_precision(parameters[0].device):
                value = loss(batch)
            if diverged := not math.isfinite(value.item()):
                break
            value.backward()
            optimiser.step()
            targets += count(batch) if count else 0
            losses.append(value.item())
            if len(losses) == schedule.check_every:
                check(epoch)
            if finished():
                break
        if losses and not diverged and not schedule.check_every:
            check(epoch)
    if losses and not diverged:
        check(epoch)
    if diverged:
        run.note(
            f"{stage}: training diverged at step {step}, so earlier weights are kept. "
            "A lower learning_rate in --config may help"
        )
    if out_of_time:
        run.cut(stage)
    if count:
        run.targets.append(targets)
    best.restore()
    network.eval()
    return best.metric


class _BestWeights:
    """The weights that validated best; without validation, the latest."""

    def __init__(self, network: nn.Module, validate: Callable[[], float] | None) -> None:
        self._network, self._validate = network, validate
        self._weights: list[Tensor] = []
        self.metric = -math.inf
        self.misses = 0
        self.seconds_per_check = 0.0

    def check(self) -> float | None:
        started = time.monotonic()
        self._network.eval()
        with torch.no_grad():
            metric = self._validate() if self._validate else None
        self.seconds_per_check = time.monotonic() - started
        if metric is None or metric > self.metric:
            self._weights = [tensor.clone() for tensor in _learnt(self._network)]
            self.metric, self.misses = self.metric if metric is None else metric, 0
        else:
            self.misses += 1
        return metric

    def restore(self) -> None:
        for tensor, best in zip(_learnt(self._network), self._weights, strict=False):
            tensor.copy_(best)


def _learnt(network: nn.Module) -> list[Tensor]:
    """What training changes. Other buffers are constant, and may be as large as the catalogue."""
    norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm1d)]
    statistics = [buffer for norm in norms for buffer in norm.buffers()]
    return [p.data for p in network.parameters() if p.requires_grad] + statistics
