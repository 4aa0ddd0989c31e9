"""One stream: its tree's node embeddings, and a decoder that writes a code a digit at a time."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.algorithms.eager.config import EagerConfig
from models.algorithms.eager.tree import EMPTY, Tree
from models.nn.layers import BLOCKED, Dropout, FeedForward, attend, initialise


class DecoderBlock(nn.Module):
    """Pre-norm, so that an untrained decoder passes the encoder's state through unchanged."""

    def __init__(self, config: EagerConfig) -> None:
        super().__init__()
        width, self.heads = config.width, config.heads
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.own_projection = nn.Linear(width, 3 * width)
        self.own_mix = nn.Linear(width, width)
        self.query = nn.Linear(width, width)
        self.memory_projection = nn.Linear(width, 2 * width)
        self.memory_mix = nn.Linear(width, width)
        self.feed_forward = FeedForward(width, config.inner)
        self.dropout = Dropout(config.dropout)

    def forward(
        self, x: Tensor, past: Tensor, memory: Tensor, bias: Tensor
    ) -> tuple[Tensor, Tensor]:
        width = x.shape[-1]
        query, own = self.own_projection(self.norms[0](x)).split([width, 2 * width], -1)
        past = torch.cat([past, own[:, :, None]], 2)
        # A code is a few digits long; products and sums beat a batch of tiny matrix products.
        keys, values = (t.unflatten(-1, (self.heads, -1)) for t in past.chunk(2, -1))
        query = query[:, :, None].unflatten(-1, (self.heads, -1))
        weights = ((query * keys).sum(-1) * keys.shape[-1] ** -0.5).softmax(2)
        x = x + self.dropout(self.own_mix((weights[..., None] * values).sum(2).flatten(2)))

        keys, values = self.memory_projection(memory).chunk(2, -1)
        attended = attend(self.query(self.norms[1](x)), keys, values, bias, self.heads)
        x = x + self.dropout(self.memory_mix(attended))
        return x + self.dropout(self.feed_forward(self.norms[2](x))), past


class Stream(nn.Module):
    """Inner nodes have embeddings of their own; a leaf's is its product's row of the item table."""

    leaves: Tensor

    def __init__(self, config: EagerConfig, tree: Tree) -> None:
        super().__init__()
        self.tree = tree
        self.register_buffer("leaves", torch.tensor(tree.leaves))
        self.nodes = nn.ParameterList(
            torch.zeros(tree.branches**level, config.width) for level in range(tree.depth)
        )
        self.biases = nn.ParameterList(
            torch.zeros(tree.branches**level, tree.branches) for level in range(tree.depth)
        )
        self.blocks = nn.ModuleList(DecoderBlock(config) for _ in range(config.decoder_layers))
        self.apply(initialise)

    def start(self, states: Tensor) -> Tensor:
        """The past before any digit: one slot of zeros, which keeps every axis non-empty."""
        batch, codes, width = states.shape
        return states.new_zeros(batch, codes, 1, len(self.blocks) * 2 * width)

    def step(self, x: Tensor, past: Tensor, memory: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """Read one digit of many codes. `x` is the digit's embedding plus the history's state.

        x: [batch, codes, width]; past: [batch, codes, digits, ·]; memory: [batch, length, width].
        """
        pasts = []
        for block, own in zip(self.blocks, past.chunk(len(self.blocks), -1), strict=True):
            x, own = block(x, own, memory, bias)
            pasts.append(own)
        return x, torch.cat(pasts, -1)

    def embed(self, level: int, nodes: Tensor, table: Tensor) -> Tensor:
        if level < self.tree.depth:
            return functional.embedding(nodes, self.nodes[level])
        return functional.embedding(self.leaves.flatten()[nodes].clamp(min=0), table)

    def children_of(self, level: int, parents: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
        """Embeddings [..., k, width] and biases [..., k]. An empty child is blocked."""
        k = self.tree.branches
        nodes = parents[..., None] * k + torch.arange(k, device=parents.device)
        empty = self.leaves.view(k ** (level + 1), -1).amax(1)[nodes] == EMPTY
        biases = self.biases[level][parents] + empty * BLOCKED
        return self.embed(level + 1, nodes, table), biases

    def child_logits(self, level: int, parents: Tensor, hidden: Tensor, table: Tensor) -> Tensor:
        """[n, k] for n (parent, hidden state) pairs, with one product for each distinct parent."""
        distinct, group, counts = parents.unique(return_inverse=True, return_counts=True)
        place = group.argsort(stable=True).argsort() - (counts.cumsum(0) - counts)[group]
        slots = group * counts.max() + place
        grouped = hidden.new_zeros(len(distinct) * int(counts.max()), hidden.shape[1])
        grouped = grouped.index_copy(0, slots, hidden).view(len(distinct), -1, hidden.shape[1])
        children, biases = self.children_of(level, distinct, table)
        logits = (children @ grouped.transpose(1, 2)).transpose(1, 2).flatten(0, 1)
        return logits.index_select(0, slots) + biases.index_select(0, group)

    @torch.no_grad()
    def start_from(self, table: Tensor) -> None:
        """Begin each node at the mean of the products under it, with their count as its prior."""
        used = (self.leaves.flatten() != EMPTY).float()
        vectors = table[self.leaves.flatten()] * used[:, None]
        for level in range(1, self.tree.depth):
            nodes = len(self.nodes[level])
            counts = used.view(nodes, -1).sum(1).clamp(min=1)
            self.nodes[level].copy_(
                vectors.view(nodes, -1, table.shape[1]).sum(1) / counts[:, None]
            )
            self.biases[level - 1].copy_(counts.log().view_as(self.biases[level - 1]))
