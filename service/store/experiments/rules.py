"""Experiments' participants: each shopper's variant, first exposure and orders, for each run."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from service.pacing import Pace
from service.settings import DAY, Settings
from service.store.attribution.rules import Attribution, Orders
from service.store.clock import Clock
from service.store.connections import Connection
from service.store.connections.redis import for_each
from service.store.connections.sqlite import SqliteConnection
from service.store.digests import digest
from service.store.documents.protocol import Head
from service.store.documents.rules import Documents
from service.store.entity import Entity, Row
from service.store.experiments import sqlite
from service.store.experiments.draft import Draft
from service.store.experiments.lookups import Lookups
from service.store.experiments.participants import CROSSED, Participant
from service.store.experiments.protocol import Buyer, ParticipantStorage
from service.store.experiments.redis import RedisParticipants
from service.store.experiments.runs import Run, runs_of
from service.store.migrations import Migration
from service.store.users.followers import Follower, Recorded
from service.store.users.protocol import Erasure, Sender
from service.store.users.rules import Users

KIND = "experiments"  # of their documents
RECORDS_AT_ONCE = 200  # in one atomic step, which holds up other writers
IN_FLIGHT_SECONDS = 3600  # after a stop, a worker may still hold exposures from an outage


class Exposure(NamedTuple):
    """A shopper was served a placement under an experiment."""

    experiment: str
    run: int
    user_id: str
    variant: str
    timestamp: float


class Outcomes(NamedTuple):
    shoppers: Counter[str]  # by variant
    crossed: int  # those who saw a second variant, under an id that was merged later
    buyers: list[Buyer]


class Experiments(Entity, Follower):
    """While a run lasts, it records everyone's orders: an exposure or a merge may follow them."""

    name = "experiments"
    migrations = (Migration("experiments-1-tables", sqlite.TABLES),)

    def __init__(
        self,
        connection: Connection,
        settings: Settings,
        clock: Clock,
        documents: Documents,
        users: Users,
        attribution: Attribution,
    ) -> None:
        self._storage: ParticipantStorage = (
            sqlite.SqliteParticipants(connection)
            if isinstance(connection, SqliteConnection)
            else RedisParticipants(connection)
        )
        self._lookups = Lookups(self._storage)
        self._clock = clock
        self._retention_seconds = settings.retention_days * DAY
        self._documents = documents
        self._users = users
        self._orders = attribution.orders
        self._stamp = ""
        self._runs: dict[tuple[str, Head], list[Run]] = {}
        self._expired: set[str] = set()  # runs whose shoppers this process has made anonymous

    async def runs(self) -> list[Run]:
        """Every run that a kept version of a document describes; an experiment's newest first."""
        if await self._documents.stamp() != self._stamp:
            stamp, heads = await self._documents.index()
            self._runs, self._stamp = (
                {
                    (key.name, head): self._runs.get((key.name, head))
                    or runs_of(await self._documents.versions(key))
                    for key, head in heads.items()
                    if key.kind == KIND
                },
                stamp,
            )
        return [run for runs in self._runs.values() for run in runs]

    async def participant(self, run: Run, user_id: str) -> Participant:
        """A merged guest's id gives the customer's record."""
        return await self._lookups.get(run.key, digest(user_id))

    async def add_exposures(self, exposures: Sequence[Exposure]) -> None:
        for run in await self.runs():
            additions: dict[str, Participant] = defaultdict(Participant)
            own = (e for e in exposures if e.run == run.number and e.experiment == run.experiment)
            for *_, user_id, variant, time in own:
                if not run.ended_before(time):
                    key = digest(user_id)
                    additions[key] = additions[key].joined(Participant(user_id, variant, time))
            await self._add(run.key, additions)

    async def recorded(self, records: Sequence[Recorded], sender: Sender, now: float) -> None:
        sales = [one.event for one in records if one.event.event_type in ("purchase", "refund")]
        if not sales or sender is Sender.UNDATED_FILE:
            return
        ledgers: dict[str, Orders] = {}
        for run in await self.runs():
            # A stopped run still takes an order that was placed before its end and sent late.
            buyers = list({sale.user_id for sale in sales if run.covers(sale.timestamp)})
            unread = [user_id for user_id in buyers if user_id not in ledgers]
            ledgers.update(zip(unread, await for_each(self._orders, unread), strict=True))
            await self._add(run.key, {digest(u): _buying(u, ledgers[u], run) for u in buyers})

    async def merged(self, guest: str, owner: str, now: float) -> None:
        """Make the two one shopper in every running experiment."""

        async def edit(run: Run, ledger: Orders, draft: Draft) -> None:
            await draft.merge(digest(guest), digest(owner), drawn=run.draw(guest))
            await draft.add({digest(owner): _buying(owner, ledger, run)})

        if running := [run for run in await self.runs() if run.running]:
            ledger = await self._orders(owner)
            for run in running:
                await self._change(run.key, partial(edit, run, ledger))

    async def erased(self, erasures: Mapping[str, Erasure], now: float) -> None:
        """Forget who these shoppers were, and keep what they added to the totals."""
        times = {key: erasure.until for key, erasure in erasures.items()}

        async def edit(run: Run, part: Mapping[str, float], draft: Draft) -> None:
            await draft.fetch(part)
            await draft.erase(
                {
                    key: until
                    for key, until in part.items()
                    # Without a record, a mark is needed only to refuse an exposure on its way.
                    if draft.exists(key)
                    or (run.started_at <= until and not run.ended_before(until - IN_FLIGHT_SECONDS))
                }
            )

        for run in await self.runs():
            async for part in Pace(RECORDS_AT_ONCE).slices(times.items()):
                await self._change(run.key, partial(edit, run, dict(part)), erasing=True)

    async def outcomes(self, run: Run) -> Outcomes:
        # The buyers come first, so that each of them is in the counts too.
        buyers = await self._storage.buyers(run.key)
        shoppers, crossed = Counter[str](), 0
        for group, count in (await self._storage.counts(run.key)).items():
            shoppers[group.removesuffix(CROSSED)] += count
            crossed += count * group.endswith(CROSSED)
        return Outcomes(shoppers, crossed, buyers)

    async def exposures(self) -> AsyncIterator[list[Exposure]]:
        """Pages of the first exposure of each shopper in each run."""
        for run in await self.runs():
            async for page in self._storage.records(run.key):
                yield [
                    Exposure(run.experiment, run.number, one.user_id, one.variant, one.exposed)
                    for one in map(Participant.decode, page.values())
                    if one.user_id and one.variant and one.exposed
                ]

    async def sweep(self, now: float) -> None:
        # Listed before the documents are read, so that a run that starts meanwhile is not dropped.
        if not (stored := await self._storage.runs()):
            return
        runs = {run.key: run for run in await self.runs()}
        expired = self._clock.earliest(now) - self._retention_seconds
        for key in stored:
            if key not in runs:
                await self._storage.drop(key)
            elif runs[key].ended_before(expired) and key not in self._expired:
                async for page in self._storage.records(key):
                    named = (k for k, text in page.items() if Participant.decode(text).user_id)
                    await self._erase_in(key, dict.fromkeys(named, now))
                self._expired.add(key)

    async def dump(self, now: float) -> AsyncIterator[Sequence[Row]]:
        for run in sorted(await self._storage.runs()):
            async for page in self._storage.records(run):
                yield [(run, key, text) for key, text in page.items()]

    async def load(self, rows: Iterable[Row], now: float) -> None:
        async def edit(
            records: Mapping[str, Participant], erased: Mapping[str, float], draft: Draft
        ) -> None:
            await draft.erase({key: one.erased for key, one in records.items() if one.erased})
            await draft.put({key: one for key, one in records.items() if one.totals})
            await draft.add({key: one for key, one in records.items() if one.user_id})
            await draft.erase(erased)
            for key, one in records.items():
                if one.merged_into:
                    await draft.merge(key, one.merged_into)

        for run, group in groupby(rows, key=lambda row: row[0]):
            async for part in Pace(RECORDS_AT_ONCE).slices(group):
                # A ledger's versions mean nothing in another store.
                records = {key: Participant.decode(t)._replace(version=0) for _, key, t in part}
                named = [one.user_id for one in records.values() if one.user_id]
                erasures = zip(named, await for_each(self._users.erasure, named), strict=True)
                # The backup may be older than an erasure that this store knows of.
                since = {digest(user_id): erasure.until for user_id, erasure in erasures}
                await self._change(run, partial(edit, records, since))

    async def _add(self, run: str, additions: Mapping[str, Participant]) -> None:
        async for part in Pace(RECORDS_AT_ONCE).slices(additions.items()):
            await self._change(run, partial(Draft.add, additions=dict(part)))

    async def _erase_in(self, run: str, erasures: Mapping[str, float]) -> None:
        async for part in Pace(RECORDS_AT_ONCE).slices(erasures.items()):
            await self._change(run, partial(Draft.erase, erasures=dict(part)), erasing=True)

    async def _change(
        self, run: str, edit: Callable[[Draft], Awaitable[None]], *, erasing: bool = False
    ) -> None:
        while True:
            draft = Draft(self._storage, run)
            await edit(draft)
            if await draft.commit(erasing=erasing):
                return


def _buying(user_id: str, ledger: Orders, run: Run) -> Participant:
    orders = [(one.timestamp, one.revenue) for one in ledger.orders if run.covers(one.timestamp)]
    return Participant(user_id, orders=tuple(orders), version=ledger.version)
