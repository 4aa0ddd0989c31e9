"""Which variant of each experiment a shopper is served."""

from collections.abc import Sequence
from contextlib import suppress

from service.app.pages import PlannedList, vary
from service.store.errors import StoreUnavailableError
from service.store.experiments.participants import NOBODY
from service.store.experiments.rules import Exposure
from service.store.experiments.runs import Run
from service.worker.worker import Worker


async def under_experiments(
    worker: Worker, page: Sequence[PlannedList], user_id: str, *, draw_only: bool = False
) -> Sequence[PlannedList]:
    """The page, with each list that is under an experiment in the shopper's variant.

    This is the shopper's exposure. `draw_only` does without the store, and so ignores log-ins.
    """
    tests, varied = worker.documents.config.tests, []
    variants: dict[str, str] = {}  # by run
    for planned in page:
        if test := tests.get(planned.query.placement or ""):
            run, now = test.run, planned.query.now
            if run.key not in variants:
                variants[run.key] = await _expose(worker, run, user_id, now, draw_only)
            planned = vary(worker, planned, variants[run.key], test.variants[variants[run.key]])
        varied.append(planned)
    return varied


async def _expose(worker: Worker, run: Run, user_id: str, now: float, draw_only: bool) -> str:
    """The draw holds unless a log-in gave the shopper another id's variant."""
    known = NOBODY
    if not draw_only:
        with suppress(StoreUnavailableError):
            known = await worker.store.experiments.participant(run, user_id)
    variant = known.variant or run.draw(user_id)
    if known.exposed is None:
        worker.exposures.add(Exposure(run.experiment, run.number, user_id, variant, now))
    return variant
