"""How a worker ranks, queues and logs."""

from typing import Literal

from pydantic import (
    Field,
)

from models.data.history import SeenRule
from models.data.tables import EventType
from service.settings.base import BaseGroup


class WorkerSettings(BaseGroup):
    # How many of a user's newest events a recommendation reads.
    history_length: int = Field(default=1000, gt=0)

    # What exclude_seen "auto" means; "auto" here leaves it to training.
    exclude_seen: SeenRule | Literal["auto"] = "auto"
    # The type of a history entry that has none; "auto" leaves it to training.
    bare_event_type: EventType | Literal["auto"] = "auto"

    # With 2, a worker runs EAGER's decoders side by side. Unset, it follows the cores per worker.
    threads: int | None = Field(default=None, ge=1, le=2)
    # The requests that a worker holds for ranking; more get a 503.
    queue_size: int = Field(default=64, gt=0)
    # A request that has waited this many seconds for its turn gets a 503.
    queue_deadline: float = Field(default=0.5, gt=0)
    # Logs one line for each request.
    log_requests: bool = True
