"""Puts the routes, the guards and the live shop together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from service.api.access import Access
from service.api.errors import declared, handle_errors
from service.api.guard import RequestGuardMiddleware
from service.api.request_log import RequestLogMiddleware
from service.api.routes import events, items, recommendations, status, users
from service.metrics import Metrics
from service.settings import Settings
from service.worker.lifecycle import running_worker

STATIC = Path(__file__).parents[1] / "static"


def create_app(settings: Settings) -> FastAPI:
    metrics = Metrics()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, object]]:
        async with running_worker(settings, metrics) as worker:
            yield {"worker": worker}

    app = FastAPI(
        title="Tandem",
        summary="Recommendations for online shops.",
        version=version("tandem-rec"),
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.access = Access(settings)
    handle_errors(app)

    refusals = declared(400, 401, 403, 413, 415, 422, 429, 503)
    for group in (recommendations, events, items, users, status):
        app.include_router(group.router, responses=refusals)
    app.include_router(status.open_router)
    app.mount("/static", StaticFiles(directory=STATIC, check_dir=False))

    @app.get("/", include_in_schema=False)
    async def playground() -> FileResponse:
        return FileResponse(STATIC / "index.html")

    app.add_middleware(RequestGuardMiddleware, settings)
    app.add_middleware(
        CORSMiddleware,
        allow_origins=settings.cors_origins,
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["Authorization"],
        expose_headers=["Retry-After", "X-Request-ID"],
        max_age=7200,
    )
    app.add_middleware(RequestLogMiddleware, metrics, settings.log_requests)
    return app
