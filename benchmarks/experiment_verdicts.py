"""How often an experiment's verdict is wrong, and how soon it finds a true lift.

    python -m benchmarks.experiment_verdicts FOLDER [--tests 1000] [--only TEXT]

FOLDER holds online_retail.csv.gz, whose invoices give the order values. Each simulated test runs
for 30 days, is judged every day by the code behind /experiments/NAME/results, and counts as won
if any of those looks names a winner.
"""

import argparse
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from models.evaluation.verdict import Arm, judge

DAYS = 30
LATER_ORDERS = 0.3  # for each buyer, on average; they fall on any of the days that are left
SINGLE_LOOK = 1.96  # standard errors


@dataclass(frozen=True)
class Scenario:
    name: str
    shoppers: int  # in all, by the last day
    shares: tuple[float, ...] = (0.5, 0.5)
    metric: str = "conversion"
    lift: float = 0  # of the second variant's conversion
    conversion: float = 0.03


SCENARIOS = [
    Scenario("No difference", 80_000),
    Scenario("No difference, by revenue", 80_000, metric="revenue_per_shopper"),
    Scenario("No difference, 45/45/10", 88_889, (0.45, 0.45, 0.1)),
    Scenario("No difference, five variants", 200_000, (0.2,) * 5),
    Scenario("No difference, small shop, 90/10", 6000, (0.9, 0.1)),
    Scenario("No difference, 90/10, by revenue", 30_000, (0.9, 0.1), "revenue_per_shopper"),
    Scenario("No difference, 90/10, by revenue", 300_000, (0.9, 0.1), "revenue_per_shopper"),
    Scenario("3% to 3.6%", 80_000, lift=0.2),
    Scenario("3% to 3.6%, 45/45/10", 88_889, (0.45, 0.45, 0.1), lift=0.2),
    Scenario("3% to 3.6%, by revenue", 80_000, metric="revenue_per_shopper", lift=0.2),
]


def order_values(folder):
    lines = pl.read_csv(
        folder / "online_retail.csv.gz",
        schema_overrides={"InvoiceNo": pl.String},
        columns=["InvoiceNo", "Quantity", "UnitPrice"],
    )
    value = (pl.col("Quantity") * pl.col("UnitPrice")).sum().alias("value")
    values = lines.group_by("InvoiceNo").agg(value).sort("InvoiceNo")["value"].to_numpy()
    return values[values > 0]


def daily_arms(rng, share, arrivals, conversion, values):
    """One variant's shoppers as each day's look finds them."""
    buyers = rng.binomial(arrivals, conversion)
    first_day = np.repeat(np.arange(DAYS), buyers)
    spent = np.zeros((DAYS, len(first_day)))
    spent[first_day, np.arange(len(first_day))] = rng.choice(values, len(first_day))
    again = np.repeat(np.arange(len(first_day)), rng.poisson(LATER_ORDERS, len(first_day)))
    np.add.at(spent, (rng.integers(first_day[again], DAYS), again), rng.choice(values, len(again)))
    looks = zip(arrivals.cumsum(), buyers.cumsum(), spent.cumsum(axis=0), strict=True)
    return [Arm(share, int(shoppers), revenues[:count]) for shoppers, count, revenues in looks]


def simulate(rng, scenario, values):
    """The verdict of each day."""
    arrivals = rng.multinomial(round(scenario.shoppers / DAYS), scenario.shares, DAYS).T
    arms = []
    for place, share in enumerate(scenario.shares):
        conversion = scenario.conversion * (1 + scenario.lift * (place == 1))
        arms.append(daily_arms(rng, share, arrivals[place], conversion, values))
    return [judge(look, scenario.metric) for look in zip(*arms, strict=True)]


def ordinary_test_calls_it(verdict, metric):
    control, *others = (samples[metric] for samples in verdict.samples)
    return any(
        abs(other.mean - control.mean)
        > SINGLE_LOOK * math.sqrt(other.variance_of_mean + control.variance_of_mean)
        for other in others
    )


def misses_the_truth(verdict, scenario):
    lifts = (comparisons[scenario.metric].lift for comparisons in verdict.comparisons[1:])
    truths = [scenario.lift] + [0] * (len(scenario.shares) - 2)
    return any(
        lift and not lift.low <= truth <= lift.high
        for lift, truth in zip(lifts, truths, strict=True)
    )


def summary(verdicts, scenario):
    day, winner = next(
        ((day, v.winner) for day, v in enumerate(verdicts, 1) if v.winner is not None), (None, None)
    )
    return {
        "winner": winner == 1 if scenario.lift else winner is not None,
        "day": day,
        "missed": any(misses_the_truth(verdict, scenario) for verdict in verdicts),
        "split": any(verdict.split_is_off for verdict in verdicts),
        "ordinary": any(ordinary_test_calls_it(v, scenario.metric) for v in verdicts),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tests", type=int, default=1000)
    parser.add_argument("--only", default="", help="the scenarios with this in their name")
    options = parser.parse_args()

    values = order_values(options.folder)
    print(f"{len(values):,} orders: median {np.median(values):,.0f}, largest {values.max():,.0f}\n")
    print("| Test | Shoppers | Winner | Median day | Interval missed | Split warning | z-test |")
    print("|---|---|---|---|---|---|---|")
    for seed, scenario in enumerate(SCENARIOS):
        if options.only in scenario.name:
            rng = np.random.default_rng(seed)
            tests = (simulate(rng, scenario, values) for _ in range(options.tests))
            table = pl.DataFrame([summary(t, scenario) for t in tests], infer_schema_length=None)
            day = f"{table['day'].median():.0f}" if scenario.lift else ""
            won, *rest = (f"{table[c].mean():.1%}" for c in table.columns if c != "day")
            cells = [scenario.name, f"{scenario.shoppers:,}", won, day, *rest]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
