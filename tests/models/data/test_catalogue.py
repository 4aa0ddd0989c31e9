from hypothesis import given, settings
from hypothesis import strategies as st

from models.core import overlay
from models.data import columns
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


NAMES = st.sampled_from("abcdeg")
ITEMS = st.builds(
    Item,
    item_id=st.sampled_from("abcde"),
    title=st.sampled_from([None, "", "Mug"]),
    brand=st.sampled_from([None, "", "X", " x"]),
    categories=st.sampled_from([(), ("p > q", "P>r"), ("r",)]),
    tags=st.sampled_from([(), ("t", "T")]),
    price=st.sampled_from([None, 0.0, 2.5]),
    in_stock=st.booleans(),
    group_id=st.sampled_from([None, "", "g", "a"]),
    attributes=st.sampled_from([{}, {"Size": "4"}]),
    aliases=st.lists(st.sampled_from("axy"), max_size=2).map(tuple),
)
STEPS = st.tuples(st.lists(ITEMS, max_size=4), st.sets(NAMES, max_size=1))
COLUMNS = [columns.TITLE, columns.CATEGORY, columns.PRICE, columns.attribute_number("size")]


def said_by(catalogue):
    """All that a catalogue says, in ids where it has rows and slots."""

    def ids(slots):
        return sorted(catalogue.in_slot(slot).item_id for slot in slots)

    said = {"share": catalogue.sold_out_share, "items": sorted(map(repr, catalogue.items()))}
    for facet, name in [("category", "p"), ("category", "r"), ("brand", "x"), ("tag", "t")]:
        said[facet, name] = ids(catalogue.labelled_slots(facet, name).tolist())
    for name in "abcdegxy":
        said[name] = catalogue.resolve(name), ids(catalogue.named_slots(name))
        if (row := catalogue.row(name)) is not None:
            slots = list(catalogue.variant_slots(row))
            values = [(catalogue.column(c)[slots], catalogue.row_column(c)[row]) for c in COLUMNS]
            values += [catalogue.slot_prices[slots], catalogue.stocked[row]]
            said[name] += catalogue.product_id(row), repr(values)
    return said


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(ITEMS, max_size=5), st.lists(STEPS, max_size=3))
def test_a_changed_catalogue_says_what_one_made_from_its_items_does(first, steps):
    blanks = [Item(f"blank-{n}") for n in range(6)]  # so many that none is hidden
    catalogue = Catalogue(["g", "c"], [*first, *blanks])
    for upserts, deletes in steps:
        before = said_by(catalogue)
        earlier, catalogue = catalogue, catalogue.changed(upserts, deletes)
        assert said_by(earlier) == before
    assert said_by(catalogue) == said_by(Catalogue([], catalogue.items()))


def test_a_change_copies_only_the_arrays_that_it_changes():
    first = Catalogue([], [Item("mug", "Mug", price=3), Item("cap", "Cap")])
    titles = first.row_column(columns.TITLE)
    second = first.changed([Item("mug", "Mug", price=4)], [])
    assert second.slot_prices[0] == 4
    assert second.row_column(columns.TITLE) is titles
    assert second.stocked is first.stocked and second.slot_rows is first.slot_rows


def test_many_changes_outlast_the_folding_of_the_overlay(monkeypatch):
    monkeypatch.setattr(overlay, "_MOST_RECENT", 2)
    snapshots = [Catalogue([], [])]
    for number in range(9):
        snapshots.append(snapshots[-1].changed([Item("a", price=number), Item(str(number))], []))
    assert [(s.size, s.item("a").price) for s in snapshots[1:]] == [(n + 2, n) for n in range(9)]
    assert [s.row("4") for s in snapshots] == [None] * 5 + [5] * 5
