"""Telling colourways and close relatives from different products, by their titles."""

import re
from functools import lru_cache

from models.data.catalogue import Catalogue

_WORD = re.compile(r"[^\W\d_]{2,}")
# Words that variants of one product differ in, or that join the others. In other languages they
# stay in the title, and a family is then told by the rest of its words.
_IGNORED = frozenset(
    """black white red green blue pink yellow orange purple grey gray brown ivory cream silver gold
    navy beige small medium large mini set pack of and the with in for""".split()  # noqa: SIM905
)


def title_words(catalogue: Catalogue, row: int) -> frozenset[str]:
    """The words that say what a product is: its title without its brand, colours and numbers."""
    item = catalogue.in_slot(catalogue.variant_slots(row)[0])
    return _words(item.title or "", item.brand or "")


def is_family(one: frozenset[str], other: frozenset[str]) -> bool:
    """They are the same words; or they share two, and those are half of the shorter title's."""
    shared = len(one & other)
    if shared < 2:
        return shared == len(one) == len(other) == 1
    return 2 * shared >= min(len(one), len(other))


@lru_cache(maxsize=50_000)
def _words(title: str, brand: str) -> frozenset[str]:
    words = frozenset(_WORD.findall(title.casefold())) - _IGNORED
    return words.difference(_WORD.findall(brand.casefold()))
