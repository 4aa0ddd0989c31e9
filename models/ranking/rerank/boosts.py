"""Merchandising rules that multiply a product's probability."""

from models.ranking.candidates import Candidates
from models.ranking.context import RankingContext


def boosts(context: RankingContext, ranked: Candidates, listed: Candidates) -> Candidates:
    if all(steering.log_boosts is None for steering in context.steering):
        return ranked
    scores = ranked.scores.copy()
    for steering, part in zip(context.steering, ranked.lists.slices, strict=True):
        if steering.log_boosts is not None:
            scores[part] += steering.log_boosts[ranked.lists.rows[part]]
    return ranked.with_scores(scores).best_first()
