"""The shop's documents as they would be if some unsaved ones were saved."""

from collections.abc import Mapping
from dataclasses import replace

from models.ranking.merchandising import Merchandising
from service.worker.shop_config import Json, ShopConfig, placement_of, rule_of
from service.worker.worker import Worker


async def drafted_config(
    worker: Worker, placements: Mapping[str, Json], rules: Mapping[str, Json]
) -> ShopConfig:
    """Each draft takes the place of the stored document with its name, if there is one."""
    if not worker.store.failure:
        await worker.documents.catch_up()  # another worker may have taken a save a moment ago
    config = worker.documents.config
    drafted = {name: placement_of(name, body) for name, body in placements.items()}
    config = replace(config, placements={**config.placements, **drafted})
    if not rules:  # then the stored ones stay compiled
        return config
    stored = config.merchandising.rules if config.merchandising else []
    kept = [rule for rule in stored if rule.name not in rules]
    added = [rule_of(name, body) for name, body in rules.items()]
    return replace(config, merchandising=Merchandising([*kept, *added]))
