"""From one shopper's events to the clicks and entries of their ledger."""

from dataclasses import dataclass, field, replace

from service.store.attribution.counts import Origin, cells_of
from service.store.attribution.ledger import Click, Entry, count_change
from service.store.attribution.ledgers import Draft
from service.store.attribution.list_ids import Described, fingerprint
from service.store.digests import digest
from service.store.users.followers import Recorded


@dataclass
class News:
    """What one request adds to one shopper's ledger."""

    received: float
    # Each with the mark that makes it count once, and the time until which that is kept.
    clicks: list[tuple[Click, str, float]] = field(default_factory=list)
    entries: list[tuple[Entry, bool]] = field(default_factory=list)  # each with `is_new`

    def add_entry(self, record: Recorded, day: str) -> None:
        event = record.event
        sold = event.event_type, event.order_id, event.quantity, event.price
        self.entries.append((Entry(*self._shared_fields(record), *sold, day), record.is_new))

    def add_click(self, record: Recorded, day: str, listed: Described, until: float) -> None:
        """A view is no click unless its list had the product, as far as the list's id can tell."""
        position, source = listed.find(record.product_id) or (None, listed.source_of_rest)
        if position or (source and record.in_catalogue):
            shown = listed.placement, listed.variant, source, position
            list_id = record.event.recommendation_id or ""
            click = Click(*self._shared_fields(record), list_id, *shown, day)
            self.clicks.append((click, f"{listed.serial}:{fingerprint(click.product_id):x}", until))

    def _shared_fields(self, record: Recorded) -> tuple[float, float, str, str, str | None]:
        event = record.event
        return event.timestamp, self.received, record.product_id, event.item_id, event.event_id

    def enter(self, draft: Draft, user_id: str, window: float) -> None:
        """Add it to the shopper's ledger, and count what that changes."""
        before = draft.ledgers[digest(user_id)]
        clicks = []
        for click, mark, until in self.clicks:
            if click.timestamp > before.erased_until:
                if is_first := draft.mark(mark, until):
                    origin = Origin(click.placement, click.variant, click.source)
                    draft.counts.add(click.day, cells_of(origin, click.product_id), "clicks", 1)
                clicks.append(click._replace(counted=is_first))
        # A duplicate is entered too, since a crash may have come between its two writes.
        entries = [
            entry
            for entry, is_new in self.entries
            if entry.timestamp > before.erased_until
            and (is_new or entry.timestamp > before.forgotten_until)
        ]
        after = before.joined(clicks, entries, window)
        if after is not before:
            count_change(draft.counts, before, after)
            draft.ledgers[digest(user_id)] = replace(after, user_id=user_id)
