"""Defines the options that run a command on each of a language model's hidden layers."""

import os
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, TypeGuard

import numpy as np
import xarray as xr

from ..core.options import UnusedOptions
from ..core.parsing import PathLike, whole_from
from ..errors import JaxsemError
from ..scoring.word_questions import WordQuestions
from ..vectors import language_model
from ..vectors.layers import NO_MODEL, hidden_vectors
from ..vectors.prompts import DEFAULT_PROMPT, checked_prompt
from ..vectors.word_vectors import WordVectors, as_vectors, checksum

Layers = Annotated[
    tuple[Annotated[int, whole_from(0, 10_000)], ...] | None,
    "Take a language model's vectors from these hidden layers, such as 0,6,12, as an axis. 0 is the "
    "input to its first block. Words of several tokens then work too. It needs the extra layers.",
]
FILL_VALUES = {"O": "", "U": "", "b": False}


def has_layers(source: object) -> TypeGuard[PathLike]:
    return isinstance(source, str | os.PathLike) and language_model.is_model(source)


def model_path(source: object) -> PathLike:
    """Return the name or the folder of a language model, and refuse any other source."""
    if not has_layers(source):
        raise JaxsemError(NO_MODEL)
    return source


@dataclass(frozen=True)
class LayerOptions:
    """Says which hidden layers of a language model are read, and how.

    Args:
        prompt: The text given to the hidden layers, with {} for the word.
        raw_states: Keep the hidden states unchanged. Otherwise each coordinate is centred and standardised
            over a fixed sample of the model's words.
    """

    layer: Layers = None
    prompt: Annotated[str, checked_prompt] = DEFAULT_PROMPT
    raw_states: bool = False

    def unused_options(self) -> UnusedOptions:
        return {} if self.layer else dict.fromkeys(["prompt", "raw_states"], "without layer")

    def tables(self, source: object, words: Sequence[str], progress: bool) -> list[np.ndarray]:
        """Return the words' vectors in each layer. A word that the tokenizer does not know gets zeros."""
        layers = self.layer or ()
        return hidden_vectors(model_path(source), words, layers, progress, self.prompt, self.raw_states)

    def vectors(
        self, source: object, asked: Iterable[str], restrict: int | None, progress: bool
    ) -> list[WordVectors]:
        """Return each layer's vectors of the model's own words and then of those asked, up to `restrict`."""
        words, settings = language_model.words_of(model_path(source), asked)
        words = words[:restrict]
        tables = self.tables(source, words, progress)
        return [as_vectors(WordVectors(words, table, settings)) for table in tables]


def words_in(asked: WordQuestions) -> list[str]:
    """Return every word of the questions and of their answers."""
    questions = (question for family in asked.families.values() for question in family)
    return [word for *prompt, answers in questions for word in (*prompt, *answers)]


def narrowest(loaded: list[WordVectors]) -> int:
    """Return the dimensions that all layers have. The last one can be narrower than the others."""
    return min(layer.embedding.vectors.shape[1] for layer in loaded)


def checksums(loaded: list[WordVectors]) -> str:
    return " ".join(map(checksum, loaded))


def fillers_of(result: xr.Dataset) -> dict[Hashable, object]:
    """Return what stands in each variable where it has no value."""
    return {name: FILL_VALUES.get(values.dtype.kind, np.nan) for name, values in result.variables.items()}


def along(axis: str, values: Sequence[object] | None, parts: Iterable[xr.Dataset]) -> xr.Dataset:
    """Join the results on a new axis, padded where they differ. Without `values`, return the only one."""
    first, *others = parts
    if values is None:
        return first
    fillers = fillers_of(first)
    joined = xr.concat([first, *others], axis, "all", "minimal", "override", join="outer", fill_value=fillers)
    return joined.assign_coords({axis: list(values)})
