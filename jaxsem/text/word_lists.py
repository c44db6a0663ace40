"""Files that list a vocabulary, with or without counts."""

import re

from ..core.parsing import PathLike
from ..io.skips import Skips
from ..io.streams import only_stream
from ..io.tables import Cells, Table, is_number

MAX_LINE = 10_000
_is_word_name = re.compile(r"(?i)(word|token|term|vocab)\w*").fullmatch


def _is_header(cells: Cells, _following: Cells) -> bool:
    return len(cells) > 1 and any(map(_is_word_name, cells)) and not any(map(is_number, cells))


def read_words(path: PathLike) -> list[str]:
    """From the only column, the one that the header calls the words, or else the only one of text."""
    with only_stream(path) as stream:
        table = Table(stream.name, stream.lines(MAX_LINE), skips := Skips(), _is_header)
        column = [0] if table.width < 2 else table.named(_is_word_name)[:1] or table.textual
        if len(column) != 1:
            table.refuse("has no single column of words", "Give it a header that calls one of them word.")
        rows = skips.parsed("line", stream.name, table.rows, lambda row: table.take(row, column, "one word"))
        words = [word for _, (word,) in rows]
    skips.report()
    return words
