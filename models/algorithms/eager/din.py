"""DIN, the paper's source of behaviour embeddings: attention from a candidate over the history."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from models.algorithms.eager.config import EagerConfig
from models.core.arrays import Ints
from models.data.dataset import EventLog, TrainingData
from models.nn.loop import fit
from models.nn.run import Run

WINDOWS = (5, 4, 2, 2, 1, 1, 1, 1, 1, 1)  # history positions summed together, oldest first
_BATCH = 256
_PADDING = -1


class Dice(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(width, affine=False)
        self.slope = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        gate = self.norm(x).sigmoid()
        return x * torch.lerp(self.slope, torch.ones_like(self.slope), gate)


class Din(nn.Module):
    def __init__(self, products: int, width: int) -> None:
        super().__init__()
        self.items = nn.Embedding(products, width)
        nn.init.normal_(self.items.weight, std=1e-4)
        self.attention = nn.Sequential(
            nn.Linear(4 * width, 64), Dice(64), nn.Linear(64, 16), Dice(16), nn.Linear(16, 1)
        )
        self.output = nn.Sequential(
            *(nn.Linear((len(WINDOWS) + 1) * width, 200), nn.BatchNorm1d(200), Dice(200)),
            *(nn.Dropout(0.1), nn.Linear(200, 80), nn.BatchNorm1d(80), Dice(80)),
            *(nn.Dropout(0.1), nn.Linear(80, 1)),
        )

    def forward(self, histories: Tensor, candidates: Tensor) -> Tensor:
        """Scores [batch, candidates], for histories [batch, 19] padded on the left."""
        example, position = (histories != _PADDING).nonzero().T
        wanted = self.items(candidates)
        c = wanted.index_select(0, example)
        h = self.items(histories[example, position])[:, None].expand_as(c)
        weights = self.attention(torch.cat([c, h, c - h, c * h], -1).flatten(0, 1))
        window = torch.repeat_interleave(torch.tensor(WINDOWS, device=c.device))[position]
        sums = c.new_zeros(len(histories) * len(WINDOWS), *c.shape[1:])
        sums = sums.index_add(0, example * len(WINDOWS) + window, weights.view(len(c), -1, 1) * h)
        sums = sums.unflatten(0, (len(histories), -1)).transpose(1, 2).flatten(2)
        scores: Tensor = self.output(torch.cat([sums, wanted], -1).flatten(0, 1))
        return scores.view(candidates.shape)


def din_embeddings(data: TrainingData, config: EagerConfig, run: Run) -> Tensor:
    rng = run.seeded()
    din = Din(data.size, config.width).to(run.device)

    def example(histories: Ints, targets: Ints) -> tuple[Tensor, Tensor]:
        negatives = rng.integers(data.size, size=(len(targets), config.din_negatives))
        candidates = np.column_stack([targets, negatives])
        return torch.tensor(histories).to(run.device), torch.tensor(candidates).to(run.device)

    def batches() -> Iterator[tuple[Tensor, Tensor]]:
        events = rng.permutation(data.log.predictable)
        for start in range(0, len(events), _BATCH):
            part = events[start : start + _BATCH]
            ends = data.log.context_ends[part]
            yield example(_histories(data.log, data.log.users[part], ends), data.log.rows[part])

    def loss(batch: tuple[Tensor, Tensor]) -> Tensor:
        # Negatives are uniform, so the log-Q correction is the same for all and drops out.
        histories, candidates = batch
        accidental = candidates == candidates[:, :1]
        accidental[:, 0] = False
        scores = din(histories, candidates).masked_fill(accidental, -torch.inf)
        return functional.cross_entropy(scores, torch.zeros_like(candidates[:, 0]))

    validate = None
    if held_out := data.validation[: 8 * _BATCH]:
        users = np.array([one.user for one in held_out])
        histories = _histories(data.log, users, data.log.starts[users + 1])
        held = example(histories, np.array([one.targets[0] for one in held_out]))
        validate = lambda: -loss(held).item()  # noqa: E731
    fit("eager: DIN", din, batches, loss, config.behavior, run, validate)
    return din.items.weight.detach()


def _histories(log: EventLog, users: Ints, ends: Ints) -> Ints:
    events = ends[:, None] + np.arange(-sum(WINDOWS), 0)
    return np.where(events >= log.starts[users, None], log.rows[events.clip(0)], _PADDING)
