"""Flags that the commands around the store share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_ARTIFACTS = Path("artifacts")
ArtifactsOption = Annotated[
    Path,
    typer.Option(
        envvar="TANDEM_ARTIFACTS", metavar="FOLDER", help="Holds the bundles and the default store."
    ),
]
