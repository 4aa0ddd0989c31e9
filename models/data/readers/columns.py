"""Which of a file's columns holds which field."""

import re
import unicodedata
from collections.abc import Mapping

from models.data.readers.account import few
from models.data.readers.options import ReadOptions
from models.data.readers.sheet import Sheet

# For each field, the usual names of its column. A field's own name beats them all, and a group
# beats the groups after it (they are separated by ";"). Two columns in one group are ambiguous.
Names = Mapping[str, str]

_ITEM_IDS = "item, product id, sku, stock code, variant id, variant sku, product sku, item sku, \
    product code, item code, article id, article number, item number, asin, lineitem sku"
_IN_BOTH = {
    "brand": "vendor, manufacturer, brand name, item brand, product brand",
    "categories": "category, category path, product category, item category, category name; "
    "product type",
    "tags": "tag, keywords, product tags",
    "group_id": "item group id, parent id, parent sku",
    "url": "link, product url, permalink",
    "image_url": "image, image link, image src, picture, thumbnail",
}

EVENT_COLUMNS: Names = {
    "user_id": "user, customer id, customer number, customer no, client id, shopper id, buyer id, "
    "member id; visitor id, user pseudo id, anonymous id; email, customer email, billing email, "
    "email billing, email address; customer; session id",
    "item_id": f"{_ITEM_IDS}; product",
    "event_type": "event name, event, action, behavior, behaviour, behavior type, interaction, "
    "interaction type; type",
    "event_name": "",
    "timestamp": "event time, event timestamp, datetime, ts, order date, invoice date, created at, "
    "purchase date, transaction date, occurred at, ordered at; event date, date; time",
    "time_of_day": "time",
    "order_id": "invoice no, invoice, invoice id, invoice number, order number, order no, order, "
    "transaction id, basket id, receipt id",
    "quantity": "qty, units, item quantity, quantity ordered, qty ordered",
    "event_id": "message id",
    "recommendation_id": "",
    "order_status": "financial status; status",
    "cancelled_at": "canceled at",
    "title": "product name, item name, product title, item title; description, item description",
    "price": "unit price, item price, product price, item cost",
    **_IN_BOTH,
}

ITEM_COLUMNS: Names = {
    "item_id": f"{_ITEM_IDS}, id",
    "title": "product name, item name, product title, item title; name; product",
    "description": "product description, long description, body, body html; short description",
    "price": "unit price, item price, product price, regular price; retail price, list price",
    "in_stock": "availability, available, is in stock, stock status; stock, stock quantity, "
    "inventory, inventory quantity, quantity, qty",
    "published": "active, is active, enabled",
    "aliases": "",
    "attributes": "",
    **_IN_BOTH,
}


def name_key(name: str) -> str:
    """`Customer ID`, `customer_id` and `CustomerID` are one name."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name)).casefold() or name


def _groups(field: str, usual: str) -> list[set[str]]:
    groups = [field, *filter(None, usual.split(";"))]
    return [{name_key(name.strip()) for name in group.split(",")} for group in groups]


KNOWN_KEYS = frozenset(
    key
    for names in (EVENT_COLUMNS, ITEM_COLUMNS)
    for field, usual in names.items()
    for group in _groups(field, usual)
    for key in group
)


def find_column(sheet: Sheet, name: str) -> str | None:
    if sheet.has(name):
        return name
    return next((column for column in sheet.names if name_key(column) == name_key(name)), None)


def has_columns(sheet: Sheet, *wanted: str) -> bool:
    """Whether the sheet has a column from each list of names."""
    return all(any(find_column(sheet, name) for name in names.split(",")) for names in wanted)


def keep_columns(sheet: Sheet, layout: str, names: Names, options: ReadOptions) -> None:
    """Name the columns of a vendor's export."""
    sheet.account.layout = layout
    sheet.keep(match_columns(sheet, names, options.columns))


def match_columns(sheet: Sheet, names: Names, chosen: Mapping[str, str]) -> dict[str, str]:
    """Field to column: the user's choices first, then the usual names."""
    role = sheet.account.role
    matched: dict[str, str] = {}
    for field in names:
        wanted = chosen.get(f"{role}.{field}", chosen.get(field))
        if wanted == "":
            matched[field] = ""
        elif wanted and (column := find_column(sheet, wanted)):
            matched[field] = column
    for field, usual in names.items():
        if field not in matched:
            free = [column for column in sheet.names if column not in matched.values()]
            matched[field] = _usual_column(sheet, field, usual, free)
    return {field: matched[field] for field in names if matched[field]}


def _usual_column(sheet: Sheet, field: str, usual: str, free: list[str]) -> str:
    for group in _groups(field, usual):
        # "Price (EUR)" is a price.
        found = [c for c in free if name_key(c) in group] or [
            c for c in free if name_key(re.sub(r"\s*[(\[].*[)\]]$", "", c)) in group
        ]
        filled = [c for c in found if sheet.table[c].null_count() < sheet.table.height]
        found = filled or found[:1]
        if any(not sheet.table[c].equals(sheet.table[found[0]]) for c in found[1:]):
            raise sheet.error(
                f"{' and '.join(map(repr, found))} could each be {field}; "
                f"choose one, as in --column '{field}={found[0]}'"
            )
        if found:
            return found[0]
    return ""


def require(sheet: Sheet, matched: Mapping[str, str], field: str) -> None:
    if field not in matched:
        raise sheet.error(
            f"no column holds {field}; name it with --column {field}=NAME. "
            f"The columns are {few([repr(name) for name in sheet.names], 30)}"
        )
