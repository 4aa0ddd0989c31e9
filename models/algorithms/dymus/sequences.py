"""The network's input, in training and in serving: the latest events of each type."""

from collections.abc import Sequence

import numpy as np

from models.core.arrays import NO_ROWS, Floats, Ints
from models.data.history import History
from models.data.tables import EVENT_TYPES

# Each is [histories, event types, length], padded on the left: the product's row; how many
# events back it lies (1 is the newest, 0 pads); and how many seconds before the newest.
Inputs = tuple[Ints, Ints, Floats]


class Sequences:
    """Reads stretches of one long run of events."""

    def __init__(self, events: History) -> None:
        # Padding points one past the end, so these have an entry there.
        self._rows, self._times = np.append(events.rows, 0), np.append(events.times, 0.0)
        self._positions = [
            np.append(np.flatnonzero(events.types == kind), len(events))
            for kind in range(len(EVENT_TYPES))
        ]

    def counts(self, starts: Ints, ends: Ints) -> Ints:
        """Events of each type in each stretch: [event types, stretches]."""
        return np.stack([p.searchsorted(ends) - p.searchsorted(starts) for p in self._positions])

    def latest(self, starts: Ints, ends: Ints, length: int) -> Inputs:
        back = np.arange(-length, 0)
        found = [p[np.maximum(p.searchsorted(ends)[:, None] + back, -1)] for p in self._positions]
        events, starts, ends = np.stack(found, 1), starts[:, None, None], ends[:, None, None]
        present = (events >= starts) & (events < ends)
        ages = np.maximum(self._times[ends - 1] - self._times[events], 0) * present
        return self._rows[events] * present, (ends - events) * present, ages.astype(np.float32)


def inputs_of(histories: Sequence[History], length: int) -> Inputs:
    joined = History(
        np.concatenate([NO_ROWS, *(history.rows for history in histories)]),
        np.concatenate([history.types for history in histories]),
        np.concatenate([history.times for history in histories]),
    )
    lengths = np.array([len(history) for history in histories])
    ends = np.cumsum(lengths)
    return Sequences(joined).latest(ends - lengths, ends, length)
