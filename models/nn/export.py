"""From torch to files: weights as safetensors, and graphs as ONNX."""

import logging
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
import safetensors.torch
import torch
from torch import Tensor, nn

from models.nn.runtime import weights_file

WEIGHTS = "weights.safetensors"
_LARGE_GRAPH = 2**24  # bytes


def save_weights(network: nn.Module, folder: Path) -> None:
    weights = {name: t.detach().cpu().contiguous() for name, t in network.state_dict().items()}
    safetensors.torch.save_file(weights, folder / WEIGHTS)


def load_weights(folder: Path) -> dict[str, Tensor]:
    return safetensors.torch.load_file(folder / WEIGHTS)


def export_graph(
    owner: nn.Module,
    function: Callable[..., Any],
    inputs: Sequence[tuple[Tensor, Mapping[int, str]]],
    path: Path,
) -> None:
    """Export a function of `owner`'s weights, given an example and the free axes of each input.

    Give each free axis a size of its own above one, or the exporter fixes it.
    """

    class Wrapper(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.owner = owner

        def forward(self, *tensors: Tensor) -> Any:
            return function(*tensors)

    for logger in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(logger).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            Wrapper().eval(),
            tuple(example for example, _ in inputs),
            path,
            dynamic_shapes=(tuple(dict(axes) for _, axes in inputs),),
            dynamo=True,
            external_data=False,
            verbose=False,
        )
    model = onnx.load(path)
    for node in model.graph.node:
        del node.metadata_props[:]  # a stack trace, which names the trainer's folders
    weights_file(path).unlink(missing_ok=True)
    is_large = path.stat().st_size > _LARGE_GRAPH
    onnx.save(model, path, save_as_external_data=is_large, location=weights_file(path).name)
