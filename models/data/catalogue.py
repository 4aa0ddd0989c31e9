"""An immutable snapshot of what a shop sells, with the indexes that filters need."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from models.core.arrays import NO_ROWS, Floats, Ints, Mask
from models.data.aliases import named_by
from models.data.columns import Column
from models.data.tables import Item

Facet = Literal["category", "brand", "tag"]
Label = tuple[Facet, str]
Derived = TypeVar("Derived")

_MOST_COLUMNS = 64  # that are kept current; requests choose which attributes get one


class Catalogue:
    """Products have rows, which models score. Their variants have slots, which filters test.

    Neither ever moves or is reused, so a row from an older snapshot means the same in a newer one.
    A product whose variants are all gone keeps its row, but its ids are unknown.
    A *shop id* is an item's id, a group's id, or an alias of either.
    """

    def __init__(self, products: Sequence[str], items: Iterable[Item]) -> None:
        self._products = list(products)
        self._rows = {product: row for row, product in enumerate(self._products)}
        self._members: list[tuple[int, ...]] = [()] * len(self._products)
        self._items: list[Item | None] = []
        self._slots: dict[str, int] = {}
        self._aliased: dict[str, tuple[int, ...]] = {}  # the slots that have each alias
        self._labelled: dict[Label, Ints] = {}
        self.slot_rows: Ints = NO_ROWS
        self.slot_prices: Floats = np.empty(0)  # NaN where there is none
        self.slot_stocked: Mask = np.empty(0, bool)
        self.stocked: Mask = np.empty(0, bool)  # by row: some variant is in stock
        self.slot_listed: Mask = np.empty(0, bool)  # not deleted
        self.sold_out_share = 0.0  # of the listed variants
        # Snapshots that differ in stock alone share a revision, and all that is derived from it.
        self.revision = object()
        self._columns: dict[Column, NDArray[Any]] = {}
        self._derived: dict[object, Any] = {}
        self._first_seen = Column("first seen", lambda item: 0.0, np.float64)
        self._first_hidden_row = math.inf  # from here on, blank items count as out of stock
        self._apply({item.item_id: item for item in items})
        if has_descriptions(list(self.items())):
            self._first_hidden_row = self.size

    @property
    def size(self) -> int:
        return len(self._products)

    def row(self, shop_id: str) -> int | None:
        """The product that the id names."""
        row = self._own_row(shop_id)
        if row is None and shop_id in self._aliased:
            return self._own_row(self.resolve(shop_id))
        return row

    def resolve(self, shop_id: str) -> str:
        """The item id or group id that an alias stands for. Any other id stays as it is."""
        if shop_id not in self._aliased or self._own_row(shop_id) is not None:
            return shop_id
        return named_by(self.with_alias(shop_id)) or shop_id

    def with_alias(self, alias: str) -> list[Item]:
        return [self.in_slot(slot) for slot in self._aliased.get(alias, ())]

    def _own_row(self, own_id: str) -> int | None:
        item = self.item(own_id)
        row = self._rows.get(item.product_id if item else own_id)
        return row if row is not None and self._members[row] else None

    def rows(self, shop_ids: Iterable[str]) -> Ints:
        """The rows of those ids that are known, in order."""
        return np.array([row for row in map(self.row, shop_ids) if row is not None], np.int64)

    def product_row(self, product_id: str) -> int:
        """Also for a product that has no variants left."""
        return self._rows[product_id]

    def product_id(self, row: int) -> str:
        return self._products[row]

    def variants(self, row: int) -> tuple[Item, ...]:
        return tuple(filter(None, (self._items[slot] for slot in self._members[row])))

    def item(self, item_id: str) -> Item | None:
        slot = self._slots.get(item_id)
        return None if slot is None else self._items[slot]

    def items(self) -> Iterator[Item]:
        return filter(None, self._items)

    def labels(self, row: int) -> set[Label]:
        return {label for item in self.variants(row) for label in _labels(item)}

    def variant_slots(self, row: int) -> tuple[int, ...]:
        """In the order of `variants`."""
        return self._members[row]

    def in_slot(self, slot: int) -> Item:
        item = self._items[slot]
        assert item is not None
        return item

    def named_slots(self, shop_id: str) -> tuple[int, ...]:
        """An item id names its own slot, and a group id the slots of all its variants."""
        shop_id = self.resolve(shop_id)
        row = self._rows.get(shop_id)
        group = () if row is None else self._members[row]
        return group if self.item(shop_id) is None else (self._slots[shop_id], *group)

    def labelled_slots(self, facet: Facet, name: str) -> Ints:
        """Letter case is ignored, and a category covers its whole subtree."""
        key = ">".join(_steps(name)) if facet == "category" else _folded(name)
        return self._labelled.get((facet, key), NO_ROWS)

    def category_path(self, name: str) -> str:
        """The one category whose last level has this name; else the name itself."""
        last = _folded(name)
        labels = (label for label in self._labelled if label[0] == "category")
        found = [label for label in labels if label[1].rpartition(">")[2] == last]
        if len(found) != 1:
            return name
        item, depth = self.in_slot(self._labelled[found[0]][0]), found[0][1].count(">")
        path = next(path for path in item.categories if found[0] in _ancestors(path))
        return " > ".join([*map(str.strip, path.split(">")[:depth]), name])

    def column(self, column: Column) -> NDArray[Any]:
        """Its value for each slot."""
        if (values := self._columns.get(column)) is None:
            values = _values(column, self._items)
            if len(self._columns) < _MOST_COLUMNS:
                self._columns[column] = values
        return values

    def row_column(self, column: Column) -> NDArray[Any]:
        """Its value for each product, which is that of the first variant."""
        if (values := self._derived.get(column)) is None:
            values = np.full(self.size, column.missing, column.dtype)
            slots = self.slot_listed.nonzero()[0][::-1]
            values[self.slot_rows[slots]] = self.column(column)[slots]
            self._derived[column] = values
        return values

    def derived(self, build: Callable[["Catalogue"], Derived]) -> Derived:
        """The result of a function that ignores stock, worked out once for each revision."""
        if build not in self._derived:
            self._derived[build] = build(self)
        result: Derived = self._derived[build]
        return result

    def first_seen(self) -> Floats:
        """When the store first saw each slot's item, in epoch seconds; zero without a store."""
        return self.column(self._first_seen)

    def with_first_seen(self, time_of: Callable[[str], float]) -> "Catalogue":
        """A snapshot that, like all that follow from it, asks this about an item id."""
        snapshot = copy.copy(self)
        snapshot._first_seen = replace(
            self._first_seen, value_of=lambda item: time_of(item.item_id)
        )
        snapshot._columns = {c: v for c, v in self._columns.copy().items() if c != self._first_seen}
        snapshot._derived = {}
        return snapshot

    def changed(self, upserts: Iterable[Item], deletes: Iterable[str]) -> "Catalogue":
        """A new snapshot. An upsert replaces the whole item; an id in both lists is deleted."""
        changes: dict[str, Item | None] = {item.item_id: item for item in upserts}
        changes.update(dict.fromkeys(deletes))
        snapshot = copy.copy(self)
        for name in ("_products", "_rows", "_members", "_items", "_slots", "_aliased", "_labelled"):
            setattr(snapshot, name, getattr(self, name).copy())
        snapshot._apply(changes)
        if not all(_differs_in_stock_alone(self.item(name), new) for name, new in changes.items()):
            snapshot._revise([snapshot._slots[name] for name in changes if name in snapshot._slots])
        return snapshot

    def _apply(self, changes: dict[str, Item | None]) -> None:
        slots: list[int] = []
        items: list[Item | None] = []
        gained: dict[Label, list[int]] = defaultdict(list)
        lost: dict[Label, list[int]] = defaultdict(list)
        moves: dict[int, dict[int, bool]] = defaultdict(dict)  # row -> slot -> is it a member now
        for item_id, item in changes.items():
            if item_id not in self._slots:
                if item is None:
                    continue
                self._slots[item_id] = len(self._items)
                self._items.append(None)
            slot = self._slots[item_id]
            old, self._items[slot] = self._items[slot], item
            if old:
                moves[self._rows[old.product_id]][slot] = False
            if item:
                moves[self._claim_row(item.product_id)][slot] = True
            self._move_aliases(slot, old.aliases if old else (), item.aliases if item else ())
            before, after = _labels(old), _labels(item)
            for label in before - after:
                lost[label].append(slot)
            for label in after - before:
                gained[label].append(slot)
            slots.append(slot)
            items.append(item)

        for row, moved in moves.items():
            members = dict.fromkeys(self._members[row], True) | moved
            self._members[row] = tuple(sorted(slot for slot, stays in members.items() if stays))
        self._relabel(gained, lost)
        self._fill_columns(slots, items)

    def _move_aliases(self, slot: int, before: tuple[str, ...], after: tuple[str, ...]) -> None:
        if before == after:
            return
        for alias in set(before):
            if others := tuple(other for other in self._aliased.pop(alias) if other != slot):
                self._aliased[alias] = others
        for alias in set(after):
            self._aliased[alias] = (*self._aliased.get(alias, ()), slot)

    def is_hidden(self, item: Item) -> bool:
        """Whether the item is kept out of lists until something describes it."""
        return self._rows[item.product_id] >= self._first_hidden_row and item.is_blank

    def _revise(self, slots: list[int]) -> None:
        """Start a new revision, with the columns brought up to date at these slots."""
        earlier, items = self._columns.copy(), [self._items[slot] for slot in slots]
        self.revision, self._columns, self._derived = object(), {}, {}
        for column, values in earlier.items():
            self._columns[column] = np.pad(values, (0, len(self._items) - len(values)))
            self._columns[column][slots] = _values(column, items)

    def _claim_row(self, product_id: str) -> int:
        if product_id not in self._rows:
            self._rows[product_id] = self.size
            self._products.append(product_id)
            self._members.append(())
        return self._rows[product_id]

    def _relabel(self, gained: dict[Label, list[int]], lost: dict[Label, list[int]]) -> None:
        for label, slots in gained.items():
            self._labelled[label] = np.concatenate([self._labelled.get(label, NO_ROWS), slots])
        for label, slots in lost.items():
            kept = np.setdiff1d(self._labelled.pop(label), slots, assume_unique=True)
            if len(kept):
                self._labelled[label] = kept

    def _fill_columns(self, slots: list[int], items: list[Item | None]) -> None:
        growth = (0, len(self._items) - len(self.slot_rows))
        self.slot_rows = np.pad(self.slot_rows, growth)
        self.slot_prices = np.pad(self.slot_prices, growth)
        self.slot_stocked = np.pad(self.slot_stocked, growth)
        self.slot_listed = np.pad(self.slot_listed, growth)
        self.slot_listed[slots] = [item is not None for item in items]
        self.slot_rows[slots] = [self._rows[item.product_id] if item else 0 for item in items]
        self.slot_prices[slots] = np.array([item and item.price for item in items], float)
        self.slot_stocked[slots] = [
            bool(item and item.in_stock and not self.is_hidden(item)) for item in items
        ]
        self.stocked = np.zeros(self.size, bool)
        self.stocked[self.slot_rows[self.slot_stocked]] = True
        listed = max(int(np.count_nonzero(self.slot_listed)), 1)
        self.sold_out_share = float(1 - np.count_nonzero(self.slot_stocked) / listed)
        for column in (self.slot_rows, self.slot_prices, self.slot_stocked, self.stocked):
            column.flags.writeable = False


def has_descriptions(items: Sequence[Item]) -> bool:
    """In a shop that describes most of its items, a new blank one is a misspelt id."""
    return 2 * sum(item.is_blank for item in items) < len(items)


def _values(column: Column, items: Sequence[Item | None]) -> NDArray[Any]:
    values = [column.value_of(item) if item else column.missing for item in items]
    return np.array(values, column.dtype)


def _differs_in_stock_alone(old: Item | None, new: Item | None) -> bool:
    return bool(old and new and replace(old, in_stock=new.in_stock) == new)


def _folded(name: str) -> str:
    return name.strip().casefold()


def _steps(path: str) -> list[str]:
    return [_folded(step) for step in path.split(">")]


@lru_cache(maxsize=4096)
def _ancestors(path: str) -> tuple[Label, ...]:
    steps = _steps(path)
    return tuple(("category", ">".join(steps[: depth + 1])) for depth in range(len(steps)))


def _labels(item: Item | None) -> set[Label]:
    if item is None:
        return set()
    labels = {label for path in item.categories for label in _ancestors(path)}
    labels.update(("tag", _folded(tag)) for tag in item.tags)
    if item.brand:
        labels.add(("brand", _folded(item.brand)))
    return labels
