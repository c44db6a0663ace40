import itertools

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import spatial, stats

import jaxsem
from jaxsem.scoring.cspmi import WordPairs, by_distance, by_family, by_frequency
from tests import planted, reference
from tests.released.cases import FIXTURES

STRENGTHS = np.linspace(0.9, 0.2, 8)


@pytest.mark.slow
def test_in_the_even_model_cspmi_is_squared_distance():
    result = jaxsem.cspmi(strengths=STRENGTHS[::2], words=[0, 1, 2, 3], progress=False).sel(bound="estimate")
    assert_allclose([result["distance_lambda"], result["distance_r"]], 1)
    assert_allclose(result["distance_alpha"], 2 * np.log1p(STRENGTHS[::2]).sum() - np.log(256))
    assert result["cspmi_variance"].max() < 1e-20
    checks = result["four_words"].to_series()
    assert checks[["gap_within_pairs", "gap_across_pairs", "coplanarity", "ratio_rms_log_gap"]].max() < 1e-12


@pytest.mark.slow
def test_asymmetry_keeps_analogies_exact_while_cspmi_varies():
    result = jaxsem.cspmi(strengths=STRENGTHS, asymmetry=STRENGTHS[::-1], words=[0, 1, 2, 7], progress=False)
    result = result.sel(bound="estimate")
    assert (result["accuracy"] == 1).all()
    assert_allclose([result["distance_r"], result["cspmi_variance"][0] ** 0.5], [0.85, 0.99], atol=0.01)
    assert result["four_words"].sel(check=["coplanarity", "ratio_rms_log_gap"]).min() > 0.01


def test_counts_against_numpy_with_a_pair_that_never_occurs(text):
    rows, words = reference.questions(4), text.counts.words
    left, right = np.array([words.index(word) for word in planted.WORDS])[
        rows[rows[:, 4] == 0, :4].reshape(-1, 2)
    ].T
    cells = text.counts.matrix.toarray()
    cells[left[0], right[0]] = cells[right[0], left[0]] = 0
    vectors = np.random.default_rng(0).standard_normal((16, 3))
    shuffled = jaxsem.WordVectors(["extra", *words[::-1]], np.vstack([np.ones(3), vectors[::-1]]))
    result = jaxsem.cspmi(jaxsem.Counts(cells, words), text.questions, vectors=shuffled, progress=False)
    with np.errstate(divide="ignore"):
        shifted = np.log(reference.ratio_of(cells) * cells / cells.sum())
    family, known = result.sel(family="family-0", bound="estimate"), shifted[left[1:], right[1:]]
    assert_allclose([family["cspmi_mean"], family["cspmi_variance"]], [known.mean(), known.var(ddof=1)])
    assert (family["pairs"], family["missing_pairs"]) == (7, 1)
    x, y = np.nonzero(np.triu(cells, 1))
    line = stats.linregress(((vectors[x] - vectors[y]) ** 2).sum(1), -shifted[x, y])
    ours = [family[f"distance_{name}"] for name in ("lambda", "alpha", "r")]
    assert_allclose(ours, [line.slope, -line.intercept, line.rvalue], rtol=1e-4)
    assert result["frequency_questions"].sum() == 24 and result["frequency_least"][0] == 0


def text_of(rng, families, size):
    """Counts, questions and vectors, in which families, pairs and words each have a scatter of their own."""
    words = np.arange(2 * families * size).reshape(families, size, 2)
    scatter = rng.uniform(0.3, 1, (families, 1))
    # A pair that occurs seldom has a poorer offset, and so has a family whose pairs vary much.
    own = rng.standard_normal((families, size))
    first = rng.standard_normal((families, size, 8))
    offset = rng.standard_normal((families, 1, 8))
    miss = (scatter * np.exp(-0.7 - 0.3 * own))[..., None] * rng.standard_normal(first.shape)
    vectors = np.stack([first, first + 2 * offset / np.linalg.norm(offset, axis=2, keepdims=True) + miss], 2)
    vectors = vectors.reshape(-1, 8)
    logs = -0.1 * (vectors**2).sum(1) + 0.3 * rng.standard_normal(words.size)
    cells = np.triu(np.exp(logs[:, None] + logs), 1)
    cells[words[..., 0], words[..., 1]] = np.exp(scatter * own - 2)
    # Each word meets itself so often that all are equally frequent.
    cells += cells.T
    cells += np.diag(2 * words.size - cells.sum(1))
    names, couples = words.astype(str), list(itertools.permutations(range(size), 2))
    questions = {
        f"f{n}": pair_words[np.array(couples)].reshape(-1, 4).tolist() for n, pair_words in enumerate(names)
    }
    return jaxsem.Counts(cells), questions, jaxsem.WordVectors(names.ravel(), vectors), scatter[:, 0]


def test_the_accuracy_has_the_interval_of_evaluate():
    counts, questions, vectors, _ = text_of(np.random.default_rng(0), 10, 10)
    ours = jaxsem.cspmi(counts, questions, vectors=vectors, progress=False)["accuracy"]
    theirs = jaxsem.evaluate(vectors, questions, progress=False)
    assert_allclose(ours.T, theirs[["accuracy", "accuracy_low", "accuracy_high"]].to_dataarray(), atol=1e-6)


def coverage(values, truth):
    _, low, high = values.transpose("bound", ...)
    return float(((low <= truth) & (truth <= high)).mean())


@pytest.mark.slow
def test_every_interval_covers_the_truth():
    """Where the truth is not planted, the mean over all runs stands for it."""
    rng, runs = np.random.default_rng(0), []
    for _ in range(100):
        counts, questions, vectors, scatter = text_of(rng, 10, 10)
        result = jaxsem.cspmi(counts, questions, vectors=vectors, sample=2000, progress=False)
        runs.append(result.drop_dims("pair").assign(planted=("family", 4 * scatter**2)))
    runs = xr.concat(runs, "run")
    means = runs.sel(bound="estimate", drop=True).mean("run")
    truths = {name: means[name] for name in ("variance_accuracy_r", "frequency_accuracy")}
    truths |= {f"distance_{name}": means[f"distance_{name}"] for name in ("lambda", "alpha", "r")}
    # Each of the 200 words has 400 counts, so a cell c has M = c/2 and P = c/80,000.
    truths |= {"pmi_mean": -2 - np.log(2), "cspmi_mean": -4 - np.log(160_000)}
    truths["cspmi_variance"] = runs["planted"]
    # A family's true accuracy depends on its scatter.
    scatter, accuracy = runs["planted"].values ** 0.5, runs["accuracy"].values[..., 0]
    curve = np.polynomial.Polynomial.fit(scatter.ravel(), accuracy.ravel(), 2)
    truths["accuracy"] = runs["planted"].copy(data=curve(scatter))
    covered = {name: coverage(runs[name], truth) for name, truth in truths.items()}
    assert min(covered.values()) >= 0.9, covered


@pytest.mark.slow
def test_on_a_model_the_intervals_cover_the_mean_over_the_noise():
    """`cspmi` would compile each draw anew, so these are NumPy's."""
    rng, rows, runs = np.random.default_rng(0), reference.questions(6), []
    corners = np.vstack([rows[:, :4], rows[:, [0, 2, 1, 3]]])
    family = np.array(np.triu_indices(6, 1))[:, rows[:, 4]].ravel()
    asked = jaxsem.Questions(corners[:, :3], corners[:, 3], family)
    clean = np.log(reference.binary_ratio(STRENGTHS[:6]))
    for seed in range(50):
        noise = np.triu(rng.normal(0, 0.6, clean.shape))
        vectors = reference.embed(noisy := clean + noise + np.triu(noise, 1).T)[:, :12]
        a, b, c, _ = vectors[corners.T]
        credit = 1.0 * (spatial.distance.cdist(b - a + c, vectors).argmin(1) == corners[:, 3])
        pairs = WordPairs(jaxsem.Counts(np.exp(noisy)))
        parts = [
            by_family(list("123456"), asked, pairs, corners, credit, is_model=True),
            by_frequency(pairs, corners, credit, is_model=True),
            by_distance(pairs, np.arange(64), vectors, 2016, seed),
        ]
        runs.append(xr.merge(parts))
    runs = xr.concat(runs, "run")
    assert 0.2 < runs["accuracy"][..., 0].mean() < 0.9
    # All families have the same words, so their correlation has no interval.
    assert runs["variance_accuracy_r"][:, 1:].isnull().all()
    covered = {
        name: coverage(values, values.isel(bound=0).mean("run"))
        for name, values in runs.drop_vars("variance_accuracy_r").items()
        if "bound" in values.dims
    }
    assert len(covered) == 8 and min(covered.values()) >= 0.9, covered


def test_families_that_share_their_pairs_count_as_one():
    counts, questions, vectors, _ = text_of(np.random.default_rng(0), 10, 10)
    copies = questions | {f"{name} again": rows for name, rows in questions.items()}
    once, twice = (
        jaxsem.cspmi(counts, source, vectors=vectors, progress=False) for source in (questions, copies)
    )
    assert once["independent_families"] == twice["independent_families"] == 10
    assert_allclose(twice["variance_accuracy_r"], once["variance_accuracy_r"], atol=0.01)


@pytest.mark.parametrize("option", [{"dim": 0}, {"target": "pmi"}, {"realizations": 1}, {"float64": True}])
def test_what_could_have_no_effect_is_no_option(option):
    with pytest.raises(jaxsem.JaxsemError, match="Unknown option|at least 1"):
        jaxsem.cspmi(attributes=3, **option)


def test_a_dimension_between_equal_eigenvalues_is_refused():
    with pytest.raises(jaxsem.JaxsemError, match="Eigenvalues 2 and 3 are equal"):
        jaxsem.cspmi(strengths=[0.9, 0.5, 0.5, 0.2], dim=2, progress=False)


def test_a_stored_result_is_shown_without_intervals_over_questions(capsys):
    old = jaxsem.load_result(FIXTURES / "cee305d" / "cspmi")
    jaxsem.report(old)
    printed = capsys.readouterr().out
    assert f"r = {old['distance_r'][0]:.3f}" in printed and "[" not in printed
    assert "[" not in jaxsem.plot(old, "distance").get_title()
    assert jaxsem.table(old).filter(regex="_(low|high)$").isna().all(axis=None)
