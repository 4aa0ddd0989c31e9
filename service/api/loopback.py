"""Keeps a service without a secret key to its own machine."""

from collections.abc import Container
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request

_FORWARDING_HEADERS = ("forwarded", "x-forwarded-", "x-real-ip", "via")


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def names_loopback(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False


def require_local(request: Request, allowed_origins: Container[str]) -> None:
    """Raise a 403 unless the request began on this machine.

    Any web page can make its visitor's browser call localhost, so the peer alone proves little.
    """
    headers = request.headers
    origin = headers.get("origin")
    if not (request.client and is_loopback(request.client.host)):
        problem = "the request comes from another machine"
    elif not names_loopback(f"//{headers.get('host', '')}"):
        problem = "the request names another host"
    elif any(name.startswith(_FORWARDING_HEADERS) for name in headers):
        problem = "the request came through a proxy"
    elif origin and origin not in allowed_origins and not names_loopback(origin):
        problem = "the request comes from a site that is not in TANDEM_CORS_ORIGINS"
    else:
        return
    raise HTTPException(
        403, f"{problem}; without TANDEM_SECRET_KEY, Tandem serves this machine alone"
    )
