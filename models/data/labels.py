"""The categories, brands and tags that filters name, and the slots of the items that have each."""

from collections import defaultdict
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from models.core.arrays import Ints, distinct
from models.data.packed import PackedItems
from models.data.tables import Item

Facet = Literal["category", "brand", "tag"]
Label = tuple[Facet, str]

_FIELDS: dict[Facet, str] = {"category": "categories", "brand": "brand", "tag": "tags"}


def label(facet: Facet, name: str) -> Label:
    """Letter case is ignored, and so are the spaces around each level of a category."""
    levels = name.split(">") if facet == "category" else [name]
    return facet, ">".join(level.strip().casefold() for level in levels)


@lru_cache(maxsize=4096)
def implied(facet: Facet, name: str) -> tuple[Label, ...]:
    """A category also gives an item every category above it."""
    if facet != "category":
        return (label(facet, name),)
    levels = name.split(">")
    return tuple(label(facet, ">".join(levels[: depth + 1])) for depth in range(len(levels)))


def labels_of(item: Item | None) -> set[Label]:
    if item is None:
        return set()
    labels = {one for path in item.categories for one in implied("category", path)}
    labels.update(label("tag", tag) for tag in item.tags)
    if item.brand:
        labels.add(label("brand", item.brand))
    return labels


def slots_by_label(items: PackedItems) -> dict[Label, Ints]:
    parts: dict[Label, list[Ints]] = defaultdict(list)
    for facet, field in _FIELDS.items():
        names, starts, slots = items.groups(field, by_element=facet != "brand")
        for name, (start, end) in zip(names, pairwise(starts.tolist()), strict=True):
            if name or facet != "brand":
                for one in implied(facet, name):
                    parts[one].append(slots[start:end])
    return {one: distinct(*slots) for one, slots in parts.items()}
