"""Scoring every model of a bundle under a protocol."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from threadpoolctl import threadpool_limits

from models.core.errors import ConfigError
from models.evaluation.examples import Outcome, TestExample, asking, figures, score_examples
from models.evaluation.protocols import Protocol
from models.nn.run import Run
from models.ranking.recommender import Recommender
from models.ranking.request import Entry, Filter, ModelName

ALL = "all"
_ENTRANTS = (
    *get_args(ModelName),
    "auto:bare-ids",
    "eager:confidence",
    "eager:behavior",
    "eager:semantic",
)
_FULL_PASS_USERS, _FULL_PASS_NEW_USERS = 500, 5000  # a full pass takes some 50 ms


@dataclass(frozen=True)
class Result:
    entrant: str  # a model, or one way of asking it
    group: str  # which users, and which products were ranked
    outcomes: list[Outcome] = field(repr=False)

    def summary(self, cutoffs: Sequence[int]) -> dict[str, Any]:
        means, margins = figures(self.outcomes, cutoffs)
        names = {"model": self.entrant, "targets": self.group, "users": len(self.outcomes)}
        return names | {"metrics": means, "margins": margins}


def entrants_of(recommender: Recommender) -> dict[str, Callable[[TestExample], TestExample]]:
    def asker(**changes: object) -> Callable[[TestExample], TestExample]:
        return lambda trial: asking(trial, **changes)

    entrants = {}
    for model in recommender.models:
        entrants[model] = asker(model=model)
        if model == "auto":
            entrants["auto:bare-ids"] = _with_bare_ids
        if model == "eager" and len(streams := recommender.eager_streams) > 1:
            for merge in ("confidence", *streams):
                entrants[f"eager:{merge}"] = asker(model=model, merge=merge)
    return entrants


def check_entrants(only: Sequence[str] | None, known: Sequence[str] = _ENTRANTS) -> None:
    if unknown := set(only or ()) - set(known):
        raise ConfigError(f"--only {', '.join(unknown)}: choose from {', '.join(known)}.")


def score_bundle(
    recommender: Recommender,
    protocol: Protocol,
    trials: Sequence[TestExample],
    k: int,
    only: Sequence[str] | None,
    run: Run,
) -> list[Result]:
    entrants = entrants_of(recommender)
    check_entrants(only, list(entrants))
    several_types = protocol.split.train["event_type"].n_unique() > 1
    results = []
    with threadpool_limits(1, "blas"):
        for name in only or entrants:
            run.say(f"scoring {name}")
            asked = [entrants[name](trial) for trial in trials]
            outcomes = score_examples(
                recommender, asked[: _FULL_PASS_USERS if name == "recformer" else None], k
            )
            results.append(Result(name, ALL, outcomes))
            if several_types:
                results += _by_visit(name, outcomes, trials, recommender)
            if protocol.cold_items:
                results += _by_novelty(name, outcomes, asked, recommender, protocol.cold_items, k)
    return [result for result in results if result.outcomes]


def _with_bare_ids(trial: TestExample) -> TestExample:
    """Without types a seen item cannot be told from a bought one, so the shop excludes those."""
    query = trial.query
    bare = asking(trial, history=[Entry(entry.item_id) for entry in query.history])
    if query.exclude_seen != "purchased":
        return bare
    bought = [entry.item_id for entry in query.history if entry.event_type == "purchase"]
    return asking(bare, exclude=bought, exclude_seen="none")


def _by_visit(
    name: str, outcomes: list[Outcome], trials: Sequence[TestExample], recommender: Recommender
) -> Iterator[Result]:
    catalogue = recommender.catalogue
    groups: dict[bool, list[Outcome]] = {True: [], False: []}
    for outcome, trial in zip(outcomes, trials, strict=False):
        visits = catalogue.rows(
            e.item_id for e in trial.query.history if e.event_type != "purchase"
        )
        groups[not trial.targets.isdisjoint(map(catalogue.product_id, visits))].append(outcome)
    yield Result(name, "visited", groups[True])
    yield Result(name, "unvisited", groups[False])


def _by_novelty(
    name: str,
    outcomes: list[Outcome],
    trials: Sequence[TestExample],
    recommender: Recommender,
    cold: frozenset[str],
    k: int,
) -> Iterator[Result]:
    yield Result(name, "new, whole list", [o for o in outcomes if o.trial.targets <= cold])
    known = [outcome for outcome in outcomes if not outcome.trial.targets <= cold]
    yield Result(name, "known, whole list", known)
    if name != "recformer":
        catalogue = recommender.catalogue
        variants = [
            item.item_id for row in catalogue.rows(cold) for item in catalogue.variants(row)
        ]
        without = recommender.with_catalogue(catalogue.changed([], variants))
        yield Result(
            name, "known, new items left out", score_examples(without, [o.trial for o in known], k)
        )

    among = [asking(t, filter=Filter(only_cold=True)) for t in trials if t.targets <= cold]
    among = among[: _FULL_PASS_NEW_USERS if name == "recformer" else None]
    yield Result(name, "new, among new", score_examples(recommender, among, k))
    if name == "eager" and recommender.text and recommender.text.recformer:
        words_alone = recommender.with_text(recommender.text.without_recformer())
        yield Result("eager:no-recformer", "new, among new", score_examples(words_alone, among, k))
