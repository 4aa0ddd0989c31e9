"""Measuring each product's rate and rhythm of repurchase, and fitting the weights."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from models.algorithms.repurchase.config import RepurchaseConfig
from models.algorithms.repurchase.purchases import DAY, Purchases, purchases_in
from models.algorithms.repurchase.scorer import FILE, SALES_DAYS, USUAL_GAP_DAYS, Repurchase
from models.core.arrays import Floats, Ints, Mask
from models.core.lists import RowLists
from models.core.logistic import fit_logistic
from models.data import columns
from models.data.dataset import EventLog, TrainingData
from models.data.tables import PURCHASE
from models.nn.run import Run

_MIN_REPEATS = 200  # among the examples, to fit the weights
_MAX_EXAMPLES = 1_000_000
_GAP_PRIOR = 3  # returning buyers whom a category's gap counts as


def unsuitable(data: TrainingData, config: RepurchaseConfig) -> str | None:
    return None if (data.log.types == PURCHASE).any() else "there are no purchases"


def train(data: TrainingData, config: RepurchaseConfig, run: Run, folder: Path) -> None:
    config.save(folder)
    refit(data, run, folder)


def refit(data: TrainingData, run: Run, folder: Path) -> None:
    config, log = RepurchaseConfig.load(folder), data.log
    keys = [columns.CATEGORY.value_of(v[0]) if v else 0 for v in data.products[: data.size]]
    categories = np.unique(np.array(keys, np.int64), return_inverse=True)[1]
    bought, weights = log.types == PURCHASE, Repurchase.untrained().weights
    ends = np.full(data.size + 1, log.times.max(initial=0.0) + 1)
    sales = recent_sales(log, bought, np.arange(data.size + 1), ends)
    if log.times.any():
        # The rates that the weights are fitted with must not know the orders that they predict.
        later = _later_orders(log, bought)
        earlier = _statistics(log, bought & (later >= config.orders), categories, config)
        fitted = _fit_weights(log, bought, later, Repurchase(config, *earlier, sales, weights), run)
        weights = weights if fitted is None else fitted
    rates, gaps = _statistics(log, bought, categories, config)
    save_file({"rates": rates, "gaps": gaps, "sales": sales, "weights": weights}, folder / FILE)


def compile(folder: Path) -> None:
    """The stored arrays are what the scorer reads."""


def recent_sales(log: EventLog, bought: Mask, rows: Ints, moments: Floats) -> Floats:
    """[SALES_DAYS, rows]: each row's purchases in the days before a moment of its own."""
    start = log.times.min() - max(SALES_DAYS) * DAY
    span = max(log.times.max(), moments.max(initial=0.0)) - start + 1
    # One sorted timeline, on which each row has a stretch to itself.
    timeline = np.sort(log.rows[bought] * span + (log.times[bought] - start))
    ends = rows * span + (moments - start)
    until = timeline.searchsorted(ends)
    counts = [until - timeline.searchsorted(ends - days * DAY) for days in SALES_DAYS]
    return np.array(counts, np.float32)


def _purchases(log: EventLog, events: Mask, moments: Floats) -> Purchases:
    """Of some events, as each user would see them at a moment of their own."""
    lists = RowLists.of_owners(log.users[events], log.rows[events], log.user_count)
    # Without times, each order is taken for a trip of its own, a usual gap after the one before.
    times = log.times if log.times.any() else (log.steps - log.steps[-1]) * USUAL_GAP_DAYS * DAY
    return purchases_in(lists, moments[lists.owners] - times[events])


def _statistics(
    log: EventLog, events: Mask, categories: Ints, config: RepurchaseConfig
) -> tuple[Floats, Floats]:
    """Each product's rate and gap. Every buyer counts once, however often they came back."""
    found = _purchases(log, events, np.full(log.user_count, log.times.max(initial=0.0)))
    rows, returned = found.products.rows, found.trips > 1
    # Only a buyer who came to the shop again had the chance to buy it again.
    had_chance = returned | (found.trips_since > 0)
    rates = _shrunk(rows[had_chance], returned[had_chance], categories, config.prior, 0.0)
    log_gaps = np.log(found.own_gaps[returned].clip(1))
    gaps = np.exp(_shrunk(rows[returned], log_gaps, categories, _GAP_PRIOR, np.log(USUAL_GAP_DAYS)))
    return rates.astype(np.float32), gaps.astype(np.float32)


def _shrunk(
    rows: Ints, values: Floats | Mask, categories: Ints, prior: float, empty: float
) -> Floats:
    """Each product's mean, drawn to its category's, and that to the shop's, which comes last."""

    def means(groups: Ints, count: int, towards: Floats | float) -> Floats:
        sums, counts = np.bincount(groups, values, count), np.bincount(groups, minlength=count)
        drawn: Floats = (sums + prior * towards) / (counts + prior)
        return drawn

    shop = float(values.mean()) if len(values) else empty
    by_category = means(categories[rows], int(categories.max(initial=0)) + 1, shop)
    return np.append(means(rows, len(categories), by_category[categories]), shop)


def _later_orders(log: EventLog, bought: Mask) -> Ints:
    """For each purchase, how many orders its user placed after it."""
    numbers = (bought & (log.context_ends == np.arange(len(log)))).cumsum()
    later: Ints = numbers[log.starts[log.users + 1] - 1] - numbers
    return later


def _fit_weights(
    log: EventLog, bought: Mask, later: Ints, model: Repurchase, run: Run
) -> Floats | None:
    """Each of a user's latest orders, from those before it: was an earlier product in it?"""
    features, outcomes, rng = [], [], np.random.default_rng(run.seed)
    for back in range(model.config.orders):
        order = bought & (later == back)
        moments = np.full(log.user_count, np.nan)
        moments[log.users[order]] = log.times[order]
        before = _purchases(log, bought & (later > back) & ~np.isnan(moments)[log.users], moments)
        ordered = RowLists.of_owners(log.users[order], log.rows[order], log.user_count)
        kept = rng.permutation(len(before.trips))[: _MAX_EXAMPLES // model.config.orders]
        sales = recent_sales(log, bought, before.products.rows, moments[before.products.owners])
        features.append(model.features(before, sales)[:, kept])
        outcomes.append(np.isin(before.products.keys, ordered.keys)[kept])
    chosen = np.concatenate(outcomes)
    if min(chosen.sum(), (~chosen).sum()) < _MIN_REPEATS:
        return None
    return fit_logistic(np.hstack(features), chosen, ridge=1.0)
