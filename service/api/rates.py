"""Rate limits for browsers, and the address that a request really came from."""

import math
from collections import OrderedDict
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from starlette.exceptions import HTTPException

MAX_CALLERS = 100_000


class RateLimit:
    """A token bucket for each caller, which holds a minute's worth."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._full_at: OrderedDict[str, float] = OrderedDict()

    def spend(self, caller: str, cost: int, now: float) -> None:
        full_at = max(self._full_at.get(caller, now), now) + cost * 60 / self._per_minute
        if (wait := full_at - now - 60) > 1e-6:
            raise HTTPException(
                429,
                f"over the limit of {self._per_minute} requests and events a minute",
                {"Retry-After": str(math.ceil(wait))},
            )
        self._full_at[caller] = full_at
        self._full_at.move_to_end(caller)
        if len(self._full_at) > MAX_CALLERS:
            self._full_at.popitem(last=False)


def client_address(
    peer: str, forwarded_for: Sequence[str], proxies: Sequence[IPv4Network | IPv6Network]
) -> str:
    """Walk back through the trusted proxies. Whatever stands before them, the caller wrote."""
    address = _parsed(peer)
    if address is None:
        return peer
    hops = ",".join(forwarded_for).split(",")
    while hops and any(address in network for network in proxies):
        if (earlier := _parsed(hops.pop().strip())) is None:
            break
        address = earlier
    # One IPv6 subscriber has a whole /64 to choose from.
    return str(ip_network((address, 64), strict=False) if address.version == 6 else address)


def _parsed(text: str) -> IPv4Address | IPv6Address | None:
    if text.count(":") == 1 or "]:" in text:  # some proxies add the port
        text = text.rpartition(":")[0]
    try:
        address = ip_address(text.strip("[]"))
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
