"""Gradients through `train`, against finite differences."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

import jaxsem

STRENGTHS = np.array([0.8, 0.55, 0.3])
START = np.random.default_rng(0).normal(0, 0.3, (2, 8, 2))
MIXTURE = np.random.default_rng(1).normal(size=(8, 8))


def summary(fit):
    """It depends on the balanced vectors, and on the history."""
    gram = fit.embedding.vectors @ fit.embedding.vectors.T
    return (gram * MIXTURE).sum() + fit.loss[-2:].sum() + fit.singular_values[-1, 0]


def assert_has_its_gradient(function, *at):
    gradients = jax.jit(jax.grad(function, range(len(at))))(*at)
    value = jax.jit(function)
    for place, gradient in enumerate(gradients):
        direction = np.random.default_rng(place).normal(size=np.shape(gradient))
        up, down = (value(*at[:place], at[place] + h * direction, *at[place + 1 :]) for h in (1e-6, -1e-6))
        assert abs(up - down) > 1e-9
        assert_allclose((gradient * direction).sum(), (up - down) / 2e-6, rtol=1e-5)


CASES = {
    "l2": (jaxsem.L2(), {"optimizer": "sgd"}),
    "sgns": (jaxsem.SGNS(), {"optimizer": "adam"}),
    "softmax": (jaxsem.Softmax(), {"optimizer": "adam", "tolerance": 0}),
    "glove in blocks": (jaxsem.GloVe(), {"optimizer": "rmsprop", "block_rows": 3, "record": [4]}),
    "l2 on drawn pairs": (jaxsem.L2(tied=False), {"optimizer": "adam", "batch": 2}),
}


@pytest.mark.parametrize("case", [pytest.param(c, marks=[pytest.mark.slow] * (c != "l2")) for c in CASES])
def test_the_model_the_start_and_the_rate_have_their_gradients(case, x64):
    objective, options = CASES[case]

    def trained(strengths, start, rate):
        options_here = options | {"init": jaxsem.Embedding(*start), "learning_rate": rate}
        return summary(jaxsem.train(jaxsem.BinaryModel(strengths), objective, 2, steps=30, **options_here))

    assert_has_its_gradient(trained, STRENGTHS, START, 0.03)


@pytest.mark.slow
def test_a_rate_within_an_optax_optimiser_works_without_jit_and_under_vmap(x64):
    def loss(rate):
        return jaxsem.train([[4.0]], jaxsem.L2(), 1, optimizer=optax.sgd(rate), steps=1, init=one).loss[-1]

    one = jaxsem.Embedding(jnp.ones((1, 1)))
    rates = np.array([0.01, 0.02])
    # One step takes w from 1 to 1 + 12·rate, and the loss is (w² − 4)².
    moved = 1 + 12 * rates
    expected = 48 * moved * (moved**2 - 4)
    assert_allclose(jax.grad(loss)(0.01), expected[0])
    assert_allclose(jax.vmap(jax.grad(loss))(rates), expected)
    assert_allclose(jax.grad(lambda rates: jax.vmap(loss)(rates).sum())(rates), expected)
    assert_allclose(jax.hessian(loss)(0.01), 576 * (3 * moved[0] ** 2 - 4))


@pytest.mark.slow
@pytest.mark.parametrize("dim", [3, 8])
def test_equal_and_vanishing_singular_values_leave_it_finite(dim, x64):
    # The optimum of equal strengths. The fit stands still there, and still takes all its steps.
    vectors = np.pad(np.asarray(jaxsem.BinaryModel([0.5] * 3).attributes(), float), [(0, 0), (0, dim - 3)])
    start = jaxsem.Embedding(vectors * np.arctanh(0.5) ** 0.5)

    def trained(strengths):
        options = {"optimizer": "sgd", "learning_rate": 0.1, "steps": 40, "init": start}
        fit = jaxsem.train(jaxsem.BinaryModel(strengths), jaxsem.Softmax(), dim, **options)
        return (fit.embedding.vectors @ fit.embedding.vectors.T * MIXTURE).sum()

    assert_has_its_gradient(trained, np.full(3, 0.5))


@pytest.mark.slow
def test_the_memory_grows_as_the_root_of_the_steps():
    def memory(steps):
        def loss(strengths):
            fit = jaxsem.train(jaxsem.BinaryModel(strengths), jaxsem.L2(), 16, optimizer="adam", steps=steps)
            return fit.loss[-1]

        return jax.jit(jax.grad(loss)).lower(np.full(5, 0.5)).compile().memory_analysis().temp_size_in_bytes

    assert memory(100_000) < 10 * memory(1000)


@pytest.mark.parametrize(
    "options, message",
    [
        ({}, "first-order optimiser"),
        ({"optimizer": "cg"}, "first-order optimiser"),
        ({"optimizer": "sgd", "tolerance": 1e-3}, "fixed number of steps"),
        ({"optimizer": "sgd", "stop_when": lambda step, _: step > 3}, "fixed number of steps"),
    ],
)
def test_any_other_fit_refuses_a_gradient(options, message):
    def loss(strengths):
        return jaxsem.train(jaxsem.BinaryModel(strengths), jaxsem.L2(), 2, steps=5, **options).loss[-1]

    with pytest.raises(jaxsem.JaxsemError, match=message):
        jax.eval_shape(jax.grad(loss), STRENGTHS)


@pytest.mark.slow
def test_such_a_fit_keeps_its_forward_derivative(x64):
    def loss(strength):
        model = jaxsem.BinaryModel(strength * STRENGTHS)
        return jaxsem.train(model, jaxsem.L2(), 2, optimizer="sgd", steps=9, tolerance=1e-9).loss[-1]

    with_slope = jax.jit(lambda at: jax.jvp(loss, (at,), (1.0,)))
    value, slope = with_slope(0.9)
    assert_allclose(slope, (with_slope(0.9 + 1e-7)[0] - value) / 1e-7, 1e-4)
