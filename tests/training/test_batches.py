"""Training on drawn pairs, and the quadratic model."""

import jax
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.flatten_util import ravel_pytree
from numpy.testing import assert_allclose
from scipy import sparse

import jaxsem
from jaxsem.training.alias_table import BITS, AliasTable

MODEL = jaxsem.BinaryModel([0.8, 0.5, 0.3], asymmetry=0.5)
_RNG = np.random.default_rng(0)
_UPPER = np.triu(_RNG.integers(1, 200, (8, 8)) * (_RNG.random((8, 8)) < 0.3))
_UPPER[0, 1:] += 3
COUNTS = jaxsem.Counts(_UPPER + _UPPER.T)


class Huber(jaxsem.Objective):
    tied, biases = True, False

    def prepare(self, source):
        return source.log_ratio(), source.marginals

    def losses(self, scores, cells, rows, extras):
        return optax.huber_loss(scores, cells) * extras[None]


class HuberOnPairs(Huber):
    def pair_losses(self, pairs, extras):
        return optax.huber_loss(pairs.scores, pairs.cells) * extras[pairs.columns]


class Poisson(jaxsem.Objective):
    """Its loss is not 0 in the cells that a sparse table omits."""

    tied, biases = False, True

    def prepare(self, source):
        return source.matrix / 100, None

    def losses(self, scores, cells, rows, extras):
        return jax.numpy.exp(scores) - cells * scores

    def pair_losses(self, pairs, extras):
        return self.losses(pairs.scores, pairs.cells, pairs.rows, extras)

    def pair_weights(self, cells):
        return 1 + cells


class Doubled(jaxsem.SGNS):
    def losses(self, scores, cells, rows, extras):
        return 2 * super().losses(scores, cells, rows, extras)


CASES = {
    "l2 with weights": (MODEL, jaxsem.L2(weights=_RNG.random((8, 8)), tied=False)),
    "l2 on counts": (COUNTS, jaxsem.L2()),
    "sgns": (MODEL, jaxsem.SGNS(2.5, smoothing=0.75)),
    "sgns on counts": (COUNTS, jaxsem.SGNS(subsample=0.01, tied=True)),
    "qwem": (MODEL, jaxsem.QWEM()),
    "qwem on counts": (COUNTS, jaxsem.QWEM(0.01, tied=False, biases=True)),
    "glove": (MODEL, jaxsem.GloVe()),
    "glove on counts": (COUNTS, jaxsem.GloVe()),
    "one's own": (MODEL, Huber()),
    "one's own, on pairs": (MODEL, HuberOnPairs()),
    "one's own, with weights": (COUNTS, Poisson()),
    "a subclass": (MODEL, Doubled()),
    "softmax": (MODEL, jaxsem.Softmax()),
    "softmax on counts": (COUNTS, jaxsem.Softmax(0.01, tied=True)),
    "softmax on few pairs": (COUNTS, jaxsem.Softmax(biases=False)),
}
# The first two take whole rows, of which 80 pairs would be all.
BATCHES = {"one's own": 20, "a subclass": 20, "softmax on few pairs": 7}
QUICK = ("l2 on counts",)


@pytest.mark.parametrize(
    "case", [pytest.param(c, marks=[pytest.mark.slow] * (c not in QUICK)) for c in CASES]
)
def test_the_mean_of_the_drawn_gradients_and_losses_is_the_full_one(case):
    (source, objective), rng = CASES[case], np.random.default_rng(1)
    start = jaxsem.Embedding(*(rng.normal(0, 0.5, shape) for shape in [(8, 2), (8, 2), 8, 8]))

    def step(**options):
        """One step at the rate 1 moves the vectors by the gradient."""
        fit = jaxsem.train(source, objective, 2, optimizer=optax.sgd(1.0), steps=1, init=start, **options)
        return ravel_pytree((optax.tree.sub(fit.start, fit.raw), fit.loss[int("batch" in options)]))[0]

    full = step()
    batch = BATCHES.get(case, 80)
    drawn = jax.vmap(lambda key: step(key=key, batch=batch))(jax.random.split(jax.random.key(0), 20_000))
    errors = np.std(drawn, 0) / len(drawn) ** 0.5
    assert np.linalg.norm(errors[:-1]) < 0.02 * np.linalg.norm(full[:-1])
    # Under softmax a word's own bias has no gradient, and its draws are only round-off.
    assert (np.abs(np.mean(drawn, 0) - full) <= np.maximum(4.5 * errors, 1e-6)).all()


@given(seed=st.integers(0, 10**6), power=st.sampled_from([0, 1, 8, 30]))
def test_an_alias_table_gives_each_item_exactly_the_chance_that_it_says(seed, power):
    rng = np.random.default_rng(seed)
    weights = (rng.random(23) ** power * (rng.random(23) < 0.8)).astype(np.float32)
    weights[weights < 1e-30] = 0  # XLA flushes the smallest floats.
    keep, alias, worth = map(np.asarray, jax.jit(AliasTable.of)(weights))
    height = 2**BITS // len(keep)
    chances = (keep + np.bincount(alias, height - keep, 33)[:32]) / 2**BITS
    assert keep.min() >= 0 and keep.max() <= height and not chances[23:].any()
    assert_allclose(chances[:23] * worth[:23], weights > 0, rtol=1e-6)
    assert_allclose(chances[:23], weights / weights.sum(), atol=1.1e-3)


@pytest.mark.slow
@pytest.mark.numerical
def test_skip_gram_on_drawn_pairs_comes_near_the_full_fit():
    model = jaxsem.BinaryModel(np.linspace(0.9, 0.15, 6))
    full, drawn = (
        jaxsem.train(model, jaxsem.SGNS(), 8, **options).embedding for options in ({}, {"batch": 4096})
    )
    assert jaxsem.gram_error(drawn.vectors, full.vectors) < 0.05


def test_no_step_on_drawn_pairs_holds_anything_of_the_size_of_the_table():
    size, rng = 30_000, np.random.default_rng(0)
    upper = sparse.coo_array((np.ones(10**5), rng.integers(size, size=(2, 10**5))), (size, size))
    # One table of these words would take 3.6 GB, and a pass over it a minute.
    fit = jaxsem.train(jaxsem.Counts(upper + upper.T), jaxsem.QWEM(), 2, batch=100, steps=3)
    assert fit.valid and not fit.converged and fit.steps_taken == 3


@pytest.mark.parametrize(
    "options, message",
    [
        ({"batch": 0}, "batch must"),
        ({"batch": 2**25}, "batch must"),
        ({"batch": 9, "optimizer": "cg"}, "batch has no effect"),
        ({"batch": 9, "block_rows": 2}, "block_rows has no effect"),
        ({"batch": 9, "tolerance": 0.1}, "tolerance has no effect"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(jaxsem.JaxsemError, match=message):
        jaxsem.train(MODEL, jaxsem.L2(), 2, **options)


@pytest.mark.parametrize(
    "methods, message",
    [
        ({"pair_weights": lambda self, cells: cells}, "pair_weights has no effect"),
        ({"pair_losses": lambda self, pairs, extras: 0.0}, "one loss for each pair"),
        ({"pair_losses": HuberOnPairs.pair_losses, "pair_weights": lambda self, cells: cells}, "at least 0"),
        (
            {"pair_losses": HuberOnPairs.pair_losses, "pair_weights": lambda self, cells: 0 * cells},
            "all be 0",
        ),
        ({"pair_losses": HuberOnPairs.pair_losses, "pair_weights": lambda self, cells: 1}, "for each cell"),
    ],
)
def test_a_wrong_way_to_draw_pairs_is_refused(methods, message):
    with pytest.raises(jaxsem.JaxsemError, match=message):
        jaxsem.train(MODEL, type("Mine", (Huber,), methods)(), 2, batch=8)


def test_the_quadratic_loss_is_its_formula():
    joint = COUNTS.matrix.toarray() / COUNTS.matrix.sum()
    chance = np.outer(joint.sum(1), joint.sum(1))
    fit = jaxsem.train(COUNTS, jaxsem.QWEM(), 2, optimizer="sgd", steps=1, init_scale=1)
    errors = fit.start.vectors @ fit.start.vectors.T - 2 * (joint - chance) / (joint + chance)
    assert_allclose(fit.loss[0], 8 / 4 * ((joint + chance) * errors**2).sum(), rtol=1e-5)


@pytest.mark.slow
def test_compare_knows_the_quadratic_optimum_only_where_symmetry_gives_it():
    result = jaxsem.compare(
        strengths=[0.6, 0.5, 0.4], method="qwem", vary={"asymmetry": [1, 0.4]}, realizations=2, progress=False
    ).squeeze()
    assert (result["matches"][0] == 1).all() and result["matches"][1].isnull().all()
    # By weighted least squares on the three attributes, in NumPy.
    signs = np.array(np.meshgrid(*[[1, -1]] * 3)).reshape(3, 8).T
    ratio = np.prod(1 + signs * np.array([[0.6, 0.5, 0.4]]), 1)
    roots = np.sqrt(1 + ratio)
    least = np.linalg.lstsq(roots[:, None] * signs, roots * 2 * (ratio - 1) / (ratio + 1))[1]
    assert_allclose(result["optimal_loss"][0], least.item() / 4, rtol=1e-9)
