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


class Reading(NamedTuple):
    """The most words to read, their encoding, and the name of the tensor that holds their vectors."""

    restrict: int | None
    encoding: str | None
    tensor: str | None


@dataclass(frozen=True)
class VectorSource:
    """`name` is for messages. `takes` names the options that apply to it: "encoding", "tensor" or neither."""

    name: str
    recognises: Callable[[PathLike], bool]
    read: Callable[[PathLike, Reading], Loaded]
    takes: tuple[str, ...] = ()


SOURCES: Registry[VectorSource] = Registry(__name__, "SOURCE", ["language_model", "npz", "word2vec"])
