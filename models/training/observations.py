"""Running the validation cases through the compiled models, for the ranker to learn from."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from models.core.arrays import Floats, Mask, distinct
from models.data.dataset import ValidationExample
from models.data.history import History, SeenRule, seen_rows
from models.nn.run import Run
from models.ranking.blend import calibration_key
from models.ranking.rankers import LEADERS
from models.ranking.recommender import Recommender
from models.ranking.request import Merge
from models.ranking.signals import matrix_of, signals_of
from models.ranking.situation import Situation, read_together
from models.ranking.text_scores import scan_together

_BARE_EVERY, _CONFIDENCE_EVERY = 5, 7  # so that the ranker knows these requests too
_LONGEST_HISTORY = 1000
_BATCH = 20


@dataclass(frozen=True, slots=True)
class Choice:
    """The blend's candidates for one case, of which at least one was chosen."""

    signals: Floats  # [signals known by then, candidates]
    chosen: Mask
    is_new: Mask
    weight: float  # of each chosen candidate


@dataclass(frozen=True, slots=True)
class Contest:
    """One model's best known products, and the best new ones by text; each best first."""

    scores: Floats
    chosen: Mask
    text_scores: Floats
    text_chosen: Mask


@dataclass
class Observations:
    signal_names: list[str] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    contests: dict[str, list[Contest]] = field(default_factory=lambda: defaultdict(list))


def observe(
    recommender: Recommender, cases: Sequence[ValidationExample], exclude_seen: SeenRule, run: Run
) -> Observations:
    sources, found = recommender.sources, Observations()
    # A product with no event at all is never a target here, and would only teach that new is bad.
    learnable = recommender.catalogue.stocked & (np.arange(sources.size) < sources.trained_rows)
    for start in range(0, len(cases), _BATCH):
        if not run.seconds_left:
            run.cut("blend: scoring the validation cases")
            break
        if start % 5000 == 0:
            run.say(f"blend: scoring validation cases, {start:,} of {len(cases):,}")
        batch = cases[start : start + _BATCH]
        situations = [
            _situation(recommender, case, number, learnable, exclude_seen)
            for number, case in enumerate(batch, start)
        ]
        for model in sources.scorers:
            read_together(model, situations)
        scan_together([situation.text for situation in situations if situation.text])
        for case, situation in zip(batch, situations, strict=True):
            if situation.has_warm_history and situation.warm.any():
                is_target = np.zeros(sources.size, bool)
                is_target[case.targets] = True
                weight = case.weight / len(case.targets) ** 0.5
                _observe_blend(found, recommender, situation, is_target, weight)
                _observe_models(found, situation, is_target)
    return found


def _situation(
    recommender: Recommender,
    case: ValidationExample,
    number: int,
    learnable: Mask,
    exclude_seen: SeenRule,
) -> Situation:
    eligible = learnable.copy()
    eligible[seen_rows(case.history, exclude_seen)] = False
    history, timed = case.history[-_LONGEST_HISTORY:], recommender.bundle.manifest.has_times
    now = history.times[-1] + case.idle
    if number % _BARE_EVERY == 0:
        history, timed = _bare(history, recommender, now), False
    merge: Merge = "confidence" if number % _CONFIDENCE_EVERY == 0 else "sum"
    return Situation(recommender.sources, history, eligible, now, timed, merge)


def _bare(history: History, recommender: Recommender, now: float) -> History:
    usual = recommender.bare_type
    return replace(
        history,
        types=np.full_like(history.types, usual),
        times=np.full_like(history.times, now),
    )


def _observe_blend(
    found: Observations,
    recommender: Recommender,
    situation: Situation,
    is_target: Mask,
    weight: float,
) -> None:
    rows = distinct(*recommender.blend.propose(situation, LEADERS).values())
    if is_target[rows].any():
        signals = signals_of(situation, rows, list(situation.sources.scorers))
        found.signal_names += [name for name in signals if name not in found.signal_names]
        matrix = matrix_of(signals, found.signal_names, len(rows))
        found.choices.append(Choice(matrix, is_target[rows], situation.sources.cold[rows], weight))


def _observe_models(found: Observations, situation: Situation, is_target: Mask) -> None:
    if situation.text is None or not situation.new.any():
        return
    new = situation.text.propose(LEADERS, situation.new)
    by_text = situation.text.score(new)
    for model in situation.sources.scorers:
        merges: list[Merge] = ["sum", "confidence"] if model == "eager" else ["sum"]
        for situation.merge in merges:
            reading = situation.scores(model)
            rows = reading.propose(2 * LEADERS, situation.warm)
            contest = Contest(reading.score(rows), is_target[rows], by_text, is_target[new])
            found.contests[calibration_key(model, situation.merge)].append(contest)
