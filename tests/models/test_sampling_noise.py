"""The noise that drawn pairs amount to, and the pairs that an accuracy needs, against direct Poisson sums."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import jaxsem
from jaxsem import theory
from tests import reference

UNEVEN = np.array([0.7, 0.6, 0.45, 0.3, 0.2, 0.1])
GRADED = np.linspace(0.6, 0.25, 8)


def by_direct_sums(strengths, pairs):
    """Return the strengths, σ, and the bias's size in units of each of its limits, from the whole matrix."""
    ratio = reference.binary_ratio(strengths)
    means, places = np.unique(2 * pairs * ratio / ratio.sum(), return_inverse=True)
    counts = np.arange(int(means.max() + 12 * means.max() ** 0.5 + 40))
    law = stats.poisson.pmf(counts, means[:, None])
    law /= law.sum(1, keepdims=True)
    logs = np.log(counts + 0.5)
    mean = law @ logs
    variance = (law * (logs - mean[:, None]) ** 2).sum(1)
    cells = mean[places].reshape(ratio.shape)
    noise = variance[places].reshape(ratio.shape)[5].mean() ** 0.5
    words = reference.words(len(strengths))
    signal = cells[5] @ (words * words[5]) / len(words)
    bias = cells - cells.mean() - (words * signal) @ words.T
    spike = np.linalg.eigvalsh(bias)[-1] / (noise * len(words) ** 0.5)
    return np.tanh(signal), noise, bias.std() / (noise / 5), spike


@jax.jit
def accuracy_at(strengths, pairs):
    return theory.predicted_accuracy(*theory.equivalent_noise(strengths, pairs), 8)[0]


@pytest.mark.parametrize("is_float64", [False, True])
@pytest.mark.parametrize("pairs", [1, 30, 1e3, 1e4, 1e5, 1e6])
@pytest.mark.parametrize("strengths", [UNEVEN, UNEVEN / 4])
def test_it_matches_direct_sums_and_is_nan_past_the_limit(strengths, pairs, is_float64):
    shrunk, noise, *bias = by_direct_sums(strengths, pairs)
    with jax.enable_x64(is_float64):
        computed = np.hstack(theory.equivalent_noise(strengths.tolist(), pairs))
    assert computed.dtype == (np.float64 if is_float64 else np.float32)
    expected = np.hstack([shrunk, noise]) if max(bias) <= 1 else np.full(7, np.nan)
    assert_allclose(computed, expected, rtol=1e-5 if is_float64 else 1e-4)


def test_a_small_bias_counts_if_it_has_an_eigenvalue_above_the_noise():
    strengths = np.linspace(0.5, 0.1, 9)
    *_, spread, spike = by_direct_sums(strengths, 1e6)
    assert spread < 1 < spike
    assert np.isnan(theory.equivalent_noise(strengths, 1e6)[1])


@pytest.mark.parametrize(
    ("strengths", "pairs", "noise", "accuracy"),
    [
        (GRADED, 3e5, np.nan, [np.nan] * 4),
        (GRADED, 1e6, 0.39, [0.93, 0.80, 0.51, 0.28]),
        (GRADED, 1e7, 0.14, [1, 1, 0.98, 0.94]),
        ([0.9, 0.8, 0.7, 0.55, 0.4, 0.3, 0.2, 0.1], 1e8, 0.14, [0.97, 0.90, 0.76, 0.65]),
        (np.linspace(0.5, 0.1, 9), 1e7, 0.20, [0.96, 0.86, 0.65, 0.14]),
    ],
)
def test_known_values(strengths, pairs, noise, accuracy):
    d = len(strengths)
    model = theory.equivalent_noise(strengths, pairs)
    assert_allclose(model[1], noise, atol=0.005)
    assert_allclose(theory.predicted_accuracy(*model, [d + 4, 2 * d, 3 * d, 2**d // 8]), accuracy, atol=0.006)


@pytest.mark.parametrize(("strengths", "pairs"), [(UNEVEN, 10**10), (UNEVEN, 10**15), ([0.2] * 16, 1e15)])
def test_large_counts_have_a_closed_form_in_float32_too(strengths, pairs):
    shrunk, noise = theory.equivalent_noise(strengths, pairs)
    variance = 4 ** len(strengths) / (2 * pairs * np.prod(1 - np.square(strengths)))
    assert_allclose(np.hstack([shrunk, noise]), [*strengths, variance**0.5], rtol=1e-4)


@given(st.lists(st.floats(0.05, 0.6), min_size=6, max_size=6), st.floats(0.05, 0.995))
def test_the_pairs_needed_give_the_accuracy_and_more_pairs_keep_it(strengths, accuracy):
    strengths = np.float32(strengths)
    needed = theory.pairs_needed(strengths, 8, accuracy)
    grid = np.logspace(0, 15, 91, dtype=np.float32)
    curve = np.array([accuracy_at(strengths, pairs) for pairs in grid])
    if np.isfinite(needed):
        assert_allclose(accuracy_at(strengths, needed), accuracy, atol=1e-4)
        assert (curve[grid > needed] >= accuracy - 1e-4).all()
    else:  # The curve has passed the level by the time that it starts to hold for good.
        assert curve[np.flatnonzero(np.isnan(curve))[-1] + 1] >= accuracy


def test_the_pairs_needed_are_nan_where_the_formulas_cannot_say():
    even = np.full(6, 0.5)
    assert np.isfinite(theory.pairs_needed(UNEVEN, 8, 0.99))
    assert np.isnan(theory.pairs_needed(UNEVEN, 9, 0.99))
    # The curve also passes this level on its way into the gap, but not for the last time.
    assert np.isnan(theory.pairs_needed(even, 8, 0.3))
    assert np.isnan(theory.pairs_needed(np.append(even[1:], 0), 8, 0.9))


@pytest.mark.slow
def test_the_pairs_needed_follow_their_law():
    def needed(d, extra, strength):
        pairs = theory.pairs_needed([strength] * d, d + extra, 0.5)
        return pairs * np.arctanh(strength).item() ** 2 * (1 - strength**2) ** d / (2**d * extra**2)

    # The breakdown law and the noise of large counts give the constant ½.
    assert_allclose([needed(11, 100, 0.1), needed(12, 100, 0.1), needed(12, 200, 0.2)], 0.5, rtol=0.3)


@pytest.mark.slow
@pytest.mark.usefixtures("x64")
def test_both_can_be_mapped_and_differentiated():
    def both(point):
        shrunk, noise = theory.equivalent_noise(point[1:] / 4, 1e4 * point[0])
        return jnp.stack([shrunk.sum(), noise, jnp.log(theory.pairs_needed(point[1:], 8, point[0]))])

    point = np.array([0.98, *UNEVEN])
    moves = 1e-3 * np.eye(7)
    above, below = np.split(np.asarray(jax.jit(jax.vmap(both))(point + np.vstack([moves, -moves]))), 2)
    assert np.isfinite(above).all()
    assert_allclose(jax.jacrev(both)(point).T, (above - below) / 2e-3, rtol=0.01, atol=0.005)


@pytest.mark.parametrize(
    ("function", "arguments", "cause"),
    [
        (theory.equivalent_noise, ([0.5], 10), "at least 2 attributes"),
        (theory.equivalent_noise, (UNEVEN, [10, 20]), "one number of pairs"),
        (theory.equivalent_noise, ([0.5, 1], 10), "A strength must be"),
        (theory.equivalent_noise, ([0.5] * 17, 10), "at most 16 attributes"),
        *[(theory.equivalent_noise, (UNEVEN, bad), "pairs must be from 1") for bad in (0, 1e16, np.nan)],
        *[(theory.pairs_needed, (UNEVEN, 8, bad), "accuracy must be above 0") for bad in (0, 1, np.nan)],
        *[(theory.pairs_needed, (UNEVEN, bad, 0.5), "dim must be") for bad in (0, 65, 7.5, [7, 8])],
        (theory.predicted_accuracy, (UNEVEN, np.nan, 8), "noise must be finite"),
        (theory.predicted_accuracy, (UNEVEN * np.nan, 0.1, 8), "A strength must be"),
    ],
)
def test_bad_input_is_refused(function, arguments, cause):
    with pytest.raises(jaxsem.JaxsemError, match=cause):
        function(*arguments)
