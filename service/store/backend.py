"""The atomic steps that SQLite and Redis each provide. The rules above them are written once."""

import hashlib
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Protocol

from models.core.errors import ConfigError, TandemError
from models.data.tables import EventType
from service.settings import DAY

FORMAT = 1
ERASURE_SECONDS = 3650 * DAY
VECTOR_SECONDS = 30 * DAY
RECOUNT_SECONDS = 7 * DAY  # how soon a browser may count for the same item again
MAX_GUESTS = 1000
MAX_TRENDS = 20_000


class StoreUnavailableError(TandemError):
    """The store did not answer. A write may or may not have happened."""


class Event(NamedTuple):
    """The columns of the events table, in its order."""

    user_id: str
    item_id: str
    event_type: EventType
    event_name: str | None
    timestamp: float
    order_id: str | None = None
    quantity: float | None = None
    event_id: str | None = None
    recommendation_id: str | None = None


class Sender(StrEnum):
    BACKEND = "backend"
    BROWSER = "browser"
    UNDATED_FILE = "undated"  # its rows cannot prove that they are newer than an erasure


class Outcome(StrEnum):
    STORED = "s"
    UNCOUNTED = "u"  # stored, but this browser has already counted for the item
    DUPLICATE = "d"
    ERASED = "e"


class Appended(NamedTuple):
    """One outcome for each event; or none, and the customer to whom the events belong."""

    outcomes: Sequence[Outcome] = ()
    merged_into: str | None = None


class User(NamedTuple):
    user_id: str
    events: list[Event]  # oldest first; equal times keep their order of arrival
    merged_into: str | None


class Cursor(NamedTuple):
    """A place in the catalogue's changes, with enough to notice that the store lost them."""

    epoch: str = ""  # new whenever the store starts empty
    serial: int = 0
    item_id: str = ""  # the item that was written under that serial


class Changes(NamedTuple):
    records: list[str]
    cursor: Cursor
    lost: bool  # the store no longer has what the cursor had seen, so these start afresh


@dataclass(frozen=True)
class Retention:
    seconds: float
    user_events: int
    events: int


class Backend(Protocol):
    """Every method raises StoreUnavailableError when the store does not answer."""

    async def close(self) -> None: ...

    async def append(
        self, batches: Mapping[str, Sequence[Event]], sender: Sender, now: float
    ) -> list[Appended]:
        """Store each user's events, all or none. Every event has an event id or an order id."""

    async def user(self, user_id: str, limit: int, now: float) -> User:
        """The user's newest events."""

    def all_events(self, now: float) -> AsyncIterator[list[Event]]:
        """Pages of events. One user's equal times come in their order of arrival."""

    async def link(self, guest: str, customer: str, now: float) -> str:
        """Send the guest's future events to the customer, unless they go elsewhere. Say where."""

    async def unlink(self, guest: str) -> None: ...

    async def guests(self, customer: str) -> list[str]: ...

    async def adopt(self, customer: str, guests: Sequence[str], now: float) -> None:
        """Note the ids that the customer's erasure must cover."""

    async def drop_events(self, user_id: str) -> None: ...

    async def erase(self, user_id: str, now: float) -> None:
        """Forget the id's events and links, and refuse its events up to now from here on."""

    async def sweep(self, now: float) -> None:
        """Remove what has expired, and the oldest events past the overall cap."""

    async def read_items(self, item_ids: Sequence[str]) -> list[tuple[int, str]]:
        """Each item's serial and record, or (0, "")."""

    async def swap_items(self, writes: Sequence[tuple[str, int, str]]) -> list[bool]:
        """Write each (id, serial, record) if the item still has that serial."""

    async def item_changes(self, cursor: Cursor, limit: int) -> Changes:
        """The records written after the cursor, oldest write first."""

    async def mark(self, name: str, time: float = 0) -> float:
        """Move a named time forward, never back, and return it."""

    async def add_heat(self, heat: Mapping[str, float], half_life: float) -> None:
        """See `service.store.trends`."""

    async def hottest(self, limit: int) -> list[tuple[str, float]]: ...

    async def read_vectors(self, keys: Sequence[str]) -> list[str | None]: ...

    async def write_vectors(self, vectors: Mapping[str, str], now: float) -> None: ...


def digest(text: str, size: int = 16) -> str:
    return hashlib.blake2b(text.encode(), digest_size=size).hexdigest()


def check_format(found: int, where: str) -> None:
    if found != FORMAT:
        raise ConfigError(
            f"the store at {where} has format {found}, and this Tandem reads format {FORMAT}; "
            "upgrade Tandem, or point TANDEM_STORE_URL elsewhere"
        )
