"""The command line: argument parsing and printing, nothing else."""

import atexit
import gc
import os
import sys
import warnings
from contextlib import suppress
from typing import Annotated

import typer

import jaxsem

from ..errors import JaxsemError, LostContact
from ..studies import COMMANDS
from .commands import as_function
from .console import say, tolerant_streams
from .flags import RefusesRepeats

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for _name, _command in COMMANDS.items():
    app.command(_name, help=_command.summary, cls=RefusesRepeats)(as_function(_command))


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
    # Imports and tracing make many objects that last. Searching them for cycles, again and again and once
    # more at exit, is wasted time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
        try:
            with tolerant_streams():
                app(arguments, prog_name="jaxsem")
        except JaxsemError as error:
            with suppress(OSError):
                say(f"Error: {error}")
            if isinstance(error, LostContact):
                # JAX's exit handler would wait a minute for the lost process, and then abort.
                os._exit(2)
            sys.exit(2)
