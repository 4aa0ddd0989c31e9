"""The folder through which the workers of one server share their metrics.

prometheus_client maps sparse files into memory, and on a full disk the first write to a new page
kills the process with SIGBUS. So each worker fills its files before the library maps them.
"""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

log = logging.getLogger("tandem")

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
# Bytes for each kind of file. A series takes under 200, and a histogram has 15 for each label set.
SIZES = {
    "histogram": 2 << 20,
    "counter": 1 << 18,
    "gauge_livesum": 1 << 19,
    "gauge_livemax": 1 << 16,
}


@contextmanager
def shared_folder() -> Iterator[None]:
    """Make the folder, and name it in the environment that the workers inherit."""
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="tandem-metrics-"))
            os.environ[FOLDER_VARIABLE] = folder
        except OSError as error:
            _do_without(error)
        yield


def reserve_space() -> None:
    """Call this in each worker, before prometheus_client is imported."""
    if not (folder := os.environ.get(FOLDER_VARIABLE)):
        return
    files = {Path(folder, f"{kind}_{os.getpid()}.db"): size for kind, size in SIZES.items()}
    try:
        for path, size in files.items():
            with path.open("ab") as file:  # an earlier worker may have had the same process id
                file.write(bytes(max(size - file.tell(), 0)))
    except OSError as error:
        for path in files:
            path.unlink(missing_ok=True)
        _do_without(error)


def _do_without(error: OSError) -> None:
    os.environ.pop(FOLDER_VARIABLE, None)
    log.warning("Metrics are not shared between workers, since TMPDIR takes no files: %s", error)
