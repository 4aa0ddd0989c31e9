"""Joining the ids under which different sources know one person."""

import re
from contextlib import suppress

from models.data.ids import GUEST_PREFIX
from service.store.errors import MergeConflictError
from service.store.orders.reports import Buyer
from service.store.users.rules import Users

GUEST_ID = re.compile(r"guest-[0-9a-f]{32}")  # as /sessions issues them
EMAIL_HASH = re.compile(r"[0-9a-f]{64}")
_CUSTOMER, _HASH, _GUEST, _ONE_ORDER = range(4)  # an id merges into one of a lower rank


async def owner_of(users: Users, user_id: str, now: float) -> str:
    return (await users.history(user_id, 0, now, follow=True)).merged_into or user_id


async def join_ids(users: Users, buyer: Buyer, time: float, now: float) -> bool:
    """Merge the buyer's ids into the first, but none that was erased since `time`.

    False if one already belongs to another person, as on a shared computer. It stays theirs.
    """
    ids = buyer.ids
    if len(ids) < 2 or (await users.erasure(ids[0])).covers(time):
        return True
    owner, is_sound = await owner_of(users, ids[0], now), True
    for other in ids[1:]:
        if await owner_of(users, other, now) == owner or (await users.erasure(other)).covers(time):
            continue
        try:
            await users.merge(other, owner, now)
        except MergeConflictError:
            is_sound = False
    return is_sound


async def is_erased(users: Users, buyer: Buyer, time: float, now: float) -> bool:
    """Whether the buyer was erased since `time`. If so, ids of theirs that were missed go too."""
    ids = buyer.ids
    if not ids or not (await users.erasure(ids[0])).covers(time):
        return False
    for other in ids[1:]:
        is_unclaimed = await owner_of(users, other, now) == other
        if is_unclaimed and not (await users.erasure(other)).covers(time):
            await users.erase(other, now)
    return True


def as_buyer(user_id: str, *, is_guest: bool = False) -> Buyer:
    """A stored id, of the kind that its form shows."""
    if is_guest or GUEST_ID.fullmatch(user_id) or user_id.startswith(GUEST_PREFIX):
        return Buyer(guest=user_id)
    return Buyer(email_hash=user_id) if EMAIL_HASH.fullmatch(user_id) else Buyer(user_id)


async def join_buyers(users: Users, stored: Buyer, reported: Buyer, now: float) -> None:
    """Two sources name one order's buyer. Two customers stay two: one may order for the other."""
    if not reported.ids:
        return
    stronger, weaker = sorted([stored, reported], key=_rank)
    if _rank(stronger) < _rank(weaker) or _rank(weaker) == _GUEST:
        owners = [await owner_of(users, one.ids[0], now) for one in (weaker, stronger)]
        if owners[0] != owners[1]:
            with suppress(MergeConflictError):
                await users.merge(weaker.ids[0], owners[1], now)


def _rank(buyer: Buyer) -> int:
    if buyer.customer or buyer.email_hash:
        return _CUSTOMER if buyer.customer else _HASH
    return _ONE_ORDER if buyer.ids[0].startswith(GUEST_PREFIX) else _GUEST
