"""Event counts by product and by hour."""

from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import save_file

from models.core.arrays import Floats, Ints, distinct
from models.core.lists import RowLists
from models.nn.runtime import mapped_arrays

FILE = "popularity.safetensors"
WINDOW_HOURS = (24, 7 * 24, 30 * 24, 180 * 24)
_HOUR = 3600
_PRIOR = 10  # shoppers of average loyalty, added to every product
_MIN_HALF_LIFE = 14 * 24 * _HOUR


class Popularity:
    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self._arrays = arrays
        self.counts: Ints = arrays["counts"]
        self.recent: Floats = arrays["recent"]
        self.loyalty: Floats = arrays["loyalty"]  # the log of its events for each of its shoppers
        self._first_hour, self._hours = arrays["span"].tolist()
        self.ranked: Ints = np.argsort(-self.recent, kind="stable")

    @classmethod
    def of_events(cls, users: Ints, rows: Ints, times: Floats, size: int) -> Self:
        start, end = (times.min(), times.max()) if len(times) else (0.0, 0.0)
        half_life = max(_MIN_HALF_LIFE, (end - start) / 50)
        counts = np.bincount(rows, minlength=size)
        recent = np.bincount(rows, 0.5 ** ((end - times) / half_life), size) + counts * 1e-4
        people = np.bincount(distinct(users * size + rows) % max(size, 1), minlength=size)
        usual = (counts.sum() + 1) / (people.sum() + 1)
        # Rounded up, so that a window which ends at some moment holds nothing from after it.
        hours = np.ceil(times / _HOUR).astype(np.int64)
        first = int(np.ceil(start / _HOUR))
        span = int(np.ceil(end / _HOUR)) - first + 1
        keys, totals = np.unique(rows * span + hours - first, return_counts=True)
        return cls(
            {
                "counts": counts,
                "loyalty": np.log((counts + _PRIOR * usual) / (people + _PRIOR)).astype(np.float32),
                "recent": recent.astype(np.float32),
                "span": np.array([first, span]),
                "keys": keys,
                "running": np.append(0, totals.cumsum()),
                "shop_running": np.append(0, np.bincount(hours - first, minlength=span).cumsum()),
            }
        )

    def save(self, folder: Path) -> None:
        save_file(self._arrays, folder / FILE)

    def windows(self, candidates: RowLists, moments: Floats) -> tuple[Ints, Ints]:
        """Events in each window before each list's moment.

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
    def _latest_windows(self) -> tuple[Ints, Ints]:
        """With a last row of zeros, for products beyond the trained ones."""
        edges = self._edges(np.array([self._hours]))
        own = self._counts(np.arange(len(self.counts) + 1), edges)
        return np.ascontiguousarray(own.T, np.int32), self._totals(edges)

    def _edges(self, ends: Ints) -> Ints:
        """The end, and then each window's start, in hours: [1 + windows, ends]."""
        edges: Ints = np.maximum(ends - np.array([0, *WINDOW_HOURS])[:, None], 0)
        return edges

    def _counts(self, rows: Ints, edges: Ints) -> Ints:
        places = self._arrays["keys"].searchsorted(rows * self._hours + edges)
        running: Ints = self._arrays["running"][places]
        counts: Ints = running[0] - running[1:]
        return counts

    def _totals(self, edges: Ints) -> Ints:
        running: Ints = self._arrays["shop_running"][edges]
        totals: Ints = running[0] - running[1:]
        return totals


def load(folder: Path, threads: int) -> Popularity:
    return Popularity(mapped_arrays(folder / FILE))
