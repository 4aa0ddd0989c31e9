"""The models by name, and what each one's folder of code offers."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

from models.algorithms.interface import Scorer

if TYPE_CHECKING:
    from models.data.dataset import TrainingData
    from models.nn.run import Run

# In training order: EAGER's semantic stream starts from Recformer's item vectors.
PACKAGES = {
    "rules": "cooccurrence",
    "recformer": "recformer",
    "eager": "eager",
    "s3rec": "s3rec",
    "member": "member",
    "dymus": "dymus",
    "dymus_plus": "dymus",
}


class Trainer(Protocol):
    """A model's `train` module. Everything passes between its steps as files in one folder."""

    def unsuitable(self, data: "TrainingData", config: Any) -> str | None:
        """Why the data cannot feed the model, if it cannot."""

    def train(self, data: "TrainingData", config: Any, run: "Run", folder: Path) -> None:
        """Write the stable files: the config and the weights."""

    def refit(self, data: "TrainingData", run: "Run", folder: Path) -> None:
        """Bring the weights up to date with the events that were held out for validation."""

    def compile(self, folder: Path) -> None:
        """Derive what the scorer runs from the stable files alone."""


def trainer(name: str) -> Trainer:
    """Imported on demand, since it brings torch with it."""
    return cast(Trainer, importlib.import_module(f"models.algorithms.{PACKAGES[name]}.train"))


def load_scorer(name: str, folder: Path) -> Scorer:
    return cast(
        Scorer, importlib.import_module(f"models.algorithms.{PACKAGES[name]}.scorer").load(folder)
    )
