"""An embedding together with its words."""

import json
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ..core.errors import require, whole
from ..core.spectrum import Embedding
from ..files.archives import array_names, checked_words, read_archive, write_archive
from ..files.output import PathLike, file_header
from . import word2vec

FORMAT, FORMAT_VERSION = "jaxsem vectors", 1
SUFFIXES = (".txt", ".vec", ".bin", ".npz")
_PARTS = ("vectors", "context", "bias", "context_bias")


def check_savable(path: PathLike, words: tuple[str, ...]) -> str:
    """The format that the name asks for, if it can hold these words."""
    suffix = Path(path).suffix.lower()
    require(
        suffix in SUFFIXES, f"Cannot tell a format from the name {path}. End it in {', '.join(SUFFIXES)}."
    )
    if suffix != ".npz":
        word2vec.check_words(words)
    return suffix


class WordVectors:
    """Words, their `Embedding`, and the `settings` that made it."""

    def __init__(self, words: Any, embedding: Embedding | Any, settings: Any = None) -> None:
        self.embedding = embedding if isinstance(embedding, Embedding) else Embedding(embedding)
        self.words = checked_words(words, len(self.embedding.vectors))
        self.settings: dict[str, Any] = dict(settings or {})
        finite = all(np.isfinite(part).all() for part in jax.tree.leaves(self.embedding))
        require(finite, "The vectors hold NaN or infinity.")

    def __repr__(self) -> str:
        return f"WordVectors({len(self.words):,} words, {self.embedding.vectors.shape[1]} dimensions)"

    def save(self, path: PathLike) -> None:
        """Write word2vec text (.txt, .vec), word2vec binary (.bin), or .npz, which alone keeps everything."""
        suffix = check_savable(path, self.words)
        if suffix != ".npz":
            word2vec.write(path, self.words, np.asarray(self.embedding.vectors), binary=suffix == ".bin")
            return
        parts = {
            name: np.asarray(part) for name in _PARTS if (part := getattr(self.embedding, name)) is not None
        }
        settings = json.loads(json.dumps(self.settings, default=str))
        write_archive(path, file_header(FORMAT, FORMAT_VERSION, settings=settings), self.words, **parts)

    @classmethod
    def load(
        cls, path: PathLike, *, restrict: int | None = None, encoding: str | None = None
    ) -> "WordVectors":
        """Read word2vec text or binary, GloVe text, or jaxsem's .npz. The content tells which.

        Args:
            restrict: read only the first so many words.
            encoding: of the words. UTF-8 by default.
        """
        restrict = None if restrict is None else whole("restrict", restrict)
        if not array_names(path):
            return cls(*word2vec.read(path, restrict, encoding))
        header, arrays = read_archive(path, FORMAT, FORMAT_VERSION, {"words", "vectors"})
        parts = {name: jax.numpy.asarray(arrays[name][:restrict]) for name in _PARTS if name in arrays}
        return cls(arrays["words"][:restrict], Embedding(**parts), header.get("settings"))
