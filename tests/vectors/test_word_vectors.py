import gzip
import pickle

import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.test.utils import datapath

import jaxsem

WORDS = ["the", "café", "a\u00a0b", "x\u0085y", "42"]
VECTORS = np.random.default_rng(0).standard_normal((5, 3)).astype(np.float32)
BODY = "".join(f"{word} {' '.join(map(str, row))}\n" for word, row in zip(WORDS, VECTORS, strict=True))
RECORDS = [word.encode() + b" " + row.tobytes() for word, row in zip(WORDS, VECTORS, strict=True)]
FORMS = {
    "word2vec": f"5 3\n{BODY}".encode(),
    "glove": BODY.encode(),
    "crlf and bom": f"5 3\n{BODY}".replace("\n", " \r\n\r\n").encode("utf-8-sig"),
    "tabs": BODY.replace(" ", "\t").encode("utf-16"),
    "utf-32": BODY.encode("utf-32"),
    "csv with a title": f"word,x,y,z\n{BODY}".replace(" ", ",").encode(),
    "binary": b"5 3\n" + b"\n".join(RECORDS) + b"\n",
    "binary without newlines": gzip.compress(b"5 3\n" + b"".join(RECORDS)),
}


def load(content, tmp_path, **options):
    (tmp_path / "vectors").write_bytes(content)
    return jaxsem.WordVectors.load(tmp_path / "vectors", **options)


@pytest.mark.parametrize("form", FORMS)
def test_the_content_tells_the_format(form, tmp_path):
    loaded = load(FORMS[form], tmp_path)
    assert list(loaded.words) == WORDS and np.array_equal(loaded.embedding.vectors, VECTORS)
    assert list(load(FORMS[form], tmp_path, restrict=2).words) == WORDS[:2]


@pytest.mark.parametrize("name", ["v.txt", "v.bin"])
def test_gensim_opens_our_files(name, tmp_path):
    jaxsem.WordVectors(WORDS, VECTORS).save(tmp_path / name)
    theirs = KeyedVectors.load_word2vec_format(tmp_path / name, binary=name == "v.bin")
    assert theirs.index_to_key == WORDS and np.array_equal(theirs.vectors, VECTORS)


@pytest.mark.parametrize(
    "name, options",
    [
        ("euclidean_vectors.bin", {"binary": True}),
        ("poincare_vectors.bin", {"binary": True}),
        ("high_precision.kv.bin", {"binary": True}),
        ("high_precision.kv.txt", {}),
        ("word2vec_pre_kv_c", {}),
        ("lee_fasttext.vec", {}),
        ("crime-and-punishment.vec", {}),
        ("toy-model.vec", {}),
        ("pang_lee_polarity_fasttext.vec", {"encoding": "latin-1"}),
        ("test_glove.txt", {"no_header": True}),
    ],
)
def test_we_open_gensims_files(name, options):
    ours = jaxsem.WordVectors.load(datapath(name), encoding=options.get("encoding"))
    theirs = KeyedVectors.load_word2vec_format(datapath(name), **options)
    assert list(ours.words) == theirs.index_to_key and np.array_equal(ours.embedding.vectors, theirs.vectors)


def test_npz_keeps_everything_and_a_word_with_a_space_goes_only_there(tmp_path):
    vectors = jaxsem.WordVectors(
        ["new york", *WORDS[1:]], jaxsem.Embedding(VECTORS, -VECTORS, VECTORS[:, 0]), {"a": 1}
    )
    with pytest.raises(jaxsem.JaxsemError, match="new york"):
        vectors.save(tmp_path / "v.txt")
    assert not list(tmp_path.iterdir())
    vectors.save(tmp_path / "v.npz")
    loaded = jaxsem.WordVectors.load(tmp_path / "v.npz")
    assert (loaded.words, loaded.settings, loaded.embedding.context_bias) == (vectors.words, {"a": 1}, None)
    assert np.array_equal(loaded.embedding.context, -VECTORS) and np.array_equal(
        loaded.embedding.bias, VECTORS[:, 0]
    )


def test_gloves_extra_row_is_allowed(tmp_path):
    assert load(f"5 3\n{BODY}<unk> 0 0 0\n".encode(), tmp_path).words[-1] == "<unk>"


BAD = {
    "line 6: expected a word and 3 numbers": f"{BODY}short 1 2\n".encode(),
    "line 6: .* NaN": f"{BODY}bad 1 nan 3\n".encode(),
    "promises 6 vectors, and it holds 5": f"6 3\n{BODY}".encode(),
    "more than the file could hold": f"99999999999 3\n{BODY}".encode(),
    "by its header": gzip.compress(f"99999999999999 3\n{BODY}".encode()),
    "record 5 is cut short": FORMS["binary"][:-5],
    "record 2: .* cannot be decoded": FORMS["binary"].replace("é".encode(), b"\xe9s"),
    "a pickle": pickle.dumps({"a": 1}),
    "fastText": b"\xba\x16\x4f\x2f" + bytes(100),
    "past the limit": b"a" + b" 1" * 3_000_000,
    "no vector file": b"just some words\n",
}


@pytest.mark.parametrize("message", BAD)
def test_faults_are_named(message, tmp_path):
    with pytest.raises(jaxsem.JaxsemError, match=message):
        load(BAD[message], tmp_path)
