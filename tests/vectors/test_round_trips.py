"""Random words and vectors in each format are read back exactly, or refused where that is ambiguous."""

import csv
import io
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxsem

PIECES = st.text("abcé1209.,;:-_/#'\"|мир猫ه\u00a0\u0085", min_size=1, max_size=6) | st.sampled_from(
    ["66", "1.5", "nan", "1e5", "word", "1,000", "-0"]
)
WORDS = st.lists(PIECES, min_size=1, max_size=3).map(" ".join)


@st.composite
def tables(draw):
    """As in any real vocabulary, some of the words are plain."""
    words = draw(st.lists(WORDS, min_size=1, max_size=8, unique=True))
    words = draw(st.permutations([*words, "the", "king"]))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    return words, rng.standard_normal((len(words), draw(st.integers(2, 6)))).astype(np.float32)


def lines(words, vectors, after_word=" ", between=" "):
    return "".join(
        f"{word}{after_word}{between.join(map(str, row))}\n" for word, row in zip(words, vectors, strict=True)
    )


def as_csv(words, vectors, separator=",", header=None, index=False, point="."):
    writer = csv.writer(text := io.StringIO(), delimiter=separator)
    if header:
        writer.writerow([""] * index + [header, *range(vectors.shape[1])])
    for number, (word, row) in enumerate(zip(words, vectors, strict=True)):
        writer.writerow([number] * index + [word, *(str(value).replace(".", point) for value in row)])
    return text.getvalue().encode()


def header(vectors):
    return b"%d %d\n" % vectors.shape


def binary(words, vectors, end):
    return header(vectors) + b"".join(
        w.encode() + b" " + v.tobytes() + end for w, v in zip(words, vectors, strict=True)
    )


def ends_in_a_number(word):
    return re.search(r" (-?(\d+([.,]\d*)?|\.\d+)|1e5|nan)$", word)


# Each format's writer, and the words that it cannot hold without doubt.
FORMATS = {
    "word2vec": (lambda w, v: header(v) + lines(w, v).encode(), None),
    "glove": (lambda w, v: lines(w, v).encode(), ends_in_a_number),
    "tabs": (lambda w, v: lines(w, v, "\t", "\t").encode(), None),
    "a tab, then spaces": (lambda w, v: lines(w, v, "\t").encode("utf-16"), None),
    "a header and tabs": (lambda w, v: header(v) + lines(w, v, "\t", "\t").encode(), None),
    "csv": (as_csv, None),
    "pandas": (lambda w, v: as_csv(w, v, header="word"), None),
    "pandas with an index": (lambda w, v: as_csv(w, v, header="token", index=True), None),
    "semicolons and decimal commas": (lambda w, v: as_csv(w, v, ";", "word", point=","), None),
    "binary": (lambda w, v: binary(w, v, b"\n"), re.compile(" ").search),
    "binary without newlines": (lambda w, v: binary(w, v, b""), re.compile(" ").search),
    "npz": (None, None),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=150)
@given(table=tables())
def test_a_file_is_never_misread(name, table, tmp_path):
    (words, vectors), (write, is_ambiguous), path = table, FORMATS[name], tmp_path / "vectors.npz"
    path.write_bytes(write(words, vectors)) if write else jaxsem.WordVectors(words, vectors).save(path)
    try:
        loaded = jaxsem.WordVectors.load(path)
    except jaxsem.JaxsemError:
        assert is_ambiguous and any(map(is_ambiguous, words))
    else:
        assert list(loaded.words) == words and np.array_equal(loaded.embedding.vectors, vectors)


@pytest.mark.parametrize(
    "content, words",
    [
        (",0,1\nman,0.5,1.5\nking,1.5,2.5\n", ("man", "king")),
        ('"","V1","V2"\n"man",0.5,1.5\n"king",1.5,2.5\n', ("man", "king")),
        ("0 1\nman 0.5 1.5\nking 1.5 2.5\n".replace("0 1", "word 0 1"), ("man", "king")),
        ("\tword\t0\t1\n4\tman\t0.5\t1.5\n9\tking\t1.5\t2.5\n", ("man", "king")),
        ("word,0.0,1.0\nman,0.5,1.5\nking,1.5,2.5\n", ("man", "king")),
        ("word,,y\nman,0.5,1.5\nking,1.5,2.5\n", ("man", "king")),
        ("man\t0.5,1.5\nking\t1.5,2.5\n", ("man", "king")),
        ("7 0.5 1.5\n8 1.5 2.5\n", ("7", "8")),
    ],
)
def test_tables_with_a_header_or_an_index(content, words, tmp_path):
    (tmp_path / "v").write_text(content)
    loaded = jaxsem.WordVectors.load(tmp_path / "v")
    assert loaded.words == words and loaded.embedding.vectors.tolist() == [[0.5, 1.5], [1.5, 2.5]]


@pytest.mark.parametrize(
    "content, cause",
    [
        ("2 2\nman 0.5 1.5 2.5\nking 1.5 2.5 3.5\n", "more numbers than its header's 2"),
        ("man 812 0.5 1.5\nking 77 1.5 2.5\n", "a whole number after each word"),
        (
            "man,noun,0.5,1.5\nking,noun,1.5,2.5\n",
            r"no vector file. Its columns are 1 \('man'\), 2 \('noun'\)",
        ),
        ("0.5,1.5,2.5\n1.5,2.5,3.5\n", "no column of words"),
    ],
)
def test_tables_that_could_be_misread_are_refused(content, cause, tmp_path):
    (tmp_path / "v").write_text(content)
    with pytest.raises(jaxsem.JaxsemError, match=cause):
        jaxsem.WordVectors.load(tmp_path / "v")


@given(order=st.permutations(["id", "token", "x", "y"]), separator=st.sampled_from("\t,;|"))
def test_the_column_of_words_may_stand_anywhere(order, separator, tmp_path):
    columns = {
        "id": [7, 3, 5],
        "token": ["42", "new york", "1.5"],
        "x": [0.5, -1.5, 2.5],
        "y": [3.5, 4.5, 1e-3],
    }
    rows = [order, *zip(*(columns[name] for name in order), strict=True)]
    (tmp_path / "v").write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))
    loaded, expected = (
        jaxsem.WordVectors.load(tmp_path / "v"),
        [columns[name] for name in order if name in "xy"],
    )
    assert list(loaded.words) == columns["token"]
    assert np.array_equal(loaded.embedding.vectors, np.array(expected, np.float32).T)
