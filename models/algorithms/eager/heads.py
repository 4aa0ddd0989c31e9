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
_BYTE = 127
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


class Likeness(nn.Module):
    """The semantic stream's direct score: a mean cosine with the history, in the whole embeddings.

    The stream's own table is narrow, and loses what tells one product of a kind from the next.
    """

    vectors: Tensor  # unit vectors, in eight bits

    def __init__(self, vectors: Tensor, length: int) -> None:
        super().__init__()
        self.register_buffer("vectors", vectors)
        self.pooling = Pooling(length, vectors.shape[1])
        self.threshold = nn.Parameter(torch.zeros(()))

    @classmethod
    def of_embeddings(cls, embeddings: Tensor, length: int) -> "Likeness":
        parts = (unit_vectors(part) * _BYTE for part in embeddings.split(2**15))
        return cls(torch.cat([part.round().to(torch.int8) for part in parts]), length)

    @property
    def scale(self) -> Tensor:
        """Of the mean of a history's unit vectors, in a state."""
        return self.pooling.gain * (self.pooling.norm / _BYTE)

    @property
    def log_total(self) -> Tensor:
        """What a product's score loses to become a log-probability, were all equally popular."""
        return self.threshold * self.pooling.norm + math.log(len(self.vectors))

    def forward(self, rows: Tensor, positions: Tensor) -> Tensor:
        """States, whose product with a row of `vectors` is its score."""
        means: Tensor = self.pooling(self.vectors[rows].float(), positions)
        return means / _BYTE

    def loss(self, states: Tensor, targets: Tensor, chosen: Tensor) -> Tensor:
        """Tell each target from one that others have `chosen`, and so leave popularity out."""
        others = chosen[torch.randint_like(targets, len(chosen))]
        own, other = (
            (states * self.vectors[rows]).sum(-1) - self.threshold * self.pooling.norm
            for rows in (targets, others)
        )
        return (functional.softplus(-own) + functional.softplus(other)).mean()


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
