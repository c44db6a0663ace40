import csv
import json
import math
import re
import runpy
import shlex
import shutil
import sys
import time
from functools import cache
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from matplotlib import image
from matplotlib.figure import Figure

import jaxsem
from experiments.__main__ import FIGURES, main
from experiments.benchmarks import __main__ as benchmarks
from experiments.benchmarks import harness
from experiments.claims.claim import at_least, at_most, near
from experiments.run import Run

pytestmark = pytest.mark.usefixtures("usual_promotion")
QUICK_ON_TEXT = shlex.split("--quick --corpus wikipedia --questions few.txt --language-model model --out out")
# The claims whose verdict at the sizes of --quick is not the published one.
NEED_FULL_SIZE = [
    "They are perfect at the ends of the first three bands.",
    "Accuracy is excellent at σ = 1, with s ~ N(0.5, 0.02).",
    "Keeping a share f = 0.5 of the words only scales the PMI's eigenvalues by f.",
    "Skip-gram on 16 drawn pairs a step finds the full fit.",
    "Skip-gram on 16 drawn pairs a step finds the full fit.",
    "That error falls as the root of the batch.",
    "A one-layer transformer comes within 0.03 nats of the best loss.",
    "Its output embeddings solve the analogies.",
    "Its input embeddings tend to learn stronger attributes first.",
    "Its output embeddings tend to learn stronger attributes first.",
    "The noisy spectrum follows its formula, if d ≥ 10 and every attribute is at least 1.5 times its "
    "threshold.",
    "In those models, the accuracy follows its formula at every K ≥ d.",
    "With half a count in each cell, rare words need more text than frequent ones.",
    "With log(M + 0.01), rare words need more text than frequent ones.",
]
one_run = cache(Run)


def shorten_text():
    """Keep a fifth of the stand-in's news, and the questions on the first five pairs of each family."""
    part = Path("wikipedia/part")
    # The benchmarks also score two sets of similar words, which start with these pairs.
    similar = "tiger cat book paper computer keyboard old new smart intelligent hard difficult " * 20
    part.write_text("\n".join([*part.read_text().splitlines()[3 * 240 :], '<doc id="1">', similar, "</doc>"]))
    lines = []
    for name, questions in jaxsem.read_questions("google").families.items():
        pairs = list(dict.fromkeys(question[:2] for question in questions))[:5]
        lines += [f": {name}", *(" ".join(one + other) for one, other in permutations(pairs, 2))]
    lines.append("king queen woman man")  # One claim is about errors, so one question must fail.
    Path("few.txt").write_text("\n".join(lines))


@pytest.fixture
def short_text(request, tmp_path, tmp_path_factory, monkeypatch):
    """It is made once, and each test gets a copy."""
    original = tmp_path_factory.getbasetemp() / "short-text"
    if not original.exists():
        request.getfixturevalue("wikipedia")
        shorten_text()
        shutil.copytree(tmp_path, original)
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("JAXSEM_CACHE", str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shared_run(monkeypatch):
    """Every test has the same inputs, so they share results as the experiments of one command do."""
    monkeypatch.setattr("experiments.__main__.Run", one_run)


@pytest.fixture
def no_processes(monkeypatch):
    """The benchmarks' commands run in this process, which saves importing and compiling for each."""

    def launch(arguments, environment):
        flag, program, *rest = arguments
        monkeypatch.setattr(sys, "argv", [flag, *rest])
        began = time.perf_counter()
        try:
            runpy.run_module(program, run_name="__main__") if flag == "-m" else exec(program, {})
        except SystemExit as stop:
            assert not stop.code
        return harness.Cost(time.perf_counter() - began, 1.0)

    monkeypatch.setattr(harness, "launch", launch)


def without_sizes(row):
    return re.sub(r"[\d.]+", "", row[0]), *row[1:3]


def shows_data(ax):
    """Whether a curve, a bar or a point is drawn. Guides such as `axvline` do not count."""
    curves = [line.get_xydata() for line in ax.lines if line.get_transform() == ax.transData]
    points = [each.get_offsets() for each in ax.collections if each.get_paths()]
    return any(np.isfinite(xy).all(1).any() for xy in curves + points) or bool(ax.patches or ax.images)


def test_a_verdict_follows_from_its_tolerance():
    claims = [
        near("", "", "", 1.05, 1, 0.1),
        near("", "", "", 1.2, 1, 0.1),
        at_least("", "", "", 1, 2),
        at_most("", "", "", math.nan, 1),
    ]
    assert [claim.verdict for claim in claims] == ["holds", *["does not hold"] * 3]


def test_a_claim_shows_its_error_if_it_has_one():
    shown = [at_most("", "", "", 0.25, 1, error).row()[4] for error in (None, 0.0, 0.0123)]
    assert shown == ["0.25", "0.25 ± 0", "0.25 ± 0.012"]


@pytest.mark.slow
@pytest.mark.parametrize("name", FIGURES)
def test_a_figure(name, shared_run, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for part, fixture in (("text", "short_text"), ("lm", "short_text"), ("lm", "language_model")):
        if part in name.split("_"):
            request.getfixturevalue(fixture)
    saved, save = [], Figure.savefig
    monkeypatch.setattr(
        Figure,
        "savefig",
        lambda figure, *more, **options: (saved.append(figure), save(figure, *more, **options)),
    )
    main([name, *QUICK_ON_TEXT])
    panels = [ax for ax in saved[-1].axes if ax.get_visible() and ax.axison]
    assert panels and all(map(shows_data, panels))
    assert image.imread(f"out/{name}.png").std() > 0.01 and Path(f"out/{name}.pdf").read_bytes().startswith(
        b"%PDF"
    )
    assert all(values.notnull().any() for values in xr.load_dataset(f"out/{name}.nc").data_vars.values())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:months leaves out 2")  # The stand-in has no January or April.
def test_every_claim_of_the_manual_is_measured(short_text, language_model, shared_run):
    main(["claims", *QUICK_ON_TEXT])
    with open("out/claims.csv", encoding="utf-8") as file:
        rows = list(csv.reader(file))[1:]
    manual = (Path(__file__).parent.parent / "docs" / "claims.md").read_text(encoding="utf-8")
    cells = [line.strip("| ").split(" | ") for line in manual.splitlines() if line.startswith("|")]
    published = [row for row in cells if row[0] not in ("Claim", "---")]
    assert len(rows) == len(published) == 118 and list(map(without_sizes, rows)) == list(
        map(without_sizes, published)
    )
    assert [row[0] for row in rows if not np.isfinite(list(map(float, row[4].split(" ± ")))).all()] == []
    # The stand-in for Wikipedia is too small for the claims on text to mean anything.
    on_models = [row[0] for row in rows].index("Analogies emerge in the top eigenvectors of a corpus's M.")
    changed = [row[0] for row, full in zip(rows[:on_models], published, strict=False) if row[5] != full[5]]
    assert changed == NEED_FULL_SIZE


def test_a_process_is_measured_from_outside(tmp_path):
    program = f"import os, time; assert os.environ['JAXSEM_CACHE'] == {str(tmp_path)!r}; time.sleep(0.1)"
    small = harness.python_cost("-c", program, cache=tmp_path)
    large = harness.python_cost("-c", "b'x' * 10**8")
    assert small.seconds >= 0.1 and small.gigabytes < 0.1 < large.gigabytes < 0.2
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        harness.python_cost("-c", "1 / 0")


@pytest.mark.slow
@pytest.mark.parametrize("name", benchmarks.NAMES)
def test_a_benchmark_runs(name, no_processes, no_plots, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if name not in benchmarks.ON_MODELS or name == "everyday":
        request.getfixturevalue("short_text")
    if name in benchmarks.ON_LANGUAGE_MODELS:
        request.getfixturevalue("language_model")
    benchmarks.main([name, *QUICK_ON_TEXT])
    findings = json.loads(Path(f"out/{name}.json").read_text())["findings"]
    assert findings and all(math.isfinite(finding["value"]) for finding in findings)
