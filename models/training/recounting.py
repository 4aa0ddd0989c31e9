"""Making the counting models again from some of the events, which takes seconds.

The ranker then learns from counts that know no more than a served bundle's would.
"""

import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from shutil import copytree
from typing import Any

import numpy as np

from models.algorithms import registry
from models.core.arrays import Mask
from models.data.dataset import EventLog, TrainingData, ValidationExample
from models.nn.run import Run
from models.ranking.loaded import LoadedModels
from models.ranking.recommender import Recommender
from models.training.budgets import data_for

_MOST_LEFT_OUT, _MOST_PARTS = 0.1, 8  # of the log for one part, unless that takes more parts
_KNOWN_SHARE = 1 / 8  # of the examples stay as they are, as for a visit just before a training


def counting_models(models: LoadedModels) -> list[str]:
    """The history models that every bundle has. The others are networks, and slow to make."""
    return [name for name in models.reading("history") if registry.MODELS[name].trained == "always"]


def recounted(
    recommender: Recommender, names: Sequence[str], data: TrainingData, run: Run
) -> dict[str, Any]:
    """The named models' scorers, with their settings and with the counts of `data`."""
    bundle, scorers = recommender.bundle, {}
    with tempfile.TemporaryDirectory(dir=bundle.folder) as scratch:
        for name in names:
            folder = Path(scratch, name)
            copytree(bundle.folder / bundle.manifest.folders[name], folder)
            registry.trainer(name).refit(data_for(name, replace(data, validation=[])), run, folder)
            scorers[name] = registry.load_scorer(name, folder)
    return scorers


def without_own_visits(
    data: TrainingData, examples: Sequence[ValidationExample]
) -> Iterator[tuple[TrainingData, Sequence[ValidationExample]]]:
    """The examples in parts, each with data that lacks what its shoppers did since the bundle.

    A served bundle has never seen the visit that it is asked about. Counted in, a visit's products
    would always be pairs of each other, and the ranker would not know what to make of a new one.
    """
    unknown = len(examples) - int(len(examples) * _KNOWN_SHARE)
    left_out = _since_bundle(data.log, examples[:unknown]).sum()
    if not left_out or data.exclude_seen == "all":  # a visit's own products are then no candidates
        yield data, examples
        return
    parts = min(math.ceil(left_out / len(data.log) / _MOST_LEFT_OUT), _MOST_PARTS)
    for part in (examples[number:unknown:parts] for number in range(parts)):
        yield replace(data, log=data.log.select(~_since_bundle(data.log, part))), part
    yield data, examples[unknown:]


def _since_bundle(log: EventLog, examples: Sequence[ValidationExample]) -> Mask:
    is_later = np.zeros(len(log), bool)
    for example in examples:
        if example.data_lead < 0:
            own = slice(*log.starts[example.user : example.user + 2])
            is_later[own] = log.times[own] > example.history.times[-1] + example.data_lead
    log.release()
    return is_later
