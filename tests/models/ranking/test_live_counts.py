from models.data.catalogue import Catalogue
from models.data.tables import Item
from models.ranking.live_counts import LiveCounts


def test_variants_trend_together():
    caps = [Item(f"cap-{size}", group_id="cap") for size in "SM"]
    catalogue = Catalogue([], [Item("mug"), *caps])
    counts = LiveCounts({"cap-S": 1, "cap-M": 2, "cap": 4, "unknown": 8}).by_row(catalogue)
    assert counts[catalogue.row("cap")] == counts.sum() == 7


def test_an_item_counts_from_when_the_catalogue_has_it():
    live, before = LiveCounts({"mug": 1, "cap": 2}), Catalogue([], [Item("mug")])
    assert live.by_row(before).tolist() == [1]
    assert live.by_row(before.changed([Item("cap")], [])).tolist() == [1, 2]
