"""The atomic steps that shoppers' data needs from SQLite and from Redis."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Protocol

from models.data.tables import EventType
from service.settings import DAY

ERASURE_SECONDS = 3650 * DAY
RECOUNT_SECONDS = 7 * DAY  # how soon a browser may count for the same item again
MAX_GUESTS = 1000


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


@dataclass(frozen=True)
class Retention:
    seconds: float
    user_events: int
    events: int


class UserStorage(Protocol):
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
