"""python -m experiments.manual.commands: write docs/commands.md and the stub, from the signatures."""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from jaxsem.cli import COMMANDS
from jaxsem.cli.flags import METAVARS, PANELS, flags_of, shown_default, spelling

from .keywords import STUB, stub

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
HEAD = """<!-- Written by `python -m experiments.manual.commands`. Change jaxsem/studies/ instead. -->

# Commands and flags

This page lists what `jaxsem COMMAND --help` prints. [Command line](command-line.md) explains what all
commands share, and the [glossary](glossary.md) explains the terms.
"""


def _section(name: str) -> Iterator[str]:
    summary, _, example = inspect.cleandoc(COMMANDS[name]).partition("Example: ")
    yield f"## {name}\n\n" + re.sub(r"--[\w-]+", r"`\g<0>`", summary) + f"```bash\n{example}\n```\n"
    panels = defaultdict(list)
    for option in flags_of(name):
        if option.is_positional:
            yield f"- `{METAVARS.get(option.name, option.name.upper())}`: {option.help}\n"
        else:
            flags = " ".join(f"`{flag}`" for flag in spelling(option).split("/"))
            value = f" `{METAVARS[option.name]}`" if option.name in METAVARS else ""
            meaning, _, default = option.help.partition(" Default: ")
            row = (
                f"| {flags}{value} | {meaning} | {default.removesuffix('.') or shown_default(option) or ''} |"
            )
            panels[PANELS.get(option.group, "Options")].append(row)
    for panel in sorted(panels, key=lambda panel: panel != "Options"):
        yield "\n".join([f"| {panel} | Meaning | Default |", "|---|---|---|", *panels[panel], ""])


def page() -> str:
    return "\n".join([HEAD, *(part for name in COMMANDS for part in _section(name))])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
    STUB.write_text(stub(), encoding="utf-8")
