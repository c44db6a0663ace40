"""A user's own model, operator and objective, written with public names only."""

from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxsem
from tests import reference

sweep = partial(jaxsem.sweep, target="pmi", noise=0, realizations=2, progress=False)
STRENGTHS = [0.9, 0.7, 0.5, 0.3]
# Five countries, each with a capital: ten words, which fill no grid of equal levels.
PLACES = np.hstack([np.repeat(np.eye(5), 2, 0), np.tile([[1.0], [-1.0]], (5, 1))])
ROWS = np.array([[2 * a, 2 * a + 1, 2 * b, 2 * b + 1, 0] for a in range(5) for b in range(5) if a != b])


class Capitals(jaxsem.Model):
    weights: jax.Array
    size = 10

    def log_ratio_of(self, rows, columns):
        places = jnp.asarray(PLACES, self.weights.dtype)
        return (places[rows] * self.weights[None]) @ places[columns].T

    def all_questions(self):
        return jaxsem.Questions(ROWS[:, :3], ROWS[:, 3])


def capitals(key, strengths):
    return Capitals(strengths)


def test_a_model_that_is_no_grid_goes_through_sweep():
    result = sweep(
        model=capitals, attributes=6, noise="0,0.3", measure=lambda trial: {"matrix": trial.target}
    ).squeeze()
    assert (
        result.sizes["dim"] == 10 and "attribute_accuracy" not in result and (result["answered"] == 20).all()
    )
    assert_allclose(result["matrix"][0, 1], PLACES * result["weights"][1].values @ PLACES.T, atol=1e-6)
    assert (result["accuracy"].sel(noise=0, dim=6) == 1).all()
    noisy = result.sel(noise=0.3, realization=1)
    expected = reference.accuracy(reference.embed(noisy["matrix"].values.astype(float)), ROWS, range(2, 11))
    assert_allclose(noisy["accuracy"][1:], expected, atol=1e-6)


@pytest.mark.slow
def test_such_a_model_can_be_thinned_sampled_compared_and_analysed():
    options = {"model": capitals, "strengths": [0.9, 0.8, 0.7, 0.6, 0.5, 0.4], "progress": False}
    assert (sweep(keep=0.9, **options)["answered"] == 12).all()
    assert (sweep(questions_sample=7, pairs=1e9, **options)["answered"] == 7).all()
    assert (jaxsem.compare(realizations=1, **options)["matches"] == 1).all()
    assert jaxsem.cspmi(**options)["accuracy"].sel(family="family 1", bound="estimate") == 1


@pytest.mark.parametrize("solver", ["eigh", "lanczos"])
def test_an_operator_goes_through_eigenpairs(solver):
    values = np.concatenate([[9, 7, 5], np.linspace(1, -20, 597)]).astype(np.float32)

    class Diagonal:
        size, dtype = len(values), np.float32

        def product(self, block):
            return values[:, None] * block

        def rows(self, indices):
            return self.dense()[indices]

        def dense(self):
            assert solver == "eigh"
            return np.diag(values)

    spectrum = jaxsem.eigenpairs(Diagonal(), 3, solver=solver)
    assert_allclose(spectrum.values, [9, 7, 5], rtol=1e-4)
    assert_allclose(abs(spectrum.vectors), np.eye(600, 3), atol=1e-2)


@pytest.mark.slow
def test_an_objective_goes_through_train(x64):
    class Huber(jaxsem.Objective):
        tied: bool = eqx.field(static=True, default=True)
        biases: bool = eqx.field(static=True, default=False)

        def prepare(self, source):
            return source.log_ratio() - source.log_ratio().mean(), None

        def losses(self, scores, cells, rows, extras):
            return jnp.sqrt(1 + (scores - cells) ** 2)

    vectors = jaxsem.train(jaxsem.BinaryModel(STRENGTHS), Huber(), 4).embedding.vectors
    log_m = np.log(reference.binary_ratio(STRENGTHS))
    assert_allclose(vectors @ vectors.T, log_m - log_m.mean(), atol=1e-5)


class Saturated(jaxsem.BinaryModel):
    def interaction(self, left, right):
        return jnp.tanh(super().interaction(left, right))


class FalseCore(jaxsem.BinaryModel):
    def pmi_core(self):
        return 2 * super().pmi_core()


class Uneven(jaxsem.BinaryModel):
    def log_weights(self, words=None):
        return self.attributes(words)[:, 0]


class ThreeFamilies(jaxsem.BinaryModel):
    def questions(self, words=None, *, sample=None, key=None):
        return jaxsem.Questions([[7, 3, 5], [7, 3, 6], [7, 5, 6]], [1, 2, 4], [2, 0, 1])


@pytest.mark.slow
def test_a_subclass_does_not_inherit_a_closed_form_that_it_makes_untrue():
    strengths = [0.9, 0.7, 0.5, 0.3, 0.2]
    matrix = np.tanh(np.log(reference.binary_ratio(strengths)))
    result = sweep(model=lambda key, s: Saturated(s), strengths=strengths, dims=32, realizations=1).squeeze()
    assert_allclose(result["eigenvalues"], reference.eigh(matrix)[0], atol=1e-4)
    assert_allclose(
        result["accuracy"], reference.accuracy(reference.embed(matrix), reference.questions(5), [32])
    )
    assert result["accuracy"] < 1
    assert_allclose(
        Saturated(strengths).spectrum("ratio").values, reference.eigh(np.exp(matrix))[0], atol=1e-4
    )


@pytest.mark.parametrize(
    "name, remedy",
    [("ratio", "log_ratio"), ("pmi", "log_ratio"), ("joint", "log_ratio or"), ("marginals", "log_weights")],
)
@pytest.mark.parametrize("beside", [{}, {"log_weights": Uneven.log_weights}])
def test_overriding_what_no_study_calls_is_refused(name, remedy, beside):
    doubled = type("Doubled", (jaxsem.BinaryModel,), {name: lambda self, *words: 2.0, **beside})
    with pytest.raises(jaxsem.JaxsemError, match=f"Doubled overrides {name}.* Override {remedy}"):
        sweep(model=lambda key, s: doubled(s), attributes=3)


class DoubledCore(jaxsem.TernaryModel):
    def pmi_core(self):
        return 2 * super().pmi_core()


class Skewed(jaxsem.FactorModel):
    def factors(self):
        return tuple(factor.at[0, 0].add(1) for factor in super().factors())


class DoubledZipf(jaxsem.ZipfModel):
    def log_ratio_of(self, rows, columns):
        return 2 * super().log_ratio_of(rows, columns)

    def pmi_core(self):
        return 2 * super().pmi_core()


@pytest.mark.parametrize(
    "build",
    [
        lambda: DoubledCore(STRENGTHS[2:]),
        lambda: Skewed("category:3,cycle:3", 0.5),
        lambda: DoubledZipf(jaxsem.TernaryModel(STRENGTHS[2:]), 1, key=jax.random.key(0)),
    ],
)
def test_a_subclass_that_changes_one_closed_form_gets_its_own_spectra(build):
    @jax.jit
    def compute():
        model = build()
        return model.log_ratio(), model.spectrum("pmi").values, model.spectrum("ratio").values

    log_ratio, of_pmi, of_ratio = compute()
    assert_allclose(of_pmi, reference.eigh(np.asarray(log_ratio))[0], atol=1e-4)
    assert_allclose(of_ratio, reference.eigh(np.exp(log_ratio))[0], atol=1e-4)


@pytest.mark.parametrize("change", [jaxsem.ZipfModel, jaxsem.MergedModel])
def test_a_subclass_of_changed_words_is_asked_its_own_questions(change):
    class OneQuestion(change):
        def all_questions(self):
            return jaxsem.Questions([[0, 1, 2]], [3])

    asked = jax.jit(lambda key: OneQuestion(jaxsem.BinaryModel(STRENGTHS), 0.5, key=key).questions())
    assert asked(jax.random.key(0)).prompts.tolist() == [[0, 1, 2]]


def test_a_closed_form_that_is_wrong_is_not_used():
    with pytest.warns(UserWarning, match="pmi_core does not give"):
        result = sweep(model=lambda key, s: FalseCore(s), strengths=STRENGTHS, dims=4, realizations=1)
    assert_allclose(result["eigenvalues"].squeeze(), 16 * np.arctanh(STRENGTHS), rtol=1e-5)


@pytest.mark.parametrize(
    "model", [Uneven(STRENGTHS), Saturated(STRENGTHS), jaxsem.CorrelatedModel(STRENGTHS, 0.1)]
)
def test_joint_sums_to_one_and_pmi_is_that_of_joint(model):
    joint = np.asarray(model.joint(), float)
    assert_allclose([joint.sum(), *joint.sum(1)], [1, *model.marginals], rtol=1e-5)
    assert_allclose(model.pmi(), np.log(reference.ratio_of(joint)), atol=1e-5)
    assert abs(model.pmi() - model.log_ratio()).max() > 0.1


@pytest.mark.slow
def test_families_of_ones_own_are_not_taken_for_pairs_of_attributes():
    result = sweep(model=lambda key, s: ThreeFamilies(s), attributes=3, dims=3)
    assert "attribute_accuracy" not in result and (result["accuracy"] == 1).all()
    with pytest.raises(jaxsem.JaxsemError, match="must index its 4 kept words"):
        sweep(model=lambda key, s: ThreeFamilies(s), attributes=3, keep=0.5)


def test_a_subclass_of_a_prior_or_of_counts_is_what_runs(text):
    class Halved(jaxsem.UniformPrior):
        def __call__(self, key, attributes):
            return super().__call__(key, attributes) / 2

    class Doubled(jaxsem.Counts):
        def log_ratio(self, rows=None, columns=None):
            return 2 * super().log_ratio(rows, columns)

    study = jaxsem.Study(strengths=Halved())
    assert study.own_code == ("strengths",) and study.to_dict()["strengths"] == "<Halved>"
    target = jaxsem.target_matrix(Doubled(text.counts.matrix), "ratio")
    assert_allclose(target.dense(), reference.ratio_of(text.counts.matrix.toarray()) ** 2, rtol=1e-4)
