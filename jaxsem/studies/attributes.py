"""Finds the attributes of real word vectors, and fits a model to each family."""

import numpy as np
import xarray as xr

from ..core.choices import TEXT_EPSILON
from ..core.options import Record, Unrecorded, options_of
from ..core.parsing import Count, Seed
from ..errors import require
from ..linalg.eigen import eigenpairs
from ..linalg.targets import build_target
from ..models.fitting import LEAST_PAIRS, FamilyFit, degrees_of_freedom, fit_family
from ..montecarlo.grid import digest
from ..reports.families import family_coordinates
from ..scoring.components import independent_components, principal_components
from ..scoring.credits import distinct_pairs, known_pairs
from ..scoring.word_questions import WordQuestions, read_questions
from ..system.progress import progress_bar
from ..text.counts import Counts
from ..text.rules import CountingOptions
from ..vectors.word_vectors import WordVectors, as_vectors, normalisation
from .call import Call
from .command import command
from .inputs import USUAL_DIM, CorpusOption, QuestionsOption, asked_of, seen_counts, spectral_dim
from .layers import LayerOptions, along, checksums, narrowest, words_in
from .output_options import OutputOptions
from .study_key import describe
from .vector_inputs import Restriction, Tensor, VectorsOption, dimensions_within, name_of, unused_if_loaded

WORDS_AT_EACH_END = 10
SHUFFLES = 100
MOST_FITTED_PAIRS = 500


@command
def attributes(
    source: CorpusOption = None,
    questions: QuestionsOption = "google",
    *,
    vectors: Unrecorded[VectorsOption] = None,
    dim: Count | None = None,
    restrict: Restriction = None,
    tensor: Tensor = None,
    hidden: LayerOptions,
    seed: Seed = 0,
    counting: CountingOptions,
    output: OutputOptions,
    call: Call,
) -> xr.Dataset:
    """Find the attributes in word vectors, as `find_attributes` does, and relate them to the families.

    Given counts, it also fits each family's words with a model of two factors. One is the side of its pair
    that a word is on, and the other is the pair that it belongs to.

    Args:
        source: A counts file, or a corpus, which is counted first. The model is fitted to these counts. In
            Python, it may be `Counts`.
        vectors: A word2vec, GloVe or .npz file, or a language model: hf:NAME or its folder. Default: spectral
            vectors of the counts' PMI.
        dim: How many attributes to look for. Only those that every start finds, and that noise would not
            give, are shown. Default: 100, or as many as the vectors hold.

    Returns:
        A dataset with each word's `scores`, and the `extreme_words` at both ends of each attribute. An
        attribute's `stability` is its correlation with its best match, in the start that matches it worst.
        Its `p_value` is the chance that Gaussian noise has one as far from Gaussian. Only those that are
        `stable`, with at least 0.9 and at most 0.05, are findings, and they come first. `offset` is a
        family's mean b − a in these scores, and `principal_offset` is the same in the whitened principal
        components. The fits add `side_strength`, `pair_strength`, the `deviance`, and the share of it that is
        `explained`. The same names after `shuffled_` hold the fits with the words paired at random.

    Examples:
        >>> import jaxsem
        >>> words = ["man", "woman", "king", "queen"]
        >>> vectors = jaxsem.WordVectors(words, [[-1, -1], [-1, 1], [1, -1], [1, 1]])
        >>> questions = {"gender": [("man", "woman", "king", "queen")]}
        >>> result = jaxsem.attributes(vectors=vectors, questions=questions, dim=2)
        >>> sorted(abs(result.offset.values[0]).round(1).tolist())  # one attribute holds all of it
        [0.0, 2.0]
    """
    require(source is not None or vectors is not None, "Give counts or a corpus, or vectors, or both.")
    if source is None:  # Two of the rules then apply to the vectors.
        unused = options_of(CountingOptions).keys() - {"encoding", "casing"}
        call.refuse(unused, "applies to a corpus, and only vectors were given.")
        call.mark_unused(unused_if_loaded(vectors, "encoding"))
    vector_options = ["tensor", "restrict"] if vectors is None else ["tensor"]
    call.mark_unused(unused_if_loaded(vectors, *vector_options))
    call.mark_unused(hidden.unused_options())
    output.check()
    worded = read_questions(questions)
    counts = None
    sets = []
    settled: Record = {"vectors": name_of(vectors), "questions_checksum": digest(worded.families)}
    if hidden.layer:
        file_options = ["tensor", "encoding"] if source is None else ["tensor"]
        call.mark_unused(dict.fromkeys(file_options, "on hidden layers"))
        sets = hidden.vectors(vectors, words_in(worded), restrict, output.progress)
    elif vectors is not None:
        sets = [as_vectors(vectors, restrict, counting.encoding if source is None else None, tensor)]
    if sets:
        dimensions_within((dim or 1,), narrowest(sets), "--dim")
        settled["vectors_checksum"] = checksums(sets)
    if source is not None:
        counts = seen_counts(source, counting, call, output.progress, None if sets else dim)
        worded, inputs = asked_of(counts, worded)
        settled |= inputs
    elif "casing" in call.given:
        worded = read_questions(worded, casing=counting.casing)
        settled["casing"] = counting.casing
    with (
        output.claim(describe(call, settled, ignored=["vectors"])) as place,
        progress_bar("Finding attributes", None, output.progress),
    ):
        if counts and not sets:
            spectrum = eigenpairs(build_target(counts, "pmi", TEXT_EPSILON), spectral_dim(dim, counts))
            sets = [WordVectors(counts.words, spectrum.embedding())]
        by_layer = (_components(loaded, worded, dim, seed) for loaded in sets)
        result = along("layer", hidden.layer, by_layer)
        if counts:
            result.update(_fits(counts, worded, seed))
        return place.save(result.assign_coords(family_coordinates(worded.families)))


def _extreme_rows(scores: np.ndarray) -> list[np.ndarray]:
    """Return the rows of the highest scores and those of the lowest, the most extreme first."""
    return [np.argsort(sign * scores)[:WORDS_AT_EACH_END] for sign in (-1, 1)]


def _components(vectors: WordVectors, worded: WordQuestions, dim: int | None, seed: int) -> xr.Dataset:
    lookup = worded.lookup(vectors.words, normalisation=normalisation(vectors))
    principal = principal_components(np.asarray(vectors.embedding.vectors))
    words = lookup.words
    count = dim or max(min(USUAL_DIM, principal.rank), 1)
    components = independent_components(principal, count, seed)
    scores = components.scores.astype(np.float32)
    pairs = [known_pairs(questions, lookup) for questions in worded.families.values()]

    def offsets(table: np.ndarray) -> list[np.ndarray]:
        return [
            np.diff(table[family], axis=1).mean((0, 1)) if len(family) else np.full(count, np.nan)
            for family in pairs
        ]

    named = np.array(words, object)
    ends = np.array([_extreme_rows(column) for column in scores.T])
    return xr.Dataset(
        {
            "offset": (("family", "attribute"), offsets(scores)),
            "principal_offset": (("family", "rank"), offsets(principal.whitened(count))),
            "pairs": ("family", [len(family) for family in pairs]),
            "total_pairs": ("family", [len(distinct_pairs(family)) for family in worded.families.values()]),
            "extreme_words": (("attribute", "end", "place"), named[ends]),
            "stability": ("attribute", components.stability),
            "p_value": ("attribute", components.p_value),
            "stable": ("attribute", components.stable),
            "scores": (("word", "attribute"), scores),
        },
        {
            **dict.fromkeys(["attribute", "rank"], 1 + np.arange(count)),
            "end": ["positive", "negative"],
            "place": 1 + np.arange(ends.shape[-1]),
            "word": named,
        },
    )


def _disjoint_pairs(pairs: np.ndarray, marginals: np.ndarray) -> np.ndarray:
    """Return the pairs that repeat no earlier word, since the model has a word for each pair and side."""
    used = set(np.flatnonzero(marginals == 0))
    kept = []
    for first, second in pairs:
        if first != second and not used & {first, second}:
            used |= {first, second}
            kept.append((first, second))
    return np.array(kept[:MOST_FITTED_PAIRS], int).reshape(-1, 2)


def _fit_and_controls(
    counts: Counts, total: float, pairs: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the fit of the true pairs and then those of the shuffles, as rows of `FamilyFit`'s fields."""
    if (size := len(pairs)) < LEAST_PAIRS:
        return np.full((1 + SHUFFLES, len(FamilyFit._fields)), np.nan)
    words = pairs.T.ravel()
    observed = total * counts.joint(words, words)
    marginals = counts.marginals[words]
    independent = total * np.outer(marginals, marginals)
    partners = [np.arange(size)]
    for _ in range(SHUFFLES):
        # One cycle through all pairs leaves no word with its own partner.
        cycle = rng.permutation(size)
        partners.append(np.roll(cycle, 1)[np.argsort(cycle)])
    fits = []
    for partner in partners:
        order = np.concatenate([np.arange(size), size + partner])
        cells = np.ix_(order, order)
        fits.append(fit_family(observed[cells], independent[cells]))
    return np.array(fits)


def _fits(counts: Counts, worded: WordQuestions, seed: int) -> xr.Dataset:
    lookup = worded.lookup(counts.words)
    rng = np.random.default_rng(seed)
    marginals = counts.marginals
    pairs = [
        _disjoint_pairs(known_pairs(questions, lookup), marginals) for questions in worded.families.values()
    ]
    total = counts.matrix.sum()
    fits = np.array([_fit_and_controls(counts, total, family, rng) for family in pairs])
    sizes = [len(family) for family in pairs]
    result = xr.Dataset(
        {
            "fitted_pairs": ("family", sizes),
            "degrees_of_freedom": (
                "family",
                [degrees_of_freedom(n) if n >= LEAST_PAIRS else 0 for n in sizes],
            ),
        }
    )
    for name, values in zip(FamilyFit._fields, np.moveaxis(fits, -1, 0), strict=True):
        result[name] = ("family", values[:, 0])
        result[f"shuffled_{name}"] = (("family", "shuffle"), values[:, 1:])
    return result
