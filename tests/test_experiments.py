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
from experiments.claims.estimates import Estimate, largest, of_means
from experiments.run import Run
from jaxsem.models.concepts import MONTHS

pytestmark = pytest.mark.usefixtures("usual_promotion")
QUICK_ON_TEXT = shlex.split("--quick --corpus wikipedia --questions few.txt --language-model model --out out")
# The claims that lie on the other side of their bound at the sizes of --quick.
NEED_FULL_SIZE = [
    "They are perfect at the ends of the first three bands.",
    "Accuracy is excellent at σ = 1, with s ~ N(0.5, 0.02).",
    "The eigenvalues are stable under that pruning: their relative shift falls as 2^(xd), with x ≤ −1/2.",
    "Among m words kept at random, the attributes' covariance follows the Marchenko–Pastur law.",
    "Keeping a share f = 0.5 of the words only scales the PMI's eigenvalues by f.",
    "Skip-gram on 16 drawn pairs a step finds the full fit.",
    "Skip-gram on 16 drawn pairs a step finds the full fit.",
    "That error falls as the square root of the batch size.",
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
    # One claim needs the months in each quarter of the text.
    added = [f'<doc id="1">\n{text}\n</doc>' for text in [similar, *[MONTHS] * 24]]
    part.write_text("\n".join([*part.read_text().splitlines()[3 * 240 :], *added]))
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
    return re.sub(r"[\d.]+", "", row[0]), re.sub(r"at f = [\d.]+", "", row[1]), row[2]


def meets_its_bound(row):
    """Return whether the value lies within the prediction. A quick run decides too few claims."""
    value = float(row[4].split(" ± ")[0])
    match row[3].split():
        case ["≥", bound]:
            return value >= float(bound)
        case ["≤", bound]:
            return value <= float(bound)
        case [centre, "±", tolerance]:
            return abs(value - float(centre)) <= float(tolerance)
    raise ValueError(row[3])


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
    assert [claim.verdict for claim in claims] == ["holds", *["fails"] * 3]


def test_a_claim_shows_its_error_if_it_has_one():
    shown = [
        at_most("", "", "", value, 1).row()[4] for value in (0.25, Estimate(0.25, 0), Estimate(0.25, 0.0123))
    ]
    assert shown == ["0.25", "0.25 ± 0", "0.25 ± 0.012"]


def test_a_bound_within_the_interval_leaves_a_claim_undecided():
    verdicts = [at_least("", "", "", Estimate(value, 0.1), 1).verdict for value in (0.79, 0.81, 1.19, 1.21)]
    assert verdicts == ["fails", "undecided", "undecided", "holds"]
    # With four samples, Student's quantile is 3.18.
    verdicts = [at_least("", "", "", Estimate(value, 0.1, 4), 1).verdict for value in (1.31, 1.33)]
    assert verdicts == ["undecided", "holds"]


def test_the_largest_value_keeps_its_own_error():
    values = xr.DataArray([[1, math.nan], [3, 2]], dims=["case", "dim"])
    errors = xr.DataArray([[0.1, 0.2], [0.3, 0.4]], dims=["dim", "case"])
    assert largest(values, errors, xr.DataArray([5, 6], dims="case")) == (3, 0.2, 6)


def test_the_bootstrap_error_of_a_mean_is_its_standard_error():
    values = np.random.default_rng(1).normal(size=400)
    estimate = of_means(xr.DataArray(values, dims="realization"))
    assert estimate.value == pytest.approx(values.mean())
    assert estimate.error == pytest.approx(values.std() / 20, rel=0.15)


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
def test_every_claim_of_the_manual_is_measured(short_text, language_model, shared_run):
    main(["claims", *QUICK_ON_TEXT])
    with open("out/claims.csv", encoding="utf-8") as file:
        rows = list(csv.reader(file))[1:]
    manual = (Path(__file__).parent.parent / "docs" / "claims.md").read_text(encoding="utf-8")
    cells = [line.strip("| ").split(" | ") for line in manual.splitlines() if line.startswith("| ")]
    published = [row for row in cells if row[0] != "Claim"]
    assert len(rows) == len(published) == 115 and list(map(without_sizes, rows)) == list(
        map(without_sizes, published)
    )
    assert [row[0] for row in rows if not np.isfinite(list(map(float, row[4].split(" ± ")))).all()] == []
    # The stand-in for Wikipedia is too small for the claims on text to mean anything.
    on_models = [row[0].startswith("Under `cosadd`") for row in rows].index(True)
    both = [*zip(rows, published, strict=True)]
    errata = both[-7:]
    changed = [
        quick[0]
        for quick, full in both[:on_models] + errata
        if meets_its_bound(quick) != meets_its_bound(full)
    ]
    assert changed == NEED_FULL_SIZE
    assert all(
        row[5] in ("undecided", "holds" if meets_its_bound(row) else "fails") for row in rows + published
    )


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
