"""Whether a product is what shoppers come for, or one of many lines in a large order."""

import numpy as np

from models.core.arrays import Floats
from models.data.dataset import EventLog

_PRIOR_ORDERS = 5  # of the shop's usual size, added to every product's


def order_shares(log: EventLog, size: int) -> Floats:
    """The log of the mean share of an order's lines that each product is. Zero without orders."""
    shares, orders = np.zeros(size), np.zeros(size)
    for part in log.parts():
        rows, votes = part.rows[part.in_order], part.votes[part.in_order]
        lines = np.bincount(part.steps)[part.steps[part.in_order]]
        shares += np.bincount(rows, votes / lines, size)
        orders += np.bincount(rows, votes, size)
    usual = shares.sum() / orders.sum() if orders.any() else 1
    return np.log((shares + _PRIOR_ORDERS * usual) / (orders + _PRIOR_ORDERS)).astype(np.float32)
