"""An item as the store keeps it: every field with the time of its last write.

A change is a record too, and `merged` gives the same result in any order, however often it is
repeated. So workers need no lock to join a bundle, and can refill a store that lost its data.
"""

from collections.abc import Collection
from functools import lru_cache
from operator import attrgetter
from typing import Literal, NamedTuple

from pydantic_core import from_json, to_json

from models.data.tables import ITEM_SCHEMA, Item

FIELDS = tuple(name for name in ITEM_SCHEMA if name != "item_id")
TICK = 1e-6
Action = Literal["posted", "imported", "bundled", "deleted", "retired"]

_INFERRED_SCALE = 1e6
_values = attrgetter(*FIELDS)
_BLANK = _values(Item(""))


class Stamps(NamedTuple):
    """When each action last happened to the item; 0 for never."""

    posted: float = 0
    imported: float = 0
    bundled: float = 0
    deleted: float = 0
    retired: float = 0


class Record(NamedTuple):
    item: Item
    written: tuple[float, ...]  # in the order of FIELDS; 0 for never
    stamps: Stamps
    born: float  # lets every worker give new products their rows in the same order

    @property
    def live(self) -> bool:
        """A bundle brings back a retired item; only an explicit upsert undoes a deletion."""
        stamps = self.stamps
        explicit = max(stamps.posted, stamps.imported)
        return explicit >= stamps.deleted and max(explicit, stamps.bundled) > stamps.retired

    @property
    def inferred(self) -> bool:
        return max(self.stamps) < _INFERRED_SCALE

    def merged(self, other: "Record") -> "Record":
        if self == other:
            return self
        stamps = Stamps(*map(max, self.stamps, other.stamps))
        values, written = [], []
        for mine, time, theirs, their_time, blank in zip(
            _values(self.item),
            self.written,
            _values(other.item),
            other.written,
            _BLANK,
            strict=True,
        ):
            tied = their_time == time and theirs != mine
            if their_time > time or (tied and repr(theirs) > repr(mine)):
                mine, time = theirs, their_time
            values.append(mine if time > stamps.deleted else blank)
            written.append(time if time > stamps.deleted else 0)
        item = Item(self.item.item_id, *values)
        return Record(item, _shared(*written), stamps, min(self.born, other.born))

    def dated_after(self, other: "Record") -> "Record":
        """This change, moved past the other record's writes if a slow clock put it before them."""
        time = max(other.stamps) + TICK
        if max(self.stamps) >= time:
            return self
        return self._replace(
            written=tuple(time if stamp else 0 for stamp in self.written),
            stamps=Stamps(*(time if stamp else 0 for stamp in self.stamps)),
        )

    def encode(self) -> str:
        row = (self.item.item_id, _values(self.item), self.written, self.stamps, self.born)
        return to_json(row).decode()


def decode(text: str) -> Record:
    item_id, values, written, stamps, born = from_json(text)
    values = [tuple(value) if type(value) is list else value for value in values]
    return Record(Item(item_id, *values), _shared(*written), _shared_stamps(*stamps), born)


def change(
    action: Action, item: Item, fields: Collection[str], time: float, position: int = 0
) -> Record:
    """Write the named fields of an item, which is at this position of its batch or file."""
    given = [name in fields for name in FIELDS]
    values = [new if on else old for on, new, old in zip(given, _values(item), _BLANK, strict=True)]
    written = _shared(*(time if on else 0 for on in given))
    born = time + position * TICK
    return Record(Item(item.item_id, *values), written, Stamps(**{action: time}), born)


def removal(action: Literal["deleted", "retired"], item_id: str, time: float) -> Record:
    return change(action, Item(item_id), (), time)


def inferred_time(time: float) -> float:
    """Items guessed from events are dated on 1 January 1970, so they lose to anything real."""
    return time / _INFERRED_SCALE


@lru_cache(maxsize=256)
def _shared(*times: float) -> tuple[float, ...]:
    """The items of one file have the same times, and need only one copy of them."""
    return times


_shared_stamps = lru_cache(maxsize=256)(Stamps)
