import csv
import re
from functools import partial

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import jaxsem
from jaxsem.models.fitting import degrees_of_freedom, fit_family
from tests import planted, reference
from tests.released.cases import FIXTURES

attributes = partial(jaxsem.attributes, progress=False)


def recovered(scores, truth):
    """The share of values that the signs get right, with each column matched to one attribute."""
    agreement = abs(np.sign(scores).T @ truth) / len(truth)
    return (1 + agreement[optimize.linear_sum_assignment(-agreement)].mean()) / 2


@pytest.mark.parametrize("seed", range(5))
def test_ten_equal_attributes_are_recovered_from_400_noisy_words(seed):
    rng = np.random.default_rng(seed)
    truth = reference.words(10)[rng.choice(2**10, 400, replace=False)]
    noise = np.triu(rng.standard_normal((400, 400)))
    vectors = reference.embed(np.log1p(0.5 * truth[:, None] * truth).sum(-1) + noise + np.triu(noise, 1).T)
    for width in (10, 50):
        scores = jaxsem.find_attributes(vectors[:, :width], 10)
        assert recovered(scores, truth) >= 0.99
        assert_allclose([scores.mean(0), scores.std(0) - 1], 0, atol=1e-9)
    assert recovered(vectors[:, :10], truth) < 0.9


def test_sparse_attributes_point_to_their_words_and_come_by_variance():
    rng = np.random.default_rng(0)
    truth = rng.random((2000, 3)) < 0.05
    vectors = (truth * [1, 3, 2]) @ np.linalg.qr(rng.standard_normal((6, 3)))[0].T
    scores = jaxsem.find_attributes(vectors + 0.01 * rng.standard_normal(vectors.shape), 3)
    assert ((scores > 2) == truth[:, [1, 2, 0]]).all()


def test_only_attributes_that_every_start_finds_are_shown(tmp_path, capsys):
    """Gaussian noise has no direction of its own, so each start turns it another way."""
    rng, words = np.random.default_rng(0), [f"w{number}" for number in range(1000)]
    truth = rng.choice([-1, 1], (1000, 2))
    vectors = np.hstack([truth, 2 * rng.standard_normal((1000, 18))])
    scores = jaxsem.find_attributes(vectors, 20)
    assert scores.shape == (1000, 2) and recovered(scores, truth) == 1

    # These pairs differ most in the noise.
    questions = {"noise": [[words[index] for index in vectors[:, 5].argsort()[[0, -1, 1, -2]]]]}
    result = attributes(vectors=jaxsem.WordVectors(words, vectors), questions=questions, out=tmp_path)
    assert result["stable"].values.tolist() == [True] * 2 + [False] * 18
    assert result["stability"][:2].min() > 0.99 and result["stability"][2:].max() < 0.9
    assert recovered(result["scores"].values[:, :2], truth) == 1
    with open(tmp_path / "summary.csv") as file:
        (row,) = csv.DictReader(file)
    assert {row["first_attribute"], row["second_attribute"]} == {"1", "2"}
    squares = result["offset"].values[0] ** 2
    assert float(row["share"]) == pytest.approx(squares[:2].sum() / squares.sum(), rel=1e-5)
    assert len(jaxsem.plot(result, "offsets").get_xticks()) == 2
    jaxsem.report(result)
    assert re.findall(r"^ (\d+) +[01]\.\d\d ", capsys.readouterr().out, re.MULTILINE) == ["1", "2"]

    nothing = result.assign(stable=result["stable"] & False)
    jaxsem.report(nothing)
    assert "positive end" not in capsys.readouterr().out
    assert not jaxsem.plot(nothing, "offsets").images


@pytest.mark.parametrize("words, dim", [(30, 3), (300, 3), (1000, 4), (100, 6), (3000, 2), (5, 4)])
def test_noise_holds_no_attributes_even_where_all_starts_agree(words, dim):
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((words, dim)) @ rng.standard_normal((dim, dim))
    assert jaxsem.find_attributes(noise, dim).shape == (words, 0)


@pytest.mark.slow
def test_noise_gives_attributes_in_at_most_the_stated_share():
    rng = np.random.default_rng(0)
    sizes = [(words, dim) for words in (20, 100, 500) for dim in range(3, 11)] * 2
    has_attributes = [jaxsem.find_attributes(rng.standard_normal(size), size[1]).size > 0 for size in sizes]
    assert np.mean(has_attributes) <= 0.05


@pytest.mark.parametrize("count", [2, 3, 4])
def test_clean_binary_attributes_are_found_among_the_fewest_words(count):
    truth = reference.words(count)
    scores = jaxsem.find_attributes(truth @ np.random.default_rng(0).normal(size=(count, count)), count)
    assert scores.shape == truth.shape and recovered(scores, truth) == 1


@pytest.mark.parametrize("draw", ["uniform", "laplace", "exponential"])
def test_a_graded_attribute_is_found_and_the_noise_beside_it_is_not(draw):
    rng = np.random.default_rng(0)
    truth = getattr(rng, draw)(size=1000)
    vectors = np.column_stack([truth, rng.standard_normal((1000, 2))]) @ rng.standard_normal((3, 3))
    (scores,) = jaxsem.find_attributes(vectors, 3).T
    assert abs(np.corrcoef(scores, truth)[0, 1]) > 0.98


def test_an_attribute_of_very_few_words_is_found():
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((5000, 3))
    vectors[:5, 0] += 8
    (scores,) = jaxsem.find_attributes(vectors, 3).T
    assert sorted(scores.argsort()[-5:]) == [0, 1, 2, 3, 4]


def test_a_skewed_attribute_with_gaussian_tails_is_found():
    """Its absolute values are exactly those of Gaussian noise."""
    rng = np.random.default_rng(0)
    sizes = abs(rng.standard_normal(5000))
    signs = np.where(sizes > np.sqrt(2 * np.log(2)), 1, -1)  # The mean is then 0.
    truth = sizes * np.where(rng.random(5000) < 0.3, signs, rng.choice([-1, 1], 5000))
    assert jaxsem.find_attributes(truth[:, None], 1).shape == (5000, 1)


def test_flukes_are_not_shown_even_from_a_result_that_stored_them_as_stable(capsys):
    rng = np.random.default_rng(0)
    words = [f"w{number}" for number in range(300)]
    table = np.column_stack([rng.choice([-1, 1], 300), rng.standard_normal((300, 2))])
    result = attributes(vectors=jaxsem.WordVectors(words, table), questions={"any": [words[:4]]})
    assert result["stability"].min() > 0.9
    assert (
        result["stable"].values.tolist() == (result["p_value"] < 0.05).values.tolist() == [True, False, False]
    )
    untested = result.drop_vars("p_value").assign(stable=result["stability"] > 0.9)
    jaxsem.report(untested.assign_attrs(format_version=3))
    assert "Of 3 attributes, 1 are stable" in capsys.readouterr().out


def test_a_stored_result_of_one_start_shows_only_its_fits(capsys):
    old = jaxsem.load_result(FIXTURES / "cee305d" / "attributes")
    jaxsem.report(old)
    printed = capsys.readouterr().out
    assert "Run attributes again" in printed and "positive end" not in printed and "deviance" in printed
    assert not jaxsem.plot(old, "offsets").images and not jaxsem.plot(old, "concentration").lines


@pytest.mark.parametrize(
    "vectors, count, cause",
    [(np.ones((9, 3)), 1, "span only 0"), (np.eye(3), 3, "span only 2"), (np.eye(3), 4, "from 1 to 3")],
)
def test_more_attributes_than_the_vectors_hold_are_refused(vectors, count, cause):
    with pytest.raises(jaxsem.JaxsemError, match=cause):
        jaxsem.find_attributes(vectors, count)


def test_each_planted_offset_is_carried_by_one_attribute(text, cli):
    assert cli(f"attributes {text.npz} --questions {text.questions} --dim 4").code == 0
    result = jaxsem.load_result("results/attributes")
    assert result.figures == "offsets concentration fit" and result["pairs"].values.tolist() == [8] * 6 + [0]
    for number, offset in enumerate(result["offset"].values[:6]):
        # In the planted families, a and b differ in the first of two attributes.
        letter = int(np.triu_indices(4, 1)[0][number])
        carrier = int(np.argmax(abs(offset)))
        assert offset[carrier] ** 2 > 0.98 * (offset**2).sum()
        ends = result["extreme_words"].values[carrier, :, :8]
        assert [{word[letter] for word in end} for end in ends] == [{"p"}, {"m"}][
            :: int(np.sign(offset[carrier]))
        ]
        assert result["side_strength"][number] == pytest.approx(planted.STRENGTHS[letter], abs=0.02)


@pytest.mark.slow
def test_the_true_model_fits_its_counts_and_shuffled_pairs_do_not(x64):
    """The words have uneven frequencies, which must not count against the model."""
    rng, size = np.random.default_rng(0), 8
    ratio = np.asarray(jaxsem.FactorModel(f"binary,category:{size}", [0.3, 0.8]).ratio())
    weights = np.tile(rng.uniform(1, 3, size), 2)
    expected = 200 * np.outer(weights, weights) * ratio
    assert_allclose(fit_family(expected, np.outer(weights, weights)), [0.3, 0.8, 0, 1], atol=1e-9)

    deviances = []
    for _ in range(200):
        drawn = rng.poisson(expected / 2)
        deviances.append(fit_family(drawn + drawn.T, np.outer(weights, weights)).deviance)
    assert np.mean(deviances) == pytest.approx(degrees_of_freedom(size), rel=0.03)

    drawn, pairs = rng.poisson(500 * ratio), [(str(n), str(n + size)) for n in range(size)]
    questions = {"true": [(*pairs[0], *pair) for pair in pairs[1:]], "few": [(*pairs[0], *pairs[1])]}
    result = attributes(jaxsem.Counts(drawn + drawn.T), questions, dim=2)
    true, few = result.isel(family=0), result.isel(family=1)
    assert_allclose([true["side_strength"], true["pair_strength"]], [0.3, 0.8], atol=0.03)
    assert true["explained"] > 0.98 and true["shuffled_explained"].max() < 0.95 and few["explained"].isnull()


@pytest.mark.slow
def test_fit_model_takes_words_by_name(text):
    words, values = ["mmmm", "PMMM", "mpmm", "ppmm"], [[-1, -1], [1, -1], [-1, 1], [1, 1]]
    rows = [text.counts.words.index(word.lower()) for word in words]
    by_name = jaxsem.fit_model(text.counts, values, words=words)
    by_hand = jaxsem.fit_model(text.counts.matrix.toarray()[np.ix_(rows, rows)], values)
    assert jax.tree.all(jax.tree.map(np.array_equal, by_name.estimates, by_hand.estimates))
    assert_allclose(by_name.estimates["strengths"], planted.STRENGTHS[:2], atol=0.05)
    for wrong, cause in ((["king"], "not in the vocabulary"), (["MMMM"], "twice"), ([], "one word for each")):
        with pytest.raises(jaxsem.JaxsemError, match=cause):
            jaxsem.fit_model(text.counts, values, words=words[:3] + wrong)


@pytest.mark.parametrize(
    "line, cause",
    [
        ("", "or vectors, or both"),
        ("--vectors v.txt --window 3", "applies to a corpus"),
        ("--vectors v.txt --dim 4", "above"),
    ],
)
def test_slips(line, cause, text, cli):
    jaxsem.WordVectors(planted.WORDS, np.eye(16)[:, :3]).save("v.txt")
    done = cli(f"attributes --questions {text.questions} {line}")
    assert done.code == 2 and cause in done.err
