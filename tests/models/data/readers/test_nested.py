import json

import pytest

from models.core.errors import DataError
from models.data.readers.nested import read_record

ORDER = {"who": {"id": 7}, "ref": "o1", "cart": {"lines": [{"sku": "a", "n": 2}, {"sku": "b"}]}}
PATHS = {"user_id": "who.id", "item_id": "cart.lines.sku", "quantity": "cart.lines.n"}


def test_a_list_on_the_way_to_the_item_gives_a_row_for_each_entry(read):
    events = read(json.dumps(ORDER), suffix=".jsonl", columns=PATHS).shop.events
    assert events.select(*PATHS).rows() == [("7", "a", 2), ("7", "b", None)]


def test_other_lists_give_their_first_value_or_all_labels(read):
    product = {"id": 1, "images": [{"src": "a"}, {"src": "b"}], "in": [{"x": "A"}, {"x": "B"}]}
    paths = {"image_url": "images.src", "url": "images.1.src", "categories": "in.x"}
    items = read(items=json.dumps([product]), suffix=".json", columns=paths).shop.items
    assert items.select(*paths).rows() == [("a", "b", ["A", "B"])]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({}, r"A dotted path reaches into JSON: who\.id, cart\.lines\.sku"),
        ({**PATHS, "item_id": "cart.lines.id"}, r"names no column.*cart\.lines\.sku"),
        ({**PATHS, "item_id": "cart"}, "is JSON and not one id; give --column a dotted path"),
    ],
)
def test_json_is_never_taken_for_an_id(read, columns, message):
    with pytest.raises(DataError, match=message):
        read(json.dumps(ORDER), suffix=".jsonl", columns=columns)


def test_a_payload_is_read_by_the_same_paths():
    paths = {"user_id": ["gone", "who.id"], "item_id": ["cart.lines.sku"]}
    assert read_record({**ORDER, "gone": "undefined"}, paths, ["cart.lines"]) == [
        {"user_id": "7", "item_id": "a"},
        {"user_id": "7", "item_id": "b"},
    ]
