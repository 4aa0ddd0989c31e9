"""Runs scripts on Redis or Redis Cluster, and fails fast while it is away."""

import asyncio
import hashlib
from collections.abc import Awaitable, Sequence
from functools import cache
from typing import Any, Self
from urllib.parse import urlsplit

from redis.asyncio import Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import (
    AuthenticationError,
    NoScriptError,
    RedisClusterException,
    RedisError,
    ResponseError,
)

from models.core.errors import ConfigError
from service.store.backend import StoreUnavailableError

CONNECTIONS = 32
FAILURES = (RedisError, RedisClusterException, OSError)


class Client:
    def __init__(self, redis: Redis | RedisCluster, address: str, timeout: float) -> None:
        self.address = address
        self._redis = redis
        self._timeout = timeout
        self._connections = asyncio.Semaphore(CONNECTIONS)
        self._away = False
        self._running = 0

    @classmethod
    async def connect(cls, url: str, timeout: float) -> Self:
        """The server says whether it belongs to a cluster."""
        # No retries: a script that timed out may have run, and only the caller can judge that.
        options: dict[str, Any] = {
            "decode_responses": True,
            "retry": Retry(NoBackoff(), 0),
            "socket_timeout": timeout,
            "socket_connect_timeout": timeout,
        }
        try:
            single = Redis.from_url(url, **options)
            parts = urlsplit(url)
        except ValueError:
            raise ConfigError(
                "TANDEM_STORE_URL is not a Redis URL such as redis://:password@host:6379/0; "
                "percent-encode any special characters in the password"
            ) from None
        address = parts.netloc.rpartition("@")[2] or parts.path
        try:
            if not (await single.info("cluster")).get("cluster_enabled"):
                return cls(single, address, timeout)
        except (*FAILURES, TypeError) as error:
            await single.aclose()
            if isinstance(error, AuthenticationError | ResponseError | TypeError):
                raise ConfigError(f"Redis at {address} refused TANDEM_STORE_URL: {error}") from None
            raise StoreUnavailableError(
                f"cannot reach Redis at {address}; start it, or correct TANDEM_STORE_URL ({error})"
            ) from None
        await single.aclose()
        return cls(RedisCluster.from_url(url, **options), address, timeout)

    async def run(self, script: str, keys: Sequence[str], *args: str | float) -> Any:
        async with self._connections:
            # While Redis is away one call at a time looks for it, and the rest do not wait.
            if self._away and self._running:
                raise StoreUnavailableError(f"Redis at {self.address} is not answering")
            self._running += 1
            try:
                reply = await self._evaluate(script, len(keys), *keys, *args)
            except FAILURES as error:
                self._away = not isinstance(error, ResponseError)
                reason = str(error) or "timed out"
                raise StoreUnavailableError(f"Redis at {self.address} failed: {reason}") from error
            finally:
                self._running -= 1
            self._away = False
            return reply

    async def _evaluate(self, script: str, *args: Any) -> Any:
        # The socket's own timeout comes first, because it makes a cluster client look for the
        # node's replacement. This one bounds that search.
        async with asyncio.timeout(self._timeout * 1.5):
            try:
                return await self._redis.evalsha(_sha(script), *args)
            except NoScriptError:
                return await self._redis.eval(script, *args)

    async def close(self) -> None:
        await self._redis.aclose()


async def together(calls: Sequence[Awaitable[Any]]) -> list[Any]:
    """Like gather, but no call is left running when another fails."""
    results = await asyncio.gather(*calls, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results


@cache
def _sha(script: str) -> str:
    return hashlib.sha1(script.encode(), usedforsecurity=False).hexdigest()
