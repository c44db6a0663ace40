from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxsem

sweep = partial(jaxsem.sweep, target="pmi", noise=0, realizations=2, progress=False)


def summary(**options):
    return jaxsem.summarize(sweep(**options)).squeeze(["target", "noise"])


def test_nothing_emerges_from_chance(capsys):
    result = sweep(attributes=5, noise="0.01,30", realizations=20)
    found = jaxsem.summarize(result).squeeze()
    assert_allclose(found["accuracy_mean"].sel(noise=30).max(), 1 / 32, atol=0.01)
    assert (
        found["emergence"].notnull().values.tolist()
        == found["emergence_is_robust"].values.tolist()
        == [True, False]
    )
    jaxsem.report(result)
    assert [line.split()[-1] for line in capsys.readouterr().out.splitlines() if " 30 " in line] == [
        "–",
        "[20]",
    ]


@pytest.mark.parametrize(
    "options, cut",
    [
        ({"solver": "eigh", "dims": "1..5"}, [1, 2, 3]),
        ({"solver": "eigh", "dims": 2, "summary_only": True}, [2]),
    ],
)
def test_a_cut_band_is_flagged(options, cut):
    found = summary(attributes=4, strengths=0.5, **options)
    assert found["dim"][found["cuts_band"]].values.tolist() == cut and not found["emergence_is_robust"]


def test_what_rests_on_the_tie_tolerance_is_flagged(capsys):
    even, uneven = summary(attributes=4), summary(attributes=4, asymmetry="0.5,0.6,0.7,0.8")
    assert even["emergence"] == 4 and even["emergence_is_robust"] and not even["rests_on_ties"].any()
    assert (
        uneven["dim"][uneven["rests_on_ties"]].values.tolist() == [1, 2, 3]
        and not uneven["emergence_is_robust"]
    )
    jaxsem.report(sweep(attributes=4, asymmetry="0.5,0.6,0.7,0.8"))
    printed = capsys.readouterr().out
    assert "asymmetry 0.5,0.6,0.7,0.8 (one for each attribute)" in printed and "* Without noise" in printed


@pytest.mark.parametrize(
    "cut", [{"realization": 0}, {"noise_seed": 1}, {"realization": 1, "noise_seed": 0}, {"dim": 2}]
)
def test_a_slice_can_be_summarized(cut):
    result = sweep(attributes=2, noise=0.5, noise_seeds=2).sel(cut)
    trials = {"realization", "noise_seed"} - cut.keys()
    assert np.allclose(jaxsem.summarize(result)["accuracy_mean"], result["accuracy"].mean(trials))
