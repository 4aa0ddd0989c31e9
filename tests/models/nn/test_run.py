"""Choosing a device. The GPU is simulated: torch reports one, and its first kernel fails."""

import pytest
import torch

from models.core.errors import ConfigError
from models.nn.run import on_device
from tests.tiny import quiet_run

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def unsupported_gpu(monkeypatch):
    def fail(*args, **kwargs):
        raise RuntimeError(f"{NO_KERNEL}\nCompile with `TORCH_USE_CUDA_DSA`")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)


def test_auto_falls_back_to_the_cpu_and_says_why(unsupported_gpu):
    run = on_device(quiet_run(), "auto")
    (note,) = run.notes
    assert run.device == "cpu" and note.startswith("Training on the CPU") and NO_KERNEL in note


def test_asking_for_a_gpu_that_cannot_run_is_an_error(unsupported_gpu):
    with pytest.raises(ConfigError, match=f"{NO_KERNEL}.*--device cpu"):
        on_device(quiet_run(), "cuda")


def test_a_gpu_that_works_is_taken_unless_the_cpu_is_asked_for(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", lambda size, device: torch.zeros(size))
    devices = [on_device(quiet_run(), wanted).device for wanted in ("auto", "cuda", "cpu")]
    assert devices == ["cuda", "cuda", "cpu"]


def test_without_a_gpu_auto_says_nothing_and_cuda_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    run = on_device(quiet_run(), "auto")
    assert (run.device, run.notes) == ("cpu", [])
    with pytest.raises(ConfigError, match="finds no GPU"):
        on_device(run, "cuda")
