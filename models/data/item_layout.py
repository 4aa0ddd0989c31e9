"""Where the items that a catalogue starts with lie: their products' rows, and their aliases."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from models.core.arrays import Ints, Objects
from models.data.packed import PackedItems, numbered, values_of


class Layout:
    """The given products have the first rows, and those of the other items follow in order."""

    def __init__(self, products: Sequence[str] | pl.Series, items: PackedItems) -> None:
        self._slots = items.slots
        table = items.columns("item_id", "group_id")
        in_group = (table["group_id"].fill_null("") != "").to_numpy()
        own = table["group_id"].zip_with(pl.Series(in_group), table["item_id"])
        names = pl.concat([pl.Series(products, dtype=pl.String), own]).unique(maintain_order=True)
        rows = names.rename("product").to_frame().with_row_index("row")
        found = own.rename("product").to_frame().join(rows, "product", maintain_order="left")
        self.slot_rows: Ints = found["row"].to_numpy().astype(np.int64)
        self.size = len(names)

        # A product that is one item is found through that item, and shares its string.
        self.product_ids: Objects = np.empty(self.size, object)
        self.product_ids[self.slot_rows[~in_group]] = items.ids[~in_group]
        is_item = np.zeros(self.size, bool)
        is_item[self.slot_rows[~in_group]] = True
        others = (~is_item).nonzero()[0]
        self.product_ids[others] = np.fromiter(values_of(names.gather(others)), object)
        self._other_rows = {self.product_ids[row]: row for row in others.tolist()}
        self._in_group = in_group

        counts = np.bincount(self.slot_rows, minlength=self.size)
        self._members = _Groups(np.append(0, counts.cumsum()), self.slot_rows.argsort(stable=True))
        aliases, starts, slots = items.groups("aliases", by_element=True)
        self._alias_numbers, self._aliased = numbered(aliases), _Groups(starts, slots)

    def row(self, product_id: str) -> int | None:
        slot = self._slots.get(product_id)
        if slot is None or self._in_group[slot]:
            return self._other_rows.get(product_id)
        return int(self.slot_rows[slot])

    def variant_slots(self, row: int) -> tuple[int, ...]:
        return self._members.of(row) if row < self.size else ()

    def aliased_slots(self, alias: str) -> tuple[int, ...]:
        number = self._alias_numbers.get(alias)
        return () if number is None else tuple(dict.fromkeys(self._aliased.of(number)))


class _Groups:
    """Runs of slots. Memory views give Python's own integers, sooner than arrays do."""

    def __init__(self, starts: Ints, slots: Ints) -> None:
        self._starts, self._slots = starts.astype(np.int32).data, slots.astype(np.int32).data

    def of(self, number: int) -> tuple[int, ...]:
        return tuple(self._slots[self._starts[number] : self._starts[number + 1]])
