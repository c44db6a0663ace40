import csv
import json
import math
import re
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from matplotlib import image
from matplotlib.figure import Figure

from experiments.__main__ import FIGURES, main
from experiments.benchmarks import __main__ as benchmarks
from experiments.claims.claim import at_least, at_most, near

QUICK_ON_TEXT = ["--quick", "--corpus", "wikipedia", "--language-model", "model", "--out", "out"]
# The claims whose verdict at the sizes of --quick is not the published one.
NEED_FULL_SIZE = [
    "… the first three are",
    "Accuracy is excellent at σ = 1 (s ~ N(0.5, 0.02), K = d)",
    "At f = 0.5 eigenvalues just scale by f (mean relative error)",
    "Breakdown is at K ≈ d + γ·2^(d/2)/σ (median of measured / predicted K − d)",
    "Accuracy follows its formula at every K ≥ d (largest error)",
    "… even with few attributes, or one near its threshold",
    "… and rare words for more than frequent ones",
]


def without_sizes(row):
    return re.sub(r"[\d.]+", "", row[0]), row[1]


def shows_data(ax):
    """Whether a curve, a bar or a point is drawn. Guides such as `axvline` do not count."""
    curves = [line.get_xydata() for line in ax.lines if line.get_transform() == ax.transData]
    points = [each.get_offsets() for each in ax.collections if each.get_paths()]
    return any(np.isfinite(xy).all(1).any() for xy in curves + points) or bool(ax.patches or ax.images)


def test_a_verdict_follows_from_its_tolerance():
    claims = [
        near("", "", 1.05, 1, 0.1),
        near("", "", 1.2, 1, 0.1),
        at_least("", "", 1, 2),
        at_most("", "", math.nan, 1),
    ]
    assert [claim.verdict for claim in claims] == ["holds", *["does not hold"] * 3]


@pytest.mark.slow
@pytest.mark.parametrize("name", FIGURES)
def test_a_figure(name, wikipedia, language_model, monkeypatch):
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
def test_every_claim_of_the_manual_is_measured(wikipedia, language_model):
    main(["claims", *QUICK_ON_TEXT])
    with open("out/claims.csv", encoding="utf-8") as file:
        rows = list(csv.reader(file))[1:]
    manual = (Path(__file__).parent.parent / "docs" / "claims.md").read_text(encoding="utf-8")
    published = [line.strip("| ").split(" | ") for line in manual.splitlines() if line.startswith("|")][2:]
    assert len(rows) == len(published) == 94 and list(map(without_sizes, rows)) == list(
        map(without_sizes, published)
    )
    assert [row[0] for row in rows if not math.isfinite(float(row[3]))] == []
    # The stand-in for Wikipedia is too small for the claims on text to mean anything.
    on_models = [row[0] for row in rows].index(
        "Text: analogies emerge from M's top eigenvectors (peak, cosadd)"
    )
    changed = [row[0] for row, full in zip(rows[:on_models], published, strict=False) if row[4] != full[4]]
    assert changed == NEED_FULL_SIZE


@pytest.mark.slow
@pytest.mark.parametrize("name", benchmarks.NAMES)
def test_a_benchmark_runs(name, wikipedia, language_model):
    benchmarks.main([name, *QUICK_ON_TEXT])
    findings = json.loads(Path(f"out/{name}.json").read_text())["findings"]
    assert findings and all(math.isfinite(finding["value"]) for finding in findings)
