"""Gives every request an id, a line in the log and a place in the metrics."""

import logging
import re
import secrets
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service import logs
from service.api.guard import RANKED_PATHS, SHED
from service.metrics import Metrics

log = logging.getLogger("tandem")

_USABLE_ID = re.compile(rb"[\w.:-]{1,128}")
_PROBES = ("/health", "/ready", "/metrics")


class RequestLogMiddleware:
    def __init__(self, app: ASGIApp, metrics: Metrics, log_requests: bool) -> None:
        self._app, self._metrics, self._log_requests = app, metrics, log_requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = dict(scope["headers"]).get(b"x-request-id", b"")
        known = given.decode() if _USABLE_ID.fullmatch(given) else secrets.token_hex(8)
        logs.request_id.set(known)
        started, status = time.perf_counter(), 499  # until there is an answer, the caller has left

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", known.encode())]
            await send(message)

        await self._app(scope, receive, send_marked)
        seconds, route = time.perf_counter() - started, _route_of(scope)
        self._metrics.requests.labels(route, status).observe(seconds)
        if self._log_requests and route not in _PROBES and not scope.get(SHED):
            milliseconds = round(seconds * 1000, 1)
            fields = {"method": scope["method"], "route": route, "status": status}
            log.info("request", extra={"fields": fields | {"ms": milliseconds}})
        return None


def _route_of(scope: Scope) -> str:
    """The route's pattern and never the path, which may hold a user's id or any text at all."""
    if scope["path"] in RANKED_PATHS:
        return str(scope["path"])
    return getattr(scope.get("route"), "path_format", "other")
