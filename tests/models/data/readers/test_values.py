import polars as pl
import pytest

from models.core.errors import DataError
from models.data.event_types import canonical_type
from models.data.readers import values


def numbers(*texts, **marks):
    return values.numbers(pl.Series(texts, dtype=pl.String), **marks).to_list()


@pytest.mark.parametrize(
    "text",
    [
        "1299.5",
        "1299,50",
        "1,299.50",
        "1.299,50 €",
        "1\u202f299,50 kr",
        "1'299.50",
        "$1,299.50",
        "R$ 1.299,50",
        "1299.50 USD",
        "1.2995e3",
    ],
)
def test_amounts(text):
    assert numbers(text) == [1299.5]


def test_negative_and_missing_amounts():
    assert numbers("-2", "\u22122", "(2)", "2-", "N/A", None) == [-2, -2, -2, -2, None, None]


def test_three_digits_after_a_mark_need_another_row_or_the_flag():
    assert numbers("1,250", "9.99") == [1250, 9.99]
    assert numbers("1,250", "9,99") == [1.25, 9.99]
    assert numbers("1.250", given="comma") == [1250]
    assert numbers("0.125") == [0.125]
    with pytest.raises(DataError, match=r"could be 1\.25 or 1250; pass --decimal"):
        numbers("1,250", "30")


@pytest.mark.parametrize("text", ["free", "12k", "5K", "10%", "10-20", "1.2.3", "inf", "9" * 400])
def test_what_is_not_an_amount(text):
    with pytest.raises(DataError, match="not a number"):
        numbers(text)


def test_stock_words_and_counts():
    yes = ["TRUE", "yes", "1", "12", "In Stock", "preorder", "https://schema.org/InStock"]
    no = ["false", "N", "0", "-3", "out_of_stock", "Sold out"]
    assert values.stock_flags(pl.Series(yes + no)).to_list() == [True] * 7 + [False] * 6
    with pytest.raises(DataError, match="'soon' is not true, false or a stock count"):
        values.stock_flags(pl.Series(["soon"]))


def test_lists():
    assert values.split_list(r" a | b\|c || a") == ["a", "b|c"]
    assert values.split_list('["a|b", 7]') == ["a|b", "7"]
    assert values.split_list("[2 pack] socks|wool") == ["[2 pack] socks", "wool"]


def test_html_becomes_text():
    page = "<style>p {x: 1}</style><p>W<b>oo</b>l &amp; silk</p><ul><li>warm</li></ul>"
    assert values.plain_text(page) == "Wool & silk warm"
    assert values.plain_text("sizes < 5 and > 2, R&D&copy") == "sizes < 5 and > 2, R&D&copy"


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        (
            "view",
            "view_item, SELECT_ITEM, Product Viewed, product clicked, detail-page-view, click",
        ),
        ("wishlist", "add_to_wishlist, Product Added to Wishlist, Favorite"),
        ("cart", "add_to_cart, Product Added, add-to-cart, addtocart"),
        ("purchase", "Purchase, Order Completed, purchase-complete, BUY"),
        ("remove_from_cart", "remove-from-cart, Product Removed"),
        ("refund", "refund, Order Refunded, Order Cancelled"),
        ("impression", "impression, view_item_list, Product List Viewed"),
        (None, "Checkout Started, home-page-view"),
    ],
)
def test_event_names(kind, names):
    assert {canonical_type(name) for name in names.split(", ")} == {kind}


def test_an_unknown_event_name_is_refused():
    with pytest.raises(DataError, match="'veiw' is not an event type"):
        canonical_type("veiw")
