"""The generation loss, the global contrastive task and the semantic-guided transfer task."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.algorithms.eager.decoder import Stream
from models.algorithms.eager.network import Context, Eager
from models.algorithms.eager.tree import EMPTY
from models.algorithms.interface import LARGE_CATALOGUE
from models.nn.layers import BLOCKED, pointer_loss
from models.nn.tables import Table, sample_rows, softmax_loss
from models.nn.windows import WindowBatch

_SMOOTHING = 2  # events added to each product's count
_MAX_CHILDREN = 4096  # that a step scores at one level of a large catalogue's tree
_MIN_SIBLINGS = 12


class Objective(nn.Module):
    """The network, with the parts that only training needs."""

    def __init__(
        self,
        network: Eager,
        embeddings: Mapping[str, Tensor],
        counts: Tensor | None = None,
        decoded_share: float = 1.0,
    ) -> None:
        """`embeddings` are the streams' frozen ones; without them the auxiliary tasks rest.

        Given each product's `counts`, the semantic stream learns only what its popularity does not
        explain. Otherwise the sum of the two streams would count popularity twice. The decoders
        train on `decoded_share` of each batch, and the table and the encoder on all of it.
        """
        super().__init__()
        config = network.config
        self.network = network
        self.embeddings = embeddings
        self.counts = counts
        self.decoded_share = decoded_share
        self.scales = {name: e.std().clamp(min=1e-6) for name, e in embeddings.items()}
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
            "likeness": 1.0,
            "generation": config.generation_weight,
            "contrastive": config.contrastive_weight,
            "transfer": config.transfer_weight,
        }
        return torch.stack([weights[task] * value for task, value in self.terms(batch)]).sum()

    def terms(self, batch: WindowBatch) -> list[tuple[str, Tensor]]:
        network = self.network
        contexts = network.encode(network.lookups(), batch.rows, batch.types, batch.positions)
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
            loss = softmax_loss(
                states[chosen], table, batch.targets[chosen], negatives, self.counts
            )
            terms.append(("direct", loss))
        # It reads every product, so a large catalogue trains it on fewer of the steps.
        if network.normaliser and self.training and torch.rand(()) < LARGE_CATALOGUE / len(table):
            terms.append(("normaliser", network.normaliser.loss(states[real], network.items)))
        decoded = math.ceil(len(real) * self.decoded_share)
        # The auxiliary tasks need one more decoder step, so they take a part of each batch.
        part = min(math.ceil(len(real) * network.config.auxiliary_share), decoded)
        targets = batch.targets[:part][real[:part]]
        if network.likeness:
            means = network.likeness(batch.rows[:part], batch.positions[:part])[real[:part]]
            terms.append(("likeness", network.likeness.loss(means, targets, batch.targets[real])))
        for name, stream in network.streams.items():
            context = contexts[name].first(decoded)
            leaves[name] = stream.leaf_of[batch.targets[:decoded].clamp(min=0)]
            chosen = written[name][:decoded] if written[name][:decoded].any() else real[:decoded]
            loss, past = generation_loss(
                stream, context, leaves[name], chosen, self.priors.get(name)
            )
            terms.append(("generation", loss))
            if self.projections or self.transfer:
                last_digit = stream.embed(stream.tree.depth, leaves[name][:part], context.table)
                x = context.states[:part] + last_digit
                summary, _ = stream.step(x, past[:part], memory[:part], bias[:part])
                summaries[name] = summary[real[:part]]
        for name, projection in self.projections.items():
            gap = functional.smooth_l1_loss(
                projection(summaries[name]), self.embeddings[name][targets] / self.scales[name]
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
        nodes = leaves[real] // k ** (depth - level - 1)
        losses.append(
            _digit_loss(stream, level, nodes, hidden, table, priors[level] if priors else None)
        )
    return torch.stack(losses).sum(), past


def _digit_loss(
    stream: Stream, level: int, nodes: Tensor, hidden: Tensor, table: Table, priors: Tensor | None
) -> Tensor:
    """Cross-entropy of each node among its siblings, or among a sample of them."""
    k = stream.tree.branches
    parents, true = nodes // k, nodes % k
    digits = _digits(stream, level, nodes)
    logits = stream.child_logits(level, parents, hidden, table, digits)
    if priors is not None:
        logits = logits + priors[parents[:, None], digits]
    if len(digits) == k:
        return functional.cross_entropy(logits, true)
    vectors, biases = stream.children_of(level, parents, table, true[:, None])
    own = (vectors[:, 0] * hidden).sum(1) + biases[:, 0]
    return _against_sample(
        own if priors is None else own + priors[parents, true], logits, true, digits, k
    )


def _digits(stream: Stream, level: int, nodes: Tensor) -> Tensor:
    """The siblings that a step scores for these nodes: all, or a sample that they share."""
    k = stream.tree.branches
    count = max(_MAX_CHILDREN // min(len(nodes), k**level), _MIN_SIBLINGS)
    if stream.training and len(stream.leaf_of) >= LARGE_CATALOGUE and 2 * count < k:
        return sample_rows(k, count, nodes.device)
    return torch.arange(k, device=nodes.device)


def _against_sample(own: Tensor, logits: Tensor, true: Tensor, digits: Tensor, k: int) -> Tensor:
    """Cross-entropy among k digits, given the true one's logit and those of some digits."""
    rest = logits.masked_fill(digits == true[:, None], BLOCKED).logsumexp(1)
    return functional.softplus(rest + math.log(k / len(digits)) - own).mean()


class Transfer(nn.Module):
    """Guided by the semantic summary, restore a masked behaviour code and spot an altered one."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.layer = nn.TransformerDecoderLayer(width, heads, 2 * width, 0.0, batch_first=True)
        self.guide = nn.Linear(width, width)
        self.start = nn.Parameter(torch.randn(width) * 0.02)
        self.mask = nn.Parameter(torch.randn(width) * 0.02)
        self.judge = nn.Linear(width, 1)

    def forward(self, stream: Stream, table: Table, leaves: Tensor, summary: Tensor) -> Tensor:
        k, depth = stream.tree.branches, stream.tree.depth
        levels = range(1, depth + 1)
        chosen = (torch.randperm(depth)[: depth // 2] + 1).tolist()
        others = stream.leaf_of[torch.randint_like(leaves, len(stream.leaf_of))]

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
            true, digits = nodes % k, _digits(stream, level - 1, nodes)
            scored = torch.cat([true[:, None], digits.expand(len(nodes), -1)], 1)
            with torch.no_grad():
                siblings, biases = stream.children_of(level - 1, nodes // k, table, scored)
            logits = (restored[:, level, None] @ siblings.mT)[:, 0] + biases
            reconstruction.append(_against_sample(logits[:, 0], logits[:, 1:], true, digits, k))
        genuine = (torch.arange(len(judged), device=judged.device) < len(leaves)).float()
        recognition = functional.binary_cross_entropy_with_logits(judged, genuine)
        return torch.stack(reconstruction).mean() + recognition


def _sinusoids(length: int, width: int) -> Tensor:
    angles = torch.arange(length)[:, None] / 10_000 ** (torch.arange(width) // 2 * 2 / width)
    return torch.where(torch.arange(width) % 2 == 0, angles.sin(), angles.cos())
