"""Events, links and erasures in SQLite."""

import math
from collections.abc import AsyncIterator, Mapping, Sequence
from functools import partial
from sqlite3 import Connection

from service.store.connections.sqlite import SqliteConnection
from service.store.digests import digest
from service.store.users.protocol import (
    ERASURE_SECONDS,
    MAX_GUESTS,
    RECOUNT_SECONDS,
    Appended,
    Event,
    Outcome,
    Retention,
    Sender,
    User,
)

COLUMNS = ", ".join(Event._fields)
INSERT = f"INSERT OR IGNORE INTO events VALUES (NULL{', ?' * (len(Event._fields) + 2)})"
PAGE = 5000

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


class SqliteUsers:
    def __init__(self, connection: SqliteConnection, retention: Retention) -> None:
        self._connection = connection
        self._retention = retention

    async def append(
        self, batches: Mapping[str, Sequence[Event]], sender: Sender, now: float
    ) -> list[Appended]:
        return await self._connection.write(
            lambda db: [self._append(db, *batch, sender, now) for batch in batches.items()]
        )

    def _append(
        self, db: Connection, user_id: str, events: Sequence[Event], sender: Sender, now: float
    ) -> Appended:
        if customer := _merged_into(db, user_id):
            return Appended(merged_into=customer)
        erased_until = -math.inf
        for (time,) in db.execute("SELECT time FROM erasures WHERE digest = ?", [digest(user_id)]):
            erased_until = math.inf if sender is Sender.UNDATED_FILE else time
        outcomes = [
            _insert(db, event, sender, now) if event.timestamp > erased_until else Outcome.ERASED
            for event in events
        ]
        db.execute(
            "DELETE FROM events WHERE id IN (SELECT id FROM events WHERE user_id = ?"
            " ORDER BY timestamp DESC, id DESC LIMIT -1 OFFSET ?)",
            (user_id, self._retention.user_events),
        )
        return Appended(outcomes)

    async def user(self, user_id: str, limit: int, now: float) -> User:
        def read(db: Connection) -> User:
            rows = db.execute(
                f"SELECT {COLUMNS} FROM events WHERE user_id = ? AND received > ?"
                " ORDER BY timestamp DESC, id DESC LIMIT ?",
                (user_id, now - self._retention.seconds, limit),
            )
            return User(user_id, [Event(*row) for row in rows][::-1], _merged_into(db, user_id))

        return await self._connection.read(read)

    async def all_events(self, now: float) -> AsyncIterator[list[Event]]:
        def page(after: int, db: Connection) -> tuple[list[Event], int]:
            rows = db.execute(
                f"SELECT id, {COLUMNS} FROM events WHERE id > ? AND received > ?"
                f" ORDER BY id LIMIT {PAGE}",
                (after, now - self._retention.seconds),
            ).fetchall()
            return [Event(*row[1:]) for row in rows], rows[-1][0] if rows else after

        events, last = await self._connection.read(partial(page, 0))
        while events:
            yield events
            events, last = await self._connection.read(partial(page, last))

    async def link(self, guest: str, customer: str, now: float) -> str:
        def write(db: Connection) -> str:
            db.execute("INSERT OR IGNORE INTO links VALUES (?, ?, ?)", (guest, customer, now))
            return _merged_into(db, guest) or customer

        return await self._connection.write(write)

    async def unlink(self, guest: str) -> None:
        await self._execute("DELETE FROM links WHERE guest = ?", guest)

    async def guests(self, customer: str) -> list[str]:
        query = "SELECT guest FROM links WHERE customer = ? ORDER BY time"
        return await self._connection.read(lambda db: [g for (g,) in db.execute(query, [customer])])

    async def adopt(self, customer: str, guests: Sequence[str], now: float) -> None:
        def write(db: Connection) -> None:
            db.executemany(
                "UPDATE links SET customer = ?, time = ? WHERE guest = ?",
                [(customer, now, guest) for guest in guests],
            )
            db.execute(
                "DELETE FROM links WHERE guest IN (SELECT guest FROM links WHERE customer = ?"
                f" ORDER BY time DESC LIMIT -1 OFFSET {MAX_GUESTS})",
                [customer],
            )

        await self._connection.write(write)

    async def drop_events(self, user_id: str) -> None:
        await self._execute("DELETE FROM events WHERE user_id = ?", user_id)

    async def erase(self, user_id: str, now: float) -> None:
        def write(db: Connection) -> None:
            db.execute(
                "INSERT INTO erasures SELECT ?, max(?, coalesce(max(timestamp), 0)) FROM events"
                " WHERE user_id = ? ON CONFLICT (digest)"
                " DO UPDATE SET time = max(time, excluded.time)",
                (digest(user_id), now, user_id),
            )
            db.execute("DELETE FROM events WHERE user_id = ?", [user_id])
            db.execute("DELETE FROM links WHERE guest = ?", [user_id])

        await self._connection.write(write)
        await self._connection.empty_log()

    async def sweep(self, now: float) -> None:
        expired = now - self._retention.seconds

        def last_to_go(db: Connection) -> int:
            """Ids grow with the time of arrival, so what must go is a run of the lowest ids."""
            (last,) = db.execute(
                "SELECT coalesce((SELECT id - 1 FROM events WHERE received > ? ORDER BY id),"
                " (SELECT max(id) FROM events), 0)",
                [expired],
            ).fetchone()
            (count,) = db.execute("SELECT count(*) FROM events").fetchone()
            if (excess := count - self._retention.events) > 0:
                query = "SELECT id FROM events ORDER BY id LIMIT 1 OFFSET ?"
                last = max(last, db.execute(query, [excess - 1]).fetchone()[0])
            return int(last)

        last = await self._connection.read(last_to_go)
        # In pages, so that writers get their turn. SQLite reuses the ids of an emptied table,
        # which is why the time is checked too.
        while await self._execute(
            "DELETE FROM events WHERE id IN"
            f" (SELECT id FROM events WHERE id <= ? AND received <= ? LIMIT {PAGE})",
            last,
            now,
        ):
            pass
        await self._execute(
            "DELETE FROM links WHERE time <= ?"
            " AND NOT EXISTS (SELECT 1 FROM events WHERE user_id = customer)",
            expired,
        )
        await self._execute("DELETE FROM erasures WHERE time <= ?", now - ERASURE_SECONDS)

    async def _execute(self, statement: str, *values: str | float) -> int:
        return await self._connection.write(lambda db: db.execute(statement, values).rowcount)


def _merged_into(db: Connection, guest: str) -> str | None:
    row = db.execute("SELECT customer FROM links WHERE guest = ?", [guest]).fetchone()
    return row[0] if row else None


def _insert(db: Connection, event: Event, sender: Sender, now: float) -> Outcome:
    again = (
        sender is Sender.BROWSER
        and db.execute(
            "SELECT 1 FROM events WHERE user_id = ? AND item_id = ? AND counted AND received > ?",
            (event.user_id, event.item_id, now - RECOUNT_SECONDS),
        ).fetchone()
    )
    if not db.execute(INSERT, (*event, now, sender is Sender.BROWSER and not again)).rowcount:
        return Outcome.DUPLICATE
    return Outcome.UNCOUNTED if again else Outcome.STORED
