"""Small heads that work beside the encoder and the decoders."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.algorithms.eager.encoder import ItemTable
from models.nn.layers import BLOCKED, initialise, unit_vectors
from models.nn.tables import sample_rows

_REPEAT_PRIOR = -2.0  # log-odds of each event against a new product, before training
_HIDDEN = 32
_EXACT_STATES = 64  # of each batch, which are scored against every product


def _by_distance(values: Tensor, positions: Tensor, length: int) -> Tensor:
    """[batch, codes, length]: a value for each event's distance back from each position."""
    distances = positions[..., None] - torch.arange(length, device=positions.device)
    return values[distances.clamp(min=0)] + (distances < 0) * BLOCKED


class Pooling(nn.Module):
    """A mean of the history's unit vectors, by recency.

    Its product with an item is a mean cosine, which holds even for items with few events. The
    encoder has to learn such a likeness, and does so only for those with many.
    """

    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        self.recency = nn.Parameter(-torch.arange(1.0, length + 1).log() / 2)
        self.gain = nn.Parameter(torch.ones(()))
        self.norm: float = width**0.5  # that of the encoder's states

    def forward(self, vectors: Tensor, positions: Tensor) -> Tensor:
        weights = _by_distance(self.recency, positions, vectors.shape[1]).softmax(-1)
        means: Tensor = weights @ unit_vectors(vectors)
        return means * (self.gain * self.norm)


class Pointer(nn.Module):
    """Chooses between a new product, which a decoder then writes, and an event to repeat."""

    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, 1 + width)
        self.recency = nn.Parameter(torch.zeros(length))
        self.apply(initialise)

    @property
    def event_biases(self) -> Tensor:
        return self.recency + _REPEAT_PRIOR

    def forward(self, memory: Tensor, positions: Tensor) -> Tensor:
        """Log-probabilities, [batch, codes, 1 + length]: of a new product, then of each event."""
        _, length, width = memory.shape
        states = memory.take_along_dim(positions[..., None], 1)
        new, queries = self.query(states).split([1, width], -1)
        events = queries @ memory.mT / width**0.5
        events = events + _by_distance(self.event_biases, positions, length)
        return torch.cat([new, events], -1).log_softmax(-1)


class Normaliser(nn.Module):
    """Estimates log Σ exp of a state's product with every item.

    With it, one item's direct score becomes a log-probability without a pass over the catalogue.
    """

    def __init__(self, width: int, products: int) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(width, _HIDDEN), nn.Linear(_HIDDEN, 1)
        self.uniform = math.log(products)

    def forward(self, states: Tensor) -> Tensor:
        estimates: Tensor = self.output(self.hidden(states).relu()) + self.uniform
        return estimates

    def loss(self, states: Tensor, items: ItemTable) -> Tensor:
        """A sample of the products would miss a state's few likely ones, and so be far too low."""
        with torch.no_grad():
            states = states[sample_rows(len(states), _EXACT_STATES, states.device)]
            totals = items.scores(states).float().logsumexp(1, True)
        return functional.mse_loss(self(states), totals)
