"""The item table, and the encoder that both streams share."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.algorithms.eager.config import EagerConfig
from models.data.tables import EVENT_TYPES
from models.nn.layers import Dropout, EncoderBlock, causal_bias, initialise


class ItemTable(nn.Module):
    """A product's vector is its own row plus a projection of its frozen semantic features."""

    features: Tensor

    def __init__(self, features: Tensor, width: int) -> None:
        super().__init__()
        self.register_buffer("features", features)
        self.own = nn.Parameter(torch.randn(len(features), width) * 0.02)
        self.projection = nn.Parameter(torch.randn(features.shape[1], width) * 0.02)

    def forward(self) -> Tensor:
        return torch.addmm(self.own, self.features, self.projection)

    def scores(self, states: Tensor) -> Tensor:
        """Of every product, without working out the table."""
        return torch.addmm(states @ self.own.T, states @ self.projection.T, self.features.T)

    def vectors(self, rows: Tensor) -> Tensor:
        projected = functional.embedding(rows, self.features) @ self.projection
        return functional.embedding(rows, self.own, sparse=True) + projected


class Encoder(nn.Module):
    """Causal, so that one pass over a window trains on every position of it."""

    def __init__(self, config: EagerConfig) -> None:
        super().__init__()
        self.types = nn.Embedding(len(EVENT_TYPES), config.width)
        self.positions = nn.Embedding(config.history_length, config.width)
        self.norm = nn.LayerNorm(config.width)
        self.dropout = Dropout(config.dropout)
        self.blocks = nn.ModuleList(
            EncoderBlock(config.width, config.heads, config.inner, config.dropout)
            for _ in range(config.encoder_layers)
        )
        self.apply(initialise)

    def forward(self, items: Tensor, types: Tensor) -> Tensor:
        """[batch, length, width] item vectors to states of the same shape."""
        length = items.shape[1]
        positions = self.positions(torch.arange(length, device=items.device))
        x: Tensor = self.dropout(self.norm(items + self.types(types) + positions))
        for block in self.blocks:
            x = block(x, causal_bias(length, items.device))
        return x
