"""The option `layer`, which runs a command on each of a language model's hidden layers."""

from collections.abc import Iterable, Sequence
from typing import Annotated, cast

import numpy as np
import xarray as xr

from ..core.options import Call
from ..core.parsing import PathLike, whole_from
from ..errors import require
from ..scoring.word_questions import WordQuestions
from ..vectors import language_model
from ..vectors.layers import hidden_vectors
from ..vectors.word_vectors import WordVectors, as_vectors, checksum
from .inputs import name_of

Layers = Annotated[
    tuple[Annotated[int, whole_from(0, 10_000)], ...] | None,
    "Take a language model's vectors from these hidden layers, such as 0,6,12, as an axis of the result. 0 "
    "is the input to its first block. Words of several tokens then work too. It needs the extra layers.",
]
NO_MODEL = "layer applies to a language model: hf:NAME or its folder."
FILLERS = {"O": "", "U": "", "b": False}


def has_layers(source: object) -> bool:
    return name_of(source) is not None and language_model.is_model(cast(PathLike, source))


def at_layers(source: object, call: Call, asked: WordQuestions, *rated: str) -> list[WordVectors]:
    """The model's own words and then the others that are asked about, up to the call's `restrict` in all."""
    require(has_layers(source), NO_MODEL)
    layers, restrict, progress = cast(list, [call.values[each] for each in ("layer", "restrict", "progress")])
    wanted = [word for each in asked.families.values() for *own, answers in each for word in (*own, *answers)]
    words, settings = language_model.words_of(cast(PathLike, source), [*wanted, *rated])
    tables = hidden_vectors(cast(PathLike, source), words[:restrict], layers, progress)
    return [as_vectors(WordVectors(words[:restrict], table, settings)) for table in tables]


def checksums(loaded: list[WordVectors]) -> str:
    return " ".join(map(checksum, loaded))


def along(axis: str, values: Sequence[object] | None, parts: Iterable[xr.Dataset]) -> xr.Dataset:
    """The results joined on a new axis, and padded where they differ. Without `values` there is only one."""
    first, *others = parts
    if values is None:
        return first
    fillers = {name: FILLERS.get(each.dtype.kind, np.nan) for name, each in first.variables.items()}
    joined = xr.concat([first, *others], axis, "all", "minimal", "override", join="outer", fill_value=fillers)
    return joined.assign_coords({axis: list(values)})
