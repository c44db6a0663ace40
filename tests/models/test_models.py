import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxsem
from tests import reference

S, Q = np.array([0.9, 0.6, 0.3]), np.array([0.2, 1.0, 0.7])
COUPLING = np.array([[0, 0.1, -0.05], [0.1, 0, 0.02], [-0.05, 0.02, 0]])
CASES = {
    "even": (lambda s: jaxsem.BinaryModel(s), reference.binary_ratio(S)),
    "asymmetric": (lambda s: jaxsem.BinaryModel(s, Q), reference.binary_ratio(S, Q)),
    "ternary": (lambda s: jaxsem.TernaryModel(s, 0.2), reference.ternary_ratio(S, 0.2)),
    "correlated": (
        lambda s: jaxsem.CorrelatedModel(s, COUPLING),
        reference.correlated_ratio(np.diag(S) + COUPLING),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_ratio_follows_the_definition_and_rows_sum_to_marginals(name, x64):
    build, expected = CASES[name]
    model = build(S)
    ratio, joint, marginals = jax.jit(lambda m: (m.ratio(), m.joint(), m.marginals))(model)
    assert_allclose(ratio, expected, rtol=1e-12)
    assert_allclose(np.sum(joint, 1), marginals, rtol=1e-12)
    assert_allclose(np.sum(joint), 1, rtol=1e-12)
    if name != "correlated":
        assert_allclose(reference.ratio_of(joint), expected, rtol=1e-12)


def test_marginals_are_products_of_the_attributes_probabilities():
    model, plus = jaxsem.BinaryModel(S, Q), Q / (1 + Q)
    marginals, block = jax.jit(lambda m: (m.marginals, m.log_ratio([5, 0], [2])))(model)
    assert_allclose(marginals, np.where(reference.words(3) > 0, plus, 1 - plus).prod(1), rtol=1e-5)
    assert_allclose(block, np.log(reference.binary_ratio(S, Q))[[5, 0]][:, [2]], rtol=1e-5)


def test_the_normalised_correlated_model_has_a_pmi_of_rank_d_plus_2(x64):
    model = CASES["correlated"][0](S)
    assert np.linalg.matrix_rank(np.log(reference.ratio_of(model.joint())), 1e-9) == 5


def test_models_work_under_vmap_and_grad(x64):
    batch = jax.jit(jax.vmap(lambda s: jaxsem.BinaryModel(s, Q).ratio()))(np.stack([S, S / 2]))
    assert_allclose(batch[1], reference.binary_ratio(S / 2, Q))
    gradient = jax.jit(jax.grad(lambda model: model.log_ratio()[0, -1]))(jaxsem.BinaryModel(S, Q))
    assert_allclose(gradient.strengths, -Q / (1 - Q * S))
    assert_allclose(gradient.asymmetry, -S / (1 - Q * S))


@pytest.mark.parametrize("kind", [jaxsem.BinaryModel, jaxsem.TernaryModel])
def test_words_and_questions_are_those_listed_directly(kind):
    model = kind(np.full(4, 0.5))
    attributes, asked = jax.jit(lambda m: (m.attributes(), m.questions()))(model)
    assert np.array_equal(attributes, reference.words(4, kind.levels))
    assert np.array_equal(model.index(attributes), np.arange(model.size))
    assert np.array_equal(
        np.column_stack([asked.prompts, asked.answers, asked.family]), reference.questions(4, kind.levels)
    )


@pytest.mark.parametrize("sample", [None, 5])
def test_a_question_counts_only_if_its_four_words_were_kept(sample):
    words = np.sort(np.random.default_rng(0).choice(32, 24, replace=False))
    asked = eqx.filter_jit(jaxsem.BinaryModel(np.zeros(5)).questions)(
        words, sample=sample, key=jax.random.key(0)
    )
    rows = np.column_stack([words[np.hstack([asked.prompts, asked.answers])], asked.family])[asked.weight > 0]
    possible = {tuple(row) for row in reference.questions(5) if np.isin(row[:4], words).all()}
    assert set(map(tuple, rows)) <= possible
    assert len(set(map(tuple, rows))) == len(rows) == (sample or len(possible))


def test_sampled_questions_are_distinct_and_equally_likely():
    model, keys = jaxsem.BinaryModel(np.zeros(4)), jax.random.split(jax.random.key(0), 4000)
    asked = jax.jit(jax.vmap(lambda key: model.questions(sample=7, key=key)))(keys)
    labels = np.asarray(asked.prompts) @ [256, 16, 1]
    assert all(len(set(row)) == 7 for row in labels)
    shares = np.unique(labels, return_counts=True)[1] / len(keys)
    assert_allclose(shares, np.full(24, 7 / 24), atol=0.03)


@pytest.mark.parametrize(
    "build, message",
    [
        (lambda: jaxsem.BinaryModel([0.5, 1.0]), "PMI is infinite"),
        (lambda: jaxsem.BinaryModel([-0.1]), r"\[0, 1\)"),
        (lambda: jaxsem.BinaryModel([jnp.nan]), "got nan"),
        (lambda: jaxsem.BinaryModel([0.5], 1.5), "asymmetry"),
        (lambda: jaxsem.BinaryModel(S, [0.5, 0.5]), "each of the 3"),
        (lambda: jaxsem.BinaryModel(np.zeros(40)), "at most 22"),
        (lambda: jaxsem.TernaryModel(S, 1.0), "neutral"),
        (lambda: jaxsem.CorrelatedModel(S, np.triu(COUPLING)), "symmetric"),
        (lambda: jaxsem.CorrelatedModel(S).spectrum("ratio"), "no closed form"),
        (lambda: jaxsem.UniformPrior(0, 2), "uniform prior"),
    ],
)
def test_bad_parameters_are_named(build, message):
    with pytest.raises(jaxsem.JaxsemError, match=message):
        build()
