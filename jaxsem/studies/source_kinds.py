"""Tells a language model, word vectors and text apart, for a command that takes any of them."""

import os
import re
from contextlib import closing
from itertools import islice
from pathlib import Path

from ..io.output import array_names
from ..io.streams import open_streams, reading
from ..io.tables import is_number, most
from ..vectors import language_model
from ..vectors.word_vectors import KeyedVectors, WordVectors
from .layers import has_layers
from .vector_inputs import name_of

# A folder with any of these is a language model, and any other folder is a corpus.
MODEL_FILES = (language_model.TOKENIZER, "tokenizer_config.json", "*.safetensors", "pytorch_model*.bin")
VOCABULARY_FILES = ("vocab.txt", "vocab.json", "*.model")


def is_language_model(source: object) -> bool:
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


def holds_vectors(source: object) -> bool:
    """Return whether the source is vectors, whose file starts with two sizes or ends lines in numbers."""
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
