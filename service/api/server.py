"""Starts the worker processes, after checking whatever a user could have got wrong."""

import asyncio
import gc
import multiprocessing
import os
import secrets
import signal
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from threadpoolctl import threadpool_limits

from models.bundle.manifest import Bundle
from models.core.cores import usable_cores
from models.core.errors import ConfigError
from service.api.connections import SERVER_OPTIONS
from service.api.loopback import is_loopback
from service.logs import LOGGING
from service.settings import Settings, read_settings
from service.store.store import Store


def run(artifacts: Path, host: str, port: int, workers: int) -> None:
    settings = read_settings(artifacts)
    check_address(settings, host, port)
    Bundle.current(artifacts)
    asyncio.run(_check_store(settings))

    # Workers read their settings from the environment that they inherit.
    os.environ["TANDEM_ARTIFACTS"] = str(artifacts)
    if settings.public and settings.signing_secret is None:
        os.environ["TANDEM_TOKEN_SECRET"] = secrets.token_hex(32)
    workers = workers or usable_cores()
    os.environ.setdefault("TANDEM_THREADS", "2" if usable_cores() >= 2 * workers else "1")
    # uvicorn raises the signal again after its shutdown, which would skip the clean-up below.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with tempfile.TemporaryDirectory(prefix="tandem-metrics-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        uvicorn.run(
            f"{__name__}:start_worker",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            lifespan="on",
            log_config=LOGGING,
            access_log=False,  # its paths hold user ids
            timeout_graceful_shutdown=10,
            timeout_worker_healthcheck=30,
            **SERVER_OPTIONS,
        )


def start_worker() -> FastAPI:
    # Not before now: prometheus_client looks for its folder when it is first imported.
    from service.api.app import create_app

    threadpool_limits(1)
    # Ranking gives up the interpreter at every array operation, and must get it back promptly.
    sys.setswitchinterval(0.0002)
    gc.set_threshold(20_000, 10, 100)  # requests make few cycles, and each collection stalls them
    # Each arrival would else pre-empt ranking, which under overload costs more than its refusal.
    with suppress(AttributeError, OSError):  # not every kernel has or allows this policy
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    if parent := multiprocessing.parent_process():
        threading.Thread(target=_stop_with, args=[parent], daemon=True).start()
    return create_app(read_settings())


def _stop_with(parent: BaseProcess) -> None:
    """Workers that outlived a killed supervisor would keep the port from its successor."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


def check_address(settings: Settings, host: str, port: int) -> None:
    if settings.secret_key is None and not is_loopback(host):
        raise ConfigError(
            f"--host {host} is reachable from other machines, which needs TANDEM_SECRET_KEY; "
            "make one with `openssl rand -hex 32`"
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise ConfigError(
            f"cannot listen on {host}:{port}: {error.strerror}; choose another --host or --port"
        ) from None


async def _check_store(settings: Settings) -> None:
    await (await Store.open(settings)).aclose()
