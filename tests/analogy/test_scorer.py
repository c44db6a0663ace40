import chex
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jaxsem
from jaxsem.analogy import scorer
from jaxsem.analogy.kernels import KERNELS
from jaxsem.analogy.kernels.base import Job
from jaxsem.core.choices import PROTOCOLS
from tests import reference

ROWS = reference.questions(5)


def as_questions(rows):
    return jaxsem.Questions(rows[:, :3], rows[:, 3], rows[:, 4])


def noisy_vectors(seed, d, noise):
    rng = np.random.default_rng(seed)
    upper = np.triu(noise * rng.standard_normal((2**d, 2**d)))
    return reference.embed(
        np.log(reference.binary_ratio(rng.uniform(0, 0.95, d))) + upper + np.triu(upper, 1).T
    )


@pytest.mark.parametrize("protocol", ["nearest", "cosadd", "cosmul"])
@pytest.mark.parametrize("dims", [range(2, 33), [30, 3, 7]], ids=["all", "few and unsorted"])
@given(seed=st.integers(0, 10**6), noise=st.sampled_from([0.05, 1]))
def test_each_family_agrees_with_numpy(protocol, dims, seed, noise, x64):
    vectors = noisy_vectors(seed, 5, noise)
    scores = jaxsem.score(vectors, as_questions(ROWS), dims, protocol)
    for row in {0, 1, 2, len(dims) // 2, len(dims) - 1}:
        expected = np.bincount(ROWS[:, 4], reference.credits(vectors[:, : dims[row]], ROWS, protocol))
        assert_allclose(np.asarray(scores.correct)[row], expected, atol=1e-5)


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
@pytest.mark.parametrize("noise", [0, 0.03, 0.3, 3])
def test_blocks_that_stop_early_lose_no_credit(backend, noise, x64):
    vectors, rows = noisy_vectors(1, 7, noise), reference.questions(7)
    scores = scorer.score_on(backend, vectors, as_questions(rows), range(1, 129), "nearest", False)
    dims = np.array([1, 2, 5, 7, 8, 9, 16, 17, 25, 33, 41, 56, 64, 65, 128])
    assert_allclose(np.asarray(scores.accuracy)[dims - 1], reference.accuracy(vectors, rows, dims), atol=1e-6)


def test_a_question_that_is_lost_and_then_won_again_is_credited():
    rng, vectors = np.random.default_rng(0), np.zeros((600, 48), np.float32)
    vectors[4:] = 10 + rng.standard_normal((596, 48))
    vectors[3, 0], vectors[[1, 3], 40], vectors[[2, 3], 41] = 1, 3, 3
    asked = jaxsem.Questions(np.tile([0, 1, 2], (120, 1)), np.full(120, 3))
    assert jaxsem.score(vectors, asked, range(1, 49)).accuracy.tolist() == [0] * 41 + [1] * 7


@pytest.mark.parametrize("dims", [range(1, 9), [3, 200]], ids=["every dimension", "stepwise"])
def test_ties_share_the_credit_in_float32(dims):
    model = jaxsem.BinaryModel(np.linspace(0.9, 0.2, 8))
    embedding = jaxsem.eigenpairs(model.log_ratio()).embedding()
    expected = np.minimum(1, 2.0 ** (np.array(dims) - 8))
    assert_allclose(
        jaxsem.score(embedding, as_questions(reference.questions(8)), dims).accuracy, expected, rtol=1e-6
    )


@pytest.mark.optimised
@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("dims", [tuple(range(2, 33)), (3, 7, 30)], ids=["all", "few"])
def test_every_kernel_agrees_with_numpy_on_the_jobs_that_it_supports(name, protocol, dims, x64):
    job = Job(dims, protocol, alternatives=1, echoes=False)
    if not KERNELS[name].supports(job):
        pytest.skip("Another kernel takes this job.")
    # Without noise there are ties, and columns of zeros.
    for noise in (0, 0.3):
        vectors = noisy_vectors(0, 5, noise)
        scores = scorer.score_with(KERNELS[name], job, "cpu", vectors, as_questions(ROWS))
        assert_allclose(scores.accuracy, reference.accuracy(vectors, ROWS, dims, protocol), atol=1e-6)


def test_alternatives_weights_and_echoes():
    vectors = np.array([[0, 0], [1, 0], [0, 1], [1, 1], [1, 1], [5, 5.0]])
    asked = jaxsem.Questions(
        [[0, 1, 2], [0, 1, 2], [0, 1, 2], [0, 0, 2], [0, 1, 2]],
        [[3, -1], [3, 4], [3, 3], [5, -1], [3, 4]],
        family=np.arange(5),
        weight=[1, 2, 1, 1, 0],
    )
    scores = jaxsem.score(vectors, asked, echoes=True)
    assert scores.correct.tolist() == [[0.5, 2, 0.5, 0, 0]]
    assert scores.echoed.tolist() == [[0, 0, 0, 1, 0]]
    assert scores.answered.tolist() == [1, 2, 1, 1, 0]


def test_no_question_gives_nan():
    assert np.isnan(jaxsem.score(np.eye(4), jaxsem.Questions([[0, 1, 2]], [3], weight=[0])).accuracy).all()


class TestTransforms(chex.TestCase):
    @chex.variants(with_jit=True, without_jit=True)
    def test_vmap(self):
        batch = np.stack([noisy_vectors(seed, 5, 0.3) for seed in range(3)]).astype(np.float32)
        accuracy = jax.vmap(
            lambda vectors, asked: jaxsem.score(vectors, asked, [4, 5, 9]).accuracy, (0, None)
        )
        expected = [reference.accuracy(vectors, ROWS, [4, 5, 9]) for vectors in batch]
        assert_allclose(self.variant(accuracy)(batch, as_questions(ROWS)), expected, atol=1e-6)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ((np.eye(32), 33), "from 1 to 32"),
        ((np.eye(8), 2), "word index below 8"),
        ((np.full((32, 2), np.nan), 2), "finite"),
        ((np.eye(32), 2, "cosine"), "protocol"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(jaxsem.JaxsemError, match=message):
        jaxsem.score(arguments[0], as_questions(ROWS), *arguments[1:])
