"""A word is found as it was spelt, and a word without a vector is not found."""

import json

import numpy as np
import pytest
from gensim.models import KeyedVectors

import jaxsem
from tests import tiny_models

WORDS = ["Turkey", "turkey", "TURKEYS", "turkeys", "hen", "hens", "Ankara", "Paris", "France"]
BIRDS = [[4, 0, 0, 0], [0, 4, 0, 0], [4, 0, 0, -3], [0, 4, 0, 3], [0, 3, 2, 0], [0, 3, 2, 3]]
TABLE = np.array([*BIRDS, [4, 0, 3, 0], [4, 1, 3, 0], [4, 1, 0, 0]], np.float32)
VECTORS = jaxsem.WordVectors(WORDS, TABLE)
QUESTIONS = {
    "birds": [("turkey", "turkeys", "hen", "hens")],
    "places": [("Turkey", "ankara", "FRANCE", "Paris")],
}


def test_the_exact_spelling_wins_and_another_case_serves_without_it():
    assert jaxsem.read_questions(QUESTIONS).encode(WORDS).prompts.tolist() == [[1, 3, 4], [0, 6, 8]]
    assert jaxsem.evaluate(VECTORS, QUESTIONS, protocol="nearest")["correct"].values.tolist() == [1, 1]
    assert jaxsem.query(VECTORS, "turkey", "turkeys", "hen", protocol="nearest", top=1) == [("hens", 0)]
    for word, row in {"turkey": 1, "Turkey": 0, "TURKEY": 0, "Turkeys": 2, "paris": 7}.items():
        assert word in VECTORS and VECTORS[word].tolist() == TABLE[row].tolist()
    composed = jaxsem.WordVectors(["Café", "café"], np.eye(2))
    assert composed["cafe\u0301"].tolist() == [0, 1]


def test_a_word_that_is_not_there():
    assert "owl" not in VECTORS and 0 not in VECTORS and list(VECTORS) == WORDS
    for error in (KeyError, jaxsem.JaxsemError):
        with pytest.raises(error, match="^'owl' is not in the vocabulary"):
            VECTORS["owl"]


def test_a_row_of_zeros_is_a_missing_word_and_is_still_stored(tmp_path):
    vectors = jaxsem.WordVectors(["ankara", "owl", *WORDS], np.pad(TABLE, [(2, 0), (0, 0)]))
    vectors.save(tmp_path / "v.bin")
    assert jaxsem.WordVectors.load(tmp_path / "v.bin").words == vectors.words
    assert "owl" not in vectors and vectors["ankara"].tolist() == TABLE[6].tolist()
    questions = {
        "birds": [*QUESTIONS["birds"], ("hen", "hens", "owl", "turkeys")],
        "places": QUESTIONS["places"],
    }
    result = jaxsem.evaluate(tmp_path / "v.bin", questions, protocol="nearest")
    assert result[["correct", "answered", "total"]].to_dataarray().values.tolist() == [[1, 1], [1, 1], [2, 1]]
    assert "owl" not in dict(jaxsem.query(vectors, "hen", "hens", "turkey", protocol="nearest", top=99))


def test_a_word_that_was_never_counted_gets_no_vector():
    counts = jaxsem.count(["hen hens owl owls hen owl hens"], vocab=["hen", "hens", "owl", "owls", "emu"])
    assert "emu" in counts.words and "emu" not in jaxsem.embed(counts, dim=2, progress=False).words
    questions = {"f": [("hen", "hens", "owl", "owls"), ("hen", "hens", "emu", "owls")]}
    assert jaxsem.analyze(counts, questions, target="pmi", dims=2, progress=False)["answered"] == 1


@pytest.mark.parametrize("marker", "▁Ġ")
def test_the_insides_of_words_are_not_scored(marker):
    pieces = jaxsem.WordVectors(
        [*WORDS, marker, *(marker + word for word in WORDS)], [*-TABLE, TABLE[5], *TABLE]
    )
    assert list(pieces) == WORDS and pieces["hen"].tolist() == TABLE[4].tolist()
    assert jaxsem.query(pieces, "turkey", "turkeys", "hen", protocol="nearest", top=1) == [("hens", 0)]


def test_gensims_vectors_are_taken_as_they_are():
    keyed = KeyedVectors(4, count=20)  # Its rows are there before its words.
    for word, row in zip(WORDS, TABLE, strict=True):
        keyed.add_vector(word, row)
    assert jaxsem.query(keyed, "hen", "hens", "turkey") == jaxsem.query(VECTORS, "hen", "hens", "turkey")
    assert jaxsem.align(keyed, VECTORS, QUESTIONS, dims=4, progress=False)["procrustes_error"] < 1e-6
    assert jaxsem.evaluate(keyed, QUESTIONS, restrict=6)["answered"].values.tolist() == [1, 0]
    with pytest.raises(jaxsem.JaxsemError, match="encoding has no effect"):
        jaxsem.evaluate(keyed, QUESTIONS, encoding="latin-1")


def model(folder, words, kind="wordpiece", **tokenizer):
    table = tiny_models.table_of(np.eye(len(words), dtype=np.float32))
    path = tiny_models.write(folder / "model", words, {"wte.weight": table}, kind=kind) / "tokenizer.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | tokenizer))
    return jaxsem.WordVectors.load(path.parent)


def bert(lowercase, strip_accents):
    return {"type": "BertNormalizer", "lowercase": lowercase, "strip_accents": strip_accents}


@pytest.mark.parametrize(
    "normalizer, asked, matched",
    [
        (None, "Naïve", "Naïve"),
        (bert(True, None), "Naïve", "naive"),
        (bert(True, False), "Naïve", "naïve"),
        (bert(False, True), "Naïve", "Naive"),
        (bert(False, None), "naïve", "naïve"),
        (
            {
                "type": "Sequence",
                "normalizers": [{"type": kind} for kind in ("NFKD", "Strip", "StripAccents")],
            },
            "ｎａïｖｅ",
            "naive",
        ),
        ({"type": "Precompiled", "precompiled_charsmap": ""}, "ｎａｉｖｅ", "naive"),
    ],
)
def test_a_word_goes_through_its_tokenizers_normalisation(normalizer, asked, matched, tmp_path):
    words = ["Naïve", "naïve", "Naive", "naive"]
    model(tmp_path, words, normalizer=normalizer).save(tmp_path / "v.npz")
    assert jaxsem.WordVectors.load(tmp_path / "v.npz")[asked].argmax() == words.index(matched)


@pytest.mark.parametrize("kind", tiny_models.KINDS)
def test_an_added_token_is_a_word_and_goes_first(kind, tmp_path):
    added = [(4, "mask", True, False), (7, "OWL", False, True), (8, " Emu", False, False)]
    added = [dict(zip(("id", "content", "special", "normalized"), token, strict=True)) for token in added]
    vectors = model(
        tmp_path, ["hen", "owl", "x1", "x2"], kind, added_tokens=added, normalizer={"type": "Lowercase"}
    )
    assert {word: vectors[word].argmax() for word in vectors} == {"hen": 0, "owl": 2, "Emu": 3}


def test_whole_weights_go_before_an_old_index_and_an_adapter_is_no_model(tmp_path):
    table = tiny_models.table_of(TABLE)
    folder = tiny_models.write(tmp_path / "model", WORDS, {"wte.weight": -table}, {"other": table})
    tiny_models.save_file({"wte.weight": table}, folder / "model.safetensors")
    assert jaxsem.WordVectors.load(folder)["hen"].tolist() == TABLE[4].tolist()
    tiny_models.save_file({"h.attn.lora_B.weight": table}, folder / "model.safetensors")
    with pytest.raises(jaxsem.JaxsemError, match="only an adapter"):
        jaxsem.WordVectors.load(folder)
