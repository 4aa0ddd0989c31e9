"""What the co-occurrence model needs and offers."""

from models.algorithms.cooccurrence import habits, walks
from models.algorithms.cooccurrence.config import TABLES, CooccurrenceConfig
from models.algorithms.interface import Model

RULES = Model(
    name="rules",
    package=__package__,
    config=CooccurrenceConfig,
    reads="history",
    trained="always",
    cost=1,
    budget=None,
    retrieves=40,
    features=(
        "rules.gap_to_top",
        *(f"rules.{table}{form}" for table in TABLES for form in ("", "_share")),
        *(f"rules.newest_{name}" for name in (*TABLES, "popularity")),
        *walks.FEATURES,
        *habits.FEATURES,
        "rules.order_share",
    ),
)
