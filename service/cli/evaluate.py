"""`tandem evaluate`."""

import json
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from models.bundle.manifest import Bundle
from models.core.errors import ConfigError
from models.data.readers.reading import read_ids
from service.cli import reading, training

_MAX_K = 499


def evaluate(
    events: reading.EventsOption = None,
    items: reading.ItemsOption = None,
    split: Annotated[
        str | None,
        typer.Option(metavar="last-event|last-purchase|time:DATE", help="What to hold out."),
    ] = None,
    test: Annotated[Path | None, typer.Option(metavar="FILE", help="Test on these events.")] = None,
    cold_items: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Ids, one a line, to treat as new.")
    ] = None,
    shuffle_ties: Annotated[
        bool, typer.Option("--shuffle-ties", help="Put events with equal times in random order.")
    ] = False,
    k: Annotated[str, typer.Option(metavar="K,...", help="The cut-offs.")] = "5,10,20",
    only: Annotated[
        str | None, typer.Option(metavar="NAME,...", help="Score only these models or strategies.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a page with plots.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Keep the bundle in this folder. It is never made active.")
    ] = None,
    models: training.ModelsOption = None,
    minutes: training.MinutesOption = None,
    seed: training.SeedOption = 0,
    config: training.ConfigOption = None,
    encoder: training.EncoderOption = None,
    device: training.DeviceOption = "auto",
    cache: training.CacheOption = None,
    column: reading.ColumnOption = None,
    event_type: reading.EventTypeOption = None,
    encoding: reading.EncodingOption = None,
    date_order: reading.DateOrderOption = None,
    decimal: reading.DecimalOption = None,
) -> None:
    """Hold events out, train on the rest, and score every model as it would be served."""
    cutoffs = _cutoffs(k)
    if events is None:
        raise ConfigError("evaluate needs --events.")
    if report and (report.is_dir() or not report.parent.is_dir()):
        raise ConfigError(f"--report {report}: name a file in a folder that exists.")
    started_at = time.time()
    run = training.start_run(seed, device, minutes)
    from models.evaluation import protocols
    from models.evaluation.report import render_report
    from models.evaluation.results import check_row_names, score_bundle
    from models.ranking.recommender import Recommender
    from models.training.pipeline import Job, train_bundle
    from models.training.settings import read_settings

    check_row_names(training.names_in(only))
    settings = read_settings(config, encoder)
    options = reading.read_options(column, event_type, encoding, date_order, decimal)
    read = reading.read_files(events, items, options)
    shop = read.shop
    if shuffle_ties:
        shop = replace(shop, events=protocols.shuffle_ties(shop.events, seed))
    tested = reading.read_files(test, items, options).shop.events if test else None
    protocol = protocols.choose_protocol(
        shop, split, tested, read_ids(cold_items) if cold_items else None
    )
    job = Job(
        protocols.training_shop(protocol, shop),
        settings.changed({"exclude_seen": protocol.exclude_seen}),
        training.names_in(models),
        protocol.holdout,
        cache,
        has_items_file=items is not None,
        item_fields=list(read.item_fields),
    )
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Bundle.open(train_bundle(job, out or Path(scratch), run).folder)
        training_seconds = round(time.time() - started_at)
        recommender = Recommender.load(bundle, threads=1)
        examples = protocols.examples_of(protocol, shop, seed)
        results = score_bundle(
            recommender, protocol, examples, max(*cutoffs, 10), training.names_in(only), run
        )

    summaries = [result.summary(cutoffs) for result in results]
    if as_json:
        training_record = bundle.manifest.model_dump(
            include={"seed", "seconds", "cut_stages", "notes", "blend", "validation"}
        )
        whole = {"protocol": protocol.name, "training_seconds": training_seconds, **training_record}
        print(json.dumps(whole | {"results": summaries}, indent=2))
    else:
        _print(summaries, protocol.name)
    if report:
        report.write_text(render_report(recommender, protocol.name, results), "utf-8")


def _cutoffs(listed: str) -> list[int]:
    parts = training.names_in(listed) or [""]
    if not all(part.isdecimal() and 1 <= int(part) <= _MAX_K for part in parts):
        raise ConfigError(f"--k {listed}: give numbers from 1 to {_MAX_K}, as in --k 5,10,20.")
    return sorted({int(part) for part in parts})


def _print(summaries: list[dict[str, Any]], protocol: str) -> None:
    """A table for each group of targets. Strategies answer another question, and stand apart."""
    from models.ranking.strategies import STRATEGIES

    tables: dict[tuple[str, str], list[list[str]]] = {}
    for summary in summaries:
        kind = "strategy" if summary["model"] in STRATEGIES else "model"
        means, margins = summary["metrics"], summary["margins"]
        cells = [f"{mean:.4f} ±{margins[metric]:.4f}" for metric, mean in means.items()]
        row = [summary["model"], f"{summary['users']:,}", *cells]
        tables.setdefault((kind, summary["targets"]), []).append(row)
    for (kind, group), rows in tables.items():
        where = ", on the last product's page" if kind == "strategy" else ""
        title = f"{protocol}, targets: {group}{where} (± spans a 95% interval)"
        training.print_table(title, [kind, "users", *summaries[0]["metrics"]], rows)
