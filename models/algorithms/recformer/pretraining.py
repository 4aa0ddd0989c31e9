"""The pre-training losses: item-item contrast and masked language."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from models.algorithms.recformer.corpus import ABSENT, Corpus, read_items
from models.algorithms.recformer.network import Head, Text
from models.algorithms.recformer.text import KEY, Tokens, stacked
from models.core.arrays import Ints, Mask
from models.nn.layers import BLOCKED

MASKED_SHARE = 0.15


def contrastive_loss(histories: Tensor, items: Tensor, rows: Tensor, temperature: float) -> Tensor:
    """Each history against all the batch's targets. A second copy of its own is no negative."""
    own = torch.arange(len(rows), device=rows.device)
    copies = (rows == rows[:, None]) & (own != own[:, None])
    return functional.cross_entropy(histories @ items.T / temperature + copies * BLOCKED, own)


def mask_words(
    tokens: Tokens, mask_token: int, vocabulary: int, rng: np.random.Generator
) -> tuple[Ints, Mask]:
    """Choose whole words; of their pieces, mask 80%, replace 10% at random and keep 10%."""
    chosen = (rng.random(tokens.words.max() + 1) < MASKED_SHARE)[tokens.words] & (
        tokens.types >= KEY
    )
    draws = rng.random(len(chosen))
    replaced = np.where(draws < 0.8, mask_token, rng.integers(vocabulary, size=len(chosen)))
    return np.where(chosen & (draws < 0.9), replaced, tokens.ids), chosen


class MaskedLanguage(nn.Module):
    """Sentence encoders ship no such head. This one is tied to the frozen word embeddings."""

    def __init__(self, corpus: Corpus, mask_token: int, rng: np.random.Generator) -> None:
        super().__init__()
        self._corpus, self._mask_token, self._rng = corpus, mask_token, rng
        width = corpus.trunk.words.embedding_dim
        self.transform = nn.Linear(width, width)
        nn.init.eye_(self.transform.weight)

    def forward(self, head: Head, histories: Ints) -> Tensor:
        """The loss on rows of shape [batch, items], in a forward pass of its own."""
        words = self._corpus.trunk.words.weight
        tokens = [self._corpus.tokens[row] for row in histories[histories != ABSENT]]
        masked = [mask_words(t, self._mask_token, len(words), self._rng) for t in tokens]
        items = read_items(
            self._corpus.trunk, [ids for ids, _ in masked], [t.types for t in tokens]
        )

        present = torch.as_tensor(histories != ABSENT, device=words.device)
        text = Text(*(part.new_zeros(*histories.shape, *part.shape[2:]) for part in items))
        for whole, part in zip(text, items, strict=True):
            whole[present] = part[:, 0]
        chosen = torch.as_tensor(stacked([places for _, places in masked]), device=words.device)
        truth = torch.as_tensor(stacked([t.ids for t in tokens]), device=words.device)[chosen]
        logits = self.transform(head.token_states(text)[present][chosen]) @ words.T
        return functional.cross_entropy(logits, truth, reduction="sum") / max(len(truth), 1)
