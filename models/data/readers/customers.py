"""User ids for the customers whom a file names by e-mail address, or not at all."""

import polars as pl

from models.data.ids import EMAIL, GUEST_PREFIX, hash_email
from models.data.readers.options import ReadOptions
from models.data.readers.sheet import Sheet, map_distinct

# Among this many users, one with over this share of the rows is probably a placeholder for guests.
_MANY_USERS, _SUSPECT_SHARE = 100, 0.1


def identify_users(sheet: Sheet, options: ReadOptions) -> None:
    """Hash e-mail addresses, give each guest's order a user, and skip rows with no user."""
    user, order = pl.col("user_id"), pl.col("order_id")
    if not sheet.has("user_id"):
        sheet.set(user_id=pl.lit(None, pl.String))
    sheet.set(user_id=pl.when(~user.is_in(["NULL", "\\N"])).then(user))
    _hash_addresses(sheet, options)
    if sheet.has("order_id") and sheet.table["user_id"].has_nulls():
        if orders := sheet.table.filter(user.is_null())["order_id"].drop_nulls().n_unique():
            sheet.note(f"orders without a customer, each counted as one guest's visit: {orders:,}")
        sheet.set(user_id=user.fill_null(GUEST_PREFIX + order))
    sheet.skip(user.is_null(), "no user id")
    _note_shared_id(sheet)


def _note_shared_id(sheet: Sheet) -> None:
    """Some platforms give every guest the id 0, which no reader can tell from a customer's."""
    counts = sheet.table["user_id"].value_counts()
    if counts.height >= _MANY_USERS:
        user_id, rows = counts.top_k(1, by="count").row(0)
        if (share := rows / sheet.table.height) > _SUSPECT_SHARE:
            sheet.note(
                f"user {user_id!r} has {share:.0%} of the rows; empty it if it means a guest"
            )


def _hash_addresses(sheet: Sheet, options: ReadOptions) -> None:
    users = sheet.table["user_id"]
    is_address = users.str.contains(EMAIL).fill_null(False)
    if not is_address.any():
        return
    if options.stores_users and not options.email_key:
        raise sheet.error(
            f"column {sheet.account.columns['user_id']!r} holds e-mail addresses, which are "
            "stored only as hashes; set TANDEM_EMAIL_KEY to a secret of the shop's"
        )
    key = options.email_key or ""
    hashes = map_distinct(users.set(~is_address, None), lambda a: hash_email(a, key), pl.String)
    sheet.set(user_id=hashes.fill_null(users))
    sheet.note("e-mail addresses were hashed" + (" with TANDEM_EMAIL_KEY" if key else ""))
