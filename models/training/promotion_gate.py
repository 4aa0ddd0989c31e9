"""A new bundle against the active one, on events that neither has trained on."""

from collections.abc import Sequence

import numpy as np

from models.data.dataset import ValidationExample
from models.data.tables import Item
from models.evaluation.examples import as_test_example, figures, score_examples
from models.ranking.recommender import Recommender

MIN_CASES = 100


class NotBetterError(Exception):
    """The active bundle stays. This is an outcome, and no mistake of the user's."""


def require_enough(cases: Sequence[ValidationExample]) -> None:
    if len(cases) < MIN_CASES:
        raise NotBetterError(
            f"a comparison needs {MIN_CASES} returning users with a timed event later than any "
            f"that it trained on, and there are {len(cases)}"
        )


def require_no_worse(
    challenger: Recommender, active: Recommender, cases: Sequence[ValidationExample]
) -> str:
    trials = [as_test_example(challenger, case) for case in cases]
    active = _with_items(active, list(challenger.catalogue.items()))
    new, old = (
        figures(score_examples(side, trials, 10), [10])[0]["ndcg@10"]
        for side in (challenger, active)
    )
    verdict = f"NDCG@10 on {len(cases):,} recent users is {new:.4f}, against the active {old:.4f}"
    if new < old:
        raise NotBetterError(f"the new bundle's {verdict}")
    return verdict


def _with_items(recommender: Recommender, items: Sequence[Item]) -> Recommender:
    """As it is served: with today's catalogue, and text for the products added since."""
    before = recommender.catalogue
    gone = {item.item_id for item in before.items()} - {item.item_id for item in items}
    catalogue = before.changed(items, gone)
    recommender, rows = (
        recommender.with_catalogue(catalogue),
        np.arange(before.size, catalogue.size),
    )
    if (text := recommender.text) is None or not len(rows):
        return recommender
    words = [text.describe(catalogue.variants(row)) for row in rows.tolist()]
    return recommender.with_text(
        text.with_words(rows, words).with_vectors(rows, text.encode(words))
    )
