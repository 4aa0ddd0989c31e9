"""Recording what shoppers do."""

from collections.abc import Sequence

from service.store.users.protocol import Event, Listing, Sender
from service.store.users.rules import Tally
from service.worker.worker import Worker


async def record_events(
    worker: Worker, events: Sequence[Event], now: float, *, browser_address: str | None = None
) -> Tally:
    """Store events and count them towards trending. The shop's backend gives no address."""
    sender = Sender.BACKEND if browser_address is None else Sender.BROWSER

    def catalogue(item_id: str) -> Listing:
        record = worker.catalogue.replica.records.get(item_id)
        if record is None:
            return Listing(item_id, None, False)
        return Listing(record.item.product_id, record.item.price, record.live)

    events = [event for event in events if event.user_id]
    return await worker.store.users.add(
        events, now, sender, address=browser_address, catalogue=catalogue
    )
