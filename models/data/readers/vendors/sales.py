"""Sale prices, which hold only between two dates."""

import math
import time

import polars as pl

from models.data.readers.items import parse_price
from models.data.readers.options import ReadOptions
from models.data.readers.sheet import Sheet
from models.data.readers.times import DAY, parse_times


def apply_sale_prices(sheet: Sheet, options: ReadOptions) -> None:
    """`price` becomes `sale_price` where the sale, `sale_from` to `sale_to`, is on now."""
    if not sheet.has("sale_price"):
        return
    sheet.set(**{name: sheet.get(name) for name in ("price", "sale_from", "sale_to")})
    sheet.set(whole_last_day=~pl.col("sale_to").str.contains(":"))
    for name in ("price", "sale_price"):
        parse_price(sheet, name, options)
    for name in ("sale_from", "sale_to"):
        sheet.parse(name, lambda column: parse_times(column, options.date_order, ahead=math.inf))
    now = time.time()
    started = (pl.col("sale_from") <= now).fill_null(True)
    ended = (pl.col("sale_to") + pl.col("whole_last_day") * DAY < now).fill_null(False)
    sheet.set(price=pl.when(started & ~ended).then("sale_price").fill_null(pl.col("price")))
    sheet.credit("price", "sale_price", "sale_from", "sale_to")
