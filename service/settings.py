"""Every setting of the service. Each is an environment variable with the prefix TANDEM_."""

import hmac
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    IPvAnyNetwork,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from models.core.errors import ConfigError
from models.data.history import SeenRule
from models.data.tables import EventType

DAY = 86_400


def _split(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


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
CommaSeparated = BeforeValidator(_split)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TANDEM_", frozen=True, allow_inf_nan=False)

    # The folder of bundles; the commands' --artifacts.
    artifacts: Path = Path("artifacts")

    # The backend's bearer key. Without one, the service answers this machine alone.
    secret_key: Secret | None = None
    # Signs shoppers' tokens. Without one, only tokens from /sessions are valid.
    token_secret: Secret | None = None
    # Lets anyone ask for recommendations and start a guest session.
    public: bool = False
    # How long a token from /sessions lasts.
    session_days: float = Field(default=30, gt=0, le=3650)
    # The sites whose pages may call the service.
    cors_origins: Annotated[list[Origin], NoDecode, CommaSeparated] = []
    # The addresses or networks whose X-Forwarded-For is believed.
    trusted_proxies: Annotated[list[IPvAnyNetwork], NoDecode, CommaSeparated] = []
    # Requests and events a minute, on each worker: for one token's user, and for one address.
    rate_limit: int = Field(default=300, gt=0)
    address_rate_limit: int = Field(default=1200, gt=0)
    # New guest sessions a minute for one address, on each worker.
    session_rate_limit: int = Field(default=30, gt=0)

    # sqlite:///path, redis:// or rediss://. The default is store.db in the artifacts folder.
    store_url: SecretStr | None = None
    # Starts every Redis key, so that several shops can share one Redis.
    store_prefix: str = Field(default="tandem", pattern=r"^[\w.:-]+$")
    # Seconds to wait for Redis before answering without it.
    store_timeout: float = Field(default=1, gt=0)
    # Days that an event is kept after it reaches the store.
    retention_days: float = Field(default=400, gt=0, le=36_500)
    # The most events kept for one user, and for all users together.
    max_user_events: int = Field(default=10_000, gt=0)
    max_events: int = Field(default=5_000_000, gt=0)
    # How many of a user's newest events a recommendation reads.
    history_length: int = Field(default=1000, gt=0)

    # What exclude_seen "auto" means; "auto" here leaves it to training.
    exclude_seen: SeenRule | Literal["auto"] = "auto"
    # The type of a history entry that has none; "auto" leaves it to training.
    bare_event_type: EventType | Literal["auto"] = "auto"
    # An event counts half as much in /trending after this long.
    trending_half_life_hours: float = Field(default=24, gt=0, le=8760)

    # With 2, a worker runs EAGER's decoders side by side. Unset, it follows the cores per worker.
    threads: int | None = Field(default=None, ge=1, le=2)
    # The requests that a worker holds for ranking; more get a 503.
    queue_size: int = Field(default=64, gt=0)
    # A request that has waited this many seconds for its turn gets a 503.
    queue_deadline: float = Field(default=0.5, gt=0)
    # Logs one line for each request.
    log_requests: bool = True

    @model_validator(mode="after")
    def _keep_an_open_service_local(self) -> Self:
        if "*" in self.cors_origins and self.secret_key is None:
            raise ValueError("TANDEM_CORS_ORIGINS=* needs TANDEM_SECRET_KEY")
        return self

    @property
    def store_file(self) -> Path | None:
        """None when the store is not SQLite."""
        if self.store_url is None:
            return self.artifacts / "store.db"
        scheme, _, path = self.store_url.get_secret_value().partition(":///")
        return Path(path) if scheme == "sqlite" else None

    @property
    def signing_secret(self) -> str | None:
        if self.token_secret:
            return self.token_secret.get_secret_value()
        if self.secret_key and self.public:
            return hmac.new(
                self.secret_key.get_secret_value().encode(), b"sessions", "sha256"
            ).hexdigest()
        return None


def read_settings(artifacts: Path | None = None) -> Settings:
    try:
        return Settings(artifacts=artifacts) if artifacts else Settings()
    except ValidationError as error:
        # Pydantic's own text would quote the value, which may be a secret.
        problem = error.errors()[0]
        name = f"TANDEM_{str(problem['loc'][0]).upper()}: " if problem["loc"] else ""
        raise ConfigError(name + problem["msg"].removeprefix("Value error, ")) from None
