"""Joins a file's rows to the orders that connectors have already reported."""

from collections import defaultdict
from collections.abc import Sequence

from models.data.catalogue import Catalogue
from models.data.undoing import WHOLE_ORDER
from service.store.orders import buyers
from service.store.orders.notes import read_notes, spellings
from service.store.store import Store
from service.store.users.protocol import Event


async def without_reported(
    store: Store, catalogue: Catalogue, events: Sequence[Event], now: float, *, is_dated: bool
) -> list[Event]:
    """Without the purchases of such orders. Their refunds go to the order as it is stored."""
    orders: dict[str, list[int]] = defaultdict(list)
    for place, event in enumerate(events):
        if event.order_id and event.event_type in ("purchase", "refund"):
            orders[event.order_id].append(place)
    notes = await read_notes(store.mirror, spellings(orders))
    stored_buyers = await store.attribution.buyers(
        [note.order_id for note in notes.values() if note.order_id]
    )
    kept = dict(enumerate(events))
    for name, places in orders.items():
        note = next(filter(None, map(notes.get, spellings([name]))), None)
        first = events[places[0]]
        time = first.timestamp if is_dated and first.event_type == "purchase" else None
        item_ids = (catalogue.resolve(events[place].item_id) for place in places)
        if not (note and (note.order_id or note.is_undone) and note.could_be(time, item_ids)):
            continue
        user_id = stored_buyers.get(note.order_id or "")
        if user_id and user_id != first.user_id:
            named = buyers.as_buyer(first.user_id)
            if not (await store.users.erasure(first.user_id)).covers(note.time or now):
                stored = buyers.as_buyer(user_id, is_guest=note.is_guest(user_id))
                await buyers.join_buyers(store.users, stored, named, now)
        for place in places:
            event = kept.pop(place)
            is_news = event.item_id == WHOLE_ORDER or note.refund_source is None
            if user_id and event.event_type == "refund" and is_news:
                kept[place] = event._replace(user_id=user_id, order_id=note.order_id)
    return [kept[place] for place in sorted(kept)]
