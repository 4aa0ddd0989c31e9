"""Gives every request an id, a line in the log and a place in the metrics."""

import logging
import re
import secrets
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service import logs
from service.api.guard import SHED
from service.api.paths import PROBE_PATHS, RANKED_PATHS
from service.metrics import Metrics

log = logging.getLogger("tandem")

_USABLE_ID = re.compile(rb"[\w.:-]{1,128}")
_UNLOGGED_ROUTES = PROBE_PATHS | {"/metrics"}
_CALLER_LEFT = 499  # the status, as nginx logs it, of a request that got no answer


class RequestLogMiddleware:
    def __init__(self, app: ASGIApp, metrics: Metrics, log_requests: bool) -> None:
        self._app, self._metrics, self._log_requests = app, metrics, log_requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = dict(scope["headers"]).get(b"x-request-id", b"")
        request_id = given.decode() if _USABLE_ID.fullmatch(given) else secrets.token_hex(8)
        logs.request_id.set(request_id)
        started, status = time.perf_counter(), _CALLER_LEFT

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
            await send(message)

        await self._app(scope, receive, send_with_id)
        seconds, route = time.perf_counter() - started, _route_of(scope)
        self._metrics.requests.labels(route, status).observe(seconds)
        if self._log_requests and route not in _UNLOGGED_ROUTES and not scope.get(SHED):
            milliseconds = round(seconds * 1000, 1)
            fields = {"method": scope["method"], "route": route, "status": status}
            log.info("request", extra={"fields": fields | {"ms": milliseconds}})
        return None


def _route_of(scope: Scope) -> str:
    """The route's pattern and never the path, which may hold a user's id or any text at all."""
    if scope["path"] in RANKED_PATHS:
        return str(scope["path"])
    return getattr(scope.get("route"), "path_format", "other")
