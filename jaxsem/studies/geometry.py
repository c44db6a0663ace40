"""Tests whether the words of a concept lie in the shape that the model predicts."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from textwrap import shorten
from typing import Annotated

import numpy as np
import xarray as xr

from ..core.choices import Casing, Target
from ..core.lookup import Lookup
from ..core.options import Record, Unrecorded, options_of
from ..core.parsing import Count, Seed, dimensions_up_to, whole_from
from ..errors import require, warn
from ..models.concept_tables import read_concepts
from ..models.concepts import Concept
from ..models.factors import centred
from ..models.shapes import measure_shape
from ..system.progress import progress_bar
from ..text.counts import Counts
from ..text.rules import CountingOptions, Tokenizer
from ..text.sampling import WHOLE, Part
from ..vectors import language_model
from ..vectors.layers import NO_MODEL
from ..vectors.word_vectors import WordVectors, as_vectors, normalisation
from .call import Call
from .command import command
from .count import require_room_for_dims
from .grams import CountedGram, Gram, centred_gram
from .inputs import USUAL_DIM, TargetShape
from .layers import LayerOptions, along, fillers_of, model_path
from .output_options import OutputOptions
from .samples import SampleOptions, Samples, samples_of
from .source_kinds import holds_vectors, is_language_model
from .study_key import describe
from .vector_inputs import Tensor, name_of

COUNTS_OPTIONS = ("target", "prune_within", "dim", *options_of(TargetShape), *options_of(SampleOptions))
LEAST_WORDS = 4


def _names(name: str, value: object) -> tuple[str, ...]:
    """Split the names at commas, except within the name of a file."""
    given = value if isinstance(value, list | tuple) else [value]
    require(given and all(map(name_of, given)), f"Each {name} is a name or a file; got {value!r:.60}.")
    parts = ([text] if os.path.exists(text) else text.split(",") for text in map(str, given))
    return tuple(piece.strip() for part in parts for piece in part)


@command
def geometry(
    source: object,
    *,
    concept: Unrecorded[Annotated[tuple[str, ...], _names]] = ("months",),
    modes: Annotated[int, whole_from(2, 100)] = 6,
    shuffles: Annotated[int, whole_from(100, 100_000)] = 1000,
    seed: Seed = 0,
    hidden: LayerOptions,
    tensor: Tensor = None,
    target: Target = "mstar",
    sampling: SampleOptions,
    prune_within: bool = False,
    dim: Count | None = None,
    shape: TargetShape,
    counting: CountingOptions,
    tokenizer: Unrecorded[Tokenizer] = "words",
    output: OutputOptions,
    call: Call,
) -> xr.Dataset:
    r"""Test whether the words of a concept lie on a cycle, a line, a map or a tree, as the model predicts.

    U holds the top k eigenvectors of the words' centred inner products, and Û those of the centred kernel
    exp(−distance / reach), whose reach is fitted. Their overlap is

    $$\lVert U^\top \hat U \rVert^2 / k$$

    Args:
        source: Word vectors, a language model, a counts file or a corpus. In Python, it may be
            `WordVectors`, gensim's `KeyedVectors` or `Counts`.
        concept: months, weekdays, years, or a table with a column of words and one of: position, date, angle
            in degrees, latitude and longitude, or parent. Give several with commas, or repeat it.
        modes: Give the overlap for up to this many modes, k.
        shuffles: How often the test shuffles the words over their places and refits.
        target: The matrix of counts whose block stands for the inner products.
        prune_within: Remove the counts among a concept's own words, and take the inner products of its
            spectral vectors. That shows whether other words alone shape it.
        dim: Take the inner products of spectral vectors of this dimension, not the target's block. Default:
            100 with --prune-within.

    Returns:
        A dataset with `overlap` and the shuffles' 99th percentile `overlap_null`, by `concept` and `modes`.
        They are NaN at a k that cuts equal eigenvalues. `concept_p_value` tests a concept over all its k,
        while `p_value` holds only for one k that was chosen beforehand. `is_cycle` says whether a cycle
        passes that test and beats the best open line too, by `cycle_p_value`. `reach` is in the concept's
        `unit`, and `missing` names the words that were left out. `tokens` adds that axis and `realization`,
        which is NaN where the corpus is too small for it.

    Examples:
        >>> import jaxsem, numpy as np
        >>> turns = np.arange(7) * 2 * np.pi / 7
        >>> days = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()
        >>> vectors = jaxsem.WordVectors(days, np.c_[np.cos(turns), np.sin(turns)])
        >>> round(jaxsem.geometry(vectors, concept="weekdays").overlap.sel(modes=2).item(), 3)
        1.0
    """
    if isinstance(source, list | tuple) and len(source) == 1 and isinstance(source[0], os.PathLike):
        source = source[0]
    layer = hidden.layer
    is_model = is_language_model(source)
    is_counted = not (is_model or holds_vectors(source))
    require(is_model or not layer, NO_MODEL)
    if not is_counted:
        call.refuse(
            options_of(CountingOptions).keys() - {"casing", "encoding"}, "applies to text, not to vectors."
        )
        call.mark_unused(dict.fromkeys(COUNTS_OPTIONS, "on vectors: it applies to counts"))
    call.mark_unused(shape.unused_options((target,)) | hidden.unused_options() | sampling.unused_options())
    if is_model:
        call.mark_unused({"encoding": "on a language model"})
    if layer:
        call.mark_unused({"casing": "on a language model"})
    call.mark_unused({} if is_model and not layer else {"tensor": "here: it applies to token embeddings"})
    require_room_for_dims(source, dim, counting)
    output.check()
    concepts = read_concepts(concept)
    for plot, is_drawn in (("layers", layer), ("tokens", sampling.tokens)):
        is_taken = is_drawn and plot in map(str.lower, concepts)
        require(not is_taken, f"The plot of all {plot} has the name {plot}. Rename the concept of that name.")
    words = list(dict.fromkeys(word for entry in concepts.values() for word in entry.words))
    test = ShapeTest(concepts, words, modes, shuffles, seed)
    settled = Record(concept=list(concepts), source=name_of(source))

    if is_counted:
        counting = replace(counting, tokenizer=tokenizer)
        kept = list(dict.fromkeys(spelling for word in words for spelling in _spellings(word)))
        with samples_of(
            source, counting, call, output.progress, seed, bool(sampling.tokens), kept=kept
        ) as samples:
            size = len(samples.words)
            if dim or prune_within:
                (dim,) = dimensions_up_to((dim or min(USUAL_DIM, size),), size, "--dim")
            gram_of = partial(CountedGram, shape=shape, target=target, dim=dim, prune_within=prune_within)
            return _test_corpus(
                test, samples, sampling, counting, gram_of, call, settled | {"dim": dim}, output
            )

    if layer:
        tables = hidden.tables(source, words, output.progress)
        rows = {word: row for row, word in enumerate(words) if tables[0][row].any()}
    else:
        if is_model:
            source = WordVectors(*language_model.read(model_path(source), None, tensor, digits=True))
        vectors = as_vectors(source, None, counting.encoding)
        chosen, rows = _look_up(words, Lookup(vectors.words, True, counting.casing, normalisation(vectors)))
        tables = [np.asarray(vectors.embedding.vectors)[chosen]]
    known = test.known(rows)
    settled["checksum"] = test.checksum(known, tables)
    study = describe(call, settled, ignored=["source"])
    with output.claim(study) as place, progress_bar("Shuffling", None, output.progress):
        parts = (test.measured(known, rows, partial(centred_gram, table)) for table in tables)
        return place.save(along("layer", layer, parts))


@dataclass(frozen=True)
class ShapeTest:
    """Holds the concepts, all their `words`, and the options of their test."""

    concepts: Mapping[str, Concept]
    words: list[str]
    modes: int
    shuffles: int
    seed: int

    def known(self, rows: Mapping[str, int], source: str = "The source") -> dict[str, Concept]:
        """Return each concept among the words that have `rows`."""
        return {name: _known_part(name, concept, rows, source) for name, concept in self.concepts.items()}

    def checksum(self, known: Mapping[str, Concept], inputs: Iterable[np.ndarray]) -> str:
        arrays = np.array(self.words), *inputs, *(concept.distances for concept in known.values())
        return sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]

    def measured(self, known: Mapping[str, Concept], rows: Mapping[str, int], gram: Gram) -> xr.Dataset:
        """Return the shape of each concept, from the inner products that `gram` gives for its rows."""
        parts = []
        for name, concept in known.items():
            block = gram(np.array([rows[word] for word in concept.words])).astype(float)
            require(abs(centred(block)).max() > 0, f"All words of {name} have the same vector.")
            result = measure_shape(block, concept, self.modes, self.shuffles, self.seed)
            missing = ", ".join(word for word in self.concepts[name].words if word not in rows)
            parts.append(result.assign(missing=missing, columns=concept.columns))
        return along("concept", list(known), parts)


def _test_corpus(
    test: ShapeTest,
    samples: Samples,
    sampling: SampleOptions,
    counting: CountingOptions,
    gram_of: Callable[[Counts], CountedGram],
    call: Call,
    settled: Record,
    output: OutputOptions,
) -> xr.Dataset:
    """Run the test on the whole corpus, or on each of its parts."""
    casing: Casing = "turkish" if samples.settings.get("casing") == "turkish" else "default"
    chosen, places = _look_up(test.words, Lookup(samples.words, True, casing))
    rows = {word: int(chosen[place]) for word, place in places.items()}
    known = test.known(rows)
    settled = settled | {"counting": samples.settings}
    if not sampling.tokens:
        gram = gram_of(samples.counts(WHOLE, counting))
        inputs = np.array(samples.fingerprint()) if gram.dim else gram(chosen)
        study = describe(call, settled | {"checksum": test.checksum(known, [inputs])}, ignored=["source"])
        with output.claim(study) as place, progress_bar("Shuffling", None, output.progress):
            return place.save(test.measured(known, rows, gram))

    sizes = samples.sizes(sampling)
    inputs = np.array([samples.fingerprint(), counting.window, counting.weighting])
    settled |= {"tokens": list(sizes), "realizations": sampling.sets, "sampling": samples.kind}
    study = describe(call, settled | {"checksum": test.checksum(known, [inputs])}, ignored=["source"])
    parts: dict[int, list[Part]] = {}
    for size in sizes:
        drawn = (samples.part(size, realization) for realization in range(sampling.sets))
        parts[size] = [part for part in drawn if part]
    with (
        output.claim(study) as place,
        progress_bar("Sets", sum(map(len, parts.values())), output.progress) as advance,
    ):

        def test_part(size: int, part: Part) -> xr.Dataset:
            counts = samples.counts(part, counting)
            seen = {word: row for word, row in rows.items() if counts.marginals[row]}
            among = known if seen == rows else test.known(seen, f"A set of {size:,} tokens")
            result = test.measured(among, seen, gram_of(counts))
            advance(1)
            return result.assign(is_cycle=result["is_cycle"].astype(float))

        def test_size(size: int) -> xr.Dataset:
            result = along("realization", range(len(parts[size])), map(partial(test_part, size), parts[size]))
            return result.reindex(realization=range(sampling.sets), fill_value=fillers_of(result))

        return place.save(along("tokens", sizes, map(test_size, sizes)))


def _spellings(word: str) -> list[str]:
    """Return the word, and the ways in which vocabularies join a name of several words."""
    return [word, *(re.sub("[ _]", joint, word) for joint in "_ -")]


def _look_up(words: list[str], lookup: Lookup) -> tuple[np.ndarray, dict[str, int]]:
    """Return the rows of the words that are found, and each of these words' place among those rows."""
    variants = {
        word: [row for spelling in _spellings(word) for row in lookup.variants(spelling)] for word in words
    }
    first = {word: rows[0] for word, rows in variants.items() if rows}
    chosen, places = np.unique(np.array(list(first.values()), int), return_inverse=True)
    return chosen, dict(zip(first, places.tolist(), strict=True))


def _known_part(name: str, concept: Concept, rows: Mapping[str, int], source: str) -> Concept:
    missing = [word for word in concept.words if word not in rows]
    word_of_row = dict[int, str]()
    for word in (word for word in concept.words if word in rows):
        require(word not in concept.conflicts, concept.conflicts.get(word, ""))
        other = word_of_row.setdefault(rows[word], word)
        require(other == word, f"In {name}, {other!r} and {word!r} are one word of the source. Keep one.")
    listed = shorten(", ".join(missing), 300, placeholder=" …")
    lack = f" {source} lacks {listed}." if missing else ""
    require(
        len(word_of_row) >= LEAST_WORDS,
        f"{name} has {len(word_of_row)} words, and needs {LEAST_WORDS}.{lack}",
    )
    if missing:
        warn(f"{name} leaves out {len(missing):,} of its {len(concept.words):,} words.{lack}")
    concept = concept.among(np.flatnonzero([word in rows for word in concept.words]))
    require(concept.distances.any(), f"All words of {name} are in one place.")
    return concept
