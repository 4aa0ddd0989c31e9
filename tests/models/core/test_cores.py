import subprocess
import sys

import pytest

from models.core.cores import usable_cores


@pytest.mark.parametrize(("limit", "expected"), [("max", 64), ("50000", 1), ("250000", 3)])
def test_a_containers_quota_caps_its_hosts_cores(tmp_path, monkeypatch, limit, expected):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    (tmp_path / "cpu.max").write_text(f"{limit} 100000\n")
    assert usable_cores(tmp_path) == expected


@pytest.mark.parametrize(("limit", "expected"), [(-1, 64), (50_000, 1), (250_000, 3)])
def test_a_quota_holds_under_cgroup_v1(tmp_path, monkeypatch, limit, expected):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    assert usable_cores(tmp_path) == 64
    (tmp_path / "cpu").mkdir()
    (tmp_path / "cpu/cpu.cfs_quota_us").write_text(f"{limit}\n")
    (tmp_path / "cpu/cpu.cfs_period_us").write_text("100000\n")
    assert usable_cores(tmp_path) == expected


@pytest.mark.parametrize("module", ["models.nn.run", "models.algorithms.eager.clustering"])
def test_openmp_starts_with_a_short_spin(monkeypatch, module):
    monkeypatch.delenv("GOMP_SPINCOUNT")
    monkeypatch.setenv("OMP_DISPLAY_ENV", "verbose")
    command = [sys.executable, "-c", f"import {module}"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    spins = {line.split("=")[1].strip() for line in report.splitlines() if "SPINCOUNT" in line}
    assert spins == {"'5000'"}
