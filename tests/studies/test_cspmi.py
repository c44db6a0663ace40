import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import jaxsem
from jaxsem.analogy.cspmi import with_interval
from tests import planted, reference

STRENGTHS = np.linspace(0.9, 0.2, 8)


def test_in_the_even_model_cspmi_is_squared_distance():
    result = jaxsem.cspmi(strengths=STRENGTHS[::2], words=[0, 1, 2, 3], progress=False).sel(bound="estimate")
    assert_allclose([result["distance_lambda"], result["distance_r"]], 1)
    assert_allclose(result["distance_alpha"], 2 * np.log1p(STRENGTHS[::2]).sum() - np.log(256))
    assert result["cspmi_variance"].max() < 1e-20
    checks = result["four_words"].to_series()
    assert checks[["gap_within_pairs", "gap_across_pairs", "coplanarity", "ratio_rms_log_gap"]].max() < 1e-12


@pytest.mark.slow
def test_asymmetry_keeps_analogies_exact_while_cspmi_varies():
    result = jaxsem.cspmi(strengths=STRENGTHS, asymmetry=STRENGTHS[::-1], words=[0, 1, 2, 7], progress=False)
    result = result.sel(bound="estimate")
    assert (result["accuracy"] == 1).all()
    assert_allclose([result["distance_r"], result["cspmi_variance"][0] ** 0.5], [0.85, 0.99], atol=0.01)
    assert result["four_words"].sel(check=["coplanarity", "ratio_rms_log_gap"]).min() > 0.01


def test_counts_against_numpy_with_a_pair_that_never_occurs(text):
    rows, words = reference.questions(4), text.counts.words
    left, right = np.array([words.index(word) for word in planted.WORDS])[
        rows[rows[:, 4] == 0, :4].reshape(-1, 2)
    ].T
    cells = text.counts.matrix.toarray()
    cells[left[0], right[0]] = cells[right[0], left[0]] = 0
    vectors = np.random.default_rng(0).standard_normal((16, 3))
    shuffled = jaxsem.WordVectors(["extra", *words[::-1]], np.vstack([np.ones(3), vectors[::-1]]))
    result = jaxsem.cspmi(jaxsem.Counts(cells, words), text.questions, vectors=shuffled, progress=False)
    with np.errstate(divide="ignore"):
        shifted = np.log(reference.ratio_of(cells) * cells / cells.sum())
    family, known = result.sel(family="family-0", bound="estimate"), shifted[left[1:], right[1:]]
    assert_allclose([family["cspmi_mean"], family["cspmi_variance"]], [known.mean(), known.var(ddof=1)])
    assert (family["pairs"], family["missing_pairs"]) == (7, 1)
    x, y = np.nonzero(np.triu(cells, 1))
    line = stats.linregress(((vectors[x] - vectors[y]) ** 2).sum(1), -shifted[x, y])
    ours = [family[f"distance_{name}"] for name in ("lambda", "alpha", "r")]
    assert_allclose(ours, [line.slope, -line.intercept, line.rvalue], rtol=1e-4)
    assert result["frequency_questions"].sum() == 24 and result["frequency_least"][0] == 0


def test_the_bootstrap_interval_of_a_mean_is_the_normal_one():
    rng = np.random.default_rng(0)
    values = rng.standard_normal(400)
    assert_allclose(
        with_interval(np.mean, rng, values),
        values.mean() + np.array([0, -1.96, 1.96]) * stats.sem(values),
        atol=0.015,
    )
