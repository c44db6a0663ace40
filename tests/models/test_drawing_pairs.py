"""Drawn pairs follow the multinomial law, whatever the size of a cell's mean."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import jaxsem

pytestmark = pytest.mark.usefixtures("x64")
KEYS = 20_000
draw_many = jax.jit(jax.vmap(jaxsem.draw_pairs, (0, None, None)))


def unordered_counts(joint, pairs, keys=KEYS):
    """The draws of each unordered pair of words, and the probability of each."""
    counts = np.asarray(draw_many(jax.random.split(jax.random.key(0), keys), joint, float(pairs)))
    rows, columns = np.triu_indices(len(joint))
    times = np.where(rows == columns, 2, 1)
    shares = (joint + joint.T)[rows, columns] / times / joint.sum()
    return counts[:, rows, columns] / times, shares


def p_value(counts, pairs, share):
    """Of a χ² test in up to 20 bins of about equal probability."""
    law = stats.binom(pairs, share)
    levels = np.linspace(0, 1, 21)[1:-1]
    is_normal = law.var() > 1e6
    edges = np.unique(
        np.floor(stats.norm(law.mean(), law.std()).ppf(levels)) if is_normal else law.ppf(levels)
    )
    edges = edges[edges < pairs]
    below = stats.norm(law.mean(), law.std()).cdf(edges + 0.5) if is_normal else law.cdf(edges)
    expected = len(counts) * np.diff([0, *below, 1])
    observed = np.bincount(np.searchsorted(edges, counts), minlength=len(expected))
    return stats.chisquare(observed, expected).pvalue


# The means run from 0.01, through 10 where the method changes, to 10¹⁴.
@pytest.mark.parametrize("pairs", [1, 7, 60, 150, 1000, 10**6, 10**15])
def test_each_cell_is_binomial(pairs):
    joint = np.array([[9, 2, 30], [2, 1, 5], [30, 5, 16]]) / 100
    counts, shares = unordered_counts(joint, pairs)
    assert (counts.sum(1) == pairs).all()
    p_values = [p_value(cell, pairs, share) for cell, share in zip(counts.T, shares, strict=True)]
    assert min(p_values) > 1e-4


def test_cells_have_the_multinomial_covariance_across_many_windows():
    joint = np.random.default_rng(0).lognormal(size=(11, 11))
    counts, shares = unordered_counts(joint / joint.sum(), 2000)
    covariance = 2000 * (np.diag(shares) - np.outer(shares, shares))
    spreads = np.sqrt(np.diag(covariance))
    assert abs((counts.mean(0) - 2000 * shares) / spreads).max() < 4.5 / KEYS**0.5
    assert abs((np.cov(counts.T) - covariance) / np.outer(spreads, spreads)).max() < 6 / KEYS**0.5


def test_a_rare_cell_beside_a_huge_one_keeps_its_law():
    joint = np.array([[1, 1e-15], [1e-15, 0]])
    counts, shares = unordered_counts(joint, 10**15)
    assert p_value(counts[:, 1], 10**15, shares[1]) > 1e-4


@given(st.sampled_from([1, 2, 5]), st.integers(1, 10**12), st.integers(0, 2**31))
def test_no_pair_is_lost_or_falls_into_an_empty_cell(size, pairs, seed):
    rng = np.random.default_rng(seed)
    joint = rng.lognormal(sigma=5, size=(size, size)) * (rng.random((size, size)) < 0.5)
    joint[0, -1] += 1
    counts, shares = unordered_counts(joint / joint.sum(), pairs, keys=4)
    assert (counts.sum(1) == pairs).all()
    assert (counts >= 0).all()
    assert (counts[:, shares == 0] == 0).all()


@pytest.mark.parametrize("pairs, cell", [(np.nan, 1.0), (-1.0, 1.0), (10.0, np.inf), (10.0, np.nan)])
def test_a_traced_draw_that_does_not_exist_is_nan(pairs, cell):
    counts, _ = unordered_counts(np.array([[1.0, cell], [cell, 1.0]]), pairs, keys=4)
    assert np.isnan(counts).all()
