"""The two ways to reach a store. They know nothing of what is kept in it."""

from models.core.errors import ConfigError
from service.settings import Settings
from service.store.connections.redis import RedisConnection
from service.store.connections.sqlite import SqliteConnection

Connection = SqliteConnection | RedisConnection


async def connect(settings: Settings) -> Connection:
    if settings.store_file:
        return await SqliteConnection.open(settings.store_file, settings.store_timeout)
    url = settings.store_url.get_secret_value() if settings.store_url else ""
    if url.startswith(("redis://", "rediss://", "unix://")):
        return await RedisConnection.open(url, settings.store_prefix, settings.store_timeout)
    raise ConfigError("TANDEM_STORE_URL must start with sqlite:///, redis:// or rediss://")
