"""Events, links and erasures in SQLite."""

from collections.abc import AsyncIterator, Mapping, Sequence
from sqlite3 import Connection
from typing import Any

from service.store.connections.sqlite import SqliteConnection
from service.store.digests import digest
from service.store.users import rows as stored
from service.store.users.protocol import (
    ERASURE_SECONDS,
    EVICTION_ORDER,
    MAX_GUESTS,
    Appended,
    Arrival,
    Caps,
    Erasure,
    Link,
    Outcome,
    Sender,
    User,
)

TABLES = (
    """CREATE TABLE IF NOT EXISTS events (
    id INTEGER PRIMARY KEY,
    user_id TEXT NOT NULL, item_id TEXT NOT NULL, event_type TEXT NOT NULL, event_name TEXT,
    timestamp REAL NOT NULL, order_id TEXT, quantity REAL, event_id TEXT, recommendation_id TEXT,
    received REAL NOT NULL, counted INTEGER NOT NULL
    )""",
    "CREATE INDEX IF NOT EXISTS history ON events (user_id, timestamp)",
    "CREATE UNIQUE INDEX IF NOT EXISTS same_event"
    " ON events (user_id, item_id, event_type, event_id)",
    "CREATE UNIQUE INDEX IF NOT EXISTS same_order"
    " ON events (user_id, item_id, event_type, order_id) WHERE order_id IS NOT NULL",
    "CREATE TABLE IF NOT EXISTS links (guest TEXT PRIMARY KEY, customer TEXT NOT NULL, time REAL)",
    "CREATE INDEX IF NOT EXISTS guests ON links (customer, time)",
    "CREATE TABLE IF NOT EXISTS erasures (digest TEXT PRIMARY KEY, time REAL) WITHOUT ROWID",
)
ERASED_TIMES = (
    "CREATE TABLE erased_times (digest TEXT, microseconds INTEGER,"
    " PRIMARY KEY (digest, microseconds)) WITHOUT ROWID",
)
# After a restore or a jump of the clock, the order of ids is not the order of arrival.
ARRIVAL_INDEX = ("CREATE INDEX arrivals ON events (received)",)
# Counting millions of rows at each sweep would hold up every read. Triggers also see the writes
# of earlier releases. They miss a row that REPLACE removes, so events must never be written so.
EVENT_COUNT = (
    "CREATE TABLE event_count (total INTEGER NOT NULL)",
    "INSERT INTO event_count SELECT count(*) FROM events",
    "CREATE TRIGGER event_added AFTER INSERT ON events"
    " BEGIN UPDATE event_count SET total = total + 1; END",
    "CREATE TRIGGER event_removed AFTER DELETE ON events"
    " BEGIN UPDATE event_count SET total = total - 1; END",
)

COLUMNS = ", ".join(stored.COLUMNS)
# Only older releases use the last column, `counted`.
INSERT = f"INSERT OR IGNORE INTO events VALUES (NULL{', ?' * len(stored.COLUMNS)}, ?, 0)"


class SqliteUsers:
    def __init__(self, connection: SqliteConnection, caps: Caps) -> None:
        self._connection = connection
        self._caps = caps

    async def append(
        self, batches: Mapping[str, Sequence[Arrival]], sender: Sender, expired: float
    ) -> list[Appended]:
        return await self._connection.write(
            lambda db: [self._append(db, *batch, sender) for batch in batches.items()]
        )

    def _append(
        self, db: Connection, user_id: str, arrivals: Sequence[Arrival], sender: Sender
    ) -> Appended:
        if customer := _merged_into(db, user_id):
            return Appended(merged_into=customer)
        erasure = _erasure(db, digest(user_id))
        outcomes = []
        for event, received in arrivals:
            if erasure.covers(event.timestamp, sender):
                outcomes.append(Outcome.ERASED)
            elif db.execute(INSERT, (*stored.to_row(event), received)).rowcount:
                outcomes.append(Outcome.STORED)
            else:
                outcomes.append(Outcome.DUPLICATE)
        self._hold_user_cap(db, user_id)
        return Appended(outcomes)

    def _hold_user_cap(self, db: Connection, user_id: str) -> None:
        (count,) = db.execute("SELECT count(*) FROM events WHERE user_id = ?", [user_id]).fetchone()
        excess = count - self._caps.user_events
        for event_type in EVICTION_ORDER:
            if excess > 0:
                excess -= db.execute(
                    "DELETE FROM events WHERE id IN (SELECT id FROM events"
                    " WHERE user_id = ? AND event_type = ? ORDER BY timestamp, id LIMIT ?)",
                    (user_id, event_type, excess),
                ).rowcount

    async def user(self, user_id: str, limit: int, expired: float) -> User:
        def read(db: Connection) -> User:
            rows = db.execute(
                f"SELECT {COLUMNS} FROM events WHERE user_id = ? AND received > ?"
                " ORDER BY timestamp DESC, id DESC LIMIT ?",
                (user_id, expired, limit),
            )
            events = [stored.from_row(row) for row in rows]
            return User(user_id, events[::-1], _merged_into(db, user_id))

        return await self._connection.read(read)

    async def arrivals(self, user_id: str) -> list[Arrival]:
        query = (
            f"SELECT id, received, {COLUMNS} FROM events WHERE user_id = ? ORDER BY timestamp, id"
        )
        rows = await self._connection.read(lambda db: db.execute(query, [user_id]).fetchall())
        return [_arrival(row) for row in rows]

    async def all_arrivals(self, expired: float) -> AsyncIterator[list[Arrival]]:
        async for rows in self._connection.pages("events", "id", f"received, {COLUMNS}"):
            yield [arrival for arrival in map(_arrival, rows) if arrival.received > expired]

    async def user_ids(self, expired: float) -> AsyncIterator[list[str]]:
        newest = "(SELECT user_id, max(received) AS newest FROM events GROUP BY user_id)"
        async for rows in self._connection.pages(newest, "user_id", "newest"):
            yield [user_id for user_id, received in rows if received > expired]

    async def drop_events(self, user_id: str) -> None:
        await self._connection.execute("DELETE FROM events WHERE user_id = ?", user_id)

    async def link(self, link: Link) -> None:
        def write(db: Connection) -> None:
            db.execute("REPLACE INTO links VALUES (?, ?, ?)", link)
            db.execute(
                "DELETE FROM links WHERE guest IN (SELECT guest FROM links WHERE customer = ?"
                f" ORDER BY time DESC LIMIT -1 OFFSET {MAX_GUESTS})",
                [link.customer],
            )

        await self._connection.write(write)

    async def unlink(self, guest: str) -> None:
        await self._connection.execute("DELETE FROM links WHERE guest = ?", guest)

    async def guests(self, customer: str) -> list[str]:
        query = "SELECT guest FROM links WHERE customer = ? ORDER BY time"
        rows = await self._connection.read(lambda db: db.execute(query, [customer]).fetchall())
        return [guest for (guest,) in rows]

    async def drop_guests(self, customer: str) -> None:
        """The list is the links themselves, so `unlink` has emptied it."""

    async def all_links(self) -> AsyncIterator[list[Link]]:
        async for rows in self._connection.pages("links", "guest", "customer, time"):
            yield [Link(*row) for row in rows]

    async def record_erasures(self, erasures: Mapping[str, Erasure]) -> None:
        def write(db: Connection) -> None:
            for name, (until, later) in erasures.items():
                db.execute(
                    "INSERT INTO erasures VALUES (?, ?)"
                    " ON CONFLICT (digest) DO UPDATE SET time = max(time, excluded.time)",
                    (name, until),
                )
                times = [(name, time) for time in later]
                db.executemany("INSERT OR IGNORE INTO erased_times VALUES (?, ?)", times)

        await self._connection.write(write)

    async def erasure(self, user_id: str) -> Erasure:
        return await self._connection.read(lambda db: _erasure(db, digest(user_id)))

    async def all_erasures(self) -> AsyncIterator[dict[str, Erasure]]:
        later = (
            "(SELECT group_concat(microseconds) FROM erased_times WHERE digest = erasures.digest)"
        )
        async for rows in self._connection.pages("erasures", "digest", f"time, {later}"):
            yield {
                name: Erasure(until, frozenset(map(int, times.split(",") if times else ())))
                for name, until, times in rows
            }

    async def drop_erased(self, user_id: str) -> None:
        def write(db: Connection) -> None:
            erasure = _erasure(db, digest(user_id))
            rows = db.execute("SELECT id, timestamp FROM events WHERE user_id = ?", [user_id])
            covered = [[row_id] for row_id, timestamp in rows if erasure.covers(timestamp)]
            db.executemany("DELETE FROM events WHERE id = ?", covered)

        await self._connection.write(write)

    async def scrub(self) -> None:
        await self._connection.empty_log()

    async def sweep(self, now: float, expired: float) -> None:
        count = "SELECT total FROM event_count"
        await self._connection.delete_oldest(
            "events", "id", "received", up_to=expired, keep=self._caps.events, count=count
        )

        def write(db: Connection) -> None:
            db.execute(
                "DELETE FROM links WHERE time <= ?"
                " AND NOT EXISTS (SELECT 1 FROM events WHERE user_id = customer)",
                [expired],
            )
            if db.execute("DELETE FROM erasures WHERE time <= ?", [now - ERASURE_SECONDS]).rowcount:
                db.execute(
                    "DELETE FROM erased_times WHERE digest NOT IN (SELECT digest FROM erasures)"
                )

        await self._connection.write(write)


def _arrival(row: Sequence[Any]) -> Arrival:
    _, received, *columns = row
    return Arrival(stored.from_row(columns), received)


def _merged_into(db: Connection, guest: str) -> str | None:
    row = db.execute("SELECT customer FROM links WHERE guest = ?", [guest]).fetchone()
    return row[0] if row else None


def _erasure(db: Connection, name: str) -> Erasure:
    row = db.execute("SELECT time FROM erasures WHERE digest = ?", [name]).fetchone()
    if row is None:
        return Erasure()
    later = db.execute("SELECT microseconds FROM erased_times WHERE digest = ?", [name])
    return Erasure(row[0], frozenset(time for (time,) in later))
