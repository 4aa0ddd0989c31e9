"""Dynamic routing from the event types' states to one user vector. The batch is the last axis."""

import torch
from torch import Tensor, nn


class Routing(nn.Module):
    """There are `width` primary capsules and as many final ones, each `length` long."""

    def __init__(self, types: int, width: int, length: int) -> None:
        super().__init__()
        noise = torch.randn(width, length, width, types) * 0.02
        # Each primary capsule starts out feeding its own final capsule.
        own = torch.eye(width)[:, None, :, None] * length**-0.5
        self.candidate_weight = nn.Parameter(noise + own)
        self.coefficient_weight = nn.Parameter(torch.randn(width, length, width + length) * 0.1)
        self.scale = nn.Parameter(torch.tensor(1.0))
        self.output_weight = nn.Parameter(torch.ones(width, 1))
        self.output_bias = nn.Parameter(torch.full((width, 1), -1.0))
        # A capsule's length has no sign. An offset lets it fall as well as rise with its inputs.
        self.offset = nn.Parameter(torch.full((length, width, 1), length**-0.5))

    def candidates(self, states: Tensor) -> Tensor:
        """From [types, primary, length or 1, batch] to [primary, length, final, batch]."""
        return self.candidate_weight @ states.permute(1, 2, 0, 3)

    def combine(self, candidates: Tensor, logits: Tensor | None) -> tuple[Tensor, Tensor]:
        """The final capsules, [length, final, batch], and the user vector, [final, batch].

        `logits` is [primary, final, batch], or None while they are all zero.
        """
        if logits is not None:
            candidates = candidates * (logits.softmax(1) * logits.shape[1])[:, None]
        capsules = self.scale * candidates.sum(0) + self.offset
        lengths = (capsules.square().sum(0) + 1e-12).sqrt()
        return capsules, self.output_weight * lengths + self.output_bias

    def coefficients(self, capsules: Tensor, expected: Tensor) -> Tensor:
        """What each final capsule asks for, given the expected item: [final, length, batch]."""
        of_item, of_capsule = self.coefficient_weight.split([len(expected), len(capsules)], -1)
        from_item = (of_item.flatten(0, 1) @ expected).unflatten(0, of_item.shape[:2])
        asked: Tensor = from_item + of_capsule @ capsules.transpose(0, 1)
        return asked


def agreement(candidates: Tensor, coefficients: Tensor) -> Tensor:
    """What a round adds to the logits: [primary, final, batch]."""
    return (candidates * coefficients.transpose(0, 1).contiguous()).sum(1)
