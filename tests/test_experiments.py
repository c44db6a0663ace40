import csv
import json
import math
from pathlib import Path

import pytest
import xarray as xr
from matplotlib import image

from experiments.__main__ import FIGURES, main
from experiments.benchmarks import __main__ as benchmarks
from experiments.claims.claim import at_least, at_most, near

QUICK_ON_TEXT = ["--quick", "--corpus", "wikipedia", "--out", "out"]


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
def test_a_figure(name, wikipedia):
    main([name, *QUICK_ON_TEXT])
    assert image.imread(f"out/{name}.png").std() > 0.01 and Path(f"out/{name}.pdf").read_bytes().startswith(
        b"%PDF"
    )
    assert any(values.notnull().any() for values in xr.load_dataset(f"out/{name}.nc").data_vars.values())


@pytest.mark.slow
def test_the_claims(wikipedia):
    main(["claims", *QUICK_ON_TEXT])
    with open("out/claims.csv", encoding="utf-8") as file:
        verdicts = {row["Where"]: row["Verdict"] for row in csv.DictReader(file)}
    assert [verdicts[where] for where in ("K25 theorem", "K25 Eq. 2", "K25 A3")] == [
        "holds",
        "holds",
        "does not hold",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("name", benchmarks.ON_MODELS + benchmarks.ON_TEXT)
def test_a_benchmark_runs(name, wikipedia):
    benchmarks.main([name, *QUICK_ON_TEXT])
    findings = json.loads(Path(f"out/{name}.json").read_text())["findings"]
    assert findings and all(math.isfinite(finding["value"]) for finding in findings)
