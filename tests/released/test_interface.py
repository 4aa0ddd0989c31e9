"""Today's code offers every route, flag, setting, config key and metric that was released."""

import json

import pytest

from service.settings import Settings
from tests.released.fixtures import recorded, unpack_bundle
from tests.released.interface import commands, metrics, setting_values
from tests.released.schemas import inlined, openapi_breaks, schema_breaks
from tests.released.stores import serving, without_additions
from tests.service.calls import post, tandem


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    with serving(unpack_bundle("full", tmp_path_factory.mktemp("full"))) as client:
        yield client


def test_routes_and_fields(http):
    breaks = openapi_breaks(recorded("openapi"), http.get("/openapi.json").json())
    # A placement brings its own values for these, so the schema can name no one default.
    defaults = {"k": 10, "model": "auto", "merge": "sum"}
    field = "POST /recommend.body.application/json"
    assert breaks == [
        *(f"{field}.{name}: the default is no longer {v}" for name, v in defaults.items()),
        # That was wrong: an item whose change leaves this out keeps its stock.
        "POST /items.body.application/json.items[].in_stock: the default is no longer True",
        "GET /metrics 200.application/json: removed",  # it was declared, and never sent
    ]
    history = [item["item_id"] for item in post(http, "/trending", k=2)["items"]]
    left_out, spelt_out = (post(http, "/recommend", history=history, **v) for v in ({}, defaults))
    assert left_out["items"] == spelt_out["items"] and left_out["model"] == "auto"


def test_metrics(http):
    today = metrics(http)
    for name, old in recorded("metrics").items():
        assert name in today
        assert today[name]["type"] == old["type"], name
        for label, values in old["labels"].items():
            assert label in today[name]["labels"], name
            assert set(values) <= set(today[name]["labels"][label]), (name, label)


@pytest.mark.parametrize("command", recorded("commands"))
def test_commands_and_flags(command):
    released, today = recorded("commands")[command], commands()[command]
    assert [name for name in today if today[name]["required"] and name not in released] == []
    for name, old in released.items():
        assert name in today
        new = today[name]
        assert (new["default"], new["is_flag"]) == (old["default"], old["is_flag"]), name
        assert old["envvar"] in (None, new["envvar"]), name
        assert old["required"] or not new["required"], name
        assert new["multiple"] or not old["multiple"], name
        assert list(schema_breaks(_limits(old), _limits(new), name, is_input=True)) == []


def _limits(parameter):
    bounds = {key: parameter[key] for key in ("minimum", "maximum") if parameter[key] is not None}
    return bounds | {"enum": parameter["choices"]}


def test_settings_keep_their_defaults_and_limits():
    schemas = recorded("settings")["schema"], Settings.model_json_schema()
    old, new = (inlined(schema, schema) for schema in schemas)
    assert list(schema_breaks(old, new, "settings", is_input=True)) == []


def test_settings_are_read_from_the_same_variables(monkeypatch):
    released = recorded("settings")
    for variable, value in released["variables"].items():
        monkeypatch.setenv(variable, value)
    assert without_additions(setting_values(), released["values"]) == released["values"]


def train_with(keys, folder):
    """Train the cheapest model on three events. The whole config file is checked all the same."""
    config, events = folder / "config.toml", folder / "events.csv"
    config.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))
    events.write_text("user_id,item_id\nu-1,a\nu-1,b\nu-2,a\n")
    tandem("train", "--events", events, "--config", config, "--models", "rules", "--out", folder)


@pytest.mark.parametrize("choice", range(max(map(len, recorded("config-keys").values()))))
def test_config_keys_and_their_choices(choice, tmp_path):
    keys = {key: values[choice % len(values)] for key, values in recorded("config-keys").items()}
    train_with(keys, tmp_path)
    assert (tmp_path / "current").exists()


def test_a_key_that_is_gone_would_be_noticed(tmp_path):
    with pytest.raises(Exception, match=r"dymus\.no_such_key"):
        train_with({"dymus.no_such_key": 1}, tmp_path)
