"""Brings a store up to date when it is opened, and refuses one that is too new.

The store lists the migrations that it has had, by name. Apart from that list it has a format
number, which every release of Tandem checks. A migration that only adds leaves the number alone,
so older workers keep running beside the migrated store, and can restart on it.
"""

import math
import sqlite3
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass

from models.core.errors import ConfigError
from service.store.connections import Connection
from service.store.connections.leases import leased
from service.store.connections.redis import RedisConnection
from service.store.connections.sqlite import SqliteConnection


@dataclass(frozen=True)
class Migration:
    """One change to what is stored, for each kind of store that needs it."""

    name: str  # stored, and unique among all entities: "users-2-erased-times"
    # Statements. They run in one transaction with the record that they have run.
    sqlite: Sequence[str] = ()
    # Redis has no such transaction. A step that was killed starts again, so it must be repeatable.
    redis: Callable[[RedisConnection], Awaitable[None]] | None = None
    # Raise this only for a change that older code would misread. That code then refuses to start.
    format: int = 1


async def migrate(connection: Connection, migrations: Sequence[Migration]) -> None:
    """Run, in order, those that the store has not had. An up-to-date store is only read."""
    if isinstance(connection, SqliteConnection):
        await _migrate_sqlite(connection, migrations)
    else:
        await _migrate_redis(connection, migrations)


def _pending(
    migrations: Sequence[Migration], found_format: int, applied: Collection[str], address: str
) -> list[Migration]:
    known_format = max(migration.format for migration in migrations)
    if found_format > known_format:
        unknown = sorted(set(applied) - {migration.name for migration in migrations})
        since = f" (after the migrations {', '.join(unknown)})" if unknown else ""
        raise ConfigError(
            f"the store at {address} has format {found_format}{since}, and this Tandem reads "
            f"format {known_format}; upgrade Tandem, or point TANDEM_STORE_URL elsewhere"
        )
    return [migration for migration in migrations if migration.name not in applied]


async def _migrate_sqlite(connection: SqliteConnection, migrations: Sequence[Migration]) -> None:
    def stored_format(db: sqlite3.Connection) -> int:
        return int(db.execute("PRAGMA user_version").fetchone()[0])

    def pending(db: sqlite3.Connection) -> list[Migration]:
        applied = []
        if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'migrations'").fetchone():
            applied = [name for (name,) in db.execute("SELECT name FROM migrations")]
        return _pending(migrations, stored_format(db), applied, connection.address)

    def apply(db: sqlite3.Connection) -> None:
        db.execute("CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY) WITHOUT ROWID")
        # Asked again under the write lock, since another worker may have been first.
        for migration in pending(db):
            for statement in migration.sqlite:
                db.execute(statement)
            db.execute("INSERT INTO migrations VALUES (?)", [migration.name])
            db.execute(f"PRAGMA user_version = {max(stored_format(db), migration.format)}")

    if await connection.read(pending):
        await connection.write(apply)


_READ_APPLIED = """
return {redis.call('HGET', KEYS[1], 'format') or '0', redis.call('SMEMBERS', KEYS[2])}
"""

_RAISE_FORMAT = """
local found = tonumber(redis.call('HGET', KEYS[1], 'format')) or 0
return redis.call('HSET', KEYS[1], 'format', math.max(found, tonumber(ARGV[1])))
"""

_RECORD = "return redis.call('SADD', KEYS[2], ARGV[1])"


async def _migrate_redis(connection: RedisConnection, migrations: Sequence[Migration]) -> None:
    # The format number has always been kept with the catalogue, where older releases look for it.
    keys = [connection.key("catalogue", name) for name in ("marks", "migrations")]

    async def pending() -> list[Migration]:
        found_format, applied = await connection.read(_READ_APPLIED, keys)
        missing = _pending(migrations, int(found_format), applied, connection.address)
        return [step for step in missing if step.redis or step.format > int(found_format)]

    if not await pending():
        return
    async with leased(connection, ["migrations"], wait=math.inf):
        for migration in await pending():
            # First, so that older code never starts on a store that is half migrated.
            await connection.write(_RAISE_FORMAT, keys, migration.format)
            if migration.redis:
                await migration.redis(connection)
            await connection.write(_RECORD, keys, migration.name)
