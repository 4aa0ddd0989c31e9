"""Reads a shop's files into the events and items tables, and reports what became of each row."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from models.core.errors import ConfigError
from models.data.ids import GUEST_PREFIX
from models.data.readers import verbatim
from models.data.readers.account import Account, few
from models.data.readers.columns import EVENT_COLUMNS, ITEM_COLUMNS, find_column
from models.data.readers.events import events_table, name_event_columns, parse_events, parse_prices
from models.data.readers.files import explained, load_sheet, open_text
from models.data.readers.items import name_item_columns, parse_items
from models.data.readers.limits import bounded_lines
from models.data.readers.options import ReadOptions
from models.data.readers.order_lines import ITEM_FIELDS, items_of_lines, skip_charges
from models.data.readers.sheet import Sheet
from models.data.readers.vendors import google, shopify, woocommerce
from models.data.tables import ITEM_SCHEMA, LOG_SCHEMA, Shop
from models.data.undoing import IS_UNDOING, without_undone

__all__ = ["GUEST_PREFIX", "ReadOptions", "Reading", "read_ids", "read_shop"]

_DEFAULTS = ReadOptions()


@dataclass(frozen=True)
class Reading:
    """The tables that were read, and the report on them."""

    shop: Shop
    account: Account
    item_fields: frozenset[str]  # those that the files gave, `item_id` among them
    log: pl.DataFrame  # the events before refunds and removals are applied, as a store takes them


def read_shop(events: Path | None, items: Path | None, options: ReadOptions = _DEFAULTS) -> Reading:
    """Read either file or both. Events keep the order of their file."""
    item_sheet = _load(items, "items", options) if items else None
    event_sheet = _load(events, "events", options) if events else None
    _check_chosen_columns([sheet for sheet in (event_sheet, item_sheet) if sheet], options)
    account = Account(
        event_sheet.account if event_sheet else None, item_sheet.account if item_sheet else None
    )
    log = LOG_SCHEMA.to_frame()
    if item_sheet and item_sheet.account.layout == verbatim.LAYOUT:
        item_table, item_fields = item_sheet.table.select(*ITEM_SCHEMA), frozenset(ITEM_SCHEMA)
    elif item_sheet:
        _name_item_columns(item_sheet, options)
        item_table, item_fields = parse_items(item_sheet, options)
        _require_rows(item_sheet)
    if event_sheet:
        if event_sheet.account.layout != verbatim.LAYOUT:
            _name_event_columns(event_sheet, options, item_table if item_sheet else None)
            parse_events(event_sheet, options)
            parse_prices(event_sheet, options, needed=not item_sheet)
        if not item_sheet:
            skip_charges(event_sheet)
        log = events_table(event_sheet)
        if log.select(IS_UNDOING.any()).item():
            event_sheet.table = event_sheet.table.filter(~IS_UNDOING)
        if item_sheet:
            _compare_with_catalogue(event_sheet, item_table)
        else:
            item_table, item_fields = items_of_lines(event_sheet)
    event_table = without_undone(log)
    if event_sheet:
        if not options.stores_users and (undone := log.height - event_table.height):
            event_sheet.account.used -= undone
            event_sheet.account.skipped["a refund or a removal, or what it undid"] += undone
        _require_rows(event_sheet)
    return Reading(Shop(event_table, item_table), account, item_fields, log)


def read_ids(path: Path, encoding: str = _DEFAULTS.encoding) -> list[str]:
    """The distinct ids of a file that has one on each line."""
    with explained(path, encoding), open_text(path, encoding) as text:
        lines = bounded_lines(text, path)
        return list(dict.fromkeys(filter(None, map(str.strip, lines))))


def _load(path: Path, role: str, options: ReadOptions) -> Sheet:
    return verbatim.load_verbatim(path, role) or load_sheet(path, role, options)


def _name_event_columns(sheet: Sheet, options: ReadOptions, items: pl.DataFrame | None) -> None:
    if shopify.is_order_export(sheet):
        shopify.name_order_columns(sheet, options, items)
    else:
        name_event_columns(sheet, options)


def _name_item_columns(sheet: Sheet, options: ReadOptions) -> None:
    for vendor in (shopify, woocommerce, google):
        if vendor.is_product_export(sheet):
            vendor.name_product_columns(sheet, options)
            return
    name_item_columns(sheet, options)


def _check_chosen_columns(sheets: list[Sheet], options: ReadOptions) -> None:
    if not sheets:
        raise ConfigError("there is nothing to read; pass --events FILE, --items FILE or both")
    fields = {"events": EVENT_COLUMNS, "items": ITEM_COLUMNS}
    for choice, column in options.columns.items():
        scope, _, field = choice.rpartition(".")
        roles = [role for role in fields if field in fields[role] and scope in ("", role)]
        if not roles:
            known = ", ".join({**EVENT_COLUMNS, **ITEM_COLUMNS})
            raise ConfigError(f"--column {choice}={column}: the fields are {known}")
        bound = [sheet for sheet in sheets if sheet.account.role in roles]
        if column and bound and not any(find_column(sheet, column) for sheet in bound):
            raise bound[0].error(
                f"--column {choice}={column} names no column; "
                f"the columns are {few([repr(name) for name in bound[0].names], 30)}"
            )


def _compare_with_catalogue(sheet: Sheet, items: pl.DataFrame) -> None:
    account = sheet.account
    unused = [f for f in ITEM_FIELDS if f in account.columns and f not in LOG_SCHEMA]
    account.unused_columns += map(account.columns.pop, unused)
    known = pl.concat([items["item_id"], items["group_id"].drop_nulls()])
    unlisted = sheet.table["item_id"].filter(~sheet.table["item_id"].is_in(known.implode()))
    if len(unlisted):
        ids = unlisted.unique(maintain_order=True).to_list()
        sheet.note(
            f"{len(unlisted):,} events are of {len(ids):,} items that the items file lacks "
            f"({few(ids)}); they are learnt from, and those items are never recommended"
        )


def _require_rows(sheet: Sheet) -> None:
    """A file with only a header is valid. One whose rows were all skipped is an error."""
    account = sheet.account
    if not account.used and set(account.skipped) - {"blank row"}:
        reasons = "; ".join(f"{rows:,}: {reason}" for reason, rows in account.skipped.items())
        raise sheet.error(f"no row can be used ({reasons})")
