"""The boundary: a request's shop ids become rows here, once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from models.bundle.manifest import Manifest
from models.core.arrays import Ints, distinct
from models.core.lists import RowLists
from models.data.catalogue import Catalogue
from models.data.history import Histories, History, seen_rows
from models.data.tables import EVENT_TYPES
from models.ranking.context import RankingContext
from models.ranking.eligibility import Eligibility, eligibility
from models.ranking.loaded import LoadedModels
from models.ranking.request import Query

_TYPE_NUMBERS = {name: number for number, name in enumerate(EVENT_TYPES)}


class Resolved(NamedTuple):
    """One request in row numbers."""

    query: Query
    history: History
    timed: bool
    seeds: Ints
    eligibility: Eligibility
    unknown_items: list[str]


def resolve(
    query: Query, catalogue: Catalogue, models: LoadedModels, manifest: Manifest
) -> Resolved:
    rows, types, times, unknown, timed = [], [], [], [], False
    for entry in query.history:
        if (row := catalogue.row(entry.item_id)) is None:
            unknown.append(entry.item_id)
            continue
        rows.append(row)
        types.append(_TYPE_NUMBERS[entry.event_type or manifest.bare_event_type])
        times.append(query.now if entry.timestamp is None else entry.timestamp)
        timed |= entry.timestamp is not None
    # Models that trained without times must not be shown any.
    clock = np.array(times, np.float64) * manifest.has_times
    history = History(np.array(rows, np.int64), np.array(types, np.int64), clock)

    rule = manifest.exclude_seen if query.exclude_seen == "auto" else query.exclude_seen
    seeds, hidden = catalogue.rows(query.item_ids), seen_rows(history, rule)
    if query.item_ids:
        unknown += [item_id for item_id in query.item_ids if catalogue.row(item_id) is None]
        seeds, hidden = distinct(seeds), np.concatenate([seeds, hidden])
    eligible = eligibility(catalogue, query.filter, query.exclude, hidden, models.cold)
    timed &= manifest.has_times
    return Resolved(query, history, timed, seeds, eligible, list(dict.fromkeys(unknown)))


def context_of(
    requests: Sequence[Resolved], catalogue: Catalogue, models: LoadedModels, manifest: Manifest
) -> RankingContext:
    queries = [request.query for request in requests]
    clocks = [(q.now, q.now if q.data_until is None else q.data_until) for q in queries]
    request_times, data_times = np.array(clocks, np.float64).T * manifest.has_times
    return RankingContext(
        queries,
        models,
        catalogue,
        Histories.of([request.history for request in requests]),
        RowLists.of(request.seeds for request in requests),
        np.array([request.eligibility.mask for request in requests]),
        request_times,
        data_times,
        np.array([request.timed for request in requests]),
    )
