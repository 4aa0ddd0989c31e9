"""Mixed precision: products in bfloat16 where the hardware has it, weights always in float32."""

from functools import cache

import torch

_WIDE = 256  # below this, the casts and a new kernel for each shape cost more than they save


@cache
def has_bfloat16(device: str) -> bool:
    """Whether the hardware itself multiplies in it. An emulation is slower than float32."""
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def product_type(device: torch.device, width: int = 0) -> torch.dtype:
    """In which vectors of this width multiply fastest. A CPU gains only on wide ones."""
    gains = (device.type != "cpu" or width >= _WIDE) and has_bfloat16(device.type)
    return torch.bfloat16 if gains else torch.float32


def mixed_precision(device: torch.device, width: int = 0) -> torch.autocast:
    enabled = product_type(device, width) == torch.bfloat16
    return torch.autocast(device.type, torch.bfloat16 if enabled else None, enabled)
