"""Fills numba's cache with every kernel that serving may need, without a bundle."""

import importlib
from pathlib import Path

import models.algorithms
import models.ranking.recommender
from models.core.kernels import compile_kernels

# A bundle imports the scorers of only its own models.
for scorer in Path(models.algorithms.__file__).parent.glob("*/scorer.py"):
    importlib.import_module(f"models.algorithms.{scorer.parent.name}.scorer")
compile_kernels()
