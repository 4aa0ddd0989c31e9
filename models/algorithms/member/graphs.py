"""The graphs that the experts read, and LightGCN over them. Nodes are the rows, then the users."""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import block_array, csr_array
from torch import Tensor
from torch.nn import functional


def symmetric(edges: csr_array) -> csr_array:
    """From users by rows to nodes by nodes."""
    return csr_array(block_array([[None, edges.T.tocsr()], [edges, None]], format="csr"))


class Adjacency:
    def __init__(self, matrix: csr_array, device: str) -> None:
        self._neighbours = torch.as_tensor(matrix.indices, device=device)
        self._offsets = torch.as_tensor(matrix.indptr, device=device)
        self.degrees = torch.as_tensor(np.diff(matrix.indptr), device=device).float()
        self.scale = self.degrees.clamp(min=1).rsqrt()[:, None]

    def step(self, x: Tensor) -> Tensor:
        """The symmetrically normalised matrix times x. A bag is torch's fastest sparse product."""
        sums = functional.embedding_bag(
            self._neighbours, x * self.scale, self._offsets, mode="sum", include_last_offset=True
        )
        return sums * self.scale

    def layer_sum(self, x: Tensor, layers: int) -> Tensor:
        """The sum of layers 0 to `layers`, without a gradient."""
        total = x = x.detach()
        for _ in range(layers):
            x = self.step(x)
            total = total + x
        return total

    def propagate(self, x: Tensor, layers: int) -> Tensor:
        """The mean of layers 0 to `layers`."""
        mean: Tensor = _Propagation.apply(x, self, layers)  # type: ignore[no-untyped-call]
        return mean


class _Propagation(torch.autograd.Function):
    """The map is linear and symmetric, so its gradient is the same map."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, graph: Adjacency, layers: int) -> Tensor:
        ctx.graph, ctx.layers = graph, layers
        return graph.layer_sum(x, layers) / (layers + 1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return ctx.graph.layer_sum(gradients[0], ctx.layers) / (ctx.layers + 1), None, None


class Graphs(NamedTuple):
    everything: Adjacency
    behaviours: list[Adjacency]  # in the order of EVENT_TYPES, so purchases are last
    visited_purchases: Adjacency
    remainder: Adjacency  # everything but the visited purchases


class GraphMaker:
    """Keeps the visits, which every step shares, and adds the purchases that a step may see."""

    def __init__(self, visits: list[csr_array], device: str) -> None:
        matrices = [symmetric(edges) for edges in visits]
        self._visits = [Adjacency(matrix, device) for matrix in matrices]
        self._visited = sum(matrices[1:], matrices[0]).sign()
        self._device = device

    def with_purchases(self, purchases: csr_array) -> Graphs:
        bought = symmetric(purchases)
        visited_purchases = bought * self._visited
        everything = self._visited + (bought - visited_purchases)
        return Graphs(
            Adjacency(everything, self._device),
            [*self._visits, Adjacency(bought, self._device)],
            Adjacency(visited_purchases, self._device),
            Adjacency(everything - visited_purchases, self._device),
        )
