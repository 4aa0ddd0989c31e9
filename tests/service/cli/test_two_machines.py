"""`tandem train` under torchrun, in two network namespaces."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from models.bundle.manifest import Bundle
from models.data.writing import write_events, write_items
from tests.models.planted import planted_shop

UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
NETWORKS = ("eager", "s3rec", "member")  # the others take most of a minute to export
SETTINGS = """
[eager]
width = 16
dropout = 0.1
behavior = { epochs = 4, learning_rate = 0.02, warmup_steps = 0 }
generation = { epochs = 2, learning_rate = 0.01, warmup_steps = 0 }
refit.epochs = 1

[s3rec]
width = 16
dropout = 0.1
pretraining.epochs = 1
schedule = { epochs = 8, learning_rate = 0.02, warmup_steps = 0 }
refit.epochs = 1

[member]
schedule.max_steps = 30

[blend]
cases = 100
"""


def test_networks_learn_with_a_machine_that_has_none_of_the_files(tmp_path):
    if not shutil.which("ip") or subprocess.run([*UNSHARE, "true"]).returncode:
        pytest.skip("needs iproute2, and the right to make namespaces")
    leader, assistant = tmp_path / "0", tmp_path / "1"
    leader.mkdir()
    assistant.mkdir()
    shop = planted_shop(users=600, families=40)
    write_events(shop.events, leader / "events.csv")
    write_items(shop.items.with_columns(title=pl.lit(None, pl.String)), leader / "items.csv")
    (leader / "settings.toml").write_text(SETTINGS)
    command = "tandem train --events events.csv --items items.csv --column title="
    command += f" --config settings.toml --models {','.join(NETWORKS)} --out artifacts"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    ended = subprocess.run(
        [*UNSHARE, "sh", Path(__file__).with_name("two_machines.sh"), *command.split()],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "OMP_NUM_THREADS": "1"},
        timeout=400,
    )

    outputs = [(folder / "output.txt").read_text() for folder in (leader, assistant)]
    assert ended.returncode == 0, "\n".join(outputs)
    assert "Training in 2 processes" in outputs[0]
    assert [path.name for path in assistant.iterdir()] == ["output.txt"]
    figures = Bundle.current(leader / "artifacts").manifest.validation
    recalls = {name: figures[name]["recall@10"] for name in (*NETWORKS, "popular")}
    assert recalls.pop("popular") < 0.15 and min(recalls.values()) > 0.5, recalls
