"""Counting, and fitting the few weights that add the counts up."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from models.algorithms.cooccurrence.config import SIGNALS, TABLES, CooccurrenceConfig
from models.algorithms.cooccurrence.habits import count_habits
from models.algorithms.cooccurrence.order_shares import order_shares
from models.algorithms.cooccurrence.scorer import WEIGHTS, CooccurrenceScorer
from models.algorithms.cooccurrence.tables import count_tables
from models.algorithms.cooccurrence.walks import walk_vectors
from models.core.arrays import Floats, best
from models.core.lists import RowLists
from models.data.dataset import TrainingData
from models.data.history import Histories, seen_rows
from models.nn.run import Run

_MIN_EXAMPLES, _MAX_EXAMPLES = 200, 8000  # with fewer, the default weights stay
_NEGATIVES = 60  # the best products by each term, which a target must outrank
_MAX_TARGETS = 5  # of one example
_BATCH = 50


def unsuitable(data: TrainingData, config: CooccurrenceConfig) -> str | None:
    return None if len(data.log) else "there are no events"


def train(data: TrainingData, config: CooccurrenceConfig, run: Run, folder: Path) -> None:
    config.save(folder)
    refit(data, run, folder)
    if len(data.validation) >= _MIN_EXAMPLES:
        weights = _fit_weights(data, CooccurrenceScorer(folder), run)
        config.model_copy(update={"weights": weights}).save(folder)


def refit(data: TrainingData, run: Run, folder: Path) -> None:
    tables = count_tables(data.log, data.size, CooccurrenceConfig.load(folder), data.ordered)
    shared_buyers = tables.last(data.size).matrix(data.size)
    arrays = {
        "indptr": tables.starts,
        "indices": tables.columns,
        "data": tables.values,
        "popularity": np.log1p(data.counts).astype(np.float32),
        "walks": walk_vectors(shared_buyers),
        "habits": count_habits(data.log, data.size),
        "order_shares": order_shares(data.log, data.size),
    }
    save_file(arrays, folder / WEIGHTS)


def compile(folder: Path) -> None:
    """The stored tables are what the scorer reads."""


def _fit_weights(data: TrainingData, scorer: CooccurrenceScorer, run: Run) -> dict[str, float]:
    """Search one weight at a time for the best NDCG. A likelihood would spend them on the tail."""
    margins, shares = _margins(data, scorer, run)
    weights = np.array([scorer.config.weights[name] for name in SIGNALS], np.float32)
    if not margins:
        return scorer.config.weights
    starts = np.cumsum([0] + [m.shape[1] for m in margins[:-1]])
    stacked = np.hstack(margins)

    def gain(candidate: Floats) -> float:
        ranks = np.add.reduceat(candidate @ stacked >= 0, starts, dtype=np.int32)
        return float(np.dot(shares, (ranks <= 20) / np.log2(1 + ranks)))

    best_gain = gain(weights)
    for factors in ([-1, 0.1, 0.3, 3, 10], [-1, 0.3, 0.5, 2, 3], [0.7, 1.4]):
        for signal in range(1, len(weights)):
            for value in weights[signal] * np.array(factors):
                candidate = weights.copy()
                candidate[signal] = value
                if (new_gain := gain(candidate)) > best_gain:
                    weights, best_gain = candidate, new_gain
    return {name: float(f"{weight:.4g}") for name, weight in zip(SIGNALS, weights, strict=True)}


def _margins(
    data: TrainingData, scorer: CooccurrenceScorer, run: Run
) -> tuple[list[Floats], list[float]]:
    """For each target, by how much each term of each negative, and of itself, exceeds its own."""
    margins: list[Floats] = []
    shares: list[float] = []
    popular = best(data.counts.astype(np.float32), _NEGATIVES)
    examples = data.validation[:_MAX_EXAMPLES]
    for start in range(0, len(examples), _BATCH):
        if not run.seconds_left:
            run.cut("rules: fitting its weights")
            break
        batch = examples[start : start + _BATCH]
        states = scorer.encode(Histories.of([example.history for example in batch]))
        near, sums = states.neighbours
        leaders = [
            near.select(own > 0).top(own[own > 0], _NEGATIVES)[0] for own in sums.T[: len(TABLES)]
        ]
        negatives = RowLists.of(
            np.setdiff1d(
                np.concatenate([*led, popular, example.history.rows[-4 * _NEGATIVES :]]),
                seen_rows(example.history, data.exclude_seen),
            )
            for example, *led in zip(batch, *leaders, strict=True)
        )
        by_example = negatives.split(states.signals(negatives))
        for example, rows, signals in zip(batch, negatives, by_example, strict=True):
            targets = example.targets[:_MAX_TARGETS]
            for target in np.flatnonzero(np.isin(rows, targets)):
                margins.append(signals - signals[:, [target]])
                shares.append(example.weight / len(targets))
    return margins, shares
