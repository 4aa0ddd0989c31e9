"""Reading and changing the shop's placements and merchandising rules."""

import asyncio
import json
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import get_args

from models.core.errors import TandemError
from models.data.catalogue import Catalogue
from models.ranking.filters import unmatched
from models.ranking.placements import BUILT_IN
from service.store.documents.protocol import Document, Key
from service.store.store import Store
from service.worker.shop_config import Json, Kind, placement_of, rule_of
from service.worker.worker import Worker

KINDS: tuple[Kind, ...] = get_args(Kind)
MAX_DOCUMENT_BYTES = 64 * 1024
MAX_WARNINGS = 20

Bodies = Mapping[Kind, Mapping[str, Json]]  # by kind and name
Condition = Callable[[int | None], bool]  # of the current version; None if there is no document


class DocumentTooLargeError(TandemError):
    pass


@dataclass(frozen=True, slots=True)
class Current:
    """A document as it holds now."""

    name: str
    version: int
    body: Json | None  # None for a built-in placement that has its defaults
    warnings: list[str]


@dataclass(frozen=True, slots=True)
class Imported:
    deleted: int
    warnings: list[str]


@dataclass(frozen=True, slots=True)
class Known:
    """The names that a document may refer to."""

    catalogue: Catalogue
    placements: Collection[str]
    models: Collection[str] | None  # None where no bundle is at hand


async def list_documents(worker: Worker, kind: Kind) -> list[Current]:
    await worker.documents.catch_up()
    names = {key.name for key in worker.documents.newest if key.kind == kind}
    names.update(BUILT_IN if kind == "placements" else ())
    return await _current(worker, (_newest(worker, Key(kind, name)) for name in sorted(names)))


async def read_document(worker: Worker, kind: Kind, name: str) -> Current | None:
    await worker.documents.catch_up()
    found = await _current(worker, [_newest(worker, Key(kind, name))])
    return found[0] if found else None


async def read_versions(worker: Worker, kind: Kind, name: str) -> list[Document]:
    return await worker.store.documents.versions(Key(kind, name))


async def put_document(
    worker: Worker, kind: Kind, name: str, body: Json, condition: Condition
) -> Current:
    key = Key(kind, name)
    (current,) = await _current(worker, await _write(worker, key, _text(key, body), condition))
    return current


async def delete_document(worker: Worker, kind: Kind, name: str, condition: Condition) -> None:
    await _write(worker, Key(kind, name), None, condition)


async def export_documents(store: Store) -> Bodies:
    """Every document that the shop has written. Untouched built-in placements are not stored."""
    bodies: dict[Kind, dict[str, Json]] = {kind: {} for kind in KINDS}
    keys = sorted((await store.documents.index()).heads)
    for kind in KINDS:
        for key in (key for key in keys if key.kind == kind):
            if text := (await store.documents.newest(key)).body:
                bodies[kind][key.name] = json.loads(text)
    return bodies


async def import_documents(store: Store, bodies: Bodies, *, replace: bool) -> Imported:
    """Write them all or none. `replace` also deletes every other document."""
    texts: dict[Key, str | None] = {
        Key(kind, name): _text(Key(kind, name), body)
        for kind, named in bodies.items()
        for name, body in named.items()
    }
    heads = (await store.documents.index()).heads
    live = {key for key, head in heads.items() if key.kind in KINDS and not head.deleted}
    deleted = live - texts.keys() if replace else set()
    remaining = (live | texts.keys()) - deleted
    placements = {*BUILT_IN, *(name for kind, name in remaining if kind == "placements")}

    known = Known(Catalogue([], await store.items.live()), placements, models=None)
    warnings = [
        f"{kind}/{name}: {warning}"
        for kind, named in bodies.items()
        for name, body in named.items()
        for warning in warnings_about(kind, name, body, known)
    ]
    await store.documents.write(texts | dict.fromkeys(deleted), time.time())
    return Imported(len(deleted), warnings)


def warnings_about(kind: str, name: str, body: Json, known: Known) -> list[str]:
    """What is allowed, but is probably a slip: mostly a name that matches nothing."""
    found = []
    if kind == "placements":
        placement = placement_of(name, body)
        if known.models is not None and placement.model not in known.models:
            found.append(f"the active bundle has no model {placement.model!r}, so auto is used")
        found += unmatched(placement.filter, known.catalogue)
    else:
        rule = rule_of(name, body)
        if rule.until is not None and rule.until <= time.time():
            found.append("until has passed, so the rule does nothing")
        unknown = (wanted for wanted in rule.placements if wanted not in known.placements)
        found += [f"there is no placement {wanted!r}" for wanted in unknown]
        for wanted in filter(None, [rule.items, rule.when]):
            found += unmatched(wanted, known.catalogue)
    if len(found) > MAX_WARNINGS:
        found[MAX_WARNINGS:] = [f"and {len(found) - MAX_WARNINGS} more"]
    return found


async def _write(
    worker: Worker, key: Key, text: str | None, condition: Condition
) -> list[Document]:
    def holds(current: Document) -> bool:
        return condition(current.version if _exists(current) else None)

    await worker.documents.catch_up()  # the warnings need the placements made on other workers
    written = await worker.store.documents.write({key: text}, time.time(), holds)
    worker.documents.absorb(written)
    return written


async def _current(worker: Worker, documents: Iterable[Document]) -> list[Current]:
    """Those that exist, each with its warnings against the live catalogue."""
    recommender = worker.serving.recommender
    known = Known(recommender.catalogue, worker.documents.config.placements, recommender.models)
    existing = list(filter(_exists, documents))

    def described(document: Document) -> Current:
        body = json.loads(document.body) if document.body else None
        warnings = warnings_about(*document.key, body, known) if body else []
        return Current(document.key.name, document.version, body, warnings)

    return await asyncio.to_thread(lambda: list(map(described, existing)))


def _newest(worker: Worker, key: Key) -> Document:
    return worker.documents.newest.get(key, Document(key, 0, None))


def _exists(document: Document) -> bool:
    kind, name = document.key
    return document.body is not None or (kind == "placements" and name in BUILT_IN)


def _text(key: Key, body: Json) -> str:
    """With sorted keys, so that writing the same document again makes no new version."""
    text = json.dumps(body, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
    if len(text.encode()) > MAX_DOCUMENT_BYTES:
        raise DocumentTooLargeError(
            f"{key.kind}/{key.name} is over {MAX_DOCUMENT_BYTES // 1024} kB; "
            "tag the items, and name the tag in place of their ids"
        )
    return text
