"""The two recurrences. Each runs the GRUs of all event types at once, and steps over no padding.

The batch is the last axis throughout, which keeps a CPU's vector units full however short the
capsules are. Inputs are [steps, types, width, batch], and `present` is [steps, types, 1, batch].
"""

import torch
from torch import Tensor, nn


def _uniform(fan_in: int, *shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-1, 1) * fan_in**-0.5)


def _step(driven: Tensor, recalled: Tensor, state: Tensor, present: Tensor) -> tuple[Tensor, ...]:
    """A GRU's next state and its proposal. The last axis but one holds the three gates in turn."""
    (x_reset, x_update, x_new), (h_reset, h_update, h_new) = (
        driven.chunk(3, -2),
        recalled.chunk(3, -2),
    )
    proposal = torch.tanh(x_new + torch.sigmoid(x_reset + h_reset) * h_new)
    update = torch.sigmoid(x_update + h_update) * present
    return state + update * (proposal - state), proposal


class Grus(nn.Module):
    def __init__(self, types: int, width: int) -> None:
        super().__init__()
        self.input_weight = _uniform(width, types, 3 * width, width)
        self.input_bias = _uniform(width, types, 3 * width, 1)
        self.state_weight = _uniform(width, types, 3 * width, width)
        self.state_bias = _uniform(width, types, 3 * width, 1)

    def forward(self, inputs: Tensor, present: Tensor) -> Tensor:
        """The final states: [types, width, 1, batch]."""
        state = torch.zeros_like(inputs[0])
        for x, here in zip(inputs.unbind(), present.unbind(), strict=True):
            driven = torch.baddbmm(self.input_bias, self.input_weight, x)
            recalled = torch.baddbmm(self.state_bias, self.state_weight, state)
            state, _ = _step(driven, recalled, state, here)
        return state[:, :, None]


class CapsuleGrus(nn.Module):
    """GRUs whose state is `width` capsules, and whose reading of each event routing can adjust."""

    def __init__(self, types: int, width: int, length: int) -> None:
        super().__init__()
        self.input_weight = _uniform(width, types, width * 3 * length, width)
        self.input_bias = _uniform(width, types, width * 3 * length, 1)
        self.adjustment_weight = _uniform(length, types, width, 3 * length, length)
        # Before any adjustment this alone lets an event through, so it starts wide open.
        self.adjustment_bias = nn.Parameter(torch.ones(types, width, 3 * length, 1))
        self.state_weight = _uniform(length, types, width, 3 * length, length)
        self.state_bias = _uniform(length, types, width, 3 * length, 1)

    def drive(self, inputs: Tensor) -> list[Tensor]:
        """What each step's events bring to the gates. It is the same in every round."""
        return [
            torch.baddbmm(self.input_bias, self.input_weight, x).unflatten(1, (x.shape[1], -1))
            for x in inputs.unbind()
        ]

    def forward(
        self, drives: list[Tensor], present: Tensor, adjustments: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """The final states, [types, width, length, batch], and each step's proposal.

        `adjustments` has one such tensor a step, or is empty while they are all zero.
        """
        state, proposals = torch.zeros_like(drives[0].chunk(3, -2)[0]), []
        for step, (drive, here) in enumerate(zip(drives, present.unbind(), strict=True)):
            gain: Tensor = self.adjustment_bias
            if adjustments:
                gain = self.adjustment_weight @ adjustments[step] + gain
            recalled = self.state_weight @ state + self.state_bias
            state, proposal = _step(drive * gain, recalled, state, here[:, None])
            proposals.append(proposal)
        return state, proposals
