"""A strategy is data: it names the retrievers, the scorer and the re-rankers of a list."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from models.ranking.rerank import RERANKERS
from models.ranking.retrieval import Retriever
from models.ranking.scoring import Scorer


@dataclass(frozen=True)
class Tier:
    """One pool of candidates and the scorer that orders it. Its size never depends on k."""

    retrievers: Sequence[Retriever]
    scorer: Scorer
    # What a request must have for the tier to run: a product with events in its history, a product
    # with text in it, or a product that the catalogue knows among its `item_ids`.
    needs: Literal["history", "text", "seeds", "nothing"] = "nothing"
    # The tail of a pool is weaker than much that lies outside it, so a tier fills a list only up to
    # this length. Without a depth it lists its whole pool, and then runs again on what is left.
    depth: int | None = None

    @property
    def models(self) -> list[str]:
        readers: list[Retriever | Scorer] = [*self.retrievers, self.scorer]
        return list(dict.fromkeys(name for reader in readers for name in reader.models))

    @property
    def is_personal(self) -> bool:
        return self.needs in ("history", "text")


@dataclass(frozen=True)
class Strategy:
    """The first tier that a request can use leads its list, and the later ones are backfill."""

    tiers: Sequence[Tier]
    rerankers: Sequence[str] = field(default_factory=lambda: list(RERANKERS))
