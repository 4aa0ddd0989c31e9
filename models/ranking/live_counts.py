"""Recent events for each item, which the service counts between trainings."""

from collections.abc import Mapping

import numpy as np

from models.core.arrays import Floats
from models.data.catalogue import Catalogue


class LiveCounts:
    """Many requests share one instance, so its ids become rows once for each catalogue."""

    def __init__(self, by_item: Mapping[str, float]) -> None:
        self._by_item = by_item
        self._latest: tuple[Catalogue | None, Floats] = (None, np.empty(0))

    def by_row(self, catalogue: Catalogue) -> Floats:
        """A product's variants count together."""
        converted_for, totals = self._latest
        if converted_for is not catalogue:
            totals = np.zeros(catalogue.size)
            for item_id, count in self._by_item.items():
                if (row := catalogue.row(item_id)) is not None:
                    totals[row] += count
            self._latest = (catalogue, totals)
        return totals
