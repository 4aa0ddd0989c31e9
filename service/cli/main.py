"""The entry point: registers the commands, and turns a user's mistake into one message."""

import sys

import typer

from models.errors import TandemError

app = typer.Typer(
    help="Recommendations for online shops.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def main() -> None:
    try:
        app()
    except TandemError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
