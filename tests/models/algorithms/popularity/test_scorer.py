import numpy as np
import pytest

from models.algorithms.popularity.scorer import Popularity
from models.core.lists import RowLists

HOUR = 3600.0


def test_loyalty_is_higher_for_a_product_that_shoppers_come_back_to():
    users, rows = np.array([0, 0, 0, 0, 1, 2]), np.array([0, 0, 0, 1, 1, 1])
    usual = 7 / 5
    expected = np.log([(3 + 10 * usual) / 11, (3 + 10 * usual) / 13, usual])
    assert Popularity.of_events(users, rows, np.zeros(6), 3).loyalty == pytest.approx(expected)


def test_popularity_windows_never_look_past_the_request():
    times = np.array([0, 100, 110, 110.5, 200]) * HOUR
    popularity = Popularity.of_events(
        np.array([3, 0, 0, 1, 2]), np.array([0, 0, 1, 1, 1]), times, 3
    )
    own, shop = popularity.windows(RowLists.of([np.array([0, 1, 2, 7])]), np.array([110.2 * HOUR]))
    assert own[:2].tolist() == [[1, 1, 0, 0], [2, 1, 0, 0]]
    assert shop[:2, 0].tolist() == [2, 3]
    own, _ = popularity.windows(RowLists.of([np.array([1])]), np.array([1e9]))
    assert own[:2, 0].tolist() == [1, 3]
