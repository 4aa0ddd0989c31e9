import numpy as np
import pytest

from models.algorithms.tfidf.index import TfidfIndex
from models.core.lists import RowLists


def cosines(index, row, size):
    query = index.queries(RowLists.of([np.array([row])]), np.ones((1, 1)))
    scanned = np.zeros((1, size), np.float32)
    index.add_cosines(query, scanned)
    backwards = index.cosines_of(query, RowLists.of([np.arange(size)[::-1]]))
    assert backwards[::-1, 0] == pytest.approx(scanned[0])
    return scanned[0]


def index_of(*titles):
    return TfidfIndex.of_descriptions([f"title\t{title}" for title in titles])


@pytest.mark.parametrize(
    "titles",
    [
        ("red wool scarf", "steel kettle", "Wool SCARF, blue"),
        ("红色羊毛围巾", "不锈钢水壶", "蓝色羊毛围巾"),
        ("빨간양모목도리", "스테인리스주전자", "파란 목도리를"),
        ("ผ้าพันคอสีแดง", "กาต้มน้ำ", "ผ้าพันคอขนสัตว์"),
        ("लाल ऊनी दुपट्टा", "स्टील केतली", "नीला ऊनी दुपट्टा"),
    ],
)
def test_shared_words_count_in_any_script(titles):
    itself, unrelated, alike = cosines(index_of(*titles), 0, 3)
    assert itself == pytest.approx(1) and alike > 0.3 and unrelated < 0.1


def test_live_rows_lie_over_stored_ones():
    index = index_of("wool scarf", "wool scarf", "steel kettle")
    changed = index.with_rows(np.array([4, 1]), ["title\tkettle", "title\tsteel kettle"])
    changed = changed.with_rows(np.array([4]), ["title\twool scarf"])
    assert cosines(changed, 0, 5) == pytest.approx([1, 0, 0, 0, 1])
    assert cosines(index, 0, 3) == pytest.approx([1, 1, 0])
