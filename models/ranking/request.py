"""What the Recommender is asked, and what it answers, in the shop's own ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from models.algorithms.registry import AUTO, selectable_names
from models.data.history import SeenRule
from models.data.tables import EventType, Item
from models.ranking.live_counts import LiveCounts

if TYPE_CHECKING:
    ModelName = str
else:
    ModelName = Literal[*selectable_names()]
Merge = Literal["sum", "confidence"]
PERSONAL = "personal"  # the strategy that lists what a model predicts for a history


@dataclass(frozen=True, slots=True)
class Entry:
    """One event of a history. Without a type it has the bundle's usual one; without a time, now."""

    item_id: str
    event_type: EventType | None = None
    timestamp: float | None = None
    order_id: str | None = None


@dataclass(frozen=True, slots=True)
class Filter:
    """Fields combine with AND, and the values of one field with OR. An empty field passes all."""

    categories: Sequence[str] = ()
    brands: Sequence[str] = ()
    tags: Sequence[str] = ()
    item_ids: Sequence[str] = ()
    min_price: float | None = None
    max_price: float | None = None
    only_cold: bool = False


@dataclass(frozen=True, slots=True)
class Query:
    """A request for one list."""

    now: float
    history: Sequence[Entry] = ()  # oldest first
    k: int = 10
    model: str = AUTO
    merge: str = "sum"  # a Merge; or, for evaluation, a stream's name for that stream alone
    exclude: Sequence[str] = ()
    exclude_seen: SeenRule | Literal["auto"] = "auto"
    filter: Filter = Filter()
    explain: bool = False
    strategy: str = PERSONAL
    item_ids: Sequence[str] = ()  # the page's product, or a cart
    live_counts: LiveCounts | None = None
    # Training asks about the past, and must not know of events that a bundle would not have had.
    data_until: float | None = None


@dataclass(frozen=True, slots=True)
class Reason:
    """The history item that counted most, if any did, and the signals, strongest first."""

    item_id: str | None
    signals: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Recommendation:
    item: Item  # an eligible variant of the product
    score: float
    source: str
    streams: tuple[str, ...] = ()
    is_cold: bool = False
    reason: Reason | None = None


@dataclass(frozen=True, slots=True)
class Answer:
    model: str
    items: list[Recommendation]
    unknown_items: list[str]
