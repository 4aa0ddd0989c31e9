"""The check that stored weights are numbers."""

from pathlib import Path

import numpy as np
from safetensors import safe_open

from models.core.errors import TandemError


class NotFiniteError(TandemError):
    """A stage wrote NaN or infinite weights."""


def require_finite(stage: str, folder: Path) -> None:
    """Raise NotFiniteError unless every array that a stage stored under `folder` is finite."""
    for path in sorted(folder.rglob("*.safetensors")):
        with safe_open(path, "numpy") as file:
            for name in file.keys():  # noqa: SIM118, it is no dictionary
                if not np.isfinite(file.get_tensor(name)).all():
                    raise NotFiniteError(
                        f"Training {stage} gave NaN or infinite weights ({name} in {path.name}). "
                        "Lower its learning_rate in --config, or try another --seed."
                    )
