"""Hold an embedding together with its words."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Protocol, TypeAlias, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from ..core import parsing
from ..core.arrays import Numbers
from ..core.lookup import Lookup
from ..core.options import Record
from ..core.parsing import PathLike, whole
from ..core.types import Embedding
from ..errors import JaxsemError, refuse_type, refuse_unused, require
from ..io.output import array_names, checked_words, file_header, read_archive, write_archive
from ..io.streams import as_path
from . import language_model, word2vec
from .language_model import is_model
from .layers import NO_MODEL, hidden_vectors
from .prompts import DEFAULT_PROMPT, checked_prompt

FORMAT = "jaxsem vectors"
FORMAT_VERSION = 1
PARTS = ("vectors", "context", "bias", "context_bias")
# float64 must hold the fourth powers that comparing two sets takes.
FLOAT64_REACH = 1e70


def check_savable(path: PathLike, words: tuple[str, ...]) -> str:
    """Return the format that the name asks for, if it can hold these words."""
    suffix = as_path(path).suffix.lower()
    if suffix not in (".txt", ".vec", ".bin", ".npz"):
        raise JaxsemError(f"Cannot tell a format from the name {path}. End it in .txt, .vec, .bin, .npz.")
    for word in () if suffix == ".npz" else words:
        require(
            word and not re.search(r"[ \t\r\n]", word) and len(word.encode()) <= word2vec.MAX_WORD_BYTES,
            f"The word {word!r:.80} is empty, too long or holds white space, so a word2vec file with it "
            "could not be read back. Save as .npz.",
        )
    return suffix


def _embedding_of(vectors: Numbers, **others: ArrayLike) -> Embedding:
    """Return an embedding in JAX's precision, or in NumPy's float64 if float32 would lose its vectors."""

    def built() -> Embedding:
        return Embedding(vectors, **{name: jnp.asarray(part) for name, part in others.items()})

    if isinstance(vectors, list | tuple):
        with suppress(ValueError):  # `Embedding` names the fault of ragged rows.
            vectors = np.array(vectors)
    if not isinstance(vectors, np.ndarray) or vectors.ndim != 2 or word2vec.fits_float32(vectors):
        return built()
    largest = np.abs(vectors[np.isfinite(vectors)]).max()
    require(
        1 / FLOAT64_REACH < largest < FLOAT64_REACH,
        f"The vectors' largest coordinate must lie between {1 / FLOAT64_REACH:g} and {FLOAT64_REACH:g} in "
        f"size; got {largest:g}. Multiply them all by one factor.",
    )
    with jax.enable_x64(True):
        return jax.device_get(built())


class WordVectors:
    """This holds an embedding and its words. `embed` makes one, and `WordVectors.load` reads one.

    `vectors[word]` is a word's vector, and `word in vectors` says whether it has one. The exact spelling
    wins, and another letter case serves where that is absent. A row of zeros is a word without a vector.

    Args:
        words: One distinct word for each row.
        embedding: An `Embedding`, or an array of shape (words, dim). An array in float64 that float32
            cannot hold, with vectors beyond 1e30 or below 1e-30, stays a NumPy array in float64.
        settings: A record of how the vectors were made.

    Examples:
        >>> import jaxsem
        >>> jaxsem.WordVectors(["king", "queen"], [[1, -1], [1, 1]]).save("royal.txt")
        >>> jaxsem.WordVectors.load("royal.txt")
        WordVectors(2 words, 2 dimensions)
        >>> vectors = jaxsem.WordVectors(["King", "king", "emu"], [[1, 2], [3, 4], [0, 0]])
        >>> vectors["king"].tolist(), "emu" in vectors
        ([3.0, 4.0], False)
    """

    def __init__(
        self, words: Iterable[str], embedding: Embedding | Numbers, settings: Record | None = None
    ) -> None:
        self.embedding = embedding if isinstance(embedding, Embedding) else _embedding_of(embedding)
        self.words = checked_words(words, len(self.embedding.vectors))
        self.settings: Record = dict(settings or {})
        finite = all(np.isfinite(part).all() for part in jax.tree.leaves(self.embedding))
        require(finite, "The vectors hold NaN or infinity.")

    def __repr__(self) -> str:
        return f"WordVectors({len(self.words):,} words, {self.embedding.vectors.shape[1]} dimensions)"

    @cached_property
    def _known(self) -> tuple[Lookup, np.ndarray]:
        known = as_vectors(self)
        return Lookup(known.words, normalisation=normalisation(known)), np.asarray(known.embedding.vectors)

    def __getitem__(self, word: str) -> np.ndarray:
        lookup, table = self._known
        return table[lookup.first(parsing.text("a word", word))].copy()

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and bool(self._known[0].variants(word))

    def __iter__(self) -> Iterator[str]:
        return iter(self._known[0].words)

    def save(self, path: PathLike) -> None:
        """Write the vectors to a file.

        Args:
            path: Its name chooses the format: .txt or .vec for word2vec's text, .bin for its binary format,
                or .npz. Only .npz keeps context vectors, biases and settings.
        """
        suffix = check_savable(path, self.words)
        if suffix == ".npz":
            parts = {name: part for name in PARTS if (part := getattr(self.embedding, name)) is not None}
            settings = json.loads(json.dumps(self.settings, default=str))
            write_archive(path, file_header(FORMAT, FORMAT_VERSION, settings=settings), self.words, **parts)
        else:
            word2vec.write(path, self.words, np.asarray(self.embedding.vectors), binary=suffix == ".bin")

    @classmethod
    def load(
        cls,
        path: PathLike,
        *,
        restrict: int | None = None,
        encoding: str | None = None,
        tensor: str | None = None,
        layer: int | None = None,
        prompt: str = DEFAULT_PROMPT,
        raw_states: bool = False,
    ) -> "WordVectors":
        """Read vectors from a file or from a language model. The content tells the format.

        A language model needs the extra `hub`. Its words are the tokens that begin a word and hold only
        letters, and their vectors are its input embeddings, or its states in a hidden `layer`.

        Args:
            path: A file of word2vec's text or binary format, GloVe's text, or jaxsem's .npz. Or a language
                model: "hf:OWNER/NAME" or "hf:OWNER/NAME/SUBFOLDER" on the Hugging Face Hub, or a folder with
                tokenizer.json and safetensors weights.
            restrict: Read only the first so many words.
            encoding: The encoding of the words. By default, UTF-8.
            tensor: The name of the tensor that holds a language model's embeddings. Give it if jaxsem cannot
                tell, or if you want another.
            layer: Take a language model's vectors from this hidden layer. 0 is the input to its first block.
                It needs the extra `layers`.
            prompt: The text given to the hidden layers, with {} for the word.
            raw_states: Keep the hidden states as they are. By default, each coordinate is centred and
                standardised over a fixed sample of the model's own words.

        Returns:
            The `WordVectors`.
        """
        restrict = None if restrict is None else whole("restrict", restrict)
        if encoding is not None and not takes_encoding(path):
            refuse_unused("encoding", "on a language model or an .npz file")
        prompt = checked_prompt("prompt", prompt)
        raw_states = parsing.switch("raw_states", raw_states)
        if layer is not None:
            require(is_model(path), NO_MODEL)
            if tensor is not None:
                refuse_unused("tensor", "on hidden layers")
            layer = whole("layer", layer, 0)
            words, settings = language_model.words_of(path, ())
            (table,) = hidden_vectors(path, words[:restrict], [layer], False, prompt, raw_states)
            settings |= {"layer": layer, "prompt": prompt, "raw_states": raw_states}
            return cls(words[:restrict], table, settings)
        if raw_states or prompt != DEFAULT_PROMPT:
            refuse_unused("raw_states" if raw_states else "prompt", "without layer")
        if is_model(path):
            tensor = None if tensor is None else parsing.text("tensor", tensor)
            return cls(*language_model.read(path, restrict, tensor))
        if tensor is not None:
            refuse_unused("tensor", "on a file of vectors")
        if not array_names(path):
            encoding = None if encoding is None else parsing.encoding("encoding", encoding)
            return cls(*word2vec.read(path, restrict, encoding))
        settings, arrays = read_archive(path, FORMAT, FORMAT_VERSION, {"words", "vectors"})
        parts = {name: arrays[name][:restrict] for name in PARTS if name in arrays}
        return cls(arrays["words"][:restrict], _embedding_of(**parts), settings)


@runtime_checkable
class KeyedVectors(Protocol):
    """This protocol names what jaxsem uses of gensim's class."""

    index_to_key: list[str | int | None]
    vectors: np.ndarray


VectorSource: TypeAlias = WordVectors | KeyedVectors | PathLike


def takes_encoding(vectors: object) -> bool:
    return isinstance(vectors, str | os.PathLike) and not (is_model(vectors) or array_names(vectors))


def normalisation(vectors: WordVectors) -> Sequence[str]:
    """Return what a language model's tokenizer does to a word before it looks it up."""
    steps = vectors.settings.get("normalisation")
    return steps if isinstance(steps, Sequence) else ()


def checksum(vectors: WordVectors) -> str:
    digest = hashlib.sha256("\n".join(vectors.words).encode(errors="surrogatepass"))
    digest.update(np.ascontiguousarray(vectors.embedding.vectors).data)
    return digest.hexdigest()[:16]


def as_vectors(
    vectors: object, restrict: int | None = None, encoding: str | None = None, tensor: str | None = None
) -> WordVectors:
    """Return the whole words that have a vector, among the first `restrict` rows."""
    expected = (
        "a file, WordVectors(words, embedding) or KeyedVectors. Vectors without words go to jaxsem.score."
    )
    if isinstance(vectors, KeyedVectors):
        keys = [str(key) for key in vectors.index_to_key[:restrict] if key is not None]  # not spare rows
        vectors = WordVectors(keys, vectors.vectors[: len(keys)])
    elif isinstance(vectors, str | os.PathLike):
        vectors = WordVectors.load(vectors, restrict=restrict, encoding=encoding, tensor=tensor)
    if not isinstance(vectors, WordVectors):
        refuse_type(vectors, expected)
    words = vectors.words[:restrict]
    table = np.asarray(vectors.embedding.vectors)[:restrict]
    # Among the pieces of SentencePiece or of byte-level BPE, those without the mark are the insides of words.
    common_marks = (mark for mark in "▁Ġ" if 4 * sum(word[:1] == mark for word in words) > len(words))
    marker = next(common_marks, "")
    nonzero_rows = np.flatnonzero(table.any(1))
    rows = [row for row in nonzero_rows if words[row].startswith(marker) and words[row] != marker]
    require(rows, "All the vectors are zero.")
    if len(rows) == len(vectors.words) and not marker:
        return vectors
    return WordVectors([words[row].removeprefix(marker) for row in rows], table[rows], vectors.settings)
