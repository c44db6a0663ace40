from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxsem
from tests import reference

DAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
HELPERS = [f"h{n}" for n in range(21)]
geometry = partial(jaxsem.geometry, concept="weekdays", shuffles=100, modes=2, progress=False)
COMPARED = ["overlap", "correlation", "reach", "concept_p_value"]


def pairs_on_a_circle(helpers_know):
    """Words are likelier together the nearer their angles are. The helpers may have no angle."""
    angles = np.concatenate([np.arange(7) / 7, np.arange(21) / 21]) * 2 * np.pi
    has_angle = np.repeat([1, helpers_know], [7, 21])
    joint = np.exp(1.5 * np.cos(angles[:, None] - angles) * np.outer(has_angle, has_angle)).ravel()
    cells = np.random.default_rng(0).choice(len(joint), 20_000, p=joint / joint.sum())
    return np.array(DAYS + HELPERS)[np.column_stack(np.divmod(cells, 28))].tolist()


CORPUS = pairs_on_a_circle(True)


def test_each_set_has_the_shape_of_its_own_counts(capsys, tmp_path):
    result = geometry(CORPUS, tokens="20000,all", realizations=3, seed=4, out=tmp_path)
    for realization in range(2):
        expected = geometry(jaxsem.count(CORPUS, part=(realization, 2), seed=4), seed=4)
        for name in COMPARED:
            assert_allclose(result[name].sel(tokens=20000, realization=realization), expected[name])
    assert result["correlation"].count("realization").values.tolist() == [[2], [1]]
    assert result["is_cycle"].sel(realization=2).isnull().all()
    jaxsem.report(jaxsem.load_result(tmp_path))
    assert "disjoint random sets of documents" in capsys.readouterr().out
    assert {path.name for path in tmp_path.glob("*.png")} == {"weekdays.png", "tokens.png"}


def test_counts_are_thinned(capsys):
    result = geometry(jaxsem.count(CORPUS), tokens=10000)
    assert len(np.unique(result["correlation"])) == 4 and (result["correlation"] > 0.8).all()
    jaxsem.report(result)
    assert "keep each pair independently" in capsys.readouterr().out


@pytest.mark.parametrize("prune_within", [False, True])
def test_spectral_inner_products_agree_with_numpy(prune_within):
    counts = jaxsem.count(CORPUS, vocab=DAYS + HELPERS)
    cells = counts.matrix.toarray().astype(float)
    if prune_within:
        cells[:7, :7] = 0
    ratio = reference.ratio_of(cells)
    vectors = reference.embed(2 * (ratio - 1) / (ratio + 1))[:, :5]
    expected = geometry(jaxsem.WordVectors(counts.words, vectors))
    result = geometry(counts, dim=5, prune_within=prune_within)
    for name in (*COMPARED, "likeness"):
        assert_allclose(result[name], expected[name], atol=1e-4)


def test_a_cycle_survives_pruning_only_if_other_words_carry_it():
    assert geometry(CORPUS, prune_within=True, dim=4)["correlation"] > 0.95
    alone = pairs_on_a_circle(False)
    assert geometry(alone, dim=4)["correlation"] > 0.95
    assert geometry(alone, prune_within=True, dim=4)["concept_p_value"] > 0.01


def test_a_word_that_a_set_lacks_is_named():
    corpus = [pair for pair in CORPUS if "friday" not in pair][:9999] + [["friday", "h1"]]
    with pytest.warns(UserWarning, match="A set of 10,000 tokens lacks Friday"):
        result = geometry(corpus, tokens=10000, realizations=2)
    assert sorted(result["missing"].values.ravel()) == ["", "Friday"]


@pytest.mark.parametrize(
    "options, message",
    [({"tokens": 1e9}, "cannot give"), ({"realizations": 2}, "without tokens"), ({"dim": 29}, "Lower --dim")],
)
def test_what_a_corpus_cannot_give_is_refused(options, message):
    with pytest.raises(jaxsem.JaxsemError, match=message):
        geometry(CORPUS, **options)


@pytest.mark.parametrize("option", [{"tokens": 10}, {"prune_within": True}, {"dim": 2}])
def test_vectors_take_none_of_these_options(option):
    with pytest.raises(jaxsem.JaxsemError, match="has no effect on vectors"):
        geometry(jaxsem.WordVectors(DAYS, np.eye(7)), **option)
