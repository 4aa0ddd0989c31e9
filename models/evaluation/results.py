"""Scoring every model and strategy of a bundle under a protocol."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from models.algorithms.registry import AUTO, MODELS, is_slow, selectable_names
from models.core.errors import ConfigError
from models.evaluation.examples import (
    Outcome,
    TestExample,
    asking,
    mean_metrics,
    score_examples,
    with_bare_ids,
)
from models.evaluation.protocols import Protocol
from models.evaluation.replay import by_acquaintance, score_live
from models.nn.run import Run
from models.ranking.placements import Placement
from models.ranking.recommender import Recommender
from models.ranking.request import PERSONAL, Filter, Query
from models.ranking.strategies import STRATEGIES

ALL = "all"
FROZEN = ":frozen"  # ends the name of a replay's row without live learning
_BARE_IDS = f"{AUTO}:bare-ids"
_AFTER_ALL_EVENTS = 1e12  # seconds since 1970
_SLOW_MODEL_USERS, _SLOW_MODEL_NEW_USERS = 500, 5000  # see `is_slow`
_STRATEGY_USERS = 1000  # unless --only names it, so that all of them cost about one model's time


@dataclass(frozen=True)
class Result:
    """One row of one table."""

    name: str  # a model, one way of asking it, or a strategy
    group: str  # which users, and which products were ranked
    outcomes: list[Outcome] = field(repr=False)

    def summary(self, cutoffs: Sequence[int]) -> dict[str, Any]:
        means, margins = mean_metrics(self.outcomes, cutoffs)
        names = {"model": self.name, "targets": self.group, "users": len(self.outcomes)}
        return names | {"metrics": means, "margins": margins}


def table_rows(models: Iterable[str]) -> dict[str, Callable[[TestExample], TestExample]]:
    """The names that --only takes, each with how it turns an example into its request."""
    rows: dict[str, Callable[[TestExample], TestExample]] = {}
    for model in models:
        rows[model] = partial(asking, model=model)
        if model == AUTO:
            rows[_BARE_IDS] = _without_any_time
        elif streams := MODELS[model].streams:
            for merge in ("confidence", *streams):
                rows[f"{model}:{merge}"] = partial(asking, model=model, merge=merge)
    for strategy in filter(PERSONAL.__ne__, STRATEGIES):
        rows[strategy] = partial(_on_latest_product, strategy)
    return rows


def _without_any_time(example: TestExample) -> TestExample:
    """Bare ids do not say when a history ended, so popularity is the latest, as in a live shop."""
    return asking(with_bare_ids(example), data_until=_AFTER_ALL_EVENTS)


def _on_latest_product(strategy: str, example: TestExample) -> TestExample:
    """The list that the page of the history's last product would show."""
    latest = [entry.item_id for entry in example.query.history[-1:]]
    return asking(example, strategy=strategy, item_ids=latest)


def _in_placement(placement: Placement, example: TestExample) -> TestExample:
    """A list about a product is asked on the page of the history's last one."""
    query = example.query
    if placement.strategy in ("similar", "complements"):
        query = replace(query, item_ids=[entry.item_id for entry in query.history[-1:]])
    return TestExample(placement.query(query), example.targets)


def check_row_names(only: Sequence[str] | None, known: Sequence[str] | None = None) -> None:
    known = known or list(table_rows(selectable_names()))
    if unknown := set(only or ()) - set(known):
        raise ConfigError(f"--only {', '.join(unknown)}: choose from {', '.join(known)}.")


@dataclass(frozen=True)
class Wanted:
    """Which lists to score."""

    k: int
    only: Sequence[str] | None = None
    placement: Placement | None = None  # its lists, in place of the models' and the strategies'
    frozen: bool = False  # a replay learns nothing


def score_bundle(
    recommender: Recommender,
    protocol: Protocol,
    examples: Sequence[TestExample],
    wanted: Wanted,
    run: Run,
) -> list[Result]:
    """Lists for the examples from each row, as a result for all users and for each group."""
    several_types = protocol.split.train["event_type"].n_unique() > 1
    results, k = [], wanted.k
    with threadpool_limits(1, "blas"):
        for row, ask in _rows(recommender, wanted).items():
            limit = _STRATEGY_USERS if row in STRATEGIES and not wanted.only else None
            asked = [ask(example) for example in examples[:limit]]
            scored = asked[:_SLOW_MODEL_USERS] if is_slow(asked[0].query.model) else asked
            ways = {row: partial(score_examples, recommender)}
            if protocol.stepwise == "replay" and not wanted.frozen and _learns(asked[0].query):
                live = partial(score_live, recommender, protocol.split.targets)
                ways = {row: live, row + FROZEN: ways[row]}
            for name, score in ways.items():
                run.say(f"scoring {name}")
                outcomes = score(scored, k)
                results.append(Result(name, ALL, outcomes))
                if protocol.stepwise:
                    groups = by_acquaintance(recommender, outcomes)
                    results += [Result(name, group, own) for group, own in groups.items()]
                elif several_types:
                    results += _by_visit(name, outcomes, examples, recommender)
                if cold := protocol.cold_items:
                    results += _by_novelty(name, outcomes, asked, recommender, cold, k)
    return [result for result in results if result.outcomes]


def _rows(
    recommender: Recommender, wanted: Wanted
) -> dict[str, Callable[[TestExample], TestExample]]:
    if placement := wanted.placement:
        return {f"placement:{placement.name}": partial(_in_placement, placement)}
    rows = table_rows(recommender.models)
    for model in recommender.loaded.reading("history"):
        # Without text, tags or categories a model has one stream, and nothing to merge.
        if MODELS[model].streams and len(recommender.loaded.scorers[model].streams) < 2:
            rows = {name: ask for name, ask in rows.items() if not name.startswith(f"{model}:")}
    check_row_names(wanted.only, list(rows))
    return {name: rows[name] for name in wanted.only or rows}


def _learns(query: Query) -> bool:
    """A model that is asked for by name stays as it was trained, unless it is a plain count."""
    return query.model == AUTO or MODELS[query.model].reads == "nothing"


def _by_visit(
    name: str, outcomes: list[Outcome], examples: Sequence[TestExample], recommender: Recommender
) -> Iterator[Result]:
    """Users who had viewed, wished for or carted a target, and the others."""
    catalogue = recommender.catalogue
    groups: dict[bool, list[Outcome]] = {True: [], False: []}
    for outcome, example in zip(outcomes, examples, strict=False):
        visits = catalogue.rows(
            e.item_id for e in example.query.history if e.event_type != "purchase"
        )
        groups[not example.targets.isdisjoint(map(catalogue.product_id, visits))].append(outcome)
    yield Result(name, "visited", groups[True])
    yield Result(name, "unvisited", groups[False])


def _by_novelty(
    name: str,
    outcomes: list[Outcome],
    examples: Sequence[TestExample],
    recommender: Recommender,
    cold: frozenset[str],
    k: int,
) -> Iterator[Result]:
    """How new products are found, and what showing them costs the known ones."""
    yield Result(name, "new, whole list", [o for o in outcomes if o.example.targets <= cold])
    known = [outcome for outcome in outcomes if not outcome.example.targets <= cold]
    yield Result(name, "known, whole list", known)
    if not is_slow(name):
        catalogue = recommender.catalogue
        variants = [
            item.item_id for row in catalogue.rows(cold) for item in catalogue.variants(row)
        ]
        without = recommender.with_catalogue(catalogue.changed([], variants))
        yield Result(
            name,
            "known, new items left out",
            score_examples(without, [o.example for o in known], k),
        )

    among = [asking(t, filter=Filter(only_cold=True)) for t in examples if t.targets <= cold]
    among = among[: _SLOW_MODEL_NEW_USERS if is_slow(name) else None]
    yield Result(name, "new, among new", score_examples(recommender, among, k))
    # Leaving out a text model that this one builds on shows what that adds for new products.
    dependencies = MODELS[name].depends_on if name in MODELS else ()
    for other in set(dependencies) & set(recommender.loaded.reading("text")):
        lacking = replace(recommender, loaded=recommender.loaded.without(other))
        yield Result(f"{name}:no-{other}", "new, among new", score_examples(lacking, among, k))
