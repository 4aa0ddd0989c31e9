"""A summary of shoppers' purchases, the same for training and for serving."""

from typing import NamedTuple

import numpy as np

from models.core.arrays import Floats, Ints
from models.core.lists import RowLists

DAY = 86_400
_SAME_TRIP = DAY / 2  # purchases closer than this are one trip to the shop
TRIP_DECAYS = (0.5, 0.85, 0.97)  # what a purchase counts for each trip that has come since


class Purchases(NamedTuple):
    """One entry for each distinct product that each shopper has bought."""

    products: RowLists  # each list sorted by row
    trips: Ints  # on how many trips
    days_since: Floats  # the latest of them
    days_since_first: Floats
    trips_since: Ints
    all_trips: Ints  # the shopper's own, for any product
    shortest_gap: Floats  # in days, between two of those; infinite after only one
    decayed_trips: Floats  # [TRIP_DECAYS, entries]

    @property
    def own_gaps(self) -> Floats:
        """The mean days between its trips; zero after only one."""
        gaps: Floats = (self.days_since_first - self.days_since) / np.maximum(self.trips - 1, 1)
        return gaps


def purchases_in(bought: RowLists, ages: Floats) -> Purchases:
    """From each shopper's purchases, oldest first, and their ages in seconds."""
    pauses = np.where(bought.places == 0, np.inf, np.abs(np.diff(ages, prepend=0)))
    starts_trip = pauses > _SAME_TRIP
    shortest_gaps = bought.reduce(np.minimum, np.where(starts_trip, pauses, np.inf)) / DAY
    trip_numbers = starts_trip.cumsum()
    trips_ago = bought.reduce(np.maximum, trip_numbers)[bought.owners] - trip_numbers

    # A product counts once on a trip, however many lines it had.
    order = bought.keys.argsort(kind="stable")
    is_first = np.diff(bought.keys[order], prepend=-1) != 0
    counted = is_first | (np.diff(trip_numbers[order], prepend=-1) != 0)
    order, is_first = order[counted], is_first[counted]
    entries = is_first.cumsum() - 1
    firsts, latest = order[is_first], order[np.roll(is_first, -1)]
    products, days = bought.select(firsts), ages.clip(0) / DAY
    decayed = [np.bincount(entries, decay ** trips_ago[order]) for decay in TRIP_DECAYS]
    return Purchases(
        products,
        np.bincount(entries),
        days[latest],
        np.maximum(days[firsts], days[latest]),
        trips_ago[latest],
        bought.sums(starts_trip).astype(np.int64)[products.owners],
        shortest_gaps[products.owners],
        np.array(decayed, float),
    )
