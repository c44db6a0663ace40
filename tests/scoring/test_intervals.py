import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import jaxsem
from jaxsem.scoring.intervals import accuracy_bounds, difference_bounds, jackknife


def all_questions(size):
    return np.array(list(itertools.permutations(range(size), 2)))


def simulated(rng, pairs, level, spread, repeats):
    """Each pair makes a question harder or easier, as its example and, partly alike, when it is asked."""
    as_example, own = spread * rng.standard_normal((2, repeats, pairs.max() + 1))
    chances = special.expit(
        level + as_example[:, pairs[:, 0]] + (0.6 * as_example + 0.8 * own)[:, pairs[:, 1]]
    )
    return (rng.random(chances.shape) < chances).astype(float)


def truth(level, spread):
    return stats.norm.expect(lambda z: special.expit(level + 2**0.5 * spread * z))


@pytest.mark.parametrize("size", [12, 23, 50])
@pytest.mark.parametrize("level, spread", [(0, 0.5), (0, 2), (-2, 1), (3, 2)])
def test_intervals_cover_the_truth_where_questions_share_pairs(size, level, spread):
    rng, pairs = np.random.default_rng(0), all_questions(size)
    family, true = np.zeros(len(pairs), int), truth(level, spread)
    earned = simulated(rng, pairs, level, spread, 2000)
    low, high = accuracy_bounds(jackknife(earned, family, pairs))
    assert 0.92 <= ((low <= true) & (true <= high)).mean() <= 0.98
    # Taking the questions for independent would not do.
    assert (abs(earned.mean(1) - true) <= 1.96 * stats.sem(earned, 1)).mean() < 0.9

    low, high = difference_bounds(jackknife(earned - simulated(rng, pairs, 0, 1, 2000), family, pairs))
    assert 0.92 <= ((low <= true - 0.5) & (true - 0.5 <= high)).mean() <= 0.98


def test_families_of_other_levels_that_share_pairs_are_covered_together():
    rng, levels = np.random.default_rng(0), np.array([-2, 0, 1])
    parts = [all_questions(20), all_questions(30), 30 + all_questions(10)]
    family, pairs = np.repeat(range(3), list(map(len, parts))), np.concatenate(parts)
    true = np.array([truth(level, 1.5) for level in levels])[family].mean()
    low, high = accuracy_bounds(jackknife(simulated(rng, pairs, levels[family], 1.5, 2000), family, pairs))
    assert 0.92 <= ((low <= true) & (true <= high)).mean() <= 0.98


@pytest.mark.slow
@pytest.mark.numerical
def test_evaluate_covers_the_truth_of_simulated_vectors():
    """The families are drawn alike, so each is a repetition, and all together give the truth."""
    rng, families, size = np.random.default_rng(0), 500, 12
    first = rng.standard_normal((families, size, 16))
    second = first + rng.standard_normal((families, 1, 16)) + 0.5 * rng.standard_normal(first.shape)
    names = np.arange(2 * families * size).astype(str).reshape(families, size, 2)
    vectors = jaxsem.WordVectors(names.ravel(), np.stack([first, second], 2).reshape(-1, 16))
    questions = {
        f"f{n}": pair_words[all_questions(size)].reshape(-1, 4).tolist() for n, pair_words in enumerate(names)
    }
    result = jaxsem.evaluate(vectors, questions, progress=False)
    true = result["correct"].sum() / result["answered"].sum()
    assert 0.2 < true < 0.8
    assert 0.92 <= ((result["accuracy_low"] <= true) & (true <= result["accuracy_high"])).mean() <= 0.98


def test_the_variance_is_that_of_leaving_out_each_pair():
    pairs = all_questions(9)
    earned = simulated(np.random.default_rng(0), pairs, 0, 3, 1)[0]
    left_out = np.array([earned[(pairs != pair).all(1)].mean() for pair in range(9)])
    table = np.zeros((9, 9))
    table[tuple(pairs.T)] = earned - earned.mean()
    expected = 8 / 9 * ((left_out - earned.mean()) ** 2).sum() - (np.triu(table + table.T) ** 2).sum() / 72**2
    assert_allclose(jackknife(earned[None], np.zeros(72, int), pairs).variance, expected)


def test_single_pairs_get_wilsons_interval():
    earned, pairs = (np.arange(400) < 100)[None].astype(float), np.arange(400).repeat(2).reshape(-1, 2)
    bounds = accuracy_bounds(jackknife(earned, np.zeros(400, int), pairs))
    assert_allclose(np.ravel(bounds), stats.binomtest(100, 400).proportion_ci(method="wilson"), atol=5e-4)


def test_six_right_answers_from_three_pairs_prove_little():
    low, high = accuracy_bounds(jackknife(np.ones((1, 6)), np.zeros(6, int), all_questions(3)))
    assert low < 0.2 and high == 1


@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3, st.sampled_from([0, 0.5, 1])), min_size=1, max_size=30))
def test_any_questions_get_bounds_around_their_accuracy(rows):
    rows = np.array(rows)
    spread = jackknife(rows[None, :, 3], rows[:, 0].astype(int), rows[:, 1:3].astype(int))
    for (low, high), least in ((accuracy_bounds(spread), 0), (difference_bounds(spread), -1)):
        assert least <= low <= rows[:, 3].mean() <= high <= 1


def test_the_interval_of_rho_allows_for_words_that_rated_pairs_share(tmp_path):
    rng, words, bounds = np.random.default_rng(0), [f"w{number}" for number in range(30)], []
    first, second = np.triu_indices(30, 1)
    asked = {"any": [tuple(words[:4])]}
    for _ in range(60):
        # Each word has an error of its own, which all its pairs share.
        true = rng.standard_normal((30, 2))
        angles = np.arctan2(*true.T)
        ratings = np.cos(angles[first] - angles[second])
        lines = (f"w{a} w{b} {rating}\n" for a, b, rating in zip(first, second, ratings, strict=True))
        (tmp_path / "rated.txt").write_text("".join(lines))
        vectors = jaxsem.WordVectors(words, true + 0.5 * rng.standard_normal((30, 2)))
        result = jaxsem.evaluate(vectors, asked, similarity=tmp_path / "rated.txt", progress=False)
        bounds.append([result[name].item() for name in ("rho", "rho_low", "rho_high")])
    rho, low, high = np.array(bounds).T
    assert ((low <= rho.mean()) & (rho.mean() <= high)).mean() >= 0.9
