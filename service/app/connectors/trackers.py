"""Stores what Segment's and GA4's messages say. Both name events, shoppers and products alike."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from models.core.errors import DataError
from models.data.event_types import canonical_type, is_known_name, needs_no_item, spelling_key
from models.data.ids import GUEST_PREFIX, customer_id
from models.data.readers.times import parse_time
from models.data.tables import SentType
from service.app.connectors import payloads
from service.app.connectors.orders import join_buyer, platform_buyer, record_order
from service.app.connectors.payloads import Cause, Payload, UnusableError, parse
from service.app.events import record_events
from service.pacing import Pace
from service.settings.connectors import Connector
from service.store.digests import digest
from service.store.orders.buyers import EMAIL_HASH
from service.store.orders.recording import line_item_id
from service.store.orders.reports import Buyer, Line, OrderReport, Refund
from service.store.users.protocol import Event
from service.worker.worker import Worker

LOG_IN = "login"  # GA4's name, which Segment's identify and alias calls are given too
MAX_PRODUCTS = 1000  # in one message
_MESSAGES_AT_ONCE = 100  # a few milliseconds of parsing, after which other requests get a turn
_CANCELLED = spelling_key("Order Cancelled")  # it may list products, but it undoes them all
_PLAIN_NAME = re.compile(r"[\w .:-]{1,60}")  # so no e-mail address
_LIKE_A_CUSTOMER = re.compile(rf"\d+|{EMAIL_HASH.pattern}|{GUEST_PREFIX}.*")
_ANONYMOUS_PREFIX = "anonymous:"
_WITHOUT_UNITS = ("view", "wishlist", "impression")

# From a message to the fields of `Message` and `Product`, once for each of its products.
Reader = Callable[[dict[str, Any]], list[dict[str, str]]]


def _seconds(value: str) -> float:
    try:
        return parse_time(value)
    except DataError:
        raise ValueError from None


Id = Annotated[str, Field(max_length=256)]


class Message(Payload):
    event_type: Id
    timestamp: Annotated[float, BeforeValidator(_seconds)] | None = None
    user_id: Id | None = None
    guest_id: Id | None = None
    previous_id: Id | None = None
    email: Id | None = None
    order_id: Id | None = None
    event_id: Id | None = None


class Product(Payload):
    item_id: Id | None = None
    sku: Id | None = None
    quantity: float | None = Field(None, ge=0)
    price: float | None = Field(None, ge=0)
    recommendation_id: Id | None = None

    @property
    def line(self) -> Line:
        """The SKU comes first, since it names the variant."""
        return Line(tuple(filter(None, (self.sku, self.item_id))), self.quantity, self.price)


@dataclass
class Outcome:
    """What became of a request's messages."""

    used: int = 0
    ignored: int = 0  # such as page views, which say nothing of a product
    unusable: list[UnusableError] = field(default_factory=list)


async def receive(
    worker: Worker, connector: Connector, messages: Sequence[Any], read: Reader
) -> Outcome:
    """Store the messages that can be used, and count them all. Sending them again is harmless."""
    outcome = Outcome()
    async for part in Pace(_MESSAGES_AT_ONCE).slices(messages):
        batch = _Batch(worker, connector, read)
        for message in part:
            try:
                if await batch.add(message):
                    outcome.used += 1
                else:
                    outcome.ignored += 1
            except UnusableError as error:
                outcome.unusable.append(error)
        await batch.flush()
    payloads.count_used(worker, connector, outcome.used)
    payloads.count_ignored(worker, connector, outcome.ignored)
    for fault in outcome.unusable:
        payloads.count_unusable(worker, connector, fault)
    return outcome


class _Batch:
    """Stores log-ins and orders as they come, and gathers the other events for one write."""

    def __init__(self, worker: Worker, connector: Connector, read: Reader) -> None:
        self._worker, self._connector, self._read = worker, connector, read
        self._joined: dict[Buyer, bool] = {}
        self._events: list[Event] = []
        self._now = time.time()

    async def add(self, given: Any) -> bool:
        """False for a message that is ignored."""
        if not isinstance(given, dict):
            raise UnusableError(Cause.BAD_FIELD, "a message is not an object")
        rows = self._read(given)
        if len(rows) > MAX_PRODUCTS:
            raise UnusableError(Cause.BAD_FIELD, f"a message has over {MAX_PRODUCTS:,} products")
        message = parse(Message, rows[0])
        name, moment = message.event_type, message.timestamp or self._now
        buyer = self._buyer(message)
        is_sound = await self._join(buyer, moment)
        if name == LOG_IN:
            return await self._log_in(message, buyer, moment, is_sound)
        if not is_known_name(name):
            raise UnusableError(Cause.UNKNOWN_TYPE, name if _PLAIN_NAME.fullmatch(name) else "")
        if (kind := canonical_type(name)) is None:
            return False
        # A view's price is never stored, so one such as "$5" must not cost the view.
        unread = dict.fromkeys(("price", "quantity") if kind in _WITHOUT_UNITS else ())
        products = [parse(Product, row | unread) for row in rows]
        if kind == "impression":
            return self._add_impressions(message, products, buyer)
        named = [product for product in products if product.line.names]
        if kind == "refund" and (named or not any(product.quantity for product in products)):
            await self._refund(message, named, buyer, moment)
        elif not named and needs_no_item(name):
            return False
        elif not (products := [product for product in named if product.quantity != 0]):
            raise UnusableError(Cause.NO_ITEM, name)
        elif kind == "purchase":
            await self._sell(message, products, buyer, moment)
        else:
            self._add_events(message, kind, products, buyer)
        return True

    async def flush(self) -> None:
        if self._events:
            await record_events(self._worker, self._events, self._now)
            self._events = []

    def _buyer(self, message: Message) -> Buyer:
        buyer = platform_buyer(self._worker.settings, message.user_id, message.email)
        is_order = is_known_name(name := message.event_type) and canonical_type(name) == "purchase"
        if not (buyer.customer or is_order):  # anyone can type any address into a form
            buyer = Buyer()
        guest = None if message.guest_id == message.user_id else _guest_id(message.guest_id)
        return buyer._replace(guest=guest)

    async def _join(self, buyer: Buyer, moment: float) -> bool:
        if len(buyer.ids) > 1 and buyer not in self._joined:
            self._joined[buyer] = await join_buyer(self._worker, buyer, moment)
        return self._joined.get(buyer, True)

    async def _log_in(self, message: Message, buyer: Buyer, moment: float, is_sound: bool) -> bool:
        if not buyer.ids:
            raise UnusableError(Cause.NO_USER, "a log-in")
        if buyer.customer and message.previous_id:
            previous = platform_buyer(self._worker.settings, message.previous_id, None).customer
            is_sound &= await self._join(Buyer(buyer.customer, guest=previous), moment)
        if not is_sound:
            raise UnusableError(Cause.MERGE_CONFLICT)
        return buyer.customer is not None

    async def _sell(
        self, message: Message, products: list[Product], buyer: Buyer, moment: float
    ) -> None:
        # Without any of these, nothing would tell a repeat from another order.
        order_id = message.order_id or _own_id(message, products)
        if order_id is None:
            raise UnusableError(Cause.BAD_FIELD, "the order's id is missing")
        lines = [product.line for product in products]
        report = OrderReport(self._connector, [order_id], moment, buyer, lines, "sold")
        await self.flush()  # a cart of the same instant must stay before its purchase
        await record_order(self._worker, report)

    async def _refund(
        self, message: Message, products: list[Product], buyer: Buyer, moment: float
    ) -> None:
        if message.order_id is None:
            raise UnusableError(Cause.BAD_FIELD, "the order's id is missing")
        # It names no buyer, since a refund is often sent under the id of whoever made it.
        report = OrderReport(self._connector, [message.order_id], moment)
        if not products or spelling_key(message.event_type) == _CANCELLED:
            report = replace(report, state="undone")
        else:
            lines = [product.line for product in products if product.quantity != 0]
            refund_id = _own_id(message, products) or digest(repr(lines))
            report = replace(report, refunds=[Refund(refund_id, moment, lines)])
        await record_order(self._worker, report)

    def _add_events(
        self, message: Message, kind: SentType, products: list[Product], buyer: Buyer
    ) -> None:
        if not buyer.ids:
            raise UnusableError(Cause.NO_USER, message.event_type)
        catalogue = self._worker.serving.recommender.catalogue
        blank = self._blank_event(message, kind, buyer)._replace(
            event_id=_own_id(message, products)
        )
        self._events += [
            blank._replace(
                item_id=line_item_id(product.line, catalogue),
                quantity=product.quantity,
                price=product.price,
                recommendation_id=product.recommendation_id,
            )
            for product in products
        ]

    def _add_impressions(self, message: Message, products: list[Product], buyer: Buyer) -> bool:
        """Only a list that Tandem made has an id."""
        lists = {product.recommendation_id for product in products} - {None}
        blank = self._blank_event(message, "impression", buyer)
        self._events += [blank._replace(recommendation_id=list_id) for list_id in lists]
        return bool(lists)

    def _blank_event(self, message: Message, kind: SentType, buyer: Buyer) -> Event:
        user_id = next(iter(buyer.ids), "")
        return Event(user_id, "", kind, message.event_type, message.timestamp or self._now)


def _guest_id(given: str | None) -> str | None:
    """It comes from a cookie. A shopper who sets that to a customer's id must not become them."""
    guest = customer_id(given, email_key=None)
    return _ANONYMOUS_PREFIX + guest if guest and _LIKE_A_CUSTOMER.fullmatch(guest) else guest


def _own_id(message: Message, products: list[Product]) -> str | None:
    """GA4's events have no ids, but two with the same time and content are one."""
    if message.event_id or message.timestamp is None:
        return message.event_id
    return digest("".join(part.model_dump_json() for part in (message, *products)))
