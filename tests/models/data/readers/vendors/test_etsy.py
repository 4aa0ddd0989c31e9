import pytest

from models.core.errors import DataError

SOLD = "Sale Date,Item Name,Buyer,Listing ID,Order ID,SKU\n"


def test_sold_order_items(read, exports):
    reading = read(exports / "etsy-sold-order-items.csv")
    events = reading.shop.events
    assert events.select("item_id", "order_id", "quantity", "timestamp").rows() == [
        ("801", "7003", 1, 1_640_476_800),
        ("802", "7002", 2, 1_623_628_800),
        ("802", "7001", 1, 1_609_545_600),
    ]
    ann, bo, ann_again = events["user_id"]
    assert ann == ann_again != bo
    assert "ann" not in f"{ann} {reading.account}".lower()


def test_lines_join_listings_by_sku_or_title(read, exports):
    reading = read(
        SOLD
        + "01/02/21,Old name,Ann Lee,1,71,FOXSHIRT0001_103\n01/02/21,Owl print,Ann Lee,2,72,\n",
        exports / "etsy-listings.csv",
    )
    assert reading.shop.items.select("item_id", "price", "tags").rows() == [
        ("Fox shirt", 20, ["fox", "shirt", "gift"]),
        ("OWL-1", 8, ["owl", "print"]),
    ]
    assert reading.shop.events.select("user_id", "item_id", "timestamp").rows() == [
        ("guest-order:71", "Fox shirt", 1_609_545_600),
        ("guest-order:72", "OWL-1", 1_609_545_600),
    ]


def test_the_download_of_whole_orders_names_the_right_one(read):
    with pytest.raises(DataError, match="download the type 'Order Items'"):
        read("Sale Date,Order ID,Buyer User ID,Number of Items,SKU\n01/02/21,1,ann,2,A\n")
