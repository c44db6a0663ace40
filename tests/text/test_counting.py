from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import jaxsem
from jaxsem.text import tokens, windows
from tests import reference

WORDS = ["a", "bb", "c", "dé", "мир", "f", "g"]
documents_drawn = st.lists(st.lists(st.sampled_from(WORDS), max_size=25), max_size=6).map(
    lambda documents: [*documents, WORDS]
)


@settings(max_examples=60)
@given(
    documents=documents_drawn,
    window=st.integers(1, 20),
    weighting=st.sampled_from(["even", "linear", "harmonic"]),
    unknown=st.sampled_from(["drop", "gap"]),
    as_text=st.booleans(),
    block=st.sampled_from([7, 40, 1 << 20]),
    sort=st.sampled_from([windows._numpy_sort, windows._polars_sort]),
)
def test_counts_equal_a_direct_count_at_any_block_size(
    documents, window, weighting, unknown, as_text, block, sort
):
    with pytest.MonkeyPatch.context() as patch:
        for module, name in (
            (tokens, "BLOCK_CHARACTERS"),
            (tokens, "BLOCK_TOKENS"),
            (windows, "BATCH_PAIRS"),
        ):
            patch.setattr(module, name, block)
        patch.setattr(windows, "_faster_sort", lambda: sort)
        corpus = (" ".join(document) if as_text else document for document in documents)
        counts = jaxsem.count(corpus, vocab=5, window=window, weighting=weighting, unknown=unknown)
    frequencies = Counter(word for document in documents for word in document)
    words = sorted(frequencies, key=lambda word: (-frequencies[word], word))[:5]
    weight = {"even": lambda n: 1, "linear": lambda n: (window + 1 - n) / window, "harmonic": lambda n: 1 / n}
    assert list(counts.words) == words
    assert counts.frequencies.tolist() == [frequencies[word] for word in words]
    expected = reference.count(documents, words, window, weight[weighting], unknown == "gap")
    assert_allclose(counts.matrix.toarray(), expected, rtol=1e-13)


def test_letters_are_lower_cased_composed_runs_of_any_script():
    counts = jaxsem.count(["Café cafe\u0301, don't 42x—ΟΔΟΣ हिन्दी\u00a0Мир_y"])
    assert set(counts.words) == {"café", "don", "t", "οδος", "हिन्दी", "мир", "y"}
    assert counts.frequencies[0] == 2


def test_a_zero_width_space_parts_words_only_in_scripts_without_spaces():
    assert set(jaxsem.count(["แมว\u200bกิน\u200bปลา Donau\u200bschiff \u200cx\u200d"]).words) == {
        "แมว",
        "กิน",
        "ปลา",
        "donauschiff",
        "x",
    }


def test_a_token_of_over_256_characters_never_enters_the_vocabulary():
    assert jaxsem.count([f"a {'b' * 256} {'c' * 257}"]).words == ("a", "b" * 256)


def test_a_counts_file_that_is_given_twice_is_merged_once(tmp_path):
    jaxsem.count(["a b"], out=tmp_path / "c.npz")
    (tmp_path / "link.npz").symlink_to(tmp_path / "c.npz")
    assert jaxsem.count([tmp_path / "c.npz", tmp_path / "link.npz"]).matrix.sum() == 2


def test_merging_counts_of_another_version_of_the_rules_is_refused(tmp_path):
    new, old = jaxsem.count(["a b"]), jaxsem.count(["a b"])
    del old.settings["rules_version"], old.settings["casing"]
    old.save(tmp_path / "old.npz")
    old = jaxsem.Counts.load(tmp_path / "old.npz")
    assert (old + old).matrix.sum() == 4
    with pytest.raises(jaxsem.JaxsemError, match="rules_version 3 and 1 cannot be merged"):
        new + old


def test_whitespace_tokens_stay_as_they_are():
    assert set(jaxsem.count(["A a, 42\t=b"], tokenizer="whitespace").words) == {"A", "a,", "42", "=b"}


def test_a_vocabulary_too_large_for_32_bit_keys():
    words = [f"w{number}" for number in range(70_000)]
    counts = jaxsem.count([words], vocab=70_000, window=1)
    assert counts.matrix.nnz == 2 * 69_999
    assert counts.matrix[counts.words.index("w9998"), counts.words.index("w9999")] == 1


def test_counts_made_apart_merge_into_those_of_the_whole(tmp_path):
    (tmp_path / "vocab.txt").write_bytes("A 10\r\nb 7\r\n\r\nc 1\r\nnever 0\r\n".encode("utf-8-sig"))
    parts = ["a b x c a", "c c b c"]
    first, second, whole = (
        jaxsem.count(texts, vocab=tmp_path / "vocab.txt") for texts in ([parts[0]], [parts[1]], parts)
    )
    merged = first + second
    assert merged.words == whole.words == ("a", "b", "c", "never")
    assert (merged.matrix != whole.matrix).nnz == 0 and merged.settings == whole.settings
    with pytest.raises(jaxsem.JaxsemError, match="window 5 and 2"):
        first + jaxsem.count(parts, vocab=whole.words, window=2)
    with pytest.raises(jaxsem.JaxsemError, match="different vocabularies"):
        first + jaxsem.count(parts)


@settings(max_examples=10)
@given(documents=documents_drawn, words=st.permutations([*WORDS[1:], "never"]))
def test_given_words_keep_their_order(documents, words):
    counts = jaxsem.count(documents, vocab=words)
    assert list(counts.words) == list((counts + counts).words) == words
    assert counts.frequencies.tolist() == [
        sum(document.count(word) for document in documents) for word in words
    ]
    assert np.array_equal(counts.matrix.toarray(), reference.count(documents, words, 5))


def test_any_form_of_vocabulary_has_a_settled_order(tmp_path):
    corpus, words = ["a b b c c c"], ("b", "a", "c")
    jaxsem.count(corpus, vocab=words, out=tmp_path / "c.npz")
    (tmp_path / "words").write_text("B\na\nb\nc\n")
    for vocab in (np.array(words), dict.fromkeys(words).keys(), tmp_path / "c.npz", tmp_path / "words"):
        assert jaxsem.count(corpus, vocab=vocab).words == words
    assert jaxsem.count(corpus, vocab={*words, "A"}).words == ("a", "b", "c")
    assert (jaxsem.count(corpus, vocab=words) + jaxsem.count(corpus)).words == ("c", "b", "a")
    with pytest.raises(jaxsem.JaxsemError, match="'a' and 'A', which count as one word"):
        jaxsem.count(corpus, vocab=["a", "A", "b"])


def test_the_file_opens_in_scipy_and_keeps_large_counts(tmp_path):
    matrix = np.array([[2, 2**40 + 1], [2**40 + 1, 0]])
    jaxsem.Counts(matrix, ["=a", "мир"], settings={"window": 3}).save(tmp_path / "c.npz")
    loaded = jaxsem.Counts.load(tmp_path / "c.npz")
    assert np.array_equal(sparse.load_npz(tmp_path / "c.npz").toarray(), matrix)
    assert np.array_equal(loaded.matrix.toarray(), matrix) and loaded.settings == {"window": 3}
    assert (
        np.load(tmp_path / "c.npz", allow_pickle=False)["words"].tolist()
        == list(loaded.words)
        == ["=a", "мир"]
    )
    assert_allclose(loaded.log_ratio([0], [1]), np.log(reference.ratio_of(matrix)[0, 1]))


@pytest.mark.parametrize(
    "build, message",
    [
        (lambda: jaxsem.count([]), "empty"),
        (lambda: jaxsem.count(["1 2 3"]), "no words"),
        (lambda: jaxsem.count(["a", "b"]), "no two words"),
        (lambda: jaxsem.count(["a b", ["c"]]), "all strings"),
        (lambda: jaxsem.count([[1, 2]]), "must be strings"),
        (lambda: jaxsem.count([__file__]), "pathlib.Path"),
        (lambda: jaxsem.count(["a b"], window=0), "window"),
        (lambda: jaxsem.count(["a b"], window=1001), "from 1 to 1,000"),
        (lambda: jaxsem.count(["a" * 3_000_000]), "without a space"),
        (lambda: jaxsem.Counts([[0, 1], [2, 0]]), "symmetric"),
        (lambda: jaxsem.Counts([[0, -1], [-1, 0]]), "not negative"),
        (lambda: jaxsem.Counts([[0, 1], [1, 0]], ["a", "a"]), "twice"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises(jaxsem.JaxsemError, match=message):
        build()
