"""What each group of signals adds to `auto`: the ranker is fitted again without it.

    python -m benchmarks.signals FOLDER [--cache FOLDER]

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
from models.data.history import History
from models.data.readers.reading import read_shop
from models.data.tables import PURCHASE
from models.evaluation import protocols
from models.nn.run import Run
from models.ranking.recommender import Recommender
from models.ranking.signals import matrix_of
from models.training import observations, pipeline
from models.training.blending import fit_blend
from models.training.settings import TrainSettings

GROUPS = ("eager", "rules", "text", "popularity", "context")


def case_of(trial, catalogue):
    entries = trial.query.history
    rows, times = catalogue.rows(e.item_id for e in entries), [e.timestamp for e in entries]
    history = History(rows, np.full(len(rows), PURCHASE), np.array(times))
    return ValidationExample(0, history, catalogue.rows(trial.targets))


def ranks_under(blend, tested):
    for choice in tested.choices:
        signals = dict(zip(tested.signal_names, choice.signals, strict=False))
        scores = blend.network(matrix_of(signals, blend.config.signals, len(choice.chosen)))
        yield np.count_nonzero(scores >= scores[choice.chosen].max())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    shop = read_shop(options.folder / "events.csv.gz", options.folder / "items.csv.gz").shop
    protocol = protocols.choose_protocol(shop, None, None, None)
    settings = TrainSettings(exclude_seen=protocol.exclude_seen)
    training = protocols.training_shop(protocol, shop)
    job = pipeline.Job(training, settings, ["eager"], protocol.holdout, options.cache)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1, "blas"):
        with patch.object(pipeline, "fit_blend", wraps=fit_blend) as fitting:
            recommender = Recommender.load(pipeline.train_bundle(job, Path(folder), Run()), 1)
        cases = [
            case_of(t, recommender.catalogue) for t in protocols.examples_of(protocol, shop, 0)
        ]
        with patch.multiple(observations, _BARE_EVERY=len(cases), _CONFIDENCE_EVERY=len(cases)):
            tested = observations.observe(recommender, cases, protocol.exclude_seen, Run())
    seen, models, *_ = fitting.call_args.args
    for group in (None, *GROUPS):
        blend = recommender.blend
        if group:
            fewer = settings.blend.model_copy(update={"without": (group,)})
            blend, _ = fit_blend(replace(seen, contests={}), models, fewer, Run())
        ranks = np.array([rank for rank in ranks_under(blend, tested) if rank <= 10])
        recall, ndcg = len(ranks) / len(cases), (1 / np.log2(1 + ranks)).sum() / len(cases)
        print(
            f"{'without ' + group if group else 'all signals'}: {recall:.4f} / {ndcg:.4f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
