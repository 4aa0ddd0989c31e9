from dataclasses import replace

import pytest

from models.bundle.manifest import USED
from models.core.errors import ModelUnavailableError
from models.ranking.request import Entry, Query


def test_a_model_that_the_bundle_lacks_is_refused_with_those_it_has(planted):
    manifest = planted.bundle.manifest.model_copy(update={"models": ["auto", "rules"]})
    smaller = replace(planted, bundle=replace(planted.bundle, manifest=manifest))
    with pytest.raises(ModelUnavailableError, match="It has: auto, rules"):
        smaller.recommend(Query(0, model="eager"))


@pytest.mark.parametrize(
    ("rule", "shown"), [("all", set()), ("purchased", {"p3-1"}), ("none", {"p3-1", "p3-2"})]
)
def test_seen_products_are_left_out_by_the_rule(planted, rule, shown):
    history = [Entry("p3-1", "view"), Entry("p3-2", "purchase")]
    items = planted.recommend(Query(0, history, 500, "rules", exclude_seen=rule)).items
    assert {r.item.item_id for r in items if r.source == "repeat"} == shown


def test_streams_say_which_decoders_proposed_a_product(planted):
    query = Query(0, [Entry("p20-1"), Entry("p20-2")], model="eager", merge="confidence")
    items = planted.recommend(query).items
    assert next(r for r in items if not r.is_cold).streams == ("behavior", "semantic")
    assert all(bool(r.streams) == (r.source == "eager") for r in items)


def test_the_manifest_says_which_models_auto_reads_and_why(planted):
    verdicts = planted.bundle.manifest.blend
    assert set(verdicts) == set(planted.loaded.reading("history"))
    assert {m for m, verdict in verdicts.items() if verdict.startswith(USED)} == set(
        planted.ranker.models
    )
    assert len(planted.ranker.weights["output"]) > 0
