"""What the short candidate lists, the beam and the text indexes cost in Recall@10.

    python -m benchmarks.approximations FOLDER ARTIFACTS [--users 8000]

ARTIFACTS holds an active bundle from `tandem evaluate --out` on FOLDER's files.
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch

from threadpoolctl import threadpool_limits

from models.algorithms.eager import train as eager
from models.algorithms.recformer import neighbours
from models.bundle.manifest import Bundle
from models.data.readers.reading import read_shop
from models.evaluation.examples import asking, figures, score_examples
from models.evaluation.protocols import choose_protocol, examples_of
from models.ranking import blend
from models.ranking.recommender import Recommender

WIDE = 300  # candidates from each source


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("artifacts", type=Path)
    parser.add_argument("--users", type=int, default=8000)
    options = parser.parse_args()
    shop = read_shop(options.folder / "events.csv.gz", options.folder / "items.csv.gz").shop
    trials = examples_of(choose_protocol(shop, None, None, None), shop, 0)[: options.users]

    def report(name, bundle, k):
        recommender = Recommender.load(bundle, threads=1)
        for model in ("auto", "eager"):
            with threadpool_limits(1):
                outcomes = score_examples(recommender, [asking(t, model=model) for t in trials], k)
            print(f"{name}, {model}: {figures(outcomes, [10])[0]['recall@10']:.4f}", flush=True)

    bundle = Bundle.current(options.artifacts)
    with patch.object(blend, "_FROM_TEXT", WIDE):
        report("wide candidate lists", bundle, WIDE)
    report("as served", bundle, 10)
    with (
        tempfile.TemporaryDirectory() as scratch,
        patch.object(eager, "_WHOLE_BEAMS", 0),
    ):
        copy = Bundle(shutil.copytree(bundle.folder, Path(scratch, "copy")), bundle.manifest)
        eager.compile(copy.folder / "eager")
        vectors = Recommender.load(bundle).text.recformer.item_vectors
        neighbours.write_neighbours(vectors, copy.folder / "recformer")
        report("as a large catalogue is served", copy, 10)


if __name__ == "__main__":
    main()
