import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxsem

# Each document has a word of its own, so the frequencies of a part say which documents it holds.
DOCUMENTS = [[f"d{n}", *np.random.default_rng(n).choice(list("abcdef"), n % 17).tolist()] for n in range(120)]


def held(counts):
    return [document for document in DOCUMENTS if counts.frequencies[counts.words.index(document[0])]]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(2, 7), st.integers(0, 99), st.integers(1, 4), st.sampled_from(["even", "harmonic"]))
def test_parts_are_sets_of_documents_that_add_up_to_the_corpus(count, seed, window, weighting):
    counting = {"window": window, "weighting": weighting}
    whole = jaxsem.count(DOCUMENTS, **counting)
    parts = [jaxsem.count(DOCUMENTS, part=(index, count), seed=seed, **counting) for index in range(count)]
    assert sorted(document for part in parts for document in held(part)) == sorted(DOCUMENTS)
    for part in parts:
        direct = jaxsem.count(held(part), vocab=whole.words, **counting)
        assert part.words == whole.words and part.settings["tokens"] == sum(map(len, held(part)))
        assert abs(part.settings["tokens"] - whole.settings["tokens"] / count) <= 17
        np.testing.assert_array_equal(part.frequencies, direct.frequencies)
        np.testing.assert_allclose(part.matrix.toarray(), direct.matrix.toarray())
    added = sum(parts[1:], parts[0])
    np.testing.assert_allclose(added.matrix.toarray(), whole.matrix.toarray())
    assert added.settings == whole.settings


def test_a_part_follows_its_seed_and_not_the_size_of_a_batch(monkeypatch):
    first = jaxsem.count(DOCUMENTS, part="1/3", seed=5)
    assert held(first) != held(jaxsem.count(DOCUMENTS, part="1/3", seed=6))
    monkeypatch.setattr("jaxsem.text.windows.BATCH_PAIRS", 35)
    monkeypatch.setattr("jaxsem.text.documents.SCAN_PIECES", 11)
    assert jaxsem.count(DOCUMENTS, part="1/3", seed=5).fingerprint() == first.fingerprint()


def test_the_command_says_which_part_it_counted(cli, text):
    assert "part 1 of 4, by the seed 3" in cli(f"count {text.corpus} --part 1/4 --seed 3").out
    assert jaxsem.Counts.load("counts.npz").settings["tokens"] == 20_000


@pytest.mark.parametrize(
    "corpus, options, message",
    [
        (["one long document"], {"part": "0/2"}, "single document"),
        (["a b", "c d"], {"part": "0/9"}, "holds none of the corpus's 2 documents"),
        (["a b", "c d"], {"part": "2/2"}, "from 0 to 1"),
        (["a b", "c d"], {"seed": 1}, "seed has no effect without part"),
        (jaxsem.Counts([[2, 1], [1, 2]]), {"part": "0/2"}, "part applies to text"),
    ],
)
def test_a_part_that_cannot_be_had_is_refused(corpus, options, message):
    with pytest.raises(jaxsem.JaxsemError, match=message):
        jaxsem.count(corpus, **options)
