"""Changes to several shoppers' records, which are stored together or not at all."""

from collections.abc import Iterable, Mapping

from service.store.digests import digest
from service.store.experiments.participants import NOBODY, Participant
from service.store.experiments.protocol import Change, ParticipantStorage


class Draft:
    """Reads one run's records and edits them in memory. A record's key is its id's digest."""

    def __init__(self, storage: ParticipantStorage, run: str) -> None:
        self._storage = storage
        self._run = run
        self._stored: dict[str, tuple[str | None, Participant]] = {}
        self.records: dict[str, Participant] = {}

    async def fetch(self, keys: Iterable[str]) -> None:
        """Read these records, and those that they were merged into."""
        while missing := list(set(keys) - self.records.keys()):
            for key, text in zip(
                missing, await self._storage.read(self._run, missing), strict=True
            ):
                self.records[key] = Participant.decode(text)
                self._stored[key] = text, self.records[key]
            keys = filter(None, (self.records[key].merged_into for key in missing))

    def owner(self, key: str) -> str:
        while target := self.records[key].merged_into:
            key = target
        return key

    async def add(self, additions: Mapping[str, Participant]) -> None:
        await self.fetch(additions)
        for key, addition in additions.items():
            owner = self.owner(key)
            if owner != key:
                addition = _without_ledger(addition)
            self.records[owner] = self.records[owner].joined(addition)

    async def merge(self, guest: str, customer: str, *, drawn: str | None = None) -> None:
        """`drawn` is the variant of a guest with no record, whose exposure may be on its way."""
        await self.fetch([guest, customer])
        guest, customer = self.owner(guest), self.owner(customer)
        if guest != customer:
            moved = _without_ledger(self.records[guest])
            joined = self.records[customer].joined(moved._replace(variant=moved.variant or drawn))
            self.records[customer] = joined
            self.records[guest] = Participant(merged_into=customer, erased=moved.erased)

    async def erase(self, erasures: Mapping[str, float]) -> None:
        """Each shopper's totals move to a record that nothing ties to them."""
        await self.fetch(erasures)
        anonymous = {}
        for key, until in erasures.items():
            record = self.records[key]
            if until <= (record.erased or 0):
                continue
            if record.exposed and record.exposed > until:  # they came back since
                self.records[key] = record._replace(erased=until)
                continue
            self.records[key] = Participant(erased=until)
            if record.exposed:
                # Not random, so that a backup's copy of it is not counted a second time.
                anonymous[digest(f"{key} {record.exposed!r}")] = record.anonymous()
        await self.put(anonymous)

    async def put(self, records: Mapping[str, Participant]) -> None:
        await self.fetch(records)
        self.records.update(records)

    def exists(self, key: str) -> bool:
        return self.records[key] != NOBODY

    async def commit(self, *, erasing: bool = False) -> bool:
        """False if another writer came between."""
        changes = [
            Change(key, text, after.encode(), before.group, after.group, after.buyer)
            for key, (text, before) in self._stored.items()
            if (after := self.records[key]) != before
        ]
        return not changes or await self._storage.swap(self._run, changes, erasing=erasing)


def _without_ledger(guest: Participant) -> Participant:
    """After a merge, a guest's orders are in the customer's ledger, and come from there."""
    return guest._replace(user_id=None, orders=(), version=0)
