"""Who may call the service, and how often."""

import hmac
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    IPvAnyNetwork,
    SecretStr,
    model_validator,
)
from pydantic_settings import NoDecode

from service.settings.base import BaseGroup, CommaSeparated


def _long_enough(secret: SecretStr) -> SecretStr:
    if len(secret.get_secret_value()) < 32:
        raise ValueError("needs at least 32 characters; make one with `openssl rand -hex 32`")
    return secret


def _origin(value: str) -> str:
    origin = value.rstrip("/").lower()
    parts = urlsplit(origin)
    if origin != "*" and not (parts.netloc and origin == f"{parts.scheme}://{parts.netloc}"):
        raise ValueError(f"{value} is not an origin such as https://shop.example")
    return origin


Secret = Annotated[SecretStr, AfterValidator(_long_enough)]
Origin = Annotated[str, AfterValidator(_origin)]


class AccessSettings(BaseGroup):
    # The backend's bearer key. Without one, the service answers this machine alone.
    secret_key: Secret | None = None
    # Signs shoppers' tokens. Without one, only tokens from /sessions are valid.
    token_secret: Secret | None = None
    # Lets anyone ask for recommendations and start a guest session.
    public: bool = False
    # How long a token from /sessions lasts.
    session_days: float = Field(default=30, gt=0, le=3650)
    # The sites whose pages may call the service.
    cors_origins: Annotated[list[Origin], NoDecode, CommaSeparated] = Field(default=[])
    # The addresses or networks whose X-Forwarded-For is believed.
    trusted_proxies: Annotated[list[IPvAnyNetwork], NoDecode, CommaSeparated] = Field(default=[])
    # Requests and events a minute, on each worker: for one token's user, and for one address.
    rate_limit: int = Field(default=300, gt=0)
    address_rate_limit: int = Field(default=1200, gt=0)
    # New guest sessions a minute for one address, on each worker.
    session_rate_limit: int = Field(default=30, gt=0)

    @model_validator(mode="after")
    def _keep_an_open_service_local(self) -> Self:
        if "*" in self.cors_origins and self.secret_key is None:
            raise ValueError("TANDEM_CORS_ORIGINS=* needs TANDEM_SECRET_KEY")
        return self

    @property
    def signing_secret(self) -> str | None:
        if self.token_secret:
            return self.token_secret.get_secret_value()
        if self.secret_key and self.public:
            return hmac.new(
                self.secret_key.get_secret_value().encode(), b"sessions", "sha256"
            ).hexdigest()
        return None
