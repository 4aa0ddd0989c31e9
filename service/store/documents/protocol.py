"""The atomic steps that documents need from SQLite and from Redis."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

KEPT_VERSIONS = 20  # of each document, the current one included


class Key(NamedTuple):
    kind: str  # such as "placements"; it holds no slash
    name: str


class Document(NamedTuple):
    """One version of a document.

    A version's number is the time of its write in epoch milliseconds, and always above the one
    before it. So versions from a backup or from a worker's memory fall into place in any store.
    """

    key: Key
    version: int
    body: str | None  # JSON, or None for a deletion


class Head(NamedTuple):
    """What is known of a document's newest version without reading it."""

    version: int
    deleted: bool


class Index(NamedTuple):
    stamp: str
    heads: dict[Key, Head]


class DocumentStorage(Protocol):
    async def stamp(self) -> str:
        """A random text that every `add` replaces; empty before the first."""

    async def index(self) -> Index: ...

    async def versions(self, key: Key, limit: int) -> list[Document]:
        """Newest first."""

    async def add(self, documents: Sequence[Document], stamp: str) -> bool:
        """If the stamp is still this one, add all these versions and drop the oldest."""

    async def forget(self, key: Key, version: int) -> None:
        """Remove every version of the document, unless one is newer than this."""
