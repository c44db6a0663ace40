"""Sequences against the model's P(i,j), and their best prediction against sums over all hidden words."""

import itertools
from functools import reduce

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import jaxsem
from jaxsem import theory

KEY = jax.random.key(0)
STRENGTHS = np.array([0.8, 0.5, 0.2])
COUNT = 100_000


def binary_joint(strengths, q):
    p = np.array([q, 1]) / (1 + q)
    return reduce(np.kron, [np.outer(p, p) * (1 + s * np.outer([1, -q], [1, -q])) for s in strengths])


def binary_emission(strengths, q):
    """P(word | hidden word), from the definition of the process."""
    p = np.array([q, 1]) / (1 + q)
    return reduce(np.kron, [c * np.eye(2) + (1 - c) * p for c in np.sqrt(q * np.asarray(strengths))])


def p_value(first, second, joint):
    seen = np.bincount(np.asarray(first) * len(joint) + np.asarray(second), minlength=joint.size)
    return stats.chisquare(seen, len(first) * joint.ravel() / joint.sum()).pvalue


@pytest.mark.parametrize("q", [1, 0.4])
def test_any_two_places_of_a_topic_have_the_models_pairs(q):
    words = jaxsem.draw_sequences(KEY, jaxsem.BinaryModel(STRENGTHS, q), COUNT, 12)
    assert words.shape == (COUNT, 12) and words.dtype == np.int32
    joint = binary_joint(STRENGTHS, q)
    assert all(p_value(words[:, a], words[:, b], joint) > 1e-3 for a, b in ((0, 1), (5, 6), (0, 11)))
    marginals = joint.sum(1)
    assert p_value(words[::2, 0], words[1::2, 0], np.outer(marginals, marginals)) > 1e-3
    assert p_value(words[:, 0], words[:, 1], binary_joint(0.9 * STRENGTHS, q)) < 1e-3


@pytest.mark.parametrize("q", [1, 0.4])
def test_a_chain_forgets_as_its_formula_says(q):
    words = jaxsem.draw_sequences(KEY, jaxsem.BinaryModel(STRENGTHS, q), COUNT, 12, "chain")
    for start, gap in ((0, 1), (10, 1), (3, 2), (0, 11)):
        joint = binary_joint(STRENGTHS * (q * STRENGTHS) ** (gap - 1), q)
        assert p_value(words[:, start], words[:, start + gap], joint) > 1e-3


class Squared(jaxsem.BinaryModel):
    def interaction(self, left, right):
        return 2 * super().interaction(left, right)


OTHERS = {
    "ternary": lambda: jaxsem.TernaryModel([0.6, 0.3], 0.2),
    "cycle": lambda: jaxsem.FactorModel("binary,cycle:5", [0.7, 0.5]),
    "line and tree": lambda: jaxsem.FactorModel("line:3,tree:2x2", [0.7, 0.5]),
    "zipf": lambda: jaxsem.ZipfModel(jaxsem.BinaryModel(STRENGTHS), 1, key=KEY),
    "subclass": lambda: Squared([0.5, 0.3], 0.6),
}


@pytest.mark.parametrize("name", OTHERS)
def test_a_model_without_a_topic_has_a_chain(name):
    model = OTHERS[name]()
    with pytest.raises(jaxsem.JaxsemError, match="no topic process.* chain suits any model"):
        jaxsem.draw_sequences(KEY, model, 1, 2)
    words = jaxsem.draw_sequences(KEY, model, COUNT // 2, 4, "chain")
    joint = np.asarray(model.joint(), float)
    assert p_value(words[:, 0], words[:, 1], joint) > 1e-3
    assert p_value(words[:, 1], words[:, 3], joint @ (joint / joint.sum(1, keepdims=True))) > 1e-3


def test_categories_have_a_topic():
    model = jaxsem.FactorModel("category:5,binary", [0.9, 0.4])
    words = jaxsem.draw_sequences(KEY, model, COUNT, 6)
    assert p_value(words[:, 0], words[:, 5], np.asarray(model.joint(), float)) > 1e-3


@pytest.mark.parametrize("process", ["topic", "chain"])
@pytest.mark.parametrize("factors", ["category:3,binary,category:5", "binary,category:19"])
def test_attributes_of_unequal_sizes_are_drawn_together(factors, process):
    model = jaxsem.FactorModel(factors, 0.6)
    words = jaxsem.draw_sequences(KEY, model, COUNT, 3, process)
    assert p_value(words[:, 1], words[:, 2], np.asarray(model.joint(), float)) > 1e-3


def test_rare_changes_keep_their_rate():
    strength = np.float32(0.9999)
    words = np.asarray(jaxsem.draw_sequences(KEY, jaxsem.BinaryModel([strength] * 4), 2_000_000, 2))
    changes = np.count_nonzero((words[:, :1] ^ words[:, 1:]) & 1 << np.arange(4), axis=0)
    expected = len(words) * (1 - strength) / 2
    assert_allclose(changes, expected, atol=4 * expected**0.5)


@pytest.mark.parametrize("process", ["topic", "chain"])
def test_a_million_words_under_jit_and_vmap(process):
    strengths = np.linspace(0.9, 0.1, 20)

    def draw(key, strengths):
        return jaxsem.draw_sequences(key, jaxsem.BinaryModel(strengths), 4000, 2, process)

    keys = jax.random.split(KEY, 2)
    both = jax.jit(jax.vmap(draw))(keys, np.float32([strengths, strengths[::-1]]))
    signs = 1 - 2 * (np.asarray(both)[..., None] >> np.arange(20)[::-1] & 1)
    assert_allclose(signs.prod(2).mean(1), [strengths, strengths[::-1]], atol=4 / 4000**0.5)
    assert_array_equal(both[0], draw(keys[0], np.float32(strengths)))


@given(
    st.lists(st.floats(0, 0.99), min_size=3, max_size=3),
    st.floats(0.05, 1),
    st.lists(st.integers(0, 7), min_size=6, max_size=6),
)
def test_the_prediction_is_a_sum_over_all_hidden_words(strengths, q, words):
    emission = binary_emission(strengths, q)
    hidden = binary_joint(strengths, q).sum(1) * np.cumprod(emission[:, words].T, 0)
    expected = hidden @ emission / hidden.sum(1, keepdims=True)
    assert_allclose(theory.next_word(jaxsem.BinaryModel(strengths, q), words), expected, atol=1e-5)


@pytest.mark.parametrize(
    "model",
    [lambda: jaxsem.BinaryModel([0.7, 0.3], [1, 0.4]), lambda: jaxsem.FactorModel("binary,category:3", 0.8)],
)
def test_the_loss_is_the_mean_of_the_predictions_losses(model):
    with jax.enable_x64():
        model = model()
        words = np.array(list(itertools.product(range(model.size), repeat=4)))
        predicted = np.asarray(jax.vmap(lambda sequence: theory.next_word(model, sequence))(words))
        chances = np.take_along_axis(predicted[:, :-1], words[:, 1:, None], 2)[..., 0]
        chances = np.column_stack([np.asarray(model.marginals)[words[:, 0]], chances])
        assert_allclose(theory.next_word_loss(model, "0..3"), -chances.prod(1) @ np.log(chances), rtol=1e-12)
        assert_allclose(chances.prod(1).reshape(model.size, -1, model.size).sum(1), model.joint())


def test_known_losses_and_their_limit():
    strengths = np.array([0.8, 0.65, 0.5, 0.35, 0.2])
    losses = theory.next_word_loss(jaxsem.BinaryModel(strengths), [0, 1, 2, 4, 8, 16, 10_000, 1])
    limit = stats.bernoulli((1 + strengths**0.5) / 2).entropy().sum()
    assert_allclose(losses, [3.4657, 2.6547, 2.4309, 2.2092, 2.0922, 2.0490, limit, 2.6547], atol=1e-4)


def test_a_long_sequence_keeps_its_digits():
    words = np.append(np.tile([0, 1], 50_000), 0)
    assert_allclose(theory.next_word(jaxsem.BinaryModel([0.64]), words)[-2:, 0], [0.5, 0.82], atol=1e-5)


def test_the_loss_has_a_gradient():
    def loss(strengths):
        return theory.next_word_loss(jaxsem.BinaryModel(strengths), 1)[0]

    # After one word, an attribute repeats with the probability (1 + s)/2.
    assert_allclose(eqx.filter_jit(jax.grad(loss))(jnp.asarray(STRENGTHS)), -np.arctanh(STRENGTHS), rtol=1e-4)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda model: jaxsem.draw_sequences(KEY, model, 0, 2), "count must be"),
        (lambda model: jaxsem.draw_sequences(KEY, model, 10**6, 10**6), "at most"),
        (lambda model: jaxsem.draw_sequences(KEY, model, 2, 2, "markov"), "process must be one of"),
        (lambda model: jaxsem.draw_sequences(KEY, STRENGTHS, 2, 2), "expected a model"),
        (lambda model: theory.next_word(model, [0, 8]), "an index below 8"),
        (lambda model: theory.next_word(model, [[0, 1]]), "one sequence"),
        (lambda model: theory.next_word(model, [0.5]), "word indices"),
        (lambda model: theory.next_word_loss(model, -1), "contexts must be"),
        (lambda _: theory.next_word_loss(jaxsem.FactorModel("binary,category:50", 0.5), 50), "too many ways"),
        (lambda _: theory.next_word_loss(OTHERS["ternary"](), 1), "no topic process"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(jaxsem.JaxsemError, match=message):
        call(jaxsem.BinaryModel(STRENGTHS))
