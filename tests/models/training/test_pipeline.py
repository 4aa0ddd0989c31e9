"""Whole runs on unusual shops. Most train rules alone, since exporting a network takes seconds."""

import numpy as np
import polars as pl
import pytest
from safetensors.numpy import load_file

from models.algorithms import registry
from models.algorithms.registry import MODELS
from models.core.errors import ConfigError, DataError
from models.data.tables import Item, Shop, table_from_items
from models.evaluation import protocols
from models.ranking.recommender import Recommender
from models.ranking.request import Entry, Query
from models.training.pipeline import Job, train_bundle
from models.training.prepare import prepare
from models.training.selection import choose_models
from models.training.settings import default_settings
from tests.models.planted import events_table, family_of, planted_shop
from tests.tiny import quiet_run, tiny_settings

SHOP = planted_shop(users=400, families=20)


def trained(folder, shop, models=("rules",), run=None, **fields):
    return Recommender.load(
        train_bundle(Job(shop, models=models, **fields), folder, run or quiet_run())
    )


def bare(events):
    return Shop(events, table_from_items(map(Item, events["item_id"].unique(maintain_order=True))))


def test_items_alone_give_a_text_recommender(tmp_path, encoder):
    titles = ["red wool scarf", "steel kettle", "blue wool scarf", "steel kettle"]
    shop = Shop(events_table([]), table_from_items(Item(str(i), t) for i, t in enumerate(titles)))
    recommender = trained(tmp_path, shop, None, settings=tiny_settings(encoder))
    assert recommender.models == ["auto", "recformer", "popular"]
    items = recommender.recommend(Query(0, [Entry("0")])).items
    assert (items[0].item.item_id, items[0].source, len(items)) == ("2", "recformer", 3)


def test_events_alone_give_a_catalogue_of_bare_ids(tmp_path):
    events = events_table([(f"u{u}", item) for u in range(3) for item in ("007", "7", "NA", "1e5")])
    recommender = trained(tmp_path, bare(events))
    items = recommender.recommend(Query(0, [Entry("007")])).items
    assert [r.item.item_id for r in items] == ["7", "NA", "1e5"]
    assert recommender.text is None
    assert recommender.bundle.manifest.notes == [
        "auto: uses fixed weights, because fitting its ranker takes 200 usable held-out examples, "
        "and there are 0"
    ]


def test_nothing_to_learn_from_is_an_error_that_leaves_nothing_behind(tmp_path):
    with pytest.raises(DataError, match="no text and there are no events"):
        trained(tmp_path, Shop(events_table([]), table_from_items([Item("a")])), None)
    assert not list(tmp_path.iterdir())


def test_the_bundle_knows_the_latest_events_and_no_user(tmp_path):
    now = SHOP.events["timestamp"].max() + 1000
    latest = events_table([(f"shopper-{u}", "new10", "purchase", now) for u in range(3, 400, 20)])
    recommender = trained(tmp_path, Shop(pl.concat([SHOP.events, latest]), SHOP.items))
    items = recommender.recommend(Query(0, [Entry("p3-1")], 10, "rules")).items
    assert ("new10", "rules", False) in [(r.item.item_id, r.source, r.is_cold) for r in items]
    for path in filter(lambda p: p.is_file(), recommender.bundle.folder.rglob("*")):
        text = (
            pl.read_parquet(path).write_json().encode()
            if path.suffix == ".parquet"
            else path.read_bytes()
        )
        assert b"shopper-" not in text


def test_with_no_time_at_all_the_cuts_are_named_and_the_bundle_answers(tmp_path, encoder):
    recommender = trained(
        tmp_path,
        SHOP,
        ["rules", "recformer"],
        quiet_run(deadline=0),
        settings=tiny_settings(encoder),
    )
    manifest = recommender.bundle.manifest
    assert any(stage.startswith("recformer (not trained") for stage in manifest.cut_stages)
    assert manifest.notes == [
        "auto: uses fixed weights, because time ran out before its ranker could be fitted"
    ]
    assert {metrics["cases"] for metrics in manifest.validation.values()} == {100}
    items = recommender.recommend(Query(0, [Entry("p3-1")], 3)).items
    assert [family_of(r.item.item_id) for r in items] == [3] * 3


def test_a_model_that_the_data_cannot_feed_is_left_out_or_refused():
    data, run = prepare(bare(events_table([("u", "a"), ("u", "b")]))).fitting, quiet_run()
    chosen = choose_models(None, data, default_settings(), run)
    assert [name for name in chosen if MODELS[name].selectable] == ["rules", "eager", "popular"]
    # Nothing is said of tfidf and baskets, which a shop cannot ask for.
    assert [note.partition(", so ")[2] for note in run.notes] == [
        "recformer is skipped",
        "s3rec is skipped",
        "member and dymus are skipped",
    ]
    with pytest.raises(ConfigError, match="--models dymus: "):
        choose_models(["dymus"], data, default_settings(), run)


def export_once_for_equal_weights(monkeypatch, trainer):
    """Exporting takes most of a tiny training's time."""
    export, graphs = trainer.export_graph, {}

    def cached(owner, function, inputs, path):
        key = path.name, *(t.detach().numpy().tobytes() for t in owner.state_dict().values())
        if key not in graphs:
            export(owner, function, inputs, path)
            graphs[key] = path.read_bytes()
        path.write_bytes(graphs[key])

    monkeypatch.setattr(trainer, "export_graph", cached)


def test_changing_the_test_events_changes_no_learned_array(tmp_path, encoder, monkeypatch):
    last = pl.col("timestamp") == pl.col("timestamp").max().over("user_id")
    altered = SHOP.events.with_columns(
        item_id=pl.when(last).then(pl.lit("new0")).otherwise("item_id")
    )
    steps = {"max_steps": 3}
    settings = tiny_settings(encoder).changed(
        {"eager": {"behavior": steps, "generation": steps, "refit": steps}}
    )
    export_once_for_equal_weights(monkeypatch, registry.trainer("recformer"))
    learned = []
    for events in (SHOP.events, altered):
        shop = Shop(events, SHOP.items)
        protocol = protocols.choose_protocol(shop, "last-event", None, None)
        job = Job(protocols.training_shop(protocol, shop), settings, ["eager"], protocol.holdout)
        folder = train_bundle(job, tmp_path, quiet_run()).folder
        files = sorted(folder.rglob("*.safetensors"))
        learned.append(
            {
                (p.parent != folder and p.parent.name, p.name, k): v
                for p in files
                for k, v in load_file(p).items()
            }
        )
    assert learned[0]["ranking", "weights.safetensors", "output"].size
    np.testing.assert_equal(*learned)
