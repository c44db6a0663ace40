"""Without noise, neither the basis among equal eigenvalues nor the tolerance for ties sets a number."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxsem
from tests import reference

sweep = partial(jaxsem.sweep, target="pmi", noise=0, progress=False)


def where_unique(matrix, rows, dims):
    values = reference.eigh(matrix)[0]
    is_cut = (values > 1e-9) & (np.append(-np.diff(values), 1) < 1e-9)
    return np.where(is_cut[dims - 1], np.nan, reference.accuracy(reference.embed(matrix), rows, dims))


@pytest.mark.parametrize(
    "options",
    [
        {"reach": 1},
        pytest.param({"vary": {"reach": [0.5, 1]}}, marks=pytest.mark.slow),
        pytest.param({"reach": 1, "solver": "eigh", "dims": "2,3,5"}, marks=pytest.mark.slow),
        pytest.param({"reach": 1, "dims": "1..6", "target": "ratio"}, marks=pytest.mark.slow),
    ],
)
def test_a_trial_has_an_accuracy_just_where_its_embedding_is_unique(options):
    result = sweep(factors="cycle:5,line:3", realizations=6, **options)
    result = result.sel(reach=1) if "vary" in options else result
    asked = jaxsem.FactorModel("cycle:5,line:3", 0.5).questions()
    rows = np.c_[asked.prompts, asked.answers]
    for strengths, accuracy in zip(
        result["strengths"].values, result["accuracy"].values[0, 0, :, 0], strict=True
    ):
        ratio = reference.factor_ratio(["cycle:5", "line:3"], strengths.astype(float), 1)
        matrix = ratio if "target" in options else np.log(ratio)
        assert_allclose(accuracy, where_unique(matrix, rows, result["dim"].values), atol=1e-6)
    # The trials that have a value are no fair sample.
    assert 0 < result["accuracy"].sel(dim=2).count() < 6
    assert jaxsem.summarize(result.sel(dim=2))["accuracy_mean"].isnull()
    means = result["accuracy"].mean(["realization", "noise_seed"], skipna=False)
    assert_allclose(jaxsem.summarize(result)["accuracy_mean"], means, atol=1e-6)


def test_a_band_leaves_open_the_turning_point_that_may_lie_in_it(capsys):
    result = sweep(attributes=4, strengths=0.5, prune_attribute=1, realizations=6)
    matrix, words = np.log(reference.binary_ratio([0.5] * 4)), reference.words(4)
    matrix[((words[:, None] != words) == (np.arange(4) == 0)).all(-1)] = 0
    expected = where_unique(matrix, reference.questions(4), np.arange(1, 17))
    assert_allclose(result["accuracy"].values[0, 0, 0, 0], expected, atol=1e-6)
    summary, peak = jaxsem.summarize(result), 1 + np.nanargmax(expected)
    assert np.isnan(expected[peak - 2]) and np.isnan(summary["emergence"])
    assert summary["emergence_low"] < peak == summary["emergence_high"]
    jaxsem.report(result)
    assert "? [" in capsys.readouterr().out


@pytest.mark.parametrize("float64", [None, False])
@pytest.mark.slow
def test_the_tolerance_for_ties_decides_no_accuracy_and_no_emergence(float64, capsys):
    result = sweep(attributes=6, asymmetry=0.5, dims="1..6", float64=float64)
    accuracy, summary = result["accuracy"].values, jaxsem.summarize(result)
    vectors = reference.embed(
        np.log(reference.binary_ratio(result["strengths"][0].values.astype(float), 0.5))
    )
    assert (reference.accuracy(vectors, reference.questions(6), range(1, 7), tie=0) == 1).all()
    jaxsem.report(result)
    if float64 is None:
        assert (accuracy == 1).all() and summary["emergence"] == 1
    else:
        # A sample of the questions finds the false ties, so a trial with just a few may pass.
        assert np.nanmin(accuracy) > 0.95 and np.isnan(accuracy[..., 0]).any()
        assert np.isnan(summary["emergence"]) and summary["emergence_low"] == 1
    assert ("its precision" in capsys.readouterr().out) == (float64 is False)
