"""Showing a product in the variant that fits the shopper."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from models.core.arrays import Ints
from models.data.catalogue import Catalogue
from models.data.columns import category_of
from models.data.tables import CART, Item

_LATEST = 50  # events that are searched for sizes
_SIZE_NAME = re.compile(r"(?i)size|grö(ß|ss)e|taille|talla|taglia|tamanho|maat|storlek|rozmiar")
_SHORT_FORMS = {"extra": "x", "small": "s", "medium": "m", "large": "l", "2x": "xx", "3x": "xxx"}


@dataclass(frozen=True, slots=True)
class Sizes:
    """The sizes that a shopper chose, each with its category; the most telling first."""

    chosen: Sequence[tuple[str, frozenset[str]]]

    @staticmethod
    def of_history(catalogue: Catalogue, item_ids: Sequence[str], types: Ints) -> "Sizes":
        """A view says less than a cart or a purchase, since a page opens on its first variant."""
        events = list(zip(item_ids[-_LATEST:], types[-_LATEST:].tolist(), strict=True))[::-1]
        events.sort(key=lambda event: event[1] < CART)
        items = filter(None, (catalogue.item(catalogue.resolve(item_id)) for item_id, _ in events))
        sized = ((category_of(item), sizes_of(item)) for item in items if item.group_id)
        return Sizes([pair for pair in dict.fromkeys(sized) if pair[1]])

    def best_of(self, variants: Sequence[Item]) -> Item:
        """In the size chosen in this category, or else in any; failing that, the first."""
        category = category_of(variants[0])
        for _, wanted in sorted(self.chosen, key=lambda pair: pair[0] != category):
            for item in variants:
                if wanted & sizes_of(item):
                    return item
        return variants[0]


def sizes_of(item: Item) -> frozenset[str]:
    sizes = (value for name, value in item.attributes.items() if _SIZE_NAME.search(name))
    return _spellings(next(sizes, ""))


@lru_cache(maxsize=1024)
def _spellings(size: str) -> frozenset[str]:
    """ "X-Large" is "xl", and "Small/Medium" is both "s" and "m"."""
    text = re.sub(r"[\s-]", "", size.casefold())
    for word, short in _SHORT_FORMS.items():
        text = text.replace(word, short)
    return frozenset(filter(None, text.split("/")))
