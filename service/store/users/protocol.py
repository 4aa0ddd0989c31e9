"""The atomic steps that shoppers' data needs from SQLite and from Redis."""

import math
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Protocol

from models.data.tables import EventType, SentType
from service.settings import DAY

ERASURE_SECONDS = 3650 * DAY  # longer than a shop is likely to keep an export
MAX_GUESTS = 1000  # for one customer; past this, the earliest merges are forgotten
# Past a user's cap, the events that say least go first, and the oldest among those.
EVICTION_ORDER: tuple[EventType, ...] = ("view", "wishlist", "cart", "purchase")


class Event(NamedTuple):
    """The columns of the events table, in its order."""

    user_id: str  # an impression may have none, which is ""
    item_id: str  # "" for an impression, and for the refund of a whole order
    event_type: SentType
    event_name: str | None
    timestamp: float
    order_id: str | None = None
    quantity: float | None = None
    event_id: str | None = None
    recommendation_id: str | None = None
    price: float | None = None  # of one unit


class Listing(NamedTuple):
    """What the catalogue says of an event's item."""

    product_id: str
    price: float | None = None
    in_catalogue: bool = True


class Arrival(NamedTuple):
    """An event with the time at which it first reached the store, from which its life counts."""

    event: Event
    received: float


class Sender(StrEnum):
    BACKEND = "backend"
    BROWSER = "browser"
    UNDATED_FILE = "undated"  # its rows cannot prove that they are newer than an erasure


class Outcome(StrEnum):
    STORED = "s"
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
    undone: Sequence[Event] = ()  # refunds and removals, and what they took out of `events`


class Link(NamedTuple):
    """A merge: from `time` on, the guest's events belong to the customer."""

    guest: str
    customer: str
    time: float


class Erasure(NamedTuple):
    """Which of one id's events were erased, and must never be stored again."""

    until: float = -math.inf  # every event dated up to this time
    # And those that were dated in the future. Moving `until` past them would refuse new events.
    later: frozenset[int] = frozenset()  # in microseconds

    def covers(self, timestamp: float, sender: Sender = Sender.BACKEND) -> bool:
        if sender is Sender.UNDATED_FILE:
            return self.until > -math.inf
        return timestamp <= self.until or microseconds(timestamp) in self.later


def microseconds(timestamp: float) -> int:
    """As precise as an export is, so that an event is still recognised when it is imported."""
    return round(timestamp * 1e6)


@dataclass(frozen=True)
class Caps:
    user_events: int
    events: int


class UserStorage(Protocol):
    """`expired` is always the latest time of arrival whose events are past their retention."""

    async def append(
        self, batches: Mapping[str, Sequence[Arrival]], sender: Sender, expired: float
    ) -> list[Appended]:
        """Store each user's events, all or none. Every event has an event id or an order id."""

    async def user(self, user_id: str, limit: int, expired: float) -> User:
        """The user's newest events."""

    async def arrivals(self, user_id: str) -> list[Arrival]:
        """All of the user's events, expired or not, oldest first."""

    def all_arrivals(self, expired: float) -> AsyncIterator[list[Arrival]]:
        """Pages of everyone's events. One user's equal times come in their order of arrival."""

    def user_ids(self, expired: float) -> AsyncIterator[list[str]]:
        """Pages of the ids that have events, each once."""

    async def drop_events(self, user_id: str) -> None: ...

    async def link(self, link: Link) -> None:
        """Send the guest's future events to the customer, wherever they went before."""

    async def unlink(self, guest: str) -> None: ...

    async def guests(self, customer: str) -> list[str]:
        """The ids merged into this one. After a crash, it may name some that are not."""

    async def drop_guests(self, customer: str) -> None:
        """Empty the list that `guests` reads."""

    def all_links(self) -> AsyncIterator[list[Link]]: ...

    async def record_erasures(self, erasures: Mapping[str, Erasure]) -> None:
        """Add to the erasure records of these digests of ids."""

    async def erasure(self, user_id: str) -> Erasure: ...

    def all_erasures(self) -> AsyncIterator[dict[str, Erasure]]:
        """Pages of the erasure records, by the digests of their ids."""

    async def drop_erased(self, user_id: str) -> None:
        """Delete the events that the user's erasure record covers."""

    async def scrub(self) -> None:
        """Remove the bytes of deleted data from the store's files, where that can be done."""

    async def sweep(self, now: float, expired: float) -> None:
        """Remove what has expired, and the oldest events past the overall cap."""
