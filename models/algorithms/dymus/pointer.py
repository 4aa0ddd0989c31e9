"""The chance that the next purchase is the product of an event in the history.

A few dozen numbers cannot single out one product among thousands, yet a product in the cart is
the likeliest purchase of all. So the network may point at an event instead of describing it.
"""

import torch
from torch import Tensor, nn

from models.nn.layers import BLOCKED

_HIDDEN = 16
_FEATURES = 4  # besides two for each event type


class Pointer(nn.Module):
    timed: Tensor  # 0 if the training events had no times; ages are then ignored

    def __init__(self, types: int, width: int) -> None:
        super().__init__()
        self.of_event = nn.Linear(_FEATURES + 2 * types, _HIDDEN)
        self.of_user = nn.Linear(width, _HIDDEN, bias=False)
        self.output = nn.Linear(_HIDDEN, 1)
        self.register_buffer("timed", torch.ones(()))

    def forward(
        self, users: Tensor, rows: Tensor, places: Tensor, ages: Tensor, priors: Tensor
    ) -> Tensor:
        """Log-probabilities, [batch, 1 + types * length]: of no event, and then of each event."""
        features = self.features(rows, places, ages, priors)
        hidden = (self.of_event(features) + self.of_user(users)[:, None]).relu()
        logits = torch.where(places.flatten(1) > 0, self.output(hidden)[..., 0] - 2, BLOCKED)
        return nn.functional.pad(logits, (1, 0)).log_softmax(1)

    def features(self, rows: Tensor, places: Tensor, ages: Tensor, priors: Tensor) -> Tensor:
        """From [batch, types, length] each, to [batch, types * length, features]."""
        _, types, length = rows.shape
        kinds = torch.eye(types, device=rows.device).repeat_interleave(length, 0)
        rows, places, ages = rows.flatten(1), places.flatten(1), ages.flatten(1)
        present = places[:, None] > 0
        later = (present & (places[:, None] < places[..., None])).float()
        same = (present & (rows[:, None] == rows[..., None])).float()
        newest = torch.where(places > 0, ages, ages.amax(1, keepdim=True)).amin(1, keepdim=True)
        hours = (ages - newest).clamp(min=0) * self.timed / 3600
        alone = [later.sum(2).log1p(), same.sum(2).log1p(), hours.log1p(), priors.flatten(1)]
        its_type = kinds.expand(rows.shape[0], -1, -1)
        came_back = ((later * same) @ kinds).clamp(max=1)  # to this product, with each type
        return torch.cat([torch.stack(alone, 2), its_type, came_back], 2)
