"""The one training loop."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor, nn

from models.core.config import Schedule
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
) -> float:
    """Train the parameters that require a gradient, and leave the network in eval mode.

    `batches` is called once an epoch. With `validate` (higher is better) the network ends at its
    best weights, which may be those it came with, and their metric is returned. A stage whose
    loss or weights stop being finite ends there, at the best weights from before.
    """
    parameters = [p for p in network.parameters() if p.requires_grad]
    optimiser = torch.optim.AdamW(
        parameters, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )
    average = _RunningMean(parameters, schedule.average_steps)
    best = _BestWeights(network, validate)
    started, step, losses = time.monotonic(), 0, list[float]()
    diverged = False

    def check(epoch: int) -> None:
        nonlocal diverged
        with average.applied():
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
            warmup = min(step / max(schedule.warmup_steps, 1), 1.0)
            optimiser.param_groups[0]["lr"] = schedule.learning_rate * warmup
            network.train()
            optimiser.zero_grad()
            value = loss(batch)
            if diverged := not math.isfinite(value.item()):
                break
            value.backward()
            optimiser.step()
            average.update(step)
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
    best.restore()
    network.eval()
    return best.metric


class _RunningMean:
    """A mean of recent weights: what a decaying rate gives, at any stopping point."""

    def __init__(self, parameters: list[nn.Parameter], steps: int) -> None:
        self._steps = steps
        self._live = [p.data for p in parameters] if steps else []
        self._means = [tensor.clone() for tensor in self._live]

    def update(self, step: int) -> None:
        for mean, tensor in zip(self._means, self._live, strict=True):
            mean.lerp_(tensor, 1 / min(1 + step / 5, self._steps))

    @contextmanager
    def applied(self) -> Iterator[None]:
        saved = [tensor.clone() for tensor in self._live]
        for tensor, mean in zip(self._live, self._means, strict=True):
            tensor.copy_(mean)
        yield
        for tensor, original in zip(self._live, saved, strict=True):
            tensor.copy_(original)


class _BestWeights:
    """The weights that validated best; without validation, the latest."""

    def __init__(self, network: nn.Module, validate: Callable[[], float] | None) -> None:
        self._network, self._validate = network, validate
        self._weights: dict[str, Tensor] = {}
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
            self._weights = {k: v.clone() for k, v in self._network.state_dict().items()}
            self.metric, self.misses = self.metric if metric is None else metric, 0
        else:
            self.misses += 1
        return metric

    def restore(self) -> None:
        if self._weights:
            self._network.load_state_dict(self._weights)
