import os
import subprocess
import sys
from pathlib import Path

from service.api import metrics_files

USE_EVERY_KIND = """
from service.api.metrics_files import reserve_space
reserve_space()
from service.metrics import Metrics
metrics = Metrics()
metrics.queue_depth.labels("quick").set(1)
for route in range(40):
    for status in range(12):
        metrics.requests.labels(f"/some/long/route/{route}", status).observe(1)
print(metrics.render().decode())
"""


def test_every_page_that_a_worker_maps_is_already_on_the_disk(tmp_path):
    env = os.environ | {metrics_files.FOLDER_VARIABLE: str(tmp_path)}
    text = subprocess.check_output([sys.executable, "-c", USE_EVERY_KIND], env=env, text=True)
    assert 'tandem_queue_depth{lane="quick"} 1.0' in text
    sizes = {path.stem.rpartition("_")[0]: path.stat().st_size for path in tmp_path.iterdir()}
    assert sizes == metrics_files.SIZES


def test_on_a_full_disk_a_worker_keeps_its_metrics_in_memory(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv(metrics_files.FOLDER_VARIABLE, str(tmp_path))
    Path(tmp_path, f"counter_{os.getpid()}.db").symlink_to("/dev/full")
    metrics_files.reserve_space()
    assert metrics_files.FOLDER_VARIABLE not in os.environ
    assert "No space left" in caplog.text and not list(tmp_path.iterdir())
