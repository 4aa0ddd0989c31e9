"""Writes intervals.json: what GrowthBook's gbstats says of some seeded experiments.

gbstats needs NumPy 1, so it cannot be installed beside Tandem. This file imports none of Tandem:

    python3.11 -m venv /tmp/gbstats && /tmp/gbstats/bin/pip install gbstats==0.8.0
    /tmp/gbstats/bin/python tests/models/evaluation/gbstats/record.py
"""

import json
import random
from pathlib import Path

ANSWERS = Path(__file__).with_name("intervals.json")
# Each variant's shoppers and chance to order. The first is the control.
CASES = {
    "small": [(1000, 0.25), (1000, 0.3)],
    "no difference": [(10_000, 0.03), (10_000, 0.03)],
    "lift": [(40_000, 0.03), (40_000, 0.036)],
    "holdout": [(45_000, 0.03), (45_000, 0.033), (10_000, 0.024)],
    "five variants": [(20_000, 0.05)] * 5,
    "large": [(500_000, 0.02), (500_000, 0.0205)],
}


def revenues(case):
    """Each variant's buyers. None spends enough to be capped, which gbstats does not do."""
    rng = random.Random(case)
    return [
        [10 + 200 * rng.random() ** 2 for _ in range(shoppers) if rng.random() < chance]
        for shoppers, chance in CASES[case]
    ]


def intervals(case):
    from gbstats.frequentist.tests import SequentialConfig, SequentialTwoSidedTTest
    from gbstats.models.statistics import SampleMeanStatistic

    def statistic(shoppers, values):
        return SampleMeanStatistic(
            n=shoppers, sum=sum(values), sum_squares=sum(value**2 for value in values)
        )

    def interval(control, variant, kind):
        config = SequentialConfig(difference_type=kind, alpha=0.05 / len(others))
        result = SequentialTwoSidedTTest(control, variant, config).compute_result()
        return [result.expected, *result.ci]

    control, *others = (
        {"conversion": statistic(n, [1] * len(spent)), "revenue_per_shopper": statistic(n, spent)}
        for (n, _), spent in zip(CASES[case], revenues(case), strict=True)
    )
    kinds = ("absolute", "relative")
    return [
        {m: {kind: interval(control[m], other[m], kind) for kind in kinds} for m in control}
        for other in others
    ]


if __name__ == "__main__":
    lines = (f"{json.dumps(case)}: {json.dumps(intervals(case))}" for case in CASES)
    ANSWERS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
