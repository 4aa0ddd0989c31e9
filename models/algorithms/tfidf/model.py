"""What TF-IDF needs and offers."""

from models.algorithms.interface import Budget, Model
from models.core.config import ModelConfig

TFIDF = Model(
    name="tfidf",
    package=__package__,
    config=ModelConfig,
    reads="text",
    trained="always",
    cost=0.1,
    budget=Budget(events=0),
    selectable=False,
    features=("text.tfidf_cosine", "text.newest_tfidf_cosine"),
    source="text",
)
