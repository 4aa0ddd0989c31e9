"""A file of no known vendor is read rightly, or its report says what may be wrong."""

import pytest


@pytest.mark.parametrize(
    ("role", "column", "value", "field"),
    [
        ("items", "Status", "2", "published"),
        ("items", "Product Visible?", "N", "published"),
        ("items", "Zustand", "draft", "published"),
        ("items", "CurrentStockLevel", "0", "in_stock"),
        ("items", "Lagerbestand", "0", "in_stock"),
        ("items", "Master SKU", "m", "group_id"),
        ("items", "Calculated Price", "9", "price"),
        ("items", "Hinta", "9.50", "price"),
        ("events", "Order State", "cancelled", "order_status"),
        ("events", "Tila", "cancelled", "order_status"),
        ("events", "Placed On", "2024-01-31", "timestamp"),
        ("events", "Pvm", "31.01.2024 10:00", "timestamp"),
        ("events", "Line price", "9", "price"),
    ],
)
def test_a_warning_names_the_flag_that_settles_it(read, role, column, value, field):
    base = "item_id,title" if role == "items" else "user_id,item_id,title"
    text = f"{base},{column}\n{'a,' * (base.count(',') + 1)}{value}\nb,b\n"

    def warnings(**columns):
        return getattr(read(**{role: text}, columns=columns).account, role).warnings

    (warning,) = warnings()
    assert f"--column '{field}={column}'" in warning
    assert not warnings(**{field: column}) and not warnings(**{field: ""})


def test_a_second_price_is_pointed_out(read):
    (warning,) = read(items="sku,name,price,Offer price\na,A,9,7\n").account.items.warnings
    assert "'price=Offer price'" in warning and "'price=price' if it is right" in warning


def test_a_column_may_say_the_reverse(read):
    text = "sku,name,Disabled\na,A,1\nb,B,0\n"
    assert "unpublished=" in read(items=text).account.items.warnings[0]
    items = read(items=text, columns={"unpublished": "Disabled"}).shop.items
    assert items["in_stock"].to_list() == [False, True]


def test_no_title(read):
    assert "--column title=NAME" in str(read(items="sku,Bezeichnung\na,Becher\n").account)
    assert not read(items="sku,stock\na,1\n", columns={"title": ""}).account.items.warnings


def test_a_near_empty_row_that_replaces_a_full_one(read):
    (warning,) = read(items="sku,lang,name,price\na,en,A,9\na,de,Ä,\n").account.items.warnings
    assert "has less than an earlier one (a)" in warning


def test_ordinary_columns_get_no_warning(read):
    reading = read(
        "user_id,item_id,timestamp,Country,State\nu,a,10,US,Ohio\n",
        "item_id,title,price,colour,weight,created_at\na,A,9,red,1.25,2024-01-31\n",
    )
    assert "warning" not in str(reading.account)
