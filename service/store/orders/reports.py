"""What one payload says of an order, in terms that no vendor owns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from models.data.statuses import OrderState


class Buyer(NamedTuple):
    """The ids of one person. The first that is given owns their history."""

    customer: str | None = None
    email_hash: str | None = None
    guest: str | None = None

    @property
    def ids(self) -> list[str]:
        return list(dict.fromkeys(filter(None, self)))


class Line(NamedTuple):
    names: Sequence[str | None]  # of its item, the most trusted first
    quantity: float | None = None
    price: float | None = None  # paid for one unit
    number: str | None = None  # a platform's own for the item, which outlasts its other names


class Refund(NamedTuple):
    """Of some of an order's units."""

    id: str | None
    time: float
    lines: Sequence[Line]


@dataclass(frozen=True)
class OrderReport:
    source: str  # the connector
    names: Sequence[str]  # the order's ids; a new order is stored under the first
    time: float  # when it was placed, or else when this was reported
    buyer: Buyer = Buyer()  # noqa: RUF009 (it is immutable)
    lines: Sequence[Line] = ()
    state: OrderState | None = None  # None if the payload does not say
    # When the state was last seen to hold. Only a platform knows that, so only it can say that a
    # cancelled order stands again.
    changed_at: float | None = None
    refunds: Sequence[Refund] = ()
