"""What a file of features declares."""

from collections.abc import Callable
from dataclasses import dataclass

from models.algorithms.interface import Features
from models.core.lists import RowLists
from models.ranking.context import RankingContext


@dataclass(frozen=True)
class FeatureGroup:
    """Features that are computed together.

    A name begins with the word that `explain` reports and that `blend.without` takes. Bundles
    store the names, so a feature whose meaning changes needs a new one.
    """

    names: tuple[str, ...]
    # Every named feature; or none, when all of them are zero for this batch.
    compute: Callable[[RankingContext, RowLists], Features]
