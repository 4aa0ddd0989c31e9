"""RowLists against plain lists of lists."""

from itertools import chain

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from models.core.lists import RowLists

rows = st.integers(0, 5) | st.just(2**31 - 1)
one_list = st.lists(rows, max_size=5)
batches = st.lists(one_list, max_size=5)
# Each row with a number beside it. Few values, so that ties are common.
valued_batches = st.lists(st.lists(st.tuples(rows, st.integers(-2, 2)), max_size=5), max_size=5)


def packed(batch):
    return RowLists.of(np.array(own, np.int64) for own in batch)


def unpacked(lists):
    return [own.tolist() for own in lists]


def packed_with_values(batch):
    values = np.array([value for _, value in chain(*batch)], float)
    return packed([[row for row, _ in own] for own in batch]), values


@given(batches)
def test_it_holds_the_lists_that_it_was_given(batch):
    lists = packed(batch)
    assert unpacked(lists) == batch and len(lists) == len(batch)
    assert lists.lengths.tolist() == list(map(len, batch))
    assert lists.owners.tolist() == [i for i, own in enumerate(batch) for _ in own]
    assert lists.places.tolist() == [place for own in batch for place in range(len(own))]
    assert unpacked(RowLists.of_owners(lists.owners, lists.rows, len(batch))) == batch
    assert unpacked(RowLists.empty(len(batch))) == [[] for _ in batch]


@given(batches)
def test_keys_compare_as_pairs_of_list_and_row(batch):
    pairs = [(i, row) for i, own in enumerate(batch) for row in own]
    keys = packed(batch).keys
    assert (keys[:, None] < keys).tolist() == [[a < b for b in pairs] for a in pairs]


@given(valued_batches)
def test_select_keeps_the_marked_entries(batch):
    lists, values = packed_with_values(batch)
    expected = [[row for row, value in own if value > 0] for own in batch]
    assert unpacked(lists.select(values > 0)) == expected


@given(valued_batches)
def test_order_by_is_a_stable_sort_of_each_list(batch):
    lists, values = packed_with_values(batch)
    expected = [[row for row, _ in sorted(own, key=lambda pair: -pair[1])] for own in batch]
    assert unpacked(lists.select(lists.order_by(values))) == expected


@given(valued_batches)
def test_reductions_give_zero_for_an_empty_list(batch):
    lists, values = packed_with_values(batch)
    plain = [[value for _, value in own] for own in batch]
    highest, lowest = ([pick(own, default=0) for own in plain] for pick in (max, min))
    assert lists.sums(values).tolist() == list(map(sum, plain))
    assert lists.reduce(np.maximum, values).tolist() == highest
    table = np.array([values, -values])
    assert lists.reduce(np.minimum, table).tolist() == [lowest, [-value for value in highest]]
    assert [part[0].tolist() for part in lists.split(table)] == plain


@given(st.lists(one_list, min_size=1, max_size=5), st.data())
def test_take_gives_lists_in_any_order_and_any_number_of_times(batch, data):
    chosen = data.draw(st.lists(st.integers(0, len(batch) - 1), max_size=6))
    lists, positions = packed(batch), np.array(chosen, np.int64)
    expected = [batch[i] for i in chosen]
    assert unpacked(lists.take(positions)) == expected
    assert lists.rows[lists.entries_of(positions)].tolist() == list(chain(*expected))


@given(st.lists(st.tuples(one_list, one_list), max_size=5))
def test_find_looks_only_in_the_matching_list(pairs):
    lists, wanted = packed([sorted(own) for own, _ in pairs]), packed([other for _, other in pairs])
    entries, found = lists.find(wanted)
    assert found.tolist() == [row in own for own, other in pairs for row in other]
    assert lists.rows[entries[found]].tolist() == wanted.rows[found].tolist()
    assert lists.owners[entries[found]].tolist() == wanted.owners[found].tolist()


@given(valued_batches, st.integers(0, 6))
def test_top_breaks_ties_by_row(batch, n):
    batch = [list(dict(own).items()) for own in batch]
    lists, values = packed_with_values(batch)
    expected = [sorted(own, key=lambda pair: (-pair[1], pair[0]))[:n] for own in batch]
    top, scores = lists.top(values, n)
    assert unpacked(top) == [[row for row, _ in own] for own in expected]
    assert scores.tolist() == [value for _, value in chain(*expected)]


@given(st.lists(st.tuples(one_list, one_list, one_list), max_size=4))
def test_a_union_takes_each_row_from_the_part_that_lists_it_highest(triples):
    parts = [packed([own[part] for own in triples]) for part in range(3)]
    united, firsts, places = RowLists.union(parts)
    assert unpacked(united) == [sorted(set(chain(*own))) for own in triples]
    keys = np.concatenate([part.keys for part in parts])
    depths = np.concatenate([part.places for part in parts])
    assert united.keys[places].tolist() == keys.tolist()
    for key, first in zip(united.keys, firsts, strict=True):
        assert first == min(np.flatnonzero(keys == key), key=lambda entry: depths[entry])


@given(st.lists(st.tuples(st.sets(rows), one_list), max_size=5))
def test_values_for_gives_zeros_for_a_row_that_the_list_lacks(pairs):
    lists, wanted = packed([list(own) for own, _ in pairs]), packed([other for _, other in pairs])
    values = np.array([lists.owners + 1, lists.rows % 7]).T
    expected = [
        [number + 1, row % 7] if row in own else [0, 0]
        for number, (own, other) in enumerate(pairs)
        for row in other
    ]
    assert lists.values_for(wanted, values).tolist() == expected


@given(st.lists(st.tuples(one_list, one_list), max_size=5))
def test_each_list_is_followed_by_the_others(pairs):
    first, second = (packed([pair[side] for pair in pairs]) for side in (0, 1))
    assert unpacked(first.followed_by(second)) == [a + b for a, b in pairs]


@given(st.lists(st.dictionaries(rows, st.integers(-2, 2)), max_size=5), st.integers(0, 4))
def test_the_top_among_a_mask_leaves_out_rows_beyond_it(batch, n):
    lists, values = packed_with_values([own.items() for own in batch])
    allowed = (np.arange(5) + np.arange(len(batch))[:, None]) % 3 > 0
    expected = [
        sorted((row for row in own if row < 5 and mask[row]), key=lambda r: (-own[r], r))[:n]
        for own, mask in zip(batch, allowed, strict=True)
    ]
    assert unpacked(lists.top_among(values, allowed, n)) == expected


@given(valued_batches)
def test_any_is_false_for_an_empty_list(batch):
    lists, values = packed_with_values(batch)
    assert lists.any(values > 0).tolist() == [any(value > 0 for _, value in own) for own in batch]


@given(st.lists(st.tuples(one_list, st.integers(-1, 6)), max_size=5))
def test_heads_are_as_long_as_asked_or_as_their_lists(pairs):
    lists = packed([own for own, _ in pairs])
    heads, entries = lists.heads(np.array([count for _, count in pairs], np.int64))
    assert unpacked(heads) == [own[: max(count, 0)] for own, count in pairs]
    assert unpacked(lists.select(entries)) == unpacked(heads)
