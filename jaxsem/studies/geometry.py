"""Whether the words of a concept lie in the shape that the model predicts."""

import os
import re
from contextlib import closing
from dataclasses import replace
from hashlib import sha256
from itertools import islice
from pathlib import Path
from textwrap import shorten
from typing import Annotated

import numpy as np
import xarray as xr

from ..core.lookup import Lookup
from ..core.options import Record, Unrecorded, options_of
from ..core.parsing import Casing, Seed, Target, whole_from
from ..errors import require, warn
from ..io.output import array_names
from ..io.streams import open_streams, reading
from ..io.tables import is_number, most
from ..models.concept_tables import read_concepts
from ..models.concepts import Concept
from ..models.factors import centred
from ..models.shapes import measure_shape
from ..system.progress import progress_bar
from ..text.rules import Rules, Tokenizer
from ..vectors import language_model
from ..vectors.layers import NO_MODEL
from ..vectors.word_vectors import KeyedVectors, WordVectors, as_vectors, normalisation
from .call import Call
from .command import command
from .count import counts_of
from .inputs import TargetShape
from .layers import LayerOptions, along, has_layers, model_path
from .output_options import OutputOptions
from .study_key import describe
from .vector_inputs import Tensor, name_of

LEAST_WORDS = 4
# A folder with any of these is a language model, and any other folder is a corpus.
MODEL_FILES = (language_model.TOKENIZER, "tokenizer_config.json", "*.safetensors", "pytorch_model*.bin")
VOCABULARY_FILES = ("vocab.txt", "vocab.json", "*.model")


def _names(name: str, value: object) -> tuple[str, ...]:
    """Commas part them, except within the name of a file."""
    given = value if isinstance(value, list | tuple) else [value]
    require(given and all(map(name_of, given)), f"Each {name} is a name or a file; got {value!r:.60}.")
    parts = ([text] if os.path.exists(text) else text.split(",") for text in map(str, given))
    return tuple(each.strip() for part in parts for each in part)


def _is_model(source: object) -> bool:
    """Return whether the source is a language model, even one that lacks a file which jaxsem needs."""
    folder = Path(name_of(source) or "").expanduser()
    if not (has_layers(source) and folder.is_dir()):
        return has_layers(source)

    def holds(*patterns: str) -> bool:
        return any(any(folder.glob(pattern)) for pattern in patterns)

    return holds(*MODEL_FILES) or (holds("*config.json") and holds(*VOCABULARY_FILES))


def _ends_in_numbers(line: str) -> bool:
    cells = re.findall(r'[^\s,;|"]+', line[-100:])
    return len(cells) > 2 and all(map(is_number, cells[-2:]))


def _holds_vectors(source: object) -> bool:
    """A file of vectors starts with its two sizes, or has lines that end in two numbers."""
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, WordVectors | KeyedVectors)
    if not Path(source).expanduser().is_file():
        return False
    if names := array_names(source):
        return "vectors" in names
    with reading(source), closing(open_streams(source)) as streams:
        start = "".join(stream.preview() for stream in islice(streams, 1)).lstrip("\ufeff")
    ends = (_ends_in_numbers(line) for line in start.splitlines() if line.strip())
    return bool(re.match(r"\s*\d+[ \t]+\d+\s*\n", start)) or most(ends)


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
    shape: TargetShape,
    rules: Rules,
    tokenizer: Unrecorded[Tokenizer] = "words",
    saving: OutputOptions,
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
        modes: The largest number of modes, k, at which to give the overlap.
        shuffles: How often to shuffle the words over their places, and fit again, for the test.
        target: The matrix of counts whose block stands for the inner products: ratio, pmi, ppmi or mstar.

    Returns:
        A dataset with `overlap` and the shuffles' 99th percentile `overlap_null`, by `concept` and `modes`.
        They are NaN at a k that cuts equal eigenvalues. `concept_p_value` tests a concept over all its k,
        while `p_value` holds only for one k that was chosen beforehand. `is_cycle` says whether a cycle
        passes that test and beats the best open line too, by `cycle_p_value`. `reach` is in the concept's
        `unit`, and `missing` names the words that were left out.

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
    is_model = _is_model(source)
    is_counted = not (is_model or _holds_vectors(source))
    require(is_model or not layer, NO_MODEL)
    if not is_counted:
        call.refuse(options_of(Rules).keys() - {"casing", "encoding"}, "applies to text, not to vectors.")
        call.mark_unused(
            dict.fromkeys(["target", *options_of(TargetShape)], "on vectors: it applies to counts")
        )
    call.mark_unused(shape.unused_options((target,)) | hidden.unused_options())
    call.mark_unused(dict.fromkeys(["encoding"] * is_model + ["casing"] * bool(layer), "on a language model"))
    call.mark_unused({} if is_model and not layer else {"tensor": "here: it applies to token embeddings"})
    saving.check()
    concepts = read_concepts(concept)
    is_taken = layer and "layers" in map(str.lower, concepts)
    require(not is_taken, "The plot of all layers has the name layers. Rename the concept of that name.")
    words = list(dict.fromkeys(word for each in concepts.values() for word in each.words))

    found = Record(concept=list(concepts), source=name_of(source))
    # `tables` hold the words' vectors for each layer, or else their block of the target.
    if layer:
        tables = hidden.tables(source, words, saving.progress)
        rows = {word: row for row, word in enumerate(words) if tables[0][row].any()}
    elif is_counted:
        kept = dict.fromkeys(spelling for word in words for spelling in _spellings(word))
        counts = counts_of(source, replace(rules, tokenizer=tokenizer), call, saving.progress, list(kept))
        found["counting"] = counts.settings
        counts = counts._without_unseen_words()
        casing: Casing = "turkish" if counts.settings.get("casing") == "turkish" else "default"
        chosen, rows = _found(words, Lookup(counts.words, True, casing))
        tables = [np.asarray(shape.build(counts, target).rows(chosen))[:, chosen]]
    else:
        if is_model:
            source = WordVectors(*language_model.read(model_path(source), None, tensor, digits=True))
        vectors = as_vectors(source, None, rules.encoding)
        chosen, rows = _found(words, Lookup(vectors.words, True, rules.casing, normalisation(vectors)))
        tables = [np.asarray(vectors.embedding.vectors)[chosen]]
    known = {name: _known(name, each, rows) for name, each in concepts.items()}
    inputs = np.array(words), *tables, *(each.distances for each in known.values())
    found["checksum"] = sha256(b"".join(each.tobytes() for each in inputs)).hexdigest()[:16]

    def measured(table: np.ndarray, name: str) -> xr.Dataset:
        own = np.array([rows[word] for word in known[name].words])
        block = table[own].astype(float)
        block = block[:, own] if is_counted else (block - block.mean(0)) @ (block - block.mean(0)).T
        require(abs(centred(block)).max() > 0, f"All words of {name} have the same vector.")
        result = measure_shape(block, known[name], modes, shuffles, seed)
        missing = ", ".join(word for word in concepts[name].words if word not in rows)
        return result.assign(missing=missing, columns=known[name].columns)

    study = describe(call, found, ignored=["source"])
    with saving.claim(study) as place, progress_bar("Shuffling", None, saving.progress):
        parts = (along("concept", list(known), [measured(table, n) for n in known]) for table in tables)
        return place.save(along("layer", layer, parts))


def _spellings(word: str) -> list[str]:
    """Return the word, and the ways in which vocabularies join a name of several words."""
    return [word, *(re.sub("[ _]", joint, word) for joint in "_ -")]


def _found(words: list[str], lookup: Lookup) -> tuple[np.ndarray, dict[str, int]]:
    """The rows of the words that are found, and each of these words' place among them."""
    variants = {word: [row for each in _spellings(word) for row in lookup.variants(each)] for word in words}
    first = {word: rows[0] for word, rows in variants.items() if rows}
    chosen, places = np.unique(np.array(list(first.values()), int), return_inverse=True)
    return chosen, dict(zip(first, places.tolist(), strict=True))


def _known(name: str, concept: Concept, rows: dict[str, int]) -> Concept:
    missing, owners = [word for word in concept.words if word not in rows], dict[int, str]()
    for word in (word for word in concept.words if word in rows):
        require(word not in concept.conflicts, concept.conflicts.get(word, ""))
        other = owners.setdefault(rows[word], word)
        require(other == word, f"In {name}, {other!r} and {word!r} are one word of the source. Keep one.")
    lack = f" The source lacks {shorten(', '.join(missing), 300, placeholder=' …')}." * bool(missing)
    require(len(owners) >= LEAST_WORDS, f"{name} has {len(owners)} words, and needs {LEAST_WORDS}.{lack}")
    if missing:
        warn(f"{name} leaves out {len(missing):,} of its {len(concept.words):,} words.{lack}")
    concept = concept.among(np.flatnonzero([word in rows for word in concept.words]))
    require(concept.distances.any(), f"All words of {name} are in one place.")
    return concept
