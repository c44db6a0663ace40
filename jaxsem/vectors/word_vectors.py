"""An embedding together with its words."""

import hashlib
import os
from collections.abc import Iterable
from typing import cast

import jax
import numpy as np

from ..core import parsing
from ..core.arrays import Numbers
from ..core.errors import refuse_idle, require, require_type, whole
from ..core.options import Record
from ..core.parsing import PathLike
from ..core.spectrum import Embedding
from ..files.archives import checked_words
from ..files.output import as_path
from .precision import embedding_of
from .sources import SOURCES, Reading, VectorSource, npz, word2vec

SUFFIXES = (".txt", ".vec", ".bin", ".npz")


def check_savable(path: PathLike, words: tuple[str, ...]) -> str:
    """The format that the name asks for, if it can hold these words."""
    suffix = as_path(path).suffix.lower()
    require(
        suffix in SUFFIXES, f"Cannot tell a format from the name {path}. End it in {', '.join(SUFFIXES)}."
    )
    if suffix != ".npz":
        word2vec.check_words(words)
    return suffix


class WordVectors:
    """An embedding together with its words. `embed` makes one, and `WordVectors.load` reads one.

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
    """

    def __init__(
        self, words: Iterable[str], embedding: Embedding | Numbers, settings: Record | None = None
    ) -> None:
        self.embedding = embedding if isinstance(embedding, Embedding) else embedding_of(embedding)
        self.words = checked_words(words, len(self.embedding.vectors))
        self.settings: Record = dict(settings or {})
        finite = all(np.isfinite(part).all() for part in jax.tree.leaves(self.embedding))
        require(finite, "The vectors hold NaN or infinity.")

    def __repr__(self) -> str:
        return f"WordVectors({len(self.words):,} words, {self.embedding.vectors.shape[1]} dimensions)"

    def save(self, path: PathLike) -> None:
        """Write the vectors to a file.

        Args:
            path: Its name chooses the format: .txt or .vec for word2vec's text, .bin for its binary format,
                or .npz. Only .npz keeps context vectors, biases and settings.
        """
        suffix = check_savable(path, self.words)
        if suffix == ".npz":
            npz.write(path, self.words, self.embedding, self.settings)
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
    ) -> "WordVectors":
        """Read vectors from a file or from a language model. The content tells the format.

        A language model needs the extra `hub`. Its words are the tokens that begin a word and hold only
        letters, and their vectors are its input embeddings.

        Args:
            path: A file of word2vec's text or binary format, GloVe's text, or jaxsem's .npz. Or a language
                model: "hf:OWNER/NAME" or "hf:OWNER/NAME/SUBFOLDER" on the Hugging Face Hub, or a folder with
                tokenizer.json and safetensors weights.
            restrict: Read only the first so many words.
            encoding: The encoding of the words. By default, UTF-8.
            tensor: The name of the tensor that holds a language model's embeddings. Give it if jaxsem cannot
                tell, or if you want another.

        Returns:
            The `WordVectors`.
        """
        reading = Reading(
            None if restrict is None else whole("restrict", restrict),
            None if encoding is None else parsing.encoding("encoding", encoding),
            None if tensor is None else parsing.text("tensor", tensor),
        )
        source = _source_of(path)
        for name, value in (("encoding", encoding), ("tensor", tensor)):
            if value is not None and name not in source.takes:
                refuse_idle(name, f"on {source.name}")
        return cls(*source.read(path, reading))


def _source_of(path: PathLike) -> VectorSource:
    return next(source for source in SOURCES.values() if source.recognises(path))


def takes_encoding(vectors: object) -> bool:
    return isinstance(vectors, str | os.PathLike) and "encoding" in _source_of(vectors).takes


def checksum(vectors: WordVectors) -> str:
    digest = hashlib.sha256("\n".join(vectors.words).encode(errors="surrogatepass"))
    digest.update(np.ascontiguousarray(vectors.embedding.vectors).data)
    return digest.hexdigest()[:16]


def as_vectors(
    vectors: object, restrict: int | None = None, encoding: str | None = None, tensor: str | None = None
) -> WordVectors:
    """Vectors as they are, or those of a file or a language model."""
    if isinstance(vectors, WordVectors):
        rows = slice(restrict)
        return (
            vectors if restrict is None else WordVectors(vectors.words[rows], vectors.embedding.vectors[rows])
        )
    require_type(
        vectors,
        str | os.PathLike,
        "a file or WordVectors(words, embedding). Vectors without words go to jaxsem.score.",
    )
    return WordVectors.load(cast(PathLike, vectors), restrict=restrict, encoding=encoding, tensor=tensor)
