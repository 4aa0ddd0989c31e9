"""Live counts in SQLite. The column `heat` holds the decayed score."""

from collections.abc import AsyncIterator, Mapping, Sequence
from sqlite3 import Connection

from service.store.connections.sqlite import SqliteConnection, fetch_rows
from service.store.trends.protocol import NEGLIGIBLE, Decay, Table, Transfer, Vote

TABLES = (
    "CREATE TABLE IF NOT EXISTS trends (item_id TEXT PRIMARY KEY, heat REAL) WITHOUT ROWID",
    "CREATE INDEX IF NOT EXISTS hottest ON trends (heat)",
)
SHARES = (
    "CREATE TABLE trend_shares (key TEXT PRIMARY KEY, heat REAL) WITHOUT ROWID",
    "CREATE INDEX largest_shares ON trend_shares (heat)",
)

_TABLE_AND_KEY = {"items": ("trends", "item_id"), "shares": ("trend_shares", "key")}


class SqliteTrends:
    def __init__(self, connection: SqliteConnection) -> None:
        self._connection = connection

    async def vote(self, votes: Sequence[Vote], decay: Decay, max_address_share: float) -> None:
        def write(db: Connection) -> None:
            totals, shares = _Counts(db, "items", decay), _Counts(db, "shares", decay)
            for item_id, weight, shopper, address in votes:
                gain = weight - shares.get(shopper)
                if address:
                    gain = min(gain, max_address_share - shares.get(address))
                if gain > NEGLIGIBLE:
                    totals.add(item_id, gain)
                    shares.add(shopper, gain)
                    if address:
                        shares.add(address, gain)

        await self._connection.write(write)

    async def transfer(self, transfers: Sequence[Transfer], decay: Decay) -> None:
        def write(db: Connection) -> None:
            totals, shares = _Counts(db, "items", decay), _Counts(db, "shares", decay)
            for item_id, source, target in transfers:
                if share := shares.get(source):
                    kept = max(share - shares.get(target), 0) if target else 0
                    shares.add(source, -share)
                    totals.add(item_id, kept - share)
                    if kept:
                        shares.add(target, kept)

        await self._connection.write(write)

    async def top(self, limit: int) -> list[tuple[str, float]]:
        query = "SELECT * FROM trends ORDER BY heat DESC LIMIT ?"
        rows = await self._connection.read(
            lambda db: fetch_rows(db, "item_id, heat", query, [limit])
        )
        return [(item_id, decayed_score) for item_id, decayed_score in rows]

    def pages(self, table: Table) -> AsyncIterator[list[tuple[str, float]]]:
        return self._connection.pages(*_TABLE_AND_KEY[table], "heat")

    async def raise_scores(self, table: Table, decayed_scores: Mapping[str, float]) -> None:
        name, key = _TABLE_AND_KEY[table]
        upsert = (
            f"INSERT INTO {name} VALUES (?, ?)"
            f" ON CONFLICT ({key}) DO UPDATE SET heat = max(heat, excluded.heat)"
        )
        await self._connection.write(lambda db: db.executemany(upsert, decayed_scores.items()))

    async def trim(self, table: Table, lowest_score: float, limit: int) -> None:
        name, key = _TABLE_AND_KEY[table]
        await self._connection.delete_oldest(name, key, "heat", up_to=lowest_score, keep=limit)


class _Counts:
    """One table's counts, inside a transaction."""

    def __init__(self, db: Connection, table: Table, decay: Decay) -> None:
        self._db = db
        self._name, self._key = _TABLE_AND_KEY[table]
        self._decay = decay

    def get(self, key: str) -> float:
        query = f"SELECT heat FROM {self._name} WHERE {self._key} = ?"
        row = self._db.execute(query, [key]).fetchone()
        return self._decay.to_count(row[0]) if row else 0

    def add(self, key: str, change: float) -> None:
        count = self.get(key) + change
        if count > NEGLIGIBLE:
            row = (key, self._decay.to_score(count))
            self._db.execute(f"REPLACE INTO {self._name} VALUES (?, ?)", row)
        else:
            self._db.execute(f"DELETE FROM {self._name} WHERE {self._key} = ?", [key])
