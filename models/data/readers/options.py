"""The reading options, which settle what a file leaves ambiguous."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from models.data.tables import SentType

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]


@dataclass(frozen=True)
class ReadOptions:
    # Field to column name; an empty name means "none". `events.item_id` binds one file only.
    columns: Mapping[str, str] = field(default_factory=dict)
    # The shop's own event names; None ignores a name.
    event_types: Mapping[str, SentType | None] = field(default_factory=dict)
    encoding: str = "utf-8-sig"
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    email_key: str | None = field(default=None, repr=False)
    # True if the user ids will be stored, in which case e-mail addresses need `email_key`.
    stores_users: bool = False
