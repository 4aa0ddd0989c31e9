"""How the other entities that keep something about a shopper hear of what happens to them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from service.store.users.protocol import Erasure, Event, Sender


class Recorded(NamedTuple):
    event: Event  # under its owner's id, and with the catalogue's price if it had none
    is_new: bool  # false for a duplicate
    product_id: str  # the item's group, or else the item
    in_catalogue: bool
    address: str | None = None  # of the browser that sent it


class Follower:
    """Each call comes before the request is answered, and comes again if the request is repeated.

    So it must be safe to repeat, and that also finishes what a crash left half done.
    """

    async def recorded(self, records: Sequence[Recorded], sender: Sender, now: float) -> None:
        """These events were sent. Those from before their shopper's erasure are left out."""

    async def merged(self, guest: str, owner: str, now: float) -> None:
        """What is known of the guest now belongs to the owner."""

    async def erased(self, erasures: Mapping[str, Erasure], now: float) -> None:
        """The shoppers whose ids have these digests were erased."""
