"""Models of factors, and words with uneven frequencies or two senses."""

import itertools

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import jaxsem
from tests import reference
from tests.models.test_closed_forms import assert_diagonalises

pytestmark = pytest.mark.usefixtures("x64")
SHAPES = ["binary", "category:3", "cycle:4", "cycle:5", "line:2", "line:4", "tree:2x2"]


@jax.jit
def closed_forms(model):
    return model.log_ratio(), model.marginals, model.spectrum("pmi"), model.spectrum("ratio")


@pytest.mark.slow
@settings(max_examples=6)
@given(st.lists(st.sampled_from(SHAPES), min_size=2, max_size=3), st.integers(0, 2**32))
def test_closed_forms_of_a_mixture(names, seed):
    rng = np.random.default_rng(seed)
    for strengths in (rng.uniform(0, 0.99, len(names)), np.full(len(names), 0.5)):
        reach = 10 ** rng.uniform(-1.5, 1)
        ratio = reference.factor_ratio(names, strengths, reach)
        log_ratio, marginals, of_pmi, of_ratio = closed_forms(jaxsem.FactorModel(names, strengths, reach))
        assert_allclose(log_ratio, np.log(ratio), atol=1e-10)
        assert_allclose(marginals, 1 / len(ratio))
        assert_diagonalises(of_pmi, np.log(ratio))
        assert_diagonalises(of_ratio, ratio)


@pytest.mark.parametrize(
    "name, values",
    [
        ("cycle:12", [13.183, 5.719, 5.719, 0.750, 0.750]),
        ("line:20", [21.972, 8.137, 4.366, 1.986, 1.235]),
        ("tree:2x3", [8.789, 5.263, 1.698, 1.698, 0.469]),
    ],
)
def test_known_eigenvalues(name, values):
    model = jaxsem.FactorModel(["binary", name], [0.5, 0.8])
    assert_allclose(jax.jit(lambda traced: traced.spectrum("pmi", 5).values)(model), values, atol=5e-4)


def test_a_question_steps_down_in_two_factors_and_only_a_cycle_wraps():
    levels, expected = (3, 3, 4), set()
    for family, pair in enumerate(itertools.combinations(range(3), 2)):
        for base in itertools.product(*map(range, levels)):
            if all(base[k] or k == 0 for k in pair):
                corners = [np.array(base) - np.isin(range(3), up) for up in ((), pair[:1], pair[1:], pair)]
                expected.add((*np.ravel_multi_index(np.transpose(corners), levels, "wrap").tolist(), family))
    asked = jax.jit(lambda model: model.questions())(jaxsem.FactorModel("cycle:3,line:3,tree:2x2", 0.5))
    rows = np.column_stack([asked.prompts, asked.answers, asked.family])[np.asarray(asked.weight) > 0]
    assert sorted(map(tuple, rows.tolist())) == sorted(expected)


@pytest.mark.slow
def test_binary_factors_are_the_binary_model():
    options = {"target": "pmi", "noise": 0.3, "keep": 0.9, "realizations": 3, "progress": False}
    factors = jaxsem.sweep(factors="binary,Binary,binary,binary", **options)
    binary = jaxsem.sweep(attributes=4, **options)
    for name in ("strengths", "eigenvalues", "accuracy", "attribute_accuracy"):
        assert_allclose(factors[name], binary[name], atol=1e-4)


def test_uneven_and_merged_words_add_up_as_counts_do():
    strengths = np.array([0.9, 0.6, 0.3])

    @jax.jit
    def draw(key):
        uneven = jaxsem.ZipfModel(jaxsem.BinaryModel(strengths, 0.5), 1.2, key=key)
        merged = jaxsem.MergedModel(uneven, 0.5, key=jax.random.fold_in(key, 1))
        return uneven.ranks, uneven.joint(), merged.senses, merged.joint(), merged.questions()

    ranks, uneven, senses, merged, asked = jax.device_get(draw(jax.random.key(0)))
    weights = np.where(reference.words(3) > 0, 0.5, 1).prod(1) * ranks**-1.2
    joint = reference.binary_ratio(strengths, 0.5) * np.outer(weights, weights)
    assert sorted(ranks) == list(range(1, 9))
    assert_allclose(uneven, joint / joint.sum())
    holds = (senses[..., None] == np.arange(8)).any(1)
    assert (holds.sum(0) == 1).all() and sorted(holds.sum(1)) == [1, 1, 1, 1, 2, 2]
    assert_allclose(merged, holds @ uneven @ holds.T)
    renamed = holds.argmax(0)[reference.questions(3)[:, :4]]
    assert sorted(np.hstack([asked.prompts, asked.answers]).tolist()) == sorted(renamed.tolist())


@pytest.mark.parametrize("change", [jaxsem.ZipfModel, jaxsem.MergedModel])
def test_changed_words_keep_the_attributes_of_their_families(change):
    model = jax.eval_shape(lambda key: change(jaxsem.BinaryModel([0.5] * 3), 0.5, key=key), jax.random.key(0))
    assert_array_equal(model.family_attributes(), [[0, 1], [0, 2], [1, 2]])


@pytest.mark.parametrize(
    "options, message",
    [
        ({"factors": "cycle:12"}, "at least 2 factors"),
        ({"factors": "binary,circle:12"}, "got 'circle:12'"),
        ({"factors": "binary,tree:9x9"}, "more than the 2,048 leaves"),
        ({"factors": "line:2000,line:2000,line:2000"}, "more words than the limit"),
        ({"factors": "binary,binary", "attributes": 3}, "Drop --attributes"),
        ({"factors": "binary,binary", "model": "ternary"}, "Drop --model"),
        ({"reach": 0.3}, "belongs to --factors"),
        ({"merge": 2}, "from 0 to 1"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(jaxsem.JaxsemError, match=message):
        jaxsem.Study(**options)
