"""How many cores this process may really use."""

import math
import os
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")


def usable_cores(cgroup: Path = CGROUP) -> int:
    """A container sees all of its host's cores, and is throttled if it runs past its quota."""
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(visible or 1, _cpu_quota(cgroup)))


def _cpu_quota(cgroup: Path) -> float:
    """The cores' worth of time that the control group allows, under cgroup v2 or v1."""
    if (cgroup / "cpu.max").exists():
        quota, period = (cgroup / "cpu.max").read_text("ascii").split()
    elif (cgroup / "cpu/cpu.cfs_quota_us").exists():
        quota = (cgroup / "cpu/cpu.cfs_quota_us").read_text("ascii").strip()
        period = (cgroup / "cpu/cpu.cfs_period_us").read_text("ascii")
    else:
        return math.inf
    unlimited = quota in ("max", "-1")
    return math.inf if unlimited else int(quota) / int(period)
