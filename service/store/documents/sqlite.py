"""Documents in SQLite."""

import secrets
from collections.abc import Sequence
from sqlite3 import Connection

from service.store.connections.sqlite import SqliteConnection, fetch_rows
from service.store.documents.protocol import KEPT_VERSIONS, Document, Head, Index, Key

TABLES = (
    "CREATE TABLE IF NOT EXISTS documents (kind TEXT NOT NULL, name TEXT NOT NULL,"
    " version INTEGER NOT NULL, body TEXT, PRIMARY KEY (kind, name, version))",
    "CREATE TABLE IF NOT EXISTS documents_stamp (stamp TEXT NOT NULL)",
    "INSERT INTO documents_stamp SELECT '' WHERE NOT EXISTS (SELECT 1 FROM documents_stamp)",
)

_NEWEST_FIRST = "FROM documents WHERE kind = ? AND name = ? ORDER BY version DESC"


class SqliteDocuments:
    def __init__(self, connection: SqliteConnection) -> None:
        self._connection = connection

    async def stamp(self) -> str:
        return await self._connection.read(_stamp)

    async def index(self) -> Index:
        def read(db: Connection) -> Index:
            # Beside max(), SQLite takes the other columns from the row that has the maximum.
            newest = (
                "SELECT kind, name, max(version) AS newest, typeof(body) = 'null' AS deleted"
                " FROM documents GROUP BY kind, name"
            )
            rows = fetch_rows(db, "kind, name, newest, deleted", newest, [])
            heads = {Key(kind, name): Head(number, bool(gone)) for kind, name, number, gone in rows}
            return Index(_stamp(db), heads)

        return await self._connection.read(read)

    async def versions(self, key: Key, limit: int) -> list[Document]:
        query = f"SELECT version, body {_NEWEST_FIRST} LIMIT ?"
        rows = await self._connection.read(lambda db: db.execute(query, [*key, limit]).fetchall())
        return [Document(key, version, body) for version, body in rows]

    async def add(self, documents: Sequence[Document], stamp: str) -> bool:
        def write(db: Connection) -> bool:
            if _stamp(db) != stamp:
                return False
            for key, version, body in documents:
                db.execute(
                    "INSERT OR IGNORE INTO documents VALUES (?, ?, ?, ?)", [*key, version, body]
                )
                db.execute(
                    "DELETE FROM documents WHERE rowid IN"
                    f" (SELECT rowid {_NEWEST_FIRST} LIMIT -1 OFFSET {KEPT_VERSIONS})",
                    key,
                )
            db.execute("UPDATE documents_stamp SET stamp = ?", [secrets.token_hex(8)])
            return True

        return await self._connection.write(write)

    async def forget(self, key: Key, version: int) -> None:
        await self._connection.execute(
            "DELETE FROM documents WHERE kind = ? AND name = ?"
            f" AND (SELECT version {_NEWEST_FIRST}) <= ?",
            *key,
            *key,
            version,
        )


def _stamp(db: Connection) -> str:
    return str(db.execute("SELECT stamp FROM documents_stamp").fetchone()[0])
