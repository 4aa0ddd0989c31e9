"""Hard limits on a list: so many products of one brand or category, and each title once."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from models.core.arrays import Ints, Mask
from models.core.lists import RowLists
from models.data import columns
from models.ranking.candidates import Candidates
from models.ranking.context import RankingContext
from models.ranking.request import Query


def caps(context: RankingContext, ranked: Candidates, listed: Candidates) -> Candidates:
    """Drops a product whose group the products before it have filled."""
    if not any(query.max_per or query.diversity for query in context.queries):
        return ranked
    kept = np.ones(len(ranked.scores), bool)
    for query, part, before in zip(context.queries, ranked.lists.slices, listed.lists, strict=True):
        limits, rows = list(_limits(context, query)), ranked.lists.rows[part]
        binding = [(keys, limit) for keys, limit in limits if _is_over(keys, limit, before, rows)]
        if binding:
            kept[part] = list(_fitting(binding, before, rows))
    return ranked if kept.all() else ranked.select(kept)


def within_caps(context: RankingContext, listed: RowLists) -> Mask:
    """[requests, products]: the eligible products that each list still has room for."""
    eligible = context.eligible.copy()
    for own, query, rows in zip(eligible, context.queries, listed, strict=True):
        for keys, limit in _limits(context, query) if len(rows) else ():
            groups, counts = np.unique(keys[rows], return_counts=True)
            own &= ~np.isin(keys, groups[(counts >= limit) & (groups != columns.MISSING)])
    return eligible


def _limits(context: RankingContext, query: Query) -> Iterator[tuple[Ints, int]]:
    """Each product's group, and the most of one group. A product without the value has no limit."""
    for group, limit in query.max_per.items():
        yield context.catalogue.row_column(columns.GROUPS[group]), limit
    if query.diversity:
        yield context.catalogue.row_column(columns.TITLE), 1


def _is_over(keys: Ints, limit: int, listed: Ints, rows: Ints) -> bool:
    """Whether any group has more than its limit. Titles seldom do, which spares a slow loop."""
    groups = np.sort(keys[np.concatenate([listed, rows])])
    return bool(((groups[limit:] == groups[:-limit]) & (groups[limit:] != columns.MISSING)).any())


def _fitting(limits: Sequence[tuple[Ints, int]], listed: Ints, rows: Ints) -> Iterator[bool]:
    """For each row in turn, whether all of its groups still have room."""
    counts = [Counter(keys[listed].tolist()) for keys, _ in limits]
    for own in zip(*(keys[rows].tolist() for keys, _ in limits), strict=True):
        groups = list(zip(own, counts, limits, strict=True))
        fits = all(key == columns.MISSING or count[key] < most for key, count, (_, most) in groups)
        for key, count, _ in groups if fits else ():
            count[key] += 1
        yield fits
