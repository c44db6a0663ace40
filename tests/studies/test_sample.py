"""A corpus with a known answer."""

from types import SimpleNamespace

import numpy as np
import pytest
from gensim.utils import simple_preprocess
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import jaxsem
from jaxsem.studies.sample import BLOCK_PAIRS, names_of
from tests import reference


def test_the_counts_follow_the_model_and_the_vectors_answer_the_questions(tmp_path):
    strengths, pairs = np.array([0.9, 0.6, 0.3]), BLOCK_PAIRS + 999
    exact = jaxsem.sample(strengths=strengths, pairs=pairs, out=tmp_path, progress=False)
    counted = jaxsem.count(tmp_path / "corpus.txt", window=9)
    order = list(map(counted.words.index, exact.words))
    counts = counted.matrix.toarray()[np.ix_(order, order)]
    ratio, upper = reference.binary_ratio(strengths), np.triu_indices(8)
    seen, expected = ((table / (1 + np.eye(8)))[upper] for table in (counts, 2 * pairs * ratio / ratio.sum()))
    assert stats.chisquare(seen, expected).pvalue > 0.001
    vectors, spectral = exact.embedding.vectors, reference.embed(np.log(ratio))[:, :3]
    assert_allclose(vectors @ vectors.T, spectral @ spectral.T, atol=1e-5)
    scores = jaxsem.evaluate(tmp_path / "vectors.npz", tmp_path / "questions.txt", protocol="nearest")
    assert scores["correct"].sum() == scores["total"].sum() == 6
    assert scores["family"].values.tolist() == ["attributes-1-2", "attributes-1-3", "attributes-2-3"]

    with pytest.raises(jaxsem.JaxsemError, match="corpus.txt exists"):
        jaxsem.sample(pairs=1, out=tmp_path)
    assert len((tmp_path / "corpus.txt").read_text().splitlines()) == pairs


@pytest.mark.slow
def test_any_model_is_the_one_that_a_sweep_draws_and_its_vectors_are_those_of_its_counts(tmp_path):
    model = {"factors": "binary,cycle:7", "zipf": 0.5, "noise": 0.2, "keep": 0.9, "merge": 0.2, "seed": 3}
    exact = jaxsem.sample(pairs=2e6, dim=1, out=tmp_path, progress=False, **model)
    trial = jaxsem.rebuild_trial(jaxsem.Study(target="pmi", **model))
    assert_allclose(exact.settings["parameters"]["strengths"], trial.model.strengths, rtol=1e-6)
    counts = jaxsem.count(tmp_path / "corpus.txt")
    embedded = jaxsem.embed(counts, dim=1, progress=False)
    assert jaxsem.gram_error([embedded[word] for word in exact.words], exact.embedding.vectors) < 0.03
    asked = jaxsem.read_questions(tmp_path / "questions.txt").encode(exact.words)
    assert np.array_equal(asked.prompts, trial.questions.prompts[trial.questions.weight > 0])


@given(levels=st.lists(st.integers(1, 30), max_size=3), size=st.integers(1, 300), seed=st.integers(0, 99))
def test_names_are_distinct_and_pass_through_a_tokenizer(levels, size, seed):
    attributes = np.random.default_rng(seed).integers(0, np.array(levels, int), (size, len(levels)))
    names = names_of(attributes).tolist()
    assert len(set(names)) == size and simple_preprocess(" ".join(names)) == names


def test_each_binary_attribute_has_its_own_letter():
    words = reference.words(8)
    letters = np.array(list(map(list, names_of(words))))
    assert np.array_equal(letters == letters[0], words == 1)


def test_a_corpus_that_fails_leaves_the_earlier_files(tmp_path, monkeypatch):
    jaxsem.sample(attributes=2, pairs=9, out=tmp_path, progress=False)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("jaxsem.studies.sample._lines", full_disk)
    with pytest.raises(jaxsem.JaxsemError, match="No space"):
        jaxsem.sample(attributes=2, pairs=9, seed=1, out=tmp_path, force=True, progress=False)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def accuracy(vectors, folder):
    scores = jaxsem.evaluate(vectors, folder / "questions.txt", protocol="nearest", progress=False)
    return scores["overall_accuracy"].item()


@pytest.mark.slow
@pytest.mark.parametrize(
    "model, dim",
    [
        ({"model": "ternary", "strengths": "0.6,0.4,0.05"}, 6),
        ({"model": lambda key, strengths: jaxsem.TernaryModel(strengths), "strengths": "0.6,0.4,0.05"}, 6),
        ({"factors": "binary,category:4"}, 4),
        ({"zipf": 1, "seed": 2}, 9),
        ({"target": "ratio", "strengths": "0.5,0.4,0.3"}, 4),
    ],
    ids=["ternary", "a user's ternary", "factors", "zipf", "ratio"],
)
def test_the_default_dimension_holds_every_attribute(model, dim, tmp_path):
    exact = jaxsem.sample(pairs=1, out=tmp_path, progress=False, **model)
    assert exact.embedding.vectors.shape[1] == dim
    assert accuracy(exact, tmp_path) == 1


def test_the_default_vectors_of_embed_approach_the_exact_ones():
    ratio = reference.binary_ratio([0.99, 0.95, 0.9, 0.1])
    exact = reference.embed(np.log(ratio))[:, :4]

    def embedded(pairs, **options):
        counts = jaxsem.Counts(np.round(pairs * ratio / ratio.sum()))
        return jaxsem.embed(counts, dim=4, progress=False, **options)

    def error(pairs, **options):
        vectors = np.asarray(embedded(pairs, **options).embedding.vectors)
        return np.linalg.norm(vectors @ vectors.T - exact @ exact.T) / np.linalg.norm(exact @ exact.T)

    assert embedded(1e3).settings["epsilon"] == 0.01
    assert error(1e13) < 1e-4 < error(1e8) < 0.01
    assert error(1e13, epsilon=0.01) > 0.1


def test_a_corpus_that_the_disk_cannot_hold_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(free=600))
    with pytest.raises(jaxsem.JaxsemError, match="disk .* free. Lower --pairs"):
        jaxsem.sample(attributes=2, pairs=101, out=tmp_path, progress=False)
    assert not list(tmp_path.iterdir())
    jaxsem.sample(attributes=2, pairs=100, out=tmp_path, progress=False)
    assert (tmp_path / "corpus.txt").stat().st_size == 600


@pytest.mark.slow
def test_pairs_too_rare_for_a_float_still_have_a_pmi(tmp_path):
    options = {"attributes": 3, "noise": 1000, "pairs": 1, "out": tmp_path, "progress": False}
    with pytest.raises(jaxsem.JaxsemError, match="overflows. Lower --noise"):
        jaxsem.sample(target="ratio", **options)
    assert np.isfinite(jaxsem.sample(**options).embedding.vectors).all()


def lines_of(folder, words):
    index = {word: number for number, word in enumerate(words)}
    lines = (folder / "corpus.txt").read_text().splitlines()
    return np.array([[index[word] for word in line.split(" ")] for line in lines])


@pytest.mark.parametrize(
    "options, window",
    [({}, 4), ({"process": "chain"}, 1), ({"process": "chain", "prune_attribute": 1}, 1)],
    ids=["topic", "chain", "chain of a table"],
)
def test_the_counts_of_sequences_follow_the_model(options, window, tmp_path):
    strengths = np.array([0.8, 0.5, 0.3])
    exact = jaxsem.sample(
        strengths=strengths, pairs=2 * BLOCK_PAIRS + 1, length=5, out=tmp_path, progress=False, **options
    )
    ratio = reference.binary_ratio(strengths)
    if "prune_attribute" in options:
        ratio[np.arange(8), np.arange(8) ^ 4] = 1
    joint = ratio / ratio.sum()
    lines = lines_of(tmp_path, exact.words)
    block = BLOCK_PAIRS // 4
    assert lines.shape == (2 * block + 1, 5) and not np.array_equal(lines[:block], lines[block:-1])
    seen = np.bincount(8 * lines[:, -1 - window] + lines[:, -1], minlength=64)
    assert stats.chisquare(seen, len(lines) * joint.ravel()).pvalue > 0.001
    counted = jaxsem.count(tmp_path / "corpus.txt", window=window)
    order = list(map(counted.words.index, exact.words))
    counts = counted.matrix.toarray()[np.ix_(order, order)]
    # At worst, the pairs of a line are all alike, and count as one.
    assert (np.abs(counts / counts.sum() - joint) < 4 * np.sqrt(joint / len(lines))).all()


def test_sequences_have_the_questions_and_vectors_of_pairs(tmp_path):
    options = {"attributes": 4, "asymmetry": 0.5, "questions_sample": 5, "pairs": 9, "progress": False}
    of_pairs = jaxsem.sample(out=tmp_path / "a", **options)
    of_sequences = jaxsem.sample(out=tmp_path / "b", length=4, **options)
    assert of_pairs.words == of_sequences.words
    assert jaxsem.gram_error(of_pairs.embedding.vectors, of_sequences.embedding.vectors) < 1e-4
    assert (tmp_path / "a/questions.txt").read_text() == (tmp_path / "b/questions.txt").read_text()


@pytest.mark.slow
def test_sequences_of_a_million_words(tmp_path):
    exact = jaxsem.sample(
        attributes=20, strengths=0.5, length=11, pairs=1e5, questions_sample=9, out=tmp_path, progress=False
    )
    lines = lines_of(tmp_path, exact.words)
    differs = (lines[:, :1] ^ lines[:, -1:]) >> np.arange(20) & 1
    assert exact.embedding.vectors.shape == (2**20, 20)
    assert_allclose(differs.mean(0), 0.25, atol=4 * np.sqrt(0.25 * 0.75 / len(lines)))


@pytest.mark.parametrize(
    "options, message",
    [
        ({"process": "chain"}, "process has no effect without --length"),
        ({"length": 1}, "length must be"),
        ({"length": 3, "attributes": 18}, "Ask fewer with --questions-sample"),
        ({"length": 3, "noise": 0.1}, "no topic process.* chain"),
        ({"length": 3, "keep": 0.5}, "no topic process.* chain"),
        ({"length": 3, "zipf": 1}, "no topic process.* chain"),
        ({"length": 3, "model": "ternary"}, "no topic process.* chain"),
    ],
)
def test_sequences_that_cannot_be_written_are_refused(options, message, tmp_path):
    with pytest.raises(jaxsem.JaxsemError, match=message):
        jaxsem.sample(out=tmp_path, **{"attributes": 3} | options)
    assert not list(tmp_path.iterdir())
