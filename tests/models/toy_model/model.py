from models.algorithms.interface import Model
from tests.models.toy_model.config import ToyConfig

TOY = Model(
    name="toy",
    package=__package__,
    config=ToyConfig,
    reads="history",
    trained="on_request",
    cost=0.1,
    retrieves=10,
    features=("toy.gap_to_top",),
)
