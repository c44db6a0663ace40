"""The papers' claims and our own, each measured and judged by a stated tolerance."""

import csv
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from ..run import Run
from . import algebra, embeddings, extensions, learning, simulation, text

HEADER = ["Claim", "Where", "Predicted", "Measured", "Verdict"]


def check(run: Run, out: Path) -> None:
    """Print the table, and write it as claims.csv and claims.md."""
    groups = [algebra, simulation, learning, extensions, *([text] if run.corpus else []), embeddings]
    rows = [claim.row() for group in groups for claim in group.claims(run)]
    table = Table(*HEADER, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False)
    console.width = console.width if console.is_terminal else 200
    console.print(table)
    with open(out / "claims.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([HEADER, *rows])
    lines = [f"| {' | '.join(row)} |\n" for row in [HEADER, ["---"] * len(HEADER), *rows]]
    (out / "claims.md").write_text("".join(lines), encoding="utf-8")
