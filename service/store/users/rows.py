"""An event as the nine values that are stored.

Workers of the first release share a store with later ones during an upgrade. They read exactly
nine values and know four types, but pass `event_name` along unread. So a price travels inside that
value, and a refund or a removal is stored as one more of the events that it undoes, which such a
worker keeps, merges and erases like any other.
"""

import json
from collections.abc import Sequence
from typing import Any

from service.store.users.protocol import Event

COLUMNS = Event._fields[:9]
_PACKED = "\x1f["  # a unit separator and a JSON array, which no event's name starts with
_STORED_TYPES = {"refund": "purchase", "remove_from_cart": "cart"}


def to_row(event: Event) -> tuple[Any, ...]:
    user_id, item_id, kind, name, timestamp, order_id, quantity, event_id, list_id, price = event
    if kind in _STORED_TYPES:
        # Its own kind of id, since one order may be refunded in parts, under the purchase's id too.
        own_id = json.dumps([kind, order_id, event_id])
        name = _packed(name, price, kind, order_id, event_id)
        stored_type = _STORED_TYPES[kind]
        return user_id, item_id, stored_type, name, timestamp, None, quantity, own_id, list_id
    if price is not None or (name or "").startswith(_PACKED):
        name = _packed(name, price)
    return user_id, item_id, kind, name, timestamp, order_id, quantity, event_id, list_id


def from_row(row: Sequence[Any]) -> Event:
    user_id, item_id, kind, name, timestamp, order_id, quantity, event_id, list_id = row
    price = None
    if name and name.startswith(_PACKED):
        name, price, *undoing = json.loads(name[1:])
        if undoing:
            kind, order_id, event_id = undoing
    return Event(
        user_id, item_id, kind, name, timestamp, order_id, quantity, event_id, list_id, price
    )


def _packed(*values: object) -> str:
    return _PACKED[0] + json.dumps(values, separators=(",", ":"))
