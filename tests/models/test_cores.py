import pytest

from models.cores import usable_cores


@pytest.mark.parametrize(("limit", "expected"), [("max", 64), ("50000", 1), ("250000", 3)])
def test_a_containers_quota_caps_its_hosts_cores(tmp_path, monkeypatch, limit, expected):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    (tmp_path / "cpu.max").write_text(f"{limit} 100000\n")
    assert usable_cores(tmp_path) == expected
