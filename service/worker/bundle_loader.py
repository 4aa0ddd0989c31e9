"""Loads the bundle that `artifacts/current` names, at the start and after each promotion."""

import asyncio
import gc
import logging
import time

from models.bundle.manifest import Bundle, current_version
from service.metrics import Metrics
from service.settings import Settings
from service.store.backend import StoreUnavailableError
from service.store.records import FIELDS
from service.store.store import Store
from service.worker.catalogue_sync import CatalogueSync
from service.worker.serving import ActiveBundle, Serving

log = logging.getLogger("tandem")

RETRY_AFTER = 30  # seconds; a refused bundle may have been promoted before its copy was complete


class BundleLoader:
    """Swaps in a promoted bundle between two requests, or refuses it and keeps the old one."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        active: ActiveBundle,
        sync: CatalogueSync,
        metrics: Metrics,
    ) -> None:
        self._settings = settings
        self._store = store
        self._active = active
        self._sync = sync
        self._metrics = metrics
        self._refused: tuple[str | None, float] = (None, 0)

    async def follow_promotions(self) -> None:
        version = await asyncio.to_thread(current_version, self._settings.artifacts)
        served = self._active.serving.version
        refused, retry_at = self._refused
        if version in (None, served) or not self._sync.store_is_up:
            return
        if version == refused and time.monotonic() < retry_at:
            return
        try:
            await self.adopt(await asyncio.to_thread(load, self._settings))
        except StoreUnavailableError:
            raise
        except Exception as error:
            self._refused = (version, time.monotonic() + RETRY_AFTER)
            self._metrics.refused_bundles.inc()
            log.error("Refused bundle %s, and kept %s: %s", version, served, error)

    async def adopt(self, serving: Serving) -> None:
        """Join a loaded bundle's items to the store, and serve it with the live catalogue."""
        manifest = serving.bundle.manifest
        await self._store.items.join_bundle(
            await asyncio.to_thread(serving.bundle.items),
            manifest.item_fields if manifest.has_items_file else FIELDS,
            manifest.started_at,
            inferred=not manifest.has_items_file,
        )
        await self._sync.activate(serving)
        # A full collection walks the whole catalogue, and would stall requests for that long.
        gc.unfreeze()
        gc.collect()
        gc.freeze()
        log.info("Serving bundle %s", serving.version)


def load(settings: Settings) -> Serving:
    serving = Serving(Bundle.current(settings.artifacts), settings.threads or 1)
    serving.recommender.warm(time.time())
    return serving
