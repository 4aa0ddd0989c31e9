"""DyMuS and DyMuS+, from the latest events of each type to the next purchase."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.algorithms.dymus.config import DymusConfig
from models.algorithms.dymus.pointer import Pointer
from models.algorithms.dymus.recurrence import CapsuleGrus, Grus
from models.algorithms.dymus.routing import Routing, agreement
from models.nn.layers import BLOCKED, Dropout, pointer_loss
from models.nn.tables import Lookup, sample_rows


class Dymus(nn.Module):
    types: Tensor  # the event types that have a GRU
    priors: Tensor  # each row's log popularity, centred

    def __init__(self, size: int, types: Sequence[int], config: DymusConfig) -> None:
        super().__init__()
        self.config = config
        count, width, length = len(types), config.width, config.capsule_length
        self.items = nn.Parameter(torch.randn(size, width) * 0.05)
        self.prior_weight = nn.Parameter(torch.tensor(1.0))
        self.grus = CapsuleGrus(count, width, length) if config.capsule_gru else Grus(count, width)
        self.routing = Routing(count, width, length) if config.combine == "routing" else None
        self.pointer = Pointer(count, width) if config.pointer else None
        self.dropout = Dropout(config.dropout)
        self.register_buffer("types", torch.tensor(list(types)))
        self.register_buffer("priors", torch.zeros(size))

    def forward(self, rows: Tensor, places: Tensor, ages: Tensor) -> Tensor:
        """The log-probability of every row, given `sequences.Inputs`."""
        rows, places, ages = (part[:, self.types] for part in (rows, places, ages))
        biases = self.prior_weight * self.priors
        users = self.users(self.items[rows], places, self.items, biases)
        described: Tensor = (users @ self.items.T + biases).log_softmax(1)
        if self.pointer is None:
            return described
        choices = self.pointer(users, rows, places, ages, self.priors[rows])
        rows = rows.flatten(1)
        described = described + choices[:, :1]
        # Events of one product all work out the same total, so it does not matter which is kept.
        pointed = torch.where(rows[:, None] == rows[..., None], choices[:, None, 1:], BLOCKED)
        totals = torch.cat([described.gather(1, rows)[..., None], pointed], 2).logsumexp(2)
        return torch.scatter(described, 1, rows, totals)

    def loss(self, batch: Sequence[Tensor]) -> Tensor:
        """Cross-entropy, given the inputs, the targets and which of those are purchases.

        A uniform sample of rows stands in for the catalogue, here and in routing.
        """
        *inputs, targets, bought = batch
        rows, places, ages = (part[:, self.types] for part in inputs)
        sample = sample_rows(len(self.items), self.config.negatives, rows.device)
        wanted = [rows.flatten(), targets, sample]
        events, answers, others = Lookup.of(self.items)[torch.cat(wanted)].split(
            [len(part) for part in wanted]
        )
        biases = self.prior_weight * self.priors[sample]
        users = self.users(events.unflatten(0, rows.shape), places, others, biases)

        true = (users * answers).sum(1) + self.prior_weight * self.priors[targets]
        rest = torch.addmm(biases + math.log(len(self.items) / len(sample)), users, others.T)
        rest = rest.masked_fill(sample == targets[:, None], BLOCKED)
        loss = functional.softplus(rest.logsumexp(1) - true).mean()
        if self.pointer is None:
            return loss
        choices = self.pointer(*(t[bought] for t in (users, rows, places, ages, self.priors[rows])))
        matches = ((rows == targets[:, None, None]) & (places > 0)).flatten(1)[bought]
        return loss + pointer_loss(choices, matches) / len(targets)

    def users(self, events: Tensor, places: Tensor, catalogue: Tensor, biases: Tensor) -> Tensor:
        """From the events' vectors, [batch, types, length, width], to [batch, width]."""
        inputs = self.dropout(events.permute(2, 1, 3, 0).contiguous())
        present = (places > 0).permute(2, 1, 0)[:, :, None].float().contiguous()
        drives = self.grus.drive(inputs) if isinstance(self.grus, CapsuleGrus) else []
        states: Tensor = torch.empty(0) if drives else self.grus(inputs, present)
        if self.routing is None:
            states = self.grus(drives, present, [])[0] if drives else states
            return self.dropout.forward(states.sum(0).mean(1)).T

        logits, adjustments = None, list[Tensor]()
        for _ in range(self.config.rounds - 1):
            # Early rounds train the coefficients alone, through the logits and the adjustments.
            with torch.no_grad():
                if drives:
                    states, proposals = self.grus(drives, present, adjustments)
                candidates = self.routing.candidates(states)
                capsules, users = self.routing.combine(candidates, logits)
                expected = (users.T @ catalogue.T + biases).softmax(1) @ catalogue
            coefficients = self.routing.coefficients(capsules, expected.T)
            gained = agreement(candidates, coefficients)
            logits = gained if logits is None else logits + gained
            if drives:
                moves = [proposal * coefficients for proposal in proposals]
                adjustments = [*map(torch.add, adjustments, moves)] if adjustments else moves
        if drives:
            states, _ = self.grus(drives, present, adjustments)
        _, users = self.routing.combine(self.routing.candidates(states), logits)
        return self.dropout.forward(users).T
