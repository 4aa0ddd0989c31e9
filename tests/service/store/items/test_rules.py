"""The contract for the live catalogue, on every back end."""

import asyncio

import pytest

from models.data.tables import Item
from service.store.items.protocol import Cursor
from service.store.items.records import FIELDS, change, removal

pytestmark = pytest.mark.anyio
MONDAY, TUESDAY, WEDNESDAY, THURSDAY = (1_800_000_000 + day * 86_400 for day in range(4))


async def post(store, time, item_id, **fields):
    patch = change("posted", Item(item_id, **fields), fields, time)
    await store.items.merge_slice([patch], newest=True)


async def delete(store, time, item_id):
    await store.items.merge_slice([removal("deleted", item_id, time)], newest=True)


async def join(store, time, *items, fields=FIELDS, inferred=False):
    await store.items.join_bundle(items, fields, time, inferred=inferred)


async def ids(store):
    return [item.item_id for item in await store.items.live()]


async def test_an_item_comes_back_whole(store):
    item = Item(
        'a\n"/\0 ü',
        "T\u2028",
        "B",
        "D\n",
        ("A > B",),
        ("t",),
        0.1,
        False,
        "g",
        "u",
        "i",
        {"k": "v"},
    )
    await store.items.import_file([item], FIELDS, MONDAY, replace=False)
    await post(store, TUESDAY, item.item_id)
    assert await store.items.live() == [item]


async def test_the_newer_write_wins_field_by_field(store):
    await post(store, MONDAY, "a", price=1, brand="Posted")
    await post(store, WEDNESDAY, "a", in_stock=False)
    await join(store, TUESDAY, Item("a", title="Filed", price=2))
    assert await store.items.live() == [Item("a", title="Filed", price=2, in_stock=False)]


async def test_a_file_leaves_alone_the_fields_that_it_lacks(store):
    await post(store, MONDAY, "a", in_stock=False)
    await join(store, TUESDAY, Item("a", title="Filed"), fields=["title"])
    assert await store.items.live() == [Item("a", title="Filed", in_stock=False)]


async def test_a_later_post_wins_against_a_fast_clock(store):
    await join(store, THURSDAY, Item("a"), Item("b"))
    await post(store, MONDAY, "a", in_stock=False)
    await delete(store, MONDAY, "b")
    assert await store.items.live() == [Item("a", in_stock=False)]


async def test_a_deletion_lasts_until_an_explicit_upsert(store):
    await post(store, MONDAY, "a", title="Old")
    await post(store, MONDAY, "b", title="Old")
    for item_id in "ab":
        await delete(store, TUESDAY, item_id)
    await join(store, WEDNESDAY, Item("a", title="Filed"))
    assert await ids(store) == []
    await post(store, THURSDAY, "b", price=3)
    assert await store.items.live() == [Item("b", price=3)]


async def test_a_new_bundle_retires_what_came_only_from_an_earlier_file(store):
    await join(store, MONDAY, Item("stays"), Item("dropped"), Item("touched"))
    await post(store, MONDAY + 1, "touched", price=1)
    await post(store, MONDAY + 2, "posted")
    await store.items.import_file([Item("later")], FIELDS, WEDNESDAY, replace=False)
    await join(store, TUESDAY, Item("stays"))
    assert await ids(store) == ["stays", "touched", "posted", "later"]

    await join(store, MONDAY, Item("stays"), Item("dropped"), Item("unheard-of"))  # a rollback
    assert await ids(store) == ["stays", "touched", "posted", "later"]
    await join(store, THURSDAY, Item("dropped"))
    assert await ids(store) == ["dropped", "touched", "posted"]


async def test_items_inferred_from_events_lose_to_real_ones(store):
    assert await store.items.import_inferred([Item("bare")], [], MONDAY)
    await join(store, TUESDAY, Item("a", title="Real"), Item("b"))
    guessed = [Item("a", title="Guess"), Item("bare"), Item("new", title="Guess")]
    await join(store, WEDNESDAY, *guessed, inferred=True)
    assert {item.item_id: item.title for item in await store.items.live()} == {
        "a": "Real",
        "b": None,
        "new": "Guess",
    }
    assert not await store.items.import_inferred([Item("more")], [], THURSDAY)


async def test_replace_retires_everything_that_the_file_lacks(store):
    await post(store, MONDAY, "posted")
    await join(store, MONDAY, Item("filed"))
    assert await store.items.import_file([Item("new")], FIELDS, TUESDAY, replace=True) == 2
    assert await ids(store) == ["new"]


async def test_workers_racing_on_one_item_lose_no_field(open_store):
    first, second = await open_store(), await open_store()
    fields = {"title": "T", "brand": "B", "price": 1, "url": "u", "in_stock": False, "tags": ("t",)}
    writers = zip([first, second] * 3, fields.items(), strict=True)
    await asyncio.gather(*(post(store, MONDAY, "a", **{k: v}) for store, (k, v) in writers))
    assert await first.items.live() == [Item("a", **fields)]


async def test_a_cursor_gives_each_change_once_and_notices_a_loss(store):
    async def since(cursor):
        pages = [page async for page in store.items.changes(cursor)]
        return [r.item.item_id for page in pages for r in page[0]], pages[-1][1], pages[0][2]

    store.pace.ease()
    names = [str(n) for n in range(120)]
    await join(store, MONDAY, *map(Item, names))
    seen, cursor, lost = await since(Cursor())
    assert (seen, lost) == (names, False)
    await post(store, TUESDAY, "119", price=1)
    await post(store, TUESDAY, "7", price=1)
    seen, cursor, lost = await since(cursor)
    assert (seen, lost) == (["119", "7"], False)
    assert await since(cursor) == ([], cursor, False)

    for stale in (cursor._replace(epoch="another"), cursor._replace(serial=cursor.serial + 1)):
        seen, _, lost = await since(stale)
        assert (len(seen), lost) == (120, True)
