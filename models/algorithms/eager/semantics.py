"""The semantic stream's frozen item embeddings."""

import numpy as np
import torch
from scipy.sparse import diags_array
from torch import Tensor
from torch.nn import functional

from models.data.dataset import TrainingData
from models.nn.run import Run

_ATTRIBUTE_WIDTH = 128
_PART = 32_768  # products at a time, so that a large catalogue is never copied whole


def semantic_embeddings(data: TrainingData, run: Run) -> Tensor | None:
    """From the text encoder; without text, from attributes; with neither, none."""
    if data.text_vectors is not None:
        return torch.as_tensor(data.text_vectors[: data.size])
    attributes = data.attributes
    if not attributes.shape[1]:
        run.note(
            "eager: uses its behaviour stream alone, because no text model was trained and no "
            "brand, category or tag tells the products apart"
        )
        return None
    run.note("eager: uses brands, categories and tags, because no text model was trained")
    weighted = attributes @ diags_array(np.log(data.size / attributes.sum(axis=0)))
    # A randomised SVD: two rounds of subspace iteration find the leading directions well enough.
    rng = np.random.default_rng(run.seed)
    basis = rng.normal(size=(weighted.shape[1], min(_ATTRIBUTE_WIDTH, weighted.shape[1])))
    for _ in range(2):
        basis, _ = np.linalg.qr(weighted.T @ (weighted @ basis))
    return functional.normalize(torch.tensor(weighted @ basis, dtype=torch.float32))


def principal_components(vectors: Tensor, count: int) -> Tensor:
    mean, parts = vectors.mean(0), vectors.split(_PART)
    scatter = torch.stack([(part - mean).T @ (part - mean) for part in parts]).sum(0)
    directions = torch.linalg.eigh(scatter).eigenvectors.flip(1)[:, :count]
    return torch.cat([functional.normalize((part - mean) @ directions) for part in parts])
