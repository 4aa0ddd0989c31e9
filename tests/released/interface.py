"""Describes the commands, settings and metrics of whichever Tandem is imported, as plain data."""

from collections import defaultdict
from pathlib import Path
from typing import Literal, get_args, get_origin

from prometheus_client.parser import text_string_to_metric_families
from pydantic import SecretStr
from typer.main import get_command

from service.cli.main import app
from service.settings import Settings
from tests.service.calls import every_list, post
from tests.service.servers import eventually

# Labels whose values are fixed words, which a dashboard or an alert may select by.
SELECTABLE_LABELS = ("kind", "lane", "le", "route", "stage")


def commands():
    """Each command's parameters, by flag or by position."""
    return dict(_walk("tandem", get_command(app)))


def _walk(name, command):
    parameters = {}
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    for parameter in command.params:
        spellings = [*parameter.opts, *parameter.secondary_opts]
        if parameter in arguments:
            spellings = [f"argument {arguments.index(parameter) + 1}"]
        parameters |= dict.fromkeys(spellings, _parameter(parameter))
    yield name, parameters
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from _walk(f"{name} {word}", subcommand)


def _parameter(parameter):
    default, annotation = parameter.default, parameter.type_descriptor.annotation
    return {
        "required": parameter.required,
        "default": str(default) if isinstance(default, Path) else default,
        "envvar": parameter.envvar,
        "is_flag": getattr(parameter, "is_flag", False),
        "multiple": parameter.multiple,
        "choices": list(get_args(annotation)) if get_origin(annotation) is Literal else [],
        "minimum": parameter.min,
        "maximum": parameter.max,
    }


def setting_values():
    """The settings that the environment gives, with secrets revealed."""
    settings = Settings()
    secrets = {k: v.get_secret_value() for k, v in settings if isinstance(v, SecretStr)}
    return settings.model_dump(mode="json") | secrets


def metrics(http):
    """Each series' type and labels, after requests that give every metric a sample."""
    product = post(http, "/trending")["items"][0]["item_id"]
    for path, body in every_list(http, product):
        post(http, path, **body)
    post(http, "/recommend", user_id="nobody", history=["no-such-item"])
    post(http, "/recommend", history=[product], explain=True, filter={"only_cold": True})
    eventually(lambda: "tandem_model_workers{" in http.get("/metrics").text)

    types, labels = {}, defaultdict(lambda: defaultdict(set))
    for family in text_string_to_metric_families(http.get("/metrics").text):
        for sample in family.samples:
            types[sample.name] = family.type
            for label, value in sample.labels.items():
                labels[sample.name][label].update([value] if label in SELECTABLE_LABELS else [])
    return {
        name: {"type": kind, "labels": {key: sorted(seen) for key, seen in labels[name].items()}}
        for name, kind in types.items()
        if not name.endswith("_created")  # the client library's own, and absent with many workers
    }
