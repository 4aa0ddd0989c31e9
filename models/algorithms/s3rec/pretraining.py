"""The four self-supervised objectives. Their heads are dropped once pre-training ends."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.algorithms.s3rec.masking import MaskedBatch
from models.algorithms.s3rec.network import S3Rec, states_at
from models.nn.layers import initialise
from models.nn.tables import Lookup, softmax_loss

OBJECTIVES = ("aap", "mip", "map", "sp")
_MIN_SEGMENTS = 16


class Pretrainer(nn.Module):
    """Each objective is InfoNCE on a bilinear score, with a matrix of its own."""

    def __init__(self, network: S3Rec, attribute_count: int) -> None:
        super().__init__()
        width = network.config.width
        self.attributes = nn.Embedding(attribute_count, width)
        self.attributes.apply(initialise)
        self.mask = nn.Parameter(torch.randn(width) * 0.02)
        # Fine-tuning scores with a plain dot product, so the matrices start as that.
        self.heads = nn.ParameterDict({name: torch.eye(width) for name in OBJECTIVES})
        self.network = network

    def loss(self, batch: MaskedBatch) -> Tensor:
        config, losses = self.network.config, self.losses(batch)
        return (
            config.aap_weight * losses["aap"]
            + config.mip_weight * losses["mip"]
            + config.map_weight * losses["map"]
            + config.sp_weight * losses["sp"]
        )

    def losses(self, batch: MaskedBatch) -> dict[str, Tensor]:
        tokens = self.network.embed(batch.rows, batch.types)
        states = self._read(tokens, batch.masked, batch.present)
        items, attributes = self.network.items.weight, self.attributes.weight
        described = batch.present & (batch.attributes >= 0)
        products = functional.layer_norm(tokens, tokens.shape[-1:])
        return {
            "aap": self._predict("aap", products, attributes, batch.attributes, described),
            "mip": self._predict("mip", states, items, batch.rows, batch.masked),
            "map": self._predict(
                "map", states, attributes, batch.attributes, batch.masked & described
            ),
            "sp": self._match_segments(tokens, batch),
        }

    def _read(self, tokens: Tensor, hidden: Tensor, present: Tensor) -> Tensor:
        tokens = torch.where(hidden[..., None], self.mask, tokens)
        return self.network.read_both_ways(tokens, present)

    def _predict(
        self, name: str, states: Tensor, table: Tensor, targets: Tensor, where: Tensor
    ) -> Tensor:
        if not where.any():
            return states.new_zeros(())
        queries = states[where] @ self.heads[name]
        return softmax_loss(
            queries, Lookup.of(table), targets[where], self.network.config.negatives
        )

    def _match_segments(self, tokens: Tensor, batch: MaskedBatch) -> Tensor:
        """Each history, its segment hidden, must pick that segment from those of the batch."""
        # It takes two more passes of the encoder, so it takes a part of each batch.
        part = max(math.ceil(len(tokens) * self.network.config.sp_share), _MIN_SEGMENTS)
        tokens, batch = tokens[:part], MaskedBatch(*(field[:part] for field in batch))
        starts = batch.segment.long().argmax(1, keepdim=True)
        lengths = batch.segment.sum(1, keepdim=True)
        offsets = torch.arange(int(lengths.max()), device=tokens.device)
        alone = states_at(tokens, starts + torch.minimum(offsets, lengths - 1))
        segments = states_at(self.network.read_both_ways(alone, offsets < lengths), lengths - 1)
        last = batch.present.sum(1, keepdim=True) - 1
        contexts = states_at(self._read(tokens, batch.segment, batch.present), last)
        scores = contexts[:, 0] @ self.heads["sp"] @ segments[:, 0].T * tokens.shape[-1] ** -0.5
        return functional.cross_entropy(scores, torch.arange(len(scores), device=scores.device))
