"""Without noise, neither the basis among equal eigenvalues nor the tolerance for ties sets a number."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxsem
from tests import reference

sweep = partial(jaxsem.sweep, target="pmi", noise=0, progress=False)


def on_whole_bands(matrix, rows, dims):
    values, vectors = reference.eigh(matrix)[0], reference.embed(matrix)
    whole = [0, *(k for k in range(1, len(values)) if values[k - 1] - max(values[k], 0) > 1e-9)]
    return reference.accuracy(vectors, rows, [max(k for k in whole if k <= dim) for dim in dims])


@pytest.mark.parametrize(
    "options",
    [
        {"reach": 1},
        pytest.param({"vary": {"reach": [0.5, 1]}}, marks=pytest.mark.slow),
        {"reach": 1, "solver": "eigh", "dims": "2,3,5"},
        pytest.param({"reach": 1, "dims": 2}, marks=pytest.mark.slow),
        pytest.param({"reach": 1, "dims": "1..6", "target": "ratio"}, marks=pytest.mark.slow),
    ],
)
def test_each_trial_is_scored_on_its_whole_bands(options):
    result = sweep(factors="cycle:5,line:3", realizations=6, **options)
    result = result.sel(reach=1) if "vary" in options else result
    asked = jaxsem.FactorModel("cycle:5,line:3", 0.5).questions()
    rows = np.c_[asked.prompts, asked.answers]
    for strengths, found in zip(
        result["strengths"].values, result["accuracy"].values[0, 0, :, 0], strict=True
    ):
        ratio = reference.factor_ratio(["cycle:5", "line:3"], strengths.astype(float), 1)
        matrix = ratio if "target" in options else np.log(ratio)
        assert_allclose(found, on_whole_bands(matrix, rows, result["dim"].values), atol=1e-6)


@pytest.mark.parametrize("protocol, chance", [("nearest", 1 / 16), ("cosadd", 1 / 13)])
def test_equal_strengths_give_nothing_until_all_attributes_fit(protocol, chance):
    result = sweep(attributes=4, strengths=0.5, dims="1..5", protocol=protocol, solver="eigh", realizations=1)
    assert_allclose(result["accuracy"].values.ravel(), [chance] * 3 + [1] * 2, rtol=1e-6)
    assert jaxsem.summarize(result)["emergence"] == 4


@pytest.mark.parametrize("float64", [True, False])
def test_the_tolerance_for_ties_decides_no_accuracy_and_no_emergence(float64, capsys):
    result = sweep(attributes=6, asymmetry=0.5, dims="1..6", float64=float64)
    accuracy, summary = result["accuracy"].values, jaxsem.summarize(result)
    vectors = reference.embed(
        np.log(reference.binary_ratio(result["strengths"][0].values.astype(float), 0.5))
    )
    assert (reference.accuracy(vectors, reference.questions(6), range(1, 7), tie=0) == 1).all()
    jaxsem.report(result)
    if float64:
        assert (accuracy == 1).all() and summary["emergence"] == 1
    else:
        # A sample of the questions finds the false ties, so a trial with just a few may pass.
        assert np.nanmin(accuracy) > 0.95 and np.isnan(accuracy[..., 0]).any()
        assert np.isnan(summary["emergence"]) and summary["emergence_low"] == 1
    assert ("--float64" in capsys.readouterr().out) != float64
