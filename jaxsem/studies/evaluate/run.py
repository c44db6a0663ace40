"""Scoring any word vectors."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from ...core.lookup import Lookup
from ...core.options import Record
from ...io.streams import storable
from ...montecarlo.identity import digest
from ...reports.families import family_scores, with_intervals
from ...scoring.components import principal_components
from ...scoring.credits import Examiner
from ...scoring.intervals import accuracy_bounds
from ...scoring.similarity import Ratings, correlations, read_ratings
from ...vectors.word_vectors import as_vectors, checksum, normalisation
from ..command import takes
from ..results import check_writable, describe, destination
from ..vector_inputs import asked_questions, dimensions_within, name_of
from .options import EvaluateOptions


@takes(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> xr.Dataset:
    """Score any word vectors on analogies, with 95% intervals, and on word similarity.

    The intervals come from a jackknife over the pairs of words that the questions share.

    Returns:
        A dataset with `correct`, `answered` and `total` by family, and the `accuracy` with its bounds
        `accuracy_low` and `accuracy_high`. The same three names after `overall_` and `category_` are for all
        questions and for a category of BATS. The option `dims` adds the axis `dim`. `baselines` adds
        `correct_only_c`, `correct_sum`, `correct_opposite` and `correct_reversed`, and `similarity` adds
        Spearman's `rho` for each file, with the `rated_columns` that were read and the number `rated_known`.

    Examples:
        >>> import jaxsem
        >>> words = ["man", "woman", "king", "queen"]
        >>> vectors = jaxsem.WordVectors(words, [[-1, -1], [-1, 1], [1, -1], [1, 1]])
        >>> questions = {"gender": [("man", "woman", "king", "queen")]}
        >>> result = jaxsem.evaluate(vectors, questions)
        >>> result.accuracy.item()
        1.0
    """
    check_writable(options)
    worded = asked_questions(options)
    ratings = _read_all(options.similarity or (), options.similarity_columns or ())
    loaded = as_vectors(options.vectors, options.restrict, options.encoding, options.tensor)
    vectors = np.asarray(loaded.embedding.vectors)
    dims = dimensions_within(options.dims or (vectors.shape[1],), vectors.shape[1])
    found: Record = {"dims": options.dims and dims, "vectors": name_of(options.vectors)}
    found["similarity"] = list(ratings) or None
    if options.out is not None:
        found["vectors_checksum"] = checksum(loaded)
        found["questions_checksum"] = digest(
            [worded.families, {name: each.pairs for name, each in ratings.items()}]
        )

    with destination(options, describe("evaluate", options, found, retired=["vectors"])) as place:
        spectrum = xr.Dataset()
        if options.dims and options.order == "variance":
            vectors, eigenvalues = principal_components(vectors)
            spectrum = xr.Dataset(
                {"eigenvalues": ("rank", eigenvalues)}, {"rank": 1 + np.arange(len(eigenvalues))}
            )
        lookup = worded.lookup(loaded.words, options.fold_case, normalisation(loaded))
        examiner = Examiner(lookup, worded, options.protocol, options.progress)
        rated = _similarities(vectors, lookup, ratings, dims) if ratings else xr.Dataset()
        result = _analogies(examiner, vectors, dims, options.baselines).merge(spectrum).merge(rated)
        return place.save(result.assign_coords(dim=list(dims)) if options.dims else result.isel(dim=0))


def _read_all(paths: Sequence[Path], columns: Sequence[str]) -> dict[str, Ratings]:
    """By their short names, if those tell them apart."""
    are_apart = len({path.stem for path in paths}) == len(paths)
    return {storable(path.stem if are_apart else str(path)): read_ratings(path, columns) for path in paths}


def _analogies(examiner: Examiner, vectors: np.ndarray, dims: Sequence[int], baselines: bool) -> xr.Dataset:
    credits, families = examiner.credits(vectors, dims), list(examiner.worded.families)
    result = family_scores(("dim",), credits.by_family(credits.earned), credits, families)
    further = {} if credits.echoed is None else {"echoed": credits.echoed}
    if baselines:
        further |= {f"correct_{name}": each for name, each in examiner.baselines(vectors, dims).items()}
    result.update({name: (("dim", "family"), credits.by_family(each)) for name, each in further.items()})
    return result.merge(with_intervals("accuracy", credits.earned, credits, families, accuracy_bounds))


def _similarities(
    vectors: np.ndarray, lookup: Lookup, ratings: dict[str, Ratings], dims: Sequence[int]
) -> xr.Dataset:
    bounded, known = zip(
        *(correlations(vectors, lookup, *each, dims) for each in ratings.items()), strict=True
    )
    columns = zip(("rho", "rho_low", "rho_high"), np.stack(bounded, -1), strict=True)
    return xr.Dataset(
        {
            **{name: (("dim", "similarity"), values) for name, values in columns},
            "rated_known": ("similarity", list(known)),
            "rated_total": ("similarity", [len(each.pairs) for each in ratings.values()]),
            "rated_columns": ("similarity", [each.columns for each in ratings.values()]),
        },
        {"similarity": list(ratings)},
    )
