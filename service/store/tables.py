"""Whole tables into and out of the store."""

import time
from functools import partial

import polars as pl
from rich.console import Console
from rich.progress import track

from models.bundle.manifest import arrived_after
from models.data.aliases import with_resolved_items
from models.data.catalogue import Catalogue, has_descriptions
from models.data.tables import LOG_SCHEMA, Shop, table_from_items
from models.data.undoing import without_undone
from service.settings import DAY
from service.store.item_names import listing_in, with_own_ids
from service.store.orders.importing import without_reported
from service.store.store import Store
from service.store.users.protocol import Event, Sender
from service.store.users.rules import Tally

BATCH = 1000  # small enough that a running service's writes never wait long
CLICK_SCHEMA = pl.Schema(
    {
        "timestamp": pl.Float64(),
        "user_id": pl.String(),
        "item_id": pl.String(),
        "product_id": pl.String(),
        "placement": pl.String(),
        "variant": pl.String(),
        "source": pl.String(),
        "position": pl.Int32(),
        "recommendation_id": pl.String(),
    }
)
EXPOSURE_SCHEMA = pl.Schema(
    {
        "experiment": pl.String(),
        "run": pl.Int64(),
        "user_id": pl.String(),
        "variant": pl.String(),
        "timestamp": pl.Float64(),
    }
)


async def import_events(store: Store, events: pl.DataFrame, now: float) -> Tally:
    is_dated = not events["timestamp"].has_nulls()
    sender = Sender.BACKEND if is_dated else Sender.UNDATED_FILE
    table = _identified(events).with_columns(pl.col("timestamp").fill_null(now))
    # By user, for fewer and larger writes; and the longest idle first, to be the first evicted.
    table = table.sort(pl.col("timestamp").max().over("user_id"), "user_id", maintain_order=True)
    catalogue = Catalogue([], await store.items.live())
    listing = partial(listing_in, catalogue)
    console = Console(stderr=True)
    starts = range(0, len(table), BATCH)
    tallies = [Tally(0, 0, 0)]
    for start in track(
        starts, "Importing", console=console, transient=True, disable=not console.is_terminal
    ):
        rows = table.slice(start, BATCH).select(Event._fields).iter_rows()
        batch = await store.attribution.with_buyers([Event(*row) for row in rows])
        now = time.time()
        new = await without_reported(store, catalogue, batch, now, is_dated=is_dated)
        new = await with_own_ids(store.users, new, catalogue, now, check_views=True)
        tallies.append(await store.users.add(new, now, sender, catalogue=listing))
        tallies.append(Tally(0, len(batch) - len(new), 0))
    await store.sweep(time.time())
    return Tally(*map(sum, zip(*tallies, strict=True)))


def _identified(events: pl.DataFrame) -> pl.DataFrame:
    """A row without an id is known by its time and its place among rows just like it."""
    place = pl.int_range(pl.len()).over("user_id", "item_id", "event_type", "timestamp")
    micros = (pl.col("timestamp") * 1e6).round().cast(pl.Int64).fill_null(0)
    made_up = pl.when(pl.col("order_id").is_null()).then(pl.format("row-{}-{}", micros, place))
    return events.with_columns(pl.col("event_id").fill_null(made_up))


async def read_events(store: Store, started_at: float | None = None) -> pl.DataFrame:
    """What was not undone, in time order. One user's equal times keep their order of arrival.

    A training gives its start, and leaves what has arrived since to the live statistics.
    """
    now = time.time()

    def wanted(received: float) -> bool:
        # Only a wrong clock has an event arrive in the future, and that must not hide it.
        return (
            not (started_at and arrived_after(received, started_at)) or received > time.time() + 1
        )

    pages = [
        pl.DataFrame(page, schema=LOG_SCHEMA, orient="row")
        async for page in store.users.log(now, wanted)
    ]
    events = pl.concat([LOG_SCHEMA.to_frame(), *pages]).sort("timestamp", maintain_order=True)
    events = with_resolved_items(without_undone(events), await read_items(store))
    # Only a wrong clock dates an event further ahead than a file or a request may. Left so, a few
    # of them would make all the others look old to a training.
    latest, timestamp = store.clock.latest(now), pl.col("timestamp")
    return events.with_columns(
        pl.when(timestamp <= latest + DAY).then(timestamp).otherwise(latest).alias("timestamp")
    )


async def read_items(store: Store) -> pl.DataFrame:
    return table_from_items(await store.items.live())


async def read_shop(store: Store, started_at: float | None = None) -> Shop:
    """What training reads. A blank item that nobody has met stays out, as it does of lists."""
    events, items = await read_events(store, started_at), await store.items.live()
    if has_descriptions(items):
        met = set(events["item_id"].unique())
        items = [item for item in items if not item.is_blank or item.item_id in met]
    return Shop(events, table_from_items(items))


async def read_clicks(store: Store) -> pl.DataFrame:
    """The clicks that reports count, oldest first, as far as their shoppers are still stored."""
    tables = [CLICK_SCHEMA.to_frame()]
    async for page in store.attribution.clicks():
        rows = [
            click._asdict()
            | {
                "user_id": user,
                "variant": click.variant or None,
                "recommendation_id": click.list_id,
            }
            for user, click in page
        ]
        tables.append(pl.DataFrame(rows, CLICK_SCHEMA))
    return pl.concat(tables).sort("timestamp", maintain_order=True)


async def read_exposures(store: Store) -> pl.DataFrame:
    """When each shopper entered each run of an experiment, oldest first."""
    pages = store.experiments.exposures()
    tables = [pl.DataFrame(page, EXPOSURE_SCHEMA, orient="row") async for page in pages]
    return pl.concat([EXPOSURE_SCHEMA.to_frame(), *tables]).sort("timestamp", maintain_order=True)
