"""The flags and the output that `train`, `evaluate` and `demo` share."""

import math
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from models.bundle.manifest import Manifest
from models.core.errors import ConfigError

if TYPE_CHECKING:
    from models.nn.run import Run

ModelsOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME,...", help="The models to train. Default: all that the data can feed."
    ),
]
MinutesOption = Annotated[
    float | None, typer.Option(help="Finish within this time, cutting stages short if need be.")
]
SeedOption = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Seeds every random choice.")]
ConfigOption = Annotated[
    Path | None, typer.Option(metavar="FILE.toml", help="Settings that differ from the defaults.")
]
EncoderOption = Annotated[
    str | None,
    typer.Option(metavar="NAME|FOLDER", envvar="TANDEM_ENCODER", help="A BERT-type text encoder."),
]
DeviceOption = Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="Where to train.")]
CacheOption = Annotated[
    Path | None,
    typer.Option(metavar="FOLDER", help="Reuse models whose data and settings have not changed."),
]


def start_run(seed: int, device: str, minutes: float | None) -> "Run":
    if minutes is not None and not minutes > 0:
        raise ConfigError(f"--minutes {minutes}: give a number above zero.")
    deadline = time.monotonic() + 60 * (minutes or math.inf)
    from models.nn.run import Run, choose_device, keep_to_usable_cores

    keep_to_usable_cores()
    return Run(seed, choose_device(device), deadline)


def names_in(listed: str | None) -> list[str] | None:
    return [name.strip() for name in (listed or "").lower().split(",") if name.strip()] or None


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*header, title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    Console(width=200, markup=False).print(table)


def print_validation(manifest: Manifest) -> None:
    if manifest.validation:
        metrics = ("recall@10", "ndcg@10", "mrr@10")
        rows = [
            [model, *(f"{figures[metric]:.4f}" for metric in metrics), f"{figures['cases']:,.0f}"]
            for model, figures in manifest.validation.items()
        ]
        print_table("On held-out events", ["model", *metrics, "users"], rows)
    else:
        print("There are too few events to hold any out, so there are no validation figures.")
    for model, verdict in manifest.blend.items():
        print(f"auto and {model}: {verdict}")
    if manifest.cut_stages:
        print(f"Cut short to keep to --minutes: {'; '.join(manifest.cut_stages)}")
