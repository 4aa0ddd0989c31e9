"""The generation loss, the global contrastive task and the semantic-guided transfer task."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.algorithms.eager.decoder import Stream
from models.algorithms.eager.network import Context, Eager
from models.algorithms.eager.tree import EMPTY
from models.nn.layers import pointer_loss, softmax_loss
from models.nn.windows import WindowBatch

_SMOOTHING = 2  # events added to each product's count


class Objective(nn.Module):
    """The network, with the parts that only training needs."""

    def __init__(
        self, network: Eager, embeddings: Mapping[str, Tensor], counts: Tensor | None = None
    ) -> None:
        """`embeddings` are the streams' frozen ones; without them the auxiliary tasks rest.

        Given each product's `counts`, the semantic stream learns only what its popularity does not
        explain. Otherwise the sum of the two streams would count popularity twice.
        """
        super().__init__()
        config = network.config
        self.network = network
        self.embeddings = embeddings
        self.projections = nn.ModuleDict(
            {name: nn.Linear(config.width, e.shape[1]) for name, e in embeddings.items()}
            if config.contrastive_weight
            else {}
        )
        self.priors: dict[str, list[Tensor]] = {}
        if counts is not None and "semantic" in network.streams and "semantic" in network.poolings:
            self.priors["semantic"] = popularity_priors(network.streams["semantic"], counts)
        guided = config.transfer_weight and "semantic" in embeddings
        self.transfer = Transfer(config.width, config.heads) if guided else None

    def forward(self, batch: WindowBatch) -> Tensor:
        config = self.network.config
        weights = {
            "direct": config.direct_weight if self.network.streams else 1.0,
            "pointer": 1.0,
            "normaliser": 1.0,
            "generation": config.generation_weight,
            "contrastive": config.contrastive_weight,
            "transfer": config.transfer_weight,
        }
        return torch.stack([weights[task] * value for task, value in self.terms(batch)]).sum()

    def terms(self, batch: WindowBatch) -> list[tuple[str, Tensor]]:
        network = self.network
        contexts = network.encode(network.tables(), batch.rows, batch.types, batch.positions)
        table, memory, states, bias = contexts["behavior"]
        real = batch.targets >= 0
        terms, summaries, leaves, written = [], {}, {}, dict.fromkeys(contexts, real)
        if network.pointer:
            repeats = (batch.rows[:, None] == batch.targets[..., None]) & (bias[:, 0] == 0)
            choices = network.pointer(memory, batch.positions)
            terms.append(("pointer", pointer_loss(choices[real], repeats[real]) / real.sum()))
            is_new = real & ~repeats.any(-1)
            written["behavior"] = is_new if is_new.any() else real
        if network.config.direct_weight or not network.streams:
            # A code's softmax sees only siblings; this keeps all rows comparable.
            chosen, negatives = written["behavior"], network.config.negatives
            loss = softmax_loss(states[chosen], table, batch.targets[chosen], negatives)
            terms.append(("direct", loss))
        if network.normaliser:
            terms.append(("normaliser", network.normaliser.loss(states[real], table)))
        # The auxiliary tasks need one more decoder step, so they take a part of each batch.
        part = math.ceil(len(real) * network.config.auxiliary_share)
        targets = batch.targets[:part][real[:part]]
        for name, stream in network.streams.items():
            context = contexts[name]
            leaf_of = torch.as_tensor(stream.tree.leaf_of, device=table.device)
            leaves[name] = leaf_of[batch.targets.clamp(min=0)]
            loss, past = generation_loss(
                stream, context, leaves[name], written[name], self.priors.get(name)
            )
            terms.append(("generation", loss))
            if self.projections or self.transfer:
                last_digit = stream.embed(stream.tree.depth, leaves[name][:part], context.table)
                x = context.states[:part] + last_digit
                summary, _ = stream.step(x, past[:part], memory[:part], bias[:part])
                summaries[name] = summary[real[:part]]
        for name, projection in self.projections.items():
            gap = functional.smooth_l1_loss(
                projection(summaries[name]), self.embeddings[name][targets]
            )
            terms.append(("contrastive", gap))
        if self.transfer:
            codes = leaves["behavior"][:part][real[:part]]
            guide = summaries["semantic"].detach()
            terms.append(
                ("transfer", self.transfer(network.streams["behavior"], table, codes, guide))
            )
        return terms


def popularity_priors(stream: Stream, counts: Tensor) -> list[Tensor]:
    """For each level, [nodes, k]: the log of the mean count of the products under each child."""
    k, rows = stream.tree.branches, stream.leaves.flatten()
    used = (rows != EMPTY).float()
    parts = torch.stack([(counts[rows] + _SMOOTHING) * used, used])
    sums = (parts.view(2, k**level, k, -1).sum(-1) for level in range(stream.tree.depth))
    return [(total.clamp(min=1) / size.clamp(min=1)).log() for total, size in sums]


def generation_loss(
    stream: Stream, context: Context, leaves: Tensor, real: Tensor, priors: list[Tensor] | None
) -> tuple[Tensor, Tensor]:
    """The targets' mean negative log-probability under teacher forcing, and the decoder's past."""
    k, depth, table = stream.tree.branches, stream.tree.depth, context.table
    kept = real.flatten().nonzero()[:, 0]
    past = stream.start(context.states)
    losses = []
    for level in range(depth):
        parents = leaves // k ** (depth - level)
        x = context.states + stream.embed(level, parents, table)
        hidden, past = stream.step(x, past, context.memory, context.bias)
        hidden = hidden.flatten(0, 1).index_select(0, kept)
        logits = stream.child_logits(level, parents[real], hidden, table)
        if priors:
            logits = logits + priors[level][parents[real]]
        losses.append(
            functional.cross_entropy(logits, leaves[real] // k ** (depth - level - 1) % k)
        )
    return torch.stack(losses).sum(), past


class Transfer(nn.Module):
    """Guided by the semantic summary, restore a masked behaviour code and spot an altered one."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.layer = nn.TransformerDecoderLayer(width, heads, 2 * width, 0.0, batch_first=True)
        self.guide = nn.Linear(width, width)
        self.start = nn.Parameter(torch.randn(width) * 0.02)
        self.mask = nn.Parameter(torch.randn(width) * 0.02)
        self.judge = nn.Linear(width, 1)

    def forward(self, stream: Stream, table: Tensor, leaves: Tensor, summary: Tensor) -> Tensor:
        k, depth = stream.tree.branches, stream.tree.depth
        levels = range(1, depth + 1)
        chosen = (torch.randperm(depth)[: depth // 2] + 1).tolist()
        used = torch.as_tensor(stream.tree.leaf_of, device=leaves.device)
        others = used[torch.randint_like(leaves, len(used))]

        def digit(level: int, of: Tensor) -> Tensor:
            return stream.embed(level, of // k ** (depth - level), table)

        true = [digit(level, leaves) for level in levels]
        masked, altered = list(true), list(true)
        for level in chosen:
            masked[level - 1] = self.mask.expand_as(true[0])
            altered[level - 1] = digit(level, others)
        start = self.start.expand_as(true[0])
        codes = torch.cat([torch.stack([start, *code], 1) for code in (masked, true, altered)])
        guides = self.guide(summary)[:, None].repeat(3, 1, 1)
        outputs = self.layer(codes + _sinusoids(depth + 1, codes.shape[2]).to(codes), guides)
        restored, judged = outputs[: len(leaves)], self.judge(outputs[len(leaves) :, 0])[:, 0]

        reconstruction = []
        for level in chosen:
            nodes = leaves // k ** (depth - level)
            with torch.no_grad():
                siblings, biases = stream.children_of(level - 1, nodes // k, table)
            logits = (siblings @ restored[:, level, :, None])[..., 0] + biases
            reconstruction.append(functional.cross_entropy(logits, nodes % k))
        genuine = (torch.arange(len(judged), device=judged.device) < len(leaves)).float()
        recognition = functional.binary_cross_entropy_with_logits(judged, genuine)
        return torch.stack(reconstruction).mean() + recognition


def _sinusoids(length: int, width: int) -> Tensor:
    angles = torch.arange(length)[:, None] / 10_000 ** (torch.arange(width) // 2 * 2 / width)
    return torch.where(torch.arange(width) % 2 == 0, angles.sin(), angles.cos())
