"""Recording what shoppers do."""

from collections.abc import Sequence

from service.store.users.protocol import Event, Sender
from service.store.users.rules import Tally
from service.worker.worker import Worker


async def record_events(
    worker: Worker, events: Sequence[Event], now: float, *, browser_address: str | None = None
) -> Tally:
    """Store events and count them towards trending. The shop's backend gives no address."""
    sender = Sender.BACKEND if browser_address is None else Sender.BROWSER

    def in_catalogue(item_id: str) -> bool:
        record = worker.catalogue.replica.records.get(item_id)
        return record is not None and record.live

    return await worker.store.users.add(
        events, now, sender, address=browser_address, in_catalogue=in_catalogue
    )
