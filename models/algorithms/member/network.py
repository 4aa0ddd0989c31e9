"""The two experts and their hard gate, as they train: with a vector for every user."""

import math
from itertools import combinations
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.algorithms.member.batches import Ranking, Step
from models.algorithms.member.config import MemberConfig
from models.algorithms.member.folding import FoldIn
from models.algorithms.member.graphs import Graphs
from models.algorithms.member.losses import contrastive_loss, generative_loss, ranking_loss
from models.algorithms.member.scorer import UNVISITED, VISITED
from models.nn.layers import BLOCKED

GLOBAL, LOCAL = range(2)
_NON_EDGES = 3  # for each edge, in the generative loss
_PRIOR_GAIN = 4.0  # the priors have much further to go than a vector's entries, in as few steps


class Views(NamedTuple):
    """Nodes by the two experts' vectors side by side, so that one sparse product serves both."""

    tables: tuple[Tensor, Tensor]  # global and local, before propagation
    overall: Tensor  # the global view
    local: Tensor
    by_behaviour: list[Tensor]  # the local view is their mean


class Member(nn.Module):
    def __init__(self, size: int, users: int, behaviours: int, config: MemberConfig) -> None:
        super().__init__()
        self.config, self.size = config, size
        self.items = nn.Parameter(torch.randn(2, size, 2 * config.width) * 0.1)
        self.users = nn.Parameter(torch.randn(2, users, 2 * config.width) * 0.01)
        self.prior_weights = nn.Parameter(torch.zeros(1 + behaviours, 1 + behaviours))

    def views(self, graphs: Graphs) -> Views:
        overall, local = torch.cat([self.items, self.users], 1)
        layers = self.config.layers
        by_behaviour = [graph.propagate(local, layers) for graph in graphs.behaviours]
        mean = sum(by_behaviour[1:], by_behaviour[0]) / len(by_behaviour)
        return Views(
            (overall, local), graphs.everything.propagate(overall, layers), mean, by_behaviour
        )

    def vectors(self, overall: Tensor, local: Tensor) -> Tensor:
        """[nodes, experts, 2 * width], scaled so that a user's times a row's is the score."""
        share = self.config.global_share
        parts = (overall * math.sqrt(share), local * math.sqrt(1 - share))
        return torch.cat([part.unflatten(1, (2, -1)) for part in parts], 2)

    def priors(self, graphs: Graphs) -> Tensor:
        """[rows, patterns]: what a row's counts say, given how the user visited it."""
        counts = torch.stack([g.degrees[: self.size] for g in graphs.behaviours], 1).log1p()
        features = functional.pad((counts - counts.mean(0)) / _PRIOR_GAIN, (1, 0), value=1)
        bits = torch.arange(len(graphs.behaviours) - 1, device=counts.device)
        patterns = torch.arange(2 ** len(bits), device=counts.device)[:, None]
        flags = torch.cat([patterns == 0, patterns > 0, (patterns >> bits) % 2 > 0], 1).float()
        return features @ self.prior_weights @ flags.T * (_PRIOR_GAIN * self.config.priors)

    def loss(self, step: Step) -> Tensor:
        config, views = self.config, self.views(step.graphs)
        total = self.ranking(views, step.graphs, step.ranking)
        if config.visit_filtering_weight:
            total = total + config.visit_filtering_weight * self.visit_filtering(views, step.graphs)
        if config.novelty_weight:
            total = total + config.novelty_weight * self.novelty_inferring(views, step.graphs)
        if config.generative_weight:
            total = total + config.generative_weight * self.generative(views, step.edge_samples)
        return total

    def ranking(self, views: Views, graphs: Graphs, batch: Ranking) -> Tensor:
        """The gate picks each row's expert, and one softmax over both calibrates them."""
        vectors, priors = self.vectors(views.overall, views.local), self.priors(graphs)
        users = vectors.index_select(0, batch.users)
        # Some users go without their own vector, as every user does in serving.
        own = self.vectors(*(table.index_select(0, batch.users) for table in views.tables))
        folded = torch.rand(len(users), 1, 1, device=users.device) < self.config.fold_in_rate
        users = users - own * folded / (self.config.layers + 1)

        experts = torch.where(batch.patterns > 0, VISITED, UNVISITED)
        items = functional.embedding(batch.rows * 2 + experts, vectors[: self.size].flatten(0, 1))
        scores = (users @ items.mT).gather(1, experts[:, None])[:, 0]
        scores = scores + priors[batch.rows, batch.patterns]
        biases = priors[batch.others, 0] + math.log(self.size / len(batch.others))
        others = torch.addmm(biases, users[:, UNVISITED], vectors[batch.others, UNVISITED].T)
        return ranking_loss(scores, batch.weights, others.masked_fill(~batch.unvisited, BLOCKED))

    def visit_filtering(self, views: Views, graphs: Graphs) -> Tensor:
        """Draws the visited expert's local view towards the visits that ended in a purchase."""
        table = _of(VISITED, views.tables[LOCAL])
        other = graphs.visited_purchases.propagate(table, self.config.layers)
        temperature = self.config.visit_filtering_temperature
        return self._contrast(_of(VISITED, views.local), other, temperature)

    def novelty_inferring(self, views: Views, graphs: Graphs) -> Tensor:
        """Draws the unvisited expert's global view towards one without visited purchases."""
        other = graphs.remainder.propagate(_of(UNVISITED, views.tables[GLOBAL]), self.config.layers)
        return self._contrast(_of(UNVISITED, views.overall), other, self.config.novelty_temperature)

    def generative(self, views: Views, edge_samples: list[Tensor]) -> Tensor:
        """The unvisited expert's view of each behaviour predicts the edges of the earlier ones."""
        losses = []
        for earlier, later in combinations(range(len(views.by_behaviour)), 2):
            nodes, edges = _of(UNVISITED, views.by_behaviour[later]), edge_samples[earlier]
            shape = (_NON_EDGES * self.config.sample_size,)
            pairs = [torch.randint(self.size, len(nodes), shape), torch.randint(self.size, shape)]
            losses.append(generative_loss(nodes, edges, torch.stack(pairs).to(nodes.device)))
        return torch.stack(losses).mean()

    def _contrast(self, anchors: Tensor, others: Tensor, temperature: float) -> Tensor:
        losses = []
        for first, end in ((0, self.size), (self.size, len(anchors))):
            nodes = torch.randperm(end - first, device=anchors.device)[: self.config.sample_size]
            anchor, other = (view.index_select(0, first + nodes) for view in (anchors, others))
            losses.append(contrastive_loss(anchor, other, temperature))
        return torch.stack(losses).mean()

    @torch.no_grad()
    def fold_in(self, graphs: Graphs, types: list[int]) -> FoldIn:
        """All that serving needs. A user's layer l + 1 is a sum over the items' layer l, so a
        user's vector, but for its own table, is a sum of messages from the rows of its events."""
        views, layers, count = self.views(graphs), self.config.layers, len(graphs.behaviours)
        share = self.config.global_share
        sources = [(graphs.everything, views.tables[GLOBAL], math.sqrt(share))]
        sources += [
            (g, views.tables[LOCAL], math.sqrt(1 - share) / count) for g in graphs.behaviours
        ]
        messages = [
            (graph.layer_sum(table, layers - 1) * graph.scale)[: self.size] * weight / (layers + 1)
            for graph, table, weight in sources
        ]
        return FoldIn(
            types=torch.tensor(types),
            messages=torch.stack(messages).unflatten(2, (2, -1)),
            vectors=self.vectors(views.overall, views.local)[: self.size].transpose(0, 1),
            priors=self.priors(graphs).T,
        )


def _of(expert: int, both: Tensor) -> Tensor:
    return both.chunk(2, 1)[expert]
