"""The limits on studies that docs/limits.md states. Those on files are in files/test_damage_and_limits.py."""

from functools import partial

import numpy as np
import pytest
from scipy import sparse

import jaxsem

planned = partial(jaxsem.sweep, dry_run=True, progress=False, target="pmi", realizations=1)
REFUSED = {
    "4,194,304": lambda: planned(attributes=23, noise=0, dims=2),
    "2,048": lambda: planned(factors="binary,cycle:2049"),
    "GB of memory": lambda: planned(attributes=18, noise=1, dims="all"),
    "banded": lambda: planned(attributes=4, noise=1, dims=16, solver="banded"),
    "2,048 words": lambda: jaxsem.compare(attributes=12),
    "32,000|24,000": lambda: jaxsem.eigenpairs(sparse.eye_array(32_001), 2, solver="eigh"),
    "1,000,000,000,000,000": lambda: planned(pairs=2e15),
    "100,000": lambda: planned(noise="0..400", pairs=1e6, vary={"zipf": "0..400"}),
    r"below 2\^31": lambda: planned(realizations=2**20, noise_seeds=2**11),
    "from 3 to 11": lambda: jaxsem.bench(attributes=12),
    "from 3 to 12": lambda: jaxsem.bench(attributes=13, check=True),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_study_past_a_limit_is_refused(message):
    with pytest.raises(jaxsem.JaxsemError, match=message):
        REFUSED[message]()


def test_too_many_rated_pairs_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxsem.io.rating_files.MAX_QUESTIONS", 2)
    (tmp_path / "rated").write_text("a b 1\n" * 3)
    vectors = jaxsem.WordVectors(list("abcd"), np.eye(4))
    with pytest.raises(jaxsem.JaxsemError, match="limit of 2 pairs"):
        jaxsem.evaluate(vectors, {"f": [list("abcd")]}, similarity=tmp_path / "rated")


def test_too_many_counts_for_training_are_refused(text, monkeypatch):
    monkeypatch.setattr("jaxsem.studies.embed.DENSE_WORDS", 8)
    monkeypatch.setattr("jaxsem.studies.embed.MAX_CELLS", 100)
    with pytest.raises(jaxsem.JaxsemError, match="non-zero"):
        jaxsem.embed(text.counts, method="sgns", dim=2, steps=1, progress=False)


def test_neighbours_and_fits_take_only_the_first_words(monkeypatch):
    monkeypatch.setattr("jaxsem.studies.align.NEIGHBOURHOOD", 10)
    monkeypatch.setattr("jaxsem.studies.attributes.MOST_FITTED_PAIRS", 4)
    cells = np.random.default_rng(0).poisson(9, (30, 30))
    counts, pairs = jaxsem.Counts(cells + cells.T), [(str(n), str(n + 9)) for n in range(9)]
    vectors, questions = (
        jaxsem.WordVectors(counts.words, cells),
        {"f": [(*pairs[0], *pair) for pair in pairs[1:]]},
    )
    aligned = jaxsem.align(vectors, vectors, questions, dims=3, progress=False)
    assert (aligned.sizes["word"], aligned["neighbours_compared"]) == (10, 5)
    assert jaxsem.attributes(counts, questions, vectors=vectors, dim=1, progress=False)["fitted_pairs"] == 4
