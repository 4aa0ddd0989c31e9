"""Comparing a vector with every product's, in eight bits. It picks candidates, and scores none."""

from pathlib import Path

import numpy as np

from models.core.arrays import Floats
from models.nn.runtime import Graph

FILE = "scan.onnx"
_LEVELS = 63  # seven bits, since processors without VNNI would overflow at eight


def write_scan(vectors: Floats, folder: Path) -> None:
    import onnx
    from onnx import TensorProto, helper, numpy_helper

    scales = np.abs(vectors).max(axis=1).clip(1e-9) / _LEVELS
    constants = {
        "items": np.rint(vectors.T / scales).astype(np.int8),
        "zero": np.array(128, np.uint8),
        "scales": scales.astype(np.float32),
    }
    steps = [
        helper.make_node("MatMulInteger", ["wanted", "items", "zero"], ["whole"]),
        helper.make_node("Cast", ["whole"], ["real"], to=TensorProto.FLOAT),
        helper.make_node("Mul", ["real", "scales"], ["products"]),
    ]
    graph = helper.make_graph(
        steps,
        "scan",
        [helper.make_tensor_value_info("wanted", TensorProto.UINT8, ["batch", vectors.shape[1]])],
        [helper.make_tensor_value_info("products", TensorProto.FLOAT, ["batch", len(vectors)])],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    onnx.save(
        helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 18)]),
        folder / FILE,
    )


class Scan:
    def __init__(self, folder: Path) -> None:
        self._graph = Graph(folder / FILE)

    def __call__(self, vectors: Floats) -> Floats:
        """Each vector has a scale of its own, so that no result depends on the rest of a batch."""
        scales = np.abs(vectors).max(axis=1, keepdims=True).clip(1e-9) / 127
        products: Floats = self._graph((np.rint(vectors / scales) + 128).astype(np.uint8))[0]
        products *= scales
        return products
