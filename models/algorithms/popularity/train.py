"""Counting the shoppers of each product."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from models.algorithms.popularity.scorer import CountedEvents, Popularity
from models.core.config import ModelConfig
from models.data import parts
from models.data.dataset import EventLog, TrainingData
from models.nn.run import Run


def unsuitable(data: TrainingData, config: ModelConfig) -> str | None:
    return None  # even with no events, the counts say which products are new


def train(data: TrainingData, config: ModelConfig, run: Run, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    refit(data, run, folder)


def refit(data: TrainingData, run: Run, folder: Path) -> None:
    count_popularity(data.log, data.size).save(folder)


def compile(folder: Path) -> None:
    """The stored counts are what the scorer reads."""


def count_popularity(log: EventLog, size: int) -> Popularity:
    return Popularity.of_blocks(_by_products(log, size), log.times, size)


def _by_products(log: EventLog, size: int) -> Iterator[CountedEvents]:
    """All events of one range of rows after another, about as many at a time as a part has."""
    running = sum(np.bincount(part.rows, minlength=size) for part in log.parts())
    firsts = np.cumsum(running).searchsorted(np.arange(0, len(log), parts.PART_ROWS))
    for first, end in pairwise(np.unique([*firsts, size]).tolist()):
        events = np.flatnonzero((log.rows >= first) & (log.rows < end))
        users = log.starts.searchsorted(events, "right") - 1
        rows, types = (column[events].astype(np.int64) for column in (log.rows, log.types))
        yield CountedEvents(users, rows, types, log.times[events])
    log.release()
