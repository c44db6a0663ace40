"""python -m experiments.manual.commands: write docs/commands.md and the stub, from the signatures."""

import inspect
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from jaxsem.cli import COMMANDS
from jaxsem.cli.flags import PANELS, flags_of, shown_default, spelling
from jaxsem.cli.metavars import METAVARS, is_switch, metavar
from jaxsem.core.options import Option

from .keywords import STUB, stub

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
HEAD = """<!-- Written by `python -m experiments.manual.commands`. Change jaxsem/studies/ instead. -->

# Commands and flags

This page lists what `jaxsem COMMAND --help` prints. See also [Command line](command-line.md) and the
[glossary](glossary.md).

After each flag comes its kind of value in capitals, or its choices, which may be in any letter case.
`,...` marks a comma-separated list. [Shared flags](#shared-flags) are listed once, at the end. A command's
own row for such a flag overrides that.
"""
# The title of each shared table, by the dataclass that declares its options, or by the name of one option.
SHARED_TITLES = {
    **{group: title for group, title in PANELS.items() if title != "Running"},
    "SampleOptions": "Corpus size",
    "TargetShape": "Target matrix",
    "questions": "Questions",
    "Reading": "Reading vectors",
    "VocabularyCut": "Scoring vectors",
    "tensor": "Token embeddings",
    "LayerOptions": "Hidden layers",
    "RunOptions": "Memory and layout",
    "Invocation": "Multi-host jobs",
    "out": "Output",
    "force": "Output",
}
# The titles for options that several commands declare anew. That of an option's dataclass comes first.
REPEATED_TITLES = {
    "protocol": "Protocol",
    "seed": "Seed",
    "vary": "Axes and draws",
    "noise_seeds": "Axes and draws",
    "shard": "Shards",
}


class Row(NamedTuple):
    usage: str
    meaning: str
    default: str


# The row of each flag in each shared table, by the table's title and the option's name.
SharedTables = dict[str, dict[str, Row]]


def _shared_title(option: Option) -> str | None:
    return (
        SHARED_TITLES.get(option.name) or SHARED_TITLES.get(option.group) or REPEATED_TITLES.get(option.name)
    )


def _row(option: Option) -> Row:
    usage = " ".join(f"`{flag}`" for flag in spelling(option).split("/"))
    if not is_switch(option):
        # GitHub and MkDocs agree on an escaped bar only outside code.
        usage += " " + r"\|".join(f"`{choice}`" for choice in metavar(option).split("|"))
    meaning, _, described_default = option.help.partition(" Default: ")
    default = described_default.removesuffix(".") or shown_default(option) or ""
    return Row(usage, meaning, default)


def _shareable(command: str, row: Row) -> Row:
    """Return the row without the name of its command, as a shared table would hold it."""
    return row._replace(default="results/COMMAND") if row.default == f"results/{command}" else row


def _table(rows: Iterable[Row]) -> str:
    lines = [f"| {row.usage} | {row.meaning} | {row.default} |" for row in rows]
    return "\n".join(["| Flag | Meaning | Default |", "|---|---|---|", *lines, ""])


def _link(title: str) -> str:
    return f"[{title}](#{title.lower().replace(' ', '-')})"


def _shared_tables() -> SharedTables:
    """Return the rows of each shared table. Where commands differ on a flag, the commonest row stands."""
    variants: dict[tuple[str, str], Counter[Row]] = defaultdict(Counter)
    for command in COMMANDS:
        for option in flags_of(command):
            if title := _shared_title(option):
                variants[title, option.name][_shareable(command, _row(option))] += 1
    tables: SharedTables = {title: {} for title in (SHARED_TITLES | REPEATED_TITLES).values()}
    for (title, name), counts in variants.items():
        commonest, _ = counts.most_common(1)[0]
        tables[title][name] = commonest
    return tables


def _section(command: str, shared: SharedTables) -> Iterator[str]:
    """Yield a command's summary, its arguments, its own flags, and links to those that it shares."""
    summary, _, example = inspect.cleandoc(COMMANDS[command]).partition("Example: ")
    summary = re.sub(r"--[\w-]+", r"`\g<0>`", summary)
    yield f"## {command}\n\n{summary}```bash\n{example}\n```\n"
    options = flags_of(command)
    names = {option.name for option in options}
    rows = []
    titles = set()
    for option in options:
        if option.is_positional:
            yield f"- `{METAVARS.get(option.name, option.name.upper())}`: {option.help}\n"
            continue
        row = _row(option)
        title = _shared_title(option)
        # A link must not lead to flags that the command lacks.
        if title is None or not shared[title].keys() <= names:
            rows.append(row)
        elif _shareable(command, row) == shared[title][option.name]:
            titles.add(title)
        elif row.meaning == shared[title][option.name].meaning:
            rows.append(row._replace(meaning=f"See {_link(title)}."))
        else:
            rows.append(row)
    if rows:
        yield _table(rows)
    links = [_link(title) for title in shared if title in titles]
    if links:
        yield f"Shared flags: {', '.join(links)}.\n"


def page() -> str:
    """Return the text of docs/commands.md."""
    shared = _shared_tables()
    parts = [HEAD]
    for command in COMMANDS:
        parts.extend(_section(command, shared))
    parts.append("## Shared flags\n")
    parts.extend(f"### {title}\n\n{_table(rows.values())}" for title, rows in shared.items())
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
    STUB.write_text(stub(), encoding="utf-8")
