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
from safetensors.numpy import load_file
from threadpoolctl import threadpool_limits

from models.algorithms import registry
from models.algorithms.baskets import train as baskets
from models.algorithms.recformer.scorer import VECTORS
from models.algorithms.recformer.text import describe
from models.bundle import manifest as bundle
from models.bundle.manifest import Bundle, Manifest
from models.core.errors import ConfigError, DataError
from models.data.dataset import TrainingData
from models.data.tables import EVENT_TYPES, ITEM_SCHEMA, PURCHASE, Shop
from models.evaluation.examples import validation_figures
from models.nn.run import OutOfTimeError, Run
from models.ranking.blend import PROPOSERS, Blend
from models.ranking.popularity import Popularity
from models.ranking.recommender import Recommender
from models.ranking.words import WordIndex
from models.training import promotion_gate as contest
from models.training.blending import fit_blend
from models.training.cache import StageCache
from models.training.observations import observe
from models.training.prepare import Holdout, Prepared, prepare
from models.training.selection import EFFORT, choose_models
from models.training.settings import TrainSettings

_ABANDONED_AFTER = 7 * 86_400
_CLOSING_EFFORT = 8  # the blend, the refits and the exports, on the scale of EFFORT
_REPORTED_SHARE, _MAX_REPORTED = 0.15, 1500


@dataclass(frozen=True)
class Job:
    shop: Shop
    settings: TrainSettings = field(default_factory=TrainSettings)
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
            job.shop, run.seed, job.holdout, job.settings.exclude_seen, unseen_after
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
        has_words = self._write_catalogue()
        self._train_models(names)
        manifest.models = ["auto", *self.inputs, "popular"]

        started = time.monotonic()
        with threadpool_limits(1, "blas"):
            self._fit_ranker(has_words, run.share(0.55))
        manifest.seconds["blend"] = time.monotonic() - started
        if job.champion:
            self._refit_models(self.data.contestant, run.share(0.4))
            sides = [
                Recommender.load(side, 1) for side in (Bundle(self.folder, manifest), job.champion)
            ]
            run.note(f"auto: {contest.require_no_worse(sides[0], sides[1], self.data.contest)}")
        self._refit_models(self.data.complete, run)

        kept = {*self.inputs, "blend", "baskets", "exclude_seen"}
        manifest.settings = job.settings.model_dump(
            mode="json", include=kept, exclude={"recformer": {"encoder", "shape"}}
        )
        manifest.notes, manifest.cut_stages = run.notes, run.cut_stages
        manifest.seconds = {stage: round(s, 1) for stage, s in manifest.seconds.items()}
        return manifest

    def _write_catalogue(self) -> bool:
        """Also says whether the products have any words to compare."""
        self.job.shop.items.write_parquet(self.folder / bundle.ITEMS)
        products = pl.DataFrame({"product_id": self.data.product_ids})
        products.write_parquet(self.folder / bundle.PRODUCTS)
        attributes = self.job.settings.recformer.attributes
        descriptions = [describe(variants, attributes) for variants in self.data.fitting.products]
        if any(descriptions):
            WordIndex.of_descriptions(descriptions).save(self.folder)
        elif not len(self.data.complete.log):
            raise DataError(
                "The items have no text and there are no events: nothing to learn from."
            )
        return any(descriptions)

    def _train_models(self, names: list[str]) -> None:
        data, settings = self.data.fitting, self.job.settings
        for position, name in enumerate(names):
            later = sum(EFFORT[other] for other in names[position:]) + _CLOSING_EFFORT
            run, config = self.run.share(EFFORT[name] / later), getattr(settings, name)
            inputs = (
                f"{self.manifest.fingerprint} {self.job.holdout} {data.exclude_seen} {run.seed}"
            )
            inputs += config.model_dump_json() + self.inputs.get("recformer", "") * (
                name == "eager"
            )
            work = partial(self._train_one, name, data, run)
            try:
                self.manifest.seconds[name] = self.cache.fill(self.folder / name, inputs, work, run)
            except OutOfTimeError as error:
                run.cut(f"{name} (all of it: {error})")
                continue
            self.inputs[name] = inputs
            if name == "recformer":
                data = replace(data, text_vectors=load_file(self.folder / name / VECTORS)["items"])

    def _train_one(self, name: str, data: TrainingData, run: Run) -> None:
        trainer = registry.trainer(name)
        trainer.train(data, getattr(self.job.settings, name), run, self.folder / name)
        trainer.compile(self.folder / name)

    def _fit_ranker(self, has_words: bool, run: Run) -> None:
        data, settings, log = self.data.fitting, self.job.settings.blend, self.data.fitting.log
        id_models = [name for name in self.inputs if name != "recformer"]
        Blend.fixed([name for name in id_models if name in PROPOSERS]).save(self.folder)
        # To the ranker, a hidden product has no events: no model's score of it is used.
        shown = ~(data.hidden[log.rows] & has_words)
        Popularity.of_events(log.users[shown], log.rows[shown], log.times[shown], data.size).save(
            self.folder
        )
        recommender = Recommender.load(Bundle(self.folder, self.manifest), threads=1)

        reported = min(int(len(data.validation) * _REPORTED_SHARE), _MAX_REPORTED)
        learnt = data.validation[: len(data.validation) - reported]
        seen = observe(recommender, learnt[: settings.cases], data.exclude_seen, run.share(0.6))
        blend, self.manifest.blend = fit_blend(seen, id_models, settings, run.share(0.6))
        blend.save(self.folder)

        popularity = Popularity.of_events(log.users, log.rows, log.times, data.size)
        sources = replace(recommender.sources, popularity=popularity)
        recommender = replace(recommender, sources=sources, blend=blend)
        cases = data.validation[len(learnt) :]
        self.manifest.validation = validation_figures(recommender, cases, run)

    def _refit_models(self, data: TrainingData, whole: Run) -> None:
        Popularity.of_events(data.log.users, data.log.rows, data.log.times, data.size).save(
            self.folder
        )
        if data.log.in_order.any():
            baskets.train(data, self.job.settings.baskets, self.folder / "baskets")
        # Recformer has no weights for single products that later events could outdate.
        names = [
            name for name in self.inputs if name != "recformer" and self.data.fitting.validation
        ]
        for position, name in enumerate(names):
            run = whole.share(1 / (len(names) - position + 1))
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
