import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import jaxsem
from tests import planted, reference

STRENGTHS, ASYMMETRY = np.linspace(0.8, 0.1, 6), np.linspace(0.3, 1, 6)


def drawn(weights, pairs, rng):
    ordered = rng.multinomial(pairs, (weights / weights.sum()).ravel()).reshape(weights.shape)
    return ordered + ordered.T


@pytest.mark.slow
def test_strengths_are_recovered_and_intervals_cover_the_truth():
    words, rng = reference.words(6), np.random.default_rng(0)
    marginals = np.where(words > 0, ASYMMETRY, 1).prod(1)
    weights = reference.binary_ratio(STRENGTHS, ASYMMETRY) * np.outer(marginals, marginals)
    fits = [jaxsem.fit_model(drawn(weights, 10**8, rng), words) for _ in range(150)]
    assert all(fit.converged for fit in fits)
    for name, truth in (("strengths", STRENGTHS), ("asymmetry", ASYMMETRY)):
        errors = np.array([fit.estimates[name] - truth for fit in fits])
        assert np.abs(errors).max() < 0.01
        covered = np.abs(errors) < 1.96 * np.array([fit.standard_errors[name] for fit in fits])
        # Three standard errors of 900 intervals. Counting each pair twice would give 0.83.
        assert abs(covered.mean() - 0.95) < 0.022
    assert stats.kstest([fit.p_value for fit in fits], "uniform").pvalue > 1e-3


@pytest.mark.slow
def test_couplings_are_recovered_and_a_wrong_model_is_rejected():
    matrix = np.array([[0.7, 0.1, -0.05], [0.1, 0.5, 0], [-0.05, 0, 0.3]])
    counts = jaxsem.Counts(drawn(reference.correlated_ratio(matrix), 10**8, np.random.default_rng(0)))
    fit = jaxsem.fit_model(counts, reference.words(3), "correlated")
    assert_allclose(np.diag(fit.model.strengths) + fit.model.coupling, matrix, atol=1e-3)
    assert fit.p_value > 1e-3 > jaxsem.fit_model(counts, reference.words(3)).p_value


@pytest.mark.slow
def test_a_ternary_fit_on_a_shuffled_part_of_the_vocabulary():
    some = np.random.default_rng(0).permutation(9)[:7]
    counts = 1e6 * reference.ternary_ratio([0.6, 0.3], 0.2)[some][:, some]
    fit = jaxsem.fit_model(counts, reference.words(2, (1, -1, 0))[some], "ternary")
    assert_allclose(
        [fit.estimates["strengths"], fit.estimates["neutral"]], [[0.6, 0.3], [0.2, 0.2]], atol=1e-6
    )


@pytest.mark.parametrize(
    "counts, attributes, message",
    [
        (np.triu(np.ones((4, 4))), reference.words(2), "symmetric"),
        (np.ones((3, 3)), reference.words(2), "4 words"),
        (np.ones((4, 4)), 2 * reference.words(2), "values from"),
        (np.ones((2, 2)), reference.words(2)[:2], "Attribute 1 is the same"),
    ],
)
def test_bad_input(counts, attributes, message):
    with pytest.raises(jaxsem.JaxsemError, match=message):
        jaxsem.fit_model(counts, attributes)


def exact_counts(strengths, asymmetry=1.0):
    weights = np.where(reference.words(len(strengths)) > 0, asymmetry, 1).prod(1)
    return 1e5 * reference.binary_ratio(strengths, asymmetry) * np.outer(weights, weights)


def test_attributes_may_repel():
    fit = jaxsem.fit_model(exact_counts([-0.3, 0.5]), reference.words(2))
    assert_allclose(fit.estimates["strengths"], [-0.3, 0.5], atol=1e-6)
    assert fit.converged and not fit.on_boundary


def test_an_estimate_on_a_boundary_says_so():
    with pytest.warns(UserWarning, match="on a boundary"):
        fit = jaxsem.fit_model(exact_counts([1, 0.5]), reference.words(2))
    assert fit.on_boundary and np.isnan(fit.standard_errors["strengths"]).all()


@pytest.mark.parametrize("signs", [[-1, -1], [1, -1], [1, 1]])
def test_attributes_are_turned_so_that_plus_is_the_rarer_value(signs):
    counts = exact_counts([0.7, 0.5], 0.3)
    fit, plain = (jaxsem.fit_model(counts, reference.words(2) * factor) for factor in (signs, 1))
    assert fit.turned.tolist() == [sign < 0 for sign in signs]
    assert_allclose([fit.model.strengths, fit.model.asymmetry], [[0.7, 0.5], [0.3, 0.3]], rtol=1e-5)
    for name, errors in plain.standard_errors.items():
        assert_allclose(fit.standard_errors[name], errors, equal_nan=False)


def test_even_attributes_are_not_turned_by_round_off():
    fit = jaxsem.fit_model(exact_counts([0.7, 0.5]), reference.words(2))
    assert not fit.turned.any() and (fit.estimates["asymmetry"] == 1).all()


def test_text_gets_estimates_but_no_errors_and_no_p_value(text):
    words = ["pp", "pm", "mp", "mm"]
    rows = [text.counts.words.index(f"{word}mm") for word in words]
    cells = text.counts.matrix[rows][:, rows]
    for counts, names in ((text.counts, [f"{word}mm" for word in words]), (cells, None)):
        fit = jaxsem.fit_model(counts, reference.words(2), words=names)
        assert_allclose(fit.estimates["strengths"], planted.STRENGTHS[:2], atol=0.05)
        assert np.isnan([*np.ravel(list(fit.standard_errors.values())), fit.p_value]).all()


def test_few_counts_get_no_p_value():
    few, many = (jaxsem.fit_model(exact_counts([0.7, 0.5]) / n, reference.words(2)) for n in (4e4, 1e3))
    assert np.isnan(few.p_value) and many.p_value == pytest.approx(1)
