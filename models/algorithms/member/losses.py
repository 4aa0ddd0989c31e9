"""MEMBER's losses, as functions of vectors and scores."""

import torch
from torch import Tensor
from torch.nn import functional


def ranking_loss(scores: Tensor, weights: Tensor, others: Tensor) -> Tensor:
    """Cross-entropy of column 0 of `scores`, against all its columns and those of `others`.

    A column of `scores` counts `weights` times. `others` has its log-weights added already.
    """
    total = torch.logaddexp((scores + weights.log()).logsumexp(1), others.logsumexp(1))
    return (total - scores[:, 0]).mean()


def contrastive_loss(anchors: Tensor, others: Tensor, temperature: float) -> Tensor:
    """InfoNCE on cosines: each node's anchor must pick out that node's other view."""
    cosines = functional.normalize(anchors, eps=1e-4) @ functional.normalize(others, eps=1e-4).T
    matches = torch.arange(len(cosines), device=cosines.device)
    return functional.cross_entropy(cosines / temperature, matches)


def generative_loss(nodes: Tensor, edges: Tensor, non_edges: Tensor) -> Tensor:
    """Binary cross-entropy of telling edges from other pairs of nodes; both are [2, pairs]."""
    users, items = functional.embedding(torch.cat([edges, non_edges], 1), nodes)
    labels = torch.arange(len(users), device=nodes.device) < edges.shape[1]
    return functional.binary_cross_entropy_with_logits((users * items).sum(1), labels.float())
