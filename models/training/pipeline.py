"""From a shop's tables to a bundle.

The models train without the validation events, the ranker learns from those events, and then the
models catch up on them, so the ranker is fitted honestly and the bundle knows the latest events.
"""

import hashlib
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from models.algorithms import registry
from models.algorithms.popularity.model import POPULAR
from models.algorithms.popularity.scorer import Popularity
from models.algorithms.registry import AUTO, MODELS
from models.bundle import manifest as bundle
from models.bundle.manifest import Bundle, Manifest
from models.core.errors import ConfigError, DataError
from models.data.dataset import TrainingData
from models.data.splits import Holdout
from models.data.tables import EVENT_TYPES, ITEM_SCHEMA, PURCHASE, Shop
from models.evaluation.examples import validation_figures
from models.nn.run import OutOfTimeError, Run
from models.ranking.ranker.network import LearnedRanker
from models.ranking.recommender import Recommender
from models.training import promotion_gate as contest
from models.training.cache import StageCache
from models.training.prepare import Prepared, prepare
from models.training.ranker_dataset import build_ranker_dataset
from models.training.ranker_fit import fit_ranker
from models.training.selection import choose_models
from models.training.settings import TrainSettings, default_settings

_ABANDONED_AFTER = 7 * 86_400
_CLOSING_EFFORT = 8  # the blend, the refits and the exports, on the scale of a model's cost
_REFIT_SHARE = 0.6  # of the time that is left; the rest is for exporting the graphs
_REPORTED_SHARE, _MAX_REPORTED = 0.15, 1500


@dataclass(frozen=True)
class Job:
    shop: Shop
    settings: TrainSettings = field(default_factory=default_settings)
    models: Sequence[str] | None = None
    holdout: Holdout = "auto"
    cache: Path | None = None
    started_at: float = field(default_factory=time.time)
    has_items_file: bool = True
    item_fields: Sequence[str] = tuple(ITEM_SCHEMA)
    from_store: bool = False
    champion: Bundle | None = None  # training raises NotBetterError unless it does as well as this


def train_bundle(job: Job, artifacts: Path, run: Run) -> Bundle:
    """Write a new bundle under `artifacts`, without making it the active one."""
    if job.shop.items.is_empty():
        raise DataError("There are no items and no events to train on.")
    version = bundle.new_version(job.started_at)
    draft = artifacts / f"{bundle.DRAFT}{version}"
    try:
        draft.mkdir(parents=True)
    except OSError as error:
        raise ConfigError(f"--out {artifacts}: {error.strerror}. Choose another folder.") from error
    for old in artifacts.glob(f"{bundle.DRAFT}*"):
        if time.time() - old.stat().st_mtime > _ABANDONED_AFTER:
            shutil.rmtree(old, ignore_errors=True)
    try:
        return bundle.seal(draft, _Draft(job, draft, version, run).fill())
    finally:
        shutil.rmtree(draft, ignore_errors=True)


class _Draft:
    def __init__(self, job: Job, folder: Path, version: str, run: Run) -> None:
        self.job, self.folder, self.run = job, folder, run
        unseen_after = job.champion.manifest.events_until if job.champion else None
        self.data: Prepared = prepare(
            job.shop,
            run.seed,
            job.holdout,
            job.settings.exclude_seen,
            unseen_after,
            job.settings.text_attributes,
        )
        if job.champion:
            contest.require_enough(self.data.contest)
        self.cache = StageCache(None if job.champion else job.cache)
        self.inputs: dict[str, str] = {}  # for each trained model, all that it depends on
        log = self.data.complete.log
        usual_type = np.bincount(log.types).argmax() if len(log) else PURCHASE
        self.manifest = Manifest(
            version=version,
            started_at=job.started_at,
            events_until=float(log.times.max(initial=0.0)),
            seed=run.seed,
            fingerprint=_fingerprint(job.shop),
            settings={},
            has_items_file=job.has_items_file,
            item_fields=list(job.item_fields),
            from_store=job.from_store,
            has_times=bool(log.times.any()),
            exclude_seen=self.data.fitting.exclude_seen,
            bare_event_type=EVENT_TYPES[usual_type],
            models=[],
        )

    def fill(self) -> Manifest:
        job, run, manifest = self.job, self.run, self.manifest
        names = choose_models(job.models, self.data.fitting, job.settings, run)
        self._write_catalogue()
        self._train_models(names)
        manifest.folders = {name: name for name in self.inputs}
        manifest.models = [AUTO, *(name for name in self.inputs if MODELS[name].selectable)]

        started = time.monotonic()
        with threadpool_limits(1, "blas"):
            self._fit_ranker(run.share(0.55))
        manifest.seconds["blend"] = time.monotonic() - started
        if job.champion:
            self._refit_models(self.data.contestant, run.share(0.4))
            sides = [
                Recommender.load(side, 1) for side in (Bundle(self.folder, manifest), job.champion)
            ]
            run.note(f"auto: {contest.require_no_worse(sides[0], sides[1], self.data.contest)}")
        self._refit_models(self.data.complete, run)

        kept = {*self.inputs, "blend", "exclude_seen"}
        manifest.settings = job.settings.model_dump(
            mode="json", include=kept, exclude={name: {"encoder", "shape"} for name in self.inputs}
        )
        manifest.notes, manifest.cut_stages = run.notes, run.cut_stages
        manifest.seconds = {stage: round(s, 1) for stage, s in manifest.seconds.items()}
        return manifest

    def _write_catalogue(self) -> None:
        self.job.shop.items.write_parquet(self.folder / bundle.ITEMS)
        products = pl.DataFrame({"product_id": self.data.product_ids})
        products.write_parquet(self.folder / bundle.PRODUCTS)
        if not any(self.data.fitting.descriptions) and not len(self.data.complete.log):
            raise DataError(
                "The items have no text and there are no events: nothing to learn from."
            )

    def _train_models(self, names: list[str]) -> None:
        settings = self.job.settings
        for position, name in enumerate(names):
            model, data = MODELS[name], self.data.fitting
            later = sum(MODELS[other].cost for other in names[position:]) + _CLOSING_EFFORT
            run = self.run.share(model.cost / later)
            inputs = (
                f"{self.manifest.fingerprint} {self.job.holdout} {data.exclude_seen} {run.seed}"
            )
            inputs += f" {data.text_attributes} {settings.of(name).model_dump_json()}"
            for other in filter(self.inputs.__contains__, model.depends_on):
                data = replace(data, **registry.trainer(other).outputs(self.folder / other))
                inputs += self.inputs[other]
            work = partial(self._train_one, name, data, run)
            try:
                self.manifest.seconds[name] = self.cache.fill(self.folder / name, inputs, work, run)
            except OutOfTimeError as error:
                run.cut(f"{name} (all of it: {error})")
                continue
            self.inputs[name] = inputs

    def _train_one(self, name: str, data: TrainingData, run: Run) -> None:
        trainer = registry.trainer(name)
        trainer.train(data, self.job.settings.of(name), run, self.folder / name)
        trainer.compile(self.folder / name)

    def _fit_ranker(self, run: Run) -> None:
        data, settings, log = self.data.fitting, self.job.settings.blend, self.data.fitting.log
        models = [name for name in self.inputs if MODELS[name].reads == "history"]
        LearnedRanker.fixed([name for name in models if MODELS[name].retrieves]).save(self.folder)
        recommender = Recommender.load(Bundle(self.folder, self.manifest), threads=1)

        # To the ranker, a hidden product has no events: no model's score of it is used.
        shown = ~(data.hidden[log.rows] & (recommender.text is not None))
        counts = Popularity.of_events(
            log.users[shown], log.rows[shown], log.times[shown], data.size
        )
        hiding = replace(
            recommender, loaded=recommender.loaded.with_scorers({POPULAR.name: counts})
        )

        reported = min(int(len(data.validation) * _REPORTED_SHARE), _MAX_REPORTED)
        learnt = data.validation[: len(data.validation) - reported]
        dataset = build_ranker_dataset(hiding, learnt[: settings.cases], run.share(0.6))
        ranker, self.manifest.blend = fit_ranker(dataset, models, settings, run.share(0.6))
        ranker.save(self.folder)
        examples = data.validation[len(learnt) :]
        self.manifest.validation = validation_figures(
            replace(recommender, ranker=ranker), examples, run
        )

    def _refit_models(self, data: TrainingData, whole: Run) -> None:
        if len(data.log) == len(self.data.fitting.log):
            return
        # A text model has no weights for single products that later events could outdate.
        names = [name for name in self.inputs if MODELS[name].reads != "text"]
        for position, name in enumerate(names):
            later = sum(MODELS[other].cost for other in names[position:])
            run = whole.share(_REFIT_SHARE * MODELS[name].cost / later)
            work = partial(self._refit_one, name, data, run)
            seconds = self.cache.fill(self.folder / name, self.inputs[name] + "refit", work, run)
            self.manifest.seconds[f"{name} refit"] = seconds

    def _refit_one(self, name: str, data: TrainingData, run: Run) -> None:
        trainer = registry.trainer(name)
        trainer.refit(data, run, self.folder / name)
        trainer.compile(self.folder / name)


def _fingerprint(shop: Shop) -> str:
    digest = hashlib.sha256()
    for table in (shop.events, shop.items):
        digest.update(table.hash_rows().to_numpy().tobytes())
    return digest.hexdigest()[:16]
