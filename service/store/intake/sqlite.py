"""The summary in SQLite."""

from service.store.connections.sqlite import SqliteConnection

TABLES = ("CREATE TABLE intake (summary TEXT NOT NULL)", "INSERT INTO intake VALUES ('')")


class SqliteSummary:
    def __init__(self, connection: SqliteConnection) -> None:
        self._connection = connection

    async def read(self) -> str:
        query = "SELECT summary FROM intake"
        return str(await self._connection.read(lambda db: db.execute(query).fetchone()[0]))

    async def swap(self, before: str, after: str) -> bool:
        update = "UPDATE intake SET summary = ? WHERE summary = ?"
        return bool(await self._connection.execute(update, after, before))
