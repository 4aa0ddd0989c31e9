import numpy as np

from tests.models.toy_model.config import ToyConfig
from tests.models.toy_model.scorer import COUNTS


def unsuitable(data, config):
    return None if len(data.log.predictable) else "no event follows another"


def train(data, config, run, folder):
    config.save(folder)
    refit(data, run, folder)


def refit(data, run, folder):
    log = data.log
    counts = np.full((data.size, data.size), ToyConfig.load(folder).smoothing, np.float32)
    np.add.at(counts, (log.rows[log.predictable - 1], log.rows[log.predictable]), 1)
    np.save(folder / COUNTS, counts)


def compile(folder):
    """The stored counts are what the scorer reads."""
