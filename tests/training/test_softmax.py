"""The softmax objective, against its formula and its optimum in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax

import jaxsem

_UPPER = np.triu(np.random.default_rng(0).integers(1, 200, (6, 6)))
TABLE = _UPPER + _UPPER.T


def centred(matrix):
    return matrix - matrix.mean(0) - matrix.mean(1, keepdims=True) + matrix.mean()


def test_the_loss_is_the_cross_entropy_of_the_next_word():
    fit = jaxsem.train(jaxsem.Counts(TABLE), jaxsem.Softmax(), 2, optimizer="sgd", steps=1, init_scale=1)
    words, contexts, biases = map(np.asarray, (fit.start.vectors, fit.start.context, fit.start.context_bias))
    predicted = log_softmax(words @ contexts.T + biases, 1)
    assert_allclose(fit.loss[0] / 6, -(TABLE / TABLE.sum() * predicted).sum(), rtol=1e-5)


@pytest.mark.slow
@pytest.mark.numerical
@pytest.mark.parametrize("is_model", [True, False])
def test_at_full_rank_the_products_are_the_centred_pmi(is_model, x64):
    source = jaxsem.BinaryModel([0.8, 0.5, 0.3], 0.4) if is_model else jaxsem.Counts(TABLE)
    joint = np.asarray(source.joint()) if is_model else TABLE / TABLE.sum()
    fit = jaxsem.train(source, jaxsem.Softmax(), len(joint))
    products = np.asarray(fit.embedding.vectors @ fit.embedding.context.T)
    assert_allclose(products, centred(np.log(joint)), atol=1e-6)
    predicted = log_softmax(products + np.asarray(fit.embedding.context_bias), 1)
    assert_allclose(np.exp(predicted), joint / joint.sum(1, keepdims=True), atol=1e-6)


@pytest.mark.slow
def test_compare_holds_it_against_its_optimum():
    options = {"strengths": [0.8, 0.5, 0.3], "asymmetry": 0.5, "realizations": 2, "progress": False}
    result = jaxsem.compare(method="softmax", dims=[2, 5], vary={"bias": [True, False]}, **options).squeeze()
    assert (result["matches"].sel(dim=5) == 1).all()
    assert result["matches"].sel(dim=2).isnull().all()
    assert (result["product_error"].sel(dim=2) > 0.1).all()
    best = jaxsem.theory.next_word_loss(jaxsem.BinaryModel([0.8, 0.5, 0.3], 0.5), 1).item()
    assert_allclose(result["optimal_loss"] / 8, best, rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"batch": 512}])
def test_embed_solves_the_analogies_of_a_model(options):
    model = jaxsem.BinaryModel([0.8, 0.6, 0.4])
    counts = jaxsem.Counts(np.round(np.asarray(model.joint(), float) * 1e6))
    vectors = jaxsem.embed(counts, method="softmax", dim=5, subsample=0, progress=False, **options)
    assert jaxsem.score(vectors.embedding, model.questions()).accuracy.item() == 1
