"""`tandem serve`."""

from typing import Annotated

import typer

from service.cli.options import DEFAULT_ARTIFACTS, ArtifactsOption


def serve(
    artifacts: ArtifactsOption = DEFAULT_ARTIFACTS,
    host: Annotated[
        str, typer.Option(envvar="TANDEM_HOST", help="Beyond loopback needs TANDEM_SECRET_KEY.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(envvar="TANDEM_PORT", min=1, max=65535)] = 8000,
    workers: Annotated[
        int, typer.Option(envvar="TANDEM_WORKERS", min=0, help="Processes; 0 is one for each core.")
    ] = 1,
) -> None:
    """Answer requests with the active bundle."""
    from service.api import server  # slow to import, and other commands do without it

    server.run(artifacts, host, port, workers)
