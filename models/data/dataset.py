"""What a model trains on: events as row numbers, the products, and held-out examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from models.core.arrays import Floats, Ints, Mask
from models.data.descriptions import describe
from models.data.history import History, SeenRule
from models.data.influence import ordinary_events, votes_of
from models.data.tables import Item


@dataclass(frozen=True)
class EventLog:
    """Events sorted by user, then by time. User u owns the positions starts[u]:starts[u + 1]."""

    starts: Ints
    rows: Ints
    types: Ints
    times: Floats  # all zero when the shop's file has no times
    steps: Ints  # rises by one at each event, except within an order, whose lines are adjacent
    in_order: Mask  # the event has an order_id

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def user_count(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def users(self) -> Ints:
        """The user of each event."""
        return np.repeat(np.arange(self.user_count), np.diff(self.starts))

    @cached_property
    def context_ends(self) -> Ints:
        """Where each event's step begins. Only earlier events of its user may predict it."""
        return np.searchsorted(self.steps, self.steps)

    @cached_property
    def predictable(self) -> Ints:
        """The events that have something before them."""
        return np.flatnonzero(self.context_ends > self.starts[self.users])

    @cached_property
    def votes(self) -> Floats:
        """What each event adds to a count. A shopper's repeats share one vote."""
        return votes_of(self.users, self.rows, self.types, self.times)

    def with_ordinary_repeats(self) -> "EventLog":
        """Without the earliest events of a shopper who repeats more than ordinary ones do."""
        return self.select(ordinary_events(self.users, self.rows, self.types))

    def select(self, kept: Mask) -> "EventLog":
        """Users keep their numbers, also those who are left with no event."""
        return EventLog(
            starts=np.append(0, kept.cumsum())[self.starts],
            rows=self.rows[kept],
            types=self.types[kept],
            times=self.times[kept],
            steps=np.unique(self.steps[kept], return_inverse=True)[1],
            in_order=self.in_order[kept],
        )

    def between(self, start: int, end: int) -> History:
        return History(self.rows[start:end], self.types[start:end], self.times[start:end])

    def history(self, user: int) -> History:
        return self.between(self.starts[user], self.starts[user + 1])


@dataclass(frozen=True, slots=True)
class ValidationExample:
    """A user's training events, and the held-out products that came next."""

    user: int
    history: History
    targets: Ints
    weight: float = 1.0
    # The two clocks, as seconds after the history's last event: when the request comes, and when
    # the data that the answering bundle was trained on ends, which may be earlier than that event.
    idle: float = 0.0
    data_lead: float = 0.0


@dataclass(frozen=True)
class TrainingData:
    """All that a model's trainer is given."""

    log: EventLog
    size: int  # rows below this have events, if only held-out ones; id models cover just these
    products: Sequence[tuple[Item, ...]]  # every row's variants; none if the catalogue lacks it
    validation: Sequence[ValidationExample]  # shuffled; empty for a refit or a tiny shop
    hidden: Mask  # rows that the text model must not train on, and the ranker sees as new
    exclude_seen: SeenRule
    ordered: bool = True  # false when the order of a user's events means nothing
    text_attributes: Sequence[str] = ()  # the item attributes that descriptions include
    text_vectors: Floats | None = None  # every row, once the text model has trained

    @cached_property
    def descriptions(self) -> list[str]:
        """Every row's text."""
        return [describe(variants, self.text_attributes) for variants in self.products]

    @cached_property
    def counts(self) -> Floats:
        """The votes for each row below `size`."""
        return np.bincount(self.log.rows, self.log.votes, self.size).astype(np.float64)

    @cached_property
    def attributes(self) -> csr_array:
        """Rows below `size` by the brands, categories and tags that tell products apart."""
        columns: dict[tuple[str, str], int] = {}
        pairs = [
            (row, columns.setdefault(attribute, len(columns)))
            for row, variants in enumerate(self.products[: self.size])
            for attribute in dict.fromkeys(a for item in variants for a in _attributes(item))
        ]
        rows, positions = np.array(pairs, np.int64).reshape(-1, 2).T
        ones = np.ones(len(rows), np.float32)
        matrix = csr_array((ones, (rows, positions)), shape=(self.size, len(columns)))
        holders = np.bincount(positions, minlength=len(columns))
        return matrix[:, np.flatnonzero((holders > 1) & (holders < self.size))]


def _attributes(item: Item) -> list[tuple[str, str]]:
    found = [("tag", tag) for tag in item.tags]
    if item.brand:
        found.append(("brand", item.brand.casefold()))
    for path in item.categories:
        levels = [level.strip() for level in path.split(">")]
        found += [("category", " > ".join(levels[: depth + 1])) for depth in range(len(levels))]
    return found
