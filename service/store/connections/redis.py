"""The store for several machines: runs Lua scripts on Redis, alone or as a cluster."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

from redis import exceptions
from redis.asyncio import Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from models.core.errors import ConfigError
from service.settings import DAY
from service.store.errors import Cause, Health, StoreUnavailableError

T = TypeVar("T")
R = TypeVar("R")

CONNECTIONS = 32
CALLS_AT_ONCE = 8  # a bulk job leaves most connections to requests
SCAN_PAGE = 1000
# Redis expires keys by its own clock, which may jump. So sweeps remove what is past its time, and
# a key's own expiry comes this much later, for a store that no Tandem looks after any more.
BACKSTOP_SECONDS = 3650 * DAY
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
        # The configured address stays the first to ask. It may be a name that outlives every node.
        cluster = RedisCluster.from_url(url, dynamic_startup_nodes=False, **options)
        return cls(cluster, address, prefix, timeout)

    def key(self, hash_tag: str, name: str) -> str:
        return f"{self.prefix}:{{{hash_tag}}}:{name}"

    async def read(self, script: str, keys: Sequence[str], *args: str | float) -> Any:
        return await self._call(script, keys, args, writing=False)

    async def write(self, script: str, keys: Sequence[str], *args: str | float) -> Any:
        return await self._call(script, keys, args, writing=True)

    async def scan(self, hash_tag: str, name: str) -> AsyncIterator[list[str]]:
        """Pages of the keys that match a pattern, from every node. A key may come twice."""
        keys = self._redis.scan_iter(self.key(hash_tag, name), SCAN_PAGE)
        page = []
        # Not through `_call`, whose time limit is for one command: one key may take many to find.
        with self._outages(writing=False):
            async for key in keys:
                page.append(key)
                if len(page) == SCAN_PAGE:
                    yield page
                    page = []
        if page:
            yield page

    async def members(self, key: str) -> AsyncIterator[list[tuple[str, float]]]:
        """Pages of a sorted set's members with their scores. A member may come twice."""
        script = "return redis.call('ZSCAN', KEYS[1], ARGV[1], 'COUNT', ARGV[2])"
        cursor = None
        while cursor != "0":
            cursor, flat = await self.read(script, [key], cursor or "0", SCAN_PAGE)
            yield list(zip(flat[::2], map(float, flat[1::2]), strict=True))

    async def _call(
        self, script: str, keys: Sequence[str], args: Sequence[Any], *, writing: bool
    ) -> Any:
        async with self._connections:
            # While Redis is away one call at a time looks for it, and the rest do not wait.
            if self._away and self._running:
                raise StoreUnavailableError(f"Redis at {self.address} is not answering")
            self._running += 1
            try:
                with self._outages(writing=writing):
                    # The socket's own timeout comes first, because it makes a cluster client look
                    # for the node's replacement. This one bounds that search.
                    async with asyncio.timeout(self._timeout * 1.5):
                        return await self._evaluate(script, keys, args)
            finally:
                self._running -= 1

    @contextmanager
    def _outages(self, *, writing: bool) -> Iterator[None]:
        """Turn the client's errors into StoreUnavailableError, and keep `health` up to date."""
        try:
            yield
        except FAILURES as error:
            if (cause := _cause(error)) is None:
                raise
            self._away = cause is Cause.UNREACHABLE
            message = f"Redis at {self.address} is {cause}: {str(error) or 'timed out'}"
            failure = StoreUnavailableError(message, cause)
            self.health.failed(failure, writing=writing)
            raise failure from error
        self._away = False
        self.health.succeeded(writing=writing)

    async def _evaluate(self, script: str, keys: Sequence[str], args: Sequence[Any]) -> Any:
        try:
            return await self._send(script, keys, args)
        except exceptions.ReadOnlyError:
            # After a failover the open connections lead to a replica, while the address leads to
            # the new primary. A replica refuses a script's first write, so nothing is done twice.
            if isinstance(self._redis, Redis):
                await self._redis.connection_pool.disconnect(inuse_connections=False)
            return await self._send(script, keys, args)

    async def _send(self, script: str, keys: Sequence[str], args: Sequence[Any]) -> Any:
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
