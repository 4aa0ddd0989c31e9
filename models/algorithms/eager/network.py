"""The whole network in torch: the reference that the compiled scorer is tested against."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.algorithms.eager.config import EagerConfig
from models.algorithms.eager.decoder import Stream
from models.algorithms.eager.encoder import Encoder, ItemTable
from models.algorithms.eager.tree import Tree
from models.data.history import History, padded
from models.nn.layers import BLOCKED


class Context(NamedTuple):
    """What the encoder hands to both decoders."""

    memory: Tensor  # [batch, length, width]
    states: Tensor  # [batch, codes, width]: the memory at each code's last visible position
    bias: Tensor  # [batch, 1, codes, length]: hides what comes after that position


class Eager(nn.Module):
    def __init__(
        self, config: EagerConfig, items: ItemTable, encoder: Encoder, trees: Mapping[str, Tree]
    ) -> None:
        super().__init__()
        self.config = config
        self.items = items
        self.encoder = encoder
        self.streams = {name: Stream(config, tree) for name, tree in trees.items()}
        for name, stream in self.streams.items():
            self.add_module(name, stream)

    def encode(self, table: Tensor, rows: Tensor, types: Tensor, positions: Tensor) -> Context:
        memory = self.encoder(functional.embedding(rows, table), types)
        states = memory.take_along_dim(positions[..., None], 1)
        later = torch.arange(rows.shape[1], device=rows.device) > positions[..., None]
        return Context(memory, states, later[:, None] * BLOCKED)

    def read(self, table: Tensor, histories: Sequence[History]) -> Context:
        arrays = padded(histories, self.config.history_length)
        rows, types, lengths = (torch.as_tensor(a, device=table.device) for a in arrays)
        return self.encode(table, rows, types, (lengths[:, None] - 1).clamp(min=0))

    def log_probabilities(self, histories: Sequence[History]) -> dict[str, Tensor]:
        """Each stream's total log-probability of every product, [histories, products]."""
        table = self.items()
        context = self.read(table, histories)
        return {name: _exhaustive(s, context, table) for name, s in self.streams.items()}


def _exhaustive(stream: Stream, context: Context, table: Tensor) -> Tensor:
    k = stream.tree.branches
    totals = context.states.new_zeros(len(context.states), 1)
    past = stream.start(context.states)
    for level in range(stream.tree.depth):
        nodes = torch.arange(k**level, device=table.device)
        if level:
            past = past.repeat_interleave(k, 1)
        x = context.states + stream.embed(level, nodes, table)
        hidden, past = stream.step(x, past, context.memory, context.bias)
        children, biases = stream.children_of(level, nodes, table)
        logits = torch.einsum("bnd,nkd->bnk", hidden, children) + biases
        totals = (totals[..., None] + logits.log_softmax(-1)).flatten(1)
    return totals.index_select(1, torch.as_tensor(stream.tree.leaf_of, device=table.device))
