"""This module makes the flags of each command from its signature and its docstring.

Values stay text for the options' own parsers. A flag that is not given is None and is left out, so that the
default, or a study file's value, applies.
"""

import inspect
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer
from typer.core import TyperCommand

from ..core.options import REQUIRED, Option, Record, as_record, options_of
from ..core.parsing import whole_from
from ..errors import require
from .metavars import METAVARS, is_switch, wrapped_metavar

OPPOSITES = {"float64": "float32", "summary_only": "all-trials", "fold_case": "keep-case"}
OPPOSITES |= {"bias": "no-bias", "tied": "separate"}
ONLY_IN_PYTHON = ("perturb", "measure", "trial", "progress")
# These take any number of words, are given once for each value, or take four words.
FORMS: dict[str, object] = {
    **dict.fromkeys(["source", "corpus", "folders"], list[Path]),
    **dict.fromkeys(["vary", "similarity", "concept"], list[str]),
    "words": tuple[str, str, str, str],
}
PANELS = {"CountingOptions": "Counting", "TrainingOptions": "Training"}
PANELS |= dict.fromkeys(["Ensemble", "ModelParameters", "Perturbations"], "Model")
PANELS |= dict.fromkeys(["OutputOptions", "RunOptions", "ShardOptions", "Invocation"], "Running")


@dataclass(frozen=True)
class Invocation:
    """These options say how a process joins a multi-host job.

    Args:
        distributed: Join a multi-host job, as under Slurm or on a TPU pod.
        coordinator: HOST:PORT of process 0. The port is not authenticated, so use a trusted network.
        processes: How many processes the job has.
        process_id: This process's number, counted from 0.
    """

    distributed: bool = False
    coordinator: str | None = None
    processes: Annotated[int | None, whole_from(1, 2**31)] = None
    process_id: Annotated[int | None, whole_from(0, 2**31)] = None

    def join(self) -> None:
        from ..system import hosts

        if self != Invocation():
            hosts.join(self.coordinator, self.processes, self.process_id)


def function_of(command: str) -> Callable[..., object]:
    return getattr(import_module(f"jaxsem.studies.{command}"), command)


def default_out(command: str) -> str | None:
    """Unlike a function in Python, most commands save their result without being asked."""
    others = {"count": "counts.npz", "embed": "vectors.txt", "evaluate": None, "report": None}
    return others.get(command, f"results/{command}")


def flags_of(command: str) -> list[Option]:
    """Return the options of a command, with the help and the default that the command line has."""
    options = options_of(function_of(command)) | (
        options_of(Invocation) if command in ("sweep", "count", "compare") else {}
    )
    if command in ("evaluate", "bench"):
        options["json"] = Option("json", bool, False, "Print JSON instead of the table.", False, "", False)
    return [
        option._replace(
            help=re.sub(r" In Python, .*", "", option.help),
            default=default_out(command) if name == "out" else option.default,
            is_positional=option.is_positional and name != "questions",
        )
        for name, option in options.items()
        if name not in ONLY_IN_PYTHON
    ]


def spelling(option: Option) -> str:
    opposite = OPPOSITES.get(option.name)
    return f"--{option.name.replace('_', '-')}" + f"/--{opposite}" * bool(opposite)


def shown_default(option: Option) -> str | None:
    """Return the default as text, or None where it goes without saying or the help explains it."""
    if option.default is None or "Default: " in option.help:
        return None
    if isinstance(option.default, bool):
        return (
            spelling(option).replace("--", "").split("/")[not option.default]
            if option.name in OPPOSITES
            else None
        )
    values = option.default if isinstance(option.default, tuple) else (option.default,)
    return ",".join(f"{value:g}" if isinstance(value, float) else str(as_record(value)) for value in values)


def _parameter(option: Option) -> inspect.Parameter:
    """Return the option as Typer wants it in a signature."""
    name = option.name
    if option.is_positional:
        default = ... if option.default is REQUIRED else None
        declaration = typer.Argument(
            default, help=option.help, metavar=METAVARS.get(name), show_default=False
        )
    else:
        declaration = typer.Option(
            None,
            spelling(option),
            help=option.help,
            show_default=shown_default(option) or False,
            rich_help_panel=PANELS.get(option.group),
            metavar=None if is_switch(option) else wrapped_metavar(option),
        )
    annotation = FORMS.get(name, bool if is_switch(option) else str) | None  # type: ignore[operator]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=declaration, annotation=annotation)


def as_function(command: str, run: Callable[[str, Record], None]) -> Callable[..., None]:
    """Return a function with the signature from which Typer makes the command."""

    def function(**flags: object) -> None:
        run(command, {name: value for name, value in flags.items() if value not in (None, [])})

    parameters = list(map(_parameter, flags_of(command)))
    vars(function)["__signature__"] = inspect.Signature(parameters)
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return function


class RefusesRepeats(TyperCommand):
    def parse_args(self, ctx: typer.Context, args: list[str]) -> list[str]:  # type: ignore[override]
        _, _, met = self.make_parser(ctx).parse_args(list(args))
        single = ["/".join(option.opts + option.secondary_opts) for option in met if not option.multiple]
        for flag, times in Counter(single).items():
            require(
                times == 1, f"{flag} is given {times} times. Give it once, with commas between any values."
            )
        return super().parse_args(ctx, args)
