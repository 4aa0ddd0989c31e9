"""Values of items as arrays, for tests that cover the whole catalogue at once."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from models.data.tables import Item

MISSING = 0  # the key of no text at all
CREATED_AT = "created_at"  # the attribute that dates a product


@dataclass(frozen=True)
class Column:
    """One value for each variant. A catalogue builds it on first use, and then keeps it current."""

    name: str
    value_of: Callable[[Item], float] = field(compare=False)
    dtype: type = np.int64  # keys of text; or floats, with NaN for none

    @property
    def missing(self) -> float:
        return MISSING if self.dtype is np.int64 else math.nan


@lru_cache(maxsize=4096)
def key_of(text: str | None) -> int:
    """The same number in every process for the same words, whatever their case and spacing."""
    words = " ".join((text or "").replace(">", " > ").casefold().split())
    digest = hashlib.blake2b(words.encode(errors="replace"), digest_size=7).digest()
    return int.from_bytes(digest) + 1 if words else MISSING


def category_of(item: Item) -> str:
    """The one category that stands for an item's kind: the first of its deepest."""
    return max(item.categories, key=lambda path: path.count(">"), default="")


def attribute_of(item: Item, name: str) -> str | None:
    """The name's case is ignored."""
    wanted = name.casefold()
    return next((v for key, v in item.attributes.items() if key.casefold() == wanted), None)


def is_created_at(name: str) -> bool:
    """Exports also head that column "Created At"."""
    return name.casefold().replace(" ", "_") == CREATED_AT


def attribute_text(name: str) -> Column:
    return Column(f"text of {name.casefold()}", lambda item: key_of(attribute_of(item, name)))


def attribute_number(name: str) -> Column:
    def number(item: Item) -> float:
        try:
            return float(attribute_of(item, name) or "nan")
        except ValueError:
            return math.nan

    return Column(f"number of {name.casefold()}", number, np.float64)


def _theme(item: Item) -> str:
    """The parent category; or else the first word, which joins "Skis" with "Ski Boots"."""
    parent, _, name = category_of(item).rpartition(">")
    return parent or name.strip().partition(" ")[0].removesuffix("s")


TITLE = Column("title", lambda item: key_of(item.title))
BRAND = Column("brand", lambda item: key_of(item.brand))
CATEGORY = Column("category", lambda item: key_of(category_of(item)))
# "Ski Boots" and "Snowboard Boots" are alternatives to each other, and not complements.
CATEGORY_NOUN = Column("category noun", lambda item: key_of(category_of(item).rpartition(" ")[2]))
CATEGORY_THEME = Column("category theme", lambda item: key_of(_theme(item)))
PRICE = Column("price", lambda item: math.nan if item.price is None else item.price, np.float64)
GROUPS = {"brand": BRAND, "category": CATEGORY}
