"""Recformer in torch: a frozen trunk reads each item, and a trained head reads across items."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.algorithms.recformer.config import HISTORY_POSITIONS, RecformerConfig, Shape
from models.algorithms.recformer.text import BRAND, DETAIL, PADDING, TITLE, TOKEN_TYPES
from models.nn.layers import BLOCKED, EncoderBlock

# An item's summary: its tokens' final states, then the word embeddings of all its values, of its
# brand and of its details. Exact words, a brand above all, fade in an encoder's upper layers.
SUMMARY_WEIGHTS = (1.0, 1.0, 0.6, 0.5)
_RECENCY = 0.6


class Text(NamedTuple):
    """The trunk's output for a batch of histories, newest item first."""

    states: Tensor  # [batch, items, tokens, width]
    types: Tensor  # [batch, items, tokens]
    words: Tensor  # [batch, items, 3, width]


def _blocks(shape: Shape, count: int) -> nn.ModuleList:
    blocks = nn.ModuleList(
        EncoderBlock(shape.width, shape.heads, shape.inner, 0) for _ in range(count)
    )
    for module in blocks.modules():
        if isinstance(module, nn.LayerNorm):
            module.eps = shape.norm_epsilon
    return blocks


def _mean(states: Tensor, chosen: Tensor) -> Tensor:
    weights = chosen.to(states.dtype)[..., None]
    return (states * weights).sum(-2) / weights.sum(-2).clamp(min=1)


class Trunk(nn.Module):
    """The word and token-position embeddings and the lower layers. Each item is read alone, so
    training runs it once a product instead of once an example."""

    def __init__(self, shape: Shape, layers: int) -> None:
        super().__init__()
        self.words = nn.Embedding(shape.vocabulary, shape.width)
        self.positions = nn.Embedding(shape.positions, shape.width)
        self.norm = nn.LayerNorm(shape.width, shape.norm_epsilon)
        self.blocks = _blocks(shape, layers)
        self.requires_grad_(False)

    def forward(self, ids: Tensor, types: Tensor) -> tuple[Tensor, Tensor]:
        x = self.norm(
            self.words(ids) + self.positions(torch.arange(ids.shape[1], device=ids.device))
        )
        words = [_mean(x, chosen) for chosen in (types >= TITLE, types == BRAND, types == DETAIL)]
        for block in self.blocks:
            x = block(x, (types == PADDING)[:, None, None] * BLOCKED)
        return x, torch.stack(words, 1)


class Pooling(nn.Module):
    """From items' summaries to item vectors, and from those to a history's vector."""

    centres: Tensor

    def __init__(self, encoder_width: int, width: int) -> None:
        super().__init__()
        self.register_buffer("centres", torch.zeros(len(SUMMARY_WEIGHTS), encoder_width))
        self.projection = nn.Parameter(torch.zeros(self.centres.numel(), width))
        self.recency = nn.Parameter(_RECENCY ** torch.arange(HISTORY_POSITIONS))
        self.turn = nn.Parameter(torch.zeros(width, width))  # from what was seen to what is next

    def features(self, summaries: Tensor) -> Tensor:
        present = summaries.abs().sum(-1, keepdim=True) > 0
        weights = summaries.new_tensor(SUMMARY_WEIGHTS)[:, None] * present
        return (functional.normalize(summaries - self.centres, dim=-1) * weights).flatten(-2)

    def item_vectors(self, features: Tensor) -> Tensor:
        return functional.normalize(features @ self.projection, dim=-1)

    def history_vectors(self, items: Tensor, present: Tensor) -> Tensor:
        weights = self.recency[torch.arange(items.shape[1], device=items.device)] * present
        pooled = functional.normalize((weights[:, None] @ items)[:, 0], dim=-1)
        return functional.normalize(pooled + pooled @ self.turn, dim=-1)

    @torch.no_grad()
    def whiten(self, summaries: Tensor) -> None:
        """Centre, and damp the directions that all of a shop's products share."""
        counts = (summaries.abs().sum(-1, keepdim=True) > 0).sum(0)
        # Shrunk towards zero, so that a part that every product shares does not become noise.
        self.centres.copy_(summaries.sum(0) / (counts + 1))
        features = self.features(summaries)
        variances, directions = torch.linalg.eigh(features.T @ features / len(features))
        width = min(self.projection.shape[1], len(variances))
        variances = variances.flip(0)[:width]
        floor = variances.sum() / len(features)  # a few products cannot pin down small variances
        whitening = directions.flip(1)[:, :width] * (variances.clamp(min=0) + floor + 1e-9) ** -0.35
        self.projection[:, :width] = whitening * (0.05 / whitening.std())


class Head(nn.Module):
    """The token-type and item-position embeddings, the upper layers and the pooling."""

    def __init__(self, shape: Shape, layers: int, width: int) -> None:
        super().__init__()
        self.types = nn.Parameter(torch.zeros(TOKEN_TYPES, shape.width))
        self.item_positions = nn.Parameter(torch.zeros(HISTORY_POSITIONS, shape.width))
        # The encoder was pre-trained on single texts, so attention across items starts weak.
        self.across_items = nn.Parameter(torch.tensor(-3.0))
        self.blocks = _blocks(shape, layers)
        self.pooling = Pooling(shape.width, width)

    def token_states(self, text: Text) -> Tensor:
        slots = torch.arange(text.types.shape[1], device=text.types.device)
        x = text.states + functional.embedding(text.types, self.types)
        x = (x + self.item_positions[slots][:, None]).flatten(1, 2)
        slot = slots[:, None].expand(text.types.shape[1:]).reshape(-1)
        bias = (slot != slot[:, None]) * self.across_items
        bias = bias + (text.types == PADDING).flatten(1)[:, None, None] * BLOCKED
        for block in self.blocks:
            x = block(x, bias)
        return x.reshape(text.states.shape)

    def summaries(self, text: Text) -> Tensor:
        final = _mean(self.token_states(text), text.types != PADDING)
        return torch.cat([final[:, :, None], text.words], 2)

    def item_vectors(self, text: Text) -> Tensor:
        return self.pooling.item_vectors(self.pooling.features(self.summaries(text)))

    def forward(self, text: Text) -> Tensor:
        return self.pooling.history_vectors(self.item_vectors(text), text.types[..., 0] != PADDING)


class Recformer(nn.Module):
    """Stage two trains against fixed item vectors, so histories and items end with a head each."""

    def __init__(self, config: RecformerConfig) -> None:
        super().__init__()
        shape = config.shape
        assert shape is not None
        upper = min(config.trained_layers, shape.layers)
        self.trunk = Trunk(shape, shape.layers - upper)
        self.item_head = Head(shape, upper, config.width)
        self.history_head = Head(shape, upper, config.width)
