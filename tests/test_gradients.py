"""A gradient is that of finite differences, or is refused. It is never 0 for want of a rule."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import softmax

import jaxsem

KEY = jax.random.key(0)
STRENGTHS = np.array([0.8, 0.55, 0.3])
MODEL = jaxsem.BinaryModel(STRENGTHS)


def assert_has_its_slope(function, at):
    with_slope = jax.jit(jax.value_and_grad(function))
    value, slope = with_slope(at)
    assert abs(slope) > 1e-3
    assert_allclose(slope, (with_slope(at + 1e-7)[0] - value) / 1e-7, 1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name, at, others",
    [
        ("asymmetry", 0.6, {"keep": 0.9}),
        ("neutral", 0.3, {"model": "ternary"}),
        ("reach", 0.4, {"factors": "binary,binary,line:4", "dims": 4}),
        ("zipf", 0.7, {"merge": 0.3}),
        ("noise", 0.3, {"solver": "banded"}),
        ("pseudocount", 0.5, {"pairs": 300}),
    ],
)
def test_a_smooth_score_follows_each_option(name, at, others, x64):
    def smooth_score(value):
        trial = jaxsem.AnalogyTrial(**{"strengths": STRENGTHS, "dims": 2, name: value} | others).run(KEY)
        accuracy = jaxsem.score(trial.embedding, trial.questions, temperature=0.3).accuracy[0]
        return accuracy + trial.spectrum.values.sum() / 100

    assert_has_its_slope(smooth_score, at)


def test_a_trial_with_a_temperature_is_smooth(x64):
    trial = jaxsem.AnalogyTrial(strengths=STRENGTHS, noise=0.3, dims=2, temperature=0.3)
    assert_has_its_slope(lambda noise: trial(KEY, noise=noise)["attribute_accuracy"][0, 1], 0.3)

    whole = trial.run(KEY)
    vectors = np.asarray(whole.embedding.vectors)
    vectors = vectors / np.sqrt((vectors**2).sum(1).mean())
    a, b, c = vectors[np.asarray(whole.questions.prompts).T]
    shares = softmax(-cdist(b - a + c, vectors, "sqeuclidean") / 0.3, 1)
    expected = np.take_along_axis(shares, np.asarray(whole.questions.answers), 1).mean()
    assert_allclose(whole.scores.accuracy, [expected], 1e-6)


@pytest.mark.slow
def test_the_temperature_may_be_an_axis_and_falls_to_the_count():
    trial = jaxsem.AnalogyTrial(attributes=4, noise=0.5, dims=[3, 4])
    options = {"realizations": 3, "progress": False}
    smooth = jaxsem.monte_carlo(trial, {"temperature": [1e-6, 1.0]}, **options)["accuracy"]
    assert_allclose(smooth[0], jaxsem.monte_carlo(trial, **options)["accuracy"], atol=1e-3)
    assert (smooth[1] < smooth[0]).all()


def test_a_temperature_is_positive_and_no_option_of_a_sweep():
    with pytest.raises(jaxsem.JaxsemError, match="temperature must"):
        jaxsem.AnalogyTrial(temperature=0)
    with pytest.raises(jaxsem.JaxsemError, match="Unknown option 'temperature'"):
        jaxsem.sweep(temperature=0.1)


@pytest.mark.parametrize("epsilon", [0.0, 0.3])
def test_the_target_follows_its_epsilon_from_0_on(epsilon):
    def cell(epsilon, strength):
        return jaxsem.target_matrix(jaxsem.BinaryModel(strength[None]), epsilon=epsilon).dense()[0, 0]

    slopes = jax.jit(jax.grad(cell, (0, 1)))(epsilon, jnp.array(0.5))
    assert_allclose(slopes, 1 / (1 + 0.5 + epsilon), 1e-5)


class Bent(jaxsem.BinaryModel):
    """Its features hold a parameter."""

    bend: jax.Array

    def __init__(self, bend):
        super().__init__(STRENGTHS)
        self.bend = bend

    def features(self, words=None):
        straight = super().features(words)
        return straight + self.bend * jnp.outer(straight[:, 1] * straight[:, 2], jnp.arange(4.0))

    def pmi_core(self):
        return super().pmi_core()

    def log_ratio(self, rows=None, columns=None):
        return self.features(rows) @ self.pmi_core() @ self.features(columns).T


def test_a_closed_form_follows_a_parameter_in_the_features(x64):
    assert_has_its_slope(lambda bend: (Bent(bend).spectrum("pmi", 2).embedding().vectors[0] ** 2).sum(), 0.1)


def counted(vectors):
    return jaxsem.score(vectors, MODEL.questions()).accuracy[0]


@pytest.mark.parametrize(
    "function, at",
    [
        (counted, np.ones((8, 2))),
        (jax.jit(counted), np.ones((8, 2))),
        (lambda stack: jax.vmap(counted)(stack).mean(), np.ones((3, 8, 2))),
        (lambda noise: jaxsem.AnalogyTrial(attributes=2, noise=noise)(KEY)["accuracy"].mean(), 0.5),
    ],
)
def test_a_count_of_right_answers_refuses_a_gradient(function, at):
    with pytest.raises(jaxsem.JaxsemError, match="no gradient.*temperature"):
        jax.eval_shape(jax.grad(function), at)


def test_that_count_may_stand_beside_what_is_differentiated():
    def loss_and_accuracy(stack):
        losses, accuracies = jax.lax.map(lambda vectors: ((vectors**2).sum(), counted(vectors)), stack)
        return losses.sum(), accuracies

    def both_modes(stack):
        return jax.grad(loss_and_accuracy, has_aux=True)(stack), jax.jvp(
            loss_and_accuracy, (stack,), (stack,)
        )

    stack = np.float32(MODEL.attributes())[None]
    (gradient, accuracies), (_, changes) = jax.jit(both_modes)(stack)
    assert_allclose(gradient, 2 * stack)
    assert accuracies.tolist() == [1] and changes[0] == 48 and np.isnan(changes[1]).all()
