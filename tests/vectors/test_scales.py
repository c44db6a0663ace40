"""Vectors in float64 keep their meaning at scales that float32 cannot hold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxsem
from tests import tiny_models

WORDS = ["man", "woman", "king", "queen", "boy", "girl", "owl", "hawk"]
SEXES, KINDS = np.eye(6)[[0, 1] * 4], np.eye(6)[np.repeat([2, 3, 4, 5], 2)]
VECTORS = SEXES + KINDS + np.random.default_rng(0).normal(0, 0.02, SEXES.shape)
QUESTIONS = {"f": [("man", "woman", "king", "queen"), ("boy", "girl", "owl", "hawk")]}
scales = pytest.mark.parametrize("scale", [1e-60, 1e60])


@scales
@pytest.mark.parametrize("name", ["v.txt", "v.npz"])
def test_they_are_saved_and_loaded_exactly(name, scale, tmp_path):
    jaxsem.WordVectors(WORDS, (scale * VECTORS).tolist()).save(tmp_path / name)
    assert_array_equal(jaxsem.WordVectors.load(tmp_path / name).embedding.vectors, scale * VECTORS)


@scales
def test_a_language_model_in_float64(scale, tmp_path):
    folder = tiny_models.write(tmp_path / "m", WORDS, {"wte.weight": tiny_models.table_of(scale * VECTORS)})
    assert_array_equal(jaxsem.WordVectors.load(folder).embedding.vectors, scale * VECTORS)


def test_one_short_vector_in_a_file_keeps_its_direction(tmp_path):
    (tmp_path / "v.txt").write_text("a 0.5 1.5\nb 1e-60 2e-60\nc 0.25 0\n")
    loaded = jaxsem.WordVectors.load(tmp_path / "v.txt")
    assert loaded.embedding.vectors.tolist() == [[0.5, 1.5], [1e-60, 2e-60], [0.25, 0]]


@scales
def test_what_cannot_hold_them_refuses_them(scale, tmp_path):
    with pytest.raises(jaxsem.JaxsemError, match="binary format is in float32"):
        jaxsem.WordVectors(WORDS, scale * VECTORS).save(tmp_path / "v.bin")
    with pytest.raises(jaxsem.JaxsemError, match="Multiply them all"):
        jaxsem.WordVectors(WORDS, scale**3 * VECTORS)


@scales
def test_a_query_gives_the_distance_and_the_cosine(scale):
    vectors, point = jaxsem.WordVectors(WORDS, scale * VECTORS), VECTORS[1] - VECTORS[0] + VECTORS[2]
    (nearest,) = jaxsem.query(vectors, *WORDS[:3], protocol="nearest", top=1, restrict=6)
    assert nearest[0] == "queen"
    assert_allclose(nearest[1], scale * np.linalg.norm(point - VECTORS[3]))
    units = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)
    point = units[1] - units[0] + units[2]
    cosine = point @ units[3] / np.linalg.norm(point)
    assert jaxsem.query(vectors, *WORDS[:3], top=1) == [("queen", pytest.approx(cosine))]


@scales
@pytest.mark.parametrize("protocol", ["cosadd", "cosmul", "nearest", "cosavg"])
def test_every_question_is_answered(protocol, scale):
    vectors = jaxsem.WordVectors(WORDS, scale * VECTORS)
    result = jaxsem.evaluate(vectors, QUESTIONS, protocol=protocol, dims=[6])
    assert result["correct"].item() == result["answered"].item()
    largest = np.linalg.norm(VECTORS - VECTORS.mean(0), 2) ** 2
    assert_allclose(result["eigenvalues"][0], scale**2 * largest)


@scales
def test_their_embedding_is_scored_and_aligned(scale):
    vectors, plain = jaxsem.WordVectors(WORDS, scale * VECTORS), jaxsem.WordVectors(WORDS, VECTORS)
    asked = jaxsem.read_questions(QUESTIONS).encode(WORDS)
    assert jaxsem.score(vectors.embedding, asked).accuracy.tolist() == [1]
    result = jaxsem.align(vectors, plain, QUESTIONS, dims=[6], neighbours=1)
    assert_allclose(result["cka"], 1, rtol=1e-5)
    assert (result["correct"] == 2).all()
