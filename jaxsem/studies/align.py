"""Compares two sets of word vectors on the words that they share."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
import xarray as xr

from ..core.arrays import unit_rows
from ..core.lookup import Lookup
from ..core.options import Record
from ..core.parsing import whole_from
from ..errors import require, warn
from ..montecarlo.grid import digest
from ..reports.families import accuracy, family_scores, with_intervals
from ..scoring.agreement import explained_variance, neighbours, procrustes_and_cka
from ..scoring.components import principal_components
from ..scoring.credits import QuestionScorer
from ..scoring.intervals import difference_bounds
from ..scoring.word_questions import Unanswerable, WordQuestions
from ..system.machine import require_memory
from ..system.progress import progress_bar
from ..vectors.layers import NO_MODEL
from ..vectors.word_vectors import WordVectors, as_vectors, normalisation, takes_encoding
from .call import Call
from .command import command
from .inputs import QuestionsOption
from .layers import LayerOptions, along, checksums, has_layers, words_in
from .output_options import OutputOptions
from .study_key import describe
from .vector_inputs import (
    Reading,
    Tensor,
    VectorsOption,
    VocabularyCut,
    dimensions_within,
    name_of,
    unused_if_loaded,
)

SIDES = ["first", "second"]
LEAST_WORDS = 4
USUAL_DIMS = (3, 10, 30, 100, 300, 1000, 3000)
# Neighbours are sought among the first shared words, since those of rare words are mostly noise.
NEIGHBOURHOOD = 10_000
CHANGED_WORDS = 50
LISTED_NEIGHBOURS = 10


class _Input(NamedTuple):
    """Holds one side's source, the tensor to read from it, and the option that names that tensor."""

    source: object
    tensor: str | None
    tensor_option: str


@command
def align(
    vectors: VectorsOption,
    other: VectorsOption,
    questions: QuestionsOption = "google",
    *,
    neighbours: Annotated[int, whole_from(1, 1000)] = 50,
    other_tensor: Tensor = None,
    hidden: LayerOptions,
    vocabulary_cut: VocabularyCut,
    reading: Reading,
    output: OutputOptions,
    call: Call,
) -> xr.Dataset:
    r"""Compare two sets of word vectors on the words that they share.

    With X and Y for the first K principal components of each set, the Procrustes error is

    $$\min_{s,\, R} \frac{\lVert s X R - Y \rVert}{\lVert Y \rVert}$$

    over scales s and orthogonal matrices R.

    Args:
        other: The second set of vectors.
        layer: Take each language model's vectors from these hidden layers, as an axis.
        neighbours: How many of each word's nearest neighbours to compare.
        other_tensor: The tensor of token embeddings, if the second set is a language model.
        dims: Compare the vectors cut to each of these dimensions. A narrower set is used whole. Default: 3,
            10, 30, 100, … and both widths.

    Returns:
        A dataset over `dim`. It has `procrustes_error`, `cka`, and the share of each `side`'s variance that
        the other has `explained` on held-out words. Both sets answer the same questions, and `correct` and
        `accuracy` are by side. `difference` is the first's accuracy less the second's, with a paired 95%
        interval from `difference_low` to `difference_high`. `overlap` is the share of a word's neighbours
        that both sides agree on, and `neighbours` lists those of the words on which they agree least.

    Examples:
        >>> import jaxsem
        >>> words = ["man", "woman", "king", "queen"]
        >>> vectors = jaxsem.WordVectors(words, [[-1, -1], [-1, 1], [1, -1], [1, 1]])
        >>> turned = jaxsem.WordVectors(words, [[3, -3], [-3, -3], [3, 3], [-3, 3]])
        >>> questions = {"gender": [("man", "woman", "king", "queen")]}
        >>> round(jaxsem.align(vectors, turned, questions).procrustes_error.item(), 3)
        0.0
    """
    names = [name_of(vectors), name_of(other)]
    unused = reading.unused_options(vectors) | unused_if_loaded(other, "other_tensor")
    call.mark_unused(
        {name: reason for name, reason in unused.items() if name != "encoding" or not any(names)}
    )
    call.mark_unused(hidden.unused_options())
    output.check()
    worded = reading.questions(questions, call)
    inputs = [_Input(vectors, reading.tensor, "tensor"), _Input(other, other_tensor, "other_tensor")]
    sets = _load(inputs, reading, hidden, call, worded, output.progress)
    loaded = [layers[0] for layers in sets]
    rows = _shared_rows(loaded[0].words, loaded[1].words, partial(worded.lookup, fold_case=reading.fold_case))
    require(
        len(rows) >= LEAST_WORDS,
        f"The two sets share {len(rows)} words, and a comparison needs at least {LEAST_WORDS}.",
    )
    words = [loaded[0].words[row] for row in rows[:, 0]]
    widths = [max(map(_width, layers)) for layers in sets]
    usual = tuple(sorted({*(dim for dim in USUAL_DIMS if dim < max(widths)), *widths}))
    dims = dimensions_within(vocabulary_cut.dims or usual, max(widths))
    require_memory(
        48 * len(words) * sum(widths), f"Aligning {len(words):,} words", "Use fewer with --restrict."
    )
    settled: Record = {"dims": dims, "vectors": names, "vectors_checksum": list(map(checksums, sets))}
    settled["questions_checksum"] = digest(worded.families)

    def compare_pair(*pair: WordVectors) -> xr.Dataset:
        whole_tables = [np.asarray(side.embedding.vectors) for side in pair]
        tables = [table[shared] for table, shared in zip(whole_tables, rows.T, strict=True)]
        for side, table in zip(SIDES, tables, strict=True):
            require(np.ptp(table, 0).any(), f"The {side} set gives all shared words the same vector.")
        with progress_bar("Aligning", None, output.progress):
            tables = [_rescaled(table) for table in tables]
            if vocabulary_cut.order == "variance":
                tables = [principal_components(table).coordinates for table in tables]
            centred = [table - table.mean(0) for table in tables]
            result = _geometry(centred, dims).merge(_neighbours(centred, words, neighbours))
        try:
            lookup = worded.lookup(words, reading.fold_case, max(map(normalisation, loaded), key=len))
            scorer = QuestionScorer(lookup, worded, vocabulary_cut.protocol, output.progress)
            result.update(_analogies(scorer, tables, dims))
        except Unanswerable:
            warn(f"The {len(words):,} shared words answer none of the questions, so no accuracy is compared.")
        result["words"] = ("side", [len(side.words) for side in loaded])
        result["shared"] = len(words)
        result["width"] = ("side", [_width(side) for side in pair])
        return result.assign_coords(dim=list(dims), side=SIDES)

    with output.claim(describe(call, settled, ignored=["vectors"])) as place:
        return place.save(along("layer", hidden.layer, map(compare_pair, *sets)))


def _width(vectors: WordVectors) -> int:
    return vectors.embedding.vectors.shape[1]


def _rescaled(table: np.ndarray) -> np.ndarray:
    """Return the table in float64, scaled exactly by a power of two so that its entries are below 1."""
    _, exponent = np.frexp(np.abs(table).max())
    return np.ldexp(table.astype(float), -exponent)


def _load(
    inputs: list[_Input],
    reading: Reading,
    hidden: LayerOptions,
    call: Call,
    worded: WordQuestions,
    progress: bool,
) -> list[list[WordVectors]]:
    """Return each side's vectors for each layer."""
    layers = hidden.layer or ()
    require(not layers or any(has_layers(side.source) for side in inputs), NO_MODEL)
    # A file that takes no encoding refuses one, which is wrong if the other file needs it.
    encoded = [takes_encoding(side.source) for side in inputs]
    if not any(encoded):
        encoded = [name_of(side.source) is not None for side in inputs]
    sets = []
    for side, gets_encoding in zip(inputs, encoded, strict=True):
        if layers and has_layers(side.source):
            unused = [side.tensor_option, "encoding"] if gets_encoding else [side.tensor_option]
            call.mark_unused(dict.fromkeys(unused, "on hidden layers"))
            sets.append(hidden.vectors(side.source, words_in(worded), reading.restrict, progress))
        else:
            encoding = reading.encoding if gets_encoding else None
            vectors = as_vectors(side.source, reading.restrict, encoding, side.tensor)
            sets.append([vectors] * max(len(layers), 1))
    return sets


def _shared_rows(
    first: Sequence[str], second: Sequence[str], lookup: Callable[[Sequence[str]], Lookup]
) -> np.ndarray:
    """Return each shared word's row in both sets, in the order of the first.

    An exact spelling is preferred to one in another letter case.
    """
    first_lookup = lookup(first)
    second_lookup = lookup(second)
    rows: list[tuple[int, int]] = []
    for variants in first_lookup.indices.values():
        others = {second[row]: row for row in second_lookup.variants(first[variants[0]])}
        exact = [(row, others[first[row]]) for row in variants if first[row] in others]
        rows += exact or [(variants[0], row) for row in list(others.values())[:1]]
    return np.array(sorted(rows), int).reshape(-1, 2)


def _geometry(centred: list[np.ndarray], dims: Sequence[int]) -> xr.Dataset:
    first, second = centred
    errors, alignments = procrustes_and_cka(first, second, dims)
    shares = [explained_variance(first, second, dims), explained_variance(second, first, dims)]
    return xr.Dataset(
        {
            "procrustes_error": ("dim", errors),
            "cka": ("dim", alignments),
            "explained": (("side", "dim"), shares),
        }
    )


def _neighbours(centred: list[np.ndarray], words: list[str], wanted: int) -> xr.Dataset:
    named = np.array(words[:NEIGHBOURHOOD], object)
    count = min(wanted, len(named) // 2)
    unit_tables = (unit_rows(table[: len(named)].astype(np.float32)) for table in centred)
    nearest = np.array([neighbours(table, count) for table in unit_tables])
    # A neighbour on which both sides agree stands twice in a row, once their lists are joined and sorted.
    joined = np.sort(np.hstack(list(nearest)))
    overlap = (np.diff(joined) == 0).sum(1) / count
    changed = np.argsort(overlap, kind="stable")[:CHANGED_WORDS]
    return xr.Dataset(
        {
            "overlap": ("word", overlap),
            "neighbours": (("side", "changed", "place"), named[nearest[:, changed, :LISTED_NEIGHBOURS]]),
            "neighbours_compared": count,
        },
        {"word": named, "changed": named[changed]},
    )


def _analogies(scorer: QuestionScorer, tables: list[np.ndarray], dims: Sequence[int]) -> xr.Dataset:
    earned = []
    for table in tables:
        distinct_dims, places = np.unique(np.minimum(dims, table.shape[1]), return_inverse=True)
        credits = scorer.credits(table.astype(np.float32), distinct_dims.tolist())
        earned.append(credits.earned[places])
    families = list(scorer.worded.families)
    result = family_scores(("side", "dim"), list(map(credits.by_family, earned)), credits, families)
    result["accuracy"] = accuracy(result)
    gains = earned[0] - earned[1]
    return result.merge(with_intervals("difference", gains, credits, families, difference_bounds))
