"""Flags, made from the declarations of options.

Values stay text for the options' own parsers. A flag that is not given is None and is left out, so that the
default, or a study file's value, applies.
"""

import inspect
from collections import Counter
from pathlib import Path

import typer
from typer.core import TyperCommand

from ..core.options import REQUIRED, Option, Options
from ..core.parsing import switch, text, whole_from
from ..errors import require


class JobOptions(Options, panel="Running"):
    """How a process joins a multi-host job."""

    distributed: Option[bool, bool] = Option(
        switch, "Join a multi-host job, as under Slurm or on a TPU pod.", False, flag="--distributed"
    )
    coordinator: Option[str, str | None] = Option(
        text, "HOST:PORT of process 0. The port is not authenticated, so use it only on a trusted network."
    )
    processes: Option[int, int | None] = Option(whole_from(1, 2**31), "How many processes the job has.")
    process_id: Option[int, int | None] = Option(
        whole_from(0, 2**31), "This process's number, counted from 0."
    )


class JsonOptions(Options):
    json: Option[bool, bool] = Option(switch, "Print JSON in place of the table.", False, flag="--json")


def is_argument(option: Option[object, object]) -> bool:
    return not option.kw_only and option.flag is True


def spelling(name: str, option: Option[object, object]) -> str:
    return option.flag if isinstance(option.flag, str) else f"--{name.replace('_', '-')}"


def shown_default(command: str, option: Option[object, object]) -> str | bool:
    if shown := option.shown or option.flag_default:
        return shown.format(command=command)
    values = option.default if isinstance(option.default, tuple) else (option.default,)
    if any(value is None or isinstance(value, bool) for value in values):
        return False
    return ",".join(f"{value:g}" if isinstance(value, float) else str(value) for value in values)


def parameter(command: str, name: str, option: Option[object, object]) -> inspect.Parameter:
    """The option as Typer wants it in a signature."""
    annotation: object = str | None
    if is_argument(option):
        annotation = list[Path] | None if option.words < 0 else annotation
        default = ... if option.default is REQUIRED else None
        declaration = typer.Argument(default, help=option.help, metavar=option.metavar, show_default=False)
    else:
        if option.parse is switch:
            annotation = bool | None
        elif option.repeats:
            annotation = list[str] | None
        elif option.words > 1:
            annotation = tuple[(str,) * option.words] | None  # type: ignore[misc]
        declaration = typer.Option(
            None,
            spelling(name, option),
            help=option.help,
            show_default=shown_default(command, option),
            rich_help_panel=option.panel,
            metavar=option.metavar or (None if option.parse is switch else "VALUE"),
        )
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=declaration, annotation=annotation)


class RefusesRepeats(TyperCommand):
    def parse_args(self, ctx: typer.Context, args: list[str]) -> list[str]:  # type: ignore[override]
        _, _, met = self.make_parser(ctx).parse_args(list(args))
        single = ["/".join(each.opts + each.secondary_opts) for each in met if not each.multiple]
        for flag, times in Counter(single).items():
            require(
                times == 1, f"{flag} is given {times} times. Give it once, with commas between any values."
            )
        return super().parse_args(ctx, args)
