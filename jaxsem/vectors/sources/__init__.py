"""A file for each source of vectors. The first that recognises its input reads it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...core.options import Record
from ...core.parsing import PathLike
from ...core.registry import Registry
from ...core.spectrum import Embedding


class Loaded(NamedTuple):
    words: Sequence[str]
    embedding: Embedding
    settings: Record | None = None


@dataclass(frozen=True)
class VectorSource:
    """`read` takes the location, the most words to read, and the words' encoding."""

    recognises: Callable[[PathLike], bool]
    read: Callable[[PathLike, int | None, str | None], Loaded]


SOURCES: Registry[VectorSource] = Registry(__name__, "SOURCE", ["npz", "word2vec"])
