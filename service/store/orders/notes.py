"""What the mirror keeps about an order, under each of its names."""

from collections.abc import Iterable

from pydantic import BaseModel

from service.settings import DAY
from service.store.digests import digest
from service.store.mirror.rules import ORDER_PREFIX, Mirror
from service.store.orders.reports import Buyer, OrderReport, Refund

# Two systems may use one number for different orders. Reports of one order are at most this far
# apart, if they do not share a product.
SAME_ORDER_SECONDS = 3 * DAY
PLATFORMS = ("shopify", "woocommerce")


class OrderNote(BaseModel):
    names: list[str] = []
    platform: str | None = None  # the one that has reported it
    # These six are set once its purchases are stored.
    order_id: str | None = None  # that they are stored under
    source: str | None = None  # whose lines they are; None for a file or POST /events
    time: float | None = None
    item_ids: list[str] = []
    numbered: dict[str, str] = {}  # the item id that each of the platform's numbers is stored as
    guest_digest: str | None = None  # of its buyer's id, if that is a guest's

    sold_at: float | None = None  # the latest time at which the platform called it sold
    undone_at: float | None = None
    refund_source: str | None = None  # sources give one refund different ids, so only one counts
    waiting_refunds: list[Refund] = []  # they came before the order did

    @property
    def is_undone(self) -> bool:
        return self.undone_at is not None and self.undone_at >= (self.sold_at or 0)

    def could_be(self, time: float | None, item_ids: Iterable[str]) -> bool:
        """Whether purchases under a like order id are of this order."""
        if self.time is None or time is None or abs(time - self.time) < SAME_ORDER_SECONDS:
            return True
        return not set(self.item_ids).isdisjoint(item_ids)

    def is_guest(self, user_id: str) -> bool:
        return digest(user_id) == self.guest_digest

    def note_guest(self, buyer: Buyer) -> None:
        if buyer.guest and buyer.ids == [buyer.guest]:
            self.guest_digest = digest(buyer.guest)

    def absorb(self, other: "OrderNote") -> None:
        """Take in the note of what turned out to be the same order."""
        self.names = list(dict.fromkeys([*self.names, *other.names]))
        self.platform = self.platform or other.platform
        self.sold_at = max(filter(None, (self.sold_at, other.sold_at)), default=None)
        self.undone_at = max(filter(None, (self.undone_at, other.undone_at)), default=None)
        self.refund_source = self.refund_source or other.refund_source
        if other.refund_source == self.refund_source:
            refunds = [*self.waiting_refunds, *other.waiting_refunds]
            self.waiting_refunds = list({refund.id: refund for refund in refunds}.values())

    @classmethod
    def of(cls, report: OrderReport) -> "OrderNote":
        return cls(
            names=list(report.names),
            platform=report.source if report.source in PLATFORMS else None,
            sold_at=report.changed_at if report.state == "sold" else None,
            undone_at=(report.changed_at or report.time) if report.state == "undone" else None,
            refund_source=report.source if report.refunds else None,
            waiting_refunds=list(report.refunds),
        )


def spellings(names: Iterable[str]) -> list[str]:
    """Shopify's exports write an order's number with a `#`, and many trackers without."""
    names = list(names)
    others = (name[1:] if name.startswith("#") else f"#{name}" for name in names)
    return list(dict.fromkeys([*names, *others]))


async def read_notes(mirror: Mirror, names: Iterable[str]) -> dict[str, OrderNote]:
    """By those of the names that have one."""
    texts = await mirror.read(ORDER_PREFIX + name for name in names)
    return {
        key.removeprefix(ORDER_PREFIX): OrderNote.model_validate_json(text)
        for key, text in texts.items()
    }


async def write_note(mirror: Mirror, note: OrderNote, now: float) -> None:
    text = note.model_dump_json(exclude_defaults=True)
    await mirror.write({ORDER_PREFIX + name: text for name in note.names}, now)
