"""The processes that torchrun starts for one training. The first leads, and the others assist.

Only the leader reads the shop's files, watches the clock, validates and writes the bundle. It sends
each stage to the assistants whole and orders every step, so all of them stop on its decision.
"""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import cloudpickle
import torch
from torch import Tensor, distributed

from models.core.errors import ConfigError, TandemError

Result = TypeVar("Result")

_WITHIN_A_STAGE = timedelta(minutes=30)  # of silence, after which a machine counts as lost
_BETWEEN_STAGES = timedelta(days=7)  # when the leader works alone


class LostProcessError(TandemError):
    """Another process of the training has ended, or cannot be reached."""


@dataclass(frozen=True)
class Team:
    """By default, one process on its own."""

    rank: int = 0
    size: int = 1
    # torch's process groups. Orders go through the default one, on the CPU.
    for_gradients: Any = None
    for_stages: Any = None

    @classmethod
    def join(cls, device: str) -> "Team":
        """Meet the processes that torchrun's variables name, if there are any."""
        if int(os.environ.get("WORLD_SIZE", 1)) == 1:
            return cls()
        try:
            distributed.init_process_group("gloo", timeout=_WITHIN_A_STAGE)
        except (ValueError, RuntimeError) as error:
            raise ConfigError(
                f"WORLD_SIZE is set, but the other processes were not found: {error}. "
                "Start them with torchrun, or unset it."
            ) from error
        devices: list[Any] = [None] * distributed.get_world_size()
        distributed.all_gather_object(devices, device)
        if len(set(devices)) > 1:
            raise ConfigError(
                f"Only {devices.count('cuda')} of the {len(devices)} processes have a GPU. "
                "Start one process for each GPU, or use --device cpu."
            )
        backend = "nccl" if device == "cuda" else "gloo"
        return cls(
            distributed.get_rank(),
            len(devices),
            distributed.new_group(backend=backend, timeout=_WITHIN_A_STAGE),
            distributed.new_group(backend="gloo", timeout=_BETWEEN_STAGES),
        )

    @contextmanager
    def together(self, work: Callable[["Team"], Result]) -> Iterator[Callable[[], Result]]:
        """Give each assistant a copy of `work`. Yields a function that has every process do it."""
        if self.size == 1:
            yield lambda: work(self)
            return

        def everywhere() -> Result:
            _order(True)
            return work(self)

        copy = io.BytesIO()
        torch.save(work, copy, pickle_module=cloudpickle)  # a stage's losses are closures
        self._pass_stage(copy.getvalue())
        del copy
        try:
            yield everywhere
            _order(False)
        except BaseException:
            # The assistants may be at any point of a step, so no message would be understood.
            distributed.destroy_process_group()
            raise

    def assist(self) -> None:
        """Do as the leader orders, until it leaves."""
        while stage := self._pass_stage(None):
            work = torch.load(io.BytesIO(stage), weights_only=False)
            del stage
            while _order(False):
                work(self)
            del work
        distributed.destroy_process_group()

    def dismiss(self) -> None:
        if self.size > 1 and distributed.is_initialized():
            with suppress(LostProcessError):
                self._pass_stage(None)
            distributed.destroy_process_group()

    def summed(self, tensor: Tensor) -> Tensor:
        with _reachable():
            distributed.all_reduce(tensor, group=self.for_gradients)
        return tensor

    def gathered(self, tensor: Tensor) -> Tensor:
        """Every process's tensor, stacked. They must have one shape."""
        stacked = tensor.new_empty(self.size, *tensor.shape)
        with _reachable():
            distributed.all_gather(list(stacked), tensor, group=self.for_gradients)
        return stacked

    def _pass_stage(self, stage: bytes | None) -> bytes | None:
        message = [stage]
        with _reachable():
            distributed.broadcast_object_list(message, 0, self.for_stages)
        return message[0]


def take_own_gpu() -> None:
    """Hide this machine's other GPUs, so that `cuda:0` means the same in every copy of a stage."""
    if int(os.environ.get("LOCAL_WORLD_SIZE", 1)) > 1:
        place, visible = int(os.environ["LOCAL_RANK"]), os.environ.get("CUDA_VISIBLE_DEVICES")
        own = [str(place)] if visible is None else visible.split(",")[place : place + 1]
        os.environ["CUDA_VISIBLE_DEVICES"] = "".join(own)


def _order(go_on: bool) -> bool:
    """The leader's `go_on`, in every process."""
    message = torch.tensor([go_on], dtype=torch.uint8)
    with _reachable():
        distributed.broadcast(message, 0)
    return bool(message)


@contextmanager
def _reachable() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise LostProcessError(
            "another process of this training has stopped or cannot be reached; see its output. "
            "Start them all again. With --cache they go on from the last checkpoint."
        ) from error
