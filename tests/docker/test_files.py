"""The deployment files, against their schemas and against the files that they name."""

import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

pytestmark = pytest.mark.docker
ROOT = Path(__file__).parents[2]


def test_compose_is_valid_names_real_files_and_publishes_only_the_proxy():
    command = ["docker-compose", "--profile", "retrain", "--profile", "load-test", "config", "-q"]
    subprocess.run(command, cwd=ROOT, check=True)
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    mounts = [mount for service in services.values() for mount in service["volumes"]]
    named = [mount.partition(":")[0] for mount in mounts if mount.startswith("./")]
    named += [service["build"]["dockerfile"] for service in services.values() if "build" in service]
    assert named and all((ROOT / name).is_file() for name in named)
    assert [name for name, service in services.items() if "ports" in service] == ["proxy"]


def test_the_kubernetes_manifests_match_the_schema():
    folder = ROOT / "docker/kubernetes"
    files = yaml.safe_load((folder / "kustomization.yaml").read_text())["resources"]
    resources = [r for name in files for r in yaml.safe_load_all((folder / name).read_text())]
    for resource in resources:
        kubernetes_validate.validate(resource, "1.34", strict=True)
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(resources[0] | {"misspelt": 1}, "1.34", strict=True)
