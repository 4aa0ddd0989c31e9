"""The store for several machines: runs Lua scripts on Redis, alone or as a cluster."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import cache
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

from redis import exceptions
from redis.asyncio import Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from models.core.errors import ConfigError
from service.store.errors import Cause, Health, StoreUnavailableError

T = TypeVar("T")
R = TypeVar("R")

CONNECTIONS = 32
CALLS_AT_ONCE = 8  # a bulk job leaves most connections to requests
SCAN_PAGE = 1000
FAILURES = (exceptions.RedisError, exceptions.RedisClusterException, OSError)

# redis-py has a class for some of the server's refusals, and leaves the code in the text of others.
_CAUSE_OF_CLASS = {
    exceptions.OutOfMemoryError: Cause.FULL,
    exceptions.ReadOnlyError: Cause.READ_ONLY,
    exceptions.NoPermissionError: Cause.READ_ONLY,
    exceptions.ClusterError: Cause.UNREACHABLE,
    exceptions.TryAgainError: Cause.UNREACHABLE,
    exceptions.AskError: Cause.UNREACHABLE,
}
_CAUSE_OF_CODE = {
    "OOM": Cause.FULL,
    "READONLY": Cause.READ_ONLY,
    "MISCONF": Cause.READ_ONLY,  # Redis cannot write to its disk
    "NOREPLICAS": Cause.READ_ONLY,
    "BUSY": Cause.LOCKED,
    "UNBLOCKED": Cause.UNREACHABLE,
    "WRONGTYPE": Cause.DAMAGED,
}


class RedisConnection:
    """Runs scripts, and fails fast while Redis is away. A script's keys share one hash tag."""

    def __init__(
        self, redis: Redis | RedisCluster, address: str, prefix: str, timeout: float
    ) -> None:
        self.address = address
        self.prefix = prefix
        self.health = Health()
        self._redis = redis
        self._timeout = timeout
        self._connections = asyncio.Semaphore(CONNECTIONS)
        self._away = False
        self._running = 0

    @classmethod
    async def open(cls, url: str, prefix: str, timeout: float) -> Self:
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
                return cls(single, address, prefix, timeout)
        except (*FAILURES, TypeError) as error:
            await single.aclose()
            refusals = (exceptions.AuthenticationError, exceptions.ResponseError, TypeError)
            if isinstance(error, refusals) and _cause(error) is not Cause.LOCKED:
                raise ConfigError(f"Redis at {address} refused TANDEM_STORE_URL: {error}") from None
            raise StoreUnavailableError(
                f"cannot reach Redis at {address}; start it, or correct TANDEM_STORE_URL ({error})"
            ) from None
        await single.aclose()
        return cls(RedisCluster.from_url(url, **options), address, prefix, timeout)

    def key(self, hash_tag: str, name: str) -> str:
        return f"{self.prefix}:{{{hash_tag}}}:{name}"

    async def read(self, script: str, keys: Sequence[str], *args: str | float) -> Any:
        return await self._call(lambda: self._evaluate(script, keys, args), writing=False)

    async def write(self, script: str, keys: Sequence[str], *args: str | float) -> Any:
        return await self._call(lambda: self._evaluate(script, keys, args), writing=True)

    async def scan(self, hash_tag: str, pattern: str) -> AsyncIterator[list[str]]:
        """Pages of the keys under a hash tag whose names match. A key may come twice."""
        match = self.key(hash_tag, pattern)
        cursor = None
        while cursor != "0":
            # As a script with a key, the scan goes to the node that holds the tag.
            script = "return redis.call('SCAN', ARGV[1], 'MATCH', KEYS[1], 'COUNT', ARGV[2])"
            cursor, keys = await self.read(script, [match], cursor or "0", SCAN_PAGE)
            if keys:
                yield keys

    async def _call(self, send: Callable[[], Awaitable[T]], *, writing: bool) -> T:
        async with self._connections:
            # While Redis is away one call at a time looks for it, and the rest do not wait.
            if self._away and self._running:
                raise StoreUnavailableError(f"Redis at {self.address} is not answering")
            self._running += 1
            try:
                # The socket's own timeout comes first, because it makes a cluster client look
                # for the node's replacement. This one bounds that search.
                async with asyncio.timeout(self._timeout * 1.5):
                    reply = await send()
            except FAILURES as error:
                if (cause := _cause(error)) is None:
                    raise
                self._away = cause is Cause.UNREACHABLE
                message = f"Redis at {self.address} is {cause}: {str(error) or 'timed out'}"
                failure = StoreUnavailableError(message, cause)
                self.health.failed(failure, writing=writing)
                raise failure from error
            finally:
                self._running -= 1
            self._away = False
            self.health.succeeded(writing=writing)
            return reply

    async def _evaluate(self, script: str, keys: Sequence[str], args: Sequence[Any]) -> Any:
        try:
            return await self._redis.evalsha(_sha(script), len(keys), *keys, *args)
        except exceptions.NoScriptError:
            return await self._redis.eval(script, len(keys), *keys, *args)

    async def close(self) -> None:
        await self._redis.aclose()


def _cause(error: Exception) -> Cause | None:
    """None for an error that is no outage, such as a mistake in a script."""
    for kind, cause in _CAUSE_OF_CLASS.items():
        if isinstance(error, kind):
            return cause
    if isinstance(error, exceptions.ResponseError | exceptions.DataError):
        words = str(error).replace("-", " ").split()
        return next((_CAUSE_OF_CODE[word] for word in words if word in _CAUSE_OF_CODE), None)
    return Cause.UNREACHABLE


async def for_each(call: Callable[[T], Awaitable[R]], values: Sequence[T]) -> list[R]:
    """Make the calls a few at a time. None is left running when another fails."""
    results: list[R] = []
    for start in range(0, len(values), CALLS_AT_ONCE):
        calls = [call(value) for value in values[start : start + CALLS_AT_ONCE]]
        for result in await asyncio.gather(*calls, return_exceptions=True):
            if isinstance(result, BaseException):
                raise result
            results.append(result)
    return results


@cache
def _sha(script: str) -> str:
    return hashlib.sha1(script.encode(), usedforsecurity=False).hexdigest()
