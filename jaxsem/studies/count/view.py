"""What `count` prints."""

from ...core.options import Record
from ...corpus.counts import Counts
from ..display.tables import Parts
from ..inputs import counting_line


def tables(counts: Counts, _options: Record) -> Parts:
    yield f"{counts.size:,} words and {counts.matrix.nnz:,} non-zero cells"
    yield counting_line(counts.settings)
