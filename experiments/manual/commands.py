"""python -m experiments.manual.commands: write docs/commands.md from the declarations behind `--help`."""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from jaxsem.cli.commands import flags_of
from jaxsem.cli.flags import is_argument, shown_default, spelling
from jaxsem.studies import COMMANDS
from jaxsem.studies.command import Command

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
HEAD = """<!-- Written by `python -m experiments.manual.commands`. Change jaxsem/studies/ instead. -->

# Commands and flags

This page lists what `jaxsem COMMAND --help` prints. [Command line](command-line.md) explains what all
commands share, and the [glossary](glossary.md) explains the terms.
"""


def _section(command: Command) -> Iterator[str]:
    summary, _, example = inspect.cleandoc(command.summary).partition("Example: ")
    yield f"## {command.name}\n\n" + re.sub(r"--[\w-]+", r"`\g<0>`", summary) + f"```bash\n{example}\n```\n"
    panels = defaultdict(list)
    for name, option in flags_of(command).items():
        if is_argument(option):
            yield f"- `{option.metavar or name.upper()}`: {option.help}\n"
        else:
            flags = " ".join(f"`{flag}`" for flag in spelling(name, option).split("/"))
            value = f" `{option.metavar}`" if option.metavar else ""
            default = shown_default(command.name, option) or ""
            panels[option.panel or "Options"].append(f"| {flags}{value} | {option.help} | {default} |")
    for panel in sorted(panels, key=lambda panel: panel != "Options"):
        yield "\n".join([f"| {panel} | Meaning | Default |", "|---|---|---|", *panels[panel], ""])


def page() -> str:
    return "\n".join([HEAD, *(part for command in COMMANDS.values() for part in _section(command))])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
