"""The image's own install and start commands, run in a new environment without an engine."""

import json
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from threading import Event

import httpx
import pytest
import yaml

from tests.docker.proxy import REPLICAS, proxy_for
from tests.service.calls import bearer, history, ids
from tests.service.servers import RedisServer, Server, environment, eventually, free_port

pytestmark = pytest.mark.docker
ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "docker/Dockerfile").read_text()
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def instruction(name):
    return json.loads(re.search(rf"^{name} .*?(\[.*\])$", DOCKERFILE, re.M)[1])


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Only what the Dockerfile copies is there, and the source is gone before anything runs."""
    source, prefix = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("opt")
    build, final = DOCKERFILE.split("FROM ")[1:]
    for *names, _ in map(str.split, re.findall(r"^COPY (.*)", build, re.M)):
        for name in names:
            copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
            copy(ROOT / name, source / Path(name).name)
    *install, _ = re.search(r"^RUN (.*)", build, re.M)[1].split()
    subprocess.run([*install, prefix], cwd=source, check=True)
    shutil.rmtree(source)
    for script in re.findall(r"docker/\S+\.sh", final):
        shutil.copy(ROOT / script, prefix / "bin")
    return prefix / "bin"


def test_the_stack_trains_serves_and_survives_a_replicas_restart(installed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("artifacts", "secrets", "data"):
        Path(name).mkdir()
    with ExitStack() as stack:
        options = SERVICES["redis"]["command"].split()[1:]
        redis, port = stack.enter_context(RedisServer(tmp_path / "redis", *options)), free_port()
        env = {
            "PATH": f"{installed}:{os.defpath}",
            "SECRETS_FOLDER": "secrets",
            "DATA_FOLDER": "data",
            "TANDEM_ARTIFACTS": "artifacts",
            "TANDEM_STORE_URL": redis.url,
            "TANDEM_PORT": str(port),
        }

        def run(command):
            return subprocess.run(command, env=environment(env)).returncode

        assert run(instruction("ENTRYPOINT") + SERVICES["trainer"]["command"]) == 0
        first = [
            Path(name).read_text() for name in ("artifacts/current", "secrets/TANDEM_SECRET_KEY")
        ]
        assert run(instruction("ENTRYPOINT") + SERVICES["trainer"]["command"]) == 0
        assert first[0] == Path("artifacts/current").read_text()
        assert run(instruction("HEALTHCHECK")) != 0

        replicas = [Server("", env | {"TANDEM_HOST": a}, host=a, port=port) for a in REPLICAS]
        for replica in replicas:
            replica.command = instruction("ENTRYPOINT") + instruction("CMD")
            stack.enter_context(replica)
        assert run(instruction("HEALTHCHECK")) == 0
        url = stack.enter_context(proxy_for(port)).url
        http = httpx.Client(base_url=url, headers=bearer(first[1].strip()), trust_env=False)
        assert http.post("/recommend", headers={"Authorization": ""}).status_code == 401
        user = Path("artifacts/generated-events.csv").read_text().splitlines()[1].split(",")[0]
        assert history(http, user) and "playground.js" in http.get("/").text

        done = Event()

        def read():
            while not done.is_set():
                assert len(ids(http, "/recommend", user_id=user)) == 10

        with ThreadPoolExecutor(3) as pool:
            readers = [pool.submit(read) for _ in range(3)]
            try:
                eventually(lambda: all('"/recommend"' in replica.log for replica in replicas))
                replicas[0].process.terminate()
                assert replicas[0].process.wait(30) == 0
                replicas[0].start()
                eventually(lambda: '"/recommend"' in replicas[0].log)
            finally:
                done.set()
            for reader in readers:
                reader.result()
