from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import spatial, stats

import jaxsem
from jaxsem import WordVectors
from jaxsem.scoring import agreement

align = partial(jaxsem.align, progress=False)
WORDS = [f"{letter}{number}" for number in range(300) for letter in "wW"]
PAIRS = [(f"w{n}", f"w{n + 20}") for n in range(20)]
QUESTIONS = {"offset": [(*one, *other) for one in PAIRS for other in PAIRS if one != other]}


def table(seed, width=12):
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((len(WORDS), width)) * np.linspace(2, 1, width)
    rows[40:80] = rows[:40] + 1 + 0.5 * rng.standard_normal((40, width))
    return rows


def test_a_rotated_shuffled_copy_gives_no_error():
    order, turn = np.random.default_rng(1).permutation(len(WORDS)), stats.ortho_group.rvs(12, random_state=1)
    copy = WordVectors(np.array(WORDS)[order], 3 * table(0)[order] @ turn + 1)
    result = align(WordVectors(WORDS, table(0)), copy, QUESTIONS)
    assert result["shared"] == len(WORDS) and result["dim"].values.tolist() == [3, 10, 12]
    assert result["procrustes_error"].max() < 1e-5 and result["overlap"].mean() > 0.9999
    assert_allclose([result["cka"], *result["explained"]], 1, atol=1e-9)
    assert result["correct"].min() > 0 and not result["correct"].diff("side").any()
    # Agreeing on 20 pairs leaves room for others on which the two would differ.
    unseen = stats.binomtest(0, 20).proportion_ci(method="wilson").high
    assert not result["difference"].any()
    assert_allclose([-result["difference_low"], result["difference_high"]], unseen, atol=0.02)


@pytest.mark.parametrize("width", [5, 300, 900])
def test_random_vectors_explain_nothing_however_wide(width):
    noise = np.random.default_rng(1).standard_normal((len(WORDS), width))
    result = align(
        WordVectors(WORDS, table(0)), WordVectors(WORDS, noise), QUESTIONS, dims="3,12", neighbours=30
    )
    assert abs(result["explained"]).max() < 0.02 and result["overlap"].mean() == pytest.approx(0.05, abs=0.01)
    assert result["overall_difference_low"][-1] > 0.2


@given(st.integers(0, 99), st.integers(2, 6), st.integers(2, 6))
def test_the_measures_agree_with_their_definitions(seed, width, other_width):
    rng = np.random.default_rng(seed)
    first = rng.standard_normal((20, width))
    second = first @ rng.standard_normal((width, other_width)) + rng.standard_normal((20, other_width))
    first, second = first - first.mean(0), second - second.mean(0)
    (error,), (cka,) = agreement.procrustes_and_cka(first, second, [6])
    padded = (np.pad(side, [(0, 0), (0, 6 - side.shape[1])]) for side in (first, second))
    assert_allclose(error**2, spatial.procrustes(*padded)[2])
    assert_allclose(cka, 1 - spatial.distance.cosine((first @ first.T).ravel(), (second @ second.T).ravel()))


def test_each_word_is_predicted_from_a_fit_to_the_others(monkeypatch):
    monkeypatch.setattr(agreement, "PENALTIES", np.array([0.1]))
    source = table(0)[:30] - table(0)[:30].mean(0)
    target = source[:, :4] + np.random.default_rng(1).standard_normal((30, 4))
    target, penalty, missed = target - target.mean(0), 0.1 * (source**2).sum() / 12, []
    for word in range(30):
        x, y = np.delete(source, word, 0), np.delete(target, word, 0)
        weights = np.linalg.solve(29 * np.cov(x.T, bias=True) + penalty * np.eye(12), (x - x.mean(0)).T @ y)
        missed.append(target[word] - y.mean(0) - (source[word] - x.mean(0)) @ weights)
    expected = [1 - (np.array(missed)[:, :k] ** 2).sum() / (target[:, :k] ** 2).sum() for k in (1, 4)]
    assert_allclose(agreement.explained_variance(target, source, [1, 4]), expected)


def test_both_sides_are_scored_as_evaluate_scores_the_shared_words():
    first, second = WordVectors(WORDS, table(0)), WordVectors(WORDS[:500], table(1, 6)[:500])
    result = align(first, second, QUESTIONS, dims="3,12")
    for side, (vectors, dims) in enumerate([(first, "3,12"), (second, "3,6")]):
        alone = jaxsem.evaluate(vectors, QUESTIONS, dims=dims, restrict=500)
        assert_allclose(result["correct"][side], alone["correct"])
        assert_allclose(result["accuracy"][side], alone["accuracy"], rtol=1e-6)
    assert_allclose(result["difference"], result["accuracy"][0] - result["accuracy"][1], atol=1e-6)


def test_the_words_that_moved_are_listed_first(cli):
    moved = table(0)
    moved[[100, 200]] *= -1
    WordVectors(WORDS[::2], table(0)[::2]).save("one.txt")
    WordVectors([word.upper() for word in WORDS[::2]], moved[::2]).save("two.npz")
    with open("q.txt", "w") as file:
        file.write("w0 w20 w1 w21\n")
    done = cli("align one.txt two.npz --questions q.txt --encoding latin-1")
    result = jaxsem.load_result("results/align")
    assert result["changed"].values[:2].tolist() == ["w50", "w100"] and "Warning" not in done.err
    assert "w50 0%" in " ".join(done.out.split()) and "nearest in two.npz" in done.out
    assert "share 0 words" in cli("align one.txt two.npz --questions q.txt --keep-case").err


def test_without_an_answerable_question_the_rest_is_still_compared(tmp_path, capsys):
    vectors = WordVectors(WORDS, table(0))
    with pytest.warns(UserWarning, match="answer none"):
        result = align(vectors, vectors, {"other": [tuple("abcd")]}, out=tmp_path)
    jaxsem.report(result)
    assert "correct" not in result and "CKA 1.000" in " ".join(capsys.readouterr().out.split())
