"""Text vectors of new items, so that one worker's effort serves the others and the next start."""

import base64
from collections.abc import Sequence

import numpy as np

from models.core.arrays import Floats
from service.store.backend import Backend, digest


class Vectors:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    async def read(self, version: str, descriptions: Sequence[str]) -> dict[str, Floats]:
        """Those of the descriptions that this bundle has already encoded."""
        found = await self._backend.read_vectors([_key(version, text) for text in descriptions])
        return {
            text: np.frombuffer(base64.b64decode(packed), "<f4")
            for text, packed in zip(descriptions, found, strict=True)
            if packed is not None
        }

    async def write(self, version: str, vectors: dict[str, Floats], now: float) -> None:
        packed = {
            _key(version, text): base64.b64encode(vector.astype("<f4").tobytes()).decode()
            for text, vector in vectors.items()
        }
        await self._backend.write_vectors(packed, now)


def _key(version: str, description: str) -> str:
    return digest(f"{version}\n{description}")
