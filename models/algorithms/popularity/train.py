"""Counting the shoppers of each product."""

from pathlib import Path

from models.algorithms.popularity.scorer import Popularity
from models.core.config import ModelConfig
from models.data.dataset import TrainingData
from models.nn.run import Run


def unsuitable(data: TrainingData, config: ModelConfig) -> str | None:
    return None  # even with no events, the counts say which products are new


def train(data: TrainingData, config: ModelConfig, run: Run, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    refit(data, run, folder)


def refit(data: TrainingData, run: Run, folder: Path) -> None:
    log = data.log
    Popularity.of_events(log.users, log.rows, log.times, data.size, log.types).save(folder)


def compile(folder: Path) -> None:
    """The stored counts are what the scorer reads."""
