from models.data.catalogue import Catalogue
from models.data.tables import Item

SHIRT_M = Item("shirt-m", group_id="shirt")
SHIRT_L = Item("shirt-l", group_id="shirt")


def test_the_bundles_products_keep_their_rows_and_new_ones_follow():
    catalogue = Catalogue(["mug", "shirt"], [Item("scarf"), SHIRT_M, SHIRT_L, Item("mug")])
    ids = ["mug", "shirt", "shirt-m", "shirt-l", "scarf", "hat"]
    assert [catalogue.row(name) for name in ids] == [0, 1, 1, 1, 2, None]
    assert catalogue.variants(1) == (SHIRT_M, SHIRT_L)
    assert catalogue.product_id(2) == "scarf"
    assert catalogue.item("shirt") is None


def test_a_deleted_product_is_unknown_and_its_row_waits_for_it():
    first = Catalogue(["mug", "shirt"], [Item("mug"), SHIRT_M])
    second = first.changed([Item("hat")], ["shirt-m", "never-there"])
    assert (second.row("shirt"), second.row("shirt-m"), second.row("hat")) == (None, None, 2)
    assert second.stocked.tolist() == [True, False, True]
    assert second.changed([SHIRT_L], []).row("shirt") == 1


def test_a_change_leaves_the_older_snapshot_alone():
    first = Catalogue([], [Item("boot", categories=("Shoes",), price=5)])
    first.changed([Item("boot", categories=("Bags",), in_stock=False), Item("hat")], [])
    assert first.size == 1
    assert first.stocked.tolist() == [True]
    assert first.slot_prices.tolist() == [5]
    assert first.labelled_slots("category", "Shoes").tolist() == [0]
    assert first.labelled_slots("category", "Bags").tolist() == []


def test_a_variant_can_move_to_another_product():
    catalogue = Catalogue([], [SHIRT_M, SHIRT_L]).changed([Item("shirt-l", group_id="top")], [])
    assert catalogue.variants(catalogue.row("shirt")) == (SHIRT_M,)
    assert catalogue.row("shirt-l") == catalogue.row("top") == 1


def test_an_empty_catalogue_can_grow():
    assert Catalogue([], []).changed([Item("hat", price=0)], []).slot_prices.tolist() == [0]
