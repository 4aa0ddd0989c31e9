"""One JSON object a line, on standard error."""

import json
import logging
import os
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

log = logging.getLogger("tandem")

# Workers share one pipe, which keeps a write whole only up to 4,096 bytes.
_LINES_IN_A_WRITE = 10


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = _line(record.created, record.levelname.lower(), record.getMessage())
        line.update(getattr(record, "fields", {}))
        if known := request_id.get():
            line["request_id"] = known
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


def write_many(message: str, each_fields: Sequence[Mapping[str, object]]) -> None:
    """Lines of up to 400 bytes at the level `info`, without the cost of `logging`'s records."""
    if not (each_fields and log.isEnabledFor(logging.INFO)):
        return
    shared = _line(time.time(), "info", message)
    lines = [json.dumps({**shared, **fields}) + "\n" for fields in each_fields]
    with suppress(OSError):  # as with `logging`, a full disk or a closed pipe stops nothing
        for start in range(0, len(lines), _LINES_IN_A_WRITE):
            sys.stderr.write("".join(lines[start : start + _LINES_IN_A_WRITE]))


def _line(created: float, level: str, message: str) -> dict[str, object]:
    moment = datetime.fromtimestamp(created, UTC).isoformat("T", "milliseconds")
    return {"time": moment, "level": level, "worker": os.getpid(), "message": message}


LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": f"{__name__}.JsonLines"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"uvicorn": {"level": "INFO"}, "tandem": {"level": "INFO"}},
}
