"""`--cache` serves a model only while its data, settings and code are the same."""

import sys
from types import SimpleNamespace

import pytest

from models.algorithms import registry
from models.data.tables import Shop
from models.training import fingerprints
from models.training.pipeline import Job, train_bundle
from models.training.settings import default_settings
from tests.models.planted import planted_shop
from tests.tiny import quiet_run


def test_the_cache_serves_only_the_same_inputs(tmp_path, monkeypatch):
    shop, calls = planted_shop(users=30, families=3), []
    train, read = registry.trainer("rules").train, fingerprints.Path.read_bytes
    monkeypatch.setattr(registry.trainer("rules"), "train", lambda *a: calls.append(1) or train(*a))

    def trains_rules(shop=shop, **fields):
        calls.clear()
        job = Job(shop, models=["rules"], cache=tmp_path / "cache", **fields)
        checksums.append(train_bundle(job, tmp_path, quiet_run()).manifest.checksums)
        return bool(calls)

    def with_a_new_line_in(*files):
        def edited(path):
            return read(path) + b"\nCHANGED = 1" * path.as_posix().endswith(files)

        monkeypatch.setattr(fingerprints.Path, "read_bytes", edited)

    checksums = []
    assert trains_rules()
    with_a_new_line_in("eager/network.py", "baskets/train.py", "ranking/pipeline.py")
    assert not trains_rules() and checksums[0] == checksums[1]
    assert trains_rules(Shop(shop.events[1:], shop.items))
    assert trains_rules(settings=default_settings().changed({"rules": {"decay": 1}}))
    with_a_new_line_in("cooccurrence/tables.py")
    assert trains_rules()


@pytest.mark.parametrize(
    ("file", "text", "changes"),
    [
        ("train.py", "from toy import layers\nRATE = 2", True),
        ("sizes.py", "WIDTH = 2", True),
        ("sizes.py", "WIDTH = 1  # a comment", False),
        ("serving.py", "THREADS = 2", False),
    ],
)
def test_code_counts_if_the_trainer_imports_it(tmp_path, monkeypatch, file, text, changes):
    sources = {
        "train.py": "from toy import layers",
        "layers.py": "import numpy\nfrom toy.sizes import WIDTH",
        "sizes.py": "WIDTH = 1",
        "serving.py": "THREADS = 1",
    }
    for name, source in sources.items():
        (tmp_path / name).write_text(source)
    monkeypatch.setitem(sys.modules, "toy", SimpleNamespace(__path__=[tmp_path]))
    before = fingerprints.of_code("toy.train")
    (tmp_path / file).write_text(text)
    assert (fingerprints.of_code("toy.train") != before) == changes
