"""Shoppers' votes by product and by hour."""

from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import save_file

from models.core.arrays import Floats, Ints, distinct
from models.core.lists import RowLists
from models.data.influence import votes_of
from models.data.tables import VIEW
from models.nn.runtime import mapped_arrays

FILE = "popularity.safetensors"
WINDOW_HOURS = (24, 7 * 24, 30 * 24, 180 * 24)
_HOUR = 3600
_PRIOR = 10  # shoppers of average loyalty, added to every product
_MIN_HALF_LIFE = 14 * 24 * _HOUR
_HALF_LIVES_IN_LOG = 50  # a log of many years forgets more slowly
_OLD_VOTE = 1e-4  # what the oldest vote still adds, so that products with none come last


class Popularity:
    """How many shoppers chose each product. One shopper's repeats share one vote.

    Bundles of format 1 store whole event counts under the same names, and are read alike.
    """

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self._arrays = arrays
        self.counts: Floats = arrays["counts"]
        self.recent: Floats = arrays["recent"]  # the same, with older votes counting less
        self.loyalty: Floats = arrays["loyalty"]  # the log of its events for each of its shoppers
        self._first_hour, self._hours = arrays["span"].tolist()
        self.ranked: Ints = np.argsort(-self.recent, kind="stable")

    @classmethod
    def of_events(
        cls, users: Ints, rows: Ints, times: Floats, size: int, types: Ints | int = VIEW
    ) -> Self:
        """Count events, given each one's user, product row, time and type, for `size` rows."""
        votes = votes_of(users, rows, types, times)
        start, end = (times.min(), times.max()) if len(times) else (0.0, 0.0)
        half_life = max(_MIN_HALF_LIFE, (end - start) / _HALF_LIVES_IN_LOG)
        counts = np.bincount(rows, votes, size)
        recent = np.bincount(rows, votes * 0.5 ** ((end - times) / half_life), size)
        # Rounded up, so that a window which ends at some moment holds nothing from after it.
        hours = np.ceil(times / _HOUR).astype(np.int64)
        first = int(np.ceil(start / _HOUR))
        span = int(np.ceil(end / _HOUR)) - first + 1
        keys, key_of_event = np.unique(rows * span + hours - first, return_inverse=True)
        return cls(
            {
                "counts": counts.astype(np.float32),
                "loyalty": _loyalty(users, rows, size),
                "recent": (recent + counts * _OLD_VOTE).astype(np.float32),
                "span": np.array([first, span]),
                "keys": keys,
                "running": np.append(0, np.bincount(key_of_event, votes).cumsum()),
                "shop_running": np.append(0, np.bincount(hours - first, votes, span).cumsum()),
            }
        )

    def save(self, folder: Path) -> None:
        save_file(self._arrays, folder / FILE)

    @cached_property
    def last_event_times(self) -> Floats:
        """For each row, its latest event in epoch seconds, rounded up to the hour; else -inf."""
        rows, hours = np.divmod(self._arrays["keys"], self._hours)
        times = np.full(len(self.counts), -np.inf)
        np.maximum.at(times, rows, (hours + self._first_hour) * float(_HOUR))
        return times

    def shop_events_since(self, time: float) -> int:
        """The whole shop's events after a moment, to the hour. A shopper's repeats count as one."""
        running = self._arrays["shop_running"]
        earlier_hours = np.clip(np.floor(time / _HOUR) - self._first_hour + 1, 0, self._hours)
        return round(float(running[-1] - running[int(earlier_hours)]))

    def windows(self, candidates: RowLists, moments: Floats) -> tuple[Floats, Floats]:
        """Votes in each window before each list's moment.

        Returns those of each candidate, [windows, candidates], and those of the whole shop,
        [windows, lists]. A moment after the last event counts as that event's, so a bundle does
        not fade with age.
        """
        ends = (moments // _HOUR).astype(np.int64) - (self._first_hour - 1)
        if ends.min() >= self._hours:  # as for every live request
            own, shop = self._latest_windows
            return own.take(candidates.rows, axis=0, mode="clip").T, shop.repeat(len(ends), axis=1)
        edges = self._edges(ends.clip(0, self._hours))
        return self._counts(candidates.rows, edges[:, candidates.owners]), self._totals(edges)

    @cached_property
    def _latest_windows(self) -> tuple[Floats, Floats]:
        """With a last row of zeros, for products beyond the trained ones."""
        edges = self._edges(np.array([self._hours]))
        own = self._counts(np.arange(len(self.counts) + 1), edges)
        return np.ascontiguousarray(own.T, np.float32), self._totals(edges)

    def _edges(self, ends: Ints) -> Ints:
        """The end, and then each window's start, in hours: [1 + windows, ends]."""
        edges: Ints = np.maximum(ends - np.array([0, *WINDOW_HOURS])[:, None], 0)
        return edges

    def _counts(self, rows: Ints, edges: Ints) -> Floats:
        places = self._arrays["keys"].searchsorted(rows * self._hours + edges)
        running: Floats = self._arrays["running"][places]
        counts: Floats = running[0] - running[1:]
        return counts

    def _totals(self, edges: Ints) -> Floats:
        running: Floats = self._arrays["shop_running"][edges]
        totals: Floats = running[0] - running[1:]
        return totals


def _loyalty(users: Ints, rows: Ints, size: int) -> Floats:
    events = np.bincount(rows, minlength=size)
    shoppers = np.bincount(distinct(users * size + rows) % max(size, 1), minlength=size)
    usual = (events.sum() + 1) / (shoppers.sum() + 1)
    loyalty: Floats = np.log((events + _PRIOR * usual) / (shoppers + _PRIOR)).astype(np.float32)
    return loyalty


def load(folder: Path, threads: int) -> Popularity:
    return Popularity(mapped_arrays(folder / FILE))
