"""What every request passes before it reaches a route."""

import logging

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.api.errors import error_response, overloaded_response
from service.api.loopback import is_loopback, names_loopback
from service.settings import Settings

log = logging.getLogger("tandem")

MAX_BODY = 2 * 1024 * 1024
OPEN_PATHS = frozenset({"/", "/health", "/ready", "/docs", "/openapi.json"})
RANKED_PATHS = frozenset({"/recommend", "/similar", "/bought-together", "/trending"})
SHED = "tandem.shed"  # marks the scope of a request that a full queue turned away
FORWARDING_HEADERS = ("forwarded", "x-forwarded-", "x-real-ip", "via")


class RequestGuardMiddleware:
    """It sits inside the CORS layer, so that a page can read its refusals, and any 500."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        is_open = scope["path"] in OPEN_PATHS or scope["path"].startswith("/static/")
        started = False

        async def send_marked(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                caching = b"no-cache" if is_open else b"private, no-store"
                marks = [(b"cache-control", caching), (b"x-content-type-options", b"nosniff")]
                message["headers"] = [*message["headers"], *marks]
            await send(message)

        if scope["path"] in RANKED_PATHS and scope["state"]["worker"].quick.is_full:
            # Refusing before the body is parsed leaves the core to the requests that were taken.
            scope[SHED] = True
            return await overloaded_response()(scope, receive, send_marked)
        request = Request(scope, receive)
        try:
            if not is_open and self._settings.secret_key is None:
                self._require_local(request)
            await self._app(scope, _replay(await _read_body(request), receive), send_marked)
        except HTTPException as refusal:
            await error_response(refusal.status_code, refusal.detail)(scope, receive, send_marked)
        except ClientDisconnect:
            pass
        except Exception:
            if started:
                raise
            log.exception("A request failed")
            response = error_response(500, "Tandem failed; its log has the cause")
            await response(scope, receive, send_marked)
        return None

    def _require_local(self, request: Request) -> None:
        """Any web page can make its visitor's browser call localhost, so the peer proves little."""
        headers = request.headers
        origin = headers.get("origin")
        if not (request.client and is_loopback(request.client.host)):
            problem = "the request comes from another machine"
        elif not names_loopback(f"//{headers.get('host', '')}"):
            problem = "the request names another host"
        elif any(name.startswith(FORWARDING_HEADERS) for name in headers):
            problem = "the request came through a proxy"
        elif origin and origin not in self._settings.cors_origins and not names_loopback(origin):
            problem = "the request comes from a site that is not in TANDEM_CORS_ORIGINS"
        else:
            return
        raise HTTPException(
            403, f"{problem}; without TANDEM_SECRET_KEY, Tandem serves this machine alone"
        )


async def _read_body(request: Request) -> bytes:
    _check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        _check_size(len(body))
    if body and not _is_json(request.headers):
        raise HTTPException(415, "send the body as JSON, with Content-Type: application/json")
    return bytes(body)


def _check_size(size: int) -> None:
    if size > MAX_BODY:
        raise HTTPException(413, "the body is over 2 MB; send it in smaller batches")


def _is_json(headers: Headers) -> bool:
    return headers.get("content-type", "").partition(";")[0].strip().lower() == "application/json"


def _replay(body: bytes, receive: Receive) -> Receive:
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
