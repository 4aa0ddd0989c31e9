"""Named JSON documents of several kinds. The store keeps their versions, and never reads them."""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from itertools import islice

from models.core.errors import TandemError
from service.settings import DAY
from service.store.connections import Connection
from service.store.connections.sqlite import SqliteConnection
from service.store.documents import sqlite
from service.store.documents.protocol import (
    KEPT_VERSIONS,
    Document,
    DocumentStorage,
    Head,
    Index,
    Key,
)
from service.store.documents.redis import RedisDocuments
from service.store.documents.sqlite import SqliteDocuments
from service.store.entity import Entity, Row
from service.store.migrations import Migration

MAX_DOCUMENTS = 500  # of each kind; every worker holds them all, and every list tests the rules
DELETED_SECONDS = 30 * DAY  # how long a deletion can be undone
_NEVER_WRITTEN = Head(0, deleted=True)
_RESTORED_AT_ONCE = 100

Texts = Mapping[Key, str | None]


class StaleVersionError(TandemError):
    """The document is no longer the version that the writer had read."""


class TooManyDocumentsError(TandemError):
    """A write would take a kind past `MAX_DOCUMENTS`."""


class Documents(Entity):
    """The versions of every document. A deletion is a version too."""

    name = "documents"
    migrations = (Migration("documents-1-tables", sqlite.TABLES),)

    def __init__(self, connection: Connection) -> None:
        self._storage: DocumentStorage = (
            SqliteDocuments(connection)
            if isinstance(connection, SqliteConnection)
            else RedisDocuments(connection)
        )

    async def stamp(self) -> str:
        """Changes with every write, and is cheap enough to ask for several times a second."""
        return await self._storage.stamp()

    async def index(self) -> Index:
        return await self._storage.index()

    async def versions(self, key: Key, limit: int = KEPT_VERSIONS) -> list[Document]:
        """Newest first."""
        return await self._storage.versions(key, limit)

    async def newest(self, key: Key) -> Document:
        """A document that was never written reads as a deletion with the version 0."""
        found = await self._storage.versions(key, 1)
        return found[0] if found else Document(key, 0, None)

    async def write(
        self,
        bodies: Texts,
        now: float,
        condition: Callable[[Document], bool] = lambda current: True,
    ) -> list[Document]:
        """Store these bodies, all or none, and return each document as it then is.

        None deletes, and a body that is already stored makes no new version. Unless the current
        version of each meets the condition, this raises `StaleVersionError`.
        """

        async def given() -> Texts:
            return bodies

        return await self.revise(given, now, condition)

    async def revise(
        self,
        decide: Callable[[], Awaitable[Texts]],
        now: float,
        condition: Callable[[Document], bool] = lambda current: True,
    ) -> list[Document]:
        """As `write`, for bodies that depend on stored documents: none changes in between."""
        while True:
            index = await self._storage.index()
            results, changed = [], []
            for key, body in (await decide()).items():
                document = await self.newest(key)
                if not condition(document):
                    raise StaleVersionError(f"{key.name!r} has changed since it was read")
                if body != document.body:
                    document = Document(key, max(document.version + 1, int(now * 1000)), body)
                    changed.append(document)
                results.append(document)
            _check_counts(index.heads, changed)
            # If another writer came between, all of the above is judged again.
            if not changed or await self._storage.add(changed, index.stamp):
                return results

    async def restore(self, documents: Iterable[Document]) -> None:
        """Put back versions that were stored before. A newer version stays the current one."""
        rest = iter(documents)
        while part := list(islice(rest, _RESTORED_AT_ONCE)):
            while not await self._storage.add(part, await self._storage.stamp()):
                pass

    async def dump(self, now: float) -> AsyncIterator[Sequence[Row]]:
        for key in sorted((await self._storage.index()).heads):
            yield [(*key, version, body) for _, version, body in await self.versions(key)]

    async def load(self, rows: Iterable[Row], now: float) -> None:
        await self.restore(Document(Key(kind, name), *rest) for kind, name, *rest in rows)

    async def sweep(self, now: float) -> None:
        for key, head in (await self._storage.index()).heads.items():
            if head.deleted and head.version / 1000 < now - DELETED_SECONDS:
                await self._storage.forget(key, head.version)


def _check_counts(heads: Mapping[Key, Head], changed: Sequence[Document]) -> None:
    stored = Counter(key.kind for key, head in heads.items() if not head.deleted)
    added: Counter[str] = Counter()
    for key, _, body in changed:
        added[key.kind] += heads.get(key, _NEVER_WRITTEN).deleted - (body is None)
    for kind, count in added.items():
        if count > 0 and stored[kind] + count > MAX_DOCUMENTS:
            raise TooManyDocumentsError(
                f"{kind} can hold {MAX_DOCUMENTS} documents; delete some that are no longer used"
            )
