"""The ranker's training examples: validation requests, put through the pipeline that serves."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from models.algorithms.registry import MODELS
from models.core.arrays import Floats, Mask
from models.core.lists import RowLists
from models.data.dataset import ValidationExample
from models.evaluation.examples import as_test_example, asking, with_bare_ids
from models.nn.run import Run
from models.ranking.context import RankingContext, States
from models.ranking.features import available_features, build_features
from models.ranking.pipeline import retrieve
from models.ranking.ranker.calibration import LEADERS, calibration_key
from models.ranking.recommender import Recommender
from models.ranking.request import Query
from models.ranking.strategies.personal import ranker_tier
from models.ranking.text import TEXT

# So that the ranker also knows requests with bare ids, and those that merge by confidence.
_BARE_EVERY_EXAMPLES, _CONFIDENCE_EVERY_BATCHES = 5, 7
_BATCH = 20


@dataclass(frozen=True, slots=True)
class RankerExample:
    """One request's candidates, of which the shopper chose at least one."""

    features: Floats  # [features, candidates]
    chosen: Mask
    is_new: Mask
    weight: float  # of each chosen candidate


@dataclass(frozen=True, slots=True)
class CalibrationExample:
    """One model's best known products, and the best new ones by text; each best first."""

    scores: Floats
    chosen: Mask
    text_scores: Floats
    text_chosen: Mask


@dataclass
class RankerDataset:
    """All that the ranker and the new-product calibrations are fitted on."""

    feature_names: list[str] = field(default_factory=available_features)
    examples: list[RankerExample] = field(default_factory=list)
    calibration: dict[str, list[CalibrationExample]] = field(
        default_factory=lambda: defaultdict(list)
    )
    is_cut_short: bool = False  # time ran out before every example was scored


def build_ranker_dataset(
    recommender: Recommender,
    examples: Sequence[ValidationExample],
    run: Run,
    dataset: RankerDataset | None = None,
) -> RankerDataset:
    """Retrieve and describe candidates for each example, as serving would, and add them."""
    dataset = dataset or RankerDataset()
    for start in range(0, len(examples), _BATCH):
        if not run.seconds_left:
            run.cut("ranker: scoring the validation examples")
            dataset.is_cut_short = True
            break
        batch = examples[start : start + _BATCH]
        queries = [_query(recommender, one, number) for number, one in enumerate(batch, start)]
        add_examples(dataset, recommender, queries, batch)
    return dataset


def add_examples(
    dataset: RankerDataset,
    recommender: Recommender,
    queries: Sequence[Query],
    examples: Sequence[ValidationExample],
) -> None:
    """Add one batch of queries, which share a merge, with their examples' targets and weights."""
    models = recommender.loaded
    _, context = recommender.resolve(queries)
    # A product with no event at all is never a target here, and would only teach that new is bad.
    eligible = context.eligible & (np.arange(models.size) < models.trained_rows)
    context = replace(context, eligible=eligible)
    usable = (context.has_warm_history & context.eligible_warm.any(axis=1)).nonzero()[0]
    if not len(usable):
        return
    context, examples = context.take(usable), [examples[i] for i in usable.tolist()]
    is_target = np.zeros_like(context.eligible)
    for targets, example in zip(is_target, examples, strict=True):
        targets[example.targets] = True

    tier = ranker_tier(models, recommender.ranker)
    states = context.encode(dict.fromkeys([*tier.models, *models.reading("history")]))
    pool = retrieve(context, states, tier).lists
    features = build_features(context, states, pool, dataset.feature_names)
    chosen, is_new = is_target[pool.owners, pool.rows], models.cold[pool.rows]
    for part, example in zip(pool.slices, examples, strict=True):
        if chosen[part].any():
            weight = example.weight / len(example.targets) ** 0.5
            own = RankerExample(features[:, part].copy(), chosen[part], is_new[part], weight)
            dataset.examples.append(own)
    for key, calibration_example in _calibration_examples(context, states, is_target):
        dataset.calibration[key].append(calibration_example)


def _query(recommender: Recommender, example: ValidationExample, number: int) -> Query:
    asked = as_test_example(recommender, example)
    if number % _BARE_EVERY_EXAMPLES == 0:
        rule = recommender.bundle.manifest.exclude_seen
        asked = with_bare_ids(asking(asked, exclude_seen=rule))
    by_confidence = number // _BATCH % _CONFIDENCE_EVERY_BATCHES == 1
    return replace(asked.query, merge="confidence" if by_confidence else "sum")


def _calibration_examples(
    context: RankingContext, states: States, is_target: Mask
) -> Iterator[tuple[str, CalibrationExample]]:
    if TEXT not in states or not context.eligible_cold.any():
        return

    def scores_and_choices(own: States, model: str, lists: RowLists) -> list[tuple[Floats, Mask]]:
        chosen = is_target[lists.owners, lists.rows]
        return list(zip(lists.split(own[model].score(lists)), lists.split(chosen), strict=True))

    new = states[TEXT].retrieve(LEADERS, context.eligible_cold).lists
    by_text = scores_and_choices(states, TEXT, new)
    for model in context.models.reading("history"):
        asked = context.queries[0].merge
        for merge in ("sum", "confidence") if MODELS[model].streams else (asked,):
            queries = [replace(query, merge=merge) for query in context.queries]
            own = states if merge == asked else replace(context, queries=queries).encode([model])
            known = own[model].retrieve(4 * LEADERS, context.eligible_warm).lists
            by_model = scores_and_choices(own, model, known.select(known.places < 2 * LEADERS))
            for request in new.lengths.nonzero()[0]:
                example = CalibrationExample(*by_model[request], *by_text[request])
                yield calibration_key(model, merge), example
