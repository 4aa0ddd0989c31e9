"""Who is calling, and what they may do. Each route names its permission as a parameter type."""

import hmac
import secrets
import time
from dataclasses import dataclass
from typing import Annotated

import jwt
from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import TypeAdapter, ValidationError
from starlette.exceptions import HTTPException

from service.api.rates import RateLimit, client_address
from service.api.schemas.common import Id
from service.api.schemas.users import Session
from service.settings import DAY, Settings

_ID: TypeAdapter[str] = TypeAdapter(Id)
_bearer = HTTPBearer(auto_error=False, description="TANDEM_SECRET_KEY, or a shopper's token.")


@dataclass(frozen=True, slots=True)
class Caller:
    is_backend: bool = False
    user_id: str | None = None  # a token's subject
    address: str = ""

    def acting_for(self, user_id: str | None) -> str | None:
        """The user whom a request is about: a token speaks for its own, and for no other."""
        if self.is_backend:
            return user_id
        if user_id in (None, self.user_id):
            return self.user_id
        if self.user_id is None:
            raise _unauthorized("user_id needs that user's token")
        raise HTTPException(403, "this token is for another user")


class Access:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._key = settings.secret_key and settings.secret_key.get_secret_value().encode()
        self._signing_secret = settings.signing_secret
        self._users = RateLimit(settings.rate_limit)
        self._addresses = RateLimit(settings.address_rate_limit)
        self._sessions = RateLimit(settings.session_rate_limit)

    def identify(self, request: Request, credential: str | None) -> Caller:
        if self._is_backend(credential):
            return Caller(is_backend=True)
        if credential is None and (not self._settings.public or "authorization" in request.headers):
            raise _unauthorized("send Authorization: Bearer with the secret key or a token")
        address = client_address(
            request.client.host if request.client else "",
            request.headers.getlist("x-forwarded-for"),
            self._settings.trusted_proxies,
        )
        return Caller(user_id=self._subject(credential) if credential else None, address=address)

    def _is_backend(self, credential: str | None) -> bool:
        if self._key:
            return hmac.compare_digest((credential or "").encode(), self._key)
        # An open service still honours tokens, so that a page behaves as it will in production.
        return credential is None or self._signing_secret is None

    def _subject(self, token: str) -> str:
        if self._signing_secret is None:
            raise _unauthorized("the key is wrong")
        try:
            # PHP and Node often sign a numeric id, and `iat` would only trip over skewed clocks.
            claims = jwt.decode(
                token,
                self._signing_secret,
                algorithms=["HS256"],
                options={"require": ["sub", "exp"], "verify_sub": False, "verify_iat": False},
            )
            return _ID.validate_python(claims["sub"])
        except jwt.ExpiredSignatureError:
            raise _unauthorized("the token has expired") from None
        except (jwt.InvalidTokenError, ValidationError):
            raise _unauthorized(
                "the key or token is wrong; a token is an HS256 JWT with sub and exp"
            ) from None

    def charge(self, caller: Caller, cost: int = 1) -> None:
        if not caller.is_backend:
            now = time.monotonic()
            if caller.user_id:
                self._users.spend(caller.user_id, cost, now)
            self._addresses.spend(caller.address, cost, now)

    def start_session(self, caller: Caller) -> Session:
        if not (self._settings.public and self._signing_secret):
            raise HTTPException(403, "guest sessions need TANDEM_PUBLIC=true")
        if not caller.is_backend:
            self._sessions.spend(caller.address, 1, time.monotonic())
        user_id = f"guest-{secrets.token_hex(16)}"
        expires_at = int(time.time() + self._settings.session_days * DAY)
        token = jwt.encode({"sub": user_id, "exp": expires_at}, self._signing_secret, "HS256")
        return Session(user_id=user_id, token=token, expires_at=expires_at)


def _unauthorized(message: str) -> HTTPException:
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def access_of(request: Request) -> Access:
    access: Access = request.app.state.access
    return access


# These are async only so that FastAPI does not send them to a thread.
async def _anyone(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Caller:
    access = access_of(request)
    caller = access.identify(request, bearer.credentials if bearer else None)
    access.charge(caller)
    return caller


Anyone = Annotated[Caller, Depends(_anyone)]


async def _identified(caller: Anyone) -> Caller:
    if not (caller.is_backend or caller.user_id):
        raise _unauthorized("send Authorization: Bearer with the secret key or a token")
    return caller


Identified = Annotated[Caller, Depends(_identified)]


async def _backend(caller: Identified) -> None:
    if not caller.is_backend:
        raise HTTPException(403, "this route needs the secret key")


BACKEND_ONLY = [Depends(_backend)]
