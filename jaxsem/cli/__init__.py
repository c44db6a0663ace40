"""The command line: argument parsing and printing, nothing else."""

import os
import sys
import warnings
from typing import Annotated

import typer

import jaxsem

from ..core.errors import JaxsemError, LostContact
from . import studies, text
from .session import say

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for _command in (
    studies.sweep,
    text.count,
    text.analyze,
    text.embed,
    text.evaluate,
    text.query,
    studies.cspmi,
    studies.compare,
    studies.bench,
):
    app.command()(_command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"jaxsem {jaxsem.__version__}")
        raise typer.Exit


@app.callback()
def _jaxsem(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Why, and from which dimension on, king − man + woman ≈ queen.

    Example: jaxsem sweep
    """


def main(arguments: list[str] | None = None) -> None:
    # A console that cannot show a user's word, or a σ, should not end the run.
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
        try:
            app(arguments, prog_name="jaxsem")
        except JaxsemError as error:
            say(f"Error: {error}")
            if isinstance(error, LostContact):
                # JAX's exit handler would wait a minute for the lost process, and then abort.
                os._exit(2)
            sys.exit(2)
