"""`tandem models`, and retraining that promotes only what is no worse."""

import json
import shutil

import polars as pl
import pytest

from models.bundle.manifest import Bundle, current_version, seal
from models.bundle.versions import versions
from models.core.errors import BundleError
from models.data.writing import write_events, write_items
from models.ranking.recommender import Recommender
from models.ranking.request import Entry, Query
from tests.models.planted import START, events_table, member, planted_shop
from tests.service.calls import tandem


@pytest.fixture
def folder(artifacts, tmp_path):
    """Bundles a to d, of which none is active."""
    bundle = Bundle.current(artifacts)
    for version in "abcd":
        draft = shutil.copytree(bundle.folder, tmp_path / ".draft")
        seal(draft, bundle.manifest.model_copy(update={"version": version}))
    return tmp_path


def models(folder, *arguments):
    tandem("models", *arguments, "--artifacts", folder)
    return current_version(folder)


def test_rollback_undoes_promotions_one_at_a_time(folder):
    assert [models(folder, "promote", version) for version in "bdda"] == list("bdda")
    assert [models(folder, "rollback") for _ in range(2)] == list("db")
    with pytest.raises(BundleError, match="no bundle that was active before"):
        models(folder, "rollback")


def test_a_damaged_or_unknown_bundle_is_never_promoted(folder, capsys):
    models(folder, "promote", "a")
    (folder / "b/eager/tables.safetensors").write_bytes(b"torn")
    (folder / "c/manifest.json").write_text("{")
    for version, cause in [("b", "checksum"), ("c", "cannot be read"), ("../a", "has no bundle")]:
        with pytest.raises(BundleError, match=cause):
            models(folder, "promote", version)
    assert models(folder, "list") == "a"
    rows = {line.split()[0]: line for line in capsys.readouterr().out.splitlines() if line.strip()}
    assert "active" in rows["a"] and "damaged" in rows["c"] and "eager" in rows["d"]


def test_prune_keeps_the_newest_the_active_and_its_rollback(folder):
    for version in "cab":
        models(folder, "promote", version)
    (folder / "store.db").touch()
    models(folder, "prune", "--keep", 1)
    assert versions(folder) == list("abd") and (folder / "store.db").exists()
    assert models(folder, "rollback") == "a"


def test_upgrade_rebuilds_every_derived_file_and_changes_no_answer(folder, products):
    def answers():
        recommender = Recommender.load(Bundle.current(folder))
        history = [Entry(item) for item in products[:3]]
        return [recommender.recommend(Query(0, history, model=m)) for m in recommender.models]

    models(folder, "promote", "a")
    before, manifest = answers(), folder / "a/manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"graphs": 0}))
    for path in [*folder.glob("a/*/*.onnx"), *folder.glob("a/*/tables.safetensors")]:
        path.unlink()
    with pytest.raises(BundleError, match="tandem models upgrade a"):
        answers()
    assert models(folder, "upgrade") != "a"
    assert answers() == before


def test_retraining_promotes_only_what_is_no_worse_on_events_that_neither_saw(tmp_path, capsys):
    shop = planted_shop(users=600, families=60)

    def retrain(events):
        write_events(events, tmp_path / "events.parquet")
        write_items(shop.items, tmp_path / "items.parquet")
        files = ["--events", tmp_path / "events.parquet", "--items", tmp_path / "items.parquet"]
        before = current_version(tmp_path)
        tandem("train", *files, "--models", "rules", "--out", tmp_path, "--if-no-worse")
        return current_version(tmp_path) != before, capsys.readouterr().out

    def newcomers(shift, users=600):
        """They buy from one family, and then from the family that is `shift` further on."""
        rows = [
            (f"later-{user}", member((user + step * shift) % 59 + 1, user % 3 + 3 * step))
            for user in range(users)
            for step in range(2)
        ]
        return events_table([(*row, "purchase", START + 1e6 + i) for i, row in enumerate(rows)])

    assert retrain(shop.events)[0]
    promoted, output = retrain(pl.concat([shop.events, newcomers(0, users=30)]))
    assert not promoted and "there are 30" in output

    scrambled = shop.events.with_columns(pl.col("item_id").shuffle(seed=0))
    promoted, output = retrain(pl.concat([scrambled, newcomers(0)]))
    assert not promoted and "against the active" in output and len(versions(tmp_path)) == 1

    assert retrain(pl.concat([shop.events, newcomers(7, users=3000)]))[0]
    bundle = Bundle.current(tmp_path)
    assert Recommender.load(bundle).loaded.popularity.counts.sum() == len(shop.events) + 6000
    assert "against the active" in bundle.manifest.notes[-1]
