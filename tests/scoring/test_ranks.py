import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import jaxsem
from jaxsem.core.choices import PROTOCOLS
from tests import reference

each_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)
traced_ranks = jax.jit(jaxsem.rank_answers, static_argnums=(2, 3))
traced_score = jax.jit(jaxsem.score, static_argnums=(2, 3))


def random_case(seed, words=40, width=9, count=30, alternatives=3):
    """Some answers are right, and some are padding, repeats, or the question's own words."""
    rng = np.random.default_rng(seed)
    vectors = rng.standard_normal((words, width)) * rng.uniform(0.5, 2, (words, 1))
    prompts = rng.integers(0, words, (count, 3))
    answers = rng.integers(0, words, (count, alternatives))
    answers[:, 1:] = np.where(rng.random((count, alternatives - 1)) < 0.5, -1, answers[:, 1:])
    for prompt, answer in zip(prompts[::3], answers[::3, 0], strict=True):
        a, b, c = vectors[prompt]
        vectors[answer] = b - a + c + 0.1 * rng.standard_normal(width)
    answers[1] = prompts[1, 2]
    answers[2] = -1
    excluded = np.where(rng.random((count, 2)) < 0.5, -1, rng.integers(0, words, (count, 2)))
    return vectors, jaxsem.Questions(prompts, answers, np.arange(count), excluded=excluded)


def assert_agrees(vectors, questions, dims, protocol, rank_answers=jaxsem.rank_answers, score=jaxsem.score):
    ranks = rank_answers(vectors, questions, dims, protocol)
    rank, margin, best = reference.ranks(vectors, questions, dims, protocol)
    assert_array_equal(ranks.rank, rank)
    assert_allclose(ranks.margin, margin, rtol=1e-9, atol=1e-10)
    is_clear = np.abs(margin) > 1e-9
    assert_array_equal(np.asarray(ranks.best)[is_clear], best[is_clear])
    correct = np.asarray(score(vectors, questions, dims, protocol).correct)
    assert_array_equal(correct[is_clear], rank[is_clear] == 1)
    return ranks


@each_protocol
@given(seed=st.integers(0, 10**6))
def test_ranks_agree_with_numpy_and_with_score(protocol, seed, x64):
    vectors, questions = random_case(seed)
    # Traced prompts have no known number of distinct words, so all examples share one program.
    assert_agrees(vectors, questions, (9, 3, 9, 4), protocol, traced_ranks, traced_score)


@each_protocol
def test_many_tiles_and_blocks_and_more_answers_than_a_tile_holds(protocol, x64, monkeypatch):
    monkeypatch.setattr("jaxsem.scoring.ranks.CPU_CELLS", 512 * 300)
    vectors, questions = random_case(0, words=1101, width=20, count=530, alternatives=8)
    ranks = assert_agrees(vectors, questions, [5, 20], protocol)
    assert np.asarray(ranks.rank).min() == 1 and np.asarray(ranks.best).max() > 1024


def test_questions_that_share_few_words_under_nearest(x64):
    vectors, _ = random_case(1, words=600, width=24)
    rows = 37 * reference.questions(4)
    assert_agrees(vectors, jaxsem.Questions(rows[:, :3], rows[:, 3], np.arange(len(rows))), [24], "nearest")


@each_protocol
def test_zero_vectors_and_zero_columns(protocol, x64):
    vectors, questions = random_case(2)
    vectors[:, 6:] = 0
    vectors[np.asarray(questions.prompts)[4]] = 0
    vectors[np.asarray(questions.answers)[5, 0]] = 0
    ranks = jaxsem.rank_answers(vectors, questions, [3, 6, 8, 9], protocol)
    rank, margin, _ = reference.ranks(vectors, questions, [3, 6, 8, 9], protocol)
    assert_array_equal(ranks.rank, rank)
    assert_allclose(ranks.margin, margin, atol=1e-10)
    nothing = jaxsem.rank_answers(0 * vectors, questions, [3, 6, 8, 9], protocol)
    assert set(np.asarray(nothing.margin).flat) == {0, -np.inf}


@each_protocol
@pytest.mark.numerical
def test_round_off_breaks_no_tie_in_float32(protocol):
    """At K < d, many words of a binary model have one vector. A rotation makes them round differently."""
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((7, 7)))[0]
    vectors = reference.words(5) * [0.9, 0.7, 0.3, 0, 0] @ rotation[:5]
    jitter = 1 + 1e-7 * np.random.default_rng(1).standard_normal(vectors.shape)
    rows = reference.questions(5)
    questions = jaxsem.Questions(rows[:, :3], rows[:, 3])
    ranks = jaxsem.rank_answers((vectors * jitter).astype(np.float32), questions, protocol=protocol)
    rank, margin, _ = reference.ranks(vectors, questions, [7], protocol)
    is_tie = np.abs(margin) < 1e-9
    assert_array_equal(ranks.rank, rank)
    assert is_tie.any() and not np.asarray(ranks.margin)[is_tie].any()
    assert_array_equal(np.asarray(ranks.best)[is_tie], rows[is_tie[0], 3])


@pytest.mark.parametrize("words", [203, 1101])
@pytest.mark.numerical
def test_a_twin_of_a_distant_answer_does_not_beat_it(words):
    """The round-off of so long a vector's distances is far above the tolerance for ties."""
    vectors = np.random.default_rng(0).standard_normal((words, 50)).astype(np.float32)
    vectors[10:20] *= 1000
    vectors[-10:] = vectors[10:20]
    questions = jaxsem.Questions(np.arange(30).reshape(10, 3) + 20, np.arange(10, 20))
    rank, _, _ = reference.ranks(vectors, questions, [50], "nearest")
    assert_array_equal(jaxsem.rank_answers(vectors, questions).rank, rank)


@each_protocol
def test_no_scale_changes_a_rank_and_a_squared_distance_keeps_its_units(protocol):
    vectors, questions = random_case(3)
    rank, margin, best = reference.ranks(vectors, questions, [9], protocol)
    for scale, dtype in [(1, "f4"), (3e-15, "f4"), (7e12, "f8"), (1e30, "f4"), (1e-200, "f8")]:
        ranks = jaxsem.rank_answers((scale * vectors).astype(dtype), questions, protocol=protocol)
        assert_array_equal(ranks.rank, rank)
        assert_array_equal(ranks.best, best)
        if protocol != "nearest" or 1e-19 < scale < 1e19:
            unit = scale**2 if protocol == "nearest" else 1
            assert_allclose(np.asarray(ranks.margin, float) / unit, margin, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("words", [40, 600], ids=["vectorized", "sequential"])
def test_under_vmap_with_weights_of_zero_and_vectors_that_are_not_finite(words, x64):
    cases = [random_case(seed, words) for seed in range(3)]
    cases[2][0][7, 1] = np.nan
    weight = np.arange(30) % 4
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *cases)

    def ranked(vectors, asked):
        weighted = jaxsem.Questions(asked.prompts, asked.answers, weight=weight, excluded=asked.excluded)
        return jaxsem.rank_answers(jaxsem.Embedding(vectors), weighted, [9, 2], "cosadd")

    ranks = jax.jit(jax.vmap(ranked))(*stacked)
    computed = np.stack([ranks.rank, ranks.margin, ranks.best], 1)
    unscored = np.reshape([0, np.nan, -1], (3, 1, 1))
    for member in range(2):
        expected = reference.ranks(*cases[member], [9, 2], "cosadd")
        assert_allclose(computed[member], np.where(weight > 0, expected, unscored), atol=1e-9)
    assert_array_equal(computed[2], np.broadcast_to(unscored, computed[2].shape))


def test_an_answer_without_rivals_and_a_question_without_candidates():
    questions = jaxsem.Questions([[0, 1, 2]] * 2, [3, 3], excluded=[[-1], [3]])
    ranks = jaxsem.rank_answers(np.eye(4), questions, protocol="cosadd")
    assert ranks.rank.tolist() == [[1, 2]]
    assert ranks.margin.tolist() == [[np.inf, -np.inf]]
    assert ranks.best.tolist() == [[3, -1]]


def test_memory_stays_bounded_on_a_large_vocabulary():
    vectors = jax.ShapeDtypeStruct((100_000, 300), np.float32)
    rows = np.random.default_rng(0).integers(0, 100_000, (19_544, 4))
    questions = jaxsem.Questions(rows[:, :3], rows[:, 3])
    program = traced_ranks.lower(vectors, questions, "all", "cosadd").compile()
    # All the merits at a single dimension would take 7.8 GB.
    assert program.memory_analysis().temp_size_in_bytes < 1e9


def test_a_gradient_is_refused():
    vectors, questions = random_case(0)
    with pytest.raises(jaxsem.JaxsemError, match="rank_answers has no gradient"):
        jax.grad(lambda vectors: jaxsem.rank_answers(vectors, questions).margin[0, 0])(vectors)


@pytest.mark.parametrize(
    "changes",
    [
        {"dims": 5},
        {"protocol": "cosavg"},
        {"embedding": np.full((4, 4), np.nan)},
        {"embedding": np.eye(3)},
        {"embedding": np.ones(4)},
        {"questions": [[0, 1, 2, 3]]},
        {"embedding": np.eye(2)},
    ],
)
def test_bad_input_gets_the_errors_of_score(changes):
    arguments = {"embedding": np.eye(4), "questions": jaxsem.Questions([[0, 1, 2]], [3])} | changes
    with pytest.raises(jaxsem.JaxsemError) as of_score:
        jaxsem.score(**arguments)
    with pytest.raises(jaxsem.JaxsemError) as of_ranks:
        jaxsem.rank_answers(**arguments)
    assert str(of_ranks.value) == str(of_score.value)
