"""An approximate index over the text vectors, for catalogues too large to scan on a request."""

import math
from pathlib import Path

import numpy as np

from models.core.arrays import Floats, Ints, Mask

FILE = "neighbours.faiss"
_PROBES, _MAX_PROBES = 12, 96
_TRAINING_POINTS = 40  # for each list
_LEAST_SQUARED_LENGTH = 0.5  # a vector has length one, or was zero before it was rounded


def write_neighbours(vectors: Floats, folder: Path) -> None:
    import faiss

    lists = math.isqrt(len(vectors)) * 2
    index = faiss.index_factory(vectors.shape[1], f"IVF{lists},SQ8", faiss.METRIC_INNER_PRODUCT)
    index.train(vectors[:: max(len(vectors) // (lists * _TRAINING_POINTS), 1)])
    index.add(vectors)
    faiss.write_index(index, str(folder / FILE))


class Neighbours:
    """It also stands in for the vectors themselves, at a quarter of their memory.

    A cosine with one of its vectors is off by about a thousandth. faiss is imported on demand,
    which spares a small shop's workers its memory.
    """

    def __init__(self, folder: Path) -> None:
        import faiss

        self._index = faiss.read_index(str(folder / FILE), faiss.IO_FLAG_MMAP)
        # Or each search would start up to 32 threads to touch the pages that it is about to read.
        faiss.downcast_InvertedLists(self._index.invlists).prefetch_nthread = 0
        self._index.make_direct_map()

    def vectors(self, rows: Ints) -> Floats:
        found: Floats = self._index.reconstruct_batch(rows)
        found[np.vecdot(found, found) < _LEAST_SQUARED_LENGTH] = 0
        return found

    def cosines(self, queries: Floats) -> Floats:
        """[queries, products], from every list."""
        import faiss

        search = faiss.SearchParametersIVF()
        search.nprobe = self._index.nlist
        cosines = np.empty((len(queries), self._index.ntotal), np.float32)
        for own, query in zip(cosines, queries, strict=True):
            _, values, rows = self._index.range_search(query[None], -math.inf, params=search)
            own[rows] = values
        return cosines

    def nearest(self, vector: Floats, n: int, allowed: Mask) -> Ints:
        """Up to n allowed rows. The fewer are allowed, the more lists it reads."""
        import faiss

        bits = np.packbits(allowed, bitorder="little")
        probes = _PROBES * len(allowed) // max(int(np.count_nonzero(allowed)), 1)
        selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))
        search = faiss.SearchParametersIVF()
        search.sel, search.nprobe = selector, min(probes, _MAX_PROBES)
        rows: Ints = self._index.search(vector[None], n, params=search)[1][0]
        return rows[rows >= 0]
