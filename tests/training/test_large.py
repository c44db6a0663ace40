"""The solver of rows, against plain float64 NumPy and SciPy on tables small enough to hold."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special

import jaxsem
from jaxsem.training import large, row_solver
from jaxsem.training.large import SubmatrixObjective, is_symmetric, row_loss
from jaxsem.training.row_solver import GLOVE_CURVATURE

SIZE, DENSE, DIM = 70, 40, 3


@pytest.fixture
def counts():
    rng = np.random.default_rng(0)
    places, weights = rng.standard_normal((SIZE, DIM)) * 0.6, 6 / np.arange(2, SIZE + 2) ** 0.6
    half = rng.poisson(np.outer(weights, weights) * np.exp(places @ places.T))
    half[-1] = half[:, -1] = 0
    return half + half.T


def cell_losses(objective, counts):
    """A function from the table of scores to that of losses, in units of a count."""
    if isinstance(objective, jaxsem.GloVe):
        weights = GLOVE_CURVATURE * np.minimum(counts, objective.x_max) ** objective.power
        return lambda scores: weights * (scores - np.log(np.maximum(counts, 1))) ** 2 / 2
    ratios = objective.subsample * counts.sum() / np.maximum(counts.sum(1), 1e-9)
    kept = np.minimum(1, np.sqrt(ratios) + ratios)
    positives = counts * np.outer(kept, kept)
    noise = positives.sum(1) ** objective.smoothing
    negatives = objective.negatives * np.outer(positives.sum(1), noise / noise.sum())
    return lambda scores: -positives * special.log_expit(scores) - negatives * special.log_expit(-scores)


@pytest.mark.slow
@pytest.mark.parametrize(
    "objective",
    [jaxsem.SGNS(3, 0.01), jaxsem.SGNS(3, 0.01, 0.75, biases=False), jaxsem.GloVe(8.0)],
    ids=["sgns", "smoothed, with no biases", "glove"],
)
def test_a_row_goes_to_the_minimum_of_its_whole_loss_and_prior(objective, counts, x64):
    rng, free = np.random.default_rng(1), DIM + objective.biases
    loss, losses = row_loss(jaxsem.Counts(counts), objective), cell_losses(objective, counts)
    tables = np.ones((2, SIZE, DIM + 2))
    tables[..., :-1] = 0
    tables[..., :free] = 0.4 * rng.standard_normal((2, SIZE, free))
    words, contexts = tables
    typical = words[DENSE // 2 : DENSE, :free].copy()
    spread = np.cov(typical.T, bias=True) + np.diag([0] * DIM + [1] * objective.biases)
    precision = large.PRIOR_WEIGHT * np.linalg.inv(spread + 1e-4 * spread.trace() / free * np.eye(free))

    sides = [large.Side(words, loss.negatives, loss.noise), large.Side(contexts, loss.noise, loss.negatives)]
    cells = row_solver.Cells(*jax.device_put((loss.cells.indices, loss.cells.data)))
    sweeper = large.Sweeper(loss, cells, sides, np.ones(DIM), np.arange(DENSE), objective.biases)
    blocks = row_solver.pack(loss.cells.indptr, np.arange(DENSE, SIZE))
    for _ in range(40):
        list(sweeper.stages(*sides, large.Sweep(0, 4, SIZE, 1), blocks, 0.5))

    def total(vector, row):
        scores = contexts[:, :DIM] @ vector[:DIM] + contexts[:, DIM] + vector[DIM:].sum()
        apart = vector - typical.mean(0)
        return losses(scores)[row].sum() + apart @ precision @ apart / 2

    for row in range(DENSE, SIZE):
        best = optimize.minimize(total, typical.mean(0), (row,), method="BFGS", jac="3-point", tol=1e-9)
        assert_allclose(words[row, :free], best.x, atol=1e-3)


def test_the_dense_submatrix_has_the_terms_of_the_whole_loss(counts, x64):
    objective, chosen = jaxsem.SGNS(3, 0.01, 0.75), np.arange(5, 25)[::-1]
    submatrix = row_loss(jaxsem.Counts(counts), objective).submatrix(
        jaxsem.Counts(counts[chosen][:, chosen]), chosen
    )
    cells, extras = SubmatrixObjective(objective).prepare(submatrix)
    losses = objective.losses(np.full((20, 20), 0.3), cells.dense(), np.arange(20), extras)
    ratios = losses / cell_losses(objective, counts)(0.3)[chosen][:, chosen]
    assert_allclose(ratios, ratios[0, 0], rtol=1e-9)
    assert not is_symmetric(objective)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 3000) | st.just(20_000), min_size=1, max_size=200), st.randoms())
def test_blocks_hold_each_cell_once_in_its_own_row(lengths, random):
    starts, rows = np.cumsum([0, *lengths]), np.array(random.sample(range(len(lengths)), len(lengths)))
    blocks, owners = row_solver.pack(starts, rows), np.full(sum(lengths), -1)
    for block in map(row_solver.Block._make, zip(*blocks, strict=True)):
        for row, start, length in zip(block.rows[block.owners], block.starts, block.lengths, strict=True):
            owners[start : start + length] = row
    assert_array_equal(owners, np.repeat(np.arange(len(lengths)), lengths))
    assert_array_equal(blocks.rows[blocks.filled], rows)
    assert blocks.lengths.sum() == sum(lengths)


def test_the_sample_of_negatives_is_unbiased_and_exact_for_frequent_contexts():
    shares, draws = np.append(1 / np.arange(1.0, 300) ** 1.5, 0), 4000
    mean = np.zeros(300)
    for offset in (np.arange(draws) + 0.5) / draws:
        chosen, weights = large.inclusion_sample(shares, 50, offset)
        assert len(set(chosen)) == 50 and weights[0] == shares[0]
        mean[chosen] += weights / draws
    assert_allclose(mean, shares, rtol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [{"method": "sgns"}, {"method": "glove", "tied": True}, {"method": "sgns", "smoothing": 0.75}],
    ids=["sgns", "tied glove", "smoothed"],
)
def test_embed_places_the_words_beyond_the_dense_fit(options, text, monkeypatch, capsys):
    monkeypatch.setattr("jaxsem.studies.embed.DENSE_WORDS", 13)
    order = np.random.default_rng(0).permutation(text.counts.size)
    shuffled = jaxsem.Counts(text.counts.matrix[order][:, order], np.array(text.counts.words)[order])
    vectors = jaxsem.embed(shuffled, dim=6, steps=300, **options)
    totals = jaxsem.evaluate(vectors, text.questions).sum()
    assert totals["correct"] == totals["answered"] > 0
    assert vectors.settings["training_version"] == 5 and "Solving rows" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("method", ["sgns", "glove"])
def test_one_word_beyond_the_dense_fit_leaves_the_others_as_they_were(method, counts, monkeypatch):
    # The last word has no counts, so it tells nothing about the others.
    monkeypatch.setattr("jaxsem.studies.embed.DENSE_WORDS", SIZE - 1)
    grams = []
    for size in (SIZE - 1, SIZE):
        made = jaxsem.embed(jaxsem.Counts(counts[:size, :size]), method=method, dim=DIM, progress=False)
        vectors = np.asarray(made.embedding.vectors)[: SIZE - 1]
        grams.append((vectors - vectors.mean(0)) @ (vectors - vectors.mean(0)).T)
    assert np.linalg.norm(grams[1] - grams[0]) < 0.01 * np.linalg.norm(grams[0])
