"""What the feed holds of one shopper."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from models.data.undoing import units_left
from models.live.events import SHOPPER_EVENTS
from service.store.digests import digest
from service.store.feed.protocol import Stored
from service.store.users.protocol import Event

# So few that hundreds of addresses share each number, and none can be worked out from it.
_ADDRESS_BYTES = 3
_ORDER_BYTES = 6


class Line(NamedTuple):
    """As much of an event as live statistics and undoing look at."""

    timestamp: float
    received: float
    item_id: str
    event_type: str
    order_id: str | None  # a digest
    quantity: float | None
    address: int  # 0 if the shop's backend sent it

    @staticmethod
    def of(event: Event, now: float, received: float, address: str | None) -> "Line":
        """An event dated in the future counts as of now, or it would make all others look old."""
        return Line(
            min(event.timestamp, now),
            received,
            event.item_id,
            event.event_type,
            digest(event.order_id, _ORDER_BYTES) if event.order_id else None,
            event.quantity,
            0 if address is None else int(digest(address, _ADDRESS_BYTES), 16) + 1,
        )


class Record(NamedTuple):
    lines: list[Line]  # oldest first
    # Another worker may still be about to add what the shopper did before their erasure.
    erased_until: float | None = None

    @staticmethod
    def parse(text: str) -> "Record":
        lines, erased_until = json.loads(text) if text else ([], None)
        return Record(list(map(Line._make, lines)), erased_until)

    def stored(self) -> Stored:
        return Stored(json.dumps(self, separators=(",", ":")), max(len(self.lines), 1))

    def with_lines(self, added: Iterable[Line], expired: float) -> "Record":
        """Without those that arrived up to `expired`, and without the oldest past the limit."""
        lines = [
            line
            for line in (*self.lines, *added)
            if line.received > expired
            and (self.erased_until is None or line.timestamp > self.erased_until)
        ]
        lines.sort(key=lambda line: line.timestamp)
        return self._replace(lines=lines[-SHOPPER_EVENTS:])

    def standing(self) -> list[Line]:
        """The events that no refund or removal has taken back."""
        left = units_left(self.lines)
        return [line for position, line in enumerate(self.lines) if left.get(position) != 0]
