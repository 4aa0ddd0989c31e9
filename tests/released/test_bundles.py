"""Released bundles open on today's code, and give the lists that they gave."""

import pytest

from tests.released.fixtures import BUNDLES, recorded, unpack_bundle
from tests.released.lists import changed_lists
from tests.released.stores import serving
from tests.service.calls import ids, post
from tests.service.servers import eventually

WIDGETS = ("/similar", "/bought-together", "/trending")
MODELS = (
    *("auto", "popular", "rules", "recformer", "eager"),
    *("s3rec", "member", "dymus", "dymus_plus"),
)


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    with serving(unpack_bundle("full", tmp_path_factory.mktemp("full"))) as http:
        yield http


def assert_unchanged(http, goldens):
    assert goldens
    changes = changed_lists(http, goldens)
    assert not changes, "\n".join([f"{len(changes)} of {len(goldens)} lists differ", *changes[:5]])


@pytest.mark.parametrize("model", MODELS)
def test_each_model_recommends_as_it_did(full, model):
    recommended = [golden for golden in recorded("lists-full") if golden["path"] == "/recommend"]
    assert_unchanged(full, [golden for golden in recommended if golden["model"] == model])


@pytest.mark.parametrize("path", WIDGETS)
def test_each_widget_lists_what_it_did(full, path):
    assert_unchanged(full, [golden for golden in recorded("lists-full") if golden["path"] == path])


def test_long_lists_are_full(full):
    """Their order is not held: in 185e438 it came from a candidate pool that grew with `k`."""
    for golden in recorded("lists-full-k100"):
        assert len(set(ids(full, golden["path"], **golden["body"]))) == 100, golden["body"]


@pytest.mark.parametrize("name", [name for name in BUNDLES if name != "full"])
def test_a_shop_without_text_or_events_lists_what_it_did(name, tmp_path):
    with serving(unpack_bundle(name, tmp_path)) as http:
        assert_unchanged(http, recorded(f"lists-{name}"))

        # And it learns from live events, without training again.
        seed = ids(http, "/trending", k=1)[0]
        unlikely = ids(http, "/recommend", history=[seed], k=40)[-1]
        orders = [
            {"user_id": f"u{n}", "item_id": item, "event_type": "purchase", "order_id": f"o{n}"}
            for n in range(40)
            for item in (seed, unlikely)
        ]
        post(http, "/events", events=orders)
        eventually(lambda: unlikely in ids(http, "/recommend", history=[seed], k=3))
        assert unlikely in ids(http, "/bought-together", item_ids=[seed], k=3)
