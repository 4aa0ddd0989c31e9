"""Running an exported graph."""

from pathlib import Path
from typing import Any

import onnxruntime
from numpy.typing import NDArray


class Graph:
    """An ONNX graph on one thread. Calls release the GIL, so requests supply the parallelism."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self._inputs = [entry.name for entry in self._session.get_inputs()]

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        outputs: list[NDArray[Any]] = self._session.run(
            None, dict(zip(self._inputs, inputs, strict=True))
        )
        return outputs
