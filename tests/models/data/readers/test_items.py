import pytest

from models.core.errors import DataError
from models.data.tables import Item, items_from_table


def test_every_field(read):
    reading = read(
        items="SKU,Name,Vendor,Description,Category,Tags,Price (EUR),Stock,Group ID,URL,Image,Fit\n"
        "s1,Salt &amp; Pepper,M&amp;S,<p>Fine</p>,Home>Kitchen|Gifts,a|b,9.5,3,g,/s1,/s1.png,slim\n"
    )
    assert items_from_table(reading.shop.items) == [
        Item(
            "s1",
            "Salt & Pepper",
            "M&S",
            "Fine",
            ("Home > Kitchen", "Gifts"),
            ("a", "b"),
            9.5,
            True,
            "g",
            "/s1",
            "/s1.png",
            {"Fit": "slim"},
        )
    ]
    assert reading.shop.events.is_empty()


def test_only_the_fields_that_the_file_has_count_as_given(read):
    reading = read(items="item_id,price\na,5\nb,\n")
    assert reading.item_fields == {"item_id", "price"}
    assert items_from_table(reading.shop.items) == [Item("a", price=5), Item("b")]


def test_unpublished_items_are_out_of_stock(read):
    reading = read(items="item_id,published\na,yes\nb,no\nc,\n")
    assert reading.shop.items["in_stock"].to_list() == [True, False, True]
    assert "in_stock" in reading.item_fields


def test_the_last_row_of_an_id_wins(read):
    reading = read(items="item_id,title\na,Old\nb,B\na,New\n,Nameless\n")
    assert reading.shop.items.select("item_id", "title").rows() == [("b", "B"), ("a", "New")]
    assert reading.account.items.skipped.total() == 2


def test_a_placeholder_is_not_a_group(read):
    items = read(items="item_id,group_id\na,NULL\nb,NULL\n").shop.items
    assert items["group_id"].to_list() == [None, None]


def test_column_names_are_never_patterns(read):
    items = read(items="item_id,*,^.*$\na,1,2\n").shop.items
    assert items_from_table(items)[0].attributes == {"*": "1", "^.*$": "2"}


def test_one_tag_on_every_item(read):
    rows = "".join(f"i{n},all|t{n % 7}\n" for n in range(50_000))
    tags = read(items=f"item_id,tags\n{rows}").shop.items["tags"]
    assert tags.list.first().to_list() == ["all"] * 50_000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item_id,Price\na,1\nb,call us\n", "row 3, column 'Price': 'call us' is not a number"),
        ("item_id,price\na,-1\n", "row 2, column 'price': '-1' is a negative price"),
        ("item_id,attributes\na,red\n", "row 2.*not a JSON object; pass --column attributes="),
        ("ref,title\na,A\n", "no column holds item_id"),
    ],
)
def test_mistakes_name_their_cause(read, text, message):
    with pytest.raises(DataError, match=message):
        read(items=text)


def test_a_placeholder_or_zero_is_no_parent(read):
    items = read(items="item_id,parent_id\na,0\nb,0\nc,(not set)\nd,7\n").shop.items
    assert items["group_id"].to_list() == [None, None, None, "7"]


def test_titles_lose_their_html_and_nothing_else(read, exports):
    assert read(items=exports / "html-title.csv").shop.items["title"][0] == "Stoneware mug"
    items = read(items="item_id,title\na,Mug<br>blue\nb,Cable <red>\n").shop.items
    assert items["title"].to_list() == ["Mug blue", "Cable <red>"]


def test_a_status_in_words_and_a_sale_price_need_no_flag(read):
    reading = read(
        items="sku,name,status,price,sale_price,sale_end\n"
        "a,A,active,9,7,\nb,B,draft,9,0,\nc,C,Archived,9,7,2001-01-01\n"
    )
    rows = reading.shop.items.select("in_stock", "price").rows()
    assert rows == [(True, 7), (False, 9), (False, 9)]
    assert not reading.account.items.warnings


def test_commas_separate_tags_in_a_file_without_bars(read):
    assert read(items='id,tags\na,"x, y"\n').shop.items["tags"].to_list() == [["x", "y"]]
    assert read(items='id,tags\na,"x, y|z"\n').shop.items["tags"].to_list() == [["x, y", "z"]]
