from dataclasses import replace

import chex
import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jaxsem
from jaxsem.core.choices import PROTOCOLS
from jaxsem.scoring import checkpoints, every_dimension, fused, scorer, stepwise
from jaxsem.scoring.kernels import Job
from jaxsem.scoring.scorer import KERNELS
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
        expected = np.bincount(ROWS[:, 4], reference.credits(vectors[:, : dims[row]], ROWS, protocol, 1e-13))
        assert_allclose(np.asarray(scores.correct)[row], expected, atol=1e-5)


def credits_of_each(vectors, rows, backend="cpu", run_length="long"):
    """By question and dimension. Each question is a family of its own."""
    asked = jaxsem.Questions(rows[:, :3], rows[:, 3], np.arange(len(rows)), total=np.ones(len(rows), int))
    return scorer.score_on(backend, vectors, asked, "all", "nearest", False, run_length=run_length).correct.T


def expected_credits(vectors, rows):
    tolerance, credits = 1e-13 * np.cumsum((vectors**2).mean(0)), []
    for a, b, c, answer in rows[:, :4]:
        distances = np.cumsum((vectors[b] - vectors[a] + vectors[c] - vectors) ** 2, 1)
        tied = distances <= distances.min(0) + tolerance
        credits.append(tied[answer] / tied.sum(0))
    return np.array(credits)


def hard_case(seed, kind):
    """Vectors and questions. 250 words in 280 dimensions fill neither whole masks nor whole stretches."""
    rng, vectors = np.random.default_rng(seed), np.zeros((250, 280))
    rows = reference.questions(8)
    rows = rng.permutation(rows[rows[:, :4].max(1) < 250])[:700]
    if kind == "small whole numbers":  # They tie, often several at once, at every dimension.
        vectors[:, :8] = 3 * reference.words(8)[:250] * (np.arange(8) < 6)
        vectors[:, 8:] = rng.random((250, 272)) < 0.01
    elif kind == "twins":
        vectors[:, :256] = noisy_vectors(seed, 8, 0.05)[:250]
        vectors[rng.choice(250, 40)] = vectors[rng.choice(250, 40)]
    elif kind == "growing":  # Questions are lost, and won again.
        vectors = rng.standard_normal((250, 280)) / 9
        vectors[:, rng.choice(280, 8, replace=False)] = reference.words(8)[:250] * rng.uniform(0.5, 2, 8)
    else:
        vectors[:, :256] = noisy_vectors(seed, 8, kind)[:250]
    # Some questions repeat a word.
    rows[:10, 1], rows[10:20, 3], rows[20:30, 3] = rows[:10, 2], rows[10:20, 1], rows[20:30, 0]
    return vectors, rows


HARD_KINDS = [0, 0.01, 0.1, 1, "small whole numbers", "twins", "growing"]


@pytest.mark.slow
@pytest.mark.numerical
@pytest.mark.parametrize("kind", HARD_KINDS)
@settings(max_examples=3)
@given(seed=st.integers(0, 10**6))
def test_the_sieve_gives_every_question_its_credit_at_every_dimension(kind, seed, x64):
    vectors, rows = hard_case(seed, kind)
    assert len(rows) * vectors.size >= every_dimension.SIEVE_FROM
    assert len(rows) >= checkpoints.MIN_QUESTIONS_PER_WORD * len(vectors)
    expected = expected_credits(vectors, rows)
    for run_length in ("long", "short", "tiny"):
        assert_allclose(credits_of_each(vectors, rows, run_length=run_length), expected, atol=1e-6)


def test_ties_of_a_question_without_weight_do_not_hold_up_the_others(x64):
    vectors, rows = hard_case(0, 1)
    vectors[[1, 2]], rows[0] = vectors[3], [0, 1, 2, 3, 0]
    rows[1:] = [4, 5, 5, 6, 0]  # These are soon lost, while b and c of the first tie to the end.
    vectors[4], vectors[6] = vectors[5], 9
    asked = jaxsem.Questions(rows[:, :3], rows[:, 3], np.arange(700), np.arange(700) > 0, np.ones(700, int))
    assert not jaxsem.score(vectors, asked, "all").correct.any()


@pytest.mark.slow
@pytest.mark.numerical
def test_lanes_that_share_their_loops_as_on_an_accelerator_keep_their_own_credits(x64):
    vectors, rows = map(np.stack, zip(*(hard_case(1, kind) for kind in HARD_KINDS), strict=True))
    credits = jax.vmap(lambda vectors, rows: credits_of_each(vectors, rows, "gpu"))(vectors, rows)
    assert_allclose(credits, list(map(expected_credits, vectors, rows)), atol=1e-6)


@pytest.mark.slow
@pytest.mark.numerical
def test_an_accelerator_stops_each_block_at_its_horizon_and_loses_no_credit(x64, monkeypatch):
    monkeypatch.setattr(fused, "HORIZONS_FROM", 0)
    monkeypatch.setattr("jaxsem.scoring.kernels.ACCELERATOR_CELLS", 250 * 100)
    for kind in HARD_KINDS:
        vectors, rows = hard_case(2, kind)
        assert_allclose(credits_of_each(vectors, rows, "gpu"), expected_credits(vectors, rows), atol=1e-6)


@given(seed=st.integers(0, 10**6), share=st.sampled_from([0.02, 0.1, 0.5]))
def test_an_accelerator_shares_the_credit_among_any_number_of_tied_words(seed, share):
    rng = np.random.default_rng(seed)
    vectors = (rng.random((32, 40)) < share).astype(np.float32)
    assert_allclose(credits_of_each(vectors, ROWS, "gpu"), expected_credits(vectors, ROWS), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["nearest", "cosmul"])
@settings(max_examples=3)
@given(seed=st.integers(0, 10**6))
def test_tiles_share_ties_alternatives_and_spellings_as_one_block_does(protocol, seed, x64):
    rng, size = np.random.default_rng(seed), 2 * stepwise.CPU_TILE + 77
    vectors = rng.integers(-1, 2, (size, 7)) + np.eye(7)[0] * 2
    prompts = rng.integers(size - 40, size, (60, 3)) % rng.choice([size, 600], (60, 3))
    a, b, c = vectors[prompts.T]
    closest = np.argsort((((b - a + c)[:, None] - vectors) ** 2).sum(-1), 1, kind="stable")
    answers = np.column_stack([closest[:, [0, 0, 2]], np.full(60, -1)])
    asked = jaxsem.Questions(
        prompts, answers, np.arange(60), excluded=np.where(prompts[:, :1] % 2, closest[:, 1:2], -1)
    )
    job = Job((2, 4, 7), protocol, 4, True, size, "cpu")
    by_tiles, whole = (
        scorer.score_with(KERNELS[name], job, vectors, asked) for name in ("tiled", "stepwise")
    )
    chex.assert_trees_all_close(by_tiles, whole, atol=1e-6)
    assert ((whole.correct > 0) & (whole.correct < 1)).any()


def test_scoring_in_parts_shows_progress_and_changes_nothing(monkeypatch, capsys):
    monkeypatch.setattr(scorer, "PART_CELLS", 1)
    monkeypatch.setattr(KERNELS["stepwise"], "block", lambda job, questions: 30)
    vectors = noisy_vectors(0, 5, 0.3)
    scores = scorer.score_on("cpu", vectors, as_questions(ROWS), 6, "cosadd", False, progress=True)
    assert_allclose(
        scores.correct[0], np.bincount(ROWS[:, 4], reference.credits(vectors[:, :6], ROWS, "cosadd"))
    )
    assert "Scoring" in capsys.readouterr().err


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


@pytest.mark.numerical
@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("dims", [tuple(range(2, 33)), (3, 7, 30)], ids=["all", "few"])
def test_every_kernel_agrees_with_numpy_on_the_jobs_that_it_supports(name, protocol, dims, x64):
    backend = "gpu" if name == "fused" else "cpu"
    job = Job(dims, protocol, alternatives=1, echoes=False, words=32, backend=backend, run_length="tiny")
    if not KERNELS[name].supports(replace(job, words=10**6)):
        pytest.skip("Another kernel takes this job.")
    # Without noise there are ties, and columns of zeros.
    for noise in (0, 0.3):
        vectors = noisy_vectors(0, 5, noise)
        scores = scorer.score_with(KERNELS[name], job, vectors, as_questions(ROWS))
        assert_allclose(scores.accuracy, reference.accuracy(vectors, ROWS, dims, protocol, 1e-13), atol=1e-6)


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


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_scale_changes_a_score(protocol):
    vectors, rng = np.c_[reference.words(5), np.full(32, 3)], np.random.default_rng(0)
    assert reference.accuracy(vectors, ROWS, [6], protocol) == 1
    scales = [1e-60, 1e60, np.float32(1e-25)]
    if protocol != "nearest":
        scales += [10.0 ** rng.uniform(-span, span, (32, 1)) for span in (3, 12, 80)]
        scales += [np.float32(1e3) ** rng.choice([-1, 1], (32, 1)).astype(np.float32)]
    for scale in scales:
        scaled = (vectors * scale).astype(np.asarray(scale).dtype)
        assert jaxsem.score(scaled, as_questions(ROWS), protocol=protocol).accuracy.item() == 1


def test_a_word_that_is_all_round_off_has_no_direction():
    model = jaxsem.TernaryModel([0.9, 0.5], 0.01)
    vectors = jaxsem.eigenpairs(model.log_ratio()).embedding(2).vectors
    is_neutral = (np.asarray(model.attributes()) == 0).all(1)
    assert np.array_equal(np.asarray(vectors).any(1), ~is_neutral)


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


@pytest.mark.parametrize("count", [41, 47, 55])
def test_a_perfect_accuracy_is_exactly_one_when_the_questions_are_constants(count):
    model = jaxsem.BinaryModel([0.9, 0.7, 0.5, 0.3, 0.2])
    asked = jax.device_get(model.questions())
    questions = jaxsem.Questions(asked.prompts[:count], asked.answers[:count])
    accuracy = jax.jit(lambda vectors: jaxsem.score(vectors, questions, [4, 5]).accuracy)
    assert accuracy(model.spectrum("pmi").embedding(5).vectors).tolist() == [0.5, 1]
