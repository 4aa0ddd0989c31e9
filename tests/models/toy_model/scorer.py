import numpy as np

from models.algorithms.states import DenseStates
from tests.models.toy_model.model import TOY

COUNTS = "counts.npy"


class ToyScorer:
    def __init__(self, counts):
        self.counts = counts

    def encode(self, histories, merge="sum"):
        counts = [self.counts[h.rows[-1]] if len(h) else self.counts.sum(axis=0) for h in histories]
        return DenseStates(np.log(counts), *TOY.features)


def load(folder, threads):
    return ToyScorer(np.load(folder / COUNTS))
