"""One shopper's clicks, carts and sales, and what they add to the reports.

What a ledger adds is a function of its entries. So whatever comes, in whatever order, be it a
duplicate, a late click, a refund or a merge, the totals move by the ledger's share after it less
its share before.
"""

import json
import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeVar

from models.data.undoing import units_left
from service.store.attribution.counts import (
    MONEY_UNITS,
    SHOP,
    Cell,
    Counts,
    Measure,
    Origin,
    cells_of,
)

T = TypeVar("T")

# A ledger is read and written whole, so these bound what one shopper's event can cost.
MAX_CLICKS = MAX_CARTS = 500
MAX_SALES = 2000
MAX_LINE_VALUE = 1e11  # keeps the sums within 64 bits, whatever price and quantity are sent
SALE_TYPES = ("purchase", "refund")


class Click(NamedTuple):
    timestamp: float
    received: float
    product_id: str
    item_id: str
    event_id: str | None
    list_id: str
    placement: str
    variant: str
    source: str
    position: int | None
    day: str
    counted: bool = False  # it was the first on this list and product

    @property
    def identity(self) -> tuple[object, ...]:
        return self.list_id, self.item_id, self.event_id


class Entry(NamedTuple):
    """A cart or a purchase, or a removal or a refund."""

    timestamp: float
    received: float
    product_id: str
    item_id: str
    event_id: str | None
    event_type: str
    order_id: str | None
    quantity: float | None
    price: float | None
    # The day and the credit are kept, so that what was counted is what a refund takes back, even
    # if the settings have changed or the click is forgotten.
    day: str
    clicked_at: float | None = None
    origin: list[str] | None = None  # an Origin, if it is credited

    @property
    def order_key(self) -> str:
        """Purchases of one instant that have no order id are one order."""
        return self.order_id or f"@{self.timestamp!r}"

    def identities(self) -> list[tuple[object, ...]]:
        """It repeats an entry that shares one of these, just as in the shopper's history."""
        kind = self.event_type, self.item_id
        if self.event_type not in ("cart", "purchase"):
            return [(*kind, self.order_id, self.event_id)]
        ids = ("event", self.event_id), ("order", self.order_id)
        return [(*kind, *named) for named in ids if named[1] is not None]


class Order(NamedTuple):
    """Net of refunds."""

    key: str  # as `Entry.order_key`
    timestamp: float
    revenue: float


class Share(NamedTuple):
    """Something that counts once in each of the cells that its products were credited to."""

    day: str
    measure: Measure
    credits: frozenset[tuple[Origin, str]]


@dataclass(frozen=True)
class Ledger:
    user_id: str = ""
    clicks: Sequence[Click] = ()  # both oldest first
    entries: Sequence[Entry] = ()
    # An entry of this time was dropped to make room, so a duplicate up to it may have counted.
    forgotten_until: float = -math.inf
    # These two catch an event that was on its way during a merge or an erasure.
    moved_to: str | None = None
    erased_until: float = -math.inf

    @classmethod
    def from_text(cls, text: str) -> Self:
        if not text:
            return cls()
        user_id, clicks, entries, *rest = json.loads(text)
        return cls(user_id, [Click(*c) for c in clicks], [Entry(*e) for e in entries], *rest)

    def to_text(self) -> str:
        return json.dumps(list(vars(self).values()), ensure_ascii=False, separators=(",", ":"))

    @property
    def size(self) -> int:
        return len(self.clicks) + len(self.entries)

    def order_ids(self) -> set[str]:
        return {e.order_id for e in self.entries if e.event_type == "purchase" and e.order_id}

    def joined(self, clicks: Iterable[Click], entries: Iterable[Entry], window: float) -> Self:
        """With those that it lacks, and their products credited anew to clicks within `window`."""
        new_clicks = _fresh(self.clicks, clicks, lambda click: [click.identity])
        new_entries = _fresh(self.entries, entries, Entry.identities)
        if not new_clicks and not new_entries:
            return self
        all_clicks = sorted([*self.clicks, *new_clicks], key=lambda click: click.timestamp)
        touched = {c.product_id for c in new_clicks} | {e.product_id for e in new_entries}
        candidates = defaultdict(list)
        for click in all_clicks:
            if click.product_id in touched:
                candidates[click.product_id].append(click)
        credited = [
            _credited(entry, candidates[entry.product_id], window)
            if entry.product_id in candidates
            else entry
            for entry in sorted([*self.entries, *new_entries], key=lambda entry: entry.timestamp)
        ]
        return replace(self, clicks=all_clicks, entries=credited)

    def with_products(self, products: Mapping[str, str], window: float) -> Self:
        """With the entries of these item ids under their products, unless they are credited."""

        def renamed(entry: Entry) -> Entry:
            product_id = products.get(entry.item_id, entry.product_id)
            if entry.origin or product_id == entry.product_id:
                return entry
            clicks = [click for click in self.clicks if click.product_id == product_id]
            return _credited(entry._replace(product_id=product_id), clicks, window)

        return replace(self, entries=list(map(renamed, self.entries)))

    def without(self, unwanted: Callable[[Click | Entry], bool]) -> Self:
        clicks = [click for click in self.clicks if not unwanted(click)]
        entries = [entry for entry in self.entries if not unwanted(entry)]
        if len(clicks) + len(entries) == self.size:
            return self
        return replace(self, clicks=clicks, entries=entries)

    def capped(self) -> Self:
        """Without the oldest of each kind past its cap."""
        sales = [e for e in self.entries if e.event_type in SALE_TYPES]
        carts = [e for e in self.entries if e.event_type not in SALE_TYPES]
        dropped = [*sales[:-MAX_SALES], *carts[:-MAX_CARTS]]
        if not dropped and len(self.clicks) <= MAX_CLICKS:
            return self
        gone = set(map(id, dropped))
        return replace(
            self,
            clicks=self.clicks[-MAX_CLICKS:],
            entries=[entry for entry in self.entries if id(entry) not in gone],
            forgotten_until=max([self.forgotten_until, *(entry.timestamp for entry in dropped)]),
        )

    def orders(self) -> list[Order]:
        return [
            Order(key, lines[0][0].timestamp, sum(value for _, value in lines) / MONEY_UNITS)
            for key, lines in _orders(self._standing()).items()
        ]

    def shares(self) -> Counter[Share]:
        """Its part in the totals, but for its clicks. A share with no credits is the shop's."""
        shares: Counter[Share] = Counter()
        standing = list(self._standing())
        for entry, _ in standing:
            if entry.event_type == "cart" and entry.origin:
                shares[Share(entry.day, "carts", _credits([entry]))] += 1
        for lines in _orders(standing).values():
            day = lines[0][0].day
            shares[Share(day, "orders", _credits([]))] += 1
            shares[Share(day, "revenue", _credits([]))] += sum(value for _, value in lines)
            if credited := [(entry, value) for entry, value in lines if entry.origin]:
                shares[Share(day, "orders", _credits(entry for entry, _ in credited))] += 1
                for entry, value in credited:
                    shares[Share(day, "revenue", _credits([entry]))] += value
        return shares

    def _standing(self) -> Iterator[tuple[Entry, float]]:
        """The carts and purchases that were not undone, with the units that remain."""
        left = units_left(self.entries)
        for position, entry in enumerate(self.entries):
            if units := left.get(position, entry.quantity or 1):
                yield entry, units


def count_change(counts: Counts, before: Ledger, after: Ledger) -> None:
    """Add what turns the one ledger's shares into the other's."""
    # Only the items and orders of the entries that differ need counting; the rest would cancel.
    shared = set(map(id, before.entries)) & set(map(id, after.entries))
    differing = [entry for entry in (*before.entries, *after.entries) if id(entry) not in shared]
    items, orders = {e.item_id for e in differing}, {e.order_key for e in differing}

    def shares(ledger: Ledger) -> Counter[Share]:
        near = [e for e in ledger.entries if e.item_id in items or e.order_key in orders]
        return Ledger(entries=near).shares()

    change = shares(after)
    change.subtract(shares(before))
    for (day, measure, credits), amount in change.items():
        if amount:
            cells = {cell for credit in credits for cell in cells_of(*credit)}
            counts.add(day, cells or [Cell(SHOP)], measure, amount)


def _fresh(
    known: Sequence[T], offered: Iterable[T], identities: Callable[[T], list[tuple[object, ...]]]
) -> list[T]:
    offered, fresh = list(offered), []
    taken = {identity for one in known for identity in identities(one)} if offered else set()
    for one in offered:
        if taken.isdisjoint(identities(one)):
            taken.update(identities(one))
            fresh.append(one)
    return fresh


def _credited(entry: Entry, clicks: Sequence[Click], window: float) -> Entry:
    """With the last of the clicks that came before it, unless it has a later one already."""
    # A time in whole seconds was probably cut to them, and stands for that whole second.
    latest = entry.timestamp + (0.999_999 if entry.timestamp % 1 == 0 else 0)
    before = bisect_right(clicks, latest, key=lambda click: click.timestamp)
    if not before or entry.event_type not in ("cart", "purchase"):
        return entry
    click = clicks[before - 1]
    if click.timestamp < max(entry.timestamp - window, entry.clicked_at or -math.inf):
        return entry
    origin = [click.placement, click.variant, click.source]
    return entry._replace(clicked_at=click.timestamp, origin=origin)


def _credits(entries: Iterable[Entry]) -> frozenset[tuple[Origin, str]]:
    return frozenset((Origin(*e.origin), e.product_id) for e in entries if e.origin)


def _orders(standing: Iterable[tuple[Entry, float]]) -> dict[str, list[tuple[Entry, int]]]:
    """Each order's lines, oldest first, with their values in `MONEY_UNITS`."""
    orders = defaultdict(list)
    for entry, units in standing:
        if entry.event_type == "purchase":
            value = round(min((entry.price or 0) * units, MAX_LINE_VALUE) * MONEY_UNITS)
            orders[entry.order_key].append((entry, value))
    return orders
