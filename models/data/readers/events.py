"""From a sheet of events or order lines to the events table."""

import polars as pl

from models.core.errors import DataError
from models.data.event_types import canonical_type, is_known_name, spelling_key
from models.data.readers import customers, values
from models.data.readers.account import Remark, few
from models.data.readers.items import check_ids
from models.data.readers.joining import join_items
from models.data.readers.layout import Layout
from models.data.readers.options import ReadOptions
from models.data.readers.sheet import BadValueError, Sheet, map_distinct
from models.data.readers.times import parse_times
from models.data.statuses import OrderState, order_state
from models.data.tables import LOG_SCHEMA, SentType
from models.data.undoing import IS_UNDOING, WHOLE_ORDER

_UNDONE = "\0undone"  # the column that says why a purchase was taken back
_SAY_TYPE = "say what it means with --event-type NAME=view (or wishlist, cart, purchase, ignore)"


def parse_events(sheet: Sheet, layout: Layout, options: ReadOptions) -> pl.DataFrame:
    """Parse a sheet whose columns are named after fields, and skip rows that are not events.

    Returns the refunds for the orders that were cancelled, which an earlier file may have sold.
    """
    for name in ("timestamp", "order_id", "event_id", "recommendation_id", "cancelled_at"):
        sheet.parse(name, values.without_placeholders)
    customers.clear_placeholders(sheet)
    if sheet.has("order_id"):
        # Exports often give these on an order's first line only.
        sheet.fill_within("order_id", (*customers.USER_FIELDS, "timestamp"))
    join_items(sheet, layout, options)
    # A sign-in is often on a row that is about no item, and is skipped next.
    has_guests = sheet.has("guest_id") and sheet.table["user_id"].has_nulls()
    if has_guests:
        _parse_times(sheet, layout, options)
        customers.join_guests(sheet)
    _parse_types(sheet, layout, options)
    _parse_statuses(sheet, options)
    is_refund = pl.col("event_type") == "refund"
    sheet.skip(is_refund & sheet.get("order_id").is_null(), "a refund with no order id")
    sheet.skip(~is_refund & pl.col("item_id").is_null(), "no item id")
    _parse_quantities(sheet, options)
    check_ids(sheet, "user_id", "guest_id", "item_id", "order_id", "event_id", "recommendation_id")
    customers.identify_users(sheet, options)
    if not has_guests:
        _parse_times(sheet, layout, options)
    refunds = _take_undone(sheet)
    _skip_duplicates(sheet)
    sheet.set(item_id=pl.col("item_id").fill_null(WHOLE_ORDER))
    return refunds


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
        sheet.note(Remark(lambda why: f"the prices are left out, because of {why[0]}", [problem]))
        sheet.set(price=pl.lit(None, pl.Float64))
    sheet.set(price=pl.when(pl.col("price") >= 0).then("price"))


def events_table(table: pl.DataFrame) -> pl.DataFrame:
    """The events as they were sent, refunds and removals among them."""
    absent = {n: pl.lit(None, dtype) for n, dtype in LOG_SCHEMA.items() if n not in table}
    kind = pl.col("event_type").cast(LOG_SCHEMA["event_type"])
    return table.with_columns(kind, **absent).select(LOG_SCHEMA.names())


def _naming(what: str, names: list[str], advice: str = "") -> Remark:
    def wording(what: str, names: list[str]) -> str:
        return "; ".join(filter(None, [f"{what} ({few(names)})", advice]))

    return Remark(wording, what, names)


def _parse_types(sheet: Sheet, layout: Layout, options: ReadOptions) -> None:
    if not sheet.has("event_type"):
        sheet.set(event_type=pl.lit("purchase", LOG_SCHEMA["event_type"]))
        sheet.set(event_name=pl.lit("purchase"))
        sheet.note("no column gives an event type, so every row is a purchase")
        return
    own_names = {spelling_key(name): kind for name, kind in options.event_types.items()}
    kind, has_item = pl.col("event_type"), pl.col("item_id").is_not_null()
    unknown = []

    def meaning(name: str) -> SentType | None:
        if spelling_key(name) in own_names:
            return own_names[spelling_key(name)]
        if not is_known_name(name):
            unknown.append(name)
            return None
        meant = canonical_type(name)
        return None if meant == "impression" else meant

    def kinds(names: pl.Series) -> pl.Series:
        meant = map_distinct(names, meaning, LOG_SCHEMA["event_type"])
        # An unknown name matters only where it comes with an item.
        about_items = names.filter(names.is_in(unknown) & sheet.table["item_id"].is_not_null())
        doubtful = about_items.unique(maintain_order=True).to_list()
        if doubtful and not layout.tracks_everything:
            raise BadValueError(
                doubtful[0],
                f"is not an event type; {_SAY_TYPE}, or pass --column event_type= if every row "
                "is a purchase",
            )
        if doubtful:
            sheet.warn(_naming("unknown events with an item are ignored", doubtful, _SAY_TYPE))
        return meant

    sheet.skip(kind.is_null() & ~has_item, "no item id")
    sheet.skip(kind.is_null(), "no event type")
    sheet.set(event_name=pl.coalesce("event_name", kind) if sheet.has("event_name") else kind)
    sheet.parse("event_type", kinds)
    ignored = sheet.table.filter(kind.is_null())["event_name"].unique(maintain_order=True)
    sheet.skip(kind.is_null(), _naming("an event type that is ignored", ignored.to_list()))


def _parse_statuses(sheet: Sheet, options: ReadOptions) -> None:
    """Skip the purchases that are not paid yet, and mark those that were taken back."""
    names = [name for name in ("order_status", "cancelled_at") if sheet.has(name)]
    if not names:
        return
    if sheet.has("order_id"):
        # From the line above, since two joined exports may hold an order twice.
        in_order = pl.when(pl.col("order_id").is_not_null())
        for name in names:
            filled = pl.col(name).forward_fill().backward_fill().over("order_id")
            sheet.set(**{name: in_order.then(filled).otherwise(name)})
    states: dict[SentType | None, OrderState] = {"purchase": "sold", "refund": "undone"}
    own = {spelling_key(n): states.get(kind, "not yet") for n, kind in options.event_types.items()}
    bought = pl.col("event_type") == "purchase"
    statuses = sheet.table.select(pl.when(bought).then(sheet.get("order_status"))).to_series()
    state = map_distinct(statuses, lambda s: own.get(spelling_key(s)) or order_state(s), pl.String)
    if unknown := statuses.filter(state.is_null()).drop_nulls().unique().sort().to_list():
        advice = "say what one means with --event-type STATUS=purchase (or refund, or ignore)"
        sheet.warn(_naming("orders with an unknown status count as sold", unknown, advice))
    # Some files have a flag where Shopify has a time.
    cancelled = ~sheet.get("cancelled_at").str.contains("(?i)^(0|no?|false|0000-00-00.*)$")
    by_time = pl.when(cancelled).then(pl.lit("the order was cancelled"))
    reason = by_time.when(state == "undone").then(pl.lit("the order was cancelled or refunded"))
    sheet.set(order_status=statuses, unpaid=state == "not yet", **{_UNDONE: reason})
    sheet.skip(pl.col(_UNDONE).is_not_null() & ~bought, "the order was cancelled")
    unpaid = pl.col("unpaid") & pl.col(_UNDONE).is_null()
    waiting = sheet.table.filter(unpaid)["order_status"].unique(maintain_order=True).to_list()
    sheet.skip(unpaid, _naming("the order is not paid", waiting, "see --event-type"))


def _take_undone(sheet: Sheet) -> pl.DataFrame:
    """Skip the lines that were taken back, and return a refund for each such order or line."""
    if not sheet.has(_UNDONE):
        return LOG_SCHEMA.to_frame()
    undone, order = pl.col(_UNDONE).is_not_null(), ["user_id", "order_id"]
    lines = sheet.table.filter(pl.col("event_type") == "purchase")
    lines = lines.select("user_id", sheet.get("order_id"), "item_id", "timestamp", _UNDONE)
    latest = lines.drop_nulls("order_id").unique(
        [*order, "item_id"], keep="last", maintain_order=True
    )
    item = pl.when(undone.all().over(order)).then(pl.lit(WHOLE_ORDER)).otherwise("item_id")
    refunds = latest.with_columns(item_id=item, event_type=pl.lit("refund")).filter(undone)
    refunds = refunds.unique([*order, "item_id"], maintain_order=True)
    for reason in sheet.table[_UNDONE].drop_nulls().unique(maintain_order=True):
        sheet.skip(pl.col(_UNDONE) == reason, reason)
    return events_table(refunds.with_columns(event_name="event_type"))


def _parse_quantities(sheet: Sheet, options: ReadOptions) -> None:
    if sheet.has("quantity"):
        sheet.parse("quantity", lambda c: values.numbers(c, options.decimal, sheet.decimal))
        quantity = pl.col("quantity")
        sheet.set(quantity=pl.when(IS_UNDOING).then(quantity.abs()).otherwise(quantity))
        undone = (quantity < 0) | ((quantity == 0) & (pl.col("event_type") == "purchase"))
        sheet.skip(undone, "a cancellation or return (the quantity is not positive)")
        sheet.set(quantity=pl.when(quantity > 0).then(quantity))


def _parse_times(sheet: Sheet, layout: Layout, options: ReadOptions) -> None:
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
    sheet.parse("timestamp", lambda c: parse_times(c, options.date_order, usual=layout.date_order))


def _skip_duplicates(sheet: Sheet) -> None:
    """Only an event or order id marks a duplicate, since a shopper may well repeat an event."""
    for key in filter(sheet.has, ("event_id", "order_id")):
        identity = ["user_id", "item_id", "event_type", key]
        # Hashes find the few rows that are worth comparing, in a fraction of the memory.
        keyed = sheet.table.with_row_index("place").filter(pl.col(key).is_not_null())
        if key == "order_id":  # an order may be refunded in parts, which their event ids tell apart
            keyed = keyed.filter(~IS_UNDOING | sheet.get("event_id").is_null())
        suspects = keyed.filter(keyed.select(identity).hash_rows().is_duplicated())
        copies = suspects.filter(~pl.struct(identity).is_first_distinct())["place"].implode()
        is_copy = pl.int_range(pl.len(), dtype=pl.get_index_type()).is_in(copies)
        sheet.skip(is_copy, f"a duplicate (the same user, item, type and {key})")
