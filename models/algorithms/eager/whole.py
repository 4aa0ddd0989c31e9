"""Scoring a small two-level tree whole, in one graph: cheaper than the steps of a beam."""

from typing import cast

import torch
from torch import Tensor, nn

from models.algorithms.eager.decoder import DecoderBlock, Stream


class WholeTree(nn.Module):
    def __init__(self, stream: Stream, table: Tensor) -> None:
        super().__init__()
        self.blocks, self.root, self.prefixes = stream.blocks, stream.nodes[0], stream.nodes[1]
        self.prefix_biases = stream.children_of(0, torch.arange(1), table)[1]
        leaves, self.leaf_biases = stream.children_of(1, torch.arange(len(self.prefixes)), table)
        self.leaves = leaves.mT.contiguous()

    def forward(self, states: Tensor, memory: Tensor, bias: Tensor) -> Tensor:
        """The total log-probability of each leaf, [k, batch, k], from a `Context`.

        The root and every prefix go through the decoder together, the root first.
        """
        x = states + torch.cat([self.root, self.prefixes])
        for block in self.blocks:
            x = cast(DecoderBlock, block).family(x, memory, bias)
        firsts = (x[:, 0] @ self.prefixes.T + self.prefix_biases).log_softmax(-1)
        logits = x[:, 1:].transpose(0, 1) @ self.leaves + self.leaf_biases[:, None]
        return torch.add(logits.log_softmax(-1), firsts.T[..., None])
