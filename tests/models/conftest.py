import pytest

from models.algorithms.registry import MODELS
from models.bundle.manifest import Bundle
from models.ranking.recommender import Recommender
from models.training.pipeline import Job, train_bundle
from tests.models.planted import planted_shop
from tests.tiny import quiet_run, tiny_settings, write_encoder


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """Every model, trained on the planted shop and loaded from disk."""
    shop = planted_shop()
    encoder = write_encoder(tmp_path_factory.mktemp("encoder"), shop.items["title"])
    brief, once = {"epochs": 5, "learning_rate": 0.02, "average_steps": 0}, {"epochs": 1}
    longer = {"epochs": 10, "learning_rate": 0.03, "average_steps": 0, "warmup_steps": 0}
    dymus = {"width": 16, "history_length": 2, "dropout": 0, "schedule": longer, "refit": once}
    settings = tiny_settings(encoder).changed(
        {
            "eager": {"beam": 4, "behavior": brief},
            "s3rec": {
                "width": 16,
                "dropout": 0.1,
                "pretraining": once,
                "schedule": brief,
                "refit": once,
            },
            "dymus": dymus,
            "dymus_plus": dymus,
            "member": {"schedule": {"max_steps": 60}},
            "blend": {"cases": 800, "schedule": {"epochs": 3}},
        }
    )
    job = Job(shop, settings, [name for name, model in MODELS.items() if model.selectable])
    folder = train_bundle(job, tmp_path_factory.mktemp("planted"), quiet_run()).folder
    return Recommender.load(Bundle.open(folder))
