"""How often the products that /similar lists share a category with their seed.

python benchmarks/like_for_like.py ARTIFACTS
"""

import argparse
from pathlib import Path

import numpy as np

from models.bundle.manifest import Bundle
from models.ranking.recommender import Recommender
from models.ranking.request import Query


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("artifacts", type=Path)
    parser.add_argument("--k", type=int, default=5)
    options = parser.parse_args()
    bundle = Bundle.current(options.artifacts)
    recommender = Recommender.load(bundle)
    shelves = {item.product_id: set(item.categories) for item in bundle.items() if item.categories}
    listed, by_chance = [], []
    for product, shelf in shelves.items():
        query = Query(0, k=options.k, strategy="similar", item_ids=[product])
        answer = recommender.recommend(query)
        listed += [bool(shelf.intersection(found.item.categories)) for found in answer.items]
        by_chance += [bool(shelf & other) for name, other in shelves.items() if name != product]
    print(
        f"{len(shelves)} seeds, top {options.k}: {np.mean(listed):.1%} share a category "
        f"with the seed, against {np.mean(by_chance):.1%} by chance"
    )


if __name__ == "__main__":
    main()
