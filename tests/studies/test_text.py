from functools import partial

import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.test.utils import datapath
from numpy.testing import assert_allclose

import jaxsem
from tests import planted, reference

ROWS = reference.questions(4)
analyze = partial(jaxsem.analyze, progress=False, dims="3,4,9")


def in_model_order(counts):
    order = [counts.words.index(word) for word in planted.WORDS]
    return counts.matrix.toarray()[order][:, order].astype(float)


def correct_by_family(matrix, protocol):
    vectors = reference.embed(matrix)
    return np.array(
        [np.bincount(ROWS[:, 4], reference.credits(vectors[:, :k], ROWS, protocol)) for k in (3, 4, 9)]
    )


@pytest.mark.parametrize("protocol", ["cosadd", "nearest"])
def test_analyze_agrees_with_numpy(protocol, text):
    result, ratio = (
        analyze(text.corpus, text.questions, protocol=protocol),
        reference.ratio_of(in_model_order(text.counts)),
    )
    for target, matrix in (("ratio", ratio), ("pmi", np.log(ratio + 0.01))):
        assert_allclose(result["eigenvalues"].sel(target=target), reference.eigh(matrix)[0][:9], atol=1e-4)
        assert_allclose(result["correct"].sel(target=target)[:, :6], correct_by_family(matrix, protocol))
    assert result["answered"].values.tolist() == [4] * 6 + [0] and result["total"].sum() == 25
    assert ("echoed" in result) == (protocol == "nearest")
    ends = result["extreme_words"].sel(target="pmi", mode=1).values[:, :8]
    assert sorted("".join({word[0] for word in end}) for end in ends) == ["m", "p"]


@pytest.mark.parametrize("how, to", [("each", "zero"), ("all", "zero"), ("each", "independent")])
def test_pruning_removes_a_familys_pairs_before_scoring_it(how, to, text):
    result = analyze(
        text.counts, text.questions, target="pmi", protocol="nearest", prune_family=how, prune_to=to
    )
    for family in range(6):
        left, right = ROWS[(ROWS[:, 4] == family) | (how == "all"), :4].reshape(-1, 2).T
        cells = in_model_order(text.counts)
        cells = cells if to == "zero" else reference.ratio_of(cells)
        cells[left, right] = cells[right, left] = to != "zero"
        ratio = reference.ratio_of(cells) if to == "zero" else cells
        assert_allclose(
            result["correct_pruned"][0, :, family],
            correct_by_family(np.log(ratio + 0.01), "nearest")[:, family],
        )


@pytest.mark.parametrize("method", ["spectral", "l2", "sgns", "glove"])
def test_each_method_finds_the_planted_analogies(method, text, tmp_path):
    vectors = jaxsem.embed(text.corpus, method=method, dim=4, out=tmp_path / "v.npz", progress=False)
    assert jaxsem.evaluate(tmp_path / "v.npz", text.questions)["correct"].sum() == 24
    assert vectors.settings["counting"]["weighting"] == (
        "harmonic" if method in ("sgns", "glove") else "even"
    )


def test_a_nan_loss_writes_no_vectors(text, tmp_path):
    with pytest.raises(jaxsem.JaxsemError, match="NaN"):
        jaxsem.embed(text.npz, method="l2", dim=4, optimizer="sgd", learning_rate=99, out=tmp_path / "v.txt")
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def peer():
    """Noisy vectors for Google's questions, with some words in two letter cases."""
    rng, vectors = np.random.default_rng(0), planted.google_vectors()
    vectors |= {word.upper(): vectors[word] + 0.3 * rng.standard_normal(12) for word in list(vectors)[::5]}
    words = rng.permutation(list(vectors)).tolist()
    keyed = KeyedVectors(12)
    keyed.add_vectors(words, [vectors[word] for word in words])
    return keyed


def test_the_evaluators_agree_on_every_question(peer):
    ours = jaxsem.WordVectors(peer.index_to_key, peer.vectors)
    _, sections = peer.evaluate_word_analogies(datapath("questions-words.txt"), restrict_vocab=800)
    result = jaxsem.evaluate(ours, datapath("questions-words.txt"), restrict=800)
    assert result["answered"].values.tolist() == [
        len(s["correct"]) + len(s["incorrect"]) for s in sections[:-1]
    ]
    # gensim reports its questions in capitals, and has taken each word's first spelling.
    first = {word.upper(): word for word in reversed(peer.index_to_key[:800])}
    by_verdict = {
        name: [list(map(first.get, row)) for row in sections[-1][name]] for name in ("correct", "incorrect")
    }
    right, wrong = jaxsem.evaluate(ours, by_verdict, restrict=800)["correct"].values
    # A tie, which gensim breaks and we share, would leave half a question on either side.
    assert (
        len(by_verdict["correct"]) - 0.5 <= right
        and wrong <= 0.5
        and 1000 < right < result["answered"].sum() - 1000
    )


@pytest.mark.parametrize("protocol, method", [("cosadd", "most_similar"), ("cosmul", "most_similar_cosmul")])
def test_query_agrees_with_gensim(protocol, method, peer):
    vectors = jaxsem.WordVectors(peer.index_to_key, peer.vectors)
    ours = jaxsem.query(vectors, "man", "king", "woman", protocol=protocol, top=3, fold_case=False)
    theirs = getattr(peer, method)(["king", "woman"], ["man"], topn=3)
    assert [word for word, _ in ours] == [word for word, _ in theirs]
    assert_allclose([value for _, value in ours], [value for _, value in theirs], rtol=0.02)
