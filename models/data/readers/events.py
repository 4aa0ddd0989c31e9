"""From a sheet of events or order lines to the events table."""

import polars as pl

from models.core.errors import DataError
from models.data.event_types import canonical_type, is_known_name, spelling_key
from models.data.readers import values
from models.data.readers.account import few
from models.data.readers.columns import EVENT_COLUMNS, match_columns, require
from models.data.readers.customers import identify_users
from models.data.readers.items import check_ids
from models.data.readers.options import ReadOptions
from models.data.readers.sheet import ROW, BadValueError, Sheet, map_distinct
from models.data.readers.times import parse_times
from models.data.tables import LOG_SCHEMA, SentType
from models.data.undoing import IS_UNDOING, WHOLE_ORDER

_NOT_SOLD = r"(?i)^(wc-)?(cancell?ed|refunded|returned|failed|void(ed)?|trash|(checkout-)?draft)$"
_CLOCK_ALONE = r"^[0-9]{1,2}:[0-9]{2}"


def name_event_columns(sheet: Sheet, options: ReadOptions) -> None:
    """Give a plain events file's columns the names of their fields."""
    matched = match_columns(sheet, EVENT_COLUMNS, options.columns)
    require(sheet, matched, "item_id")
    if "order_id" not in matched:
        require(sheet, matched, "user_id")
    if "event_type" not in matched and "event_type" not in options.columns:
        matched |= _type_column_by_content(sheet, set(matched.values()))
    if clock := matched.get("time_of_day"):
        is_clock = sheet.table[clock].str.contains(_CLOCK_ALONE).all()
        if not is_clock or "timestamp" not in matched:
            del matched["time_of_day"]
    sheet.keep(matched)


def _type_column_by_content(sheet: Sheet, taken: set[str]) -> dict[str, str]:
    """Find a column of event names by its values, or its views would be read as purchases."""
    for name in sheet.names:
        sample = sheet.table[name].head(1000).drop_nulls().unique()
        if name not in taken and len(sample) and all(map(is_known_name, sample)):
            return {"event_type": name}
    return {}


def parse_events(sheet: Sheet, options: ReadOptions) -> None:
    """Parse a sheet whose columns are named after fields, and skip rows that are not events."""
    for name in ("timestamp", "order_id", "event_id", "recommendation_id", "cancelled_at"):
        sheet.parse(name, values.without_placeholders)
    if sheet.has("order_id"):
        # Exports often give these on an order's first line only.
        sheet.fill_within("order_id", ("user_id", "timestamp", "order_status", "cancelled_at"))
    _parse_types(sheet, options)
    is_refund = pl.col("event_type") == "refund"
    sheet.skip(is_refund & sheet.get("order_id").is_null(), "a refund with no order id")
    sheet.skip(~is_refund & pl.col("item_id").is_null(), "no item id")
    _skip_cancellations(sheet, options)
    check_ids(sheet, "user_id", "item_id", "order_id", "event_id", "recommendation_id")
    identify_users(sheet, options)
    _parse_times(sheet, options)
    _skip_duplicates(sheet)
    sheet.set(item_id=pl.col("item_id").fill_null(WHOLE_ORDER))


def parse_prices(sheet: Sheet, options: ReadOptions, *, needed: bool) -> None:
    """Prices are `needed` when they make the catalogue. Else the items file can stand in."""
    if not sheet.has("price"):
        return
    try:
        sheet.parse("price", lambda c: values.numbers(c, options.decimal, sheet.decimal))
    except DataError as error:
        if needed:
            raise
        problem = str(error).removeprefix(f"{sheet.account.path}: ")
        sheet.note(f"the prices are left out, because of {problem}")
        sheet.set(price=pl.lit(None, pl.Float64))
    sheet.set(price=pl.when(pl.col("price") >= 0).then("price"))


def events_table(sheet: Sheet) -> pl.DataFrame:
    """The events as they were sent, refunds and removals among them."""
    sheet.account.used = sheet.table.height
    absent = {n: pl.lit(None, dtype) for n, dtype in LOG_SCHEMA.items() if not sheet.has(n)}
    kind = pl.col("event_type").cast(LOG_SCHEMA["event_type"])
    return sheet.table.with_columns(kind, **absent).select(LOG_SCHEMA.names())


def _parse_types(sheet: Sheet, options: ReadOptions) -> None:
    if not sheet.has("event_type"):
        sheet.set(event_type=pl.lit("purchase", LOG_SCHEMA["event_type"]))
        sheet.set(event_name=pl.lit("purchase"))
        sheet.note("no column gives an event type, so every row is a purchase")
        return
    own_names = {spelling_key(name): kind for name, kind in options.event_types.items()}

    def meaning(name: str) -> SentType | None:
        if spelling_key(name) in own_names:
            return own_names[spelling_key(name)]
        if not is_known_name(name):
            raise BadValueError(
                name,
                "is not an event type; say what it means with --event-type NAME=view (or "
                "wishlist, cart, purchase, ignore), or pass --column event_type= if every row "
                "is a purchase",
            )
        meant = canonical_type(name)
        return None if meant == "impression" else meant

    kind = pl.col("event_type")
    sheet.skip(kind.is_null() & pl.col("item_id").is_null(), "no item id")
    sheet.skip(kind.is_null(), "no event type")
    sheet.set(event_name=pl.coalesce("event_name", kind) if sheet.has("event_name") else kind)
    sheet.parse("event_type", lambda c: map_distinct(c, meaning, LOG_SCHEMA["event_type"]))
    ignored = sheet.table.filter(kind.is_null())["event_name"].unique(maintain_order=True)
    sheet.skip(kind.is_null(), f"an event type that is ignored ({few(ignored.to_list())})")


def _skip_cancellations(sheet: Sheet, options: ReadOptions) -> None:
    if sheet.has("cancelled_at"):
        sheet.skip(pl.col("cancelled_at").is_not_null(), "the order was cancelled")
    if sheet.has("order_status"):
        bought = pl.col("event_type") == "purchase"
        unsold = pl.col("order_status").str.contains(_NOT_SOLD)
        sheet.skip(bought & unsold, "the order was cancelled, refunded or never paid")
    if sheet.has("quantity"):
        sheet.parse("quantity", lambda c: values.numbers(c, options.decimal, sheet.decimal))
        quantity = pl.col("quantity")
        sheet.set(quantity=pl.when(IS_UNDOING).then(quantity.abs()).otherwise(quantity))
        undone = (quantity < 0) | ((quantity == 0) & (pl.col("event_type") == "purchase"))
        sheet.skip(undone, "a cancellation or return (the quantity is not positive)")
        sheet.set(quantity=pl.when(quantity > 0).then(quantity))


def _parse_times(sheet: Sheet, options: ReadOptions) -> None:
    if not sheet.has("timestamp") or sheet.table["timestamp"].is_null().all():
        sheet.set(timestamp=pl.lit(None, pl.Float64))
        sheet.note("no column gives a time, so the rows are taken to be in time order")
        return
    moment = pl.col("timestamp")
    if sheet.has("time_of_day"):
        day = moment.str.strip_suffix(" 00:00:00")
        joined = pl.concat_str(day, "time_of_day", separator=" ")
        sheet.set(timestamp=pl.when(~day.str.contains(":")).then(joined).fill_null(moment))
    sheet.skip(moment.is_null(), "no time")
    sheet.parse("timestamp", lambda column: parse_times(column, options.date_order))


def _skip_duplicates(sheet: Sheet) -> None:
    """Only an event or order id marks a duplicate, since a shopper may well repeat an event."""
    for key in filter(sheet.has, ("event_id", "order_id")):
        identity = ["user_id", "item_id", "event_type", key]
        # Hashes find the few rows that are worth comparing, in a fraction of the memory.
        keyed = sheet.table.filter(pl.col(key).is_not_null())
        if key == "order_id":  # an order may be refunded in parts, which their event ids tell apart
            keyed = keyed.filter(~IS_UNDOING | sheet.get("event_id").is_null())
        suspects = keyed.filter(keyed.select(identity).hash_rows().is_duplicated())
        copies = suspects.filter(~pl.struct(identity).is_first_distinct())[ROW].implode()
        sheet.skip(pl.col(ROW).is_in(copies), f"a duplicate (the same user, item, type and {key})")
