"""The report on reading a file: which column became what, and what became of every row."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class FileAccount:
    """The report on one file. `rows` is `used` plus the sum of `skipped`."""

    path: Path
    role: str  # "events" or "items"
    layout: str  # "CSV", "Shopify products", ...
    rows: int
    used: int = 0
    columns: dict[str, str] = field(default_factory=dict)  # field: where it came from
    unused_columns: list[str] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)  # reason: rows
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # what may be misread, and its flag

    def __str__(self) -> str:
        lines = [f"{self.path} ({self.layout}): {self.used:,} {self.role} from {self.rows:,} rows"]
        width = max(map(len, self.columns), default=0)
        lines += [f"  {name:<{width}} <- {source}" for name, source in self.columns.items()]
        if self.unused_columns:
            lines.append(f"  not used: {few(self.unused_columns, 12)}")
        lines += [f"  skipped {rows:,}: {reason}" for reason, rows in self.skipped.most_common()]
        lines += [f"  note: {note}" for note in self.notes]
        lines += [f"  warning: {warning}" for warning in self.warnings]
        return "\n".join(map(printable, lines))


@dataclass(frozen=True)
class Account:
    """The reports on both files, as the commands print them."""

    events: FileAccount | None = None
    items: FileAccount | None = None

    def __str__(self) -> str:
        return "\n".join(str(file) for file in (self.items, self.events) if file)


def few(names: list[str], limit: int = 3) -> str:
    """The first names of a list that may be long."""
    shown = ", ".join(name[:60] for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def printable(line: str) -> str:
    """Control characters from a file must not reach the terminal."""
    return "".join(char if char.isprintable() else " " for char in line)
