import math

import numpy as np

from models.core.lists import RowLists
from models.data.history import Histories, History
from models.data.tables import CART, PURCHASE, VIEW


def test_repeat_signals_by_hand():
    days = np.array([0, 120, 120, 120, 120]) * 86_400.0
    types = np.array([PURCHASE, VIEW, CART, PURCHASE, VIEW])
    own = Histories.of([History(np.array([5, 2, 2, 5, 9]), types, days)]).repeats
    assert own.products.rows.tolist() == [2, 5, 9]
    expected = [[1, 0, 1], [3**-0.5, 0, 1], [1, 0, 0], [0, math.log1p(0.5 + 1), 0]]
    np.testing.assert_allclose(own.signals, expected, rtol=1e-6)
    entries, found = own.products.find(RowLists.of([np.array([1, 5, 10])]))
    assert (own.counts[entries] * found).tolist() == [0, 2, 0]
