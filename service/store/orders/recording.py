"""From a connector's report of an order to the events that the store still lacks."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from models.data.catalogue import Catalogue
from models.data.ids import GUEST_PREFIX
from models.data.undoing import REINSTATED, WHOLE_ORDER
from service.store.item_names import listing_in, whole_history
from service.store.orders import buyers
from service.store.orders.notes import PLATFORMS, OrderNote, read_notes, spellings, write_note
from service.store.orders.reports import Line, OrderReport
from service.store.store import Store
from service.store.users.protocol import Event

LEASE_WAIT = 3  # seconds; within the 5 that Shopify waits for an answer
_INSTANT = 0.001  # seconds


async def record(store: Store, catalogue: Catalogue, report: OrderReport, now: float) -> None:
    """Store what is new in the report. Any reports, in any order, leave the same sales standing.

    The note is written last, so sending a report again finishes one that was interrupted.
    """
    if await buyers.is_erased(store.users, report.buyer, report.time, now):
        return
    await buyers.join_ids(store.users, report.buyer, report.time, now)
    async with store.mirror.leased(spellings(report.names), LEASE_WAIT):
        note = await _find_note(store, catalogue, report, now)
        before = note.model_copy(deep=True)
        note.absorb(OrderNote.of(report))
        if user_id := await _buyer(store, note, report, now):
            stored = await _events_of(store, user_id, note.order_id or report.names[0], now)
            events = _new_events(note, report, user_id, stored, catalogue)
            await store.users.add(events, now, catalogue=partial(listing_in, catalogue))
        if note != before:
            await write_note(store.mirror, note, now)


async def buyers_of(store: Store, names: Sequence[str]) -> list[str]:
    """Of those of the orders that a connector has stored."""
    notes = await read_notes(store.mirror, names)
    stored = [note.order_id for note in notes.values() if note.order_id]
    return list((await store.attribution.buyers(stored)).values())


async def _find_note(
    store: Store, catalogue: Catalogue, report: OrderReport, now: float
) -> OrderNote:
    """What connectors have said of the order, or else what a file or the backend has."""
    names = spellings(report.names)
    time = report.time if report.lines else None
    item_ids = [line_item_id(line, catalogue) for line in report.lines]

    def is_same(name: str, note: OrderNote) -> bool:
        if name in report.names:
            return True
        is_foreign = report.source in PLATFORMS and note.platform not in (None, report.source)
        return not is_foreign and note.could_be(time, item_ids)

    notes = await read_notes(store.mirror, names)
    found = [note for name, note in notes.items() if is_same(name, note)]
    if not any(note.order_id for note in found):
        rejected = {note.order_id for note in notes.values()}
        for name, user_id in (await store.attribution.buyers(names)).items():
            events = await _events_of(store, user_id, name, now)
            if name not in rejected and (bought := _purchases(events)):
                own_ids = [catalogue.resolve(event.item_id) for event in bought]
                note = OrderNote(
                    names=[name], order_id=name, time=bought[0].timestamp, item_ids=own_ids
                )
                if note.could_be(time, item_ids):
                    found.append(note)
    first, *others = sorted(found, key=lambda note: note.order_id is None) or [OrderNote()]
    for other in others:
        first.absorb(other)
    return first


async def _buyer(store: Store, note: OrderNote, report: OrderReport, now: float) -> str | None:
    """Whose history the order is in. None while it is no sale, and once its buyer is erased."""
    if note.order_id is None:
        if report.state != "sold" or not report.lines:
            return None
        note.note_guest(report.buyer)
        return next(iter(report.buyer.ids), GUEST_PREFIX + report.names[0])
    user_id = (await store.attribution.buyers([note.order_id])).get(note.order_id)
    if user_id:
        stored = buyers.as_buyer(user_id, is_guest=note.is_guest(user_id))
        await buyers.join_buyers(store.users, stored, report.buyer, now)
    return user_id


async def _events_of(store: Store, user_id: str, order_id: str, now: float) -> list[Event]:
    user = await whole_history(store.users, user_id, now)
    return [event for event in (*user.events, *user.undone) if event.order_id == order_id]


def _new_events(
    note: OrderNote, report: OrderReport, user_id: str, stored: list[Event], catalogue: Catalogue
) -> list[Event]:
    """Also brings the note up to date."""
    if note.order_id is None:
        note.order_id, note.source, note.time = report.names[0], report.source, report.time
    blank = Event(user_id, WHOLE_ORDER, "refund", "refund", report.time, note.order_id)
    bought = [event.item_id for event in _purchases(stored)]
    events: list[Event] = []
    # Another source may call the same lines by names that nothing joins, so the first one's stand.
    if report.state == "sold" and report.source == note.source:
        sale = blank._replace(event_type="purchase", event_name="purchase")
        item_id_of = partial(_stored_id, note, bought, catalogue)
        events += _line_events(sale, report.lines, item_id_of)
        note.numbered |= {line.number: item_id_of(line) for line in report.lines if line.number}
        bought += [event.item_id for event in events]
        note.item_ids = sorted({*note.item_ids, *map(catalogue.resolve, bought)})
    for refund in note.waiting_refunds:
        refunding = blank._replace(timestamp=refund.time, event_id=refund.id)
        item_id_of = partial(_refunded_id, note, bought, catalogue)
        events += _line_events(refunding, refund.lines, item_id_of)
    note.waiting_refunds = []
    return [*events, *_change_of_state(note, blank, stored)]


def _change_of_state(note: OrderNote, refund: Event, stored: Iterable[Event]) -> Iterator[Event]:
    """The refund of the whole order, or the taking back of one, where the history lacks it."""
    whole = [event for event in stored if event.item_id == WHOLE_ORDER]
    last = max(whole, key=lambda event: event.timestamp, default=None)
    was_undone = last is not None and last.quantity != REINSTATED
    if note.undone_at is not None and note.is_undone != was_undone:
        time = max(note.undone_at, note.sold_at or 0, last.timestamp + _INSTANT if last else 0)
        refund = refund._replace(timestamp=time, event_id=f"state-{len(whole)}" if whole else None)
        if note.is_undone:
            yield refund
        else:
            yield refund._replace(event_name="reinstated", quantity=REINSTATED)


def _line_events(
    blank: Event, lines: Iterable[Line], item_id_of: Callable[[Line], str]
) -> Iterator[Event]:
    """An order has one event for each item, so the lines of one item are summed."""
    by_item = defaultdict(list)
    for line in lines:
        if item_id := item_id_of(line):
            by_item[item_id].append(line)
    for item_id, same in by_item.items():
        quantity, price = same[0].quantity, same[0].price
        if len(same) > 1:
            quantity = sum(line.quantity or 1 for line in same)
            paid = [line.price * (line.quantity or 1) for line in same if line.price is not None]
            price = sum(paid) / quantity if len(paid) == len(same) else None
        yield blank._replace(item_id=item_id, quantity=quantity, price=price)


def _purchases(events: Iterable[Event]) -> list[Event]:
    return [event for event in events if event.event_type == "purchase"]


def line_item_id(line: Line, catalogue: Catalogue) -> str:
    """The item that the line names, or else the product, or else its first name as it is."""
    ids = [catalogue.resolve(name) for name in line.names if name]
    ids.sort(key=lambda name: (catalogue.item(name) is None, catalogue.row(name) is None))
    return ids[0] if ids else ""


def _stored_id(note: OrderNote, bought: Sequence[str], catalogue: Catalogue, line: Line) -> str:
    """The name that the order already has for the line's item, or else `line_item_id`."""
    if line.number in note.numbered:
        return note.numbered[line.number]
    item_id = line_item_id(line, catalogue)
    for name in bought:
        if catalogue.resolve(name) == item_id:
            return name
    unknown = (name for name in bought if name in line.names and catalogue.row(name) is None)
    return next(unknown, item_id)


def _refunded_id(note: OrderNote, bought: Sequence[str], catalogue: Catalogue, line: Line) -> str:
    """One source may have named the product, where another names its variant."""
    item_id = _stored_id(note, bought, catalogue, line)
    row = catalogue.row(item_id)
    if item_id in bought or row is None:
        return item_id
    is_variant = catalogue.item(item_id) is not None
    for name in bought:
        if catalogue.row(name) == row and not (is_variant and catalogue.item(name)):
            return name
    return item_id
