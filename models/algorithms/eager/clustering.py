"""Building a code tree by hierarchical k-means."""

import faiss
import numpy as np

from models.algorithms.eager.tree import EMPTY, Tree
from models.core.arrays import Floats, Ints, unit


def build_tree(embeddings: Floats, depth: int, branches: int, seed: int) -> Tree:
    points = np.ascontiguousarray(unit(embeddings), np.float32)
    leaves = np.full([branches] * depth, EMPTY, np.int64)

    def place(rows: Ints, subtree: Ints) -> None:
        if subtree.ndim == 1:
            subtree[: len(rows)] = rows
        elif len(rows):
            groups = _split(points[rows], branches, subtree[0].size, seed)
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
        centres = np.zeros_like(centres)
        np.add.at(centres, assigned, points)
        centres = unit(centres)
    return assigned


def _assign(closeness: Floats, capacity: int) -> Ints:
    """Points ask for their nearest group with room; a group admits its closest askers first."""
    assigned = np.full(len(closeness), EMPTY)
    room = np.full(closeness.shape[1], capacity)
    while len(waiting := np.flatnonzero(assigned == EMPTY)):
        options = np.where(room > 0, closeness[waiting], -np.inf)
        order = np.lexsort((-options.max(axis=1), options.argmax(axis=1)))
        wanted = options.argmax(axis=1)[order]
        admitted = np.arange(len(wanted)) - np.searchsorted(wanted, wanted) < room[wanted]
        assigned[waiting[order][admitted]] = wanted[admitted]
        room -= np.bincount(wanted[admitted], minlength=len(room))
    return assigned
