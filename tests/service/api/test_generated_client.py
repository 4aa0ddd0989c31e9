"""A shop's backend, written against the client that openapi-python-client makes from the spec."""

import importlib
import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from service.api.app import create_app
from service.settings import Settings
from tests.service.calls import in_process
from tests.service.servers import KEY


@pytest.fixture(scope="module")
def spec():
    return create_app(Settings()).openapi()


@pytest.fixture(scope="module")
def generated(spec, tmp_path_factory):
    """The client's package. The generator fails if it has to leave out any part of the spec."""
    path = os.pathsep.join([f"{sys.prefix}/client-generator/bin", os.environ["PATH"]])
    program = shutil.which("openapi-python-client", path=path)
    if program is None:
        pytest.skip("openapi-python-client is not installed; `make test` installs it")
    folder = tmp_path_factory.mktemp("client")
    (folder / "spec.json").write_text(json.dumps(spec))
    (folder / "config.json").write_text('{"post_hooks": []}')  # they only format the code
    command = [program, "generate", "--path", "spec.json", "--config", "config.json"]
    command += ["--meta", "none", "--output-path", "tandem_client", "--fail-on-warning"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        importlib.import_module("tandem_client.models")
        yield sys.modules["tandem_client"]


@pytest.fixture(scope="module")
def call(generated, artifacts, tmp_path_factory):
    """`call("events.add_events", body=...)` gives the parsed answer."""
    with in_process(artifacts, tmp_path_factory.mktemp("store"), secret_key=KEY) as http:
        client = generated.AuthenticatedClient("", KEY, raise_on_unexpected_status=True)
        client.set_httpx_client(http)

        def call(operation, *arguments, **named):
            module = importlib.import_module(f"tandem_client.api.{operation}")
            return module.sync_detailed(*arguments, client=client, **named).parsed

        yield call


def test_operations_have_plain_names_of_their_own(spec):
    names = [one["operationId"] for path in spec["paths"].values() for one in path.values()]
    assert len(set(names)) == len(names)
    assert [name for name in names if not re.fullmatch(r"[a-z4]+(_[a-z4]+){0,2}", name)] == []


def test_a_client_sends_only_what_it_is_given(generated):
    models = generated.models
    assert models.RecommendRequest().to_dict() == models.FilterBody().to_dict() == {}
    assert models.PageRequest(placements=["home"]).to_dict() == {"placements": ["home"]}


def test_a_change_of_price_does_not_restock(generated, call):
    change, batch = generated.models.ItemChange, generated.models.ItemBatch
    for fields in ({"title": "Mug", "in_stock": False}, {"price": 9.5}):
        call("catalogue.upsert_items", body=batch([change("mugs/red #1", **fields)]))
    item = call("catalogue.read_item", "mugs/red #1")
    assert (item.title, item.price, item.in_stock) == ("Mug", 9.5, False)


def test_from_a_list_to_a_sale_and_its_report(generated, call, products):
    models = generated.models
    placement = models.PlacementBody(strategy=models.StrategyName.SIMILAR, k=3)
    assert call("placements_and_merchandising.put_placement", "alike", body=placement).version
    request = models.PageRequest(["alike", models.PlacementRequest("home", k=2)], user_id="g-1")
    request.item_ids = [products[0]]
    alike, home = call("recommendations.page", body=request).lists
    assert (len(alike.items), len(home.items)) == (3, 2)

    about = {"user_id": "g-1", "item_id": alike.items[0].item_id}
    click = models.PostedEvent(
        **about, event_type="view", recommendation_id=alike.recommendation_id
    )
    sale = models.PostedEvent(**about, order_id="o-1", price=20)
    assert call("events.add_events", body=models.EventBatch([click, sale])).accepted == 2
    assert call("users.merge_users", body=models.MergeRequest("g-1", "u-1")).user_id == "u-1"
    events = call("users.read_user", "u-1").events
    assert [e.event_type for e in events] == [models.EventType.VIEW, models.EventType.PURCHASE]
    assert call("reports.report", placement="alike").total.revenue == 20

    refusal = call("recommendations.recommend", body=models.RecommendRequest(k=0))
    assert refusal.error.details[0].field == "k"


def test_every_read_is_parsed(generated, call, spec):
    for path, operations in spec["paths"].items():
        if "{" not in path and (read := operations.get("get")):
            group = read["tags"][0].lower().replace(" ", "_")
            answer = call(f"{group}.{read['operationId']}")
            assert answer and not isinstance(answer, generated.models.ErrorResponse), path
