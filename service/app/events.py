"""Recording what shoppers do."""

from collections.abc import Sequence
from operator import add

from service.store.users.protocol import Event, Listing, Sender
from service.store.users.rules import Tally
from service.worker.worker import Worker


async def record_events(
    worker: Worker, events: Sequence[Event], now: float, *, browser_address: str | None = None
) -> Tally:
    """Store events and count them in trends and reports. The shop's backend gives no address."""
    sender = Sender.BACKEND if browser_address is None else Sender.BROWSER

    def catalogue(item_id: str) -> Listing:
        record = worker.catalogue.replica.records.get(item_id)
        if record is None:
            return Listing(item_id, None, False)
        return Listing(record.item.product_id, record.item.price, record.live)

    attribution = worker.store.attribution
    events = await attribution.with_buyers(events)
    stored = await worker.store.users.add(
        events, now, sender, address=browser_address, catalogue=catalogue
    )
    seen = [e.recommendation_id or "" for e in events if e.event_type == "impression"]
    return Tally(*map(add, stored, await attribution.see(seen, now)))
