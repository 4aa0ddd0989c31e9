import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, HTTPException, Query

from models.data.catalogue import Catalogue
from models.data.tables import Item
from models.ranking.recommender import Recommender
from service.api.access import BACKEND_ONLY
from service.api.context import CurrentWorker, PathId
from service.api.errors import declared
from service.api.schemas.common import MAX_ID, MAX_K
from service.api.schemas.items import FoundItems, ItemBatch, StoredItem, Upserted
from service.store.backend import StoreUnavailableError
from service.store.records import change, removal

router = APIRouter(tags=["Catalogue"], dependencies=BACKEND_ONLY)


@router.post("/items")
async def upsert_items(worker: CurrentWorker, body: ItemBatch) -> Upserted:
    """Create items, or change the fields given. A group's id changes all its variants."""
    catalogue = await _fresh_catalogue(worker)
    fields: dict[str, dict[str, Any]] = defaultdict(dict)
    async for part in worker.store.pace.slices(body.items):
        for posted in part:
            own = posted.group_id == posted.item_id  # a variant that shares its group's id
            for item_id in [posted.item_id] if own else _item_ids(catalogue, posted.item_id):
                fields[item_id] |= posted.given()
    now = time.time()
    await worker.write_items(
        change("posted", Item(item_id, **given), given, now, position)
        for position, (item_id, given) in enumerate(fields.items())
    )
    return Upserted(upserted=len(fields), vector_backlog=worker.serving.vector_backlog)


@router.get("/items")
async def search_items(
    worker: CurrentWorker,
    q: Annotated[str, Query(max_length=MAX_ID)] = "",
    limit: Annotated[int, Query(ge=1, le=MAX_K)] = 20,
) -> FoundItems:
    """Products whose id, title, brand or categories hold every word, the popular first."""
    matches = islice(_matches(worker.serving.recommender, q), limit)
    return await asyncio.to_thread(lambda: FoundItems(items=list(matches)))


@router.get("/items/{item_id:id}", responses=declared(404))
async def read_item(worker: CurrentWorker, item_id: PathId) -> StoredItem:
    """An item; for a group's id, its first variant."""
    if worker.store_is_up:
        await worker.catch_up()
    recommender = worker.serving.recommender
    row = recommender.catalogue.row(item_id)
    if row is None:
        raise HTTPException(404, f"the catalogue has no item {item_id!r}")
    item = recommender.catalogue.item(item_id) or recommender.catalogue.variants(row)[0]
    return _described(recommender, row, item)


@router.delete("/items/{item_id:id}", status_code=204)
async def delete_item(worker: CurrentWorker, item_id: PathId) -> None:
    """Delete an item, or all of a group's variants, until an upsert brings it back."""
    item_ids, now = _item_ids(await _fresh_catalogue(worker), item_id), time.time()
    await worker.write_items(removal("deleted", gone, now) for gone in item_ids)


async def _fresh_catalogue(worker: CurrentWorker) -> Catalogue:
    """Another worker may just have made the group that an id names."""
    if not await worker.catch_up():
        raise StoreUnavailableError
    return worker.serving.recommender.catalogue


def _item_ids(catalogue: Catalogue, shop_id: str) -> list[str]:
    row = catalogue.row(shop_id)
    if row is None or catalogue.item(shop_id):
        return [shop_id]
    return [variant.item_id for variant in catalogue.variants(row)]


def _described(recommender: Recommender, row: int, item: Item) -> StoredItem:
    variants = recommender.catalogue.variants(row)
    return StoredItem.of(item, variants, is_cold=bool(recommender.cold[row]))


def _matches(recommender: Recommender, query: str) -> Iterator[StoredItem]:
    catalogue, words = recommender.catalogue, query.casefold().split()
    exact = catalogue.rows([query]).tolist()
    by_popularity = np.argsort(-recommender.popularity, kind="stable").tolist()
    for row in dict.fromkeys(exact + by_popularity):
        for item in catalogue.variants(row):
            parts = (item.item_id, item.group_id, item.title, item.brand, *item.categories)
            text = " ".join(filter(None, parts)).casefold()
            if all(word in text for word in words):
                yield _described(recommender, row, item)
                break
