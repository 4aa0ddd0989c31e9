import numpy as np
from scipy.sparse import csr_array

from models.algorithms.cooccurrence.walks import walk_vectors
from models.core.arrays import unit


def test_products_that_never_met_are_near_through_a_shared_neighbour():
    """Twenty groups of three, in each of which the outer two have met only the middle one."""
    group = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.float32)
    vectors = unit(walk_vectors(csr_array(np.kron(np.eye(20, dtype=np.float32), group))) * 1.0)
    cosines = vectors[::3] @ vectors[2::3].T
    assert cosines.diagonal().min() > 0.9
    assert cosines[~np.eye(20, dtype=bool)].max() < 0.4
