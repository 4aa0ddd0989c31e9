"""How much of a large log each model reads, and for how many steps it trains."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from models.algorithms.registry import MODELS
from models.core.config import Schedule
from models.data.dataset import TrainingData
from models.data.tables import PURCHASE
from models.training.settings import TrainSettings

_SMALL_LOG = 2_000_000  # events, up to which the declared budgets and step limits hold as they are


def grown_settings(settings: TrainSettings, events: int) -> TrainSettings:
    """With each model's limits on events and on steps, where the config file sets none."""
    changes: dict[str, dict[str, object]] = {"max_events": {}}
    for name, model in MODELS.items():
        if model.budget is None:
            continue
        config, growth = settings.of(name), max(events / _SMALL_LOG, 1) ** model.budget.growth
        # A model's own limit on events must not be undercut.
        limit = max(round(model.budget.events * growth), getattr(config, "max_events", 0))
        changes["max_events"][name] = settings.max_events.get(name, limit)
        changes[name] = {
            stage: {"max_steps": round(schedule.max_steps * growth)}
            for stage, schedule in config
            if isinstance(schedule, Schedule)
            and schedule.max_steps
            and not settings.sets(name, stage, "max_steps")
        }
    return settings.changed(changes)


def data_for(name: str, data: TrainingData) -> TrainingData:
    """The data with as many of the latest events as a model reads."""
    log, budget = data.log, MODELS[name].budget
    if budget is None:
        return data
    limit = data.max_events.get(name, len(log))
    if len(log) <= limit:
        whole = log.in_memory()
        return data if whole is log else replace(data, log=whole)
    among = log.types == PURCHASE if budget.only_purchases else None
    return replace(data, log=log.latest(limit, among))


def shares_seen(targets: Mapping[str, int | None], data: TrainingData) -> dict[str, float]:
    """Of the events that each model can use, the share that it was given and had the steps for.

    `targets` has the most that any of a network's stages trained on.
    """
    shares, purchases = {}, int(np.count_nonzero(data.log.types == PURCHASE))
    for name, trained_on in targets.items():
        budget = MODELS[name].budget
        usable = purchases if budget and budget.only_purchases else len(data.log)
        if seen := min(usable, data.max_events.get(name, usable)):
            shares[name] = round(min(seen, seen if trained_on is None else trained_on) / usable, 4)
    return shares
