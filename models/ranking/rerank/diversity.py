"""Making a list varied: a product is worth less for each one like it that stands above it."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from models.core.arrays import Ints
from models.data import columns
from models.ranking.candidates import Candidates
from models.ranking.context import RankingContext
from models.ranking.rerank.families import is_family, title_words

FAMILY_LIMIT = 3  # a further one waits until there is nothing else to list
_COMPARED = 48  # the products at the top of a list that later ones are compared with
_MOST_DIVERSE = 0.99


class Group(NamedTuple):
    """Products that should not fill a list together."""

    name: Hashable
    cost: float  # of each earlier member; at the default diversity, 1 halves a product's odds
    free: int = 0  # earlier members that cost nothing


_UNTRIED = Group(("untried",), 3.0)
_CATEGORY_COST = 0.5
_FAMILY_COST = 0.3  # low, since a family has a hard limit too
_WORD_COST, _FREE_WORDS = 1.0, 3  # titles share words by chance, so only a crowd is a sign

Groups = Callable[[RankingContext, int, int], Sequence[Group]]  # of a request and a row


def families(context: RankingContext, ranked: Candidates, listed: Candidates) -> Candidates:
    """For a list of one kind of product."""
    return _diversified(context, ranked, listed, lambda *_: ())


def categories(context: RankingContext, ranked: Candidates, listed: Candidates) -> Candidates:
    """For a list that should hold several kinds."""
    return _diversified(context, ranked, listed, _category)


def interests(context: RankingContext, ranked: Candidates, listed: Candidates) -> Candidates:
    """The same, with few places for untried products."""
    return _diversified(context, ranked, listed, _category_and_age)


def _category_and_age(context: RankingContext, request: int, row: int) -> list[Group]:
    is_untried = context.models.cold[row] and context.has_warm_history[request]
    return _category(context, request, row) + ([_UNTRIED] if is_untried else [])


def _category(context: RankingContext, request: int, row: int) -> list[Group]:
    """Without one, each word of the title stands in: all doormats share no more than "doormat"."""
    category = context.catalogue.row_column(columns.CATEGORY)[row]
    if category != columns.MISSING:
        return [Group(category, _CATEGORY_COST)]
    return [Group(word, _WORD_COST, _FREE_WORDS) for word in title_words(context.catalogue, row)]


def _diversified(
    context: RankingContext, ranked: Candidates, listed: Candidates, groups: Groups
) -> Candidates:
    if not any(query.diversity for query in context.queries):
        return ranked
    order: list[int] = []
    scores: list[float] = []
    for request, (part, before) in enumerate(zip(ranked.lists.slices, listed.lists, strict=True)):
        rows, own = ranked.lists.rows[part], ranked.scores[part].tolist()
        picks = list(enumerate(own))
        if context.queries[request].diversity:
            picks = _Picker(context, request, groups, before).pick(rows.tolist(), own)
        order += [part.start + place for place, _ in picks]
        scores += [score for _, score in picks]
    return ranked.select(np.array(order, np.int64)).with_scores(np.array(scores))


class _Picker:
    """Greedy selection for one list. A penalty only grows, so it is worked out only when needed."""

    def __init__(self, context: RankingContext, request: int, groups: Groups, before: Ints) -> None:
        self._context, self._request, self._groups = context, request, groups
        self._cost = -2 * math.log1p(-min(context.queries[request].diversity, _MOST_DIVERSE))
        self._words: list[frozenset[str]] = []  # of the products picked so far
        self._family_sizes: list[int] = []
        self._members: Counter[Hashable] = Counter()
        self._wanted = int(context.lengths[request]) - len(before)
        for row in before.tolist():
            self._add(row)

    def pick(self, rows: list[int], scores: list[float]) -> list[tuple[int, float]]:
        """Places among the rows, which come best first, each with its score after its penalty."""
        waiting = [(-score, place) for place, score in enumerate(scores)]
        picks: list[tuple[int, float]] = []
        while waiting and len(picks) < self._wanted:
            _, place = heapq.heappop(waiting)
            if (penalty := self._penalty(rows[place])) is None:
                continue
            entry = (penalty - scores[place], place)
            if waiting and entry > waiting[0]:
                heapq.heappush(waiting, entry)
            else:
                picks.append((place, -entry[0]))
                self._add(rows[place])
        return picks

    def _relatives(self, words: frozenset[str]) -> list[int]:
        return [n for n, other in enumerate(self._words) if is_family(words, other)]

    def _penalty(self, row: int) -> float | None:
        """None for a product whose family is full."""
        relatives = self._relatives(title_words(self._context.catalogue, row))
        largest = max((len(relatives), *(self._family_sizes[n] for n in relatives)))
        if largest >= FAMILY_LIMIT and self._context.limits_families:
            return None
        groups = self._groups(self._context, self._request, row)
        crowding = sum(max(self._members[name] - free, 0) * cost for name, cost, free in groups)
        return self._cost * (_FAMILY_COST * len(relatives) + crowding)

    def _add(self, row: int) -> None:
        if len(self._words) == _COMPARED:
            return
        words = title_words(self._context.catalogue, row)
        relatives = self._relatives(words)
        for number in relatives:
            self._family_sizes[number] += 1
        self._words.append(words)
        self._family_sizes.append(1 + len(relatives))
        self._members.update(
            group.name for group in self._groups(self._context, self._request, row)
        )
