"""Scores any word vectors on analogies and on word similarity."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import xarray as xr

from ..core.lookup import Lookup
from ..core.options import Record, Unrecorded
from ..core.parsing import paths
from ..errors import require
from ..io.rating_files import Ratings, read_ratings
from ..io.streams import storable
from ..montecarlo.grid import digest
from ..reports.families import family_scores, with_intervals
from ..reports.per_question import question_coordinates, rank_variables
from ..scoring.components import principal_components
from ..scoring.credits import QuestionScorer
from ..scoring.intervals import accuracy_bounds
from ..scoring.similarity import correlations
from ..vectors.word_vectors import WordVectors, normalisation
from .call import Call
from .command import command
from .inputs import QuestionsOption
from .layers import LayerOptions, along, checksums, narrowest, words_in
from .output_options import OutputOptions
from .study_key import describe
from .vector_inputs import Reading, VectorsOption, VocabularyCut, dimensions_within, name_of


def _three_columns(name: str, value: object) -> tuple[str, ...]:
    if isinstance(value, str):
        value = value.split(",")
    given = value if isinstance(value, Iterable) else [value]
    columns = tuple(str(column).strip() for column in given)
    require(
        len(columns) == 3, f"{name} takes three columns, as in word1,word2,score or 1,2,4; got {value!r}."
    )
    return columns


@command
def evaluate(
    vectors: VectorsOption,
    questions: QuestionsOption = "google",
    *,
    baselines: bool = False,
    per_question: bool = False,
    similarity: Unrecorded[Annotated[tuple[Path, ...] | None, paths]] = None,
    similarity_columns: Unrecorded[Annotated[tuple[str, ...] | None, _three_columns]] = None,
    hidden: LayerOptions,
    vocabulary_cut: VocabularyCut,
    reading: Reading,
    output: OutputOptions,
    call: Call,
) -> xr.Dataset:
    """Score any word vectors on analogies, with 95% intervals, and on word similarity.

    The intervals come from a jackknife over the pairs of words that the questions share.

    Args:
        baselines: Also score Linzen's baselines, which show how many answers need no offset: c alone, b + c,
            c − (b − a), and the reversed question.
        per_question: Write each question's rank, margin and winning word to questions.csv, and print the ten
            worst failures.
        similarity: A file of rated word pairs, such as WordSim-353, to correlate with cosines. Repeat it for
            several.
        similarity_columns: Those files' columns of words and ratings, by name or number from 1, as in
            word1,word2,score. Default: found by their names and contents.

    Returns:
        A dataset with `correct`, `answered` and `total` by family, and the `accuracy` with its bounds
        `accuracy_low` and `accuracy_high`. The same three names after `overall_` and `category_` are for all
        questions and for a category of BATS. The option `dims` adds the axis `dim`. `baselines` adds
        `correct_only_c`, `correct_sum`, `correct_opposite` and `correct_reversed`, and `similarity` adds
        Spearman's `rho` for each file, with the `rated_columns` that were read and the number `rated_known`.
        `per_question` adds `answer_rank`, `margin` and `best_word` along the axis `question`.

    Examples:
        >>> import jaxsem
        >>> words = ["man", "woman", "king", "queen"]
        >>> vectors = jaxsem.WordVectors(words, [[-1, -1], [-1, 1], [1, -1], [1, 1]])
        >>> questions = {"gender": [("man", "woman", "king", "queen")]}
        >>> result = jaxsem.evaluate(vectors, questions)
        >>> result.accuracy.item()
        1.0
    """
    require(
        not baselines or vocabulary_cut.protocol != "cosavg",
        "The baselines are for questions of two pairs, and cosavg asks single pairs. Drop one of the two.",
    )
    require(
        not per_question or vocabulary_cut.protocol != "cosavg",
        "per_question is for questions of two pairs, and cosavg asks single pairs. Drop one of the two.",
    )
    call.mark_unused(reading.unused_options(vectors))
    call.mark_unused({} if similarity else {"similarity_columns": "without similarity"})
    call.mark_unused({} if vocabulary_cut.dims else {"order": "without dims"})
    call.mark_unused(
        dict.fromkeys(["tensor", "encoding"], "on hidden layers") if hidden.layer else hidden.unused_options()
    )
    output.check()
    worded = reading.questions(questions, call)
    ratings = _ratings_by_name(similarity or (), similarity_columns or ())
    rated_pairs = (pair for rated in ratings.values() for pair in rated.pairs)
    rated_words = (word for first, second, _ in rated_pairs for word in (first, second))
    if hidden.layer:
        sets = hidden.vectors(vectors, [*words_in(worded), *rated_words], reading.restrict, output.progress)
    else:
        sets = [reading.load(vectors)]
    cuts = vocabulary_cut.dims and dimensions_within(vocabulary_cut.dims, narrowest(sets))
    settled: Record = {"dims": cuts, "vectors": name_of(vectors)}
    settled["similarity"] = list(ratings) or None
    if output.out is not None:
        settled["vectors_checksum"] = checksums(sets)
        settled["questions_checksum"] = digest(
            [worded.families, {name: ratings[name].pairs for name in ratings}]
        )

    def score_vectors(loaded: WordVectors) -> xr.Dataset:
        table = np.asarray(loaded.embedding.vectors)
        spectrum = xr.Dataset()
        dims = cuts or (table.shape[1],)
        if vocabulary_cut.dims and vocabulary_cut.order == "variance":
            table, values = principal_components(table)
            spectrum = xr.Dataset({"eigenvalues": ("rank", values)}, {"rank": 1 + np.arange(len(values))})
        lookup = worded.lookup(loaded.words, reading.fold_case, normalisation(loaded))
        scorer = QuestionScorer(lookup, worded, vocabulary_cut.protocol, output.progress)
        rated = _similarities(table, lookup, ratings, dims) if ratings else xr.Dataset()
        result = _analogies(scorer, table, dims, baselines).merge(spectrum).merge(rated)
        if per_question:
            ranks = scorer.ranks(table, dims)
            result = result.merge(rank_variables(ranks, loaded.words, scorer.question_numbers))
        return result.assign_coords(dim=list(dims)) if vocabulary_cut.dims else result.isel(dim=0)

    with output.claim(describe(call, settled, ignored=["vectors"])) as place:
        joined = along("layer", hidden.layer, map(score_vectors, sets))
        if per_question:  # This follows the joining, since layers may differ in the words that they know.
            joined = joined.assign_coords(question_coordinates(worded, joined["question"].values))
        return place.save(joined)


def _ratings_by_name(paths: Sequence[Path], columns: Sequence[str]) -> dict[str, Ratings]:
    """Read the files of ratings, keyed by their short names if those tell them apart."""
    are_distinct = len({path.stem for path in paths}) == len(paths)
    return {storable(path.stem if are_distinct else str(path)): read_ratings(path, columns) for path in paths}


def _analogies(
    scorer: QuestionScorer, vectors: np.ndarray, dims: Sequence[int], baselines: bool
) -> xr.Dataset:
    credits = scorer.credits(vectors, dims)
    families = list(scorer.worded.families)
    result = family_scores(("dim",), credits.by_family(credits.earned), credits, families)
    extra_credits = {} if credits.echoed is None else {"echoed": credits.echoed}
    if baselines:
        extra_credits |= {
            f"correct_{name}": earned for name, earned in scorer.baselines(vectors, dims).items()
        }
    result.update(
        {name: (("dim", "family"), credits.by_family(earned)) for name, earned in extra_credits.items()}
    )
    return result.merge(with_intervals("accuracy", credits.earned, credits, families, accuracy_bounds))


def _similarities(
    vectors: np.ndarray, lookup: Lookup, ratings: dict[str, Ratings], dims: Sequence[int]
) -> xr.Dataset:
    by_file = [correlations(vectors, lookup, name, rated, dims) for name, rated in ratings.items()]
    bounded, known = zip(*by_file, strict=True)
    columns = zip(("rho", "rho_low", "rho_high"), np.stack(bounded, -1), strict=True)
    return xr.Dataset(
        {
            **{name: (("dim", "similarity"), values) for name, values in columns},
            "rated_known": ("similarity", list(known)),
            "rated_total": ("similarity", [len(rated.pairs) for rated in ratings.values()]),
            "rated_columns": ("similarity", [rated.columns for rated in ratings.values()]),
        },
        {"similarity": list(ratings)},
    )
