"""An ordinary slip gives the right number or a message, never a wrong number or a traceback."""

import glob
import os
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import jaxsem
from jaxsem.scoring.stepwise import without_repeats
from tests import reference

MODEL = jaxsem.BinaryModel([0.9, 0.7, 0.5, 0.3])
VECTORS = reference.embed(np.log(reference.binary_ratio([0.9, 0.7, 0.5, 0.3]))).astype(np.float32)
OUTLIER = Path(__file__).parent / "fixtures" / "outlier-row"


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("corpus").mkdir()
    for name in "abc":
        Path("corpus", f"{name}.txt").write_text("the king rules")


@pytest.mark.parametrize(
    "given",
    [
        lambda: ["corpus"],
        lambda: ["corpus/a*", "corpus/b*"],
        lambda: glob.iglob("corpus/*"),
        lambda: ["corpus/typo.txt", "corpus/b.txt", "corpus/c.txt"],
    ],
)
def test_paths_as_strings_are_not_counted_as_text(given, corpus):
    with pytest.raises(jaxsem.JaxsemError, match="look like paths"):
        jaxsem.count(given())


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, dict])
def test_a_table_is_refused_and_its_column_is_counted(kind):
    table = kind({"text": ["the king", "the queen"], "some title": ["a", "b"]})
    with pytest.raises(jaxsem.JaxsemError, match=r"table\['text'\]"):
        jaxsem.count(table)
    assert jaxsem.count(table["text"]).words == ("the", "king", "queen")


def test_a_file_that_is_given_twice_is_counted_once(corpus):
    twice = jaxsem.count([Path("corpus"), Path("corpus/a.txt").resolve()])
    assert twice.fingerprint() == jaxsem.count("corpus").fingerprint()


def test_dims_as_text_are_read_as_in_a_sweep():
    assert jaxsem.score(VECTORS, MODEL.questions(), "12").accuracy.tolist() == [1]


@pytest.mark.slow
def test_a_mask_selects_words():
    mask = np.arange(16) % 3 > 0
    expected = reference.eigh(np.asarray(MODEL.log_ratio(), float)[mask][:, mask])[0][:4]
    assert_allclose(MODEL.spectrum("pmi", 4, words=mask).values, expected, rtol=1e-4)
    counts = jaxsem.Counts(np.ones((16, 16)))
    assert MODEL.joint(mask, [0]).shape == counts.log_ratio(mask, [0]).shape == (10, 1)


@pytest.mark.parametrize("protocol", ["nearest", "cosadd"])
@pytest.mark.parametrize("scale", [1e20, 1e-25])
def test_the_scale_of_vectors_changes_no_answer(protocol, scale):
    assert jaxsem.score(VECTORS * np.float32(scale), MODEL.questions(), 4, protocol).accuracy == 1
    named = jaxsem.WordVectors(map(str, range(16)), VECTORS * np.float32(scale))
    assert jaxsem.query(named, "15", "7", "11", protocol=protocol)[0][0] == "3"


@pytest.mark.parametrize("protocol", ["nearest", "cosadd", "cosmul"])
def test_one_huge_vector_does_not_make_all_others_tie(protocol):
    assert jaxsem.evaluate(OUTLIER / "v.txt", OUTLIER / "q.txt", protocol=protocol)["correct"] == 1


def test_a_huge_vector_among_the_questions_words_spoils_only_its_own_questions():
    vectors, rows = VECTORS[:, :4].copy(), reference.questions(4)
    vectors[7] *= 1e6
    assert jaxsem.score(vectors, MODEL.questions()).correct.sum().item() == (rows[:, :4] != 7).all(1).sum()


@pytest.mark.parametrize("protocol", ["nearest", "cosadd"])
def test_vectors_that_are_mostly_round_off_count_as_zero(protocol):
    is_local = (np.arange(16) % 3 == 0)[:, None]
    exact, rounded = (np.where(is_local, 1, rest).astype(np.float32) * VECTORS[:, :4] for rest in (0, 1e-12))
    if protocol == "cosadd":  # To a cosine any length counts, so only a spectrum can tell what is round-off.
        rounded = jaxsem.Spectrum(np.ones(4, np.float32), rounded, np.zeros(4), np.array(True)).embedding()
    assert_allclose(
        *(jaxsem.score(embedding, MODEL.questions(), 4, protocol).correct for embedding in (exact, rounded))
    )


def test_numpy_values_are_taken_for_what_they_are(text):
    named = jaxsem.WordVectors(text.counts.words, VECTORS)
    assert jaxsem.evaluate(named, text.questions, restrict=np.int64(1400))["answered"].sum() == 24
    words = np.array(text.counts.words[:4])
    assert "four_words" in jaxsem.cspmi(
        text.counts, text.questions, words=words, dim=4, sample=9, progress=False
    )


def test_a_question_file_may_have_a_name_that_is_not_utf8(text, tmp_path, no_plots):
    path = tmp_path / os.fsdecode(b"caf\xe9.txt")
    path.write_text("mmmm pmmm mpmm ppmm")
    jaxsem.analyze(text.counts, path, dims=4, out=tmp_path / "out", progress=False)
    assert jaxsem.load_result(tmp_path / "out")["family"].item() == "caf\\xe9"


def test_many_alternative_answers_need_no_square_of_memory():
    answers = np.tile(np.arange(800) // 2, (50, 1))
    compiled = jax.jit(without_repeats).lower(answers).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 50 * 800 * 100
    assert [word for word in compiled(answers)[0].tolist() if word >= 0] == list(range(400))


@pytest.mark.parametrize(
    "slip, message",
    [
        (lambda text: MODEL.log_ratio([16, 99], [0]), "no word 16"),
        (lambda text: text.counts.joint([16]), "no word 16"),
        (lambda text: jaxsem.score(VECTORS, jaxsem.read_questions(text.questions)), "encode"),
        (lambda text: jaxsem.score(MODEL.spectrum(), MODEL.questions()), r"spectrum.embedding\(\)"),
        (lambda text: jaxsem.evaluate(jaxsem.Embedding(VECTORS), MODEL.questions()), "jaxsem.score"),
        (lambda text: jaxsem.evaluate(jaxsem.Embedding(VECTORS), text.questions), "WordVectors"),
        (lambda text: jaxsem.target_matrix(np.eye(3)), "jaxsem.Counts"),
        (lambda text: jaxsem.sweep(model=MODEL), "lambda key, strengths"),
        (lambda text: jaxsem.sweep(model=jaxsem.BinaryModel), r"strengths: BinaryModel\(strengths\)"),
        (lambda text: jaxsem.sweep(MODEL), "lambda key, strengths"),
        (lambda text: jaxsem.compare(MODEL), "lambda key, strengths"),
        (lambda text: jaxsem.analyze(MODEL, text.questions), "Cannot read a corpus from BinaryModel"),
        (lambda text: jaxsem.embed(text.counts, dim=50), r"Lower --dim\."),
        (lambda text: jaxsem.cspmi(text.counts, text.questions, dim=50), r"Lower --dim\."),
        (lambda text: jaxsem.count(text.corpus, encoding="hex"), "Unknown encoding"),
        (lambda text: jaxsem.count(["x" * (2**20 + 1) + " y"]), "without a space"),
        (lambda text: jaxsem.report(VECTORS), "dataset"),
        (lambda text: jaxsem.summarize(VECTORS), "dataset"),
    ],
)
def test_a_slip_gets_its_remedy(slip, message, text):
    with pytest.raises(jaxsem.JaxsemError, match=message):
        slip(text)


def test_too_long_a_word_in_a_vector_file_is_refused(tmp_path):
    (tmp_path / "v.txt").write_text(f"a 1 2\n{'b' * 2049} 3 4\n")
    with pytest.raises(jaxsem.JaxsemError, match="limit of 2,048 bytes"):
        jaxsem.WordVectors.load(tmp_path / "v.txt")
