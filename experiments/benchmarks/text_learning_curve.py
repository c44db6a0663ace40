"""A learning curve as one command, against one count of its text and the eigenproblems that it solves."""

import json
from collections.abc import Iterator

import jaxsem

from .harness import Finding, Setup, command_cost, python_cost

# It runs a command, and writes the seconds of each eigenproblem to a file.
TIMED_COMMAND = """
import json, pathlib, sys
from unittest.mock import patch
from jaxsem.cli import main
from jaxsem.studies import text_trial
from jaxsem.system.progress import seconds

solve = text_trial.eigenpairs
times = []

def timed(*arguments, **options):
    elapsed, spectrum = seconds(lambda: solve(*arguments, **options))
    times.append(elapsed)
    return spectrum

try:
    with patch.object(text_trial, "eigenpairs", timed):
        main(sys.argv[2:])
finally:
    pathlib.Path(sys.argv[1]).write_text(json.dumps(times))
"""


def measure(setup: Setup) -> Iterator[Finding]:
    counts = setup.scratch / "whole.npz"
    counting = command_cost(f"count --vocab {setup.vocab} --force --out", counts, setup.corpus)
    total = int(str(jaxsem.Counts.load(counts).settings["tokens"]))
    sizes = ",".join(str(total // share) for share in setup.size([16, 8, 4, 2, 1], [2, 1]))
    line = f"analyze --target pmi --vocab {setup.vocab} --tokens {sizes} {setup.size('', '--dims 3,10,30')}"
    files = setup.corpus, "--questions", setup.questions_file, "--out", setup.scratch / "curve"
    times = setup.scratch / "eigenproblems.json"
    study = python_cost("-c", TIMED_COMMAND, times, *line.split(), *files)
    solving = json.loads(times.read_text())
    yield Finding("One count, s", counting.seconds)
    yield Finding("Eigenproblems", len(solving))
    yield Finding("Their time, s", sum(solving))
    yield Finding("The whole command, s", study.seconds)
    yield Finding("Over the count and those", study.seconds / (counting.seconds + sum(solving)), at_most=1.5)
    yield Finding("Its memory, GB", study.gigabytes, at_most=4)
