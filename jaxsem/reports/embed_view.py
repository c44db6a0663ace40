"""What `embed` prints."""

from ..core.options import Record
from ..vectors.word_vectors import WordVectors
from .count_view import counting_line
from .tables import Parts


def tables(vectors: WordVectors, options: Record) -> Parts:
    yield f"{len(vectors.words):,} {options['method']} vectors of {options['dim']} dimensions"
    yield counting_line(vectors.settings["counting"])
