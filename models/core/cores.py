"""How many cores this process may really use."""

import math
import os
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")


def usable_cores(cgroup: Path = CGROUP) -> int:
    """A container sees all of its host's cores, and is throttled if it runs past its quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = cgroup / "cpu.max"
    quota, period = limit.read_text("ascii").split() if limit.exists() else ("max", "1")
    return min(cores or 1, (cores or 1) if quota == "max" else math.ceil(int(quota) / int(period)))
