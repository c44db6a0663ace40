"""The papers' claims and our own, each measured and judged by a stated tolerance."""

import csv
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from ..run import Run
from . import algebra, corpus_size, embeddings, errata, extensions, learning, simulation, text, transformer

HEADER = ["Claim", "What is measured", "Source", "Predicted", "Measured", "Verdict"]


def _markdown(rows: list[list[str]]) -> str:
    header, *lines = (f"| {' | '.join(row)} |\n" for row in [HEADER, *rows])
    rule = "|---" * len(HEADER) + "|\n"
    return "".join([header, rule, *lines])


def check(run: Run, out: Path) -> None:
    """Print the table, and write it as claims.csv and claims.md."""
    groups = {
        "Exact statements": algebra,
        "Simulations": simulation,
        "Learning": learning,
        "A transformer": transformer,
        "Beyond the papers": extensions,
        "Text": text,
        "Less text": corpus_size,
        "Real embeddings": embeddings,
        "Errata": errata,
    }
    sections = {title: [claim.row() for claim in group.claims(run)] for title, group in groups.items()}
    rows = [row for section in sections.values() for row in section]
    table = Table(*HEADER, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False)
    console.width = console.width if console.is_terminal else 200
    console.print(table)
    with open(out / "claims.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([HEADER, *rows])
    pages = [f"## {title}\n\n{_markdown(section)}" for title, section in sections.items() if section]
    (out / "claims.md").write_text("\n".join(pages), encoding="utf-8")
