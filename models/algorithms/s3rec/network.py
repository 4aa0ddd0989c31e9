"""The encoder that both stages share, and its next-item losses."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.algorithms.s3rec.config import S3RecConfig
from models.data.tables import EVENT_TYPES
from models.nn.layers import (
    BLOCKED,
    Dropout,
    EncoderBlock,
    causal_bias,
    initialise,
)
from models.nn.tables import Lookup, softmax_loss
from models.nn.windows import WindowBatch


class S3Rec(nn.Module):
    popularity: Tensor  # log(1 + events): the scores of an empty history

    def __init__(self, size: int, config: S3RecConfig) -> None:
        super().__init__()
        self.config = config
        self.items = nn.Embedding(size, config.width, sparse=True)
        self.types = nn.Embedding(len(EVENT_TYPES), config.width)
        self.positions = nn.Embedding(config.history_length, config.width)
        self.norm = nn.LayerNorm(config.width)
        self.dropout = Dropout(config.dropout)
        self.blocks = nn.ModuleList(
            EncoderBlock(config.width, config.heads, config.inner_width, config.dropout)
            for _ in range(config.layers)
        )
        self.apply(initialise)
        nn.init.zeros_(self.types.weight)  # so a type that training never saw adds nothing
        self.register_buffer("popularity", torch.zeros(size))

    def embed(self, rows: Tensor, types: Tensor) -> Tensor:
        tokens: Tensor = self.items(rows) + self.types(types)
        return tokens

    def read_forwards(self, tokens: Tensor) -> Tensor:
        """The state at each position, given the tokens up to it."""
        return self._encode(tokens, causal_bias(tokens.shape[1], tokens.device))

    def read_both_ways(self, tokens: Tensor, present: Tensor) -> Tensor:
        """The state at each position, given every token that is not padding."""
        return self._encode(tokens, ~present[:, None, None, :] * BLOCKED)

    def _encode(self, tokens: Tensor, bias: Tensor) -> Tensor:
        places = self.positions(torch.arange(tokens.shape[1], device=tokens.device))
        states: Tensor = self.dropout(self.norm(tokens + places))
        for block in self.blocks:
            states = block(states, bias)
        return states

    def forward(self, rows: Tensor, types: Tensor, lengths: Tensor) -> Tensor:
        """The score of every row, for histories padded on the right."""
        states = self.read_forwards(self.embed(rows, types))
        scores = states_at(states, (lengths[:, None] - 1).clamp(min=0))[:, 0] @ self.items.weight.T
        return torch.where(lengths[:, None] > 0, scores, self.popularity)

    def loss(self, batch: WindowBatch) -> Tensor:
        states = self.read_forwards(self.embed(batch.rows, batch.types))
        wanted = batch.targets >= 0
        states, targets = states_at(states, batch.positions)[wanted], batch.targets[wanted]
        if self.config.loss == "softmax":
            table = Lookup.of(self.items.weight)
            return softmax_loss(
                states, table, targets, self.config.negatives, self.popularity.expm1()
            )
        others = other_rows(targets, self.items.num_embeddings)
        return pairwise_loss(states, self.items(targets), self.items(others))


def states_at(states: Tensor, positions: Tensor) -> Tensor:
    """From [batch, length, width] and [batch, n] to [batch, n, width]."""
    return states.gather(1, positions[..., None].expand(-1, -1, states.shape[-1]))


def other_rows(rows: Tensor, size: int) -> Tensor:
    """For each row, a different one drawn uniformly."""
    return (rows + torch.randint_like(rows, 1, max(size, 2))) % size


def pairwise_loss(states: Tensor, positives: Tensor, negatives: Tensor) -> Tensor:
    return -functional.logsigmoid((states * (positives - negatives)).sum(-1)).mean()
