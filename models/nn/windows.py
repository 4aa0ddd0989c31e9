"""Training examples for causal models: a window of events, with a target after many positions."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from models.core.arrays import Ints, Mask
from models.data.dataset import EventLog


class WindowBatch(NamedTuple):
    rows: Tensor  # [windows, length], zero-padded on the right
    types: Tensor
    positions: Tensor  # [windows, targets]: the last position that may predict each target
    targets: Tensor  # [windows, targets]; -1 pads

    def target_count(self) -> int:
        return int((self.targets >= 0).sum())


class Windows:
    """Cuts each user's events into windows, from the newest backwards.

    Every event with something before it is a target exactly once. All lines of an order are
    predicted from the event before the order, never from each other.
    """

    def __init__(self, log: EventLog, length: int) -> None:
        self._log = log
        self._targets = log.predictable
        self._sources = log.context_ends[self._targets] - 1
        users = log.users[self._targets]
        newest = log.context_ends[log.starts[users + 1] - 1]
        ends = newest - (newest - 1 - self._sources) // length * length
        # A window with more targets than positions is repeated, which bounds a batch's memory.
        place = np.arange(len(ends)) - np.searchsorted(ends, ends)
        self._first_targets = np.flatnonzero(place % length == 0)
        self._counts = np.diff(self._first_targets, append=len(ends))
        self._starts = np.maximum(ends - length, log.starts[users])[self._first_targets]
        self._lengths = ends[self._first_targets] - self._starts

    def batches(self, size: int, rng: np.random.Generator, device: str) -> Iterator[WindowBatch]:
        """One epoch, in batches of about `size` targets. Like lengths go together."""
        order = np.lexsort((rng.random(len(self._counts)), self._counts, self._lengths))
        filled = np.cumsum(np.maximum(self._counts, self._lengths // 4)[order]) // size
        groups = np.split(order, np.flatnonzero(np.diff(filled)) + 1) if len(order) else []
        for group in rng.permutation(len(groups)):
            yield self._batch(groups[group], device)

    def _batch(self, windows: Ints, device: str) -> WindowBatch:
        events, is_event = _grid(self._starts[windows], self._lengths[windows])
        slots, is_target = _grid(self._first_targets[windows], self._counts[windows])
        parts = (
            self._log.rows[events] * is_event,
            self._log.types[events] * is_event,
            (self._sources[slots] - self._starts[windows, None]) * is_target,
            np.where(is_target, self._log.rows[self._targets[slots]], -1),
        )
        return WindowBatch(*(torch.as_tensor(p, dtype=torch.long, device=device) for p in parts))


def _grid(starts: Ints, lengths: Ints) -> tuple[Ints, Mask]:
    offsets = np.arange(lengths.max())
    inside = offsets < lengths[:, None]
    return starts[:, None] + offsets * inside, inside
