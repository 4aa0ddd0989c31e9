"""Events may call an item by any of its names. They are stored under its own id."""

from collections.abc import Iterable, Sequence

from models.data.catalogue import Catalogue
from service.store.connections.redis import for_each
from service.store.users.protocol import Event, Listing, User
from service.store.users.rules import Users

_WHOLE_HISTORY = 1_000_000  # events


def listing_in(catalogue: Catalogue, shop_id: str) -> Listing:
    """A whole product has a price only if its variants agree on one."""
    row = catalogue.row(shop_id)
    if row is None:
        return Listing(shop_id, None, False)
    item = catalogue.item(catalogue.resolve(shop_id))
    prices = {item.price} if item else {variant.price for variant in catalogue.variants(row)}
    return Listing(catalogue.product_id(row), prices.pop() if len(prices) == 1 else None)


async def whole_history(users: Users, user_id: str, now: float) -> User:
    return await users.history(user_id, _WHOLE_HISTORY, now, follow=True)


async def with_own_ids(
    users: Users, events: Iterable[Event], catalogue: Catalogue, now: float, *, check_views: bool
) -> list[Event]:
    """The events with each alias resolved.

    An event that came before its alias did is stored as it was sent. Its repeat, refund or removal
    takes the same name, or it would miss. Finding that out costs a read of the shopper's history,
    which is too much for a live view.
    """
    events = [event._replace(item_id=catalogue.resolve(event.item_id)) for event in events]

    def may_follow_alias(event: Event) -> bool:
        if not _identities(event) or (event.event_type == "view" and not check_views):
            return False
        row = catalogue.row(event.item_id)
        return row is not None and any(item.aliases for item in catalogue.variants(row))

    user_ids = list({event.user_id for event in events if may_follow_alias(event)})
    if not user_ids:
        return events
    histories = await for_each(lambda user_id: whole_history(users, user_id, now), user_ids)
    stored_names = {
        (user_id, own_id, identity): event.item_id
        for user_id, user in zip(user_ids, histories, strict=True)
        for event in (*user.undone, *user.events)
        for own_id in [catalogue.resolve(event.item_id)]
        for identity in _identities(event, is_stored=True)
    }

    def respelt(event: Event) -> Event:
        keys = ((event.user_id, event.item_id, identity) for identity in _identities(event))
        name = next(filter(None, map(stored_names.get, keys)), event.item_id)
        return event._replace(item_id=name)

    return list(map(respelt, events))


def _identities(event: Event, *, is_stored: bool = False) -> Sequence[tuple[str, object]]:
    """A new event and a stored one of the same item belong together if they share one of these."""
    about_cart = event.event_type == ("cart" if is_stored else "remove_from_cart")
    named = ("event", event.event_id), ("order", event.order_id), ("cart", about_cart)
    return [identity for identity in named if identity[1]]
