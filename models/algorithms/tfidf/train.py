"""Indexing the catalogue's descriptions."""

from pathlib import Path

from models.algorithms.interface import LARGE_CATALOGUE
from models.algorithms.tfidf.index import TfidfIndex
from models.core.config import ModelConfig
from models.data.dataset import TrainingData
from models.nn.run import Run


def unsuitable(data: TrainingData, config: ModelConfig) -> str | None:
    return None if any(data.descriptions) else "the items have no text"


def train(data: TrainingData, config: ModelConfig, run: Run, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    TfidfIndex.of_descriptions(data.descriptions).save(folder)


def compile(folder: Path) -> None:
    if (index := TfidfIndex.load(folder)).stored_size >= LARGE_CATALOGUE:
        index.save_postings(folder)
