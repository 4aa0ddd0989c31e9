"""Choosing the text encoder by the catalogue's language."""

import re
from collections.abc import Container, Iterable

from models.algorithms.recformer.backbone import MULTILINGUAL, load_vocabulary
from models.data.dataset import TrainingData
from models.data.tables import Item
from models.nn.run import Run

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"

# Short Latin words are in any vocabulary by chance. In other scripts a short run is a whole word.
_WORD = re.compile(r"[^\W\d_]{4,}|[^\W\d_\u0000-\u024f]+")
_ENGLISH_SHARE = 0.5  # model names and abbreviations leave English catalogues well short of 1
_SAMPLE = 5000


def choose_encoder(data: TrainingData, run: Run) -> str:
    """The English encoder if it knows most of the titles' words, and else the multilingual one."""
    products = data.products[:: len(data.products) // _SAMPLE + 1]
    share = known_share(
        (variants[0] for variants in products if variants), load_vocabulary(ENGLISH)
    )
    kind, name = ("English", ENGLISH) if share >= _ENGLISH_SHARE else ("multilingual", MULTILINGUAL)
    run.note(
        f"recformer: {share:.0%} of the titles' words are English, so it uses the {kind} "
        f"encoder {name}. --encoder chooses another"
    )
    return name


def known_share(items: Iterable[Item], vocabulary: Container[str]) -> float:
    """Of the titles' words, apart from brands, which have no language. 1 if there are none."""
    words = []
    for item in items:
        text = (item.title or item.description or "").lower()
        words += _WORD.findall(text.replace(item.brand.lower(), " ") if item.brand else text)
    # The vocabulary holds single letters of many scripts, only to spell with.
    unknown = sum(not word.isascii() or word not in vocabulary for word in words)
    return 1 - unknown / max(len(words), 1)
