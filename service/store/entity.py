"""What every kind of stored thing provides, so that it is migrated, swept and backed up."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import Any, ClassVar

from service.store.migrations import Migration

Row = Sequence[Any]  # values that JSON can hold


class Entity(ABC):
    """The rules for one kind of stored thing, written once for both SQLite and Redis.

    An entity is a folder: `rules.py` has the subclass, `protocol.py` the atomic steps that the
    rules need, and `sqlite.py` and `redis.py` those steps. One line of `Store` registers it.
    """

    name: ClassVar[str]  # labels its rows in a backup, so it never changes
    migrations: ClassVar[Sequence[Migration]]  # oldest first; only ever add to the end

    @abstractmethod
    def dump(self, now: float) -> AsyncIterator[Sequence[Row]]:
        """Pages of everything stored, in a form that does not depend on the kind of store."""

    @abstractmethod
    async def load(self, rows: Iterable[Row], now: float) -> None:
        """Merge the rows of a `dump` into what is stored. Doing so twice changes nothing."""

    async def sweep(self, now: float) -> None:  # noqa: B027 (not every entity expires)
        """Remove what has expired. Each worker calls this every few seconds."""
