"""jaxsem's own vector file, which alone keeps context vectors, biases and settings."""

import json

import numpy as np

from ...core.options import Record
from ...core.parsing import PathLike
from ...core.spectrum import Embedding
from ...files.archives import array_names, read_archive, write_archive
from ...files.output import file_header
from ..precision import embedding_of
from . import Loaded, Reading, VectorSource

FORMAT, FORMAT_VERSION = "jaxsem vectors", 1
PARTS = ("vectors", "context", "bias", "context_bias")


def write(path: PathLike, words: tuple[str, ...], embedding: Embedding, settings: Record) -> None:
    parts = {name: np.asarray(part) for name in PARTS if (part := getattr(embedding, name)) is not None}
    header = file_header(FORMAT, FORMAT_VERSION, settings=json.loads(json.dumps(settings, default=str)))
    write_archive(path, header, words, **parts)


def _read(path: PathLike, reading: Reading) -> Loaded:
    restrict = reading.restrict
    settings, arrays = read_archive(path, FORMAT, FORMAT_VERSION, {"words", "vectors"})
    parts = {name: arrays[name][:restrict] for name in PARTS if name in arrays}
    return Loaded(arrays["words"][:restrict].tolist(), embedding_of(**parts), settings)


SOURCE = VectorSource("an .npz file", lambda path: bool(array_names(path)), _read)
