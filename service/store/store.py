"""The store as the rest of the service sees it, on whichever back end the settings name."""

from models.core.errors import ConfigError
from service.pacing import Pace
from service.settings import DAY, Settings
from service.store.backend import Backend, Retention
from service.store.items import Items
from service.store.redis.backend import RedisBackend
from service.store.sqlite.backend import SqliteBackend
from service.store.trends import Trends
from service.store.users import Users
from service.store.vectors import Vectors


class Store:
    def __init__(self, backend: Backend, settings: Settings) -> None:
        self._backend = backend
        self.pace = Pace()
        self.items = Items(backend, self.pace)
        self.trends = Trends(backend, settings.trending_half_life_hours * 3600)
        self.users = Users(backend, self.trends, settings.max_user_events)
        self.vectors = Vectors(backend)

    @classmethod
    async def open(cls, settings: Settings) -> "Store":
        return cls(await _connect(settings), settings)

    async def sweep(self, now: float) -> None:
        await self._backend.sweep(now)

    async def aclose(self) -> None:
        await self._backend.close()


async def _connect(settings: Settings) -> Backend:
    retention = Retention(
        settings.retention_days * DAY, settings.max_user_events, settings.max_events
    )
    if settings.store_file:
        return await SqliteBackend.open(settings.store_file, retention)
    url = settings.store_url.get_secret_value() if settings.store_url else ""
    if url.startswith(("redis://", "rediss://", "unix://")):
        return await RedisBackend.open(
            url, settings.store_prefix, settings.store_timeout, retention
        )
    raise ConfigError("TANDEM_STORE_URL must start with sqlite:///, redis:// or rediss://")
