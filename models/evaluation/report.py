"""The evaluation as one self-contained HTML page."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from html import escape

import numpy as np

from models.evaluation.examples import Outcome, mean_metrics
from models.evaluation.plots import Bar, bar_chart, line_chart
from models.evaluation.protocols import Protocol
from models.evaluation.results import ALL, FROZEN, Result
from models.ranking.recommender import Recommender

_SAMPLES = 6
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1d2433; max-width: 1040px; margin: 2rem auto;
       padding: 0 1rem }
h2 { border-bottom: 1px solid #d8dce5; margin-top: 2.5rem }
.grid { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(440px, 100%), 1fr));
        gap: 1.5rem }
figure { margin: 0 } figcaption { font-weight: 600 } svg { font-size: 12px }
.bar { fill: #b7c0d4 } .lead { fill: #4a7be0 } line { stroke: #1d2433 }
.rule { stroke: #e6e9f0 } .series polyline { fill: none; stroke-width: 2 }
.first { fill: #4a7be0; stroke: #4a7be0 } .other { fill: #7b869e; stroke: #7b869e }
.other polyline { stroke-dasharray: 5 4 }
table { border-collapse: collapse; font-size: 13px; table-layout: fixed; width: 100% }
th, td { border-top: 1px solid #d8dce5; padding: .5rem; text-align: left; vertical-align: top }
ol { margin: 0; padding-left: 1.6rem } mark { background: #d3f0d8 }
"""


def render_report(recommender: Recommender, protocol: Protocol, results: Sequence[Result]) -> str:
    """A page of charts for the results, with sample lists from the first."""
    whole = [result for result in results if result.group == ALL]
    groups = dict.fromkeys(result.group for result in results if result.group != ALL)
    products = int(recommender.catalogue.stocked.sum())
    coverage = [
        Bar(result.name, len({p for o in result.outcomes for p in o.listed[:10]}) / products)
        for result in whole
        if len(result.outcomes) == max(len(other.outcomes) for other in whole)
    ]
    sections = {
        "Accuracy": [_chart("All targets", whole, metric) for metric in ("recall@10", "ndcg@10")],
        "Over the replayed days": _by_day(results) if protocol.stepwise == "replay" else [],
        "By history length": _sliced(whole, _history_length),
        "By the target's popularity": _sliced(whole, _popularity_band(recommender)),
        "By kind of target": [
            _chart(group.capitalize(), [result for result in results if result.group == group])
            for group in groups
        ],
        "Catalogue coverage": [bar_chart("Share of products in anyone's top 10", coverage)],
    }
    body = "".join(
        f'<h2>{escape(title)}</h2><div class="grid">{"".join(charts)}</div>'
        for title, charts in sections.items()
        if charts
    )
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Tandem evaluation</title>'
        f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style>'
        f"<h1>Tandem evaluation</h1><p>Protocol: {escape(protocol.name)}. {products:,} products, "
        "all ranked; ties count against the target. Whiskers span 95% intervals over the lists. "
        "Slow text models, and strategies that --only does not name, are scored on a sample of "
        "them. A strategy is asked on the page of the history's last product.</p>"
        f"{body}<h2>Sample lists from {escape(whole[0].name)}</h2>"
        f"{_samples(recommender, whole[0].outcomes[:_SAMPLES])}</html>"
    )


def _chart(title: str, results: Sequence[Result], metric: str = "recall@10") -> str:
    bars = []
    for result in results:
        means, margins = mean_metrics(result.outcomes, [10])
        bars.append(Bar(result.name, means[metric], margins[metric]))
    lists = max(len(result.outcomes) for result in results)
    return bar_chart(f"{title}: {metric}, up to {lists:,} lists", bars)


def _by_day(results: Sequence[Result]) -> list[str]:
    """The first row that learns, live and frozen, for each group of targets."""
    twins = (result.name for result in results if result.name.endswith(FROZEN))
    name, charts = next(twins, results[0].name).removesuffix(FROZEN), []
    found = {
        (result.name, result.group): _daily_recall(result)
        for result in results
        if result.name in (name, name + FROZEN)
    }
    for group in dict.fromkeys(group for _, group in found):
        own, frozen = found[name, group], found.get((name + FROZEN, group))
        lines = {"live": own, "frozen": frozen} if frozen else {"frozen": own}
        values = {label: list(days.values()) for label, days in lines.items()}
        charts.append(line_chart(f"{name}, targets: {group}: recall@10", list(own), values))
    return charts


def _daily_recall(result: Result) -> dict[str, float]:
    days: dict[str, list[Outcome]] = {}
    for outcome in result.outcomes:
        day = datetime.fromtimestamp(outcome.example.query.now, UTC).date().isoformat()
        days.setdefault(day, []).append(outcome)
    return {day: mean_metrics(days[day], [10])[0]["recall@10"] for day in sorted(days)}


def _sliced(results: Sequence[Result], band: Callable[[Outcome], tuple[int, str]]) -> list[str]:
    slices: dict[tuple[int, str], dict[str, list[Outcome]]] = {}
    for result in results:
        for outcome in result.outcomes:
            slices.setdefault(band(outcome), {}).setdefault(result.name, []).append(outcome)
    return [
        _chart(label, [Result(name, label, outcomes) for name, outcomes in found.items()])
        for (_, label), found in sorted(slices.items())
    ]


def _history_length(outcome: Outcome) -> tuple[int, str]:
    length = len(outcome.example.query.history)
    bands = [
        (0, "Up to 4 events"),
        (5, "5 to 9 events"),
        (10, "10 to 29 events"),
        (30, "30 or more"),
    ]
    return max(band for band in bands if band[0] <= length)


def _popularity_band(recommender: Recommender) -> Callable[[Outcome], tuple[int, str]]:
    counts = recommender.loaded.padded(recommender.loaded.popularity.counts)
    tail, head = np.quantile(counts[counts > 0], [0.5, 0.9]) if counts.any() else (0, 0)

    def band(outcome: Outcome) -> tuple[int, str]:
        events = counts[recommender.catalogue.rows(outcome.example.targets)]
        typical = np.median(events) if len(events) else 0
        if not typical:
            return 3, "New items, with no events"
        if typical > head:
            return 0, "The most popular tenth"
        return (1, "The middle") if typical > tail else (2, "The less popular half")

    return band


def _samples(recommender: Recommender, outcomes: Sequence[Outcome]) -> str:
    catalogue = recommender.catalogue

    def listing(ids: Iterable[str], marked: frozenset[str] = frozenset()) -> str:
        lines = []
        for shop_id in ids:
            row = catalogue.row(shop_id)
            title = escape((row is not None and catalogue.variants(row)[0].title) or shop_id)
            lines.append(
                f"<li><mark>{title}</mark></li>" if shop_id in marked else f"<li>{title}</li>"
            )
        return f"<td><ol>{''.join(lines)}</ol></td>"

    rows = "".join(
        f"<tr>{listing(entry.item_id for entry in outcome.example.query.history[-5:])}"
        f"{listing(outcome.listed[:10], outcome.example.targets)}"
        f"{listing(sorted(outcome.example.targets)[:10])}</tr>"
        for outcome in outcomes
    )
    return f"<table><tr><th>Latest events<th>Recommended<th>What came next</tr>{rows}</table>"
