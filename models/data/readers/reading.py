"""Reads a shop's files into the events and items tables, and reports what became of each row."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from models.core.errors import ConfigError, DataError
from models.data.ids import GUEST_PREFIX
from models.data.readers import verbatim
from models.data.readers.account import Account, few
from models.data.readers.columns import find_column
from models.data.readers.customers import USER_FIELDS
from models.data.readers.doubts import warn_of_unused_columns
from models.data.readers.events import events_table, parse_events, parse_prices
from models.data.readers.files import explained, load_sheet, open_text
from models.data.readers.items import ATTRIBUTE, parse_items
from models.data.readers.layout import FIELDS, Layout, apply, match_columns, recognise
from models.data.readers.limits import bounded_lines
from models.data.readers.nested import example_paths
from models.data.readers.options import ReadOptions
from models.data.readers.order_lines import ITEM_FIELDS, items_of_lines, skip_charges
from models.data.readers.sheet import Sheet
from models.data.readers.vendors import LAYOUTS
from models.data.tables import EVENT_SCHEMA, ITEM_SCHEMA, LOG_SCHEMA, Shop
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
    stock_only: bool = False  # the items file is a vendor's stock counts, and no catalogue


def read_shop(events: Path | None, items: Path | None, options: ReadOptions = _DEFAULTS) -> Reading:
    """Read either file or both. Events keep the order of their file."""
    paths = {"items": items, "events": events}
    files = {role: _load(path, role, options) for role, path in paths.items() if path}
    _check_chosen_columns(list(files.values()), options)
    account = Account(**{role: sheet.account for role, (sheet, _) in files.items()})
    log, event_table = LOG_SCHEMA.to_frame(), EVENT_SCHEMA.to_frame()
    stock_only = any(layout and layout.stock_only for _, layout in files.values())
    if stock_only or not items:
        options = replace(options, catalogue=options.stored_items())
    if items:
        item_table, item_fields = _read_items(*files["items"], options)
        if not stock_only:
            options = replace(options, catalogue=item_table)
    if events:
        sheet, layout = files["events"]
        log, event_table = _read_events(sheet, layout, options, has_items=bool(items))
        if options.catalogue is not None:
            _compare_with_catalogue(sheet, options.catalogue)
        if items:
            unused = [f for f in ITEM_FIELDS if f in sheet.account.columns and f not in LOG_SCHEMA]
            sheet.account.unused_columns += map(sheet.account.columns.pop, unused)
        else:
            item_table, item_fields = items_of_lines(sheet)
            if sheet.account.unused_columns and options.catalogue is None:
                _warn_without_titles(sheet, item_table, options)
    return Reading(Shop(event_table, item_table), account, item_fields, log, stock_only)


def read_ids(path: Path, encoding: str = _DEFAULTS.encoding) -> list[str]:
    """The distinct ids of a file that has one on each line."""
    with explained(path, encoding), open_text(path, encoding) as text:
        lines = bounded_lines(text, path)
        return list(dict.fromkeys(filter(None, map(str.strip, lines))))


def _load(path: Path, role: str, options: ReadOptions) -> tuple[Sheet, Layout | None]:
    """A verbatim export has no layout, since its table is finished."""
    if sheet := verbatim.load_verbatim(path, role):
        return sheet, None
    sheet = load_sheet(path, role, options)
    return sheet, recognise(sheet, LAYOUTS[role], options)


def _read_items(
    sheet: Sheet, layout: Layout | None, options: ReadOptions
) -> tuple[pl.DataFrame, frozenset[str]]:
    if layout is None:
        return sheet.table.select(*ITEM_SCHEMA), frozenset(ITEM_SCHEMA)
    _name_columns(sheet, layout, options)
    table, fields = parse_items(sheet, layout, options)
    _require_rows(sheet)
    if not layout.stock_only:
        _warn_without_titles(sheet, table, options)
    return table, fields


def _read_events(
    sheet: Sheet, layout: Layout | None, options: ReadOptions, *, has_items: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The events as they were sent, and those that remain. The sheet keeps what is about items."""
    refunds = LOG_SCHEMA.to_frame()
    if layout:
        _name_columns(sheet, layout, options)
        refunds = parse_events(sheet, layout, options)
        parse_prices(sheet, options, needed=not has_items)
    if not has_items:
        skip_charges(sheet, options.catalogue)
    sheet.account.used = sheet.table.height
    log = pl.concat([events_table(sheet.table), refunds], rechunk=False)
    remaining = without_undone(log)
    if log.select(IS_UNDOING.any()).item():
        sheet.table = sheet.table.filter(~IS_UNDOING)
    if not options.stores_users and (undone := sheet.account.used - remaining.height):
        sheet.account.used -= undone
        sheet.account.skipped["a refund or a removal, or what it undid"] += undone
    if options.stores_users and refunds.height:
        sheet.note(f"refunds, in case those orders were imported as sold: {refunds.height:,}")
    else:
        _require_rows(sheet)
    return log, remaining


def _name_columns(sheet: Sheet, layout: Layout, options: ReadOptions) -> None:
    role, matched = sheet.account.role, match_columns(sheet, layout, options)
    names_item = ["item_id", "number", *["title"] * layout.joins_by_title]
    needs = [names_item, [*USER_FIELDS, "order_id"]] if role == "events" else [names_item]
    for fields in needs:
        if matched.keys().isdisjoint([*fields, *layout.id_from]):
            raise _no_column(
                sheet, f"no column holds {fields[0]}; name it with --column {fields[0]}=NAME"
            )
    warn_of_unused_columns(sheet, layout, matched, options)
    if role == "items" and not layout.name:
        matched |= {ATTRIBUTE + column: column for column in sheet.account.unused_columns}
        sheet.account.unused_columns = []
    apply(sheet, layout, matched, options)


def _check_chosen_columns(files: list[tuple[Sheet, Layout | None]], options: ReadOptions) -> None:
    if not files:
        raise ConfigError("there is nothing to read; pass --events FILE, --items FILE or both")
    fields = {
        **FIELDS,
        **{s.account.role: {**FIELDS[s.account.role], **k.columns} for s, k in files if k},
    }
    for choice, column in options.columns.items():
        scope, _, field = choice.rpartition(".")
        roles = [role for role in fields if field in fields[role] and scope in ("", role)]
        if not roles:
            known = ", ".join({**fields["events"], **fields["items"]})
            raise ConfigError(f"--column {choice}={column}: the fields are {known}")
        bound = [sheet for sheet, _ in files if sheet.account.role in roles]
        if column and bound and not any(find_column(sheet, column) for sheet in bound):
            raise _no_column(bound[-1], f"--column {choice}={column} names no column")


def _no_column(sheet: Sheet, problem: str) -> DataError:
    message = f"{problem}. The columns are {few([repr(name) for name in sheet.names], 30)}"
    if paths := [path for path in example_paths(sheet) if not sheet.has(path)]:
        message += f". A dotted path reaches into JSON: {few(paths, 20)}"
    return sheet.error(message)


def _warn_without_titles(sheet: Sheet, items: pl.DataFrame, options: ReadOptions) -> None:
    if (
        items.height
        and not items["title"].count()
        and options.chosen(sheet.account.role, "title") != ""
    ):
        sheet.warn(
            "no row has a title; name its column with --column title=NAME, "
            "or pass --column title= if the file is meant to have none"
        )


def _compare_with_catalogue(sheet: Sheet, items: pl.DataFrame) -> None:
    known = pl.concat([items["item_id"], items["group_id"].drop_nulls()])
    unlisted = sheet.table["item_id"].filter(~sheet.table["item_id"].is_in(known.implode()))
    if len(unlisted):
        ids = unlisted.unique(maintain_order=True).to_list()
        sheet.note(
            f"{len(unlisted):,} events are of {len(ids):,} items that the catalogue lacks "
            f"({few(ids)}); they are learnt from, and those items are never recommended"
        )


def _require_rows(sheet: Sheet) -> None:
    """A file with only a header is valid. One whose rows were all skipped is an error."""
    account = sheet.account
    if not account.used and set(account.skipped) - {"blank row"}:
        reasons = "; ".join(f"{rows:,}: {reason}" for reason, rows in account.skipped.items())
        raise sheet.error(f"no row can be used ({reasons})")
