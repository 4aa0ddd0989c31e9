"""Building a code tree by hierarchical k-means."""

import faiss
import numpy as np
from scipy.sparse import csr_array

from models.algorithms.eager.tree import EMPTY, Tree
from models.core.arrays import Floats, Ints, unit


def build_tree(embeddings: Floats, depth: int, branches: int, seed: int) -> Tree:
    """Products are grouped by their directions from the embeddings' mean."""
    points = np.subtract(embeddings, embeddings.mean(axis=0), dtype=np.float32, order="C")
    points /= np.sqrt(np.einsum("ij,ij->i", points, points)).clip(1e-12)[:, None]
    leaves = np.full([branches] * depth, EMPTY, np.int64)

    def place(rows: Ints, subtree: Ints) -> None:
        if subtree.ndim == 1:
            subtree[: len(rows)] = rows
        elif len(rows):
            own = points if len(rows) == len(points) else points[rows]
            groups = _split(own, branches, subtree[0].size, seed)
            for group in range(branches):
                place(rows[groups == group], subtree[group])

    place(np.arange(len(points)), leaves)
    return Tree(leaves)


def _split(points: Floats, groups: int, capacity: int, seed: int) -> Ints:
    """k-means in which no group outgrows its subtree, even if all the points are identical."""
    if len(points) <= groups:
        return np.arange(len(points))
    kmeans = faiss.Kmeans(
        points.shape[1], groups, niter=20, seed=seed, spherical=True, min_points_per_centroid=1
    )
    kmeans.train(points)
    centres: Floats = np.asarray(kmeans.centroids)
    for _ in range(4):
        assigned = _assign(points @ centres.T, capacity)
        entries = np.ones(len(points), np.float32), (assigned, np.arange(len(points)))
        centres = unit(csr_array(entries, shape=(groups, len(points))) @ points)
    return assigned


def _assign(closeness: Floats, capacity: int) -> Ints:
    """Points ask for their nearest group with room; a group admits its closest askers first."""
    assigned = np.full(len(closeness), EMPTY)
    room = np.full(closeness.shape[1], capacity)
    while len(waiting := np.flatnonzero(assigned == EMPTY)):
        options = np.where(room > 0, closeness[waiting], -np.inf)
        nearest = options.argmax(axis=1)
        order = np.lexsort((-options[np.arange(len(nearest)), nearest], nearest))
        wanted = nearest[order]
        admitted = np.arange(len(wanted)) - np.searchsorted(wanted, wanted) < room[wanted]
        assigned[waiting[order][admitted]] = wanted[admitted]
        room -= np.bincount(wanted[admitted], minlength=len(room))
    return assigned
