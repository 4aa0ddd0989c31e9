"""Pre-training examples: stretches of a history, with some events and one segment picked out."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from models.algorithms.s3rec.config import S3RecConfig
from models.core.arrays import Ints
from models.data.dataset import TrainingData


class MaskedBatch(NamedTuple):
    """Every field is [stretches, length], padded on the right."""

    rows: Tensor
    types: Tensor
    attributes: Tensor  # one of the product's attributes, drawn anew each time; -1 if it has none
    present: Tensor  # not padding
    masked: Tensor  # hidden for masked item and masked attribute prediction
    segment: Tensor  # hidden for segment prediction


class Stretches:
    """Cuts each user's events into stretches. An order is always hidden whole, so that its lines
    never predict each other."""

    def __init__(self, data: TrainingData, config: S3RecConfig) -> None:
        self._log, self._attributes, self._mask_rate = data.log, data.attributes, config.mask_rate
        log, length = data.log, config.history_length
        after = log.starts[log.users + 1] - 1 - np.arange(len(log))
        ends = np.flatnonzero(after % length == 0) + 1
        starts = np.maximum(ends - length, log.starts[log.users[ends - 1]])
        has_context = log.steps[starts] < log.steps[ends - 1]
        self._starts, self._lengths = starts[has_context], (ends - starts)[has_context]

    def batches(self, size: int, rng: np.random.Generator, device: str) -> Iterator[MaskedBatch]:
        """One epoch, in batches of about `size` events. Like lengths go together."""
        order = np.lexsort((rng.random(len(self._lengths)), self._lengths))
        batch_of = np.cumsum(self._lengths[order]) // size
        for batch in rng.permutation(np.unique(batch_of)):
            chosen = order[slice(*np.searchsorted(batch_of, [batch, batch + 1]))]
            parts = self._batch(self._starts[chosen, None], self._lengths[chosen, None], rng)
            yield MaskedBatch(*(torch.as_tensor(part, device=device) for part in parts))

    def _batch(
        self, starts: Ints, lengths: Ints, rng: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        log, offsets = self._log, np.arange(lengths.max())
        present = offsets < lengths
        events = starts + np.minimum(offsets, lengths - 1)
        steps = log.steps[events] - log.steps[starts]
        last_step = steps[:, -1:]

        draws = np.take_along_axis(rng.random(steps.shape), steps, 1)
        masked = (draws < self._mask_rate) | (steps == last_step)
        span = rng.integers(1, (last_step + 1) // 2, endpoint=True)
        first = rng.integers(0, last_step + 1 - span, endpoint=True)
        segment = (steps >= first) & (steps < first + span)

        rows = log.rows[events]
        attributes = self._drawn_attributes(rows, rng)
        return rows, log.types[events], attributes, present, masked & present, segment & present

    def _drawn_attributes(self, rows: Ints, rng: np.random.Generator) -> Ints:
        firsts = self._attributes.indptr[rows]
        counts = self._attributes.indptr[rows + 1] - firsts
        drawn, some = np.full(rows.shape, -1), counts > 0
        drawn[some] = self._attributes.indices[firsts[some] + rng.integers(counts[some])]
        return drawn
