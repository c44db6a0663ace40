"""python -m experiments.manual.commands: write docs/commands.md and the stub, from the signatures."""

import inspect
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from jaxsem.cli import COMMANDS
from jaxsem.cli.flags import flags_of, shown_default, spelling
from jaxsem.cli.metavars import METAVARS, is_switch, metavar
from jaxsem.core.options import Option

from .keywords import STUB, stub

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
HEAD = """<!-- Written by `python -m experiments.manual.commands`. Change jaxsem/studies/ instead. -->

# Commands and flags

This page lists what `jaxsem COMMAND --help` prints. [Command line](command-line.md) explains what all
commands share, and the [glossary](glossary.md) explains the terms.

After each flag comes its kind of value in capitals, or its choices, which may be in any letter case.
`,...` marks a comma-separated list. [Shared flags](#shared-flags) are listed once, at the end. Where a
command has its own row for such a flag, that row applies.
"""
# The title of each shared table, by the dataclass that declares its options, or by the name of one option.
SHARED_TITLES = {
    "Ensemble": "Model",
    "ModelParameters": "Model",
    "Perturbations": "Model",
    "CountingOptions": "Counting",
    "SampleOptions": "Corpus size",
    "TargetShape": "Target matrix",
    "TrainingOptions": "Training",
    "questions": "Questions",
    "Reading": "Reading vectors",
    "VocabularyCut": "Scoring vectors",
    "tensor": "Token embeddings",
    "LayerOptions": "Hidden layers",
    "RunOptions": "Memory and layout",
    "Invocation": "Multi-host jobs",
    "force": "Overwriting",
}


def _shared_title(option: Option) -> str | None:
    return SHARED_TITLES.get(option.name) or SHARED_TITLES.get(option.group)


def _row(option: Option) -> str:
    usage = " ".join(f"`{flag}`" for flag in spelling(option).split("/"))
    if not is_switch(option):
        # GitHub and MkDocs agree on an escaped bar only outside code.
        usage += " " + r"\|".join(f"`{choice}`" for choice in metavar(option).split("|"))
    meaning, _, described_default = option.help.partition(" Default: ")
    default = described_default.removesuffix(".") or shown_default(option) or ""
    return f"| {usage} | {meaning} | {default} |"


def _table(rows: Iterable[str]) -> str:
    return "\n".join(["| Flag | Meaning | Default |", "|---|---|---|", *rows, ""])


def _shared_tables() -> dict[str, list[str]]:
    """Return the rows of each shared table. Where commands differ on a flag, the commonest row stands."""
    variants: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for command in COMMANDS:
        for option in flags_of(command):
            if title := _shared_title(option):
                variants[title, option.name][_row(option)] += 1
    tables: dict[str, list[str]] = {title: [] for title in SHARED_TITLES.values()}
    for (title, _), counts in variants.items():
        commonest, _ = counts.most_common(1)[0]
        tables[title].append(commonest)
    return tables


def _section(command: str, shared: dict[str, list[str]]) -> Iterator[str]:
    """Yield a command's summary, its arguments, its own flags, and links to those that it shares."""
    summary, _, example = inspect.cleandoc(COMMANDS[command]).partition("Example: ")
    summary = re.sub(r"--[\w-]+", r"`\g<0>`", summary)
    yield f"## {command}\n\n{summary}```bash\n{example}\n```\n"
    rows = []
    titles = set()
    for option in flags_of(command):
        if option.is_positional:
            yield f"- `{METAVARS.get(option.name, option.name.upper())}`: {option.help}\n"
            continue
        title = _shared_title(option)
        if title and _row(option) in shared[title]:
            titles.add(title)
        else:
            rows.append(_row(option))
    yield _table(rows)
    links = [f"[{title}](#{title.lower().replace(' ', '-')})" for title in shared if title in titles]
    if links:
        yield f"Shared flags: {', '.join(links)}.\n"


def page() -> str:
    """Return the text of docs/commands.md."""
    shared = _shared_tables()
    parts = [HEAD]
    for command in COMMANDS:
        parts.extend(_section(command, shared))
    parts.append("## Shared flags\n")
    parts.extend(f"### {title}\n\n{_table(rows)}" for title, rows in shared.items())
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
    STUB.write_text(stub(), encoding="utf-8")
