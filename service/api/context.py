"""What routes take from the worker and from the URL."""

from typing import Annotated

from fastapi import Depends, Path, Request
from starlette.convertors import PathConvertor, register_url_convertor

from service.api.schemas.common import MAX_ID
from service.worker.worker import Worker


class _IdConvertor(PathConvertor):
    """An id may hold any character, but Starlette's path converter stops at a line break."""

    regex = "(?s:.+)"


register_url_convertor("id", _IdConvertor())


async def _worker(request: Request) -> Worker:
    worker: Worker = request.state.worker
    return worker


CurrentWorker = Annotated[Worker, Depends(_worker)]
PathId = Annotated[str, Path(min_length=1, max_length=MAX_ID, description="Percent-encoded.")]
