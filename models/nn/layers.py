"""Transformer parts, written out so that they train quickly on a CPU and export cleanly."""

import torch
from torch import Tensor, nn

BLOCKED = -1e4  # added to an attention score to hide a position


class Dropout(nn.Module):
    """Dropout from eight-bit draws. On a CPU, torch's own costs more than the layer it follows."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self._dropped = round(rate * 256)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self._dropped:
            return x
        words = torch.empty(x.numel() // 8 + 1, dtype=torch.long, device=x.device)
        draws = words.random_(-(2**63), None).view(torch.uint8)[: x.numel()].view(x.shape)
        keep = draws.to(x.dtype).sub_(self._dropped - 1).clamp_(0, 1)
        return x * keep.mul_(256 / (256 - self._dropped))


def attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor, heads: int) -> Tensor:
    """Attention over [batch, tokens, width]; `bias` broadcasts to [batch, heads, queries, keys]."""
    q, k, v = (t.unflatten(-1, (heads, -1)).transpose(1, 2) for t in (queries, keys, values))
    weights = (q @ k.transpose(2, 3) * q.shape[-1] ** -0.5 + bias).softmax(-1)
    attended: Tensor = weights @ v
    return attended.transpose(1, 2).flatten(2)


def causal_bias(length: int, device: torch.device) -> Tensor:
    positions = torch.arange(length, device=device)
    return (positions > positions[:, None]) * BLOCKED


def unit_vectors(vectors: Tensor) -> Tensor:
    """As `functional.normalize`, whose gradient takes several times as long."""
    lengths: Tensor = torch.linalg.vecdot(vectors, vectors)[..., None]
    return vectors * lengths.clamp(min=1e-24).rsqrt()


class FeedForward(nn.Sequential):
    def __init__(self, width: int, inner: int) -> None:
        super().__init__(nn.Linear(width, inner), nn.GELU(), nn.Linear(inner, width))


class EncoderBlock(nn.Module):
    """A post-norm block, as in BERT."""

    def __init__(self, width: int, heads: int, inner: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, 3 * width)
        self.mix = nn.Linear(width, width)
        self.attention_norm = nn.LayerNorm(width)
        self.feed_forward = FeedForward(width, inner)
        self.output_norm = nn.LayerNorm(width)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        queries, keys, values = self.project(x).chunk(3, -1)
        attended = self.mix(attend(queries, keys, values, bias, self.heads))
        x = self.attention_norm(x + self.dropout(attended))
        output: Tensor = self.output_norm(x + self.dropout(self.feed_forward(x)))
        return output


def initialise(module: nn.Module) -> None:
    """For `nn.Module.apply`: small normal weights and zero biases."""
    if isinstance(module, nn.Linear | nn.Embedding):
        nn.init.normal_(module.weight, std=0.02)
    if isinstance(module, nn.Linear) and module.bias is not None:
        nn.init.zeros_(module.bias)


def pointer_loss(choices: Tensor, matches: Tensor) -> Tensor:
    """Summed cross-entropy: any event of the target's product is right, or else no event is."""
    right = torch.cat([~matches.any(1, keepdim=True), matches], 1)
    return -choices.masked_fill(~right, BLOCKED).logsumexp(1).sum()
