from dataclasses import replace

import polars as pl

from models.data.aliases import with_resolved_items
from models.data.catalogue import Catalogue
from models.data.tables import Item, table_from_items

ITEMS = [
    Item("tee-s", "Tee", group_id="tee", aliases=("11", "10", "clash", "mug")),
    Item("tee-l", "Tee", group_id="tee", aliases=("12", "10")),
    Item("mug", "Mug", aliases=("20", "20", "clash", "tee")),
]
NAMED = {"11": "tee-s", "10": "tee", "20": "mug"}
NAMED |= {name: name for name in ("clash", "mug", "tee", "unknown")}


def test_a_catalogue_and_a_table_resolve_alike():
    events = pl.DataFrame({"item_id": list(NAMED)})
    resolved = with_resolved_items(events, table_from_items(ITEMS))["item_id"].to_list()
    assert resolved == list(map(Catalogue([], ITEMS).resolve, NAMED)) == list(NAMED.values())


def test_aliases_follow_changes_and_leave_older_snapshots_alone():
    before = Catalogue([], ITEMS)
    after = before.changed([replace(ITEMS[0], aliases=("13", "clash"))], ["mug"])
    assert list(map(after.resolve, ("13", "clash", "10"))) == ["tee-s", "tee-s", "tee-l"]
    assert [after.row(name) for name in ("11", "20")] == [None, None]
    assert (before.resolve("11"), before.row("clash"), before.row("13")) == ("tee-s", None, None)
