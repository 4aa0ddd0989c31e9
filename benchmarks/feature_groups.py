"""What each group of features adds to `auto`: the ranker is fitted again without it.

    python -m benchmarks.feature_groups FOLDER [--cache FOLDER] [--config FILE.toml]

Last-event split, with EAGER, Recformer and rules. The models and the candidates stay the same, and
products without any training event are left out.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from models.data.dataset import ValidationExample
from models.data.readers.reading import read_shop
from models.evaluation import protocols
from models.nn.run import Run
from models.ranking.recommender import Recommender
from models.training import ranker_stage
from models.training.pipeline import Job, train_bundle
from models.training.ranker_dataset import RankerDataset, add_examples
from models.training.ranker_fit import fit_ranker
from models.training.settings import read_settings

GROUPS = ("eager", "rules", "text", "popularity", "context")
BATCH = 20


def dataset_of(recommender, examples):
    """The candidates and features of each test example whose target is retrieved."""
    dataset = RankerDataset()
    for start in range(0, len(examples), BATCH):
        batch = examples[start : start + BATCH]
        # Only the targets are read from these. The history is the query's.
        targets = [ValidationExample(0, None, recommender.catalogue.rows(e.targets)) for e in batch]
        add_examples(dataset, recommender, [example.query for example in batch], targets)
    return dataset


def ranks_under(ranker, dataset):
    lines = [dataset.feature_names.index(name) for name in ranker.config.features]
    for example in dataset.examples:
        scores = ranker.forward(example.features[lines])
        yield np.count_nonzero(scores >= scores[example.chosen].max())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--config", type=Path)
    options = parser.parse_args()
    shop = read_shop(options.folder / "events.csv.gz", options.folder / "items.csv.gz").shop
    protocol = protocols.choose_protocol(shop, None, None, None)
    settings = read_settings(options.config).changed({"exclude_seen": protocol.exclude_seen})
    training = protocols.training_shop(protocol, shop)
    job = Job(training, settings, ["eager"], protocol.holdout, options.cache)
    examples = protocols.examples_of(protocol, shop, 0)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1, "blas"):
        with patch.object(ranker_stage, "fit_ranker", wraps=fit_ranker) as fitting:
            recommender = Recommender.load(train_bundle(job, Path(folder), Run()), 1)
        tested = dataset_of(recommender, examples)
    trained_on, models, *_ = fitting.call_args.args
    for group in (None, *GROUPS):
        ranker = recommender.ranker
        if group:
            fewer = settings.blend.model_copy(update={"without": (group,)})
            ranker, _ = fit_ranker(replace(trained_on, calibration={}), models, fewer, Run())
        ranks = np.array([rank for rank in ranks_under(ranker, tested) if rank <= 10])
        recall, ndcg = len(ranks) / len(examples), (1 / np.log2(1 + ranks)).sum() / len(examples)
        name = f"without {group}" if group else "all features"
        print(f"{name}: {recall:.4f} / {ndcg:.4f}", flush=True)


if __name__ == "__main__":
    main()
