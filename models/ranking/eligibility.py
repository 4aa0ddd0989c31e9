"""The one place that decides which products may be shown, and by which variant."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from models.core.arrays import Ints, Mask
from models.data.catalogue import Catalogue, Facet
from models.data.tables import Item
from models.ranking.request import Filter


@dataclass(frozen=True, slots=True)
class Eligibility:
    mask: Mask  # by product row
    _catalogue: Catalogue
    _passing: Mask  # by variant slot

    def shown(self, row: int) -> Item:
        """The first variant of an eligible product that is in stock and passes the filter."""
        slots = self._catalogue.variant_slots(row)
        return self._catalogue.in_slot(next(filter(self._passing.__getitem__, slots)))


def eligibility(
    catalogue: Catalogue, filter: Filter, exclude: Sequence[str], seen: Ints, cold: Mask
) -> Eligibility:
    """Stock and filters must all hold for one variant. `exclude` and `seen` drop whole products."""
    passing = catalogue.slot_stocked
    for condition in _conditions(catalogue, filter):
        passing = passing & condition
    if passing is catalogue.slot_stocked:
        mask = catalogue.stocked.copy()
    else:
        mask = np.zeros(catalogue.size, bool)
        mask[catalogue.slot_rows[passing]] = True
    if filter.only_cold:
        mask &= cold
    if len(exclude):
        mask[catalogue.rows(exclude)] = False
    if len(seen):
        mask[seen] = False
    return Eligibility(mask, catalogue, passing)


def _conditions(catalogue: Catalogue, filter: Filter) -> Iterator[Mask]:
    """One mask over the variant slots for each field that the filter sets."""
    facets: dict[Facet, Sequence[str]] = {
        "category": filter.categories,
        "brand": filter.brands,
        "tag": filter.tags,
    }
    for facet, names in facets.items():
        if names:
            matches = np.zeros_like(catalogue.slot_stocked)
            for name in set(names):
                matches[catalogue.labelled_slots(facet, name)] = True
            yield matches
    if filter.item_ids:
        matches = np.zeros_like(catalogue.slot_stocked)
        matches[[slot for name in set(filter.item_ids) for slot in catalogue.named_slots(name)]] = 1
        yield matches
    if filter.min_price is not None:
        yield catalogue.slot_prices >= filter.min_price
    if filter.max_price is not None:
        yield catalogue.slot_prices <= filter.max_price
